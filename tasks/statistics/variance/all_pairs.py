"""The variance components of "together or not", averaged over all pairs of cases.

Samples that have a usable fit stand in a ring. Each is compared with itself and with the next
`reach` samples, which makes every pair of samples once when the reach is half the ring.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Labels, known_mean, pairs_among, ratio
from jostle.tasks.statistics.variance import best_of
from jostle.tasks.statistics.variance.components import (
    Squares,
    intervals,
    jackknife_error,
    jackknife_margin,
)
from jostle.tasks.statistics.variance.disagreement import PartialProfiles, Profiles

EXACT_BUDGET = 10**9
"""All pairs of fits are compared while fits squared times cases is at most this."""
PARTNERS = 8
"""Above the budget, the number of other samples that each sample is compared with."""
_LINKS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Ring:
    """Which fits are compared."""

    samples: Ints
    usable: Ints  # For each of those samples, how many of its starts have labels.
    ranking: Ints  # (sample, rank): its starts from best to worst, so the usable ones come first.
    ranked: bool
    reach: int

    @classmethod
    def of(cls, usable: Ints, ranking: Ints, ranked: bool, cases: int) -> "Ring":
        samples = np.flatnonzero(usable)
        reach = len(samples) // 2
        if int(usable.sum()) ** 2 * cases > EXACT_BUDGET:
            reach = min(reach, PARTNERS // 2)
        return cls(samples, usable[samples], ranking[samples], ranked, reach)

    @property
    def partners(self) -> int:
        return min(2 * self.reach, len(self.samples) - 1)

    def links(self, places: range) -> Ints:
        """(link, 2): the pairs of places on the ring that start in `places`."""
        size = len(self.samples)
        first = np.repeat(np.asarray(places), self.reach)
        step = np.tile(np.arange(1, self.reach + 1), len(places))
        once = (2 * step < size) | (first < step)  # Opposite samples would meet twice.
        return np.column_stack([first, (first + step) % size])[once]

    @cached_property
    def compared(self) -> Floats:
        """For each place, how many pairs its fits make with its partners' fits."""
        steps = {
            side * step % len(self.usable) for step in range(1, self.reach + 1) for side in (1, -1)
        }
        partners = sum((np.roll(self.usable, step) for step in steps), np.zeros(len(self.usable)))
        return np.asarray(self.usable * partners, dtype=np.float64)


