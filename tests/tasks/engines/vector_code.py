"""Print the worst errors of the vector code against NumPy, on whatever processor numba targets."""

import json

import numba
import numpy as np
from scipy.special import logsumexp, softmax

from jostle.tasks.engines.vectors.densities import full_log_density, normalise
from jostle.tasks.engines.vectors.distances import nearest_centre
from jostle.tasks.engines.vectors.moments import BLOCK, STRIDE, add_full_moments, drain
from jostle.tasks.engines.vectors.simd import LANES
from jostle.tasks.engines.vectors.tiles import TILE


@numba.njit
def apply(tile, mean, factor, weights, joint, centred, weighted, sums, totals, out):
    full_log_density(tile, mean, factor, 2.0, centred, out[0])
    add_full_moments(tile, mean, weights, centred, weighted, sums)
    drain(sums, totals)
    normalise(joint, weights, -700.0, out[1])
    nearest_centre(tile, factor, out[2], out[3])


def errors(d):
    rng = np.random.default_rng(d)
    tile, mean, weights = rng.normal(size=(d, TILE)), rng.normal(size=d), rng.uniform(size=TILE)
    factor, logs = np.tril(rng.normal(size=(d, d))), rng.normal(size=(d, TILE)) * 60 / d**2
    joint, totals, out = logs.copy(), np.empty(d * (d + 3) // 2), np.empty((4, TILE))
    room = np.empty(d * STRIDE), np.empty(BLOCK * STRIDE), np.zeros(len(totals) * LANES)
    apply(tile, mean, factor, weights, joint, *room, totals, out)
    centred = tile - mean[:, None]
    moments = np.r_[(centred * weights @ centred.T)[np.tril_indices(d)], centred @ weights]
    distances = ((tile - factor[:, :, None]) ** 2).sum(axis=1)
    pairs = [
        (out[0], 2 - ((factor @ centred) ** 2).sum(axis=0) / 2),
        (totals, moments),
        (joint / (softmax(logs, axis=0) * weights), 1),
        (out[1], logsumexp(logs, axis=0)),
        (out[2] + 1, distances.argmin(axis=0) + 1),
        (out[3], distances.min(axis=0)),
    ]
    return [np.abs(found - true).max() / np.abs(true).max() for found, true in pairs]


if __name__ == "__main__":
    print(json.dumps({"lanes": LANES, "error": np.max([errors(d) for d in range(1, 18)])}))
