"""FITS, VOTable and IPAC tables, through Astropy."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jostle.errors import extra
from jostle.storage import limits
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.frames import unused_name
from jostle.storage.tables.readers.libraries import file_content, one_table, reading_as
from jostle.storage.tables.readers.text import as_utf8
from jostle.storage.tables.readers.unpacking import PACKINGS, text_bytes


def fits_content(file: Path, reading: Reading) -> Content:
    fits = extra("astropy.io.fits", "astro", file.name)
    source = io.BytesIO(text_bytes(file)) if file.suffix.lower() in PACKINGS else file.open("rb")
    with reading_as(file, "FITS"), source, fits.open(source, memmap=False) as units:
        names = [unit.name for unit in units]
        tables = {
            name if name and names.count(name) == 1 else str(at): unit
            for at, (name, unit) in enumerate(zip(names, units, strict=True))
            if isinstance(unit, fits.BinTableHDU | fits.TableHDU)
        }
        unit = tables[one_table(list(tables), reading.sheet, file.name)]
        limits.check_shape(file.name, unit.header["NAXIS2"], unit.header["TFIELDS"])
        limits.check_unpacked(file, unit.size, limits.MAX_FILE_BYTES)
        columns = {column.name: _masked(unit, column) for column in unit.columns}
        for name in [
            name for name in columns if f"{name}.mask" in columns
        ]:  # As Astropy saves one.
            columns[name] = np.ma.masked_array(columns[name], columns.pop(f"{name}.mask"))
        return _astropy_content(extra("astropy.table", "astro", "").Table(columns), file.name)


def _masked(unit: Any, column: Any) -> Any:
    """TNULL stands for the stored value, before any scaling. Astropy compares the scaled one."""
    stored = unit.data.view(np.ndarray)[column.name]
    cells = unit.data[column.name]
    if column.format.lstrip("1").startswith(("PA", "QA")):  # Text of any length comes as letters.
        cells = np.array(["".join(letters) for letters in cells])
    if cells.dtype.kind in "SU":
        cells = np.char.rstrip(np.asarray(cells))
        blank = np.char.str_len(cells) == 0
    elif stored.dtype.kind == "S":  # A number in an ASCII table.
        blank = np.isin(np.char.strip(stored), [b"", str(column.null or "").strip().encode()])
    elif column.format.endswith("L"):
        blank = stored == 0
    else:
        blank = stored == column.null if stored.shape == cells.shape else np.zeros(1, bool)
    return np.ma.masked_array(cells, blank) if blank.any() else cells


def votable_content(file: Path, reading: Reading) -> Content:
    votable = extra("astropy.io.votable", "astro", file.name)
    with reading_as(file, "a VOTable"):
        held = votable.parse(io.BytesIO(text_bytes(file))).iter_tables()
        tables = {each.name or str(at): each for at, each in enumerate(held, start=1)}
        table = tables[one_table(list(tables), reading.sheet, file.name)]
        return _astropy_content(table.to_table(use_names_over_ids=True), file.name)


def ipac_content(file: Path, reading: Reading) -> Content:
    tables = extra("astropy.io.ascii", "astro", file.name)
    lines = as_utf8(text_bytes(file), file.name, reading).decode().split("\n")
    with reading_as(file, "an IPAC table"):
        return _astropy_content(tables.read(lines, format="ipac", guess=False), file.name)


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
        own = {
            unused_name(f"{name}_{at + 1}", widths): part
            for at, part in enumerate(cells.reshape(len(table), -1).T)
        }
        columns |= own
        parts |= own.keys()
    content = file_content(type(table)(columns, copy=False).to_pandas(), source)
    noted = [replace(c, note="part of an array") if c.name in parts else c for c in content.columns]
    # An empty text is how these formats write a missing one.
    return replace(content, columns=[replace(c, declared=("",)) if c.is_text else c for c in noted])
