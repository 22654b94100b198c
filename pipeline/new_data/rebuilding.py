"""The study that a store describes, built again without importing anything that it names."""

import warnings
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from typing import Any

from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.utils import all_estimators

from jostle.errors import InputError, JostleWarning
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.study.study import Study
from jostle.storage.store.description import Description, later_parameters
from jostle.storage.store.own_code import short_name
from jostle.tasks.fitting.estimators import Estimator, steps_of
from jostle.tasks.fitting.traits.steps import parameter_defaults
from jostle.tasks.fitting.traits.structure import can_fit, has_parameters
from jostle.tasks.sampling.resampling import Resampling

PASS_IT = "give the study that made it, with open_result(store, study=study) or --study FILE.toml"
_ABSENT = object()


def steps_again(run: Stored, given: Study | None) -> list[Estimator]:
    """The run's steps, unfitted. What the store cannot tell comes from the `given` study."""
    if run.root.study is None:
        raise InputError("This run was made from labels, so it has no model.")
    described = run.study.steps
    own = steps_of(given.estimator) if given else []
    padded = [*[_ABSENT] * (len(described) - len(own)), *own]  # jostle may have added an imputer.
    if len(padded) != len(described):
        raise InputError(f"That study has other steps than the run in {run.store}.")
    return [_built(*pair) for pair in zip(described, padded, strict=True)]


def imputes(run: Stored) -> bool:
    """Whether the first step is the one that `missing="impute"` adds."""
    imputer = Description(SimpleImputer(strategy="median", keep_empty_features=True)).json
    return bool(run.study.steps[0] == imputer and not run.root.design.kinds)


def scheme_again(run: Stored, for_other_cases: bool = False) -> Resampling:
    """The run's scheme, without its values for each case, which the store keeps in "inputs"."""
    described = dict(run.study.resampling)
    for name in ("strata", "groups", "common"):
        if isinstance(described.get(name), list | dict):
            described[name] = None
            if for_other_cases:
                said = (
                    f"The {name} were given case by case, not as a column, and are left out here."
                )
                warnings.warn(said, JostleWarning, stacklevel=3)
    errors = described.get("errors", {})
    if not for_other_cases and errors:
        described["errors"] = {}
    elif not isinstance(errors, dict) or "sha256" in errors:
        raise InputError("The measurement errors were given as an array; name their columns.")
    return _built(described, _ABSENT)  # type: ignore[no-any-return]


def arguments_again(run: Stored, given: Study | None) -> dict[str, Any]:
    """The run's arguments for `fit`. One that came from a column is given as that column's name."""
    own = dict((given and given.fit_arguments) or {})
    spelt = dict(each.partition("=")[::2] for each in run.root.design.fit_arguments)
    arguments = {}
    for name, value in (run.study.model_extra or {}).get("fit", {}).items():
        column = spelt.get(name, "")[1:-1]  # Without the quotes of its repr.
        by_name = column in run.held_columns or column in run.root.design.features
        arguments[name] = column if by_name else _built(value, own.get(name, _ABSENT))
    return arguments


@cache
def _scikit_learn() -> dict[str, type]:
    return {f"sklearn.{name}": kind for name, kind in all_estimators()}


def _known(name: str) -> Any:
    """The class of that name among jostle's and scikit-learn's estimators and schemes, or None."""
    package, _, own = name.partition(".")
    jostle = import_module("jostle")
    if package == "jostle" and own in jostle.__all__:
        kind = getattr(jostle, own)
        sound = isinstance(kind, type) and (can_fit(kind) or issubclass(kind, Resampling))
        return kind if sound else None
    return _scikit_learn().get(name) if package == "sklearn" else None


def _built(value: Any, given: Any) -> Any:
    """The object that `value` describes. `given` is what the user's study has in that place."""
    if given is not _ABSENT and Description(given).json == value:
        return clone(given, safe=False)
    if isinstance(value, list):
        alike = isinstance(given, list | tuple) and len(given) == len(value)
        items = list(map(_built, value, given if alike else [_ABSENT] * len(value)))
        # A pipeline's (name, step, ...) must be a tuple.
        return tuple(items) if items[1:] and can_fit(items[1]) else items
    if not isinstance(value, dict):
        return value
    if "class" in value:
        return _instance(value, given)
    if "sha256" in value:
        if given is _ABSENT:
            raise InputError(
                f"The store has only a fingerprint of an array that it used; {PASS_IT}."
            )
        return given
    own = given if isinstance(given, dict) else {}
    return {key: _built(each, own.get(key, _ABSENT)) for key, each in value.items()}


def _instance(value: dict[str, Any], given: Any) -> Any:
    """An instance of the described class, with the described parameters."""
    same_class = given is not _ABSENT and short_name(given) == value["class"]
    kind = type(given) if same_class else _known(value["class"])
    if kind is None:
        remedy = PASS_IT if given is _ABSENT else f"that study has {short_name(given)} there"
        raise InputError(f"This run used {value['class']}, which jostle does not import; {remedy}.")
    if not (has_parameters(kind) or is_dataclass(kind)):
        return given
    defaults = parameter_defaults(kind)
    if is_dataclass(kind):
        defaults |= {field.name: field.default for field in fields(kind)}
    # A parameter that came after the store was made takes the value that gives the old behaviour.
    unrecorded = defaults.keys() - value.keys()
    arguments = {name: old for name, old in later_parameters(kind).items() if name in unrecorded}
    # `memory` names a folder from which joblib would load pickles.
    for name in value.keys() & defaults.keys() - {"memory"}:
        if Description(defaults[name]).json != value[name]:
            made = _built(value[name], getattr(given, name, _ABSENT) if same_class else _ABSENT)
            is_pair = isinstance(defaults[name], tuple) and isinstance(made, list)
            arguments[name] = tuple(made) if is_pair else made
    return kind(**arguments)
