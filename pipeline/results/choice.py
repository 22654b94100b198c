"""What each setting of a sweep would have the user report, and which of them to name."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jostle.pipeline.results import forecast, groups, tables
from jostle.pipeline.results.stored import Stored, remembered
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats, Ints
from jostle.tasks.statistics.choosing import Contender, Recommendation, adjusted_rand, recommend
from jostle.tasks.statistics.linking import splits
from jostle.tasks.statistics.marks import (
    DISTINCT,
    HOLDING,
    LIKELY,
    LIKELY_APART,
    LIKELY_GAP,
    REPEATABLE,
    TOO_SMALL,
    UNGRADED,
    VOID,
)

MOST_COMPARED = 100_000
"""Two settings' references are compared on at most this many cases."""
UNJUDGED = 0.5
"""It stands for the forecast of a cluster that is void or too small, which comes back anyway."""


class Offer(NamedTuple):
    """A run as a whole."""

    parts: Ints  # Each cluster's group if there are several, and otherwise its own place.
    grade: str
    contender: Contender


_FAILED = Offer(np.zeros(0, dtype=int), UNGRADED, Contender(0, np.zeros(0), np.zeros(0), False))


@remembered
def offer(run: Stored) -> Offer:
    run = run.whole
    table = tables.clusters(run, ORIGINAL)
    judged = ~table["verdict"].isin([VOID, TOO_SMALL]).to_numpy()
    large = table["verdict"][table["verdict"] != TOO_SMALL]
    comes_back = bool(len(large) > 1 and large.isin(HOLDING).all())
    expected = np.where(judged, table[forecast.judged_by(run)].fillna(0), UNJUDGED)

    found = _splits(run) if judged.any() else np.zeros(0)
    parts = groups.group_numbers(run) if (found >= LIKELY_GAP).any() else np.arange(len(table))
    contender = Contender(len(set(parts)), found, expected, comes_back)
    grades = set(groups.group_grades(run))
    if contender.shows_structure and grades <= {DISTINCT, LIKELY}:
        return Offer(parts, LIKELY if LIKELY in grades else DISTINCT, contender)
    return Offer(parts, REPEATABLE if comes_back else UNGRADED, contender)


def _splits(run: Stored) -> Floats:
    """Evidence without a score counts as the least that is likely."""
    shown = groups.apart(run) >= LIKELY_APART
    if groups.is_merely_ordered(run):
        shown = np.ones_like(shown)
    return splits(np.where(shown, np.fmax(groups.scores(run), LIKELY_GAP), -np.inf))


@remembered
def offers(run: Stored) -> list[Offer]:
    """Of each setting of its sweep."""
    return [offer(each) if each else _FAILED for each in run.whole.settings]


@remembered
def recommendation(run: Stored) -> Recommendation:
    every = [each.contender for each in offers(run)]
    return recommend(every, lambda first, second: shared_parts(run.whole, first, second)[1:, 1:])


def follows_choice(run: Stored) -> bool:
    """Whether its sweep left every choice open. A history's names are for its own setting."""
    record = run.sweep_record
    if not (run.root.complete and record and record.fixed == {}) or run.root.lasting:
        return False
    return recommendation(run).best is not None


def place_of(run: Stored) -> int:
    """The setting that a run with a sweep, or one chosen from a sweep, is about."""
    best = recommendation(run.swept).best if run.among else None
    record = run.swept.grid
    return record.settings.index(record.own) if best is None else best


@remembered
def shared_cases(run: Stored, first: int, second: int) -> Floats:
    """(cluster of one setting, cluster of another), each after its noise."""
    one, other = (run.settings[each].evaluation(ORIGINAL) for each in (first, second))  # type: ignore[union-attr]
    rows = _compared(run)
    width = len(other.clusters) + 1
    pairs = (one["reference"][rows] + 1) * width + other["reference"][rows] + 1
    counts = np.bincount(pairs, minlength=(len(one.clusters) + 1) * width)
    return counts.reshape(-1, width).astype(np.float64)


def shared_parts(run: Stored, first: int, second: int) -> Floats:
    """The same, with the clusters of each group as one."""
    one, other = (np.r_[0, offers(run)[each].parts + 1] for each in (first, second))
    shared = np.zeros((one.max() + 1, other.max() + 1))
    np.add.at(shared, np.ix_(one, other), shared_cases(run, first, second))
    return shared


@remembered
def _compared(run: Stored) -> Any:
    cases = len(run.evaluation(ORIGINAL)["reference"])
    return np.random.default_rng(0).permutation(cases)[:MOST_COMPARED]


def agreement_with_best(run: Stored) -> list[float]:
    """For each setting, the adjusted Rand index of its parts and the named setting's."""
    best = recommendation(run).best
    return [
        np.nan if best is None or own is None else adjusted_rand(shared_parts(run, place, best))
        for place, own in enumerate(run.settings)
    ]


def agreement(run: Stored) -> pd.DataFrame | None:
    """The table "agreement": a row for each pair of settings that were fitted."""
    fitted = [place for place, own in enumerate(run.settings) if own is not None]
    if len(fitted) < 2:
        return None
    names = run.grid.settings
    rows = [
        (names[first], names[second], adjusted_rand(shared_cases(run, first, second)))
        for first in fitted
        for second in fitted
        if first < second
    ]
    return pd.DataFrame(rows, columns=["setting", "other", "ari"])
