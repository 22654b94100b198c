"""The parameters of a mixture or of latent classes, in the table's units, with their bands."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.new_data.assigning import reference_numbers
from jostle.pipeline.new_data.fits import Restored, StoredFits
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats, Ints, is_dense, known_quantiles
from jostle.tasks.engines.kernels import families
from jostle.tasks.fitting.traits.steps import is_simple_imputer, is_transform
from jostle.tasks.statistics.marks import BAND

MOST_FEATURES = 100
Parameters = tuple[pd.DataFrame, Callable[[Restored], Floats]]
"""The name of each, and what gives their (component, parameter) values in a fit."""


def mixture(fits: StoredFits) -> pd.DataFrame:
    """The reference's parameters, with their bands over the refits."""
    stored = fits.run.evaluation(ORIGINAL)
    pipeline_traits = fits.recipe.traits
    if not (pipeline_traits.models and pipeline_traits.models[0].family) or fits.run.origin.given:
        raise InputError(
            "The reference is no Gaussian mixture or latent class model; describe gives any "
            "clusters' values."
        )
    made = fits.reference(with_model=True)
    names, values_of = _of_classes(fits, made) if pipeline_traits.latent else _of_gaussians(fits)
    order = np.argsort(reference_numbers(fits, made)[:-1])[: len(stored.clusters)]

    def of_components(fit: Restored, components: Ints) -> Floats:
        """Component -1 gets NaN."""
        return np.where(components[:, None] < 0, np.nan, values_of(fit)[components]).ravel()

    estimate = of_components(made, order)
    # A refit on only some of the features has no parameters for the others.
    all_features = not fits.run.study.resampling.get("features")
    refits = [
        of_components(each, fit.matches(stored))
        for fit, each in (fits.refits(with_model=True) if all_features else ())
    ]
    bands = known_quantiles(np.array(refits or [np.nan * estimate]), BAND)
    table = pd.concat([names] * len(stored.clusters), ignore_index=True)
    table.insert(0, "cluster", np.repeat(stored.clusters, len(names)))
    return table.assign(estimate=estimate, band_low=bands[:, 0], band_high=bands[:, 1])


def _of_classes(fits: StoredFits, reference: Restored) -> Parameters:
    """Shares, the probabilities of each item's levels, and other features' means and variances."""
    steps = fits.recipe.steps[:-1]
    if not all(is_transform(step) or is_simple_imputer(step) for step in steps):
        raise InputError(
            "The preprocessing changes the features, so the classes have no parameters in the "
            "table's units; result.model has them in its own."
        )
    form = fits.form
    titles = dict(zip(form.features, form.features, strict=True))
    for step in filter(is_transform, steps):
        titles |= {name: f"{step.kind}({titles[name]})" for name in step.columns or titles}
    model: Any = reference.model
    rows: list[tuple[str, str | None, str | None]] = [("weight", None, None)]
    for name, codes in zip(compress(form.features, model.categorical_), model.levels_, strict=True):
        spelt = [form.levels[name][int(c)] if name in form.levels else f"{c:g}" for c in codes]
        rows += [("probability", name, level) for level in spelt]
    numbers = list(compress(titles.values(), ~model.categorical_))
    rows += [(kind, name, None) for kind in ("mean", "variance") for name in numbers]

    def values_of(made: Restored) -> Floats:
        own: Any = made.model
        # A level that a sample lacks has no chance in it.
        items = zip(own.probabilities_, own.levels_, model.levels_, strict=True)
        chances = [each @ (seen[:, None] == every) for each, seen, every in items]
        return np.column_stack([own.weights_, *chances, own.means_, own.variances_])

    names = pd.DataFrame(rows, columns=["parameter", "feature", "level"])
    return names.assign(other=None), values_of


def _of_gaussians(fits: StoredFits) -> Parameters:
    names = fits.form.features
    if len(names) > MOST_FEATURES:
        raise InputError(f"The table takes at most {MOST_FEATURES} features; use result.model.")
    rows = pd.DataFrame(list(_parameters(names)), columns=["parameter", "feature", "other"])
    return rows, partial(_in_own_units, fits)


def _parameters(names: tuple[str, ...]) -> Iterator[tuple[str, str | None, str | None]]:
    yield "weight", None, None
    yield from (("mean", name, None) for name in names)
    for first, second in zip(*np.triu_indices(len(names)), strict=True):
        yield "covariance", names[first], names[second]


def _in_own_units(fits: StoredFits, made: Restored) -> Floats:
    """(component, parameter), in the order of `_parameters`."""
    model: Any = made.model
    scale, shift = _way_back(fits.values, made.space.sets[0])
    k, d = model.means_.shape
    spread = families.from_public(model.covariance_type, model.covariances_, k, d)
    if spread.shape[1] < d:  # A diagonal family holds only its variances.
        spread = spread * np.eye(d)
    spread = scale.T @ spread @ scale
    upper = spread[:, *np.triu_indices(len(shift))]
    return np.column_stack([model.weights_, model.means_ @ scale + shift, upper])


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
