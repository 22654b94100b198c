"""The best-of-m curve: what would be left of the wobble if one kept the best of m starts."""

from functools import lru_cache

import numpy as np

from jostle.tasks.arrays import Floats, Ints, ratio

# A gain smaller than this share of one start's total is not worth more starts.
WORTHWHILE = 0.1


def _best_among(m: Ints, among: Ints | int, ranks: int) -> Floats:
    """(m, rank j from 1): comb(among - j, m - 1) / comb(among, m), each from the one before."""
    j, m, among = np.arange(1, ranks), m[:, None], np.reshape(among, (-1, 1))
    steps = ratio((among - j - m + 1).clip(0), among - j, otherwise=0)
    return np.asarray(np.hstack([ratio(m, among, 0), steps]).cumprod(axis=1) * (m <= among))


@lru_cache(maxsize=4)
def _win_chances(starts: int) -> Floats:
    """(m, rank): the chance that a rank is the best of m starts."""
    return _best_among(np.arange(1, starts + 1), starts, starts)


@lru_cache(maxsize=4)
def _rival_chances(starts: int) -> Floats:
    """(m, rank j). Times rank k's chance to win, the chance that j < k win two sets of m."""
    sizes = np.arange(1, starts + 1)
    return 2 * _best_among(sizes, starts - sizes, starts)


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
