"""Vector code for the M-step on one tile: weighted moments about a component's current mean.

Each moment is summed lane by lane, in LANES consecutive values, until `drain` adds the lanes.
Full moments are packed as a lower triangle, row by row, and the first moments follow as row d.
Diagonal moments are d squares, then the first moments.
"""

from collections.abc import Sequence
from itertools import product

from jostle.tasks.engines.vectors.simd import (
    LANES,
    REGISTERS,
    WIDE,
    Memory,
    Offset,
    Register,
    branches,
    either,
    emitted,
    span,
)
from jostle.tasks.engines.vectors.tiles import TILE

BLOCK = 5 if REGISTERS == 32 else 3  # BLOCK^2 running sums and their operands fill the registers.
STRIDE = TILE + 8  # Rows a power of two apart would compete for the same sets of the cache.


@emitted
def add_full_moments(
    tile: Memory, mean: Memory, weights: Memory, centred: Memory, weighted: Memory, sums: Memory
) -> None:
    """Add the moments of tile (d, TILE) about mean (d,), under weights (TILE,), to sums.

    centred is room for d * STRIDE values, and weighted for BLOCK * STRIDE. Stores are the limit
    when d is small, so the first block skips `weighted` and the last skips `centred`.
    """
    d = mean.shape[0]
    head = (d - 1) % BLOCK + 1
    for count in branches(head, range(1, BLOCK + 1)):
        _diagonal_block(tile, mean, weights, centred, None, sums, 0, count)
    for row in span(head, d, BLOCK):
        for last in either(d - row, BLOCK):
            kept = None if last else centred
            _diagonal_block(tile, mean, weights, kept, weighted, sums, row, BLOCK)
        for count in branches(d % BLOCK, range(1, BLOCK)):
            _lower_block(centred, weighted, sums, row, 0, count)
        for column in span(d % BLOCK, row, BLOCK):
            _lower_block(centred, weighted, sums, row, column, BLOCK)


@emitted
def add_diagonal_moments(tile: Memory, mean: Memory, weights: Memory, sums: Memory) -> None:
    """Do as `add_full_moments` does, without the products of different features."""
    d = mean.shape[0]
    for j in span(0, d):
        places = [j * LANES, (d + j) * LANES]
        squares, firsts, centre = Register(0.0, WIDE), Register(0.0, WIDE), mean[j]
        for case in span(0, TILE, WIDE):
            x = tile.load(j * TILE + case, WIDE) - centre
            scaled = x * weights.load(case, WIDE)
            firsts.set(firsts + scaled)
            squares.add_product(scaled, x)
        for place, total in zip(places, (squares, firsts), strict=True):
            sums.store(place, sums.load(place, LANES) + total.sum(LANES))


@emitted
def drain(sums: Memory, totals: Memory) -> None:
    """Add the lanes of sums (m * LANES,) into totals (m,), and clear them."""
    zero = Register(0.0, LANES)
    for i in span(0, totals.shape[0]):
        totals.store(i, sums.load(i * LANES, LANES).sum())
        sums.store(i * LANES, zero)


def _diagonal_block(
    tile: Memory,
    mean: Memory,
    weights: Memory,
    centred: Memory | None,
    weighted: Memory | None,
    sums: Memory,
    row: Offset,
    count: int,
) -> None:
    """Centre and weigh `count` features from `row` on, and sum their moments among themselves."""
    pairs = [(i, j) for i in range(count) for j in range(i + 1)]
    places = [_place(row + i, row + j) for i, j in pairs]
    places += [_place(mean.shape[0], row + i) for i in range(count)]
    running = _fetch(sums, places)
    centre = [mean[row + i] for i in range(count)]
    for case in span(0, TILE, LANES):
        weight = weights.load(case, LANES)
        x = [tile.load((row + i) * TILE + case, LANES) - centre[i] for i in range(count)]
        for i, first in enumerate(running[len(pairs) :]):
            scaled = x[i] * weight
            if centred:
                centred.store((row + i) * STRIDE + case, x[i])
            if weighted:
                weighted.store(i * STRIDE + case, scaled)
            first.set(first + scaled)
            for j in range(i + 1):
                running[pairs.index((i, j))].add_product(scaled, x[j])
    _put_back(sums, places, running)


def _lower_block(
    centred: Memory, weighted: Memory, sums: Memory, row: Offset, column: Offset, count: int
) -> None:
    """Sum the products of the BLOCK weighted features with `count` earlier, centred ones."""
    pairs = list(product(range(BLOCK), range(count)))
    places = [_place(row + i, column + j) for i, j in pairs]
    running = _fetch(sums, places)
    for case in span(0, TILE, LANES):
        left = [weighted.load(i * STRIDE + case, LANES) for i in range(BLOCK)]
        right = [centred.load((column + j) * STRIDE + case, LANES) for j in range(count)]
        for (i, j), total in zip(pairs, running, strict=True):
            total.add_product(left[i], right[j])
    _put_back(sums, places, running)


def _place(row: Offset, column: Offset) -> Offset:
    """Return where the lanes of one packed moment begin."""
    return (row * (row + 1) // 2 + column) * LANES


def _fetch(sums: Memory, places: Sequence[Offset]) -> list[Register]:
    """Bring running sums into registers."""
    return [Register(sums.load(place, LANES), LANES) for place in places]


def _put_back(sums: Memory, places: Sequence[Offset], running: list[Register]) -> None:
    """Return running sums to memory."""
    for place, total in zip(places, running, strict=True):
        sums.store(place, total)
