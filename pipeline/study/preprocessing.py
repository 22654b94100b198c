"""The preprocessing that has a name: each option's steps, and their places in a pipeline.

Flags, sweeps and the analyst's choices all change a pipeline through `with_option`.
"""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, RobustScaler, StandardScaler

from jostle.errors import InputError, one_of, whole_number
from jostle.pipeline.study.spelling import cells
from jostle.storage.store.description import Description
from jostle.storage.store.own_code import short_name
from jostle.tasks.engines.top_features import TopFeatures
from jostle.tasks.engines.transforms import KINDS, Transform
from jostle.tasks.fitting.estimators import Estimator, steps_of
from jostle.tasks.fitting.traits.steps import (
    OPTION_CLASSES,
    SCALES,
    is_simple_imputer,
    option_of,
    scale_of,
)
from jostle.tasks.fitting.traits.structure import named_steps

NONE = "none"
Described = Mapping[str, Any]
"""A step as a store records it."""
_SCALE_NAMES = {short_name(kind): name for kind, name in SCALES.items()}


@dataclass(frozen=True)
class StepOption:
    build: Callable[[Any], Estimator]  # From a value other than "none".
    value: Callable[[Described], Any]  # The other way round.


def _transform(text: Any) -> Transform:
    """From "log", or "log:a,b"."""
    kind, colon, names = str(text).partition(":")
    one_of("A transform", kind.strip(), tuple(KINDS))
    columns = cells(names)
    if colon and not (columns and all(columns)):
        raise InputError(f"{text!r} lacks a name; write {kind}, or {kind}:A,B for some features.")
    return Transform(kind.strip(), columns or None)


def _transform_text(step: Described) -> str:
    columns = step["columns"]
    if columns is None:
        return str(step["kind"])
    names = io.StringIO()
    csv.writer(names, lineterminator="").writerow(
        columns if isinstance(columns, list) else [columns]
    )
    return f"{step['kind']}:{names.getvalue()}"


def flag_value(step: Transform) -> str:
    """
    >>> flag_value(Transform("log", ["a", "b,c"]))
    'log:a,"b,c"'
    """
    return _transform_text(Description(step).json)


def _scaler(name: Any) -> Estimator:
    one_of("scale", name, (*dict.fromkeys(SCALES.values()), NONE))
    return next(kind() for kind, own in SCALES.items() if own == name)


def _size(what: str, value: Any) -> int:
    return whole_number(what, value, 1, 10**9)


# In the order in which they are applied.
OPTIONS = {
    "transform": StepOption(_transform, _transform_text),
    "top_features": StepOption(
        lambda value: TopFeatures(_size("top_features", value)), lambda step: step["n_features"]
    ),
    "scale": StepOption(_scaler, lambda step: _SCALE_NAMES[step["class"]]),
    "pca": StepOption(lambda value: PCA(_size("pca", value)), lambda step: step["n_components"]),
}


def is_plain(steps: Sequence[Estimator]) -> bool:
    """Whether the options account for every step before the model, but for an imputer."""
    return all(option_of(step) or is_simple_imputer(step) for step in steps[:-1])


def spelt(value: Any) -> Any:
    """An option's value, with one spelling for "none"."""
    return NONE if value is None or value is False else value


def value_in(steps: Sequence[Described], option: str) -> Any:
    """The option's value in a pipeline. Several transforms are a list."""
    classes = set(map(short_name, OPTION_CLASSES[option]))
    values = [OPTIONS[option].value(step) for step in steps[:-1] if step.get("class") in classes]
    return values[0] if len(values) == 1 else values or NONE


def value_of(steps: Sequence[Estimator], option: str) -> Any:
    return value_in([Description(s).json if option_of(s) else {} for s in steps], option)


def with_option(steps: Sequence[Estimator], option: str, value: Any) -> list[Estimator]:
    """The steps with that value. A new step takes the place of the old, or else its usual one."""
    listed = value if isinstance(value, list) else [value]
    new = [OPTIONS[option].build(each) for each in listed if spelt(each) != NONE]
    old = [at for at, step in enumerate(steps[:-1]) if option_of(step) == option]
    others = [step for at, step in enumerate(steps) if at not in old]
    at = old[0] if old else place_for(others, option)
    return [*others[:at], *new, *others[at:]]


def place_for(steps: Sequence[Estimator], option: str) -> int:
    """After any imputer, and after the leading steps of this option and of earlier ones."""
    earlier = list(OPTIONS)[: list(OPTIONS).index(option) + 1]
    at = 0
    while at < len(steps) - 1 and (option_of(steps[at]) in earlier or is_simple_imputer(steps[at])):
        at += 1
    return at


def for_sparse(steps: Sequence[Estimator]) -> list[Estimator]:
    """The steps as a sparse table needs them, with the same result as for a dense one.

    It stays sparse up to its principal components, which centre it themselves. Without those, the
    top features are few enough to be made dense.
    """
    options = list(map(option_of, steps))
    dense = "pca" not in options
    steps = [
        TopFeatures(step.n_features, dense=dense) if option == "top_features" else step
        for step, option in zip(steps, options, strict=True)
    ]
    if dense:
        return steps
    uncentred = {
        "standard": StandardScaler(with_mean=False),
        "robust": RobustScaler(with_centering=False),
        "range": MaxAbsScaler(),
    }
    first = options.index("pca")
    before = [uncentred[str(scale_of(s))] if scale_of(s) else s for s in steps[:first]]
    return [*before, *steps[first:]]


def swept_options(titles: Iterable[str], estimator: Estimator) -> list[str]:
    """Those titles of a sweep that are options. A step's own parameter of that name comes first."""
    taken = {name for step in steps_of(estimator) for name in step.get_params()}
    return [title for title in titles if title in OPTIONS and title not in taken]


def pipeline_with(
    estimator: Estimator, values: Mapping[str, Any], sparse: bool = False
) -> Estimator:
    """The estimator with these options' values. Steps that stay keep the user's names."""
    old = steps_of(estimator)
    steps = old
    for option, value in values.items():
        if spelt(value) != value_of(steps, option):
            steps = with_option(steps, option, value)
    if steps is old:
        return estimator
    names = {id(step): name for name, step in named_steps(estimator)}
    usual = make_pipeline(*(for_sparse(steps) if sparse else steps)).steps
    return Pipeline([(names.get(id(step), name), step) for name, step in usual])
