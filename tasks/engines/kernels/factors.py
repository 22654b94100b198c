"""Whitening factors of covariances, and the rule that says when a covariance has collapsed."""

import numpy as np

from jostle.tasks.arrays import Floats
from jostle.tasks.engines.vectors.compiling import cached_helper, helper

SOUND, LIFTED, BROKEN = range(3)

_NEGLIGIBLE = 1e-12  # A share of a variance that is too near rounding error to be trusted.
_FIRST_LIFT, _LAST_LIFT = 1e-10, 1e3
_RESOLUTION = 1e-15  # A few units in the last place of a float64.


@cached_helper
def factorise(covariances: Floats, factors: Floats) -> int:
    """Set factors (K, m, d) to the inverses of the lower Cholesky factors of the covariances.

    A ridge is lost in rounding beside a large variance. The diagonal of a singular matrix is then
    raised by a tiny share, in place, and the answer is LIFTED; or BROKEN, if that does not help.
    """
    n_components, m, d = covariances.shape
    state = SOUND
    for k in range(n_components):
        for j in range(d):
            if not 0 < covariances[k, min(j, m - 1), j] < np.inf:
                return BROKEN
            if m == 1:
                factors[k, 0, j] = 1 / np.sqrt(covariances[k, 0, j])
        lift = _FIRST_LIFT
        while m > 1 and not _invert_cholesky(covariances[k], factors[k]):
            if lift > _LAST_LIFT:
                return BROKEN
            for j in range(d):
                covariances[k, j, j] *= 1 + lift
            state, lift = LIFTED, 1000 * lift
    return state


@helper
def _invert_cholesky(covariance: Floats, factor: Floats) -> bool:
    """Set factor (d, d) for one covariance, unless a pivot is negligible; say whether it did."""
    d = len(covariance)
    # The Cholesky factor is built transposed, above the diagonal, and its inverse below.
    for i in range(d):
        for j in range(d):
            factor[i, j] = covariance[i, j] if j >= i else 0.0
    for i in range(d):
        if not factor[i, i] > _NEGLIGIBLE * covariance[i, i]:
            return False
        scale = 1 / np.sqrt(factor[i, i])
        factor[i, i] = 1.0
        for j in range(d):
            factor[i, j] *= scale
        for row in range(i + 1, d):
            multiple = factor[i, row]
            for j in range(i + 1):
                factor[row, j] -= multiple * factor[i, j]
            for j in range(d - row):
                factor[row, row + j] -= multiple * factor[i, row + j]
            factor[i, row] = 0.0
    return True


@helper
def log_constants(weights: Floats, factors: Floats, out: Floats) -> None:
    """Set out (K,) to the log of each component's weight times its density at its mean."""
    n_components, m, d = factors.shape
    for k in range(n_components):
        total = np.log(weights[k]) - 0.5 * d * np.log(2 * np.pi)
        for j in range(d):
            total += np.log(factors[k, min(j, m - 1), j])
        out[k] = total


@cached_helper
def has_collapsed(weights: Floats, means: Floats, covariances: Floats, factors: Floats) -> bool:
    """Say whether any of covariances (K, m, d), fitted without a ridge, is singular.

    It is if some feature's variance, given all the other features, is negligible beside that
    feature's variance in this component or the average one, or is below the resolution of its
    values. Both sides of each comparison are in the feature's own units. factors is room to
    work in.
    """
    n_components, m, d = covariances.shape
    if factorise(covariances, factors) != SOUND:
        return True
    for j in range(d):
        average, size, row = 0.0, 0.0, min(j, m - 1)
        for k in range(n_components):
            average += weights[k] * covariances[k, row, j]
            size = max(size, _RESOLUTION * abs(means[k, j]))
        for k in range(n_components):
            precision = 0.0
            for i in range(m):
                precision += factors[k, i, j] * factors[k, i, j]
            least = max(_NEGLIGIBLE * max(average, covariances[k, row, j]), size * size)
            if not precision * least < 1:
                return True
    return False
