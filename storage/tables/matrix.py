"""A block of numbers, dense or sparse, that is kept whole instead of being cut into columns.

A sparse one is SciPy's, and is used through its methods alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.limits import check_shape
from jostle.storage.tables.columns import Column

_NO_MEASUREMENT = ("looks like a row number", "looks like an id")


def is_sparse(values: object) -> bool:
    return hasattr(values, "tocsr")


def cells_where(
    values: Any, test: Callable[[Any], Any]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The row and the column of each cell that passes the test, which zero must not."""
    if not is_sparse(values):
        rows, columns = np.divmod(np.flatnonzero(test(values)), values.shape[1])
        return rows, columns
    entries = np.flatnonzero(test(values.data))
    return np.searchsorted(values.indptr, entries, side="right") - 1, values.indices[entries]


@dataclass(frozen=True, eq=False)
class Matrix:
    values: Any  # (case, column), in the type that it came in
    names: tuple[str, ...]
    named: bool  # False if the names only stand for positions

    @classmethod
    def of(cls, data: Any, source: str, names: Sequence[str] | None = None) -> "Matrix":
        check_table_shape(data.shape)
        check_shape(source, data.shape[0], data.shape[1], data.nnz if is_sparse(data) else None)
        if data.dtype.kind not in "biuf":
            raise InputError(f"The cells of {source} are {data.dtype}; give real numbers.")
        values = _compressed_rows(data, source) if is_sparse(data) else np.asarray(data)
        if names is None:
            return cls(values, tuple(f"x{at}" for at in range(data.shape[1])), named=False)
        return cls(values, tuple(names), named=True)

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    def column(self, name: str) -> Column:
        cells = self.values[:, [self.places[name]]]
        cells = (cells.toarray() if is_sparse(cells) else cells).ravel()
        kind = {"i": np.int64, "u": np.uint64}.get(cells.dtype.kind, np.float64)
        return Column(name, pa.chunked_array([pa.array(cells.astype(kind), from_pandas=True)]))

    def take(self, names: Sequence[str]) -> Any:
        """A float64 copy of these columns, which is sparse if the matrix is."""
        values = self.values
        if tuple(names) != self.names:
            values = values[:, [self.places[name] for name in names]]
        if is_sparse(values):
            return values.sorted_indices()
        return np.array(values, dtype=np.float64, order="C")

    def counters(self) -> dict[str, str]:
        """The columns that look like a row number or an id, and which."""
        if is_sparse(self.values):
            return {}
        head = self.values[:64].astype(np.float64)
        # Making a Column of each would be slow in a wide matrix, and few get past this.
        likely = (head == np.rint(head)).all(axis=0) & (
            ((np.diff(head, axis=0) != 0).sum(axis=0) >= 0.8 * (len(head) - 1))
            | (np.abs(head) >= 2**53).any(axis=0)
        )
        suspects = {self.names[at]: self.column(self.names[at]) for at in np.flatnonzero(likely)}
        return {n: str(c.objection) for n, c in suspects.items() if c.objection in _NO_MEASUREMENT}


def check_table_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        remedy = "reshape(-1, 1) for one feature" if len(shape) == 1 else "reshape(len(data), -1)"
        raise InputError(f"The data have shape {shape}, not (cases, features); use {remedy}.")


def _compressed_rows(data: Any, source: str) -> Any:
    """A float64 CSR copy, in the one form that every matrix with these values has."""
    if hasattr(data, "check_format"):
        try:
            data.check_format(full_check=True)  # SciPy's kernels trust the indices.
        except ValueError as error:
            raise InputError(
                f"The sparse matrix of {source} is damaged ({error}); save it again."
            ) from None
    values = data.tocsr().astype(np.float64)
    values.sum_duplicates()
    values.eliminate_zeros()
    return values
