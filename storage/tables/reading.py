"""Read a table from a file, or from an object in memory."""

import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.locations import is_url, local_file, without_secrets
from jostle.storage.tables.cohort import Cohort, make_cohort
from jostle.storage.tables.content import Content
from jostle.storage.tables.readers.anndata import anndata_content, h5ad_content, is_anndata
from jostle.storage.tables.readers.binary import npy_content, parquet_content
from jostle.storage.tables.readers.excel import workbook_content
from jostle.storage.tables.readers.frames import memory_content
from jostle.storage.tables.readers.text import text_content
from jostle.storage.tables.readers.unpacking import OPENERS, text_bytes
from jostle.storage.tables.table import Table, cohort_of

OPTIONS = ("sheet", "matrix", "delimiter", "decimal", "encoding", "header_row")
"""The arguments of `read_table` that say how to read a file, and serve evaluation sets too."""

_FORMATS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "workbook"),
    ".npy": "npy",
    ".h5ad": "anndata",
}
_OTHER_FORMATS = {
    *(".xls", ".xlsb", ".ods", ".numbers", ".npz", ".mtx", ".h5", ".loom", ".json", ".feather"),
    *(".fits", ".rds", ".rdata", ".sav", ".dta", ".mat", ".pkl", ".tar", ".tgz"),
}
_PARTS = {"workbook": "sheet", "anndata": "matrix"}
_UNREADABLE = (OSError, EOFError, pa.ArrowException, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def read_table(
    source: Any,
    *,
    id: str | Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    sheet: str | None = None,
    matrix: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
) -> Table:
    """Read a table that has a row for each case.

    Parameters
    ----------
    source : str, path-like, data frame, array, sparse matrix, xarray object or AnnData
        A CSV, TSV, xlsx, Parquet, .npy or .h5ad file or its URL, or data in memory. Text may be
        compressed as .gz, .bz2, .xz, .zst or .zip.
    id : str or sequence of str, optional
        The column that names the cases, or several that do so together. By default, the row
        names that came with the data, or else the row positions.
    features : sequence of str, optional
        The columns to cluster on. By default, every numeric column that does not look like an id
        or a row number; `Table.left_out` lists the rest.
    sheet : str, optional
        The name of a workbook's sheet. Needed if several hold anything.
    matrix : str, optional
        AnnData's features: "X", an entry of ``obsm`` such as "X_pca", "layers/NAME" or "raw".
        Needed if there is more than one of these. The columns of ``obs`` come with it.
    delimiter : str, optional
        The character between cells, or "tab". Commas, semicolons, tabs and bars are detected.
    decimal : {".", ","}, optional
        The decimal mark. Detected where the file proves it. Give it to allow thousands marks.
    encoding : str, optional
        The text encoding. UTF-8, UTF-16 and Windows-1252 are detected.
    header_row : int, optional
        The line or row that holds the column names, counted from 1. By default, the first that
        is more than a title.

    Raises
    ------
    InputError
        If the file is missing, damaged or ambiguous, a named column is absent, ids are missing
        or repeated, or a named feature holds text. Other faults in the features are raised when
        `Table.features` or `Table.values` is first used.
    """
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    _check_options(delimiter, decimal, encoding, header_row)
    if isinstance(source, str | os.PathLike):
        grid = {"decimal": decimal, "header_row": header_row}
        text = {"delimiter": delimiter, "encoding": encoding}
        return Table(make_cohort(_fetch(source, sheet, matrix, grid, text), id, features))
    _check_parts("anndata" if is_anndata(source) else "other", "the table", sheet, matrix)
    content = anndata_content(source, matrix) if is_anndata(source) else memory_content(source)
    return Table(make_cohort(content, id, features))


def as_cohort(data: object, **options: Any) -> Cohort:
    return cohort_of(data if isinstance(data, Table | Cohort) else read_table(data, **options))


def read_added(location: str, options: dict[str, Any]) -> Table:
    """An evaluation set, read as the table was. `book.xlsx#NAME` names another sheet or matrix."""
    if own := re.fullmatch(r"(?is)(.*\.(?:xls[xm]|h5ad)(?:\?[^#]*)?)#(.+)", location):
        location = own[1]
    suffix = Path(without_secrets(location) if is_url(location) else location).suffix
    part = _PARTS.get(_FORMATS.get(suffix.lower(), ""))
    chosen = {} if part is None else {part: own[2] if own else options[part]}
    return read_table(location, **{**options, "sheet": None, "matrix": None, **chosen})


def _fetch(path: str | os.PathLike[str], *options: Any) -> Content:
    shown = without_secrets(str(path)) if is_url(path) else path
    try:
        with local_file(path) as file:
            return _file_content(file, *options)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no file {shown}; check its name and folder.") from None
    except _UNREADABLE as error:
        cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
        raise InputError(
            f"Cannot read {shown} ({cause}); check that it is a complete file of that type "
            "and that you may open it."
        ) from None


def _file_content(
    file: Path, sheet: str | None, matrix: str | None, grid: dict[str, Any], text: dict[str, Any]
) -> Content:
    size, kind = file.stat().st_size, _format(file)
    _check_parts(kind, file.name, sheet, matrix)
    if kind == "text":
        return text_content(text_bytes(file), file.name, **grid, **text)
    limits.check_size(file.name, size, limits.MAX_FILE_BYTES)
    if kind == "workbook":
        return workbook_content(file, sheet, **grid)
    if kind == "anndata":
        return h5ad_content(file, matrix)
    return npy_content(file) if kind == "npy" else parquet_content(file)


def _format(file: Path) -> str:
    """What the name says. One that says nothing else is taken for text."""
    packed = file.suffix.lower() in OPENERS
    suffix = (Path(file.stem) if packed else file).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(f"Cannot read {suffix} files; save {file.name} as CSV, xlsx or Parquet.")
    # Some writers name a Parquet file after the compression inside it.
    if packed and _FORMATS.get(suffix, "parquet") != "parquet":
        raise InputError(f"Cannot read a {suffix} file inside {file.name}; unpack it first.")
    return _FORMATS.get(suffix, "text")


def _check_parts(kind: str, source: str, sheet: str | None, matrix: str | None) -> None:
    for name, given, holder in (("sheet", sheet, "a workbook"), ("matrix", matrix, "AnnData")):
        if given is not None and _PARTS.get(kind) != name:
            raise InputError(
                f"--{name} ({name}= in Python) is for {holder}, which {source} is not; omit it."
            )


def _check_options(
    delimiter: str | None, decimal: str | None, encoding: str | None, header_row: int | None
) -> None:
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"The delimiter cannot be {delimiter!r}; give one character, or 'tab'.")
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark cannot be {decimal!r}; give '.' or ','.")
    if header_row is not None and header_row < 1:
        raise InputError(f"The header row cannot be {header_row}; the first line is 1.")
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except LookupError:
        raise InputError(
            f"There is no encoding {encoding!r}; give a name such as utf-8, cp1250 or shift_jis."
        ) from None
