"""The page of a replication."""

import numpy as np

from jostle.pipeline.present.new_data import JOINED, MOST_TOLD, failures, replication
from jostle.pipeline.present.report.figures import replication as figures
from jostle.pipeline.present.report.layout import (
    MOST_ROWS,
    Item,
    Page,
    Panel,
    Part,
    cluster_colours,
)
from jostle.pipeline.present.report.pictures import picture
from jostle.pipeline.present.report.sharing.run import NOTE
from jostle.pipeline.present.report.writing.references import cited_in
from jostle.pipeline.present.verdict.design import what_ran
from jostle.pipeline.results.replication import Carried
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count

_METHODS = (
    "The second cohort was clustered afresh by the same study, and labelled by the model that was "
    "fitted to the first. For each cluster we took the largest Jaccard index between the two, on "
    "all cases and in each refit, and the prediction strength (Tibshirani and Walther 2005)."
)


def page(carried: Carried) -> Page:
    main, alone = replication(carried)
    table = carried.clusters
    caption = "How alike each cluster is to its match among the second cohort's own."
    drawn: list[Item] = [*picture("Agreement", caption, figures.agreement, carried)]
    caption = "The second cohort's cases, by the first model's label and by their own cluster."
    drawn += picture("Who is where", caption, figures.overlap, carried)
    if np.isnan(carried.shared).any():
        drawn.append("The figure of who is where is left out, since some of its counts are small.")
    reasons = list(failures(carried))[MOST_TOLD:]
    note = [NOTE] if carried.first.fewest_shown else []
    methods = f"{_METHODS} {JOINED}" if carried.first.root.merged else _METHODS
    runs = {"The first cohort": carried.first, "The second cohort": carried.second}
    parts = [
        Part(
            "verdict",
            "Verdict",
            [
                Panel("", main.items[:1], "verdict"),
                Panel("", [*note, *main.items[1:], *drawn], most_rows=max(MOST_ROWS, len(table))),
                Panel("Why the others fall short", reasons, most_rows=len(reasons)),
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
