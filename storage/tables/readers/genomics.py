"""Expression tables, which have the cases in columns: GCT, GEO's files and 10x folders."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.tables.content import Content
from jostle.storage.tables.matrix import Matrix
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.frames import annotated
from jostle.storage.tables.readers.libraries import reading_as
from jostle.storage.tables.readers.text import as_utf8, text_content
from jostle.storage.tables.readers.unpacking import text_bytes
from jostle.storage.tables.reshaping import transposed, unique_names, with_missing

_GENES = "Gene Expression"


def gct_content(file: Path, reading: Reading) -> Content:
    """Its second line counts the features, the cases, and from version 1.3 the notes on each."""
    data = text_bytes(file)
    with reading_as(file, "GCT"):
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
    return transposed(content, cases=reading.cases, notes=on_cases)


def geo_content(file: Path, reading: Reading) -> Content:
    """A data set in SOFT, or a series matrix."""
    data = as_utf8(text_bytes(file), file.name, reading)
    begin = re.search(rb"(?m)^!(dataset|series_matrix)_table_begin.*\n", data)
    if begin is None:
        raise InputError(
            f"{file.name} is GEO's SOFT, but has no table of all samples; download the series "
            "matrix or the data set (GDS) from GEO, and give that."
        )
    end = data.find(b"\n!%b_table_end" % begin[1], begin.end() - 1)
    if end < 0:
        raise InputError(f"The table in {file.name} has no end; check that it is complete.")
    if b"\n" not in data[begin.end() : end].strip():
        raise InputError(
            f"{file.name} describes its samples but holds no values, as is usual for sequencing; "
            "download the series' supplementary table from GEO, and give that with --transpose."
        )
    above = data.count(b"\n", 0, begin.end())
    table = b"\n" * above + data[begin.end() : end + 1]
    how = Reading(delimiter="\t", encoding="utf-8", header_row=above + 1)
    content = text_content(table, file.name, how)
    if reading.transpose is False or not any(name.startswith("GSM") for name in content.names):
        return content
    general = [code for code in reading.missing_values if "=" not in code[1:]]
    return transposed(
        with_missing(content, general), content.names[0], cases=reading.cases or ["GSM*"]
    )


def tenx_content(file: Path, _: Reading) -> Content:
    """`file` is Cell Ranger's folder, or the matrix in it. GEO puts a prefix before each name."""
    from scipy.io import mminfo, mmread

    counts = _only(file, "", r".*matrix\.mtx") if file.is_dir() else file
    prefix = counts.name.lower().rpartition("matrix.mtx")[0]
    with reading_as(counts, "a 10x matrix"):
        cells = _listed(_only(counts.parent, prefix, r"barcodes\.tsv"))
        genes = _listed(_only(counts.parent, prefix, r"(features|genes)\.tsv"))
        data = text_bytes(counts)
        rows, columns, entries = mminfo(io.BytesIO(data))[:3]
        limits.check_shape(file.name, columns, rows, entries)
        if (rows, columns) != (len(genes), len(cells)) or entries > len(data):
            raise InputError(
                f"{counts.name} declares {rows:,} features, {columns:,} cells and {entries:,} "
                f"counts, beside lists of {len(genes):,} and {len(cells):,}; check the three files."
            )
        values: Any = mmread(io.BytesIO(data))
    names = unique_names(genes[min(1, genes.shape[1] - 1)].tolist())
    matrix = Matrix.of(values.T, file.name, names)
    barcodes = pd.DataFrame(index=pd.Index(cells[0], name="barcode"))
    kinds = genes[2].tolist() if genes.shape[1] > 2 else []
    others = zip(names, kinds, strict=True) if _GENES in kinds else ()
    doubts = {name: kind.lower() for name, kind in others if kind != _GENES}
    return replace(annotated(matrix, barcodes, "", file.name, "file"), doubts=doubts)


def _only(folder: Path, prefix: str, name: str) -> Path:
    wanted = re.compile(rf"(?i){re.escape(prefix)}{name}(\.gz)?")
    found = sorted(path for path in folder.iterdir() if wanted.fullmatch(path.name))
    if len({path.name.removesuffix(".gz") for path in found}) != 1:
        raise InputError(
            f"Cannot read {folder.name or folder} as a 10x folder, which has one each of "
            "matrix.mtx, barcodes.tsv and features.tsv; name the file with the table."
        )
    return found[0]


def _listed(file: Path) -> pd.DataFrame:
    stream = io.BytesIO(text_bytes(file))
    return pd.read_csv(stream, sep="\t", header=None, dtype=str, keep_default_na=False)
