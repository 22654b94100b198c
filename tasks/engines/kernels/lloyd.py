"""Lloyd's algorithm with weights, under scikit-learn's stopping rule."""

from typing import NamedTuple

import numpy as np

from jostle.tasks.arrays import Floats, Ints, Labels, Mask
from jostle.tasks.engines.vectors import compiling
from jostle.tasks.engines.vectors.distances import nearest_centre
from jostle.tasks.engines.vectors.tiles import TILE, aligned, tile_dot


class _Tally(NamedTuple):
    """Running sums for each cluster, kept up to date as cases move."""

    anchors: Floats  # (K, d): a member of the cluster; sums are taken about it, so stay small
    sums: Floats  # (K, d)
    masses: Floats  # (K,)
    counts: Ints  # (K,)


@compiling.engine_kernel
def run_lloyd(
    tiles: Floats, weights: Floats, size: int, centres: Floats, tol: float, max_iter: int
) -> tuple[Labels, Floats, Ints, Mask, Mask]:
    """Improve centres (R, K, d) in place.

    Return labels (R, size), and for each start its inertia, its number of iterations, whether it
    converged, and whether a cluster was left empty.
    """
    n_starts, n_clusters, d = centres.shape
    labels, inertia = np.empty((n_starts, size), np.int32), np.empty(n_starts)
    n_iter = np.empty(n_starts, np.int64)
    converged, emptied = np.empty(n_starts, np.bool_), np.empty(n_starts, np.bool_)
    shape = (n_clusters, d)
    tally = _Tally(
        np.empty(shape), np.empty(shape), np.empty(n_clusters), np.empty(n_clusters, np.int64)
    )
    which, distances = aligned(TILE), aligned(weights.size).reshape(weights.shape)
    limit = tol * _mean_variance(tiles, weights, which)
    for start in range(n_starts):
        own, centre, done, steps = labels[start], centres[start], False, 0
        own.fill(-1)
        _clear(tally)
        while steps < max_iter and not done:
            moved = _reassign(tiles, weights, centre, own, tally, which, distances)
            moved += _refill(tiles, weights, own, tally, distances)
            done = _recentre(tally, centre) <= limit or moved == 0
            steps += 1
        if steps:
            # Summing afresh makes the result a function of the partition alone, so that starts
            # that reach the same one tie exactly.
            _recount(tiles, weights, own, tally)
            _recentre(tally, centre)
        _reassign(tiles, weights, centre, own, tally, which, distances)
        inertia[start], emptied[start] = 0.0, False
        for t in range(len(tiles)):
            inertia[start] += tile_dot(weights[t], distances[t])
        for k in range(n_clusters):
            emptied[start] |= tally.counts[k] == 0
        n_iter[start], converged[start] = steps, done
    return labels, inertia, n_iter, converged, emptied


@compiling.allocating_helper
def _mean_variance(tiles: Floats, weights: Floats, gaps: Floats) -> float:
    """Return the weighted variance, averaged over features; gaps (TILE,) is room to work in."""
    d, mass, squares = tiles.shape[1], 0.0, 0.0
    gaps.fill(1.0)
    for t in range(len(tiles)):
        mass += tile_dot(weights[t], gaps)
    means = np.empty(d)
    means.fill(0.0)
    for t in range(len(tiles)):
        for j in range(d):
            means[j] += tile_dot(weights[t], tiles[t, j]) / mass
    for t in range(len(tiles)):
        for j in range(d):
            mean = means[j]
            for case in range(TILE):
                gap = tiles[t, j, case] - mean
                gaps[case] = gap * gap
            squares += tile_dot(weights[t], gaps)
    return float(squares / (mass * d))


@compiling.helper
def _reassign(
    tiles: Floats,
    weights: Floats,
    centres: Floats,
    labels: Labels,
    tally: _Tally,
    which: Floats,
    distances: Floats,
) -> int:
    """Move each case to its nearest centre, and return how many moved."""
    moved = 0
    for t in range(len(tiles)):
        nearest_centre(tiles[t], centres, which, distances[t])
        own = labels[t * TILE : (t + 1) * TILE]
        left = 0
        for case in range(len(own)):  # This loop is vector code, and most often finds none.
            left += np.int32(which[case]) != own[case]
        moved += left
        for case in range(len(own)):
            if not left:
                break
            new = int(which[case])
            if new != own[case]:
                _move(tiles, weights, t, case, int(own[case]), new, tally)
                own[case] = new
                left -= 1
    return moved


@compiling.helper
def _refill(
    tiles: Floats, weights: Floats, labels: Labels, tally: _Tally, distances: Floats
) -> int:
    """Give each empty cluster the case that is farthest from its centre; return how many moved."""
    moved = 0
    for k in range(len(tally.counts)):
        if tally.counts[k] > 0:
            continue
        chosen, farthest = -1, 0.0
        for i in range(len(labels)):
            if distances[i // TILE, i % TILE] > farthest and tally.counts[labels[i]] > 1:
                chosen, farthest = i, distances[i // TILE, i % TILE]
        if chosen < 0:
            break
        _move(tiles, weights, chosen // TILE, chosen % TILE, int(labels[chosen]), k, tally)
        labels[chosen] = k
        moved += 1
    return moved


@compiling.inlined_helper
def _move(
    tiles: Floats, weights: Floats, t: int, case: int, old: int, new: int, tally: _Tally
) -> None:
    """Take one case out of cluster `old`, unless that is -1, and put it in `new`."""
    anchors, sums, masses, counts = tally
    # Unsigned places spare numba's check for negative ones.
    tile, place, source, target = np.uint64(t), np.uint64(case), np.uint64(old), np.uint64(new)
    weight = weights[tile, place]
    if old >= 0:
        masses[source] -= weight
        counts[source] -= 1
        for j in range(tiles.shape[1]):
            sums[source, j] -= weight * (tiles[tile, j, place] - anchors[source, j])
    if counts[target] == 0:
        masses[target] = 0.0
        for j in range(tiles.shape[1]):
            anchors[target, j], sums[target, j] = tiles[tile, j, place], 0.0
    masses[target] += weight
    counts[target] += 1
    for j in range(tiles.shape[1]):
        sums[target, j] += weight * (tiles[tile, j, place] - anchors[target, j])


@compiling.helper
def _clear(tally: _Tally) -> None:
    """Empty every cluster."""
    tally.counts.fill(0)


@compiling.helper
def _recount(tiles: Floats, weights: Floats, labels: Labels, tally: _Tally) -> None:
    """Build the tally from nothing."""
    _clear(tally)
    for i in range(len(labels)):
        _move(tiles, weights, i // TILE, i % TILE, -1, int(labels[i]), tally)


@compiling.helper
def _recentre(tally: _Tally, centres: Floats) -> float:
    """Move centres (K, d) to their clusters' means; return the sum of squared shifts."""
    shift = 0.0
    for k in range(len(centres)):
        if tally.counts[k] > 0 and tally.masses[k] > 0:
            for j in range(centres.shape[1]):
                mean = tally.anchors[k, j] + tally.sums[k, j] / tally.masses[k]
                shift += (mean - centres[k, j]) * (mean - centres[k, j])
                centres[k, j] = mean
    return shift
