"""Look for the best optimum on all cases, and list the distinct solutions that turn up.

"Plain" means what the ordinary starts reach without a search. Each search has its own random stream
and does not see the others, so the outcome does not depend on where, or in what groups, they run.

One search begins at k-means on whitened data, at random cases, or at the solution that a start
found on one of the first samples. It makes 7 moves for each component, up to 70: give one
component's cases to their next best, cut another in two, climb, and keep a gain. Moves use 3,000
random cases, or 20 for each component and feature if that is more, and the end is climbed on all
cases. So the cost is linear in the cases.

Five searches are made. Unless all end where the plain starts do, eleven more follow, and the two
best solutions are shaken by refitting them on parts of the table. The plain starts count as one
more search. Under selection, the 12 models with the best criterion get two searches, the 4 that
then lead get five, and the last 2 get sixteen; only then is the choice made.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from jostle.tasks.arrays import Floats, Ints, Labels, Values
from jostle.tasks.engines.optima import Landscape, Model, Optimum
from jostle.tasks.engines.span import Span, is_wide
from jostle.tasks.fitting.preprocessing import preprocess
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.reference import fit_reference
from jostle.tasks.fitting.refit import Fitter
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.seeds import Purpose, generator
from jostle.tasks.status import SAME_SOLUTION, agreement

ROUNDS = ((2, 12), (5, 4), (16, 2))
"""For each round: how many searches a model has had by its end, and how many models take part."""
BRIEF = ((2, 1),)
"""The same for a search that is one of many, and begins at a solution that is nearly its own."""
SETTLED = 5
"""If this many searches all end where the plain starts do, there are no more."""
MOVES_PER_COMPONENT = 7
MOST_MOVES = 70
WORKING_CASES = 3_000
"""A search tries its moves on at most this many cases, unless the model needs more."""
NUDGES = 6
"""How often each leading solution is refitted on half of the cases, in each of two turns."""
ALIKE = 0.9
"""From this agreement on, a gain refines the plain solution and need not be a clear one."""
THIN_CASES = 20
THIN_PER_PARAMETER = 2
"""A component is thin with fewer than THIN_CASES cases, or fewer than this for each parameter."""
CLEAR_LEAD = 3.0
"""In standard errors of the cases' differences in log density, as in Vuong's test."""


@dataclass(frozen=True)
class SearchTable:
    """What every step of a search needs: the table, and the means to fit it and its samples."""

    fit: Fitter
    recipe: Recipe  # For all cases.
    refit_recipe: Recipe  # For samples.
    whole: Sample  # All cases.
    sample: Callable[[int], Sample]  # Draws the study's sample of that number.

    @property
    def values(self) -> Values:
        return self.whole.values

    @cached_property
    def X(self) -> Floats:
        """All cases after the reference's preprocessing. For k-means, few enough coordinates."""
        space = preprocess(self.recipe, self.whole, [self.values], REFERENCE, 0)
        X = np.asarray(space.training)
        by_distances = all(model.family is None for model in self.recipe.traits.models)
        span = Span.of(X) if by_distances and is_wide(*X.shape) else None
        return X if span is None else span.coordinates

    def stream(self, *place: int) -> np.random.Generator:
        """The random stream of one step of the search."""
        return generator(self.recipe.seed, Purpose.SEARCH, *place)

    def some_cases(self, model: Model, rng: np.random.Generator, share: float = 1) -> Ints:
        """A random share of the rows, up to a limit that keeps the search linear in the cases."""
        most = max(WORKING_CASES, 20 * model.k * (self.X.shape[1] + 1))
        size = max(model.k, min(most, round(share * len(self.X))))
        return np.sort(rng.choice(len(self.X), size, replace=False))


Step = Callable[[SearchTable], Any]
TakeSteps = Callable[[Sequence[Step]], list[Any]]
"""Calls each step with the `SearchTable`, here or on workers, and gives their results in order."""


