"""The groups: clusters with no gap between them, and the grade of the gaps around each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.results.stored import Stored, remembered
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Array, Floats, Ints
from jostle.tasks.statistics.linking import components
from jostle.tasks.statistics.marks import (
    CLEARLY_APART,
    DISTINCT,
    LIKELY,
    LIKELY_APART,
    NO_GAP,
    UNGRADED,
    UNTESTED,
)

DIP_LEVEL = 0.05
NOT_TESTED = "untested"
ORDERED = "the classes' profiles are merely ordered, as slices of one continuous trait are"
PAIR_WORDS = {UNTESTED: NOT_TESTED, NO_GAP: UNGRADED, LIKELY_APART: LIKELY, CLEARLY_APART: DISTINCT}


@remembered
def apart(run: Stored) -> Ints:
    """(cluster, other): the evidence for a gap. The diagonal has the highest."""
    stored = run.whole.evaluation(ORIGINAL)
    if "apart" in stored:
        return stored["apart"]
    # Format 2 has a dip test instead, which takes too many curved continua for groups.
    p = stored.get("gap_p", np.full((len(stored.clusters),) * 2, np.nan))
    evidence = np.select([p <= DIP_LEVEL, p > DIP_LEVEL], [LIKELY_APART, NO_GAP], UNTESTED)
    np.fill_diagonal(evidence, CLEARLY_APART)
    return evidence


def scores(run: Stored) -> Floats:
    """(cluster, other), and NaN where the evidence is of another kind, or there is none."""
    return np.asarray(run.whole.evaluation(ORIGINAL).get("gap", np.full(apart(run).shape, np.nan)))


def is_tested(run: Stored) -> bool:
    """Whether any two clusters were tested for a gap."""
    return bool((apart(run) != UNTESTED).sum() > len(apart(run)))


def why_untested(run: Stored) -> str:
    """To follow "since"."""
    stored = run.whole.evaluation(ORIGINAL)
    if run.root.study is None:
        return "fits from elsewhere have no features"
    if "untested" not in stored:
        return "the store is older than the test, which running the same study again adds"
    if is_merely_ordered(run):
        return ORDERED
    return str(stored["untested"].item())


def is_merely_ordered(run: Stored) -> bool:
    """Whether BIC is all that speaks for latent classes which one trait would give as well."""
    stored = run.whole.evaluation(ORIGINAL)
    return bool(stored.get("ordered", False) and stored["bic_gain"] > 0 and not is_tested(run))


@remembered
def group_numbers(run: Stored) -> Ints:
    """Each cluster's group, from 0 by falling size. A pair that is untested joins nothing."""
    numbers = components(apart(run) == NO_GAP)
    sizes = np.bincount(numbers, run.whole.evaluation(ORIGINAL)["size"])
    return np.argsort(np.argsort(-sizes, kind="stable"))[numbers]


def groups_of(run: Stored) -> list[list[int]]:
    """The places of each group's clusters."""
    numbers = group_numbers(run)
    return [np.flatnonzero(numbers == each).tolist() for each in np.unique(numbers)]


def group_grades(run: Stored) -> list[str]:
    """Each group has the weakest evidence towards any other. The only group has none."""
    numbers = group_numbers(run)
    outward = (apart(run)[group][:, numbers != at] for at, group in enumerate(groups_of(run)))
    return [PAIR_WORDS[each.min()] if each.size else UNGRADED for each in outward]


def separated(run: Stored) -> "pd.Series[bool]":
    """Whether each cluster has a gap towards every other. It is missing if that is not known."""
    joined = (apart(run) == NO_GAP).any(axis=1)
    all_tested = (apart(run) != UNTESTED).all(axis=1) & (len(joined) > 1)
    return pd.Series(~joined, dtype="boolean").where(joined | all_tested)


def no_gap_to(run: Stored) -> "pd.Series[Any]":
    """For a cluster that is not separated, the one from which it is least apart."""
    joined = apart(run) == NO_GAP
    dips = -run.whole.evaluation(ORIGINAL).get("gap_p", np.zeros(joined.shape))
    depths = np.where(joined, np.where(np.isnan(scores(run)), dips, scores(run)), np.inf)
    nearest = depths.argmin(axis=1) if len(joined) else np.zeros(0, dtype=int)
    names = pd.Series(run.evaluation(ORIGINAL).clusters[nearest]).convert_dtypes()
    return names.where(joined.any(axis=1))


def groups(run: Stored) -> pd.DataFrame:
    """The table "groups"."""
    stored = run.evaluation(ORIGINAL)
    members = groups_of(run)
    sizes = run.whole.evaluation(ORIGINAL)["size"]
    return pd.DataFrame(
        {
            "group": np.arange(len(members)),
            "clusters": ["+".join(map(str, stored.clusters[group])) for group in members],
            "size": np.array([sizes[group].sum() for group in members], dtype=np.int64),
            "grade": group_grades(run),
        }
    )


def merged_gaps(run: Stored, merges: Sequence[Sequence[int]]) -> dict[str, Array]:
    """The variables about gaps once these are merged. A pair has its members' weakest evidence."""
    size = len(merges)
    evidence = np.full((size, size), CLEARLY_APART, dtype=np.int8)
    weakest = np.full((size, size), np.inf)
    for first, second in np.argwhere(~np.eye(size, dtype=bool)):
        block = np.ix_(merges[first], merges[second])
        joined = (apart(run)[block] == NO_GAP).any()
        evidence[first, second] = NO_GAP if joined else apart(run)[block].min()
        weakest[first, second] = (np.fmin if joined else np.minimum).reduce(
            scores(run)[block], None
        )
    stored = run.evaluation(ORIGINAL)
    kept = {name: stored[name] for name in ("untested",) if name in stored}
    return kept | {"apart": evidence, "gap": weakest}
