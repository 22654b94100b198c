"""Whether a pipeline can take sparse input or missing values, found out before the study starts.

Tags say what a step takes, but not what it gives, and many steps have none. So the steps are tried
on a few hundred cases, up to the one that leaves dense or complete values.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from jostle.errors import InputError, raise_if_accident
from jostle.pipeline.study.checks.picking import TRIAL_CASES
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.inputs import Inputs, about_set
from jostle.storage.store import ORIGINAL
from jostle.storage.tables.matrix import is_sparse
from jostle.storage.wording import FEATURES
from jostle.tasks.arrays import Values
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import apply_step, first_input
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.refit import fit_sample
from jostle.tasks.fitting.traits import Traits, traits
from jostle.tasks.fitting.traits.steps import fit_methods, has_posteriors
from jostle.tasks.fitting.traits.structure import class_name
from jostle.tasks.sampling.resampling import Sample


def needs_dense(design: Design, inputs: Inputs, null: Any) -> bool:
    """Whether to make sparse input dense, which is done only for features chosen by name."""
    obstacle = _sparse_obstacle(design, inputs, null) if inputs.is_sparse else None
    if obstacle is None:
        return False
    if inputs.table.asked is not None:
        return True
    cause, remedy = obstacle
    cases, features = inputs.values[ORIGINAL].shape
    raise InputError(
        f"The values of {inputs.table.source} are sparse, and {cause}; {remedy}, name the columns "
        f"to make dense with {FEATURES}, or give all {cases:,} x {features:,} as a dense array."
    )


def _sparse_obstacle(design: Design, inputs: Inputs, null: Any) -> tuple[str, str] | None:
    """What cannot take sparse input, and a way round it."""
    if null:
        return "null data would not be", "omit the null"
    if not design.scheme._takes_sparse:
        return "this scheme would change every cell", "use a bootstrap or a subsample"
    recipe = design.recipe
    step, data = _first_to_refuse(
        recipe, _trial_values(inputs), sparse.issparse, lambda each: each.takes_sparse
    )
    if step is None or (step is recipe.model and _model_takes_sparse(recipe, data)):
        return None
    return (
        f"{class_name(step)} needs dense ones",
        "start the pipeline with a step such as TruncatedSVD (jostle init writes one)",
    )


def _model_takes_sparse(recipe: Recipe, data: Values) -> bool:
    """By the model's tags, or else by a trial fit."""
    if recipe.traits.compiled:
        return False
    if recipe.traits.takes_sparse:
        return True
    try:
        with warnings.catch_warnings(action="ignore"):
            fit, *_ = fit_methods(recipe.fresh_model(0))
            fit(data)
    except Exception as error:
        raise_if_accident(error)
        return False
    return True


def admit_missing(design: Design, inputs: Inputs) -> Design:
    """Refuse missing values, unless the pipeline fills them in or its model takes them."""
    if not any(len(table.missing[0]) for table in inputs.tables.values()):
        return design
    table = inputs.table
    empty = np.bincount(table.missing[1]) == len(table)
    if empty.any():
        raise InputError(
            f"The feature {table.features[empty.argmax()]!r} of {table.source} has no value at "
            f"all; choose other columns with {FEATURES}."
        )
    if design.recipe.traits.takes_codes:
        bare = np.isnan(table.numbers).all(axis=1)
        if bare.any():
            raise InputError(
                f"Every feature is missing for {inputs.cases.some(bare)}, so nothing can place "
                f"{'them' if bare.sum() > 1 else 'it'}; remove those rows."
            )
    if not design.scheme._takes_missing:
        table.refuse_missing("this scheme needs whole cases, so use --missing drop")
    recipe = design.recipe
    step, data = _first_to_refuse(
        recipe, _trial_values(inputs), _has_missing, lambda each: each.takes_missing
    )
    if step is recipe.model and not recipe.takes_missing and _model_takes_missing(recipe, data):
        recipe = replace(recipe, shown_to_take_missing=True)
        design = replace(design, recipe=recipe)
    # The user's labels reach added sets by distance, whatever labels the refits' cases.
    by_distance = (
        inputs.given is not None and len(inputs.tables) > 1 and not recipe.traits.own_metric
    )
    if step is None or (step is recipe.model and recipe.takes_missing and not by_distance):
        return design
    for name, each in inputs.tables.items():
        with about_set(name):
            each.refuse_missing()
    return design


def _model_takes_missing(recipe: Recipe, data: Any) -> bool:
    """Whether a trial fit shows that a model without the tag takes missing values.

    Labels do not show it, since a comparison with NaN gives an answer too. The fit must give finite
    posteriors or a finite objective.
    """
    if recipe.rule != "predict" or traits([recipe.model]).numbers_only:
        return False
    values = np.asarray(data, dtype=np.float64)
    arguments = {k: v for k, v in recipe.fit_arguments.items() if np.size(v) < len(values)}
    components = max(recipe.traits.sizes, default=0) if has_posteriors(recipe.model) else 0
    alone = replace(
        recipe,
        steps=[recipe.model],
        shown_to_take_missing=True,
        fit_arguments=arguments,
        components=components,
    )
    with warnings.catch_warnings(action="ignore"):
        (fit,) = fit_sample(alone, Sample.whole(values), [values], REFERENCE, [0])
    return bool(fit.posteriors or np.isfinite(fit.objective))


def _has_missing(data: Any) -> bool:
    return bool(pd.isna(data.tocsr().data if is_sparse(data) else np.asarray(data)).any())


def _trial_values(inputs: Inputs) -> Values:
    """Cases spread over the table, and from every set one for each feature with missing values."""
    table = inputs.values[ORIGINAL]
    parts = [table[:: max(1, table.shape[0] // TRIAL_CASES)]]
    for name, each in inputs.tables.items():
        cases, features = each.missing
        _, first = np.unique(features, return_index=True)
        parts.append(inputs.values[name][np.unique(cases[first])])
    return sparse.vstack(parts, format="csr") if inputs.is_sparse else np.vstack(parts)


def _first_to_refuse(
    recipe: Recipe,
    values: Values,
    awkward: Callable[[Any], bool],
    declares: Callable[[Traits], bool],
) -> tuple[Estimator | None, Any]:
    """The step that fails on awkward data, or the model if they get that far, and its input.

    The step is None if the data stop being awkward on the way. `awkward` tells whether they still
    are, and `declares` whether a step's traits say that it takes such data.
    """
    data = first_input(recipe, values)
    for step in recipe.fresh_preprocessing(REFERENCE, 0):
        try:
            with warnings.catch_warnings(action="ignore"):
                data = apply_step(step, "fit_transform", data)
        except Exception as error:
            raise_if_accident(error)
            # One that declares that it takes them has failed for another cause, such as so few
            # cases, and the reference fit will tell.
            if declares(traits([step])):
                return None, data
            return step, data
        if not awkward(data):
            return None, data
    return recipe.model, data
