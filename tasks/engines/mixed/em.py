"""The steps of EM for latent classes. The arrays are those of `Packed` and `Classes`."""

import numpy as np

from jostle.tasks.arrays import Floats, Ints
from jostle.tasks.engines.vectors.compiling import allocating_helper, engine_kernel, helper
from jostle.tasks.engines.vectors.densities import to_logarithms
from jostle.tasks.engines.vectors.patterns import (
    CLASSES,
    add_masses,
    level_masses,
    multiply_out,
    pattern_chances,
)
from jostle.tasks.engines.vectors.tiles import TILE, tile_dot, tile_sum

LEAST = 1e-15
"""No level is impossible in any class, so every new case can be labelled."""
_UNDERFLOW = 1e-200


@allocating_helper
def padded_rows(rows: int, k: int) -> Floats:
    """(row, class) of zeros, as wide as the vector code needs. Posteriors have this form."""
    return np.zeros((rows, -(-k // CLASSES) * CLASSES))


@engine_kernel
def expect(
    patterns: Ints,
    members: Ints,
    standard: Floats,
    shares: Floats,
    chances: Floats,
    means: Floats,
    variances: Floats,
    posteriors: Floats,
) -> Floats:
    """Fill the posteriors. Gives each case's log density."""
    k = len(shares)
    prior, levels = padded_rows(1, k)[0], padded_rows(len(chances) + 1, k)
    for c in range(k):
        prior[c], levels[-1, c] = shares[c], 1
        for level in range(len(chances)):
            levels[level, c] = chances[level, c]
    table, cases = padded_rows(len(members), k), len(patterns)
    pattern_chances(members, levels, table)
    densities = np.empty(cases + -cases % TILE)
    if standard.shape[1] == 0:
        multiply_out(patterns, table, prior, posteriors, densities)
        densities[cases:] = 1
        lost = 0
        for case in range(cases):
            lost += densities[case] < _UNDERFLOW
        if not lost:
            for first in range(0, cases, TILE):
                to_logarithms(densities[first:])
            return densities[:cases]
        posteriors.fill(0)  # The padding of a case of density 0 is NaN.
    _by_logarithms(patterns, table, standard, shares, means, variances, posteriors, densities)
    return densities[:cases]


@allocating_helper
def _by_logarithms(
    patterns: Ints,
    table: Floats,
    standard: Floats,
    shares: Floats,
    means: Floats,
    variances: Floats,
    posteriors: Floats,
    densities: Floats,
) -> None:
    """`multiply_out` with Gaussian features, or with so many others that a product underflows."""
    k = len(shares)
    prior, logs = np.log(shares), np.log(table[:, :k])
    height, steepness = -0.5 * np.log(2 * np.pi * variances), 0.5 / variances
    for case in range(len(patterns)):
        top = -np.inf
        for c in range(k):
            value = prior[c]
            for group in range(patterns.shape[1]):
                value += logs[patterns[case, group], c]
            for feature in range(standard.shape[1]):
                gap = standard[case, feature] - means[feature, c]
                if gap == gap:
                    value += height[feature, c] - steepness[feature, c] * gap * gap
            posteriors[case, c], top = value, max(top, value)
        total = 0.0
        for c in range(k):
            posteriors[case, c] = np.exp(posteriors[case, c] - top)
            total += posteriors[case, c]
        densities[case], scale = top + np.log(total), 1 / total
        for c in range(k):
            posteriors[case, c] *= scale


@engine_kernel
def maximise(
    patterns: Ints,
    members: Ints,
    standard: Floats,
    weights: Floats,
    bounds: Ints,
    posteriors: Floats,
    ridge: float,
    shares: Floats,
    chances: Floats,
    means: Floats,
    variances: Floats,
) -> None:
    """Set the parameters to the best for these posteriors."""
    k = len(shares)
    table, totals = padded_rows(len(members), k), padded_rows(1, k)[0]
    add_masses(patterns, weights, posteriors, table, totals)
    masses = padded_rows(len(chances) + 1, k)
    level_masses(members, table, masses)
    everyone = totals.sum() + k * LEAST
    for c in range(k):
        shares[c] = (totals[c] + LEAST) / everyone
        for feature in range(len(bounds) - 1):
            total = LEAST
            for level in range(bounds[feature], bounds[feature + 1]):
                total += masses[level, c]
            for level in range(bounds[feature], bounds[feature + 1]):
                chances[level, c] = max(masses[level, c] / total, LEAST)
    if standard.shape[1]:
        _move_gaussians(standard, weights, posteriors, ridge, means, variances)


@allocating_helper
def _move_gaussians(
    standard: Floats,
    weights: Floats,
    posteriors: Floats,
    ridge: float,
    means: Floats,
    variances: Floats,
) -> None:
    numbers, k = means.shape
    moments = np.zeros((numbers, k, 3))
    for case in range(len(standard)):
        for c in range(k):
            mass = weights[case] * posteriors[case, c]
            for feature in range(numbers):
                gap = standard[case, feature] - means[feature, c]
                if gap == gap:
                    moments[feature, c, 0] += mass
                    moments[feature, c, 1] += mass * gap
                    moments[feature, c, 2] += mass * gap * gap
    for c in range(k):
        for feature in range(numbers):
            held = moments[feature, c, 0]
            if held > 1e-10:
                shift = moments[feature, c, 1] / held
                means[feature, c] += shift
                variances[feature, c] = max(moments[feature, c, 2] / held - shift**2, 0) + ridge


@engine_kernel
def run_steps(
    patterns: Ints,
    members: Ints,
    standard: Floats,
    weights: Floats,
    bounds: Ints,
    ridge: float,
    tol: float,
    max_iter: int,
    shares: Floats,
    chances: Floats,
    means: Floats,
    variances: Floats,
) -> tuple[float, int, bool]:
    """Move the parameters. Gives their objective, the passes, and whether it converged."""
    posteriors, before = padded_rows(len(patterns), len(shares)), -np.inf
    parameters = shares, chances, means, variances
    for n_iter in range(1, max_iter + 1):
        logs = expect(patterns, members, standard, *parameters, posteriors)
        objective = weighted_mean(logs, weights)
        converged = abs(objective - before) < tol
        if converged or n_iter == max_iter:
            return objective, n_iter, converged
        maximise(patterns, members, standard, weights, bounds, posteriors, ridge, *parameters)
        before = objective
    return before, 0, False


@helper
def weighted_mean(values: Floats, weights: Floats) -> float:
    total, mass, whole = 0.0, 0.0, len(values) - len(values) % TILE
    for first in range(0, whole, TILE):
        total += tile_dot(values[first:], weights[first:])
        mass += tile_sum(weights[first:])
    for case in range(whole, len(values)):
        total += values[case] * weights[case]
        mass += weights[case]
    return float(total / mass)
