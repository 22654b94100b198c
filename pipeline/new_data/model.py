"""The reference as a fitted pipeline, and a mixture's parameters in the table's own units."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from jostle.errors import InputError
from jostle.pipeline.new_data.assigning import reference_numbers
from jostle.pipeline.new_data.columns import StudyColumns
from jostle.pipeline.new_data.fits import Restored, StoredFits
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import NOISE, Array, Floats, Ints, Labels, is_dense, known_quantiles
from jostle.tasks.engines.kernels import families
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import fitted_steps
from jostle.tasks.fitting.traits import traits
from jostle.tasks.fitting.traits.fitted import attributes_by_cluster, keeps_labels
from jostle.tasks.fitting.traits.steps import can_predict
from jostle.tasks.statistics.marks import BAND

MOST_FEATURES = 100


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


def mixture(fits: StoredFits) -> pd.DataFrame:
    """The reference mixture's weights, means and covariances, with their bands over the refits."""
    stored = fits.run.evaluation(ORIGINAL)
    names = fits.form.features
    models = fits.recipe.traits.models
    is_gaussian = models and models[0].family and not fits.recipe.traits.latent
    if not is_gaussian or fits.run.origin.given:
        raise InputError(
            "The reference is no Gaussian mixture; describe gives any clusters' values."
        )
    if len(names) > MOST_FEATURES:
        raise InputError(f"The table takes at most {MOST_FEATURES} features; use result.model.")
    made = fits.reference(with_model=True)
    order = np.argsort(reference_numbers(fits, made)[:-1])[: len(stored.clusters)]
    estimate = _in_own_units(fits, made, order)
    # A refit on only some of the features has no parameters for the others.
    all_features = not fits.run.study.resampling.get("features")
    refits = [
        _in_own_units(fits, each, fit.matches(stored))
        for fit, each in (fits.refits(with_model=True) if all_features else ())
    ]
    bands = known_quantiles(np.array(refits or [np.nan * estimate]), BAND)
    rows = [(cluster, *each) for cluster in stored.clusters for each in _parameters(names)]
    table = pd.DataFrame(rows, columns=["cluster", "parameter", "feature", "other"])
    return table.assign(estimate=estimate, band_low=bands[:, 0], band_high=bands[:, 1])


def _parameters(names: tuple[str, ...]) -> Iterator[tuple[str, str | None, str | None]]:
    yield "weight", None, None
    yield from (("mean", name, None) for name in names)
    for first, second in zip(*np.triu_indices(len(names)), strict=True):
        yield "covariance", names[first], names[second]


def _in_own_units(fits: StoredFits, made: Restored, components: Ints) -> Floats:
    """These components' parameters, in the order of `_parameters`. Component -1 gets NaN."""
    model: Any = made.model
    scale, shift = _way_back(fits.values, made.space.sets[0])
    k, d = model.means_.shape
    spread = families.from_public(model.covariance_type, model.covariances_, k, d)
    if spread.shape[1] < d:  # A diagonal family holds only its variances.
        spread = spread * np.eye(d)
    spread = scale.T @ spread @ scale
    upper = spread[:, *np.triu_indices(len(shift))]
    rows = np.c_[model.weights_, model.means_ @ scale + shift, upper]
    return np.where(components[:, None] < 0, np.nan, rows[components]).ravel()


def _way_back(values: Any, points: Any) -> tuple[Floats, Floats]:
    """The matrix and the shift that turn the preprocessed cases into the table's again."""
    complete = np.empty(0, dtype=np.int64)
    if is_dense(values):
        complete = np.flatnonzero(~np.isnan(values[:5_000]).any(axis=1))
    if len(complete) > 2:
        own = values[complete]
        seen = points[complete]
        x = own - own.mean(axis=0)
        z = seen - seen.mean(axis=0)
        # A factor for each feature is tried first, and then any linear map that the cases can fix.
        ways = []
        if x.shape == z.shape:
            ways.append(np.diag((x * z).sum(axis=0) / np.maximum((z * z).sum(axis=0), 1e-300)))
        if len(x) > z.shape[1] + 1:
            ways.append(np.linalg.lstsq(z, x)[0])
        for scale in ways:
            if (np.abs(z @ scale - x) <= 1e-6 * x.std(axis=0) + 1e-12).all():
                return scale, own.mean(axis=0) - seen.mean(axis=0) @ scale
    raise InputError(
        "The preprocessing is not linear, or drops directions, so the mixture has no parameters in "
        "the table's units; result.model has them in its own."
    )
