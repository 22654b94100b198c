"""Choose the reference among its starts, and number its clusters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jostle.tasks import status
from jostle.tasks.arrays import NOISE, Ints, Labels, Values, rows_of
from jostle.tasks.fitting.assignment import Assigner
from jostle.tasks.fitting.preprocessing import preprocess
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.refit import Fit, Fitter
from jostle.tasks.sampling.resampling import Sample


def needs_more_starts(first: Fit) -> bool:
    """False once the first start shows that there is no objective to rank by."""
    return first.status == status.FAILED or not np.isnan(first.objective)


def best_start(fits: Sequence[Fit]) -> int:
    """The winning start. Without an objective that is the first, even if it failed."""
    objective = np.array([fit.objective for fit in fits])
    if not status.has_objective(objective):
        return 0
    return int(status.ranking(np.array([fit.status for fit in fits]), objective)[0])


def fit_reference(fit_sample: Fitter, recipe: Recipe, values: Values, starts: int) -> Fit:
    """The best start on all cases, with its clusters numbered by size."""
    whole = Sample.whole(values)
    fits = fit_sample(recipe, whole, [values], REFERENCE, [0])
    if starts > 1 and needs_more_starts(fits[0]):
        fits += fit_sample(recipe, whole, [values], REFERENCE, range(1, starts))
    best = fits[best_start(fits)]
    return replace(best, labels=number_by_size(best.labels)) if best.labels else best


def number_by_size(sets: Sequence[Labels]) -> list[Labels]:
    """Number clusters by falling size in the first set, then by their first case in any."""
    joined = np.concatenate(sets)
    ids, first, codes = np.unique(joined, return_index=True, return_inverse=True)
    sizes = np.bincount(codes[: len(sets[0])], minlength=len(ids))
    order = np.lexsort((first, -sizes))
    order = order[ids[order] != NOISE]
    numbers = np.full(len(ids), NOISE, dtype=np.int32)
    numbers[order] = np.arange(len(order))
    ends = np.cumsum([len(labels) for labels in sets])
    return np.split(numbers[codes], ends[:-1])


def rule_for_labels(recipe: Recipe) -> str:
    """The rule that carries the user's labels to other cases. They have no model to predict."""
    return "nearest" if recipe.rule == "predict" else recipe.rule


def extend_labels(recipe: Recipe, labels: Labels, sets: Sequence[Values]) -> list[Labels]:
    """Carry the user's labels to the added sets."""
    space = preprocess(recipe, Sample.whole(sets[0]), sets, REFERENCE, 0)
    return Assigner(space, rule_for_labels(recipe), recipe)(labels)


def fatal_case(fit_sample: Fitter, recipe: Recipe, values: Values) -> int | None:
    """The one case without which a fit that fails on all cases succeeds, found by halving."""
    every = np.arange(values.shape[0])

    def succeeds_without(rows: Ints) -> bool:
        rest = rows_of(values, np.delete(every, rows))
        (fit,) = fit_sample(recipe, Sample.whole(rest), [rest], REFERENCE, [0])
        return fit.status != status.FAILED

    suspects = every
    while len(suspects) > 1:
        halves = np.array_split(suspects, 2)
        half = next(filter(succeeds_without, halves), None)
        if half is None:
            return None
        suspects = half
    # If leaving out the next case works as well, the cause is the number of cases, not this one.
    return None if succeeds_without((suspects + 1) % len(every)) else int(suspects[0])
