"""Read a table from a file, or from an object in memory."""

import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.locations import is_url, lasting_location, local_file, without_secrets
from jostle.storage.tables import formats
from jostle.storage.tables.cohort import Cohort, make_cohort, matching
from jostle.storage.tables.content import Content
from jostle.storage.tables.distances import as_distances
from jostle.storage.tables.formats import unpacked_name
from jostle.storage.tables.options import OPTIONS, Reading, as_list
from jostle.storage.tables.readers.anndata import anndata_content, is_anndata
from jostle.storage.tables.readers.frames import memory_content
from jostle.storage.tables.readers.unpacking import PACKINGS
from jostle.storage.tables.reshaping import transposed, with_missing, written_as_is
from jostle.storage.tables.table import Table, cohort_of

_FOR_SOME = {
    "sheet": "--sheet (sheet= in Python) is for a workbook or another file of several tables",
    "matrix": "--matrix (matrix= in Python) is for AnnData",
    "header": "--no-header (header= in Python) is for a text file or a workbook",
    "skip_rows": "--skip-rows (skip_rows= in Python) is for a text file or a workbook",
    "comment": "--comment (comment= in Python) is for a text file or a workbook",
}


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
    transpose: bool | None = None,
    exclude: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    ordinal: Mapping[str, Sequence[Any]] | Sequence[str] | None = None,
    distances: bool = False,
    cases: Sequence[str] | None = None,
    as_written: Sequence[str] | None = None,
) -> Table:
    """Read a table that has a row for each case.

    Parameters
    ----------
    source : str, path-like, data frame, array, sparse matrix, xarray object or AnnData
        A file or its URL, or data in memory. The file may be text, xlsx, Parquet, Feather, .npy,
        JSON Lines, .h5ad, a 10x folder, SPSS, Stata, SAS, R, FITS, VOTable, IPAC, ARFF, GCT, GEO's
        or PHYLIP's. Text may be compressed as .gz, .bz2, .xz, .zst or .zip.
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
    transpose : bool, optional
        True if the cases are in columns, as in a table with a row for each gene. False says that
        the rows are the cases, even if they look like genes.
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
    cases : sequence of str, optional
        Where the cases are in columns, the columns that are cases, as in ``["GSM*"]``. By default,
        those of numbers, except annotations such as Start, End and Length.
    as_written : sequence of str, optional
        Columns whose values are all meant as they stand: a far pile at one code, an answer
        labelled "Don't know", or levels that differ only in letter case.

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
    if own and {"sheet", "matrix"} & {*formats.format_by_name(_name(own[1])).takes}:
        location = own[1]
        options = options | {"sheet": own[2], "matrix": own[2]}
    content, _ = _content(location, Reading(**options_for(location, options)), None, exclude)
    return Table(make_cohort(content, None, None))


def options_for(source: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of another table's options that mean something for the format of this one."""
    takes = formats.ANNDATA.takes if is_anndata(source) else ()
    if isinstance(source, str | os.PathLike):
        takes = formats.format_by_name(_name(os.fspath(source))).takes
    return {k: v for k, v in options.items() if k in takes or k not in _FOR_SOME}


def stem_of(location: str) -> str:
    """A table's name without its folder and suffixes, as "cohort" for data/cohort.csv.gz."""
    return unpacked_name(_name(location)).stem


def _name(location: str) -> Path:
    return Path(without_secrets(location) if is_url(location) else location)


def _content(source: Any, reading: Reading, id: Any, exclude: Any) -> tuple[Content, list[str]]:
    """With a row for each case, and what is still to be excluded."""
    if isinstance(source, str | os.PathLike):
        content = _fetch(source, reading)
    elif is_anndata(source):
        _check_options(formats.ANNDATA.takes, reading, "the table")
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
        content = transposed(
            with_missing(content, general), key, matching(content, early), reading.cases
        )
        later = [name for name in later if name not in early]
        given |= {"exclude": early} | ({"id": key} if key else {})
    if reading.cases and not content.turned:
        raise InputError("--cases (cases= in Python) picks among columns; give --transpose too.")
    content = replace(content, reading=given, location=lasting_location(source))
    content = written_as_is(content, matching(content, reading.as_written))
    return with_missing(content, reading.missing_values), later


def _fetch(path: str | os.PathLike[str], reading: Reading) -> Content:
    shown = without_secrets(str(path)) if is_url(path) else path
    try:
        with local_file(path) as file:
            size = file.stat().st_size
            kind = formats.format_of(file, reading)
            if file.suffix.lower() in PACKINGS and not kind.packs:
                inside = formats.suffix_of(file)
                raise InputError(
                    f"Cannot read a {inside} file inside {file.name}; unpack it first."
                )
            _check_options(kind.takes, reading, file.name)
            if kind is not formats.TEXT:
                limits.check_size(file.name, size, limits.MAX_FILE_BYTES)
            content = kind.read(file, reading)
            return content if reading.header else replace(content, headless=True)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no file {shown}; check its name and folder.") from None
    except (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile) as error:
        cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
        raise InputError(
            f"Cannot read {shown} ({cause}); check that it is a complete file of that type "
            "and that you may open it."
        ) from None


def _check_options(takes: tuple[str, ...], reading: Reading, source: str) -> None:
    for name, holder in _FOR_SOME.items():
        if name not in takes and getattr(reading, name) != getattr(Reading(), name):
            raise InputError(f"{holder}, which {source} is not; omit it.")
