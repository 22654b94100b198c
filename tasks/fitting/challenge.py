"""Challengers: fits of the user's estimator that start from a solution, on any sample."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from jostle.tasks import status
from jostle.tasks.arrays import Labels, Values
from jostle.tasks.engines.fits import Fits
from jostle.tasks.engines.optima import Landscape, Model, as_start, centres
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import Space, on_features, preprocess
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.refit import Fit, Selection, assigner, failure, fit_batch, fit_one
from jostle.tasks.sampling.resampling import Sample


@dataclass(frozen=True)
class Challenger:
    """A solution as a partition, which means the same after any sample's preprocessing."""

    model: Model
    labels: Labels
    weak: int  # Its own tiny or nearly flat components, which a fit may keep.
    fits: Fits | None = None  # Its parameters, for a fit on all cases.


def challenge(
    challengers: Sequence[Challenger],
    recipe: Recipe,
    sample: Sample,
    sets: Sequence[Values],
    number: int,
    which: Sequence[int],
) -> list[Fit]:
    """As `fit_sample`, with challengers in place of starts."""
    recipe, sample, sets = on_features(recipe, sample, sets)
    try:
        space = preprocess(recipe, sample, sets, number, 0)
    except Exception as error:
        return [failure(error)] * len(which)
    assign, fits = assigner(recipe, space), []
    for challenger in (challengers[at] for at in which):
        try:
            fits.append(_fit(challenger, recipe, space, assign))
        except Exception as error:
            fits.append(failure(error))
    return fits


def starting_at(challenger: Challenger, held: Recipe, space: Space, in_batch: bool) -> Estimator:
    """The recipe's model, set to begin at a solution. A batch is given undrawn cases too."""
    model, rows = challenger.model, np.flatnonzero(space.weights)
    points, weights = space.training[rows], space.weights[rows]
    estimator, labels = copy(held.model), challenger.labels.astype(np.int32)
    if model.family == status.LATENT:
        start = {"init": challenger.fits.parameters[0] if challenger.fits else labels[rows]}
    elif challenger.fits is not None:
        start = as_start(model, challenger.fits) | ({"init": None} if held.traits.family else {})
        # With a ridge EM can drift downhill, and must stay where the search stopped.
        start["tol"] = max(held.model.tol, 1e-3) if model.family else 0
    elif model.family is None:
        start = {"init": centres(points, labels[rows], model.k, weights), "n_init": 1}
    elif held.traits.compiled:
        start = dict.fromkeys(["weights_init", "means_init", "precisions_init"])
        start["init"] = labels if in_batch else labels[rows]
    else:
        first_step = Landscape(model, points, weights).climb(labels[rows], max_iter=1)
        start = as_start(model, first_step.fits)
    vars(estimator).update(start, random_state=0)
    return estimator


def _fit(challenger: Challenger, recipe: Recipe, space: Space, assign: Any) -> Fit:
    model, held = challenger.model, recipe.holding(challenger.model)
    estimator = starting_at(challenger, held, space, in_batch=held is recipe)
    if held is recipe and recipe.traits.compiled:
        (fit,) = fit_batch(estimator, recipe, space, [0], assign)
    else:
        fit = fit_one(estimator, held, space, assign)
    if criterion := recipe.traits.criterion:
        rows = np.flatnonzero(space.weights)
        value = getattr(estimator, criterion)(space.training[rows], space.weights[rows])
        selection = Selection(model.k, str(model.family), np.empty(0), np.empty(0, dtype=bool))
        fit = replace(fit, objective=-value, selection=selection)
    if fit.status in (status.OK, status.UNCONVERGED) and _is_suspect(challenger, fit, space):
        return replace(fit, status=status.DEGENERATE, message=status.SUSPECT)
    return fit


def _is_suspect(challenger: Challenger, fit: Fit, space: Space) -> bool:
    """Only distinct cases count. A small component may fall short just by what was drawn of it."""
    weak = partial(challenger.model.weak_components, space.training[space.drawn])
    now = weak(fit.labels[0][space.drawn])
    return now > challenger.weak and now > weak(challenger.labels[space.drawn])
