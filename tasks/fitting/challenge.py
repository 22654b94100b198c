"""Challengers: fits of the user's estimator that start from a solution, on any sample.

Challengers lie in a cube of their own, and never enter the variance components, whose starts must
stay independent. Their preprocessing is fitted again. One that gains a weak component among the
sample's distinct cases is degenerate.

A sample's best-known fit is its best start, unless a sound challenger clearly beats that: by 1e-4
in mean log-likelihood, or by that share of the inertia. If the best solution is thin, or another
partition comes within chance of it, the challenger must lead by more than chance too, since it
would otherwise flatter the solution that it came from. A sample is missed if its best-known fit is
another solution than its best start.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jostle.tasks import status
from jostle.tasks.arrays import Labels, Values
from jostle.tasks.engines.fits import Fits
from jostle.tasks.engines.optima import Landscape, Model, as_start, centres
from jostle.tasks.fitting.assignment import Assigner
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import Space, on_features, preprocess
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.refit import Fit, Selection, assigner, failure, fit_batch, fit_one
from jostle.tasks.sampling.resampling import Sample


@dataclass(frozen=True)
class Challenger:
    """A solution to start fits from. It is kept as labels, which hold under any preprocessing."""

    model: Model
    labels: Labels
    weak: int  # How many of its components are tiny or nearly flat. A fit may have as many.
    fits: Fits | None = None  # Its parameters, for a fit on all cases.


def challenge(
    challengers: Sequence[Challenger],
    recipe: Recipe,
    sample: Sample,
    sets: Sequence[Values],
    number: int,
    which: Sequence[int],
) -> list[Fit]:
    """Fit sample `number` from each challenger in `which`, as `fit_sample` does from seeds."""
    recipe, sample, sets = on_features(recipe, sample, sets)
    try:
        space = preprocess(recipe, sample, sets, number, 0)
    except Exception as error:
        return [failure(error)] * len(which)
    assign = assigner(recipe, space)
    fits = []
    for at in which:
        challenger = challengers[at]
        try:
            fits.append(_fit(challenger, recipe, space, assign))
        except Exception as error:
            fits.append(failure(error))
    return fits


def starting_at(challenger: Challenger, held: Recipe, space: Space, in_batch: bool) -> Estimator:
    """A copy of the recipe's model that is set to begin at the challenger's solution.

    `held` is a recipe without model selection. With `in_batch` the model is for `fit_batch`, which
    passes it every case of the table. Otherwise it will see only the cases that have weight.
    """
    model = challenger.model
    rows = np.flatnonzero(space.weights)
    points = space.training[rows]
    weights = space.weights[rows]
    labels = challenger.labels.astype(np.int32)
    if model.family == status.LATENT:
        start = {"init": challenger.fits.parameters[0] if challenger.fits else labels[rows]}
    elif challenger.fits is not None and model.family is None:
        # Its centres may be in the search's own coordinates, and its labels give them again.
        start = {"init": centres(points, labels[rows], model.k, weights), "n_init": 1, "tol": 0}
    elif challenger.fits is not None:
        start = as_start(model, challenger.fits)
        if held.traits.family:  # jostle's mixture may hold labels to start from, which must go.
            start["init"] = None
        # With a ridge EM can drift downhill, and must stay where the search stopped.
        start["tol"] = max(held.model.tol, 1e-3)
    elif model.family is None:
        start = {"init": centres(points, labels[rows], model.k, weights), "n_init": 1}
    elif held.traits.compiled:
        start = dict.fromkeys(["weights_init", "means_init", "precisions_init"])
        start["init"] = labels if in_batch else labels[rows]
    else:
        # scikit-learn's mixture cannot start from labels, so they are turned into parameters.
        first_step = Landscape(model, points, weights).climb(labels[rows], max_iter=1)
        start = as_start(model, first_step.fits)
    estimator = copy(held.model)
    vars(estimator).update(start, random_state=0)
    return estimator


def _fit(challenger: Challenger, recipe: Recipe, space: Space, assign: Assigner | None) -> Fit:
    """One challenger's fit to one sample."""
    model = challenger.model
    held = recipe.holding(model)
    estimator = starting_at(challenger, held, space, in_batch=held is recipe)
    if held is recipe and recipe.traits.compiled:
        (fit,) = fit_batch(estimator, recipe, space, [0], assign)
    else:
        fit = fit_one(estimator, held, space, assign)
    criterion = recipe.traits.criterion
    if criterion:
        # The starts that it competes with have minus the criterion as their objective.
        rows = np.flatnonzero(space.weights)
        value = getattr(estimator, criterion)(space.training[rows], space.weights[rows])
        selection = Selection(model.k, str(model.family), np.empty(0), np.empty(0, dtype=bool))
        fit = replace(fit, objective=-value, selection=selection)
    if fit.status in (status.OK, status.UNCONVERGED) and _is_suspect(challenger, fit, space):
        return replace(fit, status=status.DEGENERATE, message=status.SUSPECT)
    return fit


def _is_suspect(challenger: Challenger, fit: Fit, space: Space) -> bool:
    """Whether the fit has more tiny or nearly flat components than its challenger explains.

    Only distinct cases count. A small component may be weak just because few of its cases were
    drawn, so the fit must also have more than the challenger's labels have on the drawn cases.
    """
    count_weak = partial(challenger.model.weak_components, space.training[space.drawn])
    weak = count_weak(fit.labels[0][space.drawn])
    return weak > challenger.weak and weak > count_weak(challenger.labels[space.drawn])
