"""The last stretch to an optimum of latent classes, where EM crawls.

EM's steps can gain less than 1e-6 while a tenth of the cases have yet to change class. Its step is
a scaled gradient, so L-BFGS (Nocedal 1980) can learn the curvature from the same passes over the
data; see Jamshidian and Jennrich (1997), JRSS B 59, 569-587. A point has the means, and the square
roots of all other parameters, so that a probability of 0 is no edge.
"""

from typing import Any

import numpy as np

from jostle.tasks.arrays import Floats, Ints
from jostle.tasks.engines.mixed.classes import Classes, Climbed, Packed
from jostle.tasks.engines.mixed.em import LEAST, expect, maximise, padded_rows, weighted_mean
from jostle.tasks.engines.vectors.compiling import (
    allocating_helper,
    engine_kernel,
    helper,
    inlined_helper,
)

USUAL_TOL = 1e-6
"""A higher `tol` asks for a rough fit."""
_HANDOVER = 1e-4  # Until its steps gain so little, EM is fast and chooses the optimum.
_SETTLED = 1e-12
_MEMORY = 8
_POINT, _STEP, _SCALE = range(3)


def polishes(tol: float) -> bool:
    """Whether `tol` asks for the optimum, and not for a rough fit or a set number of steps."""
    return 0 < tol <= USUAL_TOL


def climb(
    cases: Packed, start: Classes, ridge: float, tol: float, max_iter: int, polish: bool
) -> Climbed:
    """By EM alone, or else on to the optimum. `max_iter` counts every pass over the cases."""
    if not (polish and polishes(tol)):
        return cases.climb(start, ridge, tol, max_iter)
    near = cases.climb(start, ridge, _HANDOVER, max_iter)
    # Its last pass only scored the point, and is the first of the rest.
    spent = near.n_iter - 1
    data = (*cases.arrays, cases.coding.bounds, float(ridge))
    end = near.classes
    objective, passes, gain = _polish(data, end.arrays, min(tol, _SETTLED), max_iter - spent)
    return cases.climbed(end, objective, spent + passes, gain < tol, ridge)


@engine_kernel
def _polish(data: Any, parameters: Any, tol: float, max_iter: int) -> tuple[float, int, float]:
    """Move the parameters. Gives their objective, the passes, and what one more step gains."""
    shares, chances, means, _ = parameters
    posteriors = padded_rows(len(data[0]), len(shares))
    start = np.empty(len(shares) * (1 + len(chances) + 2 * len(means)))
    _to_point(start, *parameters)
    objective, here = _visit(data, parameters, posteriors, start, start, 0.0)
    moves = np.empty((_MEMORY, len(start)))
    turns = np.empty((_MEMORY, len(start)))
    passes = 1
    known = 0
    calm = 0
    while passes < max_iter and calm < 2:
        direction = _direction(here, moves, turns, known)
        best = -np.inf
        there = here
        length = 1.0
        while passes < max_iter and length > 0.01:
            value, tried = _visit(data, parameters, posteriors, here[_POINT], direction, length)
            passes += 1
            if value >= objective - tol and value > best:
                best = value
                there = tried
                # Where the slope still grows, as beside a saddle, there is more to be had.
                if length < 1 or value <= objective or _curvature(here, there) > 0:
                    break
                length *= 4
            elif length > 1:
                break
            else:
                length /= 4
        if best == -np.inf:
            if passes == max_iter:
                break
            best, there = _visit(data, parameters, posteriors, here[_POINT], here[_STEP], 1.0)
            passes += 1
            known = 0
        if _curvature(here, there) > 0:
            for at in range(len(start)):
                moves[known % _MEMORY, at] = there[_POINT, at] - here[_POINT, at]
                turns[known % _MEMORY, at] = _slope(here, at) - _slope(there, at)
            known += 1
        calm = calm + 1 if abs(best - objective) < tol and _gain(there) < tol else 0
        objective = best
        here = there
    _from_point(here[_POINT], data[4], data[5], *parameters)
    return objective, passes, _gain(here)