@dataclass(frozen=True)
class Solution:
    """An optimum on all cases, with what is needed to rank it and to judge it."""

    model: Model
    optimum: Optimum
    merit: float  # What ranks solutions: the objective, or under selection minus the criterion.
    weak: int  # The number of tiny or nearly flat components.
    thin: bool  # Whether a component has few cases for its parameters.
    suspect: bool  # Whether it is degenerate, or its lead may be down to a few cases.
    chance: float  # The gain in the objective that chance can give.
    reached: int = 0  # How many searches ended here.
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
        """The distinct solutions from the best down. Of those that agree, the best is kept."""
        distinct: list[Solution] = []
        for end in sorted([self.plain, *self.ends], key=lambda each: (each.suspect, -each.merit)):
            for at, kept in enumerate(distinct):
                if agreement(kept.labels, end.labels) >= SAME_SOLUTION:
                    reached = kept.reached + end.reached
                    plain = kept.plain or end.plain
                    distinct[at] = replace(kept, reached=reached, plain=plain)
                    break
            else:
                distinct.append(end)
        return distinct

    @property
    def merit(self) -> tuple[bool, float]:
        """What ranks models: whether any solution is sound, and then the best one's merit."""
        return max((not each.suspect, each.merit) for each in [self.plain, *self.ends])

    @property
    def settled(self) -> bool:
        """Whether more searches are unlikely to find anything but the plain solution."""
        ends = (each for each in self.ends if each.reached)
        alike = (agreement(self.plain.labels, each.labels) >= SAME_SOLUTION for each in ends)
        return (self.searches >= SETTLED and all(alike)) or self.plain.model.k == 1


def search(
    take: TakeSteps,
    models: Sequence[Model],
    starts: int,
    plain: Labels | None = None,
    brief: bool = False,
) -> list[Candidate]:
    """Search every model in rounds, with more searches for those that lead.

    Each model's plain solution comes from the best of `starts` fits, or for the first model from
    the labels `plain` if they are given. Returns the models that could be fitted, best first.
    """
    given = [plain] + [None] * (len(models) - 1)
    baselines: list[Step] = [
        partial(_baseline, model, labels, starts)
        for model, labels in zip(models, given, strict=True)
    ]
    candidates = [Candidate(each) for each in take(baselines) if each is not None]

    if brief:  # Its plain solution came from labels, so the starts have yet to be heard.
        _add_ends(take, [(each, partial(_from_starts, each.plain, starts)) for each in candidates])

    # The first round only sifts the models, so a single one skips it.
    rounds = ROUNDS[1:] if len(models) == 1 else ROUNDS
    for searches, most in BRIEF if brief else rounds:
        steps: list[tuple[Candidate, Step]] = []
        for candidate in _leading(candidates, most):
            for number in range(candidate.searches, searches):
                steps.append((candidate, partial(_search, candidate.plain, number)))
            candidate.searches = searches
        _add_ends(take, steps)

    # Optima that differ in only a few cases are too close together for a search's moves to tell
    # apart, so the two best solutions of the leading model are nudged instead.
    for turn in range(0 if brief else 2):
        steps = []
        for candidate in _leading(candidates, 1):
            tops = [each for each in candidate.solutions()[:2] if not each.suspect]
            for number, top in enumerate(tops * NUDGES, start=turn * 2 * NUDGES):
                steps.append((candidate, partial(_nudge, candidate.plain, top, number)))
        _add_ends(take, steps)
    _rank(candidates)
    return candidates


def _rank(candidates: list[Candidate]) -> None:
    """Sort in place from the best down. Ties keep the order of the round before."""
    candidates.sort(key=lambda each: each.merit, reverse=True)


def _leading(candidates: list[Candidate], most: int) -> list[Candidate]:
    """Rank the candidates in place, and return those of the first `most` that are not settled."""
    _rank(candidates)
    return [each for each in candidates[:most] if not each.settled]


def _add_ends(take: TakeSteps, steps: list[tuple[Candidate, Step]]) -> None:
    """Run the steps, and add the solutions that each one found to its candidate."""
    results = take([step for _, step in steps])
    for (candidate, _), ends in zip(steps, results, strict=True):
        candidate.ends += ends


def _baseline(
    model: Model, labels: Labels | None, starts: int, table: SearchTable
) -> Solution | None:
    """The optimum that the labels lead to, or else the best plain start. None if the fit fails."""
    if labels is None:
        fit = fit_reference(table.fit, table.recipe.holding(model), table.values, starts)
        if not fit.labels:
            return None
        labels = fit.labels[0]
    landscape = model.landscape(table.X)
    optimum = landscape.climb(labels)
    if not np.isfinite(optimum.objective):
        return None
    return replace(_judge(table, landscape, optimum, None), reached=1, plain=True)


