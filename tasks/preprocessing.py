"""Fit the preprocessing on one sample, and carry every case into its space."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jostle.tasks.arrays import Floats, Ints, Labels
from jostle.tasks.estimators import Estimator
from jostle.tasks.recipe import Recipe
from jostle.tasks.resampling import Sample
from jostle.tasks.scaling import centre_and_scale, standardised

# UMAP's parallel kernels can abort the process if two threads enter them.
_UMAP_LOCK = threading.Lock()


@dataclass(frozen=True)
class Space:
    """One sample after preprocessing."""

    training: Floats
    """(case, coordinate). Rows of weight 0 are to be ignored."""
    weights: Labels
    drawn: Ints
    """The cases that the fit sees as themselves."""
    sets: list[Floats]
    """Each evaluation set's (case, coordinate), with the input table first."""


def preprocess(
    recipe: Recipe, sample: Sample, sets: Sequence[Floats], number: int, start: int
) -> Space:
    """Fit the steps on the rows of sample `number`, repeats included, and transform all others."""
    if recipe.only_standardises:
        return _standardise(sample, sets)
    steps = recipe.fresh_preprocessing(number, start)
    with _UMAP_LOCK if recipe.uses_umap else nullcontext():
        rows = np.repeat(np.arange(len(sample.weights)), sample.weights)
        fitted = _through(recipe, steps, "fit_transform", sample.values.take(rows, axis=0))
        # A row of weight 0 borrows a neighbour's coordinates until its own are known.
        first_copy = np.minimum(np.cumsum(sample.weights) - sample.weights, len(rows) - 1)
        training = fitted.take(first_copy, axis=0)
        original = training if sample.weights is sample.draws else training.copy()
        if len(undrawn := np.flatnonzero(sample.draws == 0)):
            original[undrawn] = _through(recipe, steps, "transform", sets[0].take(undrawn, axis=0))
        added = [_through(recipe, steps, "transform", values.copy()) for values in sets[1:]]
    return Space(training, sample.weights, np.flatnonzero(sample.draws), [original, *added])


def _standardise(sample: Sample, sets: Sequence[Floats]) -> Space:
    centre, scale = centre_and_scale(sample.values, sample.weights)
    training, *added = (standardised(each, centre, scale) for each in (sample.values, *sets[1:]))
    original = training
    if sample.weights is not sample.draws:
        original = standardised(sets[0], centre, scale)
    for values in (scale, training, *added):
        _check_finite(values)
    return Space(training, sample.weights, np.flatnonzero(sample.draws), [original, *added])


def _through(recipe: Recipe, steps: Sequence[Estimator], method: str, values: Floats) -> Floats:
    """Pass `values`, which the steps may overwrite, through one method of each."""
    data: Any = values
    if recipe.columns is not None and steps:
        data = pd.DataFrame(values, columns=list(recipe.columns), copy=False)
    for step in steps:
        if hasattr(step, method):
            data = getattr(step, method)(data)
        else:
            data = step.fit(data).transform(data)
    out = np.ascontiguousarray(
        data.toarray() if hasattr(data, "toarray") else data, dtype=np.float64
    )
    _check_finite(out)
    return out


def _check_finite(values: Floats) -> None:
    if not np.isfinite(values).all():
        raise ValueError("preprocessing gave values that are not finite")
