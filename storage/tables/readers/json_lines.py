"""JSON Lines, through Arrow. A nested object gives columns named as in "scores.math"."""

from pathlib import Path

import pyarrow as pa

from jostle.storage import limits
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.frames import arrow_frame
from jostle.storage.tables.readers.libraries import file_content, reading_as
from jostle.storage.tables.readers.text import as_utf8
from jostle.storage.tables.readers.unpacking import text_bytes


def json_lines_content(file: Path, reading: Reading) -> Content:
    from pyarrow import json

    data = as_utf8(text_bytes(file), file.name, reading)
    limits.check_shape(file.name, data.count(b"\n"), 0)
    options = json.ReadOptions(use_threads=False, block_size=limits.MAX_LINE_LENGTH)
    with reading_as(file, "JSON Lines"):
        table = json.read_json(pa.BufferReader(data), options)
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return file_content(arrow_frame(table), file.name)
