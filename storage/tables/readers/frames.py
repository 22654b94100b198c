"""Columns out of what is already in memory: data frames, xarray objects and arrays."""

from collections.abc import Container
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from jostle.errors import InputError
from jostle.storage.limits import check_shape
from jostle.storage.tables.columns import Column
from jostle.storage.tables.content import Content, Origin
from jostle.storage.tables.matrix import Matrix, check_table_shape, is_sparse
from jostle.storage.wording import some


def frame_columns(frame: pd.DataFrame) -> tuple[list[Column], str | None]:
    """The frame's columns, and the name of the one made from its index if that says anything."""
    columns = [_with_original(_column(_name(label), s), s) for label, s in frame.items()]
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


def _with_original(column: Column, series: "pd.Series[Any]") -> Column:
    """Arrow's types came from a file or another library, and scikit-learn does not take them."""
    if not isinstance(series.dtype, pd.ArrowDtype):
        return replace(column, original=series)
    if pa.types.is_dictionary(series.dtype.pyarrow_dtype) and series.dtype.pyarrow_dtype.ordered:
        return replace(column, original=pa.array(series).to_pandas())
    return column


def unused_name(name: str, taken: Container[str]) -> str:
    """The name, with underscores added until it is free."""
    while name in taken:
        name += "_"
    return name


def memory_content(data: Any, source: str = "the table", origin: Origin | None = None) -> Content:
    """A data frame of any library, an xarray object, a sparse matrix or a 2-D array-like."""
    if is_sparse(data):
        return Content(source, origin or "array", matrix=Matrix.of(data, source))
    if hasattr(data, "dims") and hasattr(data, "coords"):
        return _xarray_content(data, source)
    # NumPy would strip these of their names, and so turn an id into a feature.
    if isinstance(data, np.ndarray) and data.dtype.names and data.ndim == 1:
        check_shape(source, len(data), len(data.dtype.names))
        nested = [name for name in data.dtype.names if data.dtype[name].shape]
        if nested:
            raise InputError(f"The field {nested[0]!r} of {source} holds arrays; split it up.")
        data = pd.DataFrame(data.astype(data.dtype.newbyteorder("=")))
    elif _is_other_frame(data):
        data = arrow_frame(pa.table(data))
    if not isinstance(data, pd.DataFrame):
        return _array_content(data, source, origin or "array")
    check_shape(source, *data.shape, cells=0 if _is_sparse_frame(data) else None)
    if _is_sparse_frame(data):
        matrix = Matrix.of(cast(Any, data).sparse.to_coo(), source, list(map(_name, data.columns)))
        return annotated(matrix, data.iloc[:, :0], "", source, "frame")
    columns, index = frame_columns(data)
    return Content(source, origin or "frame", columns, index=index)


def arrow_frame(table: Any) -> pd.DataFrame:
    """Through pandas, which restores a saved index. Arrow types keep integers exact."""
    frame: pd.DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype)
    return frame


def annotated(
    matrix: Matrix, notes: pd.DataFrame, reason: str, source: str, origin: Origin
) -> Content:
    """A matrix of features, with a frame that gives the ids and whatever else is known."""
    columns, index = frame_columns(notes)
    names = {column.name: unused_name(column.name, matrix.places) for column in columns}
    columns = [
        replace(c, name=names[c.name], note="the index" if c.name == index else reason)
        for c in columns
    ]
    return Content(source, origin, columns, matrix, index and names[index])


def _is_other_frame(data: object) -> bool:
    """Whether this is a data frame of polars, Arrow or the like."""
    exports = hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")
    return exports and not isinstance(data, pd.DataFrame)


def _is_sparse_frame(frame: pd.DataFrame) -> bool:
    zeros = (isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in frame.dtypes)
    return frame.shape[1] > 0 and all(zeros)


