"""Two runs side by side: where the cases went, and how recurrence changed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from jostle.pipeline.present.report.figures import keys, style, subject
from jostle.pipeline.present.report.figures.clusters import jaccard_axis
from jostle.pipeline.present.report.figures.finishing import finished
from jostle.pipeline.present.report.figures.style import GREY, PLAIN, WIDTH, Canvas, Unavailable
from jostle.pipeline.present.report.layout import NOISE_COLOUR, cluster_colours
from jostle.pipeline.present.verdict.changes import run_names
from jostle.pipeline.results.comparison import Changes, Side
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats, Ints, ratio

GAP = 0.15
"""Inches between two bars, which is room for a name however thin they are."""
BAR = 0.04
IN_ONE_RUN = "#cdbf9f"
"""The colour of cases that were added or removed."""


@dataclass(frozen=True)
class Bars:
    """One run's bars: its largest clusters, then its other clusters, noise, and absent cases."""

    names: list[str]
    colours: list[str]
    bar_of: Ints  # The bar of each cluster, then of noise and of absent cases.

    @classmethod
    def of(cls, clusters: pd.DataFrame, colours: list[str], absent: str) -> "Bars":
        places = style.largest(clusters["size"].to_numpy())
        bar_of = np.r_[np.full(len(clusters), len(places)), len(places) + 1, len(places) + 2]
        bar_of[places] = np.arange(len(places))
        others = f"{len(clusters) - len(places):,} others"
        names = [*style.labels(clusters.index[places]), others, "noise", absent]
        return cls(
            names, [*(colours[place] for place in places), GREY, NOISE_COLOUR, IN_ONE_RUN], bar_of
        )


def _counts(comparison: Changes) -> Ints:
    """The overlap table, with one more row of added cases and one more column of removed ones."""
    table = np.pad(comparison.overlap.to_numpy(), ((0, 1), (0, 1)))
    table[:-2, -1] = comparison.clusters["size"].to_numpy() - table[:-2].sum(axis=1)
    table[-2, -1] = len(comparison.removed) - table[:, -1].sum()
    table[-1, :-2] = comparison.new_clusters["added"].to_numpy()
    table[-1, -2] = len(comparison.added) - table[-1].sum()
    return table


def _colours(side: Side) -> list[str]:
    return list(cluster_colours(side.run.evaluation(ORIGINAL)).values())


def _new_colours(comparison: Changes) -> list[str]:
    """A kept cluster has its old colour, and any other has one that no old cluster has."""
    old = _colours(comparison._old)
    own = _colours(comparison._new)
    succession = comparison._succession
    kept = {
        succession.heirs(place)[0]: ink
        for place, ink in enumerate(old)
        if succession.fates[place] == "kept"
    }
    drawn = style.largest(comparison._new["size"]).tolist()
    clashing = [place for place in drawn if place not in kept and own[place] in old]
    spare = keys.spare_colours({*old, *own, IN_ONE_RUN}, len(clashing))
    changed = kept | dict(zip(clashing, spare, strict=True))
    return [changed.get(place, ink) for place, ink in enumerate(own)]


def _subject(comparison: Changes) -> str:
    names = run_names(comparison)
    lines = []
    for (which, run), name in zip(comparison._runs.items(), names, strict=True):
        is_told = name in ("", subject.table_name(run.root))
        lines.append(
            f"{which.capitalize()}{'' if is_told else f' ({name})'}: {subject.of_run(run)}"
        )
    return "\n".join(lines)


def flow(canvas: Canvas, comparison: Changes) -> Axes:
    before = comparison.clusters
    after = comparison.new_clusters
    old = Bars.of(before, _colours(comparison._old), "added")
    new = Bars.of(after, _new_colours(comparison), "removed")
    table = np.zeros((len(old.names), len(new.names)))
    np.add.at(table, np.ix_(old.bar_of, new.bar_of), _counts(comparison))
    left, right = _orders(table)
    table = table[np.ix_(left, right)]
    bars = max(len(left), len(right))
    height = max(2.8, 0.22 * bars)
    ax = canvas(WIDTH - 0.9, height)
    inches = table * (height - GAP * bars) / table.sum()
    tops = [_tops(inches.sum(axis=axis), height) for axis in (1, 0)]
    _ribbons(ax, inches, tops, [old.colours[bar] for bar in left])
    for side, (column, order) in enumerate(((old, left), (new, right))):
        sizes = zip(order, table.sum(axis=1 - side), strict=True)
        names = [f"{column.names[bar]} (n = {size:,.0f})" for bar, size in sizes]
        colours = [column.colours[bar] for bar in order]
        _bars(ax, side, tops[side], inches.sum(axis=1 - side), names, colours)
    ax.set(xlim=(-BAR, 1 + BAR), ylim=(height, 0), yticks=[])
    runs = zip(("Old run", "New run"), style.labels(run_names(comparison)), strict=True)
    ax.set_xticks([0, 1], [f"{which}\n{name}".strip() for which, name in runs], **PLAIN)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    marks = "Bar: a cluster, which keeps its colour if it is kept. Ribbon: as wide as its cases."
    return finished(ax, "Cases from the old clusters to the new", _subject(comparison), marks)


