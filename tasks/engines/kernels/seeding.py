"""Random starts: centres picked among the cases, or a random partition.

Each start has a SplitMix64 stream of its own, so it does not depend on the other starts.
"""

import numpy as np

from jostle.tasks.arrays import Array, Floats, Labels
from jostle.tasks.engines.vectors.compiling import engine_kernel, helper
from jostle.tasks.engines.vectors.distances import capped_distances
from jostle.tasks.engines.vectors.tiles import TILE, aligned, prefetch_next, tile_dot


@engine_kernel
def pick_centres(
    tiles: Floats, weights: Floats, seeds: Array, n_clusters: int, greedy: bool
) -> Floats:
    """Pick (R, K, d) centres by greedy k-means++, or else distinct cases by weight alone."""
    n_tiles, d, _ = tiles.shape
    trials = 2 + int(np.log(n_clusters)) if greedy else 1
    centres, candidates = np.empty((len(seeds), n_clusters, d)), np.empty((trials + 1, d))
    # One slot holds each case's distance to the centres so far; the others hold the trials.
    distances = aligned(n_tiles * (trials + 1) * TILE).reshape(trials + 1, n_tiles, TILE)
    potentials, stream = np.empty((trials + 1, n_tiles)), np.empty(1, np.uint64)
    for start in range(len(seeds)):
        stream[0], held = seeds[start], 0
        _level(weights, distances[held], potentials[held])
        for k in range(n_clusters):
            slots = trials + 1 if k else 2
            for slot in range(slots):
                if slot != held:
                    t, case = _draw(weights, distances[held], potentials[held], _uniform(stream))
                    for j in range(d):
                        candidates[slot, j] = tiles[t, j, case]
            if k == 0:
                distances[held].fill(np.inf)
            held = _try(tiles, weights, candidates[:slots], held, greedy, distances, potentials)
            for j in range(d):
                centres[start, k, j] = candidates[held, j]
    return centres


@engine_kernel
def deal_labels(size: int, seeds: Array, n_clusters: int) -> Labels:
    """Deal the cases at random into groups of equal number, giving (R, size)."""
    labels, stream = np.zeros((len(seeds), size), np.int32), np.empty(1, np.uint64)
    for start in range(len(seeds)):
        stream[0] = seeds[start]
        for case in range(size):
            other = int(_uniform(stream) * (case + 1))
            labels[start, case] = labels[start, other]
            labels[start, other] = case % n_clusters
    return labels


@helper
def _uniform(stream: Array) -> float:
    """Advance stream (1,) and return a number in [0, 1)."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    z = stream[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@helper
def _level(weights: Floats, distances: Floats, potentials: Floats) -> None:
    """Make distances (n_tiles, TILE) equal, so that the next draw goes by weight alone."""
    distances.fill(1.0)
    for t in range(len(weights)):
        potentials[t] = tile_dot(weights[t], distances[t])


@helper
def _draw(weights: Floats, distances: Floats, potentials: Floats, u: float) -> tuple[int, int]:
    """Return the tile and place of the case at quantile u of weight times distance."""
    left, tile, place = u * _total(potentials), 0, 0
    for t in range(len(potentials)):
        if potentials[t] > 0:
            tile = t
            if left < potentials[t]:
                break
            left -= potentials[t]
    for case in range(TILE):
        share = weights[tile, case] * distances[tile, case]
        if share > 0:
            place = case
            if left < share:
                break
            left -= share
    return tile, place


@helper
def _try(
    tiles: Floats,
    weights: Floats,
    candidates: Floats,
    held: int,
    greedy: bool,
    distances: Floats,
    potentials: Floats,
) -> int:
    """Measure the candidate in each slot but `held`; return the slot with the least potential."""
    for t in range(len(tiles)):
        for slot in range(len(candidates)):
            prefetch_next(tiles[t], slot, len(candidates))
            if slot != held:
                out = distances[slot, t]
                capped_distances(tiles[t], candidates[slot], distances[held, t], out)
                if not greedy:
                    for case in range(TILE):
                        out[case] = out[case] > 0
                potentials[slot, t] = tile_dot(weights[t], out)
    best, least = -1, np.inf
    for slot in range(len(candidates)):
        if slot != held:
            potential = _total(potentials[slot])
            if best < 0 or potential < least:
                best, least = slot, potential
    return best


@helper
def _total(values: Floats) -> float:
    """Add up values (n,) in order."""
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total
