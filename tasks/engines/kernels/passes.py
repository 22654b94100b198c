"""Passes over the cases. Each tile goes through the E-step and the M-step while it is in cache."""

from typing import NamedTuple

import numpy as np

from jostle.tasks.arrays import Floats, Labels
from jostle.tasks.engines.kernels.factors import log_constants
from jostle.tasks.engines.vectors.compiling import allocating_helper, helper
from jostle.tasks.engines.vectors.densities import diagonal_log_density, full_log_density, normalise
from jostle.tasks.engines.vectors.moments import (
    BLOCK,
    STRIDE,
    add_diagonal_moments,
    add_full_moments,
    drain,
)
from jostle.tasks.engines.vectors.simd import LANES
from jostle.tasks.engines.vectors.tiles import TILE, aligned, pad, prefetch_next, tile_dot, tile_sum

# A posterior under exp(-37) vanishes when added to 1. Calling it zero while fitting lets a
# component skip the tiles that lie far from it.
_FIT_FLOOR = -37.0
_NO_DIGITS = 1e-14


class Workspace(NamedTuple):
    """The sample, grouped by starting label, and the room that a pass works in."""

    tiles: Floats  # (n_tiles, d, TILE)
    case_weights: Floats  # (n_tiles, TILE)
    labels: Labels  # (n_tiles * TILE,)
    joint: Floats  # (K, TILE)
    log_density: Floats  # (TILE,)
    centred: Floats  # (d * STRIDE,)
    weighted: Floats  # (BLOCK * STRIDE,)
    sums: Floats  # (K, n_moments * LANES)
    totals: Floats  # (n_moments,)
    constants: Floats  # (K,)


@allocating_helper
def make_workspace(n_tiles: int, n_components: int, m: int, d: int) -> Workspace:
    """Allocate for covariances of shape (n_components, m, d)."""
    n_moments = d * (m + 1) // 2 + d
    sums = aligned(n_components * n_moments * LANES)
    sums.fill(0.0)
    return Workspace(
        aligned(n_tiles * d * TILE).reshape(n_tiles, d, TILE),
        aligned(n_tiles * TILE).reshape(n_tiles, TILE),
        np.empty(n_tiles * TILE, np.int32),
        aligned(n_components * TILE).reshape(n_components, TILE),
        aligned(TILE),
        aligned(d * STRIDE),
        aligned(BLOCK * STRIDE),
        sums.reshape(n_components, n_moments * LANES),
        np.empty(n_moments),
        np.empty(n_components),
    )


@allocating_helper
def group_cases(
    tiles: Floats, case_weights: Floats, labels: Labels, work: Workspace, means: Floats
) -> None:
    """Copy the sample into the workspace label by label, and set means (K, d) to the groups'."""
    n_components, d = means.shape
    places, masses = np.empty(n_components + 1, np.int64), np.empty(n_components)
    grouped, grouped_weights, grouped_labels = work.tiles, work.case_weights, work.labels
    places.fill(0)
    masses.fill(0.0)
    means.fill(0.0)
    grouped_labels.fill(0)
    for i in range(len(labels)):
        places[labels[i] + 1] += 1
    for k in range(n_components):
        places[k + 1] += places[k]
    for i in range(len(labels)):
        k, weight = labels[i], case_weights[i // TILE, i % TILE]
        place = places[k]
        places[k] += 1
        masses[k] += weight
        grouped_labels[place], grouped_weights[place // TILE, place % TILE] = k, weight
        for j in range(d):
            value = tiles[i // TILE, j, i % TILE]
            grouped[place // TILE, j, place % TILE] = value
            means[k, j] += weight * value
    pad(grouped, grouped_weights, len(labels))
    for k in range(n_components):
        for j in range(d):
            means[k, j] = means[k, j] / masses[k] if masses[k] > 0 else tiles[0, j, 0]


@helper
def sweep_cases(
    work: Workspace, by_label: bool, weights: Floats, means: Floats, factors: Floats, out: Floats
) -> float:
    """Share the cases among the components, by posterior or else by starting label.

    Replace weights (K,) and means (K, d) by those of the shares, and set out (K, m, d) to their
    scatter. Return the mean log-likelihood of the mixture that came in, or 0 if by label.
    """
    tiles, case_weights, labels, joint, log_density, centred, weighted, sums, _, constants = work
    if not by_label:
        log_constants(weights, factors, constants)
    weights.fill(0.0)
    log_likelihood = 0.0
    for t in range(len(tiles)):
        if by_label:
            joint.fill(0.0)
            for case in range(TILE):
                joint[labels[t * TILE + case], case] = case_weights[t, case]
        else:
            for k in range(len(means)):
                prefetch_next(tiles[t], k, len(means))
                if factors.shape[1] == 1:
                    diagonal_log_density(tiles[t], means[k], factors[k], constants[k], joint[k])
                else:
                    full_log_density(
                        tiles[t], means[k], factors[k], constants[k], centred, joint[k]
                    )
            normalise(joint, case_weights[t], _FIT_FLOOR, log_density)
            log_likelihood += tile_dot(case_weights[t], log_density)
        for k in range(len(means)):
            mass = tile_sum(joint[k])
            weights[k] += mass
            if mass == 0:
                continue
            if factors.shape[1] == 1:
                add_diagonal_moments(tiles[t], means[k], joint[k], sums[k])
            else:
                add_full_moments(tiles[t], means[k], joint[k], centred, weighted, sums[k])
    return log_likelihood / _finish_moments(sums, work.totals, weights, means, out)


@helper
def _finish_moments(
    sums: Floats, totals: Floats, weights: Floats, means: Floats, scatter: Floats
) -> float:
    """Turn masses and sums into weights, means and scatter; return the total mass."""
    n_components, m, d = scatter.shape
    first, mass = len(totals) - d, 0.0
    for k in range(n_components):
        drain(sums[k], totals)
        scale = 1 / weights[k] if weights[k] > 0 else 0.0
        mass += weights[k]
        for i in range(len(totals)):
            totals[i] *= scale
        for i in range(d):
            shift, row = totals[first + i], i * (i + 1) // 2
            means[k, i] += shift
            square = totals[i if m == 1 else row + i]
            # If the shift cancels every digit, what is left is noise that no ridge would cover.
            variance = square - shift * shift
            variance = 0.0 if variance < _NO_DIGITS * square else variance
            scatter[k, min(i, m - 1), i] = variance
            for j in range(min(i, m - 1)):
                flat = variance == 0 or scatter[k, j, j] == 0
                value = 0.0 if flat else totals[row + j] - shift * totals[first + j]
                scatter[k, i, j] = scatter[k, j, i] = value
    for k in range(n_components):
        weights[k] /= mass
    return mass