def _bars(
    ax: Axes, side: int, tops: Floats, lengths: Floats, names: list[str], colours: list[str]
) -> None:
    ax.bar(side, lengths, BAR, tops, color=colours, edgecolor=colours, lw=0.5)
    at, align = (1 + BAR, "left") if side else (-BAR, "right")
    for name, middle in zip(names, tops + lengths / 2, strict=True):
        ax.text(at, middle, name, ha=align, va="center", fontsize="small", **PLAIN)


def _orders(table: Floats) -> tuple[Ints, Ints]:
    """The bars that hold cases. New clusters lie level with their sources, so that few cross."""
    rows = np.arange(len(table) - 1)
    level = ratio(rows @ table[:-1], table[:-1].sum(axis=0), len(rows))
    level[-3:] = np.inf
    right = np.argsort(level, kind="stable")
    return np.flatnonzero(table.any(axis=1)), right[table.sum(axis=0)[right] > 0]


def _tops(lengths: Floats, height: float) -> Floats:
    """Where bars of these lengths begin, when they are spread over the height."""
    gap = (height - lengths.sum()) / len(lengths)
    return np.asarray(np.cumsum(lengths + gap) - lengths - gap / 2)


def _ribbons(ax: Axes, widths: Floats, tops: list[Floats], colours: list[str]) -> None:
    leaves = tops[0][:, None] + np.cumsum(widths, axis=1) - widths
    arrives = tops[1] + np.cumsum(widths, axis=0) - widths
    codes = [Path.MOVETO, *[Path.CURVE4] * 3, Path.LINETO, *[Path.CURVE4] * 3, Path.CLOSEPOLY]
    across = [0, 0.5, 0.5, 1, 1, 0.5, 0.5, 0, 0]
    paths = []
    inks = []
    for row, column in np.argwhere(widths):
        a = leaves[row, column]
        b = arrives[row, column]
        width = widths[row, column]
        down = [a, a, b, b, b + width, b + width, a + width, a + width, a]
        paths.append(Path(np.c_[across, down], codes))
        inks.append(colours[row])
    ribbons = PathCollection(paths, facecolors=inks, edgecolors=inks, linewidths=0.3, alpha=0.4)
    ribbons.set_rasterized(len(paths) > style.MOST_VECTORS)
    ax.add_collection(ribbons, autolim=False)


def change(canvas: Canvas, comparison: Changes, score: str) -> Axes:
    """`score` is "forecast" or "recurrence"."""
    every = comparison.clusters
    if every.empty:
        raise Unavailable("The old run has no cluster to draw: every case is noise.")
    places = style.largest(every["size"].to_numpy())
    table = every.iloc[places]
    rows = np.arange(len(places))
    colours = np.array(_colours(comparison._old))[places].tolist()
    ax = canvas(WIDTH - 0.3, style.rows_height(len(places)))
    dots: dict[str, Any] = {"zorder": 3, "clip_on": False}
    ax.scatter(table[score], rows, 60, "white", edgecolors=colours, label="old", **dots)
    heirs = [comparison._succession.heirs(place) for place in places]
    at = np.repeat(rows, list(map(len, heirs)))
    now = comparison.new_clusters[score].to_numpy()[np.concatenate(heirs)]
    inks = [colours[row] for row in at]
    ax.hlines(at, table[score].to_numpy()[at], now, inks, lw=1.5)
    ax.scatter(now, at, 20, inks, label="new", **dots)
    for row, fate in enumerate(table["fate"]):
        ax.text(1.04, row, fate, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    title = f"Old {style.cluster_title(len(places), len(every)).lower()}"
    style.name_rows(ax, style.labels(table.index), title)
    jaccard_axis(ax, score.capitalize())
    marks = "Ring: the old cluster. Dot: a new cluster that carries it on."
    return finished(ax, f"{score.capitalize()} in both runs", _subject(comparison), marks)
