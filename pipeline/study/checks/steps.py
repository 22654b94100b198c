"""Hold the steps before the model against the table: their columns, domains and sizes."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from jostle.errors import InputError, one_of, whole_number
from jostle.pipeline.study.inputs import Inputs, about_set
from jostle.storage.store import ORIGINAL
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.ids import places
from jostle.storage.wording import some
from jostle.tasks.arrays import Values, is_dense
from jostle.tasks.engines.transforms import KINDS, OutsideDomain, Transform
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.traits.steps import (
    is_simple_imputer,
    is_transform,
    keeps_columns,
    option_of,
)
from jostle.tasks.sampling.resampling import CaseResampling, Resampling

TRIAL_SAMPLES = 5


def name_columns(steps: Sequence[Estimator], inputs: Inputs) -> None:
    """Give each transform its features' own names, in the table's order."""
    table = inputs.table
    amounts = [name for name in table.features if name not in inputs.levels]
    for step in (each for each in takewhile(keeps_columns, steps) if is_transform(each)):
        one_of("A transform", step.kind, tuple(KINDS))
        if step.columns is None:
            step.columns = amounts if inputs.levels else None
            continue
        asked = [step.columns] if isinstance(step.columns, str | int) else step.columns
        named = {name for each in asked for name in features_meant(each, table)}
        coded = sorted(named & inputs.levels.keys())
        if coded:
            raise InputError(
                f"The transform {step.kind} takes amounts, and {coded[0]!r} is a category; leave "
                "it out of the transform."
            )
        step.columns = [name for name in amounts if name in named]


def features_meant(column: str | int, table: Cohort) -> list[str]:
    """By a place, a name, or a name in which * stands for any text."""
    if not isinstance(column, str):
        meant = list(table.features[column : column + 1]) if column >= 0 else []
    else:
        meant = [name for name in table.content.matching(column) if name in table.chosen]
    if not meant:
        raise InputError(
            f"{column!r} is not among the features ({some(table.features)}); name one of those."
        )
    return meant


def check_steps(recipe: Recipe, scheme: Resampling, inputs: Inputs) -> None:
    """Refuse what would make a step fail on the table, on an added set or in the samples."""
    _check_sizes(recipe.steps[:-1], *inputs.values[ORIGINAL].shape)
    if not _first_transforms(recipe):
        return
    for name, table in inputs.tables.items():
        with about_set(name):
            check_cells(recipe, table, inputs.values[name])
    if isinstance(scheme, CaseResampling):
        return
    sampler = scheme._sampler(inputs.values[ORIGINAL], inputs.frame)
    for seed in range(TRIAL_SAMPLES):
        try:
            first_transformed(recipe, sampler(np.random.default_rng(seed)).values)
        except OutsideDomain as error:
            raise InputError(
                f"{error}, and this scheme makes such values; use a bootstrap or a subsample, or "
                "transform the table beforehand."
            ) from None


def check_cells(recipe: Recipe, table: Cohort, values: Values) -> None:
    """Refuse a value outside the domain of a transform, and name its cell."""
    try:
        first_transformed(recipe, values)
    except OutsideDomain as error:
        where = places(table.content, table.rows[[error.case]], table.naming)
        if error.feature is None:
            raise InputError(f"{error} in {where}; remove such rows.") from None
        raise InputError(
            f"{error}, which {table.features[error.feature]!r} has in {where}; "
            f"{KINDS[error.kind].remedy}, or name the features to transform."
        ) from None


def has_domain(recipe: Recipe) -> bool:
    """Whether a transform refuses some values."""
    return any(KINDS[step.kind].takes for step in _first_transforms(recipe))


def _first_transforms(recipe: Recipe) -> list[Transform]:
    """Those that get the table's own values, or what another transform made of them."""
    steps = (
        each for each in recipe.fresh_preprocessing(REFERENCE, 0) if not is_simple_imputer(each)
    )
    return list(takewhile(is_transform, steps))


def first_transformed(recipe: Recipe, values: Values) -> Values:
    """The values after the transforms with which the recipe begins."""
    for step in _first_transforms(recipe):
        if KINDS[step.kind].across and is_dense(values):
            values = np.where(np.isnan(values), 1, values)  # Missing values have their own check.
        values = step.fit_transform(values)
    return values


def _check_sizes(steps: Sequence[Estimator], cases: int, features: int) -> None:
    for step in steps:
        if option_of(step) == "top_features":
            kept = whole_number("The number of top features", step.n_features, 1, 10**9)
            features = min(features, kept)
        elif option_of(step) == "pca" and isinstance(step.n_components, int):
            if step.n_components > min(cases, features):
                raise InputError(
                    f"{cases:,} cases with {features:,} features have no {step.n_components:,} "
                    f"principal components; ask for at most {min(cases, features):,}."
                )
            return
        elif not keeps_columns(step):
            return
