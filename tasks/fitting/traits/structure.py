"""What is an estimator, and which other estimators it holds."""

from collections.abc import Iterator, Sequence
from typing import Any

from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import FeatureUnion, Pipeline

Estimator = Any


def has_parameters(value: Any) -> bool:
    """Whether an object or a class lists its parameters as scikit-learn's estimators do."""
    return hasattr(value, "get_params")


def can_fit(value: Any) -> bool:
    """Whether an object or a class has the method `fit`."""
    return hasattr(value, "fit")


def is_pipeline(value: Any) -> bool:
    """Whether it is a scikit-learn `Pipeline`."""
    return isinstance(value, Pipeline)


def class_name(step: Estimator) -> str:
    """The name of the step's class, by which messages and parameter names refer to the step."""
    return type(step).__name__


def named_steps(estimator: Estimator) -> list[tuple[str, Estimator]]:
    """A pipeline's own (name, step) pairs, with nothing opened. A single estimator has none."""
    return list(getattr(estimator, "steps", ()))


def steps_of(estimator: Estimator) -> list[Estimator]:
    """The steps in order, with nested pipelines opened and empty steps left out."""
    if is_pipeline(estimator):
        return [step for _, part in estimator.steps for step in steps_of(part)]
    if estimator is None or isinstance(estimator, str):  # Such as "passthrough".
        return []
    return [estimator]


def parts_of(steps: Sequence[Estimator]) -> Iterator[Estimator]:
    """The steps, and every estimator nested in them."""
    for step in steps:
        yield step
        yield from filter(has_parameters, step.get_params().values())


def column_pickers(steps: Sequence[Estimator]) -> list[ColumnTransformer]:
    """Every `ColumnTransformer` among the steps or nested in them, in order."""
    return [part for part in parts_of(steps) if isinstance(part, ColumnTransformer)]


def leading_column_pickers(step: Estimator) -> Iterator[ColumnTransformer]:
    """Each `ColumnTransformer` that is given the step's input unchanged.

    That is the step itself, or the first step in a branch of a `FeatureUnion`.
    """
    if isinstance(step, ColumnTransformer):
        yield step
    elif isinstance(step, FeatureUnion):
        for _, branch in step.transformer_list:
            for first in steps_of(branch)[:1]:
                yield from leading_column_pickers(first)


def is_own_selector(key: Any) -> bool:
    """Whether a `ColumnTransformer` picks these columns with a function that the user wrote."""
    return callable(key) and not isinstance(key, make_column_selector)
