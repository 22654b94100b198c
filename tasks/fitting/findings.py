"""What a search comes to: the solutions worth listing, the best of them, and the challengers."""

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
    solutions: list[Solution]  # The sound ones from the best down, then the suspects.
    better: bool  # Whether the first is clearly better than the plain reference.
    lead: float  # By how much, in its merit.
    margin: float  # A smaller gain in a sample's objective is a tie.
    searches: int  # Made for the first one's model, with the plain starts as one.
    challengers: list[int]

    def challenger(self, at: int, exact: bool = False) -> Challenger:
        each = self.solutions[at]
        return Challenger(each.model, each.labels, each.weak, each.optimum.fits if exact else None)


def conclude(
    candidates: Sequence[Candidate],
    model: Model,
    plain: Fit | None,
    *,
    selects: bool,
    adopt: bool,
    reselect: bool = False,
) -> Findings | None:
    """`plain` is the reference fit of `model`. The user's labels count as where they lead."""
    if (own := next((each for each in candidates if each.plain.model == model), None)) is None:
        return None
    every = [each for candidate in candidates for each in candidate.solutions()]
    every = [replace(each, plain=each.plain and each.model == model) for each in every]
    merit, sound = own.plain.merit, not own.plain.suspect
    margin = 2 * len(own.plain.labels) * MARGIN if selects else model.margin(merit)
    if plain is not None:
        merit, sound = plain.objective, plain.status != status.DEGENERATE
        every = _with_reference(every, own.plain, plain, margin)
    every.sort(key=lambda each: (each.suspect, -each.merit))
    # A degenerate reference may hold a real group of a few cases, so only a higher one beats it.
    better = not every[0].suspect and every[0].merit > merit + margin
    if not better:  # A tie goes to the plain starts.
        every.sort(key=lambda each: not each.plain)
    best, held = every[0], every[0].model if adopt else model
    fair = [each for each in every if not each.suspect and (reselect or each.model == held)]
    fair = fair if sound or better else []
    # Among thin solutions a sample's objective picks by chance, so only the first of them runs.
    running = [each for each in fair if each is fair[0] or not each.thin][:MOST_CHALLENGERS]
    kept = [each for each in every if not each.suspect][:MOST_LISTED]
    kept += [each for each in every if each.suspect and each.merit > best.merit][:MOST_SUSPECTS]
    marked = {id(each) for each in (best, *kept, *running)}
    listed = [each for each in every if id(each) in marked or each.plain]
    places = [at for at, each in enumerate(listed) if any(each is other for other in running)]
    searches = next(each.searches for each in candidates if each.plain.model == best.model) + 1
    lead = best.merit - merit if better else 0.0
    if best.model.family:
        step = 2 * len(best.labels) if selects else 1
        # Where only chance puts a solution ahead, a fit from it would flatter it on every sample.
        chance = min(best.chance, lead / step / 2) if best.thin and lead > 0 else best.chance
        contested = best.thin or any(_contests(each, best) for each in every)
        margin = max(MARGIN, chance if contested else 0) * (step if reselect else 1)
    return Findings(listed, bool(better), float(lead), margin, searches, places)


def _contests(rival: Solution, best: Solution) -> bool:
    fair = rival.model == best.model and rival.optimum.sound and rival.weak <= best.weak
    close = rival.optimum.objective > best.optimum.objective - best.chance
    return fair and close and status.agreement(rival.labels, best.labels) < ALIKE


def _with_reference(
    every: list[Solution], led_to: Solution, plain: Fit, margin: float
) -> list[Solution]:
    """The reference stands for its solution, unless it stopped well short of that optimum."""

    def is_twin(each: Solution) -> bool:
        same = status.agreement(each.labels, plain.labels[0]) >= status.SAME_SOLUTION
        return same and each.model == led_to.model

    twins = [each for each in every if is_twin(each)]
    own = max(twins, key=lambda each: (not each.suspect, each.merit), default=led_to)
    reached = sum(each.reached for each in twins) + (0 if any(e.plain for e in twins) else 1)
    if not twins or own.suspect or own.merit <= plain.objective + margin:
        own = as_fitted(led_to, plain)
    others = [replace(each, plain=False) for each in every if not is_twin(each)]
    return [*others, replace(own, plain=True, reached=reached)]


def as_fitted(solution: Solution, fit: Fit) -> Solution:
    """With the labels and the objective of a fit of the user's estimator."""
    optimum = solution.optimum
    # Under selection a fit's objective is its merit, which rises by twice the log-likelihood.
    step = 1 if solution.merit == optimum.objective else 2 * len(solution.labels)
    objective = np.array([optimum.objective + (fit.objective - solution.merit) / step])
    optimum = replace(
        optimum, fits=replace(optimum.fits, objective=objective), labels=fit.labels[0]
    )
    return replace(solution, optimum=optimum, merit=float(fit.objective))
