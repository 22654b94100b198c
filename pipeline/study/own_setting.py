"""The study's own setting in a sweep.

It is fitted like any other. So a swept parameter for which the user gave no value takes a swept
one, and no setting runs that was not asked for.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sklearn.base import clone

from jostle.errors import InputError
from jostle.pipeline.study.preprocessing import (
    NONE,
    pipeline_with,
    swept_options,
    value_in,
    value_of,
)
from jostle.pipeline.study.rivals import METHOD, is_about_methods
from jostle.pipeline.study.sweep import parse_axes
from jostle.storage.store.description import Description, differences, value_name
from jostle.storage.store.own_code import short_name
from jostle.storage.store.root import Root
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.fitting.estimators import Estimator, locate_parameter, steps_of
from jostle.tasks.fitting.traits import traits
from jostle.tasks.fitting.traits.steps import parameter_default

Sweep = Mapping[str, Any]
_ABSENT = object()


def places_of(titles: Collection[str], estimator: Estimator) -> dict[str, tuple[int, str]]:
    """The step and the parameter that each title means, for those that the estimator has."""
    steps = steps_of(estimator)
    model_traits = traits(steps[-1:])
    # A sweep speaks of the mixture that is selected, and not of what selects it.
    selects_mixture = model_traits.criterion and not model_traits.latent
    swept_steps = [*steps[:-1], GaussianMixture()] if selects_mixture else steps
    places = {}
    for title in titles:
        with suppress(InputError):
            at, name = locate_parameter(title, estimator, swept_steps)
            if selects_mixture and (at, name) == (len(steps) - 1, "covariance_type"):
                name = "covariance_types"
            parameters = steps[at].get_params()
            if name in parameters:
                places[title] = at, name
    return places


def not_at_defaults(estimator: Estimator, sweep: Sweep) -> set[str]:
    """The swept parameters that a study in Python gives. It always names its method."""
    steps = steps_of(estimator)
    places = _swept_places(estimator, sweep)
    given = {METHOD} & sweep.keys() - places.keys()
    given |= {title for title in swept_options(sweep, estimator) if value_of(steps, title) != NONE}
    for title, (at, name) in places.items():
        value = steps[at].get_params()[name]
        if value_name(value) != value_name(parameter_default(steps[at], name)):
            given.add(title)
    return given


def at_own_setting(
    estimator: Estimator, sweep: Sweep, given: Collection[str], recorded: Root | None
) -> Estimator:
    """A copy in which each swept parameter that is not `given` has its first swept value.

    A study that goes on from the root `recorded` has its value there instead.
    """
    if recorded is not None and recorded.study is None:
        return estimator  # Nothing tells what it began with, so it stays as it was written.
    estimator = clone(estimator)
    axes = parse_axes(sweep)
    for title in (each for each in swept_options(axes, estimator) if each not in given):
        value = (
            value_in(recorded.study.steps, title) if recorded and recorded.study else axes[title][0]
        )
        estimator = pipeline_with(estimator, {title: value})
    steps = steps_of(estimator)
    for title, (at, name) in _swept_places(estimator, sweep).items():
        if title in given:
            continue
        step = steps[at]
        values = _as_parameter(step, name, axes[title])
        # Steps are counted from the last, since jostle may put an imputer before the first.
        described = _recorded_step(recorded, step, at - len(steps))
        value = values[0] if described is None else _as_recorded(described, step, name, values)
        step.set_params(**{name: value})
    return estimator


def _swept_places(estimator: Estimator, sweep: Sweep) -> dict[str, tuple[int, str]]:
    axes = parse_axes(sweep)
    if METHOD in axes and is_about_methods(sweep[METHOD], axes[METHOD], estimator):
        del axes[METHOD]
    return places_of(axes, estimator)


def _as_parameter(step: Estimator, name: str, values: tuple[Any, ...]) -> Sequence[Any]:
    """The swept values as the step takes them. One that selects its K does so among them."""
    if name == "covariance_types":
        return [(value,) for value in values]
    if name == "n_components" and traits([step]).criterion:
        return [values]
    return values


def _recorded_step(recorded: Root | None, step: Estimator, at: int) -> dict[str, Any] | None:
    """None if the recorded study has no such step in that place."""
    described = recorded.study.steps if recorded and recorded.study else []
    if len(described) >= -at and described[at].get("class") == short_name(step):
        return dict(described[at])
    return None


def _as_recorded(
    described: dict[str, Any], step: Estimator, name: str, values: Sequence[Any]
) -> Any:
    """The value that a store describes. It holds plain values, but only the names of objects."""
    then = _described_parameter(described, name)
    now = step.get_params()[name]
    if then is _ABSENT:
        return now
    for value in (now, *values):
        if not any(differences(then, Description(value).json, ())):
            return value
    if isinstance(then, dict):
        return values[0]  # The store will refuse it, and say what differs.
    return tuple(then) if isinstance(then, list) else then


def _described_parameter(described: Any, name: str) -> Any:
    """`name` may lead into a step's parts, as in "numbers__with_mean"."""
    for part in name.split("__"):
        if not isinstance(described, dict):
            return _ABSENT
        lists = (each for each in described.values() if isinstance(each, list))
        rows = (row for each in lists for row in each if isinstance(row, list) and len(row) > 1)
        named_parts = {str(row[0]): row[1] for row in rows}
        described = (named_parts | described).get(part, _ABSENT)
    return described
