"""Tables of clusters against clusters or fates, shaded by value."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes

from jostle.errors import InputError
from jostle.pipeline.present.report.figures import style, subject
from jostle.pipeline.present.report.figures.finishing import finished
from jostle.pipeline.present.report.figures.style import INK, WIDTH, Canvas, Unavailable
from jostle.pipeline.results.stored import EvaluationSet, Stored
from jostle.tasks.arrays import Floats
from jostle.tasks.statistics.marks import FATES, SOURCES

MOST_WRITTEN = 12
"""With more columns than this, a colour bar takes the place of numbers in the cells."""


def support(canvas: Canvas, run: Stored, name: str) -> Axes:
    stored = run.evaluation(name)
    ax = _square(canvas, stored, stored["cluster_support"], 1, _share)
    ax.set_xlabel("Support from cluster")
    marks = "Share of a case's companions in the refits that come from each cluster."
    return finished(ax, "Support between clusters", subject.of_run(run, name), marks + hatching(ax))


def coassociation(canvas: Canvas, run: Stored, name: str) -> Axes:
    stored = run.evaluation(name)
    ax = _square(canvas, stored, stored["coassociation"], 1, _share)
    ax.set_xlabel("Co-association with cluster")
    marks = "Share of pairs of cases that the refits put together."
    title = "Co-association between clusters"
    return finished(ax, title, subject.of_run(run, name), marks + hatching(ax))


def cluster_variance(canvas: Canvas, run: Stored, name: str, source: str) -> Axes:
    stored = run.evaluation(name)
    if source not in (*SOURCES, "total"):
        raise InputError(f"source must be sampling, algorithmic or total, not {source!r}.")
    whole = source == "total"
    # The two sources share a scale, so that their maps can be compared.
    both = stored["cluster_total"][..., None] if whole else stored["cluster_variance"]
    values = both[..., 0 if whole else SOURCES.index(source)]
    if np.isnan(values).all():
        raise Unavailable(
            f"This run has no {source} variance between clusters, which needs clusters, two or "
            "more samples, and for the two sources two or more starts."
        )
    top = float(np.nanmax(np.abs(both))) or 0.01
    factor = 10 ** int(max(0, np.floor(np.log10(500 / top))))
    ax = _square(canvas, stored, values * factor, top * factor, lambda value: str(round(value)))
    ax.set_xlabel(f"{source.capitalize()} variance \N{MULTIPLICATION SIGN} {factor:,}")
    marks = "Variance of whether two cases are together, by their clusters."
    title = f"{source.capitalize()} variance by cluster"
    return finished(ax, title, subject.of_run(run, name), marks + hatching(ax))


def fates(canvas: Canvas, run: Stored, name: str) -> Axes:
    stored = run.evaluation(name)
    places = style.shown(stored)
    ax = canvas(WIDTH + 0.1, style.rows_height(len(places)))
    shade(ax, stored["fate_share"][places], 1, lambda share: f"{share:.0%}")
    title = style.cluster_title(len(places), len(stored.clusters))
    style.name_rows(ax, style.labels(stored.clusters[places]), title)
    style.name_columns(ax, FATES, WIDTH + 0.2)
    ax.set_xlabel("Share of fits with each fate")
    marks = "Kept: a Jaccard index above 0.75. Dissolved: 0.5 or less."
    title = "What the refits do with each cluster"
    return finished(ax, title, subject.of_run(run, name), marks + hatching(ax))


def _share(value: float) -> str:
    return f"{value:.2f}".replace("1.00", "1").replace("0.00", "0").replace("0.", ".")


def _square(
    canvas: Canvas, stored: EvaluationSet, values: Floats, top: float, write: Callable[[float], str]
) -> Axes:
    places = style.shown(stored)
    count = len(places)
    side = float(np.clip(0.6 * count, 1.2, 3.3)) if count <= style.CROWDED else style.WIDE
    ax = canvas(side, side)
    names = style.labels(stored.clusters[places])
    shade(ax, values[np.ix_(places, places)], top, write)
    style.name_rows(ax, names, style.cluster_title(count, len(stored.clusters)))
    style.name_columns(ax, names, side)
    if count > MOST_WRITTEN:
        ax.tick_params(axis="y", labelsize="small")
    return ax


def hatching(ax: Axes) -> str:
    """What to add to the note of a shaded table."""
    return " Hatched: no value." if ax.patch.get_hatch() else ""


def shade(ax: Axes, values: Floats, top: float, write: Callable[[float], str]) -> None:
    """(row, column), from white at 0 to black at `top`. A cell without a value is hatched."""
    edges: Sequence[Floats] = [np.arange(size + 1) - 0.5 for size in values.shape[::-1]]
    mesh = ax.pcolormesh(
        *edges, values, cmap="Greys", vmin=0, vmax=top, rasterized=values.size > style.MOST_VECTORS
    )
    if np.isnan(values).any():
        ax.patch.set(hatch="////", edgecolor=style.FAINT)
    ax.tick_params(length=0)
    ax.spines[:].set(visible=True, color=style.FAINT)
    if values.shape[1] > MOST_WRITTEN:
        ax.hlines(edges[1][5:-1:5], -0.5, edges[0][-1], style.FAINT, lw=0.5)
        ax.vlines(edges[0][5:-1:5], -0.5, edges[1][-1], style.FAINT, lw=0.5)
        ax.figure.colorbar(mesh, cax=ax.inset_axes((1.02, 0.3, 0.025, 0.4)))
        return
    size = "medium" if max(values.shape) <= 7 else "small"
    for row, column in np.argwhere(~np.isnan(values)):
        value = values[row, column]
        ink = "white" if value > 0.55 * top else INK
        ax.text(
            column, row, write(value), ha="center", va="center", c=ink, size=size, in_layout=False
        )
