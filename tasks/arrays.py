"""Names for the array types that pass between tasks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Labels = NDArray[np.int32]
Mask = NDArray[np.bool_]
Values = Any
"""(case, feature) as float64: an array, or a CSR matrix. A missing cell is NaN."""

NOISE = -1
NO_LABEL = -2


def is_dense(values: Values) -> bool:
    return isinstance(values, np.ndarray)


def as_dense(values: Values) -> Floats:
    return np.asarray(values if is_dense(values) else values.toarray())


def stored_cells(values: Values) -> Floats:
    """All cells of an array, and those that a sparse matrix holds."""
    return np.asarray(values if is_dense(values) else values.data)


def rows_of(values: Values, rows: Ints) -> Values:
    return values.take(rows, axis=0) if is_dense(values) else values[rows]


def columns_of(values: Values, columns: Ints) -> Values:
    return values.take(columns, axis=1) if is_dense(values) else values[:, columns]


def ratio(top: Any, bottom: Any, otherwise: float = np.nan) -> Floats:
    """top / bottom, and `otherwise` where bottom is not positive."""
    out = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), float(otherwise))
    np.divide(top, bottom, out=out, where=np.greater(bottom, 0))
    return out


def known_mean(values: Floats, axis: int = 0) -> Floats:
    """The mean of what is not NaN, and NaN without a warning where nothing is."""
    return ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def known_sd(values: Floats) -> Floats:
    """The standard deviation along the first axis of what is not NaN."""
    squares = np.nansum((values - known_mean(values)) ** 2, axis=0)
    return np.sqrt(ratio(squares, (~np.isnan(values)).sum(axis=0) - 1))


def known_quantiles(values: Floats, levels: tuple[float, ...]) -> Floats:
    """(fit, ...) -> (..., level): linearly interpolated quantiles of what is not NaN."""
    out = np.full((*values.shape[1:], len(levels)), np.nan)
    gaps = np.isnan(values).sum(axis=0)
    some = gaps < len(values)
    # nanquantile goes through the columns in Python.
    for chosen, quantile in (
        (some & (gaps == 0), np.quantile),
        (some & (gaps > 0), np.nanquantile),
    ):
        if chosen.any():
            out[chosen] = quantile(values[:, chosen], levels, axis=0).T
    return out


def pairs_among(count: Any) -> Floats:
    """The number of unordered pairs that `count` things make."""
    size = np.asarray(count, dtype=np.float64)
    return size * (size - 1) / 2
