"""Clusters that say no more than one value of a column does, or of two or three columns."""

import numpy as np

from jostle.tasks.arrays import Floats, Labels, Mask, known_mean, ratio
from jostle.tasks.statistics.marks import FEWEST_CASES

ALIKE = 0.95
MOST_COLUMNS = 3
BORNE_OUT = 0.9
"""The Jaccard index with which the other features must pick a cluster out again."""
MOST_CELLS = 2**22


def tied_features(values: Floats, codes: Labels, clusters: int) -> tuple[Floats, Mask]:
    """(cluster, feature): the value that nearly all members share, and whether it defines them."""
    shared = np.full((clusters, values.shape[1]), np.nan)
    defining, varies = np.zeros(shared.shape, bool), np.fmax.reduce(values) > np.fmin.reduce(values)
    for at in np.flatnonzero(np.bincount(codes)[1:] >= FEWEST_CASES):
        own = values[members := codes == at + 1]
        middle = np.partition(own, len(own) // 2, axis=0)[len(own) // 2]
        tied = np.flatnonzero(varies & ((own == middle).mean(axis=0) >= ALIKE))
        shared[at, tied] = middle[tied]
        holds = values[:, tied] == middle[tied]
        if not _is_corroborated(holds, members):
            defining[at, tied[_defining(holds, members)]] = True
    return shared, defining


def is_borne_out(values: Floats, codes: Labels, code: int, tied: Mask) -> bool:
    """Whether a cluster can be told without the features that are tied in it.

    Each case goes to the nearest cluster mean, taken without that case, in units of the spread
    within clusters. A real group that lacks one species passes; the cases of one sex do not.
    """
    step = 1 + values.size // MOST_CELLS
    values = values[::step, ~tied]
    present, places, sizes = np.unique(codes[::step], return_inverse=True, return_counts=True)
    if not values.size or code not in present:
        return False
    values = np.nan_to_num(values - known_mean(values))
    means = np.array([values[places == at].mean(axis=0) for at in range(len(present))])
    spread = (values - means[places]).std(axis=0)
    apart = np.column_stack([(ratio(values - m, spread, otherwise=0) ** 2).sum(1) for m in means])
    # Taking a case out of its cluster moves the mean straight away from it.
    apart[np.arange(len(values)), places] *= (sizes / np.maximum(sizes - 1, 1))[places] ** 2
    found = present[apart.argmin(axis=1)] == code
    members = present[places] == code
    return bool((found & members).sum() >= BORNE_OUT * (found | members).sum())


def _is_corroborated(holds: Mask, members: Mask) -> bool:
    """Whether three separate sets of columns each pick out the members. Dummy columns give two."""
    for _ in range(3):
        if not (chosen := _defining(holds, members)):
            return False
        holds = np.delete(holds, chosen, axis=1)
    return True


def _defining(holds: Mask, members: Mask) -> list[int]:
    """The few conditions (case, condition) that together pick out the members, if any do."""
    chosen, size = list[int](), members.sum()
    for _ in range(min(MOST_COLUMNS, holds.shape[1])):
        both = holds[members].sum(axis=0)
        jaccard = both / (holds.sum(axis=0) + size - both)
        chosen.append(int(jaccard.argmax()))
        if jaccard.max() >= ALIKE:
            return chosen
        holds = holds & holds[:, chosen[-1:]]
    return []
