"""Parameters and arguments that have an entry for each case, and so go with the drawn rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jostle.tasks.arrays import Ints
from jostle.tasks.fitting.estimators import Estimator


def _shape(value: Any) -> tuple[int, ...]:
    """The shape of an array or of a flat list, and () for anything else."""
    if isinstance(value, list | tuple) and all(np.isscalar(each) for each in value[:1]):
        return (len(value),)
    shape = getattr(value, "shape", ())
    return tuple(shape) if isinstance(shape, tuple) else ()


def is_per_case(name: str, value: Any, table: tuple[int, int]) -> bool:
    """Whether the value has an entry for each case, or each pair of cases, of a table's shape."""
    cases, features = table
    # In a square table, only the name can tell cases from features.
    sure = cases != features or name in ("connectivity", "preference", "sample_weight", "y")
    return sure and _shape(value) in ((cases,), (cases, cases))


def on_rows(given: Mapping[str, Any], rows: Ints, table: tuple[int, int]) -> dict[str, Any]:
    """The values that are per case, cut to these rows. A matrix is cut along both axes."""
    cut = {}
    for name, value in given.items():
        if is_per_case(name, value, table):
            whole = value.tocsr() if hasattr(value, "tocsr") else np.asarray(value)
            part = whole[rows]
            cut[name] = part[:, rows] if part.ndim == 2 else part
    return cut


def parameters_on_rows(step: Estimator, rows: Ints, table: tuple[int, int]) -> Estimator:
    """Cut the step's parameters that are per case to these rows, in place, and return the step."""
    # jostle's own estimators cut the labels that they start from themselves.
    parameters = {name: value for name, value in step.get_params().items() if name != "init"}
    cut = on_rows(parameters, rows, table)
    if cut:
        step.set_params(**cut)
    return step
