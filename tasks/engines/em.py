"""Weighted expectation-maximisation, for several starts on one sample."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Labels, Mask
from jostle.tasks.compiled import kernel
from jostle.tasks.engines.covariances import Rules, constrain
from jostle.tasks.engines.factors import BROKEN, LIFTED, factorise, has_collapsed
from jostle.tasks.engines.passes import group_cases, make_workspace, sweep_cases
from jostle.tasks.engines.simd import helper


@kernel()
def run_em(
    tiles: Floats,
    case_weights: Floats,
    labels: Labels,
    given_weights: Floats,
    given_means: Floats,
    given_covariances: Floats,
    rules: Rules,
    ridge: float,
    tol: float,
    max_iter: int,
    weights: Floats,
    means: Floats,
    covariances: Floats,
    factors: Floats,
) -> tuple[Floats, Ints, Mask, Mask]:
    """Fit a mixture from each row of labels (R, size); given values that are not empty prevail.

    Fill weights (R, K), means (R, K, d), covariances and factors (R, K, m, d). Return each
    start's mean log-likelihood (NaN if it failed), its number of passes, whether it converged,
    and whether it is degenerate.
    """
    n_starts, n_components, m, d = covariances.shape
    bounds, n_iter = np.empty(n_starts), np.empty(n_starts, np.int64)
    converged, degenerate = np.empty(n_starts, np.bool_), np.empty(n_starts, np.bool_)
    work = make_workspace(len(tiles), n_components, m, d)
    shape = (n_components, m, d)
    scatter, axes, bare = np.empty(shape), np.empty(shape), np.empty(shape)
    least_weight = _half_a_case(case_weights)
    unfit = BROKEN if ridge > 0 else LIFTED
    for r in range(n_starts):
        weight, mean, covariance, factor = weights[r], means[r], covariances[r], factors[r]
        group_cases(tiles, case_weights, labels[r], work, mean)
        axes.fill(0.0)
        bound, steps, done = -np.inf, -1, False
        while steps < max_iter and not done:
            latest = sweep_cases(work, steps < 0, weight, mean, factor, scatter)
            steps += 1
            if steps or not given_covariances.size:
                constrain(weight, scatter, ridge, rules, axes, covariance)
            if steps:
                bound, done = latest, abs(latest - bound) < tol
            else:
                _copy(given_weights, weight)
                _copy(given_means, mean)
                _copy(given_covariances, covariance)
            if factorise(covariance, factor) >= unfit or not abs(latest) < np.inf:
                bound, done = np.nan, False
                break
        constrain(weight, scatter, 0.0, rules, axes, bare)
        flawed = has_collapsed(weight, mean, bare)
        for k in range(n_components):
            flawed |= weight[k] < least_weight
        bounds[r], n_iter[r], converged[r], degenerate[r] = bound, steps, done, flawed
    return bounds, n_iter, converged, degenerate


@helper
def _half_a_case(case_weights: Floats) -> float:
    """Return half of the lightest case's share of case_weights (n_tiles, TILE)."""
    lightest, total = np.inf, 0.0
    for weight in case_weights.ravel():
        total += weight
        if 0 < weight < lightest:
            lightest = weight
    return lightest / total / 2


@helper
def _copy(source: Floats, target: Array) -> None:
    """Copy source (n,) over the first n values of target."""
    flat = target.ravel()
    for i in range(len(source)):
        flat[i] = source[i]
