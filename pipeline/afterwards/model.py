"""The reference as a fitted pipeline, and a mixture's parameters in the table's own units."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from jostle.errors import InputError
from jostle.pipeline.afterwards.assigning import reference_numbers
from jostle.pipeline.afterwards.columns import StudyColumns
from jostle.pipeline.afterwards.fits import Restored, StoredFits
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import NOISE, Array, Floats, Ints, Labels, is_dense, known_quantiles
from jostle.tasks.engines.kernels import families
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import fitted_steps
from jostle.tasks.fitting.traits import traits
from jostle.tasks.statistics.marks import BAND

MOST_FEATURES = 100
_BY_CLUSTER = ("weights_", "means_", "cluster_centers_", "medoid_indices_", "_medoids")
_BY_COVARIANCE = ("covariances_", "precisions_", "precisions_cholesky_")


class Renumbered(BaseEstimator):  # type: ignore[misc]
    """A fitted `estimator` whose label i is given as `numbers[i]`."""

    def __init__(self, estimator: Estimator, numbers: Labels) -> None:
        self.estimator, self.numbers = estimator, numbers

    def fit(self, X: Any, y: Any = None) -> None:
        raise InputError("This model is fitted already; fit its `estimator` for a new one.")

    def predict(self, X: Any) -> Labels:
        own = np.asarray(self.estimator.predict(X), dtype=int)
        return np.asarray(self.numbers[np.maximum(own, NOISE)])

    def predict_proba(self, X: Any) -> Array:
        given = self.estimator.predict_proba(X)
        return np.asarray(given[:, np.argsort(self.numbers[: given.shape[1]])])

    def __sklearn_is_fitted__(self) -> bool:
        return True


def reference_model(fits: StoredFits) -> Pipeline:
    if fits.run.origin.given:
        raise InputError("The reference is your own labels, so it has no model; use assign.")
    made, recipe = fits.reference(with_model=True), fits.recipe
    before = fitted_steps(recipe, fits.values, fits.reference_start)
    by_name = bool(before and recipe.columns)
    last = make_pipeline(*before, _renumbered(fits, made))
    return Pipeline([("columns", StudyColumns(fits.form, by_name)), *last.steps])


def _renumbered(fits: StoredFits, made: Restored) -> Estimator:
    model, able = copy(made.model), traits([made.model])
    numbers = reference_numbers(fits, made, max(able.sizes, default=0))
    if hasattr(model, "labels_"):
        model.labels_ = fits.labels
    if not hasattr(model, "predict"):
        return model
    if not (able.models or able.keeps_parameters):
        return Renumbered(made.model, numbers)
    order = np.argsort(numbers[:-1])
    if able.latent:
        return model._in_order(order)
    own = () if getattr(model, "covariance_type", "tied") == "tied" else _BY_COVARIANCE
    vars(model).update({k: v[order] for k, v in vars(model).items() if k in (*_BY_CLUSTER, *own)})
    return model


def mixture(fits: StoredFits) -> pd.DataFrame:
    stored, able, names = fits.run.evaluation(ORIGINAL), fits.recipe.traits, fits.form.features
    if not (able.models and able.models[0].family) or able.latent or fits.run.origin.given:
        raise InputError(
            "The reference is no Gaussian mixture; describe gives any clusters' values."
        )
    if len(names) > MOST_FEATURES:
        raise InputError(f"The table takes at most {MOST_FEATURES} features; use result.model.")
    made = fits.reference(with_model=True)
    order = np.argsort(reference_numbers(fits, made)[:-1])[: len(stored.clusters)]
    estimate = _in_own_units(fits, made, order)
    whole = not (fits.run.study.resampling.get("features"))
    refits = [
        _in_own_units(fits, each, fit.matches(stored))
        for fit, each in (fits.refits(with_model=True) if whole else ())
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
    """In the order of `_parameters` for each of these components, and NaN for one of -1."""
    model: Any = made.model
    (scale, shift), (k, d) = _way_back(fits.values, made.space.sets[0]), model.means_.shape
    spread = families.from_public(model.covariance_type, model.covariances_, k, d)
    spread = scale.T @ (spread * np.eye(d) if spread.shape[1] < d else spread) @ scale
    upper = spread[:, *np.triu_indices(len(shift))]
    rows = np.c_[model.weights_, model.means_ @ scale + shift, upper]
    return np.where(components[:, None] < 0, np.nan, rows[components]).ravel()


def _way_back(values: Any, points: Any) -> tuple[Floats, Floats]:
    """The matrix and the shift that turn the preprocessed cases into the table's again."""
    if is_dense(values) and (whole := ~np.isnan(values[:5_000]).any(axis=1)).sum() > 2:
        own, seen = values[:5_000][whole], points[:5_000][whole]
        x, z = own - own.mean(axis=0), seen - seen.mean(axis=0)
        ways = [np.linalg.lstsq(z, x)[0]] if len(x) > z.shape[1] + 1 else []
        if x.shape == z.shape:
            ways.insert(0, np.diag((x * z).sum(axis=0) / np.maximum((z * z).sum(axis=0), 1e-300)))
        for scale in ways:
            if (np.abs(z @ scale - x) <= 1e-6 * x.std(axis=0) + 1e-12).all():
                return scale, own.mean(axis=0) - seen.mean(axis=0) @ scale
    raise InputError(
        "The preprocessing is not linear, or drops directions, so the mixture has no parameters in "
        "the table's units; result.model has them in its own."
    )
