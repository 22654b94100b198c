"""The methods that a sweep compares, each as a design for the study's own samples."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from jostle.errors import InputError
from jostle.pipeline.study.checks.admission import admit_missing, needs_dense
from jostle.pipeline.study.checks.awkward import check_width
from jostle.pipeline.study.checks.kinds import with_kinds
from jostle.pipeline.study.checks.picking import with_picked_columns
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.inputs import Inputs
from jostle.pipeline.study.methods import METHODS, Wanted
from jostle.tasks.fitting.estimators import Estimator, locate_parameter, steps_of
from jostle.tasks.fitting.traits.steps import is_same_method, takes_metric
from jostle.tasks.fitting.traits.structure import can_fit, class_name, is_pipeline, named_steps

METHOD = "method"


def is_about_methods(given: Any, values: Sequence[Any], estimator: Estimator) -> bool:
    """Whether a sweep's axis "method" lists methods, and not values of a parameter of that name."""
    try:
        locate_parameter(METHOD, estimator, steps_of(estimator))
    except InputError:
        return True
    known = (each in METHODS if isinstance(each, str) else can_fit(each) for each in values)
    return isinstance(given, Mapping) or (len(values) > 1 and all(known))


def method_name(method: Any) -> str:
    """Its name in `METHODS`, or else its class's."""
    if isinstance(method, str):
        return method
    model = method[-1] if is_pipeline(method) else method
    for name in METHODS:
        with suppress(InputError):  # An extra is missing.
            if is_same_method(model, Wanted(name, (2,)).build()):
                return name
    return class_name(model)


def rival_designs(
    methods: Any, first_k: Sequence[Any], design: Design, inputs: Inputs, nulls: int
) -> dict[str, Design]:
    """A design for each method of a sweep, by its name.

    `methods` lists names, clusterers or pipelines, or maps names of the user's choice to them.
    """
    if design.recipe.traits.criterion:
        raise InputError(
            "A sweep over methods cannot also select a model; give one K, and add --sweep k=2-8."
        )
    named = dict(methods) if isinstance(methods, Mapping) else {method_name(m): m for m in methods}
    if len(named) < len(methods):
        raise InputError('Two methods have one name; name them, as in {"method": {"a": model}}.')
    sizes = tuple(design.recipe.traits.sizes or first_k)
    designs = {}
    for name, method in named.items():
        try:
            designs[str(name)] = design_for(method, sizes, design, inputs, nulls)
        except InputError as error:
            raise InputError(f"With the method {name} of the sweep: {error}") from None
    return designs


def design_for(
    method: Any, sizes: tuple[int, ...], design: Design, inputs: Inputs, nulls: int
) -> Design:
    """Another method in the place of the study's own, on the same cases and samples."""
    whole = is_pipeline(method)
    estimator = method if whole else _after_preprocessing(method, sizes, design)
    study = replace(design.study, estimator=estimator, resampling=design.scheme, search="auto")
    study, table = with_picked_columns(*with_kinds(study, inputs.table))
    if (table.features, list(table.levels)) != (inputs.table.features, list(inputs.table.levels)):
        raise InputError(
            "It would read the table otherwise than the study's own method; name the columns with "
            "--features and --categorical (in read_table)."
        )
    # The study's own steps already begin with any imputer.
    seen = replace(inputs, given=None, missing=inputs.missing if whole else None)
    made = Design.of(study, seen, design.keeps_posteriors)
    if made.recipe.traits.criterion:
        raise InputError("It selects among models; give it one K, and sweep k.")
    if needs_dense(made, inputs, nulls):
        raise InputError("It needs dense values; make it the study's own method.")
    check_width(made.recipe.traits, len(table), len(table.features))
    made = admit_missing(made, seen)
    return replace(made, study=replace(made.study, search=design.study.search))


def _after_preprocessing(method: Any, sizes: tuple[int, ...], design: Design) -> Estimator:
    """A pipeline of the study's own preprocessing and this method, a name or a clusterer."""
    *before, own = design.recipe.steps
    if isinstance(method, str):
        if method not in METHODS:
            raise InputError(f"There is none of that name; choose among {', '.join(METHODS)}.")
        method = own if method == method_name(own) else Wanted(method, sizes).build()
    elif not can_fit(method):
        raise InputError(f"Give a name, a clusterer or a pipeline, not {method!r}.")
    if design.recipe.distances and not before and takes_metric(method):
        method = clone(method).set_params(metric="precomputed")
    # The steps keep the user's names, by which a sweep may refer to their parameters.
    titles = [title for title, _ in named_steps(design.study.estimator)]
    if len(titles) == len(design.recipe.steps):
        return Pipeline(list(zip(titles, [*before, method], strict=True)))
    return make_pipeline(*before, method)
