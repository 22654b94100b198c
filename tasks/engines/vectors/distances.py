"""Euclidean distances to centres. They are sums of squared differences, so nothing cancels."""

import math

import numpy as np

from jostle.tasks.arrays import Floats, Labels
from jostle.tasks.engines.vectors.compiling import engine_kernel
from jostle.tasks.engines.vectors.simd import WIDE, Memory, Offset, Register, emitted, if_less, span
from jostle.tasks.engines.vectors.tiles import TILE, aligned, fill_tile


@emitted
def nearest_centre(tile: Memory, centres: Memory, which: Memory, distances: Memory) -> None:
    """Find the first nearest of centres (K, d), and its squared distance, for tile (d, TILE)."""
    for case in span(0, TILE, WIDE):
        least, best, number = Register(math.inf, WIDE), Register(0.0, WIDE), Register(0.0, 1)
        for j in span(0, tile.shape[0]):
            for line in range(0, WIDE, 8):
                tile.prefetch((tile.shape[0] + j) * TILE + case + line)  # From the next tile.
        for k in span(0, centres.shape[0]):
            distance = _squared_distance(tile, case, centres, k)
            best.set(if_less(distance, least, number, best))
            least.set(if_less(distance, least, distance, least))
            number.set(number + 1.0)
        which.store(case, best)
        distances.store(case, least)


@emitted
def capped_distances(tile: Memory, centre: Memory, caps: Memory, out: Memory) -> None:
    """Set out (TILE,) to the squared distances to centre (d,), or to caps (TILE,) if less."""
    for case in span(0, TILE, WIDE):
        distance, cap = _squared_distance(tile, case, centre, 0), caps.load(case, WIDE)
        out.store(case, if_less(distance, cap, distance, cap))


def _squared_distance(tile: Memory, case: Offset, centres: Memory, k: Offset) -> Register:
    """Return the squared distances of WIDE cases to centre k."""
    d, total = tile.shape[0], Register(0.0, WIDE)
    for j in span(0, d):
        gap = tile.load(j * TILE + case, WIDE) - centres[k * d + j]
        total.add_product(gap, gap)
    return total


@engine_kernel
def assign_to_centres(X: Floats, centres: Floats) -> Labels:
    """Label X (n, d) by each set of centres (R, K, d), giving (R, n)."""
    labels = np.empty((len(centres), len(X)), np.int32)
    tile = aligned(X.shape[1] * TILE).reshape(X.shape[1], TILE)
    which, distances = aligned(TILE), aligned(TILE)
    for first in range(0, len(X), TILE):
        count = fill_tile(X, first, tile)
        for start in range(len(centres)):
            nearest_centre(tile, centres[start], which, distances)
            out = labels[start, first:]
            for case in range(count):
                out[case] = which[case]
    return labels
