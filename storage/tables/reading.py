"""Read a table from a file, or from an object in memory."""

import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.locations import is_url, lasting_location, local_file, without_secrets
from jostle.storage.tables.cohort import Cohort, make_cohort, matching
from jostle.storage.tables.content import Content
from jostle.storage.tables.distances import as_distances
from jostle.storage.tables.options import OPTIONS, Reading, as_list
from jostle.storage.tables.readers import binary, fields
from jostle.storage.tables.readers.anndata import anndata_content, h5ad_content, is_anndata
from jostle.storage.tables.readers.excel import workbook_content
from jostle.storage.tables.readers.frames import memory_content
from jostle.storage.tables.readers.text import text_content
from jostle.storage.tables.readers.unpacking import OPENERS, text_bytes
from jostle.storage.tables.reshaping import transposed, with_missing
from jostle.storage.tables.table import Table, cohort_of


@dataclass(frozen=True)
class FileFormat:
    suffixes: tuple[str, ...]
    read: Callable[[Path, Reading], Content]
    takes: tuple[str, ...] = ()  # Of the options in `_FOR_SOME`.
    packs: bool = False  # Whether it may be compressed.


_GRID = ("header", "skip_rows", "comment")
_TEXT = FileFormat(
    (), lambda file, how: text_content(text_bytes(file), file.name, how), _GRID, True
)
_ANNDATA = FileFormat((".h5ad",), h5ad_content, ("matrix",))
FORMATS = (
    # Some writers name a Parquet file after the compression inside it.
    FileFormat((".parquet", ".pq", ".parq"), binary.parquet_content, packs=True),
    FileFormat((".feather", ".arrow"), binary.feather_content),
    FileFormat((".npy",), binary.npy_content),
    FileFormat((".xlsx", ".xlsm"), workbook_content, ("sheet", *_GRID)),
    _ANNDATA,
    FileFormat(fields.STATISTICAL_SUFFIXES, fields.statistical_content),
    FileFormat((".rds", ".rda", ".rdata"), fields.r_content, ("sheet",)),
    FileFormat((".fits", ".fit", ".fts"), fields.fits_content, ("sheet",), packs=True),
    FileFormat((".vot", ".votable", ".xml"), fields.votable_content, ("sheet",), packs=True),
    FileFormat((".arff",), fields.arff_content, packs=True),
    FileFormat((".gct",), fields.gct_content, ("skip_rows",), packs=True),
)
_FOR_SOME = {
    "sheet": "--sheet (sheet= in Python) is for a workbook or another file of several tables",
    "matrix": "--matrix (matrix= in Python) is for AnnData",
    "header": "--no-header (header= in Python) is for a text file or a workbook",
    "skip_rows": "--skip-rows (skip_rows= in Python) is for a text file or a workbook",
    "comment": "--comment (comment= in Python) is for a text file or a workbook",
}
_OTHER_FORMATS = {
    *(".xls", ".xlsb", ".ods", ".numbers", ".npz", ".mtx", ".h5", ".loom", ".json"),
    *(".mat", ".pkl", ".tar", ".tgz"),
}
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
    header: bool = True,
    skip_rows: Sequence[int] | None = None,
    comment: str | None = None,
    missing_values: Sequence[Any] | Mapping[str, Any] | None = None,
    transpose: bool = False,
    exclude: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    ordinal: Mapping[str, Sequence[Any]] | Sequence[str] | None = None,
    distances: bool = False,
) -> Table:
    """Read a table that has a row for each case.

    Parameters
    ----------
    source : str, path-like, data frame, array, sparse matrix, xarray object or AnnData
        A file or its URL, or data in memory. The suffix tells the format: text, xlsx, Parquet,
        Feather, .npy, .h5ad, SPSS, Stata, SAS, R, FITS, VOTable, ARFF or GCT. Text may be
        compressed as .gz, .bz2, .xz, .zst or .zip.
    id : str or sequence of str, optional
        The column that names the cases, or several that do so together. By default, the row
        names that came with the data, or else the row positions.
    features : sequence of str, optional
        The columns to cluster on. By default, every numeric column that does not look like an id
        or a row number; `Table.left_out` lists the rest. In any list of columns, * stands for
        any text.
    sheet : str, optional
        A workbook's sheet, or a table in a FITS, VOTable or R file. Needed if there are several.
    matrix : str, optional
        AnnData's features: "X", an entry of ``obsm`` such as "X_pca", "layers/NAME" or "raw".
        Needed if there is more than one of these. The columns of ``obs`` come with it.
    delimiter : str, optional
        The character between cells, or "tab". Commas, semicolons, tabs, bars and spaces are
        detected.
    decimal : {".", ","}, optional
        The decimal mark. Detected where the file proves it. Give it to allow thousands marks.
    encoding : str, optional
        The text encoding. UTF-8, UTF-16 and Windows-1252 are detected.
    header_row : int, optional
        The line or row that holds the column names, counted from 1. By default, the first that
        is more than a title or a comment.
    header : bool, default True
        False if there are no column names. The columns are then x0, x1 and so on.
    skip_rows : sequence of int, optional
        Lines or rows to leave out, such as units, counted from 1.
    comment : str, optional
        Leave out every line that begins with this. By default, those that begin with # and do
        not fit the table.
    missing_values : sequence, or mapping of column to sequence, optional
        Codes for a missing value, such as -999, besides the usual words.
    transpose : bool, default False
        True if the cases are in columns, as in a table with a row for each gene.
    exclude : sequence of str, optional
        Columns that are no features.
    categorical : sequence of str, optional
        Columns to use as features whose values have no order, whether text or codes.
    ordinal : mapping of column to sequence, optional
        Columns to use as features, each with its levels from low to high. For numbers and
        ordered categories, a list of the columns will do.
    distances : bool, default False
        True for a square matrix of distances, with the same ids along both sides. One triangle
        will do.

    Raises
    ------
    InputError
        If the file is missing, damaged or ambiguous, a named column is absent, ids are missing
        or repeated, or a named feature holds text. Other faults in the features are raised when
        `Table.features` or `Table.values` is first used.
    """
    reading = Reading(**{name: value for name, value in locals().items() if name in OPTIONS})
    content, exclude = _content(source, reading, id, exclude)
    table = make_cohort(content, id, features, exclude, categorical, ordinal)
    if distances and (features is not None or table.levels):
        raise InputError("Distances have no features to choose; omit those, or --distances.")
    return Table(as_distances(table) if distances else table)


