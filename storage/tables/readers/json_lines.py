"""JSON Lines, through Arrow. A nested object gives columns named as in "scores.math"."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jostle.storage import limits
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.frames import arrow_frame
from jostle.storage.tables.readers.libraries import file_content, reading_as
from jostle.storage.tables.readers.text import as_utf8
from jostle.storage.tables.readers.unpacking import text_bytes


def json_lines_content(file: Path, reading: Reading) -> Content:
    from pyarrow.json import ReadOptions, read_json

    data = as_utf8(text_bytes(file), file.name, reading)
    limits.check_shape(file.name, data.count(b"\n"), 0)
    options = ReadOptions(use_threads=False, block_size=limits.MAX_LINE_LENGTH)
    with reading_as(file, "JSON Lines"):
        try:
            table = read_json(pa.BufferReader(data), options)
        except pa.ArrowInvalid:
            return _as_python_reads(data, file.name)
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    floats = (column for column in table.columns if pa.types.is_floating(column.type))
    if any((pc.max(pc.abs(column)).as_py() or 0) >= 2**63 for column in floats):
        return _as_python_reads(data, file.name)
    return file_content(arrow_frame(table), file.name)


def _as_python_reads(data: bytes, source: str) -> Content:
    """Arrow refuses Python's NaN and a word among numbers, and rounds the longest ids."""
    rows = [json.loads(line, parse_int=str) for line in data.splitlines() if line.strip()]
    return file_content(pd.json_normalize(rows), source)
