"""Several categorical features are packed into one pattern, so that a case costs a few look-ups."""

from functools import lru_cache
from itertools import product
from math import prod

import numpy as np

from jostle.tasks.arrays import Floats, Ints, Labels
from jostle.tasks.engines.vectors.compiling import engine_kernel, helper

_MOST_PATTERNS = 128
_MOST_FEATURES = 8
_CASES_IN_CACHE = 128


@engine_kernel
def level_codes(X: Floats, features: Ints, levels: Floats, bounds: Ints) -> Labels:
    """(feature, case): each cell's place among its feature's levels, or one past the last.

    A feature's levels are sorted, and lie between two bounds.
    """
    codes = np.empty((len(features), len(X)), np.int32)
    for first in range(0, len(X), _CASES_IN_CACHE):
        for at in range(len(features)):
            own = levels[bounds[at] : bounds[at + 1]]
            cells, out = X[first : first + _CASES_IN_CACHE, features[at]], codes[at, first:]
            for case in range(len(cells)):
                out[case] = _place(own, cells[case])
    return codes


@helper
def _place(levels: Floats, cell: float) -> int:
    """A binary search whose steps do not branch on the cell, which cannot be foreseen."""
    place, left = np.uint64(0), np.uint64(len(levels))
    while left > 1:
        half = left >> np.uint64(1)
        place += half * np.uint64(levels[place + half] <= cell)
        left -= half
    return int(np.int64(place)) if len(levels) and levels[place] == cell else len(levels)


def patterns_of(codes: Labels, bounds: Ints) -> tuple[Ints, Ints]:
    """The `patterns` and `members` of `Packed`."""
    states = (codes.max(axis=1) + 1).tolist()
    groups, members = _groups(tuple(states), tuple(bounds.tolist()))
    patterns = np.empty((codes.shape[1], len(groups)), np.int64)
    first = 0
    for at, features in enumerate(groups):
        pattern = codes[features[0]]
        for feature in features[1:]:
            pattern = pattern * states[feature] + codes[feature]
        patterns[:, at] = first + pattern
        first += prod(states[feature] for feature in features)
    return patterns, members


@lru_cache(maxsize=16)
def _groups(states: tuple[int, ...], bounds: tuple[int, ...]) -> tuple[list[list[int]], Ints]:
    """The features of each group, and the levels of all the groups' patterns."""
    groups: list[list[int]] = []
    for feature, own in enumerate(states):
        last = groups[-1] if groups else []
        patterns = own * prod(states[each] for each in last)
        if 0 < len(last) < _MOST_FEATURES and patterns <= _MOST_PATTERNS:
            last.append(feature)
        else:
            groups.append([feature])
    none = bounds[-1]
    levels = [[*range(bounds[at], bounds[at + 1]), none][:own] for at, own in enumerate(states)]
    members = [
        [*pattern, *[none] * (_MOST_FEATURES - len(group))]
        for group in groups
        for pattern in product(*(levels[feature] for feature in group))
    ]
    return groups, np.array(members, np.int64).reshape(-1, _MOST_FEATURES)
