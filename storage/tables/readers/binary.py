"""Parquet, Feather and .npy files. Their declared size is checked before they are read."""

from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.frames import arrow_frame, memory_content
from jostle.storage.tables.readers.libraries import file_content


def parquet_content(file: Path, _: Reading) -> Content:
    with pq.ParquetFile(file) as parquet:
        declared = parquet.metadata
        schema = parquet.schema_arrow
    limits.check_shape(file.name, declared.num_rows, declared.num_columns)
    size = _declared_bytes(declared)
    limits.check_unpacked(file, size, limits.MAX_FILE_BYTES)
    # A long text that is stored once may stand in every row, so it is measured before it is copied.
    texts = [field.name for field in schema if _is_text(field.type)]
    with pq.ParquetFile(file, read_dictionary=texts) as parquet:
        return _arrow_content(file, parquet.read(), schema, size)


def feather_content(file: Path, _: Reading) -> Content:
    from pyarrow.dataset import dataset

    declared = dataset(file, format="feather")
    rows = declared.count_rows()
    columns = len(declared.schema)
    limits.check_shape(file.name, rows, columns)
    limits.check_unpacked(file, 8 * rows * columns, limits.MAX_FILE_BYTES)
    batches = []
    size = 0
    with pa.OSFile(str(file)) as stream:
        reader = pa.ipc.open_file(stream)
        for batch in map(reader.get_batch, range(reader.num_record_batches)):
            limits.check_unpacked(file, size := size + batch.nbytes, limits.MAX_FILE_BYTES)
            batches.append(batch)
    table = pa.Table.from_batches(batches, reader.schema)
    table.validate(full=True)
    return _arrow_content(file, table, table.schema, size)


def _arrow_content(file: Path, table: Any, schema: Any, size: int) -> Content:
    places = [at for at, field in enumerate(table.schema) if pa.types.is_dictionary(field.type)]
    size += sum(_text_bytes(table.column(at)) for at in places)
    limits.check_unpacked(file, size, limits.MAX_FILE_BYTES)
    for at in places:
        table = table.set_column(at, schema.field(at), table.column(at).cast(schema.field(at).type))
    return file_content(arrow_frame(table), file.name)


def _declared_bytes(declared: Any) -> int:
    size = 0
    for group in map(declared.row_group, range(declared.num_row_groups)):
        for at in range(group.num_columns):
            chunk = group.column(at)
            width = max(8, declared.schema.column(at).length)
            size += max(chunk.total_uncompressed_size, width * chunk.num_values)
    return size


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _text_bytes(column: Any) -> int:
    chunks = (chunk for chunk in column.chunks if _is_text(chunk.dictionary.type))
    return sum(pc.sum(pc.binary_length(c.dictionary).take(c.indices)).as_py() or 0 for c in chunks)


def npy_content(file: Path, _: Reading) -> Content:
    try:
        # A map costs no memory whatever the header claims, and NumPy never unpickles into one.
        with np.errstate(over="ignore"):
            mapped = np.lib.format.open_memmap(file, mode="r")
    except (ValueError, OverflowError, TokenError) as error:
        raise InputError(
            f"Cannot read {file.name} ({str(error).rstrip('.')}); save an array of numbers with "
            "numpy.save, and check that the file is complete."
        ) from None
    if mapped.ndim:
        limits.check_shape(file.name, len(mapped), mapped.size // max(1, len(mapped)))
    return memory_content(np.array(mapped), file.name, "file")