def as_cohort(data: object, **options: Any) -> Cohort:
    return cohort_of(data if isinstance(data, Table | Cohort) else read_table(data, **options))


def read_added(location: str, options: dict[str, Any], exclude: Any = None) -> Table:
    """An evaluation set, read as the table was. `book.xlsx#NAME` names another sheet or matrix."""
    own = re.fullmatch(r"(?s)(.*\.\w+(?:\?[^#]*)?)#([^/]+|layers/.+|obsm/.+)", location)
    if own and {"sheet", "matrix"} & {*_format(_name(own[1])).takes}:
        location = own[1]
        options = options | {"sheet": own[2], "matrix": own[2]}
    content, _ = _content(location, Reading(**options_for(location, options)), None, exclude)
    return Table(make_cohort(content, None, None))


def options_for(source: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of another table's options that mean something for the format of this one."""
    takes = _ANNDATA.takes if is_anndata(source) else ()
    if isinstance(source, str | os.PathLike):
        takes = _format(_name(os.fspath(source))).takes
    return {k: v for k, v in options.items() if k in takes or k not in _FOR_SOME}


def stem_of(location: str) -> str:
    """A table's name without its folder and suffixes, as "cohort" for data/cohort.csv.gz."""
    file = _name(location)
    return (Path(file.stem) if file.suffix.lower() in OPENERS else file).stem


def _name(location: str) -> Path:
    return Path(without_secrets(location) if is_url(location) else location)


def _content(source: Any, reading: Reading, id: Any, exclude: Any) -> tuple[Content, list[str]]:
    """With a row for each case, and what is still to be excluded."""
    if isinstance(source, str | os.PathLike):
        content = _fetch(source, reading)
    elif is_anndata(source):
        _check_options(_ANNDATA.takes, reading, "the table")
        content = anndata_content(source, reading.matrix)
    else:
        _check_options((), reading, "the table")
        content = memory_content(source)
    later = list(map(str, as_list(exclude)))
    given = reading.given
    general = [code for code in reading.missing_values if "=" not in code[1:]]
    if reading.transpose and not content.turned:
        early = [name for name in later if content.find(name)]
        key = content.find(str(as_list(id)[0])) if len(as_list(id)) == 1 else None
        content = transposed(with_missing(content, general), key, matching(content, early))
        later = [name for name in later if name not in early]
        given |= {"exclude": early} | ({"id": key} if key else {})
    content = replace(content, reading=given, location=lasting_location(source))
    return with_missing(content, reading.missing_values), later


def _fetch(path: str | os.PathLike[str], reading: Reading) -> Content:
    shown = without_secrets(str(path)) if is_url(path) else path
    try:
        with local_file(path) as file:
            size = file.stat().st_size
            kind = _format(file)
            _check_name(file, kind)
            _check_options(kind.takes, reading, file.name)
            if kind is not _TEXT:
                limits.check_size(file.name, size, limits.MAX_FILE_BYTES)
            content = kind.read(file, reading)
            return content if reading.header else replace(content, headless=True)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no file {shown}; check its name and folder.") from None
    except _UNREADABLE as error:
        cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
        raise InputError(
            f"Cannot read {shown} ({cause}); check that it is a complete file of that type "
            "and that you may open it."
        ) from None


def _suffix(file: Path) -> str:
    return (Path(file.stem) if file.suffix.lower() in OPENERS else file).suffix.lower()


def _format(file: Path) -> FileFormat:
    """What the name says. One that says nothing else is taken for text."""
    return next((kind for kind in FORMATS if _suffix(file) in kind.suffixes), _TEXT)


def _check_name(file: Path, kind: FileFormat) -> None:
    suffix = _suffix(file)
    if suffix in _OTHER_FORMATS:
        raise InputError(f"Cannot read {suffix} files; save {file.name} as CSV, xlsx or Parquet.")
    if file.suffix.lower() in OPENERS and not kind.packs:
        raise InputError(f"Cannot read a {suffix} file inside {file.name}; unpack it first.")


def _check_options(takes: tuple[str, ...], reading: Reading, source: str) -> None:
    for name, holder in _FOR_SOME.items():
        if name not in takes and getattr(reading, name) != getattr(Reading(), name):
            raise InputError(f"{holder}, which {source} is not; omit it.")
