"""R's data frames, matrices and distances.

rdata parses the file. Its own conversion would drop a column whose name repeats, and fail for any
object beside the table that it does not know, so only bare vectors are left to it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError, extra
from jostle.storage import limits
from jostle.storage.tables.columns import Column
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.libraries import file_content, one_table, reading_as
from jostle.storage.tables.readers.unpacking import text_bytes
from jostle.storage.tables.reshaping import unique_names
from jostle.storage.tables.value_labels import with_labels

_PACKING = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz", b"\x28\xb5": ".zst"}
_TABLE_OF = {
    "Seurat": 'SeuratObject::Embeddings(x, "pca")',
    "SingleCellExperiment": 'SingleCellExperiment::reducedDim(x, "PCA")',
    "DESeqDataSet": "t(SummarizedExperiment::assay(DESeq2::vst(x)))",
    "RangedSummarizedExperiment": "t(as.matrix(SummarizedExperiment::assay(x)))",
    "SummarizedExperiment": "t(as.matrix(SummarizedExperiment::assay(x)))",
    "ExpressionSet": "t(Biobase::exprs(x))",
    "dgCMatrix": "as.matrix(x)",
}
"""For classes that are not read, the R code that gives a row for each case. Outer ones first."""


@dataclass(frozen=True)
class RValue:
    parsed: Any
    convert: Callable[[Any], Any]

    @property
    def kind(self) -> str:
        return str(self.parsed.info.type.name)

    def _entries(self, cell: Any) -> dict[str, "RValue"]:
        """Of a pairlist, in which R keeps attributes and the objects of an .RData file."""
        entries = {}
        while cell is not None and cell.info.type.name == "LIST":
            entries[self.convert(cell.tag)] = RValue(cell.value[0], self.convert)
            cell = cell.value[1]
        return entries

    @cached_property
    def attributes(self) -> dict[str, "RValue"]:
        return self._entries(self.parsed.attributes)

    def attribute(self, name: str) -> list[Any]:
        return self.attributes[name].vector.tolist() if name in self.attributes else []

    def inherits(self, *classes: str) -> bool:
        return not set(classes).isdisjoint(self.attribute("class"))

    @cached_property
    def vector(self) -> Any:
        """Without its attributes. Integers and logicals are masked where they are NA."""
        info = replace(self.parsed.info, object=False)
        return self.convert(replace(self.parsed, attributes=None, info=info))

    @property
    def parts(self) -> list[tuple[str, "RValue"]]:
        """Of a list, with their names."""
        if self.kind != "VEC":
            return list(self._entries(self.parsed).items())
        names = self.attribute("names") or range(1, len(self.parsed.value) + 1)
        values = (RValue(each, self.convert) for each in self.parsed.value)
        return list(zip(map(str, names), values, strict=True))

    @property
    def is_table(self) -> bool:
        is_matrix = self.kind in ("REAL", "INT", "LGL") and len(self.attribute("dim")) == 2
        return is_matrix or self.inherits("data.frame", "dist")

    def names_along(self, axis: int) -> list[str] | None:
        names = (
            self.attributes["dimnames"].parts[axis][1] if "dimnames" in self.attributes else None
        )
        return names.vector.tolist() if names and names.kind == "STR" else None


def r_content(file: Path, reading: Reading) -> Content:
    rdata = extra("rdata", "r", file.name)
    with file.open("rb") as stream:
        data = text_bytes(file, _PACKING.get(stream.read(2), ""))
    converter = rdata.conversion.SimpleConverter(default_encoding=reading.encoding or "utf-8")
    with reading_as(file, "R data"):
        try:
            parsed = rdata.parser.parse_data(data, extension=file.suffix.lower())
        except Exception:  # It lacks some of what such objects hold.
            _refuse_known_class(data, file)
            raise
        tables = _tables(RValue(parsed.object, converter.convert), file)
        if not tables:
            _refuse_known_class(data, file)
        # A cross-tabulation that lies beside a data frame is not what the user means.
        meant = [name for name in tables if reading.sheet or not tables[name].inherits("table")]
        table = tables[one_table(meant or list(tables), reading.sheet, file.name)]
        if table.inherits("data.frame"):
            return _frame_content(table, file.name)
        return file_content(_square(table) if table.inherits("dist") else _matrix(table), file.name)


def _tables(saved: RValue, file: Path) -> dict[str, RValue]:
    is_list = saved.kind in ("LIST", "VEC") and not saved.is_table
    held = saved.parts if is_list else [(file.stem, saved)]
    names = unique_names([name for name, _ in held])
    return {name: each for name, (_, each) in zip(names, held, strict=True) if each.is_table}


def _refuse_known_class(data: bytes, file: Path) -> None:
    """R saves a text after its length."""
    for kind, code in _TABLE_OF.items():
        if len(kind).to_bytes(4, "big") + kind.encode() in data:
            raise InputError(
                f"{file.name} holds an object of R's class {kind}, which jostle does not read. "
                f'With it loaded as x in R, run saveRDS({code}, "table.rds") and give that file.'
            )


def _frame_content(table: RValue, source: str) -> Content:
    columns = list(_flattened(table, ""))
    frame = pd.concat([cells.rename(name) for name, cells, _ in columns], axis=1)
    rows = table.attribute("row.names")
    if None not in rows and rows != list(range(1, len(frame) + 1)):  # NA begins their short form.
        frame.index = pd.Index(rows)
    content = file_content(frame, source)
    origins = {name.strip(): origin for name, _, origin in columns}
    declared = [
        _as_declared(c, origins[c.name]) if c.name in origins else c for c in content.columns
    ]
    return replace(content, columns=declared)


def _flattened(table: RValue, prefix: str) -> Iterator[tuple[str, "pd.Series[Any]", RValue]]:
    """A column that is a matrix or a frame becomes several, named as R prints them."""
    for own, column in table.parts:
        name = prefix + own
        if column.inherits("data.frame"):
            yield from _flattened(column, f"{name}.")
        elif column.kind != "VEC" and len(column.attribute("dim")) > 1:
            parts = list(pd.DataFrame(_matrix(column)).reset_index(drop=True).items())
            for part, cells in parts:
                suffix = part + 1 if isinstance(part, int) else part
                yield name if len(parts) == 1 else f"{name}.{suffix}", cells, column
        elif column.kind != "VEC":
            yield name, pd.Series(_cells(column)), column
        elif not column.inherits("POSIXlt"):
            rows, *_ = column.attribute("dim") or [len(column.parts)]
            yield name, pd.Series(["a list"] * rows), column


def _cells(column: RValue) -> Any:
    values = column.vector
    if column.inherits("factor"):
        levels = pd.Series([*column.attribute("levels"), None], dtype=object)
        cells = levels.iloc[np.ma.filled(values, 0) - 1].to_numpy()
        return pd.Categorical(cells, levels.dropna().tolist(), column.inherits("ordered"))
    if column.inherits("integer64"):
        bits = np.asarray(values).view(np.int64)
        return pd.arrays.IntegerArray(bits, bits == -(2**63))
    if column.inherits("Date", "POSIXct"):
        unit: Any = "D" if column.inherits("Date") else "s"
        return pd.to_datetime(np.ma.filled(values * 1.0, np.nan), unit=unit, errors="coerce")
    nullable = {"INT": pd.arrays.IntegerArray, "LGL": pd.arrays.BooleanArray}.get(column.kind)
    if nullable is not None:
        return nullable(np.array(values), np.ma.getmaskarray(values))
    return pd.array(values, pd.StringDtype()) if column.kind == "STR" else values


def _as_declared(column: Column, origin: RValue) -> Column:
    """With what haven keeps of SPSS's and Stata's labels and codes for a missing value."""
    if origin.inherits("hms", "ITime", "yearmon", "yearqtr"):
        return replace(column, note="dates or times")
    codes = origin.attribute("na_values")
    if "na_range" in origin.attributes:
        low, high = origin.attribute("na_range")
        codes += np.unique(
            column.numbers[(column.numbers >= low) & (column.numbers <= high)]
        ).tolist()
    column = replace(column, declared=tuple(map(str, codes))) if codes else column
    names = origin.attributes["labels"].attribute("names") if "labels" in origin.attributes else []
    labels = zip(origin.attribute("labels") if names else [], names, strict=True)
    return with_labels(column, {code: name for code, name in labels if not pd.isna(code)})


def _matrix(table: RValue) -> Any:
    rows, *others = table.attribute("dim")
    values = table.vector.reshape((rows, np.prod(others)), order="F")
    if np.ma.is_masked(values):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    if "dimnames" not in table.attributes or len(others) > 1:
        return np.asarray(values)
    return pd.DataFrame(np.asarray(values), table.names_along(0), table.names_along(1))


def _square(table: RValue) -> pd.DataFrame:
    """R keeps the lower triangle of a dist, column by column."""
    size = int(table.attribute("Size")[0])
    limits.check_shape("the distances", size, size)
    matrix = np.zeros((size, size))
    names = table.attribute("Labels") or list(range(1, size + 1))
    matrix[np.triu_indices(size, 1)] = np.ma.filled(table.vector * 1.0, np.nan)
    frame = pd.DataFrame(matrix + matrix.T, names, names)
    return frame if "Labels" in table.attributes else frame.reset_index(drop=True)
