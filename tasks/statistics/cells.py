"""Clusters that say no more than one value of a column does, or of two or three columns."""

import numpy as np

from jostle.tasks.arrays import Floats, Labels, Mask
from jostle.tasks.statistics.marks import FEWEST_CASES

ALIKE = 0.95
MOST_COLUMNS = 3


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
