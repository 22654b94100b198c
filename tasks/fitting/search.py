"""Look for the best optimum on all cases, and list the distinct solutions that turn up.

Each search has its own stream and does not see the others, so the outcome does not depend on
where, or in what groups, they run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from jostle.tasks.arrays import Floats, Ints, Labels, Values
from jostle.tasks.engines.optima import Landscape, Model, Optimum
from jostle.tasks.fitting.preprocessing import preprocess
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.reference import fit_reference
from jostle.tasks.fitting.refit import Fitter
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.seeds import Purpose, generator
from jostle.tasks.status import SAME_SOLUTION, agreement

ROUNDS = ((2, 12), (5, 4), (16, 2))
"""Searches to have made, and for how many of the leading models."""
SETTLED = 5
"""If this many searches all end where the plain starts do, there are no more."""
MOVES_PER_COMPONENT, MOST_MOVES = 7, 70
WORKING_CASES = 3_000
NUDGES = 6
ALIKE = 0.9
"""From this agreement on, a gain refines the plain solution and need not be a clear one."""
THIN_CASES, THIN_PER_PARAMETER = 20, 2
CLEAR_LEAD = 3.0
"""In standard errors of the cases' differences in log density, as in Vuong's test."""


@dataclass(frozen=True)
class Ground:
    """What a search stands on: the table, and the means to fit it and its samples."""

    fit: Fitter
    recipe: Recipe
    refit_recipe: Recipe
    values: Values
    sample: Callable[[int], Sample]

    @cached_property
    def X(self) -> Floats:
        space = preprocess(self.recipe, Sample.whole(self.values), [self.values], REFERENCE, 0)
        return np.asarray(space.training)

    def stream(self, *place: int) -> np.random.Generator:
        return generator(self.recipe.seed, Purpose.SEARCH, *place)

    def some_cases(self, model: Model, rng: np.random.Generator, share: float = 1) -> Ints:
        """Moves are tried on a bounded number, which keeps the search linear in the cases."""
        most = max(WORKING_CASES, 20 * model.k * (self.X.shape[1] + 1))
        size = max(model.k, min(most, round(share * len(self.X))))
        return np.sort(rng.choice(len(self.X), size, replace=False))


Step = Callable[[Ground], Any]
Run = Callable[[Sequence[Step]], list[Any]]
"""Takes each step on the ground, wherever that is, and gives their results in order."""


@dataclass(frozen=True)
class Solution:
    model: Model
    optimum: Optimum
    merit: float  # What ranks solutions, even of different models: minus any criterion.
    weak: int  # Tiny or nearly flat components.
    thin: bool  # Whether a component has few cases for its parameters.
    suspect: bool
    chance: float  # The gain in the objective that chance can give.
    reached: int = 0
    plain: bool = False  # Whether the plain starts ended here.

    @property
    def labels(self) -> Labels:
        return self.optimum.labels


@dataclass
class Candidate:
    """One model: where its plain starts lead, and where each search ended."""

    plain: Solution
    ends: list[Solution] = field(default_factory=list)
    searches: int = 0

    def solutions(self) -> list[Solution]:
        """The distinct ones, from the best down. Each stands as its highest sound fit."""
        distinct: list[Solution] = []
        for end in sorted([self.plain, *self.ends], key=lambda each: (each.suspect, -each.merit)):
            for at, kept in enumerate(distinct):
                if agreement(kept.labels, end.labels) >= SAME_SOLUTION:
                    reached, plain = kept.reached + end.reached, kept.plain or end.plain
                    distinct[at] = replace(kept, reached=reached, plain=plain)
                    break
            else:
                distinct.append(replace(end, reached=max(1, end.reached)))
        return distinct

    @property
    def merit(self) -> tuple[bool, float]:
        return max((not each.suspect, each.merit) for each in [self.plain, *self.ends])

    @property
    def settled(self) -> bool:
        ends = (each for each in self.ends if each.reached)
        alike = (agreement(self.plain.labels, each.labels) >= SAME_SOLUTION for each in ends)
        return (self.searches >= SETTLED and all(alike)) or self.plain.model.k == 1


def search(
    run: Run, models: Sequence[Model], starts: int, plain: Labels | None = None
) -> list[Candidate]:
    """Search each model, and the leading ones hardest. `plain` is a partition for the first."""
    given = [plain] + [None] * (len(models) - 1)
    firsts = run([partial(_baseline, *each, starts) for each in zip(models, given, strict=True)])
    candidates = [Candidate(first) for first in firsts if first is not None]

    def extend(steps: list[tuple[Candidate, Step]]) -> None:
        for (candidate, _), ends in zip(steps, run([step for _, step in steps]), strict=True):
            candidate.ends += ends

    def leading(most: int) -> list[Candidate]:
        candidates.sort(key=lambda each: each.merit, reverse=True)
        return [each for each in candidates[:most] if not each.settled]

    for total, most in ROUNDS[len(models) == 1 :]:
        chosen = leading(most)
        extend(
            [(c, partial(_search, c.plain, n)) for c in chosen for n in range(c.searches, total)]
        )
        for candidate in chosen:
            candidate.searches = total
    # Optima that differ in a few cases lie closer together than any move is long.
    for turn in range(2):
        tops = [(c, top) for c in leading(1) for top in c.solutions()[:2] if not top.suspect]
        pairs = enumerate(tops * NUDGES, turn * 2 * NUDGES)
        extend([(c, partial(_nudge, c.plain, top, n)) for n, (c, top) in pairs])
    leading(0)
    return candidates


def _baseline(model: Model, labels: Labels | None, starts: int, ground: Ground) -> Solution | None:
    if labels is None:
        fit = fit_reference(ground.fit, ground.recipe.holding(model), ground.values, starts)
        if not fit.labels:
            return None
        labels = fit.labels[0]
    landscape = model.landscape(ground.X)
    if not np.isfinite((optimum := landscape.climb(labels)).objective):
        return None
    return replace(_judge(ground, landscape, optimum, None), reached=1, plain=True)


def _search(plain: Solution, number: int, ground: Ground) -> list[Solution]:
    """Begin at a varied start or at a sample's solution, and move on while that gains."""
    model, rng = plain.model, ground.stream(number)
    rows = ground.some_cases(model, rng)
    part, labels = model.landscape(ground.X[rows]), None
    if number % 3 == 1:
        recipe, drawn = ground.refit_recipe.holding(model), number // 3
        (fit,) = ground.fit(recipe, ground.sample(drawn), [ground.values], drawn, [0])
        labels = fit.labels[0][rows] if fit.labels else None
    if labels is None:
        labels = part.fresh_partition(number % 6 != 2, rng)
    most_weak = model.weak_components(part.X, plain.labels[rows])
    moves = min(MOST_MOVES, MOVES_PER_COMPONENT * model.k)
    end, suspect = part.wander(labels, moves, most_weak, rng)
    ends = [replace(each, reached=1) for each in _on_all_cases(ground, plain, end)]
    return ends + (_on_all_cases(ground, plain, suspect) if suspect else [])


