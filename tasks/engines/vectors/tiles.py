"""How the kernels see cases: in tiles, feature by feature, so that a vector holds several cases."""

from dataclasses import dataclass

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Labels
from jostle.tasks.engines.vectors.compiling import allocating_helper, engine_kernel, helper
from jostle.tasks.engines.vectors.simd import WIDE, Index, Memory, Register, Vector, emitted, span

TILE = 128


@dataclass(frozen=True)
class TiledCases:
    """The cases of positive weight. The last tile is filled with copies that weigh nothing."""

    tiles: Floats  # (n_tiles, n_features, TILE)
    weights: Floats  # (n_tiles, TILE)
    size: int
    labels: Labels | None = None  # (size,), if labels came with the rows


def distinct_cases(X: Floats, weights: Floats) -> TiledCases:
    """Merge equal rows and sort the rest by their values.

    A fit is then the same whatever the order of the rows, and whether a case is repeated or
    weighted, down to the seeds that k-means++ picks.
    """
    X, weights = frozen(X), frozen(weights)
    rows, keys = _project(X, weights)
    order = np.argsort(keys)
    rows, keys = rows[order], keys[order]
    tiles, packed, size, clashed = _pack(X, weights, rows, keys)
    if clashed:
        same = np.flatnonzero(keys[1:] == keys[:-1])
        tied = np.union1d(same, same + 1)
        rows[tied] = rows[tied][np.lexsort((*X[rows[tied]].T, keys[tied]))]
        tiles, packed, size, _ = _pack(X, weights, rows, keys)
    return TiledCases(tiles, packed, size)


def distinct_rows(X: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """The rows that `distinct_cases` would tile, in its order, and their weights. For few cases."""
    rows, keys = _project(frozen(X), frozen(weights))
    order = np.argsort(keys)
    rows = rows[order]
    is_new = np.ones(len(rows), dtype=bool)
    for at in np.flatnonzero(np.diff(keys[order]) == 0):
        is_new[at + 1] = not np.array_equal(X[rows[at]], X[rows[at + 1]])
    return rows[is_new], np.add.reduceat(weights[rows], np.flatnonzero(is_new))


def drawn_cases(X: Floats, weights: Floats, labels: Labels) -> TiledCases:
    """Keep the rows of positive weight as they come, each with its label."""
    rows = np.flatnonzero(weights)
    tiles, packed, size, _ = _pack(frozen(X), frozen(weights), rows, rows.astype(np.float64))
    return TiledCases(tiles, packed, size, labels[rows])


def frozen(array: Array) -> Floats:
    """Return a read-only, C-ordered float64 view: the one form in which kernels take input."""
    view = np.ascontiguousarray(array, dtype=np.float64).view()
    if not view.flags.aligned:
        view = view.copy()
    view.flags.writeable = False
    return view


@allocating_helper
def aligned(size: int) -> Floats:
    """Allocate (size,) on a cache line, since a vector that straddles two loads at half speed."""
    memory = np.empty(size + 8)
    first = (8 - np.int64(memory.ctypes.data) // 8 % 8) % 8
    return memory[first : first + size]


@helper
def fill_tile(X: Floats, first: int, tile: Floats) -> int:
    """Copy rows of X (n, d), from `first` on, into tile (d, TILE); return how many there were."""
    count = min(TILE, len(X) - first)
    for case in range(TILE):
        row = first + min(case, count - 1)
        for j in range(X.shape[1]):
            tile[j, case] = X[row, j]
    return count


@helper
def pad(tiles: Floats, weights: Floats, size: int) -> None:
    """Fill the last of tiles (n_tiles, d, TILE) with weightless copies of its first case."""
    last = (size - 1) // TILE
    for case in range(size - last * TILE, TILE):
        weights[last, case] = 0.0
        for j in range(tiles.shape[1]):
            tiles[last, j, case] = tiles[last, j, 0]


@emitted
def prefetch_next(tile: Memory, part: Index, parts: Index) -> None:
    """Ask for one of several parts of the tile that follows tile (d, TILE) in memory.

    Spread between spells of arithmetic, these hide the wait for a table too large for the cache.
    """
    size = tile.shape[0] * TILE
    share = (size // 8 + parts - 1) // parts * 8
    for offset in span(share * part, share * (part + 1), 8):
        tile.prefetch(size + offset)


@emitted
def tile_sum(values: Memory) -> Vector:
    """Add up values (TILE,)."""
    total = Register(0.0, WIDE)
    for case in span(0, TILE, WIDE):
        total.set(total + values.load(case, WIDE))
    return total.sum()


@emitted
def tile_dot(left: Memory, right: Memory) -> Vector:
    """Add up the products of left (TILE,) and right (TILE,)."""
    total = Register(0.0, WIDE)
    for case in span(0, TILE, WIDE):
        total.add_product(left.load(case, WIDE), right.load(case, WIDE))
    return total.sum()


@engine_kernel
def _project(X: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """Return the rows of X (n, d) that have weight, and a key for each that seldom ties."""
    direction = np.empty(X.shape[1])
    for j in range(len(direction)):
        # No whole multiples of these cancel, so rows of counts get different keys.
        direction[j] = np.sin(j + 1.0) / len(direction)
    rows, keys, size = np.empty(len(X), np.int64), np.empty(len(X)), 0
    for row in range(len(X)):
        key = 0.0
        for j in range(len(direction)):
            key += direction[j] * X[row, j]
        rows[size], keys[size] = row, key
        size += weights[row] > 0
    return rows[:size], keys[:size]


@engine_kernel
def _pack(X: Floats, weights: Floats, rows: Ints, keys: Floats) -> tuple[Floats, Floats, int, bool]:
    """Tile the rows, merging equal neighbours; also say whether unequal ones shared a key."""
    d, room = X.shape[1], (len(rows) + TILE - 1) // TILE
    tiles = aligned(room * d * TILE).reshape(room, d, TILE)
    packed = aligned(room * TILE).reshape(room, TILE)
    size, clashed = 0, False
    for i in range(len(rows)):
        repeated = i > 0 and keys[i] == keys[i - 1]
        if repeated:
            for j in range(d):
                if X[rows[i], j] != X[rows[i - 1], j]:
                    repeated, clashed = False, True
        if repeated:
            packed[(size - 1) // TILE, (size - 1) % TILE] += weights[rows[i]]
            continue
        packed[size // TILE, size % TILE] = weights[rows[i]]
        for j in range(d):
            tiles[size // TILE, j, size % TILE] = X[rows[i], j]
        size += 1
    pad(tiles, packed, size)
    used = (size + TILE - 1) // TILE
    return tiles[:used], packed[:used], size, clashed
