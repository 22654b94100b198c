"""The best-of-m curve: what would be left of the wobble if one kept the best of m starts."""

from functools import lru_cache
from math import comb

import numpy as np

from jostle.tasks.arrays import Floats, Ints, ratio

# A gain smaller than this share of one start's total is not worth more starts.
WORTHWHILE = 0.1


@lru_cache(maxsize=4)
def _win_chances(starts: int) -> Floats:
    """(m, rank): the chance that a rank is the best of m starts."""
    sizes = range(1, starts + 1)
    return np.array([[comb(starts - j, m - 1) / comb(starts, m) for j in sizes] for m in sizes])


@lru_cache(maxsize=4)
def _rival_chances(starts: int) -> Floats:
    """(m, rank j). Times rank k's chance to win, the chance that j < k win two sets of m."""
    chances = np.zeros((starts, starts))
    for m in range(1, starts // 2 + 1):
        for j in range(1, starts - m + 1):
            chances[m - 1, j - 1] = 2 * comb(starts - j - m, m - 1) / comb(starts - m, m)
    return chances


def win_chances(usable: Ints, starts: int) -> Floats:
    """(sample, m, rank), given that the winner is one of the sample's `usable` starts."""
    chances = _win_chances(starts) * (np.arange(starts) < usable[:, None])[:, None]
    return ratio(chances, chances.sum(axis=2, keepdims=True), otherwise=0)


def algorithmic_curve(distances: Floats, usable: Ints) -> Floats:
    """(sample, rank, rank) disagreement -> (sample, m), NaN without two sets of m."""
    starts = distances.shape[1]
    ranks = np.arange(starts)
    both_usable = (ranks[:, None] < ranks) & (ranks < usable[:, None, None])

    def expected(values: Floats) -> Floats:
        return np.asarray(((_rival_chances(starts) @ values) * _win_chances(starts)).sum(axis=2))

    return ratio(expected(distances * both_usable), expected(both_usable.astype(np.float64))) / 2


def starts_worth_running(total: Floats, gain_margin: Floats) -> int:
    """The fewest starts that get nearly all of the clear fall in total(m)."""
    gain = total[0] - total
    clear = np.where(gain > gain_margin, gain, 0).max()
    if not clear > WORTHWHILE * total[0]:
        return 1
    return int(np.argmax(gain >= (1 - WORTHWHILE) * clear)) + 1