def compare_fits(
    ring: Ring, places: range, codes_of: Callable[[int], Ints], reference: Labels, clusters: int
) -> dict[str, Array]:
    """Sums over the comparisons that start in `places`; the sums of other places add to them.

    `codes_of(place)` gives that sample's (rank, case) codes, with -1 for no label.
    """
    links = ring.links(places)
    window = np.union1d(places, links[:, 1])
    codes = [codes_of(place) for place in window]
    profiles: Profiles | PartialProfiles
    if any((each[: ring.usable[at]] < 0).any() for at, each in zip(window, codes, strict=True)):
        profiles = PartialProfiles(codes, ring.usable[window], reference)
    else:
        every = np.concatenate(codes)
        profiles = Profiles.of(np.maximum(every, 0, out=every), reference)
        del every
    comparison = _Comparison(ring, window, profiles, clusters)
    own = np.asarray(places)
    for usable in np.unique(ring.usable[own]):
        comparison.within(own[ring.usable[own] == usable], usable)
    step = max(1, _LINKS_AT_ONCE // ring.ranking.shape[1] ** 2)
    for first in range(0, len(links), step):
        comparison.between(links[first : first + step])
    return comparison.sums


class _Comparison:
    """Fills the sums for `compare_fits`. Their first axis is (SS within, SS total)."""

    def __init__(
        self, ring: Ring, window: Ints, profiles: Profiles | PartialProfiles, clusters: int
    ) -> None:
        self.ring, self.window, self.profiles, self.clusters = ring, window, profiles, clusters
        size, self.starts = ring.ranking.shape
        self.sums = {
            "case_squares": np.zeros((2, profiles.cases)),
            "cluster_squares": np.zeros((2, clusters, clusters)),
            "within_sample": np.zeros(size),
            "between_samples": np.zeros(size),
        }
        if ring.ranked:
            self.sums["curve_within"] = np.zeros((size, self.starts))
            self.sums["curve_between"] = np.zeros((size, self.starts))

    def within(self, places: Ints, usable: int) -> None:
        weights = 1 / usable, 1 / self.ring.usable.sum()
        distances = self._distances(np.column_stack([places, places]), weights)
        self.sums["within_sample"][places] = distances.sum(axis=(1, 2))
        if self.ring.ranked:
            curve = best_of.algorithmic_curve(distances, self.ring.usable[places])
            self.sums["curve_within"][places] = curve

    def between(self, links: Ints) -> None:
        ring = self.ring
        scale = _pairs_between(ring.usable.sum(), (ring.usable**2).sum()) / (
            ring.compared.sum() / 2
        )
        distances = self._distances(links, (0, scale / ring.usable.sum()))
        np.add.at(self.sums["between_samples"], links, distances.sum(axis=(1, 2))[:, None])
        if ring.ranked:
            first, second = (best_of.win_chances(ring.usable[end], self.starts) for end in links.T)
            curve = ((first @ distances) * second).sum(axis=2)
            np.add.at(self.sums["curve_between"], links, curve[:, None])

    def _distances(self, links: Ints, weights: tuple[float, float]) -> Floats:
        """(link, rank, rank) shares of case pairs; 0 for fits that are not compared."""
        ranks = np.arange(self.starts)
        usable = ranks < self.ring.usable[links][..., None]
        wanted = usable[:, 0, :, None] & usable[:, 1, None, :]
        wanted &= (links[:, 0] != links[:, 1])[:, None, None] | (ranks[:, None] < ranks)
        link, j, k = np.nonzero(wanted)
        pairs = np.searchsorted(self.window, links)[link] * self.starts + np.column_stack([j, k])
        order = np.argsort(pairs[:, 0], kind="stable")
        counts, cases, blocks = self.profiles.disagreements(pairs[order], self.clusters)
        self.sums["case_squares"] += np.multiply.outer(weights, cases)
        self.sums["cluster_squares"] += np.multiply.outer(weights, blocks)
        distances = np.zeros(wanted.shape)
        distances[link[order], j[order], k[order]] = ratio(counts, pairs_among(len(cases)))
        return distances


def _pairs_between(fits: Array, squared_counts: Array) -> Floats:
    """How many pairs of fits lie in different samples."""
    return np.asarray((fits**2 - squared_counts) / 2)


def summarise_pairs(ring: Ring, sums: dict[str, Array], sizes: Ints) -> dict[str, Array]:
    """The components overall, by case and by pair of clusters, whose `sizes` are given."""
    usable = ring.usable.astype(np.float64)
    design = usable.sum(), len(usable), (usable**2).sum()

    def averaged(prefix: str, pairs: Array | int) -> dict[str, Array]:
        within, total = ratio(sums[f"{prefix}_squares"], pairs)
        parts = Squares(*design, within, total - within).components()
        return {f"{prefix}_variance": parts.by_source(), f"{prefix}_total": parts.total}

    pairs = np.outer(sizes, sizes).astype(np.float64)
    np.fill_diagonal(pairs, pairs_among(sizes))
    whole, without = (_squares(ring, sums, leave).components() for leave in (0, 1))
    bounds = intervals(whole, without, usable > 0)
    errors = jackknife_error(np.column_stack(without[2:]), usable[:, None] > 0)
    return {
        "pair_variance": whole.by_source(),
        "pair_variance_interval": bounds[:2],
        "pair_total": whole.total,
        "pair_total_interval": bounds[2],
        "pair_variance_error": errors[:2],
        "pair_total_error": errors[2],
        "partners": np.asarray(ring.partners),
        **averaged("case", sums["case_squares"].shape[1] - 1),
        **averaged("cluster", pairs),
        **(_curve(ring, sums) if ring.ranked else {}),
    }


def _squares(ring: Ring, sums: dict[str, Array], leave: int) -> Squares:
    """The overall squares; with `leave` 1, once for each sample left out."""

    def total(values: Floats, ends: int = 1) -> Floats:
        return np.asarray(values.sum() / ends - (values if leave else 0))

    usable = ring.usable.astype(np.float64)
    fits, squared_counts = total(usable), total(usable**2)
    mean_between = ratio(total(sums["between_samples"], 2), total(ring.compared, 2), otherwise=0)
    between = mean_between * _pairs_between(fits, squared_counts)
    ss_total = ratio(total(sums["within_sample"]) + between, fits)
    ss_within = total(sums["within_sample"] / usable)
    return Squares(fits, len(usable) - leave, squared_counts, ss_within, ss_total - ss_within)


def _curve(ring: Ring, sums: dict[str, Array]) -> dict[str, Array]:
    between, links = sums["curve_between"], len(ring.samples) * ring.partners / 2
    total = ratio(between.sum(axis=0) / 2, links) / 2
    without = ratio(between.sum(axis=0) / 2 - between, links - ring.partners) / 2
    margin = jackknife_margin(without[:, :1] - without, np.ones(without.shape, dtype=bool))
    algorithmic = known_mean(sums["curve_within"])
    return {
        "best_of_total": total,
        "best_of_variance": np.column_stack([total - algorithmic, algorithmic]),
        "best_of_gain_margin": margin,
        "starts_worth_running": np.asarray(best_of.starts_worth_running(total, margin)),
    }
