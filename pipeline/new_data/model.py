"""The reference as a fitted pipeline."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from jostle.errors import InputError
from jostle.pipeline.new_data.assigning import reference_numbers
from jostle.pipeline.new_data.columns import StudyColumns
from jostle.pipeline.new_data.fits import Restored, StoredFits
from jostle.tasks.arrays import NOISE, Array, Labels
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import fitted_steps
from jostle.tasks.fitting.traits import traits
from jostle.tasks.fitting.traits.fitted import attributes_by_cluster, keeps_labels
from jostle.tasks.fitting.traits.steps import can_predict


class Renumbered(BaseEstimator):  # type: ignore[misc]
    """A fitted `estimator` whose label i is given as `numbers[i]`. Labels may share a number."""

    def __init__(self, estimator: Estimator, numbers: Labels) -> None:
        self.estimator = estimator
        self.numbers = numbers

    def fit(self, X: Any, y: Any = None) -> None:
        raise InputError("This model is fitted already; fit its `estimator` for a new one.")

    def predict(self, X: Any) -> Labels:
        own = np.asarray(self.estimator.predict(X), dtype=int)
        return np.asarray(self.numbers[np.maximum(own, NOISE)])

    def predict_proba(self, X: Any) -> Array:
        given = self.estimator.predict_proba(X)
        numbers = self.numbers[: given.shape[1]]
        return np.column_stack([given[:, numbers == n].sum(axis=1) for n in np.unique(numbers)])

    def __sklearn_is_fitted__(self) -> bool:
        return True


def reference_model(fits: StoredFits) -> Pipeline:
    """The fitted reference, which takes the user's columns and gives the run's cluster numbers."""
    if fits.run.origin.given:
        raise InputError("The reference is your own labels, so it has no model; use assign.")
    made = fits.reference(with_model=True)
    recipe = fits.recipe
    before = fitted_steps(recipe, fits.values, fits.reference_start)
    by_name = bool(before and recipe.columns)
    last = make_pipeline(*before, _renumbered(fits, made))
    return Pipeline([("columns", StudyColumns(fits.form, by_name)), *last.steps])


def _renumbered(fits: StoredFits, made: Restored) -> Estimator:
    """A copy of the fitted model whose clusters have the reference's numbers."""
    model = copy(made.model)
    model_traits = traits([made.model])
    numbers = reference_numbers(fits, made, max(model_traits.sizes, default=0))
    if keeps_labels(model):
        model.labels_ = fits.as_merged(fits.labels)
    if not can_predict(model):
        return model
    if fits.subject.root.merged or not (model_traits.models or model_traits.keeps_parameters):
        # Its attributes are unmerged, or unknown to jostle, so only its answers can be renumbered.
        return Renumbered(made.model, numbers)
    order = np.argsort(numbers[:-1])  # The last number is that of noise.
    if model_traits.latent:
        return model._in_order(order)
    for name in attributes_by_cluster(model):
        setattr(model, name, getattr(model, name)[order])
    return model
