"""What more starts, and other choices, would do to the clusters."""

import numpy as np
from matplotlib.axes import Axes

from jostle.pipeline.present.report.figures import style, subject
from jostle.pipeline.present.report.figures.finishing import finished
from jostle.pipeline.present.report.layout import colour_of
from jostle.pipeline.results import tables
from jostle.pipeline.results.sensitivity import sensitivity
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.statistics.marks import RECOVERED

MORE_STARTS = "Keeping the best of more starts"
OTHER_CHOICES = "The clusters under other choices"


def more_starts(canvas: style.Canvas, run: Stored) -> Axes:
    """In the units of the sentence beside it."""
    table = tables.starts(run, ORIGINAL)
    if table is None or len(table) < 2 or not table["total"].max() > 0:
        raise style.Unavailable("It takes several starts that disagree, and an objective.")
    ax = canvas(style.WIDTH - 0.3, 1.3)
    shares = 2 * table["total"]
    ax.plot(table["starts"], shares, "o-", ms=4, color=style.INK, label="best of the starts")
    cause = tables.cause(run, ORIGINAL)
    if not np.isnan(cause["missed"]):
        known = cause["disagreement_best_known"]
        ax.axhline(known, color=style.GREY, ls="--", lw=1, label="best-known fits")
    style.few_ticks(ax.xaxis, 8, whole=True)
    style.few_ticks(ax.yaxis, 4)
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    ax.set_ylim(0, 1.08 * ax.get_ylim()[1])
    ax.set(xlabel="Starts on each sample", ylabel="Pairs in dispute\nbetween samples")
    style.legend_above(ax)
    return finished(ax, MORE_STARTS, subject.of_run(run))


def other_choices(canvas: style.Canvas, run: Stored) -> Axes:
    table = sensitivity(run)
    if table is None or table["survives"].isna().all():
        raise style.Unavailable("No other choice has been judged; run jostle sensitivity.")
    stored = run.evaluation(ORIGINAL)
    places = style.shown(stored)
    ax = canvas(style.WIDTH - 0.3, 0.7 * style.rows_height(len(places)))
    for row, place in enumerate(places):
        own = table[table["cluster"] == stored.clusters[place]].dropna(subset="survives")
        ink = colour_of(stored, place)
        faces = [ink if each else "white" for each in own["survives"]]
        heights = row + 0.25 * style.spread(len(own))
        ax.scatter(own["jaccard"], heights, 18, facecolors=faces, edgecolors=ink, clip_on=False)
    for label, face in (
        ("a choice that it survives", style.INK),
        ("one that it does not", "white"),
    ):
        ax.scatter([], [], 18, face, edgecolors=style.INK, label=label)
    ax.axvline(RECOVERED, color=style.GREY, lw=0.8, ls="--")
    title = style.cluster_title(len(places), len(stored.clusters))
    style.name_rows(ax, style.labels(stored.clusters[places]), title)
    ax.set(xlim=(0, 1.02), xticks=np.linspace(0, 1, 5), xlabel="Overlap (Jaccard index)")
    style.legend_above(ax)
    return finished(ax, OTHER_CHOICES, subject.of_run(run))
