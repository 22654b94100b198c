"""Which setting of a sweep to name. docs/accuracy.md says how the rule fares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from jostle.tasks.arrays import Floats, pairs_among
from jostle.tasks.statistics.marks import DISTINCT_GAP, LIKELY_GAP

NESTED = 0.9
"""The share of the cases that must lie in their finer part's main coarser part."""


@dataclass(frozen=True)
class Contender:
    """A setting. Its parts are its groups if it has several, and otherwise its clusters."""

    parts: int
    splits: Floats  # The score of each gap that adds a group.
    forecast: Floats  # Of each cluster, or what stands for it.
    comes_back: bool  # Whether two or more clusters do, and any others are too small to judge.

    @property
    def shows_structure(self) -> bool:
        return bool((self.splits >= LIKELY_GAP).any())

    @property
    def merit(self) -> float:
        """A distinct gap earns 1, and a cluster that never comes back costs as much."""
        gaps = self.splits[self.splits >= LIKELY_GAP].clip(max=DISTINCT_GAP) / DISTINCT_GAP
        return float(gaps.sum() - (1 - self.forecast).sum())


@dataclass(frozen=True)
class Recommendation:
    """Settings by their places."""

    ranked: list[int] = field(default_factory=list)  # Those with two clusters or more.
    shows_structure: bool = False  # If not, the best is only the most repeatable.
    coarser: list[int] = field(default_factory=list)  # A level each, the nearest first.
    finer: list[int] = field(default_factory=list)

    @property
    def best(self) -> int | None:
        return self.ranked[0] if self.ranked else None


def recommend(every: Sequence[Contender], shared: Callable[[int, int], Floats]) -> Recommendation:
    """`shared` counts the cases in each pair of two settings' parts."""
    dividing = [at for at, each in enumerate(every) if each.parts > 1]
    shown = [at for at in dividing if every[at].shows_structure]
    if shown:
        ranked = sorted(dividing, key=lambda at: (at not in shown, -every[at].merit))
    else:
        ranked = sorted(dividing, key=lambda at: -every[at].forecast.min())
    if not ranked:
        return Recommendation()
    best = ranked[0]
    coarser: dict[int, int] = {}
    finer: dict[int, int] = {}
    for at in (each for each in ranked if every[each].comes_back):
        parts = every[at].parts
        if parts < every[best].parts and _is_nested(shared(best, at)):
            coarser.setdefault(parts, at)
        elif parts > every[best].parts and _is_nested(shared(at, best)):
            finer.setdefault(parts, at)
    return Recommendation(
        ranked,
        bool(shown),
        [coarser[parts] for parts in sorted(coarser, reverse=True)],
        [finer[parts] for parts in sorted(finer)],
    )


def _is_nested(shared: Floats) -> bool:
    """`shared` is (finer part, coarser part)."""
    return bool(shared.max(axis=1).sum() >= NESTED * shared.sum())


def adjusted_rand(shared: Floats) -> float:
    """Hubert and Arabie's (1985) index, from the cases that two partitions' clusters share.

    >>> import numpy as np
    >>> adjusted_rand(np.array([[5.0, 0], [0, 5]])), adjusted_rand(np.array([[5.0, 5]]))
    (1.0, 0.0)
    """
    both = pairs_among(shared).sum()
    first = pairs_among(shared.sum(axis=1)).sum()
    second = pairs_among(shared.sum(axis=0)).sum()
    chance = first * second / max(1, pairs_among(shared.sum()))
    most = (first + second) / 2
    return float((both - chance) / (most - chance)) if most > chance else 1.0
