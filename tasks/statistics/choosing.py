"""Which setting of a sweep to recommend. docs/choosing.md gives the rule and how it fares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from jostle.tasks.arrays import Floats
from jostle.tasks.statistics.jaccard import jaccard
from jostle.tasks.statistics.marks import HOLDING, RECOVERED

LEVEL = 0.05
NESTED = 0.9
"""The share of each finer cluster that must lie in one coarser cluster."""


@dataclass(frozen=True)
class Contender:
    clusters: int
    weakest: str  # The verdict of its weakest cluster.
    separated: bool  # Whether every cluster is.
    p: float  # Against the null, adjusted; NaN without one.
    recurrence: float
    error: float


@dataclass(frozen=True)
class Recommendation:
    """Settings by their places."""

    repeatable: list[int]  # Every cluster comes back. The finest is first.
    holding: list[int] = field(default_factory=list)  # There is evidence of structure too.
    by_gaps: bool = False
    best: int | None = None
    ties: list[int] = field(default_factory=list)
    alike: bool = False  # Whether the ties have the best one's clusters.
    coarser: list[int] = field(default_factory=list)  # A level each, in which the best is nested.


def recommend(every: Sequence[Contender], shared: Callable[[int, int], Floats]) -> Recommendation:
    """`shared` gives the overlap table of two settings' references."""
    repeatable = [at for at, c in enumerate(every) if c.clusters > 1 and c.weakest in HOLDING]
    repeatable.sort(key=lambda at: (-every[at].clusters, -every[at].recurrence))
    apart = [at for at in repeatable if every[at].separated]
    beyond = [at for at in repeatable if every[at].p <= LEVEL and every[at].weakest == HOLDING[0]]
    if not (holding := apart or beyond):
        return Recommendation(repeatable)
    best, ties, levels = holding[0], [], dict[int, int]()
    top = every[best]
    for at in holding[1:]:
        other, table = every[at], shared(best, at)[1:]
        margin = 1.96 * np.nan_to_num(np.hypot(top.error, other.error))
        if other.clusters == top.clusters:
            ties += [at] if top.recurrence - other.recurrence <= margin + 1e-12 else []
        elif (table[:, 1:].max(axis=1) >= NESTED * table.sum(axis=1)).all():
            levels.setdefault(other.clusters, at)
    alike = all((jaccard(shared(best, at)).max(axis=1) > RECOVERED).all() for at in ties)
    return Recommendation(repeatable, holding, bool(apart), best, ties, alike, [*levels.values()])
