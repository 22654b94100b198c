"""A second cohort that lacks a cluster of the first, or has another."""

from collections.abc import Callable

import numpy as np

from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats, Ints, Mask
from jostle.tasks.statistics.marks import FEWEST_CASES

MOSTLY = 0.5
RARER = 1 / 4
STRAY = 0.05
"""Beside a new cluster, a larger share of far cases means that the whole cohort is another."""


def size_for(shares: Floats, labels: Ints, far: Mask, trial: Callable[[int], Stored]) -> int:
    """The number of clusters to cut the cohort into. It never looks at how well they agree.

    `shares` are those of the first cohort's clusters, and `labels` the first model's. `far` marks
    the cases unlike any that it saw, and `trial` fits the cohort at some K.
    """
    k = len(shares)

    def present(own: Ints) -> int:
        """A small cohort may have few cases of a cluster, and yet its share."""
        sizes = np.bincount(own[own >= 0], minlength=k)[:k]
        return int((sizes >= np.minimum(FEWEST_CASES, RARER * shares * len(own))).sum())

    if FEWEST_CASES <= far.sum() < MOSTLY * len(far):
        larger = present(labels[~far]) + 1
        if larger > 2 and new_cluster(trial(larger), far) is not None:
            return larger
    return present(labels) if 2 <= present(labels) < k else k


def new_cluster(second: Stored, far: Mask) -> int | None:
    """The cohort's cluster that holds its far cases, if one does and a gap sets it apart."""
    labels = second.evaluation(ORIGINAL)["reference"]
    if not FEWEST_CASES <= far[labels >= 0].sum() < MOSTLY * len(far):
        return None
    label = int(np.bincount(labels[far & (labels >= 0)]).argmax())
    own = labels == label
    separated = tables.clusters(second, ORIGINAL)["separated"].fillna(False)
    is_apart = separated.iloc[second.evaluation(ORIGINAL).places(np.array([label]))[0]]
    is_far = far[own].mean() > MOSTLY and own.sum() >= FEWEST_CASES
    return label if is_apart and is_far and far[~own].mean() <= STRAY else None
