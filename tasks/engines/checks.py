"""Checks of the estimators' parameters and input. Each raises `InputError` with the remedy."""

import math
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from jostle._docs import documented
from jostle.errors import InputError
from jostle.tasks.arrays import Floats
from jostle.tasks.engines.vectors.tiles import frozen

method = partial(
    documented,
    X="array-like of shape (n_cases, n_features) -- The cases.",
    y="None -- Ignored.",
    sample_weight="array-like of shape (n_cases,), optional -- How many times each case counts. "
    "Cases of weight zero have no influence.",
)


def non_negative(name: str, value: Any) -> float:
    """Return a parameter that is a finite number, zero or more."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number, zero or more, not {value!r}.")
    return float(value)


def finite_array(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    """Return a copy of a parameter that is an array of numbers."""
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers, of shape {shape}.") from error
    if array.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity. Give finite numbers.")
    return array


def case_weights(sample_weight: ArrayLike | None, n_cases: int) -> Floats:
    """Return a weight for each case."""
    if sample_weight is None:
        return np.ones(n_cases)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_cases, sample_weight)
    weights = finite_array("sample_weight", np.asarray(sample_weight), (n_cases,))
    if (weights < 0).any():
        raise InputError("sample_weight holds negative values. Give weights of zero or more.")
    if not weights.any():
        raise InputError("Every sample_weight is zero. Give at least one case some weight.")
    return weights


def enough_cases(name: str, wanted: int, weights: Floats) -> None:
    """Refuse more clusters than cases. A case of weight w counts as w cases, and at least one."""
    if np.count_nonzero(weights) >= wanted:
        return
    cases = int(np.maximum(weights[weights > 0], 1).sum())
    if cases < wanted:
        raise InputError(
            f"{name}={wanted} is more than the {cases} sample(s) of positive weight. "
            f"Lower {name}, or give more cases."
        )


def seed_of(random_state: Any) -> int:
    """Return a whole number as it is, or draw a seed from a RandomState or NumPy's global one."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**32, dtype=np.int64))
    if not isinstance(random_state, Integral) or not 0 <= int(random_state) < 2**32:
        raise InputError(
            "random_state must be None, a RandomState or a whole number from 0 to 2**32 - 1, "
            f"not {random_state!r}."
        )
    return int(random_state)


def training_cases(estimator: Any, X: ArrayLike) -> Floats:
    """Return X as kernels take it, and record its features on the estimator."""
    return _cases(estimator, X, reset=True)


def new_cases(estimator: Any, X: ArrayLike) -> Floats:
    """Return X as kernels take it, if it has the features that the estimator was fitted to."""
    check_is_fitted(estimator)
    return _cases(estimator, X, reset=False)


def _cases(estimator: Any, X: ArrayLike, reset: bool) -> Floats:
    """Validate X (n, d) as scikit-learn does."""
    try:
        return frozen(validate_data(estimator, X, dtype=np.float64, order="C", reset=reset))
    except ValueError as error:
        raise InputError(str(error)) from error
