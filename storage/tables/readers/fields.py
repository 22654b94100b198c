"""The formats of single fields, each read by that field's library."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError, extra
from jostle.storage import limits
from jostle.storage.tables.columns import Column
from jostle.storage.tables.content import Content, choose
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.frames import memory_content
from jostle.storage.tables.readers.text import text_content
from jostle.storage.tables.readers.unpacking import OPENERS, text_bytes
from jostle.storage.tables.reshaping import transposed
from jostle.storage.wording import some

_STATISTICAL = {
    **dict.fromkeys((".sav", ".zsav"), "read_sav"),
    **{".por": "read_por", ".dta": "read_dta", ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport"},
}
STATISTICAL_SUFFIXES = tuple(_STATISTICAL)
_R_PACKING = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}


@contextmanager
def _library(file: Path, kind: str) -> Iterator[None]:
    """These libraries warn of what they do not keep, and raise whatever a bad file leads to."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {file.name} as {kind} ({error!r:.200}); check that it is a complete "
            "file of that type, or save it as CSV."
        ) from None


def _content(data: Any, source: str) -> Content:
    return replace(
        memory_content(data, source, "file"), renumber="name other ids with --id (id= in Python)"
    )


def _one_of(names: Sequence[str], wanted: str | None, source: str) -> str:
    if not names:
        raise InputError(f"There is no table in {source}; save one with a row for each case.")
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted is not None and (name := choose(str(wanted), names)):
        return name
    problem = "are several tables" if wanted is None else f"is no table {wanted!r}"
    raise InputError(
        f"There {problem} in {source}; with --sheet (sheet= in Python), choose among "
        f"{some(names, 20, repr)}."
    )


