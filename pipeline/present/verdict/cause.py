"""How much the clusters wobble and why, in a line or two. `sources.py` has the figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jostle.pipeline.present.verdict import sensitivity, solutions, sources
from jostle.pipeline.present.verdict.page import Section, percent
from jostle.pipeline.results import tables
from jostle.pipeline.results.forecast import has_forecast
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.statistics.marks import BOTH, DATA, DOUBTFUL, NO_WOBBLE, OPTIMISER, UNSTABLE

SLIGHT_SHARE = 0.05


def section(run: Stored) -> Section:
    return Section("Cause", [" ".join(sentences(run))])


def sentences(run: Stored) -> Iterator[str]:
    yield from on_refits(run)
    yield from solutions.doubts(run)
    yield from sensitivity.sentences(run)


def on_refits(run: Stored) -> Iterator[str]:
    overall = tables.overall(run, ORIGINAL).iloc[0]
    scores = tables.scores(run, ORIGINAL).set_index("score")
    moved = 1 - scores["mean"]["matched_agreement"]
    if moved > 1e-12:
        yield f"A refit puts {percent(moved)} of the cases in another cluster."
    else:
        yield "No refit puts a case in another cluster."
    if overall.cause != NO_WOBBLE:
        yield _split(run, overall)


def _split(run: Stored, overall: Any) -> str:
    """Between the data and the optimiser."""
    if not sources.is_probed(run):
        if run.seed_matters:
            return "The preprocessing's seed has a part in that; --vary pipeline separates it."
        return "The method has no random start, so only the sample differs."
    if np.isnan(overall.algorithmic):
        return "With one start a sample, the data and the optimiser cannot be told apart."
    if np.isnan(overall.total):
        return "With one sample, the data and the optimiser cannot be told apart."
    share = round(overall.share_optimiser, 2)
    if not np.isnan(overall.missed):
        return f"With single starts, the wobble is {1 - share:.0%} data and {share:.0%} optimiser."
    test = "; --search check can tell" if run.root.design.searchable and not run.root.search else ""
    if share < SLIGHT_SHARE <= overall.algorithmic / overall.total:
        return f"The starts differ, but the best is no steadier, so the cause is not known{test}."
    if share < SLIGHT_SHARE:
        return f"The starts agree, but perhaps on a poor optimum, so the cause is not known{test}."
    return (
        f"With single starts, at least {share:.0%} of the wobble comes from the optimiser. Whether "
        f"the rest is the data's is not known{test}."
    )


def on_more_cases(run: Stored) -> list[str]:
    """Whether a larger study would help, if some cluster does not come back."""
    is_weak = tables.clusters(run, ORIGINAL)["verdict"].isin([DOUBTFUL, UNSTABLE]).any()
    cause = tables.cause(run, ORIGINAL)["cause"]
    if not (is_weak and has_forecast(run)) or cause == NO_WOBBLE:
        return []
    if cause == OPTIMISER:
        return ["More cases are not the first remedy, since most of the wobble is the optimiser's."]
    if cause in (DATA, BOTH) or not (sources.is_probed(run) or run.seed_matters):
        return [
            "More cases may help, since no optimiser can remove what differs between samples. "
            "More resamples would only make these figures more exact."
        ]
    return ["Whether more cases would help is not known, since the cause is not."]


def remedy(run: Stored) -> list[str]:
    """What to do about the optimiser, if it is a cause that the search has not removed."""
    overall = tables.overall(run, ORIGINAL).iloc[0]
    is_removed = run.root.search_mode == "adopt" and run.root.challenged
    if overall.cause not in (OPTIMISER, BOTH) or is_removed:
        return []
    return sources.on_starts(run, ORIGINAL, overall)
