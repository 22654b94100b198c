"""A first cohort's clusters against those of a second."""

import numpy as np
from matplotlib.axes import Axes

from jostle.pipeline.present.report.figures import matrices, style, subject
from jostle.pipeline.present.report.figures.finishing import finished
from jostle.pipeline.present.report.figures.style import Canvas, Unavailable
from jostle.pipeline.present.report.layout import colour_of
from jostle.pipeline.results.replication import Carried
from jostle.storage.store import ORIGINAL
from jostle.tasks.statistics.marks import RECOVERED


def _subject(carried: Carried) -> str:
    first, second = map(subject.of_run, (carried.first, carried.second))
    return f"First cohort: {first}\nSecond cohort: {second}"


def agreement(canvas: Canvas, carried: Carried) -> Axes:
    stored = carried.first.evaluation(ORIGINAL)
    places = style.shown(stored)
    table = carried.clusters.iloc[places]
    ax = canvas(style.WIDTH - 0.9, style.rows_height(len(table)))
    rows = np.arange(len(table))
    colours = [colour_of(stored, place) for place in places]
    ax.hlines(rows, table["band_low"], table["band_high"], colours, lw=7, alpha=0.45)
    ax.scatter(table["jaccard"], rows, 45, colours, zorder=3, clip_on=False)
    ax.axvline(RECOVERED, color=style.GREY, lw=0.8, ls="--")
    for row, word in enumerate(table["verdict"]):
        ax.text(1.04, row, word, transform=ax.get_yaxis_transform(), va="center", size="small")
    title = style.cluster_title(len(places), len(stored.clusters))
    style.name_rows(ax, style.labels(table.index), title)
    ax.set(xlim=(0, 1.02), xticks=np.linspace(0, 1, 5), xlabel="Jaccard index")
    marks = (
        f"Dot: all cases. Band: middle 90% of the refits. Dashes: {RECOVERED}, from which a "
        "cluster replicates."
    )
    return finished(ax, "Each cluster in the second cohort", _subject(carried), marks)


def overlap(canvas: Canvas, carried: Carried) -> Axes:
    """Noise has a row or a column if there is any, and a new cluster has none."""
    counts = np.roll(carried.shared, -1, axis=(0, 1))
    if np.isnan(counts).any():
        raise Unavailable("A page to share withholds some of these counts.")
    first = carried.first.evaluation(ORIGINAL)
    rows = np.r_[style.shown(first), np.flatnonzero(counts[-1:].any(axis=1)) - 1]
    sizes = counts[:, :-1].sum(axis=0).astype(int)
    columns = [place for place in style.largest(sizes).tolist() if sizes[place]]
    total = np.count_nonzero(sizes)
    part = f" (the {len(columns)} largest of {total:,})" if len(columns) < total else ""
    columns += [-1] * bool(counts[:, -1].any())
    width = style.WIDTH - 0.6 if len(columns) <= style.CROWDED else style.WIDE
    ax = canvas(width, style.rows_height(len(rows)))
    matrices.shade(ax, counts[np.ix_(rows, columns)], counts.max(), lambda cases: f"{cases:,.0f}")
    title = style.cluster_title((rows >= 0).sum(), len(first.clusters))
    title = title.replace("Cluster", "By the first model")
    style.name_rows(ax, style.labels(np.array([*first.clusters, "noise"], object)[rows]), title)
    names = [*carried.second.evaluation(ORIGINAL).clusters, "noise"]
    style.name_columns(ax, style.labels(names[place] for place in columns), width)
    ax.set_xlabel(f"Clustered afresh{part}")
    marks = "Cell: a number of cases."
    if carried.new is not None:
        marks += f" The new cluster {names[carried.new]} is left out."
    return finished(ax, "The second cohort, labelled both ways", _subject(carried), marks)