def _nudge(plain: Solution, top: Solution, number: int, ground: Ground) -> list[Solution]:
    """Refit a solution on a part of the cases, and then on all of them."""
    rows = ground.some_cases(top.model, ground.stream(number, 1), share=0.5)
    shaken = top.model.landscape(ground.X[rows]).climb(top.labels[rows])
    return [each for each in _on_all_cases(ground, plain, shaken) if each.merit > top.merit]


def _on_all_cases(ground: Ground, plain: Solution, end: Optimum) -> list[Solution]:
    if not np.isfinite(end.objective):
        return []
    landscape = plain.model.landscape(ground.X)
    optimum = landscape.climb(landscape.label(end.fits))
    return [_judge(ground, landscape, optimum, plain)] if np.isfinite(optimum.objective) else []


def _judge(ground: Ground, landscape: Landscape, end: Optimum, plain: Solution | None) -> Solution:
    """A solution is suspect if its lead over the plain one may be down to a few cases."""
    model, cases = landscape.model, len(ground.X)
    weak = model.weak_components(ground.X, end.labels)
    enough = max(THIN_CASES, THIN_PER_PARAMETER * model.own_parameters(ground.X))
    thin = model.family is not None and np.bincount(end.labels, minlength=model.k).min() < enough
    suspect = not end.sound or (plain is not None and weak > plain.weak)
    if plain and model.family and not (suspect or plain.suspect):
        leads = landscape.log_densities(end.fits) - landscape.log_densities(plain.optimum.fits)
        clear = min(model.chance(ground.X), CLEAR_LEAD * leads.std() / np.sqrt(cases))
        other = thin or agreement(end.labels, plain.labels) < ALIKE
        suspect = other and model.margin(0) < leads.mean() < clear
    merit, chance = end.objective, model.chance(ground.X) if model.family else 0
    if criterion := ground.recipe.traits.criterion:
        merit = 2 * cases * merit - model.parameters(ground.X) * np.log(cases)
        if criterion == "icl":
            merit += 2 * np.log(landscape.closeness(end.fits).max(axis=1)).sum()
    small = replace(end, labels=end.labels.astype(np.min_scalar_type(-model.k - 1)))
    return Solution(model, small, float(merit), weak, bool(thin), bool(suspect), chance)
