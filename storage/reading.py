"""Read a table from a file."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from jostle.errors import InputError
from jostle.storage.locations import is_url, local_file, without_secrets
from jostle.storage.reading_frames import frame_columns
from jostle.storage.reading_text import text_columns
from jostle.storage.table import Table, make_table

MAX_TEXT_BYTES = 2 * 2**30

_PARQUET = {".parquet", ".pq", ".parq"}
_OTHER_FORMATS = {
    *(".xlsx", ".xls", ".ods", ".npy", ".npz", ".h5ad", ".h5", ".json", ".feather", ".fits"),
    *(".rds", ".rdata", ".sav", ".dta", ".mat", ".pkl", ".tar", ".tgz"),
}
_UNREADABLE = (OSError, EOFError, pa.ArrowException, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def read_table(
    path: str | os.PathLike[str],
    *,
    id: str | None = None,
    features: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
) -> Table:
    """Read a CSV, TSV or Parquet file that has a row for each case.

    Parameters
    ----------
    path : str or path-like
        The file, or its URL. Text may be compressed as .gz, .bz2, .xz, .zst or .zip.
    id : str, optional
        The column that names the cases. By default, the row names that R or pandas saved, or
        else the row positions.
    features : sequence of str, optional
        The columns to cluster on. By default, every numeric column that does not look like an id
        or a row number; `Table.left_out` lists the rest.
    delimiter : str, optional
        The character between cells, or "tab". Commas, semicolons, tabs and bars are detected.
    decimal : {".", ","}, optional
        The decimal mark. Detected where the file proves it. Give it to allow thousands marks.
    encoding : str, optional
        The text encoding. UTF-8, UTF-16 and Windows-1252 are detected.
    header_row : int, optional
        The line that holds the column names, counted from 1. By default, the first that is
        more than a title.

    Returns
    -------
    Table

    Raises
    ------
    InputError
        If the file is missing, damaged or ambiguous, a named column is absent, ids are missing
        or repeated, or a named feature holds text. Other faults in the features are raised when
        `Table.features` or `Table.values` is first used.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"read_table takes the path of a file, not {type(path).__name__}; "
            "pass a DataFrame or an array straight to jostle.run."
        )
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    _check_options(delimiter, decimal, encoding, header_row)
    lines, shown = None, without_secrets(str(path)) if is_url(path) else path
    try:
        with local_file(path) as file:
            if _is_parquet(file):
                columns, index = frame_columns(_parquet(file))
            else:
                columns, index, lines = text_columns(
                    _text_bytes(file),
                    file.name,
                    delimiter=delimiter,
                    decimal=decimal,
                    encoding=encoding,
                    header_row=header_row,
                )
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no file {shown}; check its name and folder.") from None
    except _UNREADABLE as error:
        cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
        raise InputError(
            f"Cannot read {shown} ({cause}); check that it is a complete file of that type "
            "and that you may open it."
        ) from None
    return make_table(
        columns, file.name, "file", index=index, lines=lines, id=id, features=features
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


def _is_parquet(file: Path) -> bool:
    """Whether the name says Parquet. A name that says nothing else is taken for text."""
    suffix = file.suffix.lower()
    if suffix in _OPENERS:
        suffix = Path(file.stem).suffix.lower()
    if suffix in _OTHER_FORMATS and file.exists():
        raise InputError(f"Cannot read {suffix} files; save {file.name} as CSV or Parquet.")
    return suffix in _PARQUET


def _parquet(file: Path) -> pd.DataFrame:
    # Through pandas, which restores a saved index. Arrow types keep integers exact beside nulls.
    with pq.ParquetFile(file) as parquet:
        table = parquet.read()
    frame: pd.DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype)
    return frame


def _open_zip(file: Path) -> Any:
    with zipfile.ZipFile(file) as archive:
        # The Finder adds a hidden twin of each file.
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(
                f"{file.name} holds {len(names)} files; unpack the one with the table."
            )
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise zipfile.BadZipFile(error) from None


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".gzip": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.input_stream(file, compression="zstd"),
    ".zip": _open_zip,
}


def _text_bytes(file: Path) -> bytes:
    """The file's content, unpacked."""
    opener = _OPENERS.get(file.suffix.lower())
    size, content = file.stat().st_size, io.BytesIO()
    with opener(file) if opener else file.open("rb") as stream:
        while size <= MAX_TEXT_BYTES and (block := stream.read(2**22)):
            content.write(block)
            size = max(size, content.tell())
    if size > MAX_TEXT_BYTES:
        raise InputError(
            f"{file.name} holds more than {MAX_TEXT_BYTES / 2**30:g} GiB of text; "
            "save it as Parquet."
        )
    return content.getvalue()
