"""Columns out of what is already in memory: data frames and arrays."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jostle.errors import InputError
from jostle.storage.columns import Column


def frame_columns(frame: pd.DataFrame) -> tuple[list[Column], str | None]:
    """The frame's columns, and the name of the one made from its index if that says anything."""
    columns = [_column(_name(label), series) for label, series in frame.items()]
    index = frame.index
    if index.names == [None] and index.equals(pd.RangeIndex(len(index))):
        return columns, None
    if isinstance(index, pd.MultiIndex):
        columns += [
            _column(_name(label), index.get_level_values(at), "part of the index")
            for at, label in enumerate(index.names)
            if label is not None and label not in frame.columns
        ]
        index = pd.Index(["/".join(map(str, key)) for key in index])
    name = "index" if index.name is None else _name(index.name)
    same = [column for column in columns if column.name == name]
    if same and same[0].cells.equals(_column(name, index).cells):  # set_index(drop=False)
        return columns, name
    name = unused_name(name, [column.name for column in columns])
    return [_column(name, index, "the index"), *columns], name


def unused_name(name: str, taken: list[str]) -> str:
    """The name, with underscores added until it is free."""
    while name in taken:
        name += "_"
    return name


def array_columns(data: object) -> list[Column]:
    """The columns of a 2-D array-like, named x0, x1 and so on."""
    if hasattr(data, "toarray"):
        raise InputError("A sparse matrix cannot be read; pass data.toarray().")
    try:
        array = np.asanyarray(data)
    except ValueError:
        raise InputError("The rows differ in length; give every case each feature.") from None
    if array.ndim == 0:
        raise InputError(
            f"Cannot read a table from {type(data).__name__}; pass a DataFrame, "
            "a 2-D array or the path of a file."
        )
    if array.ndim != 2:
        remedy = "reshape(-1, 1) for one feature" if array.ndim == 1 else "reshape(len(data), -1)"
        raise InputError(f"The data have shape {array.shape}, not (cases, features); use {remedy}.")
    frame = pd.DataFrame(array if np.ma.isMaskedArray(array) else np.asarray(array))
    return [_column(f"x{position}", series) for position, series in frame.items()]


def _name(label: object) -> str:
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label).strip()


def _column(name: str, values: "pd.Series[Any] | pd.Index[Any]", note: str | None = None) -> Column:
    """A column in one of the four types that Column reads."""
    if isinstance(values.dtype, np.dtype) and not values.dtype.isnative:  # as FITS files are
        values = values.astype(values.dtype.newbyteorder("="))
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # mixed objects, such as 1.5 and "n.d."
        cells = _as_text(values)
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    if pa.types.is_dictionary(cells.type):
        decoded = [chunk.dictionary_decode() for chunk in cells.chunks]
        cells, note = pa.chunked_array(decoded, cells.type.value_type), note or "categories"
    kind = cells.type
    if pa.types.is_temporal(kind):
        note = note or "dates or times"
    if pa.types.is_integer(kind) and kind != pa.uint64():
        cells = cells.cast(pa.int64())
    elif pa.types.is_floating(kind) or pa.types.is_null(kind):
        cells = cells.cast(pa.float64())
    elif pa.types.is_string(kind) or pa.types.is_large_string(kind):
        cells = cells.cast(pa.string())
    elif kind not in (pa.uint64(), pa.bool_()):
        cells = pa.chunked_array([_as_text(values)])
    return Column(name, cells, note)


def _as_text(values: "pd.Series[Any] | pd.Index[Any]") -> Any:
    # FITS and HDF5 catalogues hand their text over as bytes.
    text = [v.decode(errors="backslashreplace") if isinstance(v, bytes) else str(v) for v in values]
    return pa.array(text, pa.string(), mask=np.asarray(values.isna()))