@allocating_helper
def _visit(
    data: Any, parameters: Any, posteriors: Floats, origin: Floats, direction: Floats, length: float
) -> tuple[float, Floats]:
    """One pass: the objective, and rows for the point, EM's step from it and that step's scale."""
    patterns, members, standard, weights, bounds, ridge = data
    shares, chances, means, variances = parameters
    visit = np.empty((3, len(origin)))
    for at in range(len(origin)):
        visit[_POINT, at] = origin[at] + length * direction[at]
    _from_point(visit[_POINT], bounds, ridge, *parameters)
    _to_point(visit[_POINT], *parameters)
    # The information that known classes would give, which turns the step into the gradient.
    scale = visit[_SCALE].reshape(-1, len(shares))
    for c in range(len(shares)):
        scale[0, c] = 4
        for level in range(len(chances)):
            scale[1 + level, c] = 4 * shares[c]
        for feature in range(len(means)):
            row = 1 + len(chances) + 2 * feature
            scale[row, c] = shares[c] / variances[feature, c]
            scale[row + 1, c] = 2 * scale[row, c]
    logs = expect(patterns, members, standard, shares, chances, means, variances, posteriors)
    maximise(patterns, members, standard, weights, bounds, posteriors, ridge, *parameters)
    _to_point(visit[_STEP], *parameters)
    for at in range(len(origin)):
        visit[_STEP, at] -= visit[_POINT, at]
    return weighted_mean(logs, weights), visit


@allocating_helper
def _direction(here: Floats, moves: Floats, turns: Floats, known: int) -> Floats:
    """The two loops of L-BFGS, over the last moves and the turns of the gradient along them."""
    size = here.shape[1]
    direction = np.empty(size)
    for at in range(size):
        direction[at] = _slope(here, at)
    oldest = max(known - _MEMORY, 0)
    parts = np.empty(_MEMORY)
    curvatures = np.empty(_MEMORY)
    for pair in range(known - 1, oldest - 1, -1):
        row = pair % _MEMORY
        curvatures[row] = _dot(moves[row], turns[row])
        parts[row] = _dot(moves[row], direction) / curvatures[row]
        for at in range(size):
            direction[at] -= parts[row] * turns[row, at]
    stretch = 1.0
    if known:
        row = (known - 1) % _MEMORY
        turned = 0.0
        for at in range(size):
            turned += turns[row, at] ** 2 / here[_SCALE, at]
        stretch = curvatures[row] / turned
    for at in range(size):
        direction[at] *= stretch / here[_SCALE, at]
    for pair in range(oldest, known):
        row = pair % _MEMORY
        part = parts[row] - _dot(turns[row], direction) / curvatures[row]
        for at in range(size):
            direction[at] += part * moves[row, at]
    return direction


@inlined_helper
def _slope(visit: Floats, at: int) -> float:
    return float(visit[_STEP, at] * visit[_SCALE, at])


@helper
def _gain(visit: Floats) -> float:
    """What EM's step adds to the objective, to first order."""
    total = 0.0
    for at in range(visit.shape[1]):
        total += _slope(visit, at) * visit[_STEP, at]
    return total


@helper
def _curvature(here: Floats, there: Floats) -> float:
    """Positive if the slope falls on the way, as it does towards a peak."""
    total = 0.0
    for at in range(here.shape[1]):
        total += (there[_POINT, at] - here[_POINT, at]) * (_slope(here, at) - _slope(there, at))
    return total


@helper
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@allocating_helper
def _to_point(
    flat: Floats, shares: Floats, chances: Floats, means: Floats, variances: Floats
) -> None:
    point = flat.reshape(-1, len(shares))
    first = 1 + len(chances)
    for c in range(len(shares)):
        point[0, c] = np.sqrt(shares[c])
        for level in range(len(chances)):
            point[1 + level, c] = np.sqrt(chances[level, c])
        for feature in range(len(means)):
            point[first + 2 * feature, c] = means[feature, c]
            point[first + 2 * feature + 1, c] = np.sqrt(variances[feature, c])


@allocating_helper
def _from_point(
    flat: Floats,
    bounds: Ints,
    ridge: float,
    shares: Floats,
    chances: Floats,
    means: Floats,
    variances: Floats,
) -> None:
    point = flat.reshape(-1, len(shares))
    first = 1 + len(chances)
    everyone = 0.0
    for c in range(len(shares)):
        everyone += point[0, c] ** 2
    for c in range(len(shares)):
        shares[c] = max(point[0, c] ** 2 / everyone, LEAST)
        for feature in range(len(bounds) - 1):
            total = 0.0
            for level in range(bounds[feature], bounds[feature + 1]):
                total += point[1 + level, c] ** 2
            for level in range(bounds[feature], bounds[feature + 1]):
                chances[level, c] = max(point[1 + level, c] ** 2 / total, LEAST)
        for feature in range(len(means)):
            means[feature, c] = point[first + 2 * feature, c]
            variances[feature, c] = max(point[first + 2 * feature + 1, c] ** 2, ridge)
