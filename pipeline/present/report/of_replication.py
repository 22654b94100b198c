"""The page of a replication."""

import numpy as np
from matplotlib.axes import Axes

from jostle.pipeline.present.new_data import JOINED, replication
from jostle.pipeline.present.report.figures import matrices, style
from jostle.pipeline.present.report.layout import Page, Panel, Part, cluster_colours
from jostle.pipeline.present.report.pictures import picture
from jostle.pipeline.present.report.sharing.run import NOTE
from jostle.pipeline.present.report.writing.references import cited_in
from jostle.pipeline.present.verdict.design import what_ran
from jostle.pipeline.results.replication import Carried
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count
from jostle.tasks.statistics.marks import RECOVERED

_METHODS = (
    "The second cohort was clustered afresh by the same study, and labelled by the model that was "
    "fitted to the first. For each cluster we took the largest Jaccard index between the two, on "
    "all cases and in each refit, and the prediction strength (Tibshirani and Walther 2005)."
)


def page(carried: Carried) -> Page:
    main, alone = replication(carried)
    table = carried.clusters
    drawn = []
    if 0 < max(carried.shared.shape) - 1 <= style.MOST_CLUSTERS and len(table):
        caption = "The dot is for all cases, and the band holds the middle 90% of the refits."
        drawn += picture("Agreement", caption, _agreement, carried)
        caption = "The second cohort's cases, by the first model's label and by their own cluster."
        if not np.isnan(carried.shared[1:, 1:]).any():  # A page to share may withhold the counts.
            drawn += picture("Who is where", caption, _shared, carried)
    note = [NOTE] if carried.first.fewest_shown else []
    methods = f"{_METHODS} {JOINED}" if carried.first.root.merged else _METHODS
    runs = {"The first cohort": carried.first, "The second cohort": carried.second}
    parts = [
        Part(
            "verdict",
            "Verdict",
            [
                Panel("", main.items[:1], "verdict"),
                Panel("", [*note, *main.items[1:], *drawn]),
                Panel.of(alone),
            ],
        ),
        Part(
            "methods",
            "Methods",
            [
                Panel("", [methods], "methods"),
                Panel("References", cited_in(_METHODS), "references"),
            ],
        ),
        Part("runs", "What ran", [Panel(name, what_ran(run).items) for name, run in runs.items()]),
    ]
    subtitle = f"{count(len(table), 'cluster')}, and {count(len(carried.labels), 'other case')}"
    return Page(
        "Replication in a second cohort",
        subtitle,
        parts,
        cluster_colours(carried.first.evaluation(ORIGINAL)),
    )


def _agreement(canvas: style.Canvas, carried: Carried) -> Axes:
    table = carried.clusters
    ax = canvas(style.WIDTH - 0.3, style.rows_height(len(table)))
    rows = np.arange(len(table))
    colours = list(cluster_colours(carried.first.evaluation(ORIGINAL)).values())
    ax.hlines(rows, table["band_low"], table["band_high"], colours, lw=7, alpha=0.45)
    ax.scatter(table["jaccard"], rows, 45, colours, zorder=3, clip_on=False)
    ax.axvline(RECOVERED, color=style.GREY, lw=0.8, ls="--")
    style.name_rows(ax, style.labels(table.index), "Cluster")
    ax.set(xlim=(0, 1.02), xticks=np.linspace(0, 1, 5), xlabel="Jaccard index")
    return ax


def _shared(canvas: style.Canvas, carried: Carried) -> Axes:
    counts = carried.shared[1:, 1:]
    ax = canvas(style.WIDTH - 0.6, style.rows_height(len(counts)))
    matrices.shade(ax, counts, max(1, counts.max()), lambda value: f"{value:,.0f}")
    style.name_rows(ax, style.labels(carried.clusters.index), "By the first model")
    style.name_columns(ax, list(map(str, range(counts.shape[1]))), style.WIDTH)
    ax.set_xlabel("Clustered afresh")
    return ax
