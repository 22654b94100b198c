"""Euclidean distances to centres. They are sums of squared differences, so nothing cancels."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from jostle.tasks.arrays import Floats, Labels
from jostle.tasks.engines.vectors.compiling import engine_kernel
from jostle.tasks.engines.vectors.simd import (
    CHAINS,
    Index,
    Memory,
    Offset,
    Register,
    branches,
    emitted,
    if_less,
    span,
)
from jostle.tasks.engines.vectors.tiles import TILE, aligned, fill_tile


@emitted
def nearest_centre(tile: Memory, centres: Memory, which: Memory, distances: Memory) -> None:
    """Find the first nearest of centres (K, d), and its squared distance, for tile (d, TILE)."""
    for case in span(0, TILE, CHAINS):
        least, best, number = Register(math.inf, CHAINS), Register(0.0, CHAINS), Register(0.0, 1)
        for j in span(0, tile.shape[0]):
            for line in range(0, CHAINS, 8):
                tile.prefetch((tile.shape[0] + j) * TILE + case + line)  # From the next tile.
        for group in _pairs_of_centres(centres.shape[0]):
            for distance in _squared_distances(tile, case, centres, group):
                best.set(if_less(distance, least, number, best))
                least.set(if_less(distance, least, distance, least))
                number.set(number + 1.0)
        which.store(case, best)
        distances.store(case, least)


@emitted
def capped_distances(tile: Memory, centre: Memory, caps: Memory, out: Memory) -> None:
    """Set out (TILE,) to the squared distances to centre (d,), or to caps (TILE,) if less."""
    for case in span(0, TILE, CHAINS):
        (distance,), cap = _squared_distances(tile, case, centre, [0]), caps.load(case, CHAINS)
        out.store(case, if_less(distance, cap, distance, cap))


def _pairs_of_centres(count: Index) -> Iterator[Sequence[Offset]]:
    """In order, and two at a time, so that they share the loads of the cases."""
    for _ in branches(count % 2, [1]):
        yield [0]
    for k in span(count % 2, count, 2):
        yield [k, k + 1]


def _squared_distances(
    tile: Memory, case: Offset, centres: Memory, group: Sequence[Offset]
) -> list[Register]:
    """Return the squared distances of CHAINS cases to each centre in the group."""
    d, totals = tile.shape[0], [Register(0.0, CHAINS) for _ in group]
    for j in span(0, d):
        x = tile.load(j * TILE + case, CHAINS)
        for k, total in zip(group, totals, strict=True):
            gap = x - centres[k * d + j]
            total.add_product(gap, gap)
    return totals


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
