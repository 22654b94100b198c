"""One variable as a zarr array: its metadata, and its chunks as bytes.

A study has well over a hundred small arrays, and zarr passes each read and write through an event
loop and two threads. That takes longer than the rest of a small study. tensorstore is quick, but
has no type for text. So this module cuts arrays into chunks itself, and only the codecs are a
library's. benchmarks/chunks.py measures the libraries.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil, prod
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, Zstd
from numpy.typing import NDArray

from jostle.storage.store.variables import Variable

CASES_PER_CHUNK = 2**18
_WORTH_COMPRESSING = 512  # Values in a chunk.
_FILLS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}  # As zarr spells them in JSON.
# Posteriors are mostly noise. A negative level passes over that, and still finds their runs.
_LEVELS = {"posteriors": -5}

Fetch = Callable[[Sequence[str]], list[bytes | None]]
"""Gives the content of each key, or None for a chunk that is not stored."""


class _Piece(NamedTuple):
    """The part of a selection that lies in one chunk."""

    key: str
    in_chunk: Any
    in_selection: Any


@dataclass(frozen=True)
class Chunked:
    """An array in zarr's format 3. It turns values into bytes and back; the caller stores them."""

    path: str
    metadata: dict[str, Any]
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: Any
    level: int | None  # Of zstd, if the chunks are compressed.

    @classmethod
    def of(cls, path: str, metadata: dict[str, Any]) -> "Chunked":
        """The array that a zarr.json describes."""
        # The first codec turns values into bytes. Then comes zstd, if any, and the checksum.
        later_codecs = [codec["name"] for codec in metadata["codecs"][1:]]
        if later_codecs not in (["crc32c"], ["zstd", "crc32c"]):
            raise ValueError("jostle did not write it")
        kind = metadata["data_type"]
        dtype = np.dtypes.StringDType() if kind == "string" else np.dtype(kind).newbyteorder("<")
        chunks = tuple(metadata["chunk_grid"]["configuration"]["chunk_shape"])
        level = metadata["codecs"][1]["configuration"]["level"] if "zstd" in later_codecs else None
        return cls(path, metadata, tuple(metadata["shape"]), chunks, dtype, level)

    @classmethod
    def new(
        cls, path: str, variable: Variable, sizes: Mapping[str, int], chunks: Mapping[str, int]
    ) -> "Chunked":
        """A new array. `sizes` and `chunks` give its length and its chunks' by dimension.

        A dimension that `chunks` does not name is kept whole, except that of the cases.
        """
        limits = {"case": CASES_PER_CHUNK, **chunks}
        shape = [int(sizes[dim]) for dim in variable.dims]
        chunk_shape = [
            max(1, min(size, int(limits.get(dim, size))))
            for dim, size in zip(variable.dims, shape, strict=True)
        ]
        is_text = variable.dtype == "str"
        codecs: list[dict[str, Any]]
        if is_text:
            codecs = [{"name": "vlen-utf8", "configuration": {}}]
        else:
            codecs = [{"name": "bytes", "configuration": {"endian": "little"}}]
        if prod(chunk_shape) >= _WORTH_COMPRESSING:
            level = _LEVELS.get(path.rpartition("/")[2], 1)
            codecs.append({"name": "zstd", "configuration": {"level": level, "checksum": False}})
        codecs.append({"name": "crc32c"})
        metadata = {
            "shape": shape,
            "data_type": "string" if is_text else variable.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": _FILLS.get(str(variable.fill), variable.fill),
            "codecs": codecs,
            "attributes": {"description": variable.meaning},
            "dimension_names": list(variable.dims),
            "zarr_format": 3,
            "node_type": "array",
        }
        return cls.of(path, metadata)

    @property
    def document(self) -> dict[str, bytes]:
        """The array's zarr.json, under its key."""
        return {f"{self.path}/zarr.json": json.dumps(self.metadata).encode()}

    @property
    def grid(self) -> tuple[int, ...]:
        """How many chunks there are along each dimension."""
        return tuple(ceil(size / step) for size, step in zip(self.shape, self.chunks, strict=True))

    def key(self, chunk: Sequence[int]) -> str:
        """The key of the chunk at that position in the grid."""
        return "/".join([self.path, "c", *map(str, chunk)])

    def read(self, index: Any, fetch: Fetch) -> NDArray[Any]:
        """The values at `index`: whole numbers and slices without a step, or an array of rows."""
        if isinstance(index, np.ndarray):
            return self._read_rows(index, fetch)
        spans, shape = self._spans(index)
        pieces = list(self._pieces(spans))
        contents = fetch([piece.key for piece in pieces])
        values = np.empty([len(span) for span in spans], self.dtype)
        for piece, content in zip(pieces, contents, strict=True):
            values[piece.in_selection] = self._decoded(content)[piece.in_chunk]
        return values.reshape(shape)

    def _read_rows(self, rows: NDArray[Any], fetch: Fetch) -> NDArray[Any]:
        """Read one chunk's height at a time, and only where it has some of the rows."""
        height = self.chunks[0]
        tops = rows - rows % height  # The first row of each row's chunk.
        values = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for top in np.unique(tops).tolist():
            band = self.read(slice(top, top + height), fetch)
            here = tops == top
            values[here] = band[rows[here] - top]
        return values

    def written(self, index: Any, values: Any, fetch: Fetch) -> Iterator[tuple[str, bytes]]:
        """The key and new content of each chunk that changes when `values` are put at `index`."""
        spans, shape = self._spans(index)
        cast = np.asarray(values).astype(self.dtype, copy=False)
        # NumPy wraps an integer that is too large round, without a word.
        if cast.dtype.kind in "iu" and cast is not values and not np.array_equal(cast, values):
            raise OverflowError(f"These values do not fit in {self.dtype}.")
        cast = np.broadcast_to(cast, shape).reshape([len(span) for span in spans])
        covers_whole_chunks = all(
            span.start % step == 0 and (span.stop % step == 0 or span.stop == size)
            for span, step, size in zip(spans, self.chunks, self.shape, strict=True)
        )
        for piece in self._pieces(spans):
            chunk = cast[piece.in_selection]
            if chunk.shape != self.chunks:
                # Chunks are stored at full size. Past the array's edge they hold the fill value,
                # and within it whatever was there before.
                before = None if covers_whole_chunks else fetch([piece.key])[0]
                chunk = self._decoded(before).copy()
                chunk[piece.in_chunk] = cast[piece.in_selection]
            yield piece.key, self._encoded(chunk)

    def _spans(self, index: Any) -> tuple[list[range], list[int]]:
        """The range that `index` takes of each dimension, and the shape that NumPy would give."""
        if index is ...:
            index = ()
        elif not isinstance(index, tuple):
            index = (index,)
        unnamed = [slice(None)] * (len(self.shape) - len(index))
        spans = []
        shape = []
        for size, each in zip(self.shape, [*index, *unnamed], strict=True):
            taken = range(size)[each]  # This settles negative numbers and open ends.
            if isinstance(taken, range):
                spans.append(taken)
                shape.append(len(taken))
            else:  # A single number drops its dimension from the shape.
                spans.append(range(taken, taken + 1))
        return spans, shape

    def _pieces(self, spans: list[range]) -> Iterator[_Piece]:
        """Cut a selection at the edges of the chunks."""
        for parts in product(*map(_cut_span, spans, self.chunks)):
            position, in_chunk, in_selection = zip(*parts, strict=True) if parts else ((), (), ())
            # With the Ellipsis, an array without dimensions gives an array and not a scalar.
            yield _Piece(self.key(position), (*in_chunk, ...), (*in_selection, ...))

    def _encoded(self, chunk: NDArray[Any]) -> bytes:
        is_text = self.dtype.kind == "T"
        plain = VLenUTF8().encode(chunk.astype(object).ravel()) if is_text else chunk.tobytes()
        content = bytes(plain if self.level is None else Zstd(self.level).encode(plain))
        return content + _checksum(content)

    def _decoded(self, content: bytes | None) -> NDArray[Any]:
        """A chunk's values. One that is not stored holds the fill value."""
        if content is None:
            fill = self.metadata["fill_value"]
            return np.full(self.chunks, float(fill) if self.dtype.kind == "f" else fill, self.dtype)
        body = content[:-4]
        if _checksum(body) != content[-4:]:
            raise ValueError("the checksum does not match")
        plain = body if self.level is None else Zstd().decode(body)
        if self.dtype.kind == "T":
            return np.asarray(VLenUTF8().decode(plain), self.dtype).reshape(self.chunks)
        return np.frombuffer(plain, self.dtype).reshape(self.chunks)


def _cut_span(span: range, step: int) -> Iterator[tuple[int, slice, slice]]:
    """Cut one dimension: each chunk's number, and the shared part within it and within the span."""
    if not span:
        return
    for top in range(span.start - span.start % step, span.stop, step):
        low = max(top, span.start)
        high = min(top + step, span.stop)
        yield top // step, slice(low - top, high - top), slice(low - span.start, high - span.start)


def _checksum(content: bytes) -> bytes:
    return int(google_crc32c.value(content)).to_bytes(4, "little")