def _xarray_content(data: Any, source: str) -> Content:
    """The first dimension of a DataArray, or the only one of a Dataset, runs over the cases."""
    if hasattr(data, "data_vars"):
        if len(data.sizes) != 1:
            raise InputError(
                f"The Dataset has the dimensions {some(data.sizes, 6, repr)}; pass one with only "
                "the cases' dimension, or a DataArray over (cases, features)."
            )
        columns, index = frame_columns(data.to_dataframe())
        columns = [replace(c, note="a coordinate") if c.name in data.coords else c for c in columns]
        return Content(source, "frame", columns, index=index)
    check_table_shape(data.shape)
    cases, features = data.dims
    names = list(map(_name, data.indexes[features])) if features in data.indexes else None
    along = {n: c.values for n, c in data.coords.items() if c.dims == (cases,) and n != cases}
    rows = data.indexes.get(cases, pd.RangeIndex(len(data)))
    matrix = Matrix.of(data.data, source, names)
    notes = pd.DataFrame(along, index=rows)
    return annotated(matrix, notes, "a coordinate", source, "array" if names is None else "frame")


def _array_content(data: object, source: str, origin: Origin) -> Content:
    """The columns of a 2-D array-like are named x0, x1 and so on."""
    try:
        array = np.asanyarray(data)
    except ValueError:
        raise InputError("The rows differ in length; give every case each feature.") from None
    if array.ndim == 0:
        raise InputError(
            f"Cannot read a table from {type(data).__name__}; pass a DataFrame, "
            "a 2-D array or the path of a file."
        )
    if array.dtype.kind in "biufc" and not np.ma.isMaskedArray(array):
        matrix = Matrix.of(array, source)
        # In Python the user has picked the columns. A file may hold whatever was saved with them.
        doubts = matrix.counters() if origin == "file" and array.size else {}
        return Content(source, origin, matrix=matrix, doubts=doubts)
    check_table_shape(array.shape)
    check_shape(source, *array.shape)
    frame = pd.DataFrame(array if np.ma.isMaskedArray(array) else np.asarray(array))
    return Content(source, origin, [_column(f"x{at}", series) for at, series in frame.items()])


def _name(label: object) -> str:
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label).strip()


def _column(name: str, values: "pd.Series[Any] | pd.Index[Any]", note: str | None = None) -> Column:
    """A column in one of the four types that Column reads."""
    if isinstance(values.dtype, np.dtype) and not values.dtype.isnative:  # as FITS files are
        values = values.astype(values.dtype.newbyteorder("="))
    if isinstance(values.dtype, pd.SparseDtype):
        values = pd.Series(np.asarray(values))
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # mixed objects, such as 1.5 and "n.d."
        cells = _as_text(values)
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    if pa.types.is_dictionary(cells.type):
        cells = _decoded(cells)
        note = note or "categories"
    kind = cells.type
    if pa.types.is_temporal(kind):
        note = note or "dates or times"
    if pa.types.is_integer(kind) and kind != pa.uint64():
        cells = cells.cast(pa.int64())
    elif pa.types.is_floating(kind) or pa.types.is_null(kind):
        cells = cells.cast(pa.float64())
    elif kind in (pa.string(), pa.large_string(), pa.string_view()):
        cells = cells.cast(pa.string())
    elif kind not in (pa.uint64(), pa.bool_()):
        cells = pa.chunked_array([_as_text(values)])
    return Column(name, cells, note)


def _decoded(cells: Any) -> Any:
    kind = cells.type.value_type
    kind = pa.string() if kind == pa.string_view() else kind  # Arrow cannot pick from polars' text.
    return pa.chunked_array([c.dictionary.cast(kind).take(c.indices) for c in cells.chunks], kind)


def _as_text(values: "pd.Series[Any] | pd.Index[Any]") -> Any:
    # FITS and HDF5 catalogues hand their text over as bytes.
    text = [v.decode(errors="backslashreplace") if isinstance(v, bytes) else str(v) for v in values]
    return pa.array(text, pa.string(), mask=np.asarray(values.isna()))
