"""From what is known of each pair of clusters to what holds of them all."""

import numpy as np

from jostle.tasks.arrays import Floats, Ints, Mask


def components(joined: Mask) -> Ints:
    """Each cluster's connected component. They are numbered in the order of their first clusters.

    >>> components(np.array([[1, 0, 1], [0, 1, 0], [1, 0, 1]], dtype=bool)).tolist()
    [0, 1, 0]
    """
    first = np.arange(len(joined))
    for one, other in np.argwhere(joined):
        low, high = sorted(first[[one, other]])
        first[first == high] = low
    return np.unique(first, return_inverse=True)[1]


def splits(scores: Floats) -> Floats:
    """The scores along a minimum spanning tree: one for each cluster after the first.

    As many of them reach a mark as there are groups at that mark, less one.

    >>> splits(np.array([[0, 1, 5], [1, 0, 3], [5, 3, 0.0]])).tolist()
    [1.0, 3.0]
    """
    reached = [0]
    found = []
    while len(reached) < len(scores):
        rest = np.setdiff1d(np.arange(len(scores)), reached)
        lowest = scores[reached][:, rest].min(axis=0)
        found.append(lowest.min())
        reached.append(rest[lowest.argmin()])
    return np.array(found, dtype=np.float64)
