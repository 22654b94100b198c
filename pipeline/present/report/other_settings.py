"""The clusters of a sweep's other settings, and how to get the page of one."""

import numpy as np
import pandas as pd

from jostle.pipeline.present.report.layout import Panel
from jostle.pipeline.present.report.writing.setting import setting_words
from jostle.pipeline.present.verdict import choice
from jostle.pipeline.present.verdict.clusters import group_cells, verdict_cells
from jostle.pipeline.present.verdict.page import Grid, against_marks, numbers
from jostle.pipeline.results import forecast, sweeps
from jostle.pipeline.results.choice import place_of
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.statistics.jaccard import jaccard

MOST_LISTED = 600
TITLE = "The clusters of every setting"


def how_to_see(run: Stored) -> str:
    swept = run.swept
    others = [at for at, own in enumerate(swept.settings) if own and at != place_of(run)]
    if not others:
        return choice.whose(run)
    about = f"This page is about {setting_words(run)}." if run.among else choice.whose(run)
    here = "" if run.fewest_shown else f" Unfold “{TITLE}” below for the others."
    command = f"jostle report STORE {choice.at_flags(swept, others[-1])}"
    return f"{about}{here} Any setting gets a page of its own, as by {command}"


def clusters_of_settings(run: Stored) -> Panel:
    """Not for a page to share, where two sizes could differ by that of a small cluster."""
    swept = run.swept
    parts = []
    for place, table in enumerate([] if run.fewest_shown else sweeps.clusters_by_setting(swept)):
        own = swept.settings[place]
        if own is None or table is None or table.empty:
            continue
        columns = {
            "setting": swept.grid.settings[place],
            "its cluster": list(map(str, table["cluster"])),
            "verdict": verdict_cells(own, table),
            "size": numbers(table["size"], ","),
            forecast.judged_by(run): list(map(against_marks, table[forecast.judged_by(run)])),
            "group": group_cells(own),
            "most like": _most_like(own, run),
        }
        parts.append(pd.DataFrame(columns))
    if not parts:
        return Panel("", [])
    cells = {str(title): list(column) for title, column in pd.concat(parts).items()}
    grid = Grid(cells, words=("setting", "its cluster", "verdict", "group", "most like"))
    return Panel(TITLE, [grid], "folded", MOST_LISTED, printed=False)


def _most_like(other: Stored, run: Stored) -> list[str]:
    theirs, ours = (each.evaluation(ORIGINAL) for each in (other, run))
    shared = np.zeros((len(theirs.clusters) + 1, len(ours.clusters) + 1))
    np.add.at(shared, (theirs.codes, ours.codes), 1)
    return [str(ours.clusters[row.argmax()]) if row.any() else "-" for row in jaccard(shared)]
