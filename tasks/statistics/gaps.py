"""Whether a gap lies between two clusters, or they are slices of one continuum.

A sample's drawn cases lay out a corridor from one cluster to the other, and its undrawn cases are
tested for a dip along it. They count whatever their labels. The corridor is convex, so it cannot
put a dip into a continuum, as the waist between two neighbouring clusters would.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Labels, Mask, known_quantiles
from jostle.tasks.statistics.dip import dip_p
from jostle.tasks.statistics.matching import by_first_case, match
from jostle.tasks.statistics.overlap import encode, overlap

TESTS = 7
TESTED_SHARE = 0.7
"""Samples are pooled for one test until they have left out this share of the cases."""
MOST_POOLED = 8
RIDGE = 0.1
FEWEST_DRAWN = 4
FEWEST_UNDRAWN = 12
MOST_UNEQUAL = 2
TAIL = 0.15
WALL = 0.95


class Parted(NamedTuple):
    """One sample's cases."""

    places: Ints  # The reference cluster that a drawn case's cluster matches, and else -1.
    undrawn: Mask

    @classmethod
    def of(
        cls, labels: Labels, drawn: Mask, reference: Labels, clusters: int, groups: Ints | None
    ) -> "Parted":
        """The cases of a group are not independent, so only its first is tested."""
        codes, behind = encode(labels[None])
        table = overlap(reference, codes, (clusters + 1, behind.shape[1]), drawn[None])
        place = np.full(behind.shape[1], -1)
        place[match(table, by_first_case(reference))[0]], place[0] = np.arange(clusters), -1
        independent = np.full(len(drawn), groups is None)
        if groups is not None:
            independent[np.unique(groups, return_index=True)[1]] = True
        return cls(np.where(drawn, place[codes[0]], -1), ~drawn & independent)


@dataclass(frozen=True)
class Cloud:
    """One cluster's drawn cases."""

    points: Floats
    centre: Floats
    scatter: Floats

    @classmethod
    def of(cls, points: Floats) -> "Cloud":
        centre = points.mean(axis=0)
        return cls(points, centre, (points - centre).T @ (points - centre))


def gap_p(space: Floats, samples: Iterable[Parted], clusters: int) -> Floats:
    """(cluster, other): the median p-value, or NaN unless most tests had enough cases."""
    tests = [_test(space, pool, clusters) for pool in islice(_pools(samples), TESTS)]
    p = np.reshape(tests, (len(tests), clusters, clusters))
    enough = 2 * (~np.isnan(p)).sum(axis=0) > len(p)
    return np.where(enough, known_quantiles(p, (0.5,))[..., 0], np.nan)


def _pools(samples: Iterable[Parted]) -> Iterator[list[Parted]]:
    """In each pool, a case is left to the first sample that did not draw it."""
    pool, used, pools = list[Parted](), np.zeros(1, dtype=bool), 0
    for places, undrawn in samples:
        pool.append(Parted(places, undrawn & ~used))
        used = used | undrawn
        if used.mean() >= TESTED_SHARE or len(pool) == MOST_POOLED:
            yield pool
            pool, used, pools = [], np.zeros(1, dtype=bool), pools + 1
    if pool and not pools:
        yield pool


def _test(space: Floats, pool: list[Parted], clusters: int) -> Floats:
    p, positions = np.full((clusters, clusters), np.nan), defaultdict(list)
    for places, undrawn in pool:
        sizes, tested = np.bincount(places + 1)[1:], space[undrawn]
        clouds = {at: Cloud.of(space[places == at]) for at in np.flatnonzero(sizes)}
        for pair in combinations(np.flatnonzero(sizes >= FEWEST_DRAWN), 2):
            others = [cloud.centre for at, cloud in clouds.items() if at not in pair]
            positions[pair].append(_in_corridor(clouds[pair[0]], clouds[pair[1]], others, tested))
    for pair, parts in positions.items():
        if len(along := np.unique(np.concatenate(parts))) >= FEWEST_UNDRAWN:
            p[pair] = p[pair[::-1]] = dip_p(along)
    return p


def _in_corridor(first: Cloud, second: Cloud, others: list[Floats], undrawn: Floats) -> Floats:
    """The undrawn cases in it, along the discriminant direction: 0 and 1 at the two centres."""
    pooled, step = first.scatter + second.scatter, second.centre - first.centre
    if not (pooled.trace() > 0 and step.any()):
        return np.zeros(0)
    pooled = _steadied(pooled, len(first.points) + len(second.points))
    offsets = np.reshape(others, (-1, len(step))) - first.centre
    direction = np.linalg.solve(pooled, step)
    # A wall runs beside the corridor for each other cluster, half way to it or clear of the pair.
    aside = offsets - np.outer(offsets @ direction / (step @ direction), step)
    normals = np.linalg.solve(pooled, aside.T)
    own = np.vstack([first.points, second.points]) - first.centre
    walls = np.maximum(np.quantile(own @ normals, WALL, axis=0), (aside.T * normals).sum(0) / 2)
    along, low, high = undrawn @ direction, *_ends(first, second, direction)
    inside = ((undrawn - first.centre) @ normals <= walls).all(axis=1)
    along = along[inside & (low <= along) & (along <= high)]
    return np.asarray((along - first.centre @ direction) / (step @ direction))


def _steadied(scatter: Floats, cases: int) -> Floats:
    """With a ridge that goes by the median variance.

    The mean would hide groups that lie side by side along a size which all features share.
    """
    variances = np.linalg.eigvalsh(scatter)
    variances = variances[variances > 1e-9 * variances[-1]]
    ridge = (RIDGE + len(scatter) / cases) * variances[(len(variances) - 1) // 2]
    return np.asarray(scatter + ridge * np.eye(len(scatter)))


def _ends(first: Cloud, second: Cloud, direction: Array) -> tuple[float, float]:
    """Far tails, and the bulk of a much larger cluster, would only dilute a dip."""
    sizes = np.array([len(first.points), len(second.points)])
    kept = (1 - TAIL) * np.minimum(1, MOST_UNEQUAL * sizes[::-1] / sizes)
    low = np.quantile(first.points @ direction, 1 - kept[0])
    return float(low), float(np.quantile(second.points @ direction, kept[1]))