def _from_starts(plain: Solution, starts: int, table: SearchTable) -> list[Solution]:
    """Where the best of some plain starts leads."""
    fit = fit_reference(table.fit, table.recipe.holding(plain.model), table.values, starts)
    if not fit.labels:
        return []
    end = plain.model.landscape(table.X).climb(fit.labels[0])
    return [replace(each, reached=1) for each in _on_all_cases(table, plain, end)]


def _search(plain: Solution, number: int, table: SearchTable) -> list[Solution]:
    """One search: begin at some partition, try random moves, and keep each move that gains.

    Of every six searches, two begin at the solution of one of the study's samples, three at
    k-means on whitened cases, and one at the partition around some random cases. Returns where the
    search ended, and the highest suspect solution that it passed.
    """
    model = plain.model
    rng = table.stream(number)
    rows = table.some_cases(model, rng)
    part = model.landscape(table.X[rows])
    labels = None
    if number % 3 == 1:
        recipe = table.refit_recipe.holding(model)
        sample_number = number // 3
        sample = table.sample(sample_number)
        (fit,) = table.fit(recipe, sample, [table.values], sample_number, [0])
        labels = fit.labels[0][rows] if fit.labels else None
    if labels is None:
        whitened = number % 6 != 2
        labels = part.fresh_partition(whitened, rng)
    most_weak = model.weak_components(part.X, plain.labels[rows])
    moves = min(MOST_MOVES, MOVES_PER_COMPONENT * model.k)
    end, suspect = part.wander(labels, moves, most_weak, rng)
    ends = [replace(each, reached=1) for each in _on_all_cases(table, plain, end)]
    if suspect:
        ends += _on_all_cases(table, plain, suspect)
    return ends


def _nudge(plain: Solution, top: Solution, number: int, table: SearchTable) -> list[Solution]:
    """Refit a solution on half of the cases and then on all. Return it only if that gains."""
    rows = table.some_cases(top.model, table.stream(number, 1), share=0.5)
    shaken = top.model.landscape(table.X[rows]).climb(top.labels[rows])
    return [each for each in _on_all_cases(table, plain, shaken) if each.merit > top.merit]


def _on_all_cases(table: SearchTable, plain: Solution, end: Optimum) -> list[Solution]:
    """The solution that an optimum of some cases leads to on all, or none if a fit fails."""
    if not np.isfinite(end.objective):
        return []
    landscape = plain.model.landscape(table.X)
    optimum = landscape.climb(landscape.label(end.fits))
    return [_judge(table, landscape, optimum, plain)] if np.isfinite(optimum.objective) else []


def _judge(
    table: SearchTable, landscape: Landscape, end: Optimum, plain: Solution | None
) -> Solution:
    """Make a solution of an optimum on all cases, by comparing it with the plain solution.

    It is suspect if it is degenerate, if it has more weak components than the plain one, or if it
    is thin or has other labels and yet leads by no more than a few cases could explain.
    """
    model = landscape.model
    cases = len(table.X)
    weak = model.weak_components(table.X, end.labels)
    enough = max(THIN_CASES, THIN_PER_PARAMETER * model.own_parameters(table.X))
    thin = model.family is not None and np.bincount(end.labels, minlength=model.k).min() < enough
    chance = model.chance(table.X) if model.family else 0
    suspect = not end.sound or (plain is not None and weak > plain.weak)
    if plain and model.family and not (suspect or plain.suspect):
        leads = landscape.log_densities(end.fits) - landscape.log_densities(plain.optimum.fits)
        clear = min(chance, CLEAR_LEAD * leads.std() / np.sqrt(cases))
        needs_clear_lead = thin or agreement(end.labels, plain.labels) < ALIKE
        suspect = needs_clear_lead and model.margin(0) < leads.mean() < clear

    merit = end.objective
    criterion = table.recipe.traits.criterion
    if criterion:  # The merit is minus the BIC, to which the ICL adds a term for unsure cases.
        merit = 2 * cases * merit - model.parameters(table.X) * np.log(cases)
        if criterion == "icl":
            merit += 2 * np.log(landscape.closeness(end.fits).max(axis=1)).sum()
    # Many solutions are kept and sent between workers, so their labels take the smallest type.
    small = replace(end, labels=end.labels.astype(np.min_scalar_type(-model.k - 1)))
    return Solution(model, small, float(merit), weak, bool(thin), bool(suspect), chance)
