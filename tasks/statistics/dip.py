"""The dip test of unimodality (Hartigan and Hartigan 1985, Annals of Statistics 13, 70-84)."""

from functools import cache

import numpy as np

from jostle.tasks.arrays import Floats, Mask
from jostle.tasks.compiled import kernel

SIMULATIONS = 4_000
SIZES = (8, 12, 20, 40, 100, 300, 1_000)
"""Where the dips of uniform values are simulated. Times root n, they change slowly with n."""


def dip_p(values: Floats) -> float:
    """The chance that as many uniform values dip as far. Repeated values count once."""
    ordered = np.unique(values)
    size = np.clip(len(ordered), SIZES[0], SIZES[-1])
    above = max(1, int(np.searchsorted(SIZES, size)))
    ends, scaled = SIZES[above - 1 : above + 1], dip(ordered) * np.sqrt(len(ordered))
    reaching = [SIMULATIONS - np.searchsorted(_uniform_dips(each), scaled) for each in ends]
    return float((1 + np.interp(np.log(size), np.log(ends), reaching)) / (1 + SIMULATIONS))


@cache
def _uniform_dips(size: int) -> Floats:
    rng = np.random.default_rng(size)
    ordered = (np.cumsum(rng.exponential(size=size)) for _ in range(SIMULATIONS))
    return np.asarray(np.sort(list(map(dip, ordered))) * np.sqrt(size))


@kernel()
def _hull(ordered: Floats, low: int, high: int, side: int, height: Floats, corner: Mask) -> None:
    """The convex hull under (side 1) or over (side -1) the points (value, rank) of a stretch."""
    stack, top = np.empty(high - low + 1, dtype=np.int64), 0
    for new in range(low, high + 1):
        corner[new] = False
        while top >= 2:
            first, second = stack[top - 2], stack[top - 1]
            turn = (ordered[second] - ordered[first]) * (new - first) - (
                ordered[new] - ordered[first]
            ) * (second - first)
            if side * turn > 0:
                break
            top -= 1
        stack[top] = new
        top += 1
    corner[high], height[high] = True, high
    for edge in range(top - 1):
        first, second = stack[edge], stack[edge + 1]
        corner[first], slope = True, (second - first) / (ordered[second] - ordered[first])
        for at in range(first, second):
            height[at] = first + slope * (ordered[at] - ordered[first])


@kernel()
def dip(ordered: Floats) -> float:
    """How far the distribution function of rising values is from the nearest unimodal one.

    The stretch that may hold the mode shrinks to where its two hulls are furthest apart. What it
    leaves behind must be convex on the left and concave on the right, and misses that by `worst`.
    """
    size = len(ordered)
    under, over = np.empty(size), np.empty(size)
    under_corner, over_corner = np.empty(size, dtype=np.bool_), np.empty(size, dtype=np.bool_)
    # With plain numbers, numba would compile the hull once for each that it meets.
    low, high, worst, up = int(np.int64(0)), size - 1, 0.0, int(np.int64(1))
    while low < high:
        _hull(ordered, low, high, up, under, under_corner)
        _hull(ordered, low, high, -up, over, over_corner)
        widest, width = low, 0.0
        for at in range(low, high + 1):
            if (under_corner[at] or over_corner[at]) and over[at] - under[at] > width:
                widest, width = at, over[at] - under[at]
        if width <= worst:
            break
        left = right = widest
        while not under_corner[left]:
            left -= 1
        while not over_corner[right]:
            right += 1
        for at in range(low, left + 1):
            worst = max(worst, at - under[at])
        for at in range(right, high + 1):
            worst = max(worst, over[at] - at)
        low, high = left, right
    return (worst + 1) / (2 * size)
