"""Parameters and arguments that have an entry for each case, and so go with the drawn rows."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import numpy as np

from jostle.tasks.arrays import Ints
from jostle.tasks.fitting.estimators import Estimator


def _shape(value: Any) -> tuple[int, ...]:
    if isinstance(value, list | tuple) and all(np.isscalar(each) for each in value[:1]):
        return (len(value),)
    return tuple(shape) if isinstance(shape := getattr(value, "shape", ()), tuple) else ()


def is_per_case(name: str, value: Any, table: tuple[int, int]) -> bool:
    """In a square table, only the name can tell cases from features."""
    cases, features = table
    sure = cases != features or name in ("connectivity", "preference", "sample_weight", "y")
    return sure and _shape(value) in ((cases,), (cases, cases))


def on_rows(given: Mapping[str, Any], rows: Ints, table: tuple[int, int]) -> dict[str, Any]:
    """Those of the values that are per case, cut to these rows, and to these columns too."""
    cut = {}
    for name, value in given.items():
        if is_per_case(name, value, table):
            part = (value.tocsr() if hasattr(value, "tocsr") else np.asarray(value))[rows]
            cut[name] = part[:, rows] if part.ndim == 2 else part
    return cut


def parameters_on_rows(step: Estimator, rows: Ints, table: tuple[int, int]) -> Estimator:
    """Changes the step. jostle's own estimators see to the labels that they start from."""
    own = {name: value for name, value in step.get_params().items() if name != "init"}
    if cut := on_rows(own, rows, table):
        step.set_params(**cut)
    return step


def taken_by(method: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Some estimators must be told again in `predict` what they were told in `fit`."""
    names = signature(method).parameters if arguments else ()
    return {name: value for name, value in arguments.items() if name in names}
