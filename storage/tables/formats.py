"""The formats of files: how each is told, its reader, and the way in for those without one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from jostle.errors import InputError
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers import astronomy, binary, genomics, statistical
from jostle.storage.tables.readers.anndata import h5ad_content
from jostle.storage.tables.readers.arff import arff_content
from jostle.storage.tables.readers.excel import workbook_content
from jostle.storage.tables.readers.json_lines import json_lines_content
from jostle.storage.tables.readers.phylip import phylip_content
from jostle.storage.tables.readers.r import r_content
from jostle.storage.tables.readers.text import text_content
from jostle.storage.tables.readers.unpacking import PACKINGS, text_bytes, unpacked

Reader = Callable[[Path, Reading], Content]


@dataclass(frozen=True)
class FileFormat:
    suffixes: tuple[str, ...]
    read: Reader
    takes: tuple[str, ...] = ()  # Of the options that only some formats take.
    packs: bool = False  # Whether it may be compressed.
    opening: bytes | None = None  # A pattern that tells it where the suffix says nothing.


def _not_read(kind: str, way_in: str, *suffixes: str, opening: bytes | None = None) -> FileFormat:
    def refuse(file: Path, _: Reading) -> NoReturn:
        raise InputError(f"{file.name} is {kind}, which jostle does not read; {way_in}.")

    return FileFormat(suffixes, refuse, ("sheet", "matrix", *GRID), True, opening)


def _text(file: Path, reading: Reading) -> Content:
    return text_content(text_bytes(file), file.name, reading)


GRID = ("header", "skip_rows", "comment")
_IPAC = rb"(\\.*\n|\s*\n)*(\|.*\|\s*\n){2,4} "
# The number of cases, then a name alone, or before 0, or (in an upper triangle) before a fraction.
_PHYLIP = (
    rb"\s*\d+\s*\n([^\s,;]+\s*\n[^\s,;]+[ \t]+[\d.]"
    rb"|(?!-?\d+\.\d+\s)[^\s,;]+[ \t]+-?0(\.0*)?([eE][-+]?0+)?\s"
    rb"|[A-Za-z][^\n,;]*?[ \t]\d\.\d\S*[ \t]+\d)"
)
_SAVE = "save it as CSV, xlsx or Parquet"
TEXT = FileFormat((), _text, GRID, packs=True)
ANNDATA = FileFormat((".h5ad",), h5ad_content, ("matrix",))
_TENX = FileFormat((".mtx",), genomics.tenx_content, packs=True)
FORMATS = (
    # Some writers name a Parquet file after the compression inside it.
    FileFormat((".parquet", ".pq", ".parq"), binary.parquet_content, packs=True),
    FileFormat((".feather", ".arrow"), binary.feather_content),
    FileFormat((".npy",), binary.npy_content),
    FileFormat((".xlsx", ".xlsm"), workbook_content, ("sheet", *GRID)),
    FileFormat((".jsonl", ".ndjson"), json_lines_content, packs=True, opening=rb'\{ ?".*\}\s*\n\{'),
    ANNDATA,
    _TENX,
    FileFormat(tuple(statistical.READERS), statistical.statistical_content),
    FileFormat((".rds", ".rda", ".rdata"), r_content, ("sheet",)),
    FileFormat((".fits", ".fit", ".fts"), astronomy.fits_content, ("sheet",), packs=True),
    FileFormat((".vot", ".votable", ".xml"), astronomy.votable_content, ("sheet",), packs=True),
    FileFormat((".ipac",), astronomy.ipac_content, packs=True, opening=_IPAC),
    FileFormat((".arff",), arff_content, packs=True),
    FileFormat((".gct",), genomics.gct_content, ("skip_rows",), packs=True),
    FileFormat((), genomics.geo_content, packs=True, opening=rb"\^DATA(BASE|SET)\b|!Series_title"),
    FileFormat((), phylip_content, packs=True, opening=_PHYLIP),
    _not_read(
        "flow cytometry's FCS",
        "export its events as CSV, once they are compensated and gated",
        ".fcs",
        opening=rb"FCS\d\.\d {4}",
    ),
    _not_read(
        "HDF5",
        "load it in Python, as with scanpy.read_10x_h5 or read_loom, and save it with write_h5ad",
        *(".h5", ".hdf5", ".loom"),
        opening=rb"\x89HDF",
    ),
    _not_read("JSON", "save it as CSV, or as JSON Lines named .jsonl", ".json"),
    _not_read("BIOM", "make a table with biom convert --to-tsv, and give --transpose", ".biom"),
    _not_read(
        "VCF", "make a table of genotypes, as with plink2 --export A", opening=b"##fileformat=VCF"
    ),
    _not_read("an archive", "unpack it, and name the table or the 10x folder", ".tar", ".tgz"),
    _not_read("a kind of workbook", _SAVE, ".xls", ".xlsb", ".ods", ".numbers"),
    _not_read("a program's saved variables", _SAVE, ".npz", ".mat", ".pkl"),
)


def unpacked_name(file: Path) -> Path:
    return Path(file.stem) if file.suffix.lower() in PACKINGS else file


def suffix_of(file: Path) -> str:
    return unpacked_name(file).suffix.lower()


def format_by_name(file: Path) -> FileFormat:
    """A name that says nothing else is taken for text."""
    return next((kind for kind in FORMATS if suffix_of(file) in kind.suffixes), TEXT)


def format_of(file: Path, reading: Reading) -> FileFormat:
    """By its name, or by how it begins. A user who gives the layout of its lines means text."""
    if file.is_dir():
        return _TENX
    kind = format_by_name(file)
    if kind is not TEXT or reading.given.keys() & {"header_row", "delimiter", *GRID}:
        return kind
    with unpacked(file) as stream:
        start = stream.read(2**16)
    return next((each for each in FORMATS if each.opening and re.match(each.opening, start)), TEXT)
