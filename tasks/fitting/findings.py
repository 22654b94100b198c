"""The outcome of a search: the solutions worth listing, the best of them, and the challengers.

A solution is suspect, and is listed but never adopted or used, if any of these holds:

- It is degenerate.
- It has more weak components than the plain starts' solution. A component is weak with under 5
  distinct cases, or under 2(d + 1) if it has axes of its own, or if in some direction its variance
  is under 1e-6 of the pooled one.
- It is a mixture's, is another partition than the plain one, and leads it by no more than chance
  can give. Another partition means under 90% agreement, or any if a component is *thin*, with under
  20 cases or under two for each of its parameters. The lead must then reach 3 standard errors of
  the cases' differences in log density, or c sqrt(p) in log-likelihood. Here p counts a
  component's own parameters, and c is 7 if it has its own axes, 3 if only its own spread, and
  otherwise 1.5.

The last rule is why jostle does not always return the highest likelihood. On the wine data, and on
simulated groups that overlap, the highest optima agree less with the true groups than the plain one
does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jostle.tasks import status
from jostle.tasks.engines.optima import MARGIN, Model
from jostle.tasks.fitting.challenge import Challenger
from jostle.tasks.fitting.refit import Fit
from jostle.tasks.fitting.search import ALIKE, Candidate, Solution

MOST_LISTED = 8
MOST_SUSPECTS = 3
MOST_CHALLENGERS = 3


@dataclass(frozen=True)
class Findings:
    """What a search found. "Plain" means what the ordinary starts reached without it."""

    solutions: list[Solution]  # The sound ones from the best down, then the suspects.
    better: bool  # Whether the first is clearly better than the plain reference.
    lead: float  # By how much, in its merit.
    margin: float  # A smaller gain in a sample's objective is a tie.
    searches: int  # Made for the first one's model, with the plain starts as one.
    challengers: list[int]  # The places in `solutions` of those to start each sample from.

    def challenger(self, at: int, exact: bool = False) -> Challenger:
        """One solution as a challenger. With `exact`, it has the parameters as well as labels."""
        solution = self.solutions[at]
        fits = solution.optimum.fits if exact else None
        return Challenger(solution.model, solution.labels, solution.weak, fits)


def conclude(
    candidates: Sequence[Candidate],
    model: Model,
    plain: Fit | None,
    *,
    selects: bool,
    adopt: bool,
    reselect: bool = False,
) -> Findings | None:
    """Rank the solutions of a search, and compare the best with the plain reference.

    `plain` is the reference fit of `model`. It is None if the reference is the user's labels, and
    the optimum that those lead to then stands for them. `selects` says that a criterion ranks the
    solutions, `adopt` that the best may replace the reference, and `reselect` that each sample
    selects its own model. Returns None if `model` could not be searched.
    """
    own = next((each for each in candidates if each.plain.model == model), None)
    if own is None:
        return None
    solutions = [each for candidate in candidates for each in candidate.solutions()]
    # Every model has a plain solution, but only that of `model` is the reference.
    solutions = [replace(each, plain=each.plain and each.model == model) for each in solutions]
    merit = own.plain.merit
    sound = not own.plain.suspect
    # A criterion is twice the sum over the cases, where MARGIN is for their mean.
    margin = 2 * len(own.plain.labels) * MARGIN if selects else model.margin(merit)
    if plain is not None:
        merit = plain.objective
        sound = plain.status != status.DEGENERATE
        solutions = _with_reference(solutions, own.plain, plain, margin)

    solutions.sort(key=lambda each: (each.suspect, -each.merit))
    # A degenerate reference may hold a real group of a few cases, so only a higher one beats it.
    better = not solutions[0].suspect and solutions[0].merit > merit + margin
    if not better:  # A tie goes to the plain starts.
        solutions.sort(key=lambda each: not each.plain)
    best = solutions[0]
    lead = best.merit - merit if better else 0.0

    challengers = []
    if sound or better:
        refitted = best.model if adopt else model
        challengers = _challengers(solutions, None if reselect else refitted)
    listed = _worth_listing(solutions, challengers)
    places = [at for at, each in enumerate(listed) if _is_among(each, challengers)]
    searches = next(each.searches for each in candidates if each.plain.model == best.model) + 1
    if best.model.family:
        margin = _mixture_margin(solutions, lead, selects, reselect)
    return Findings(listed, bool(better), float(lead), margin, searches, places)


def _challengers(ranked: list[Solution], model: Model | None) -> list[Solution]:
    """The leading sound solutions of the model that the samples fit, or of any if it is None."""
    fair = [each for each in ranked if not each.suspect and (model is None or each.model == model)]
    # Among thin solutions a sample's objective picks by chance, so one runs only if it leads.
    return [each for each in fair if each is fair[0] or not each.thin][:MOST_CHALLENGERS]


def _worth_listing(ranked: list[Solution], challengers: list[Solution]) -> list[Solution]:
    """The leading solutions, suspects that seem better still, the challengers and the plain one."""
    best = ranked[0]
    sound = [each for each in ranked if not each.suspect]
    suspects = [each for each in ranked if each.suspect and each.merit > best.merit]
    kept = [best, *sound[:MOST_LISTED], *suspects[:MOST_SUSPECTS], *challengers]
    return [each for each in ranked if each.plain or _is_among(each, kept)]


def _is_among(solution: Solution, others: list[Solution]) -> bool:
    """By identity, since solutions hold arrays and so cannot be compared with `in`."""
    return any(solution is other for other in others)


def _mixture_margin(ranked: list[Solution], lead: float, selects: bool, reselect: bool) -> float:
    """The gain in a sample's objective by which a challenger must beat the sample's own starts."""
    best = ranked[0]
    # The merit that one unit of a case's mean log-likelihood is worth.
    unit = 2 * len(best.labels) if selects else 1
    chance = best.chance
    if best.thin and lead > 0:
        chance = min(chance, lead / unit / 2)
    # Where only chance puts a solution ahead, a fit from it would flatter it on every sample.
    contested = best.thin or any(_contests(each, best) for each in ranked)
    margin = max(MARGIN, chance) if contested else MARGIN
    return margin * unit if reselect else margin


def _contests(rival: Solution, best: Solution) -> bool:
    """Whether a sound solution with other labels is behind the best by less than chance gives."""
    fair = rival.model == best.model and rival.optimum.sound and rival.weak <= best.weak
    close = rival.optimum.objective > best.optimum.objective - best.chance
    return fair and close and status.agreement(rival.labels, best.labels) < ALIKE


def _with_reference(
    solutions: list[Solution], led_to: Solution, plain: Fit, margin: float
) -> list[Solution]:
    """The solutions, with those that have the reference's labels merged into one plain solution.

    That one has the labels and objective of the reference fit `plain`, unless the fit stopped well
    short of a sound optimum with the same labels. `led_to` is the optimum that the fit leads to.
    """

    def is_twin(solution: Solution) -> bool:
        same = status.agreement(solution.labels, plain.labels[0]) >= status.SAME_SOLUTION
        return same and solution.model == led_to.model

    twins = [each for each in solutions if is_twin(each)]
    merged = max(twins, key=lambda each: (not each.suspect, each.merit), default=led_to)
    reached = sum(each.reached for each in twins)
    if not any(each.plain for each in twins):  # The plain starts have not been counted yet.
        reached += 1
    if not twins or merged.suspect or merged.merit <= plain.objective + margin:
        merged = as_fitted(led_to, plain)
    others = [replace(each, plain=False) for each in solutions if not is_twin(each)]
    return [*others, replace(merged, plain=True, reached=reached)]


def as_fitted(solution: Solution, fit: Fit) -> Solution:
    """The solution with the labels and the objective of a fit of the user's estimator."""
    optimum = solution.optimum
    # Under selection a fit's objective is its merit, which rises by twice the log-likelihood.
    unit = 1 if solution.merit == optimum.objective else 2 * len(solution.labels)
    objective = np.array([optimum.objective + (fit.objective - solution.merit) / unit])
    fits = replace(optimum.fits, objective=objective)
    optimum = replace(optimum, fits=fits, labels=fit.labels[0])
    return replace(solution, optimum=optimum, merit=float(fit.objective))