def statistical_content(file: Path, reading: Reading) -> Content:
    """SPSS, Stata and SAS. The library makes their declared missing values NaN."""
    library = extra("pyreadstat", "spss", file.name)
    suffix = file.suffix.lower()
    read = getattr(library, _STATISTICAL[suffix])
    options = {"encoding": reading.encoding} if reading.encoding else {}
    with _library(file, "SPSS, Stata or SAS data"):
        declared = read(file, metadataonly=True, **options)[1]
        rows = declared.number_rows or 0
        columns = declared.number_columns
        limits.check_shape(file.name, rows, columns)
        limits.check_unpacked(file, 8 * rows * columns, limits.MAX_FILE_BYTES)
        # Some of these formats declare no number of rows.
        most = min(limits.MAX_CASES, limits.MAX_CELLS // max(1, columns))
        frame, about = read(file, row_limit=0 if rows else most + 1, **options)
        sets = about.value_labels
        catalogue = file.with_suffix(".sas7bcat")
        if catalogue.exists():
            sets = library.read_sas7bcat(catalogue)[1].value_labels
    content = _content(frame, file.name)
    labels = {name: sets.get(kind, {}) for name, kind in about.variable_to_label.items()}
    return replace(content, columns=[_labelled(c, labels.get(c.name)) for c in content.columns])


def _labelled(column: Column, labels: dict[Any, str] | None) -> Column:
    """A column stays a measurement if any of its values has no label."""
    if not labels or column.is_text:
        return column
    column = replace(column, value_labels=labels)
    present = np.unique(column.numbers[~np.isnan(column.numbers)]).tolist()
    if not set(present) <= labels.keys():
        return column
    names = pd.Series(column.numbers).map(labels)
    named = pd.Categorical(names, list(dict.fromkeys(labels[code] for code in present)))
    return replace(column, note="categories", original=pd.Series(named), labelled=True)


def r_content(file: Path, reading: Reading) -> Content:
    rdata = extra("rdata", "r", file.name)
    with file.open("rb") as stream:
        data = text_bytes(file, _R_PACKING.get(stream.read(2), ""))
    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(np.ma.filled(days * 1.0, np.nan), unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(np.ma.filled(seconds * 1.0, np.nan), unit="s"),
        "integer64": lambda bits, _: pd.arrays.IntegerArray(
            np.asarray(bits).view(np.int64), np.asarray(bits).view(np.int64) == -(2**63)
        ),
        "dist": _square,
    }
    with _library(file, "R data"):
        parsed = rdata.parser.parse_data(data, extension=file.suffix.lower())
        held = rdata.conversion.convert(
            parsed, classes, default_encoding=reading.encoding or "utf-8"
        )
    if file.suffix.lower() == ".rds":
        held = {file.stem: held} if not isinstance(held, dict) else held
    tables = {str(name): each for name, each in held.items() if getattr(each, "ndim", 0) == 2}
    table = tables[_one_of(list(tables), reading.sheet, file.name)]
    if hasattr(table, "to_pandas"):  # A matrix with names.
        table = table.to_pandas().rename_axis(index=None, columns=None)
    if isinstance(table, pd.DataFrame) and table.index.equals(pd.RangeIndex(1, len(table) + 1)):
        table = table.reset_index(drop=True)
    return _content(table, file.name)


def _square(lower: Any, attributes: Any) -> pd.DataFrame:
    """R keeps the lower triangle of a dist, column by column."""
    size = int(attributes["Size"][0])
    limits.check_shape("the distances", size, size)
    matrix = np.zeros((size, size))
    names = attributes.get("Labels", np.arange(1, size + 1))
    matrix[np.triu_indices(size, 1)] = np.ma.filled(lower * 1.0, np.nan)
    return pd.DataFrame(matrix + matrix.T, names, names)


def fits_content(file: Path, reading: Reading) -> Content:
    fits = extra("astropy.io.fits", "astro", file.name)
    source = io.BytesIO(text_bytes(file)) if file.suffix.lower() in OPENERS else file.open("rb")
    with _library(file, "FITS"), source, fits.open(source, memmap=False) as units:
        names = [unit.name for unit in units]
        tables = {
            name if name and names.count(name) == 1 else str(at): unit
            for at, (name, unit) in enumerate(zip(names, units, strict=True))
            if isinstance(unit, fits.BinTableHDU | fits.TableHDU)
        }
        unit = tables[_one_of(list(tables), reading.sheet, file.name)]
        limits.check_shape(file.name, unit.header["NAXIS2"], unit.header["TFIELDS"])
        limits.check_unpacked(file, unit.size, limits.MAX_FILE_BYTES)
        return _astropy_content(extra("astropy.table", "astro", "").Table.read(unit), file.name)


def votable_content(file: Path, reading: Reading) -> Content:
    votable = extra("astropy.io.votable", "astro", file.name)
    with _library(file, "a VOTable"):
        held = votable.parse(io.BytesIO(text_bytes(file))).iter_tables()
        tables = {each.name or str(at): each for at, each in enumerate(held, start=1)}
        table = tables[_one_of(list(tables), reading.sheet, file.name)]
        return _astropy_content(table.to_table(use_names_over_ids=True), file.name)


def _astropy_content(table: Any, source: str) -> Content:
    """A column of arrays becomes NAME_1, NAME_2 and so on, which are features only if named."""
    widths = {name: int(np.prod(table[name].shape[1:])) for name in table.colnames}
    limits.check_shape(source, len(table), sum(widths.values()))
    columns = {}
    parts = set[str]()
    for name, cells in table.columns.items():
        if cells.ndim == 1:
            columns[name] = cells
            continue
        own = {f"{name}_{at + 1}": part for at, part in enumerate(cells.reshape(len(table), -1).T)}
        columns |= own
        parts |= own.keys()
    content = _content(type(table)(columns, copy=False).to_pandas(), source)
    noted = [replace(c, note="part of an array") if c.name in parts else c for c in content.columns]
    return replace(content, columns=noted)


def arff_content(file: Path, reading: Reading) -> Content:
    from scipy.io.arff import loadarff

    with _library(file, "ARFF"):
        text = text_bytes(file).decode(reading.encoding or "utf-8-sig")
        records, about = loadarff(io.StringIO(text, newline=None))
        frame = pd.DataFrame(records)
        for name in about.names():
            if about[name][0] == "nominal":
                cells = frame[name].str.decode("ascii")
                frame[name] = pd.Categorical(cells.where(cells != "?"), list(about[name][1] or ()))
    return _content(frame, file.name)


def gct_content(file: Path, reading: Reading) -> Content:
    """Its second line counts the features, the cases, and from version 1.3 the notes on each."""
    data = text_bytes(file)
    with _library(file, "GCT"):
        features, cases, *notes = map(int, data[:1000].splitlines()[1].split())
        on_features, on_cases = notes or (1, 0)
    limits.check_shape(file.name, cases, features)
    content = text_content(data, file.name, replace(reading, delimiter="\t", header_row=3))
    if content.cases < features + on_cases - len(reading.skip_rows) or len(content.names) < cases:
        raise InputError(
            f"{file.name} declares {features:,} rows and {cases:,} cases but holds fewer; check "
            "that it is complete."
        )
    first, *others = content.columns
    content = replace(content, columns=[first, *others[on_features:]], index=first.name)
    return transposed(content, notes=on_cases)
