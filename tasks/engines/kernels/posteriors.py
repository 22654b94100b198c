"""Fitted mixtures applied to cases: labels, posteriors and log densities."""

import numpy as np
from numpy.typing import NDArray

from jostle.tasks.arrays import Array, Floats, Labels
from jostle.tasks.engines.kernels.factors import log_constants
from jostle.tasks.engines.vectors import densities
from jostle.tasks.engines.vectors.compiling import engine_kernel, helper
from jostle.tasks.engines.vectors.tiles import TILE, aligned, fill_tile, frozen

_PREDICT_FLOOR = -700.0  # exp of it is near the least normal float64.


def apply_mixtures(
    X: Floats,
    weights: Floats,
    means: Floats,
    factors: Floats,
    *,
    log_densities: Floats | None = None,
    posteriors: Array | None = None,
) -> Labels:
    """Label X (n, d) by each of R mixtures, giving (R, n), and fill the arrays that are given.

    log_densities is (R, n), and posteriors (R, n, K) in float64 or float32.
    """
    long, short = np.empty((0, 0, 0)), np.empty((0, 0, 0), np.float32)
    if posteriors is not None:
        long, short = (long, posteriors) if posteriors.dtype == np.float32 else (posteriors, short)
    if log_densities is None:
        log_densities = np.empty((0, 0))
    model = frozen(weights), frozen(means), frozen(factors)
    return _apply(frozen(X), *model, log_densities, long, short)


@engine_kernel
def _apply(
    X: Floats,
    weights: Floats,
    means: Floats,
    factors: Floats,
    log_densities: Floats,
    posteriors: Floats,
    short_posteriors: NDArray[np.float32],
) -> Labels:
    """Do the work of `apply_mixtures`; an empty array stands for one that is not wanted."""
    n_starts, n_components, d = means.shape
    labels, constants = np.empty((n_starts, len(X)), np.int32), np.empty(weights.shape)
    tile = aligned(d * TILE).reshape(d, TILE)
    joint = aligned(n_components * TILE).reshape(n_components, TILE)
    centred, ones, values = aligned(d * TILE), aligned(TILE), aligned(TILE)
    ones.fill(1.0)
    for r in range(n_starts):
        log_constants(weights[r], factors[r], constants[r])
    for first in range(0, len(X), TILE):
        count = fill_tile(X, first, tile)
        for r in range(n_starts):
            for k in range(n_components):
                mean, factor, constant = means[r, k], factors[r, k], constants[r, k]
                if len(factor) == 1:
                    densities.diagonal_log_density(tile, mean, factor, constant, joint[k])
                else:
                    densities.full_log_density(tile, mean, factor, constant, centred, joint[k])
            densities.first_largest(joint, values)
            _write_row(values, count, labels[r, first:])
            if log_densities.size or posteriors.size or short_posteriors.size:
                densities.normalise(joint, ones, _PREDICT_FLOOR, values)
            if log_densities.size:
                _write_row(values, count, log_densities[r, first:])
            if posteriors.size:
                _write_columns(joint, count, posteriors[r, first:])
            if short_posteriors.size:
                _write_columns(joint, count, short_posteriors[r, first:])
    return labels


@helper
def _write_row(values: Floats, count: int, out: Array) -> None:
    """Copy the first `count` of values (TILE,) to out, in out's type."""
    for case in range(count):
        out[case] = values[case]


@helper
def _write_columns(values: Floats, count: int, out: Array) -> None:
    """Copy the first `count` columns of values (K, TILE) to the rows of out, in out's type."""
    for case in range(count):
        for k in range(len(values)):
            out[case, k] = values[k, case]
