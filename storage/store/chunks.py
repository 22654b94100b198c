"""One variable as a zarr array: its metadata, and its chunks as bytes.

A study has some 200 small arrays. zarr passes each through an event loop and two threads, which
took longer than the fits of a small study, so only the codecs here are a library's.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, Zstd
from numpy.typing import NDArray

from jostle.storage.store.variables import Variable

CASES_PER_CHUNK = 2**18
_WORTH_COMPRESSING = 512
_FILLS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_ZSTD = {"name": "zstd", "configuration": {"level": 1, "checksum": False}}

Fetch = Callable[[Sequence[str]], list[bytes | None]]


@dataclass(frozen=True)
class Chunked:
    path: str
    metadata: dict[str, Any]
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: Any
    compressed: bool

    @classmethod
    def of(cls, path: str, metadata: dict[str, Any]) -> "Chunked":
        *first, last = (codec["name"] for codec in metadata["codecs"])
        if first[1:] not in ([], ["zstd"]) or last != "crc32c":
            raise ValueError("jostle did not write it")
        kind, grid = metadata["data_type"], metadata["chunk_grid"]["configuration"]["chunk_shape"]
        dtype = np.dtypes.StringDType() if kind == "string" else np.dtype(kind).newbyteorder("<")
        return cls(path, metadata, tuple(metadata["shape"]), tuple(grid), dtype, len(first) > 1)

    @classmethod
    def new(
        cls, path: str, variable: Variable, sizes: Mapping[str, int], chunks: Mapping[str, int]
    ) -> "Chunked":
        """Dimensions that `chunks` does not name are not cut, but for cases."""
        limits, text = {"case": CASES_PER_CHUNK, **chunks}, variable.dtype == "str"
        shape = [int(sizes[dim]) for dim in variable.dims]
        grid = [max(1, int(min(sizes[d], limits.get(d, sizes[d])))) for d in variable.dims]
        serial = {"name": "bytes", "configuration": {"endian": "little"}}
        codecs: list[Any] = [{"name": "vlen-utf8", "configuration": {}} if text else serial]
        codecs += [_ZSTD] if prod(grid) >= _WORTH_COMPRESSING else []
        metadata = {
            "shape": shape,
            "data_type": "string" if text else variable.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": grid}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": _FILLS.get(str(variable.fill), variable.fill),
            "codecs": [*codecs, {"name": "crc32c"}],
            "attributes": {"description": variable.meaning},
            "dimension_names": list(variable.dims),
            "zarr_format": 3,
            "node_type": "array",
        }
        return cls.of(path, metadata)

    @property
    def document(self) -> dict[str, bytes]:
        return {f"{self.path}/zarr.json": json.dumps(self.metadata).encode()}

    @property
    def grid(self) -> tuple[int, ...]:
        """How many chunks there are along each dimension."""
        return tuple(-(-size // step) for size, step in zip(self.shape, self.chunks, strict=True))

    def key(self, chunk: Sequence[int]) -> str:
        return "/".join([self.path, "c", *map(str, chunk)])

    def read(self, index: Any, fetch: Fetch) -> NDArray[Any]:
        """`index` has whole numbers and plain slices, or is an array of rows."""
        if isinstance(index, np.ndarray):
            out = np.empty((len(index), *self.shape[1:]), self.dtype)
            for first in np.unique(tops := index - index % self.chunks[0]).tolist():
                held = self.read(slice(first, first + self.chunks[0]), fetch)
                out[tops == first] = held[index[tops == first] - first]
            return out
        spans, kept = self._spans(index)
        out, pieces = np.empty(tuple(map(len, spans)), self.dtype), list(self._pieces(spans))
        for (_, inner, outer), content in zip(pieces, fetch([p[0] for p in pieces]), strict=True):
            out[outer] = self._decoded(content)[inner]
        return out.reshape(kept)

    def written(self, index: Any, values: Any, fetch: Fetch) -> Iterator[tuple[str, bytes]]:
        """The chunks that hold the values. One that they fill in part is read first."""
        spans, kept = self._spans(index)
        cast = np.asarray(values).astype(self.dtype, copy=False)
        if cast.dtype.kind in "iu" and cast is not values and not np.array_equal(cast, values):
            raise OverflowError(f"These values do not fit in {self.dtype}.")
        cast = np.broadcast_to(cast, kept).reshape(tuple(map(len, spans)))
        aligned = all(
            span.start % step == 0 and (span.stop % step == 0 or span.stop == size)
            for span, step, size in zip(spans, self.chunks, self.shape, strict=True)
        )
        for key, inner, outer in self._pieces(spans):
            if (chunk := cast[outer]).shape != self.chunks:
                chunk = self._decoded(None if aligned else fetch([key])[0]).copy()
                chunk[inner] = cast[outer]
            yield key, self._encoded(chunk)

    def _spans(self, index: Any) -> tuple[list[range], list[int]]:
        """What is taken of each dimension, and the shape without those that a number picks."""
        given = () if index is ... else index if isinstance(index, tuple) else (index,)
        padded = [*given, *[slice(None)] * (len(self.shape) - len(given))]
        taken = [range(size)[each] for size, each in zip(self.shape, padded, strict=True)]
        spans = [each if isinstance(each, range) else range(each, each + 1) for each in taken]
        return spans, [len(each) for each in taken if isinstance(each, range)]

    def _pieces(self, spans: list[range]) -> Iterator[tuple[str, Any, Any]]:
        """Each chunk's key, the part of it that is taken, and where that lies in the whole."""

        def along(span: range, step: int) -> Iterator[tuple[int, slice, slice]]:
            for top in range(span.start - span.start % step, span.stop, step) if span else ():
                low, high = max(top, span.start), min(top + step, span.stop)
                outer = slice(low - span.start, high - span.start)
                yield top // step, slice(low - top, high - top), outer

        for parts in product(*map(along, spans, self.chunks)):
            chunk, inner, outer = zip(*parts, strict=True) if parts else ((), (), ())
            yield self.key(chunk), (*inner, ...), (*outer, ...)

    def _encoded(self, chunk: NDArray[Any]) -> bytes:
        text = self.dtype.kind == "T"
        plain = VLenUTF8().encode(chunk.astype(object).ravel()) if text else chunk.tobytes()
        content = bytes(Zstd(1).encode(plain) if self.compressed else plain)
        return content + _checksum(content)

    def _decoded(self, content: bytes | None) -> NDArray[Any]:
        if content is None:
            fill = self.metadata["fill_value"]
            return np.full(self.chunks, float(fill) if self.dtype.kind == "f" else fill, self.dtype)
        if _checksum(body := content[:-4]) != content[-4:]:
            raise ValueError("the checksum does not match")
        plain = Zstd().decode(body) if self.compressed else body
        if self.dtype.kind == "T":
            return np.asarray(VLenUTF8().decode(plain), self.dtype).reshape(self.chunks)
        return np.frombuffer(plain, self.dtype).reshape(self.chunks)


def _checksum(content: bytes) -> bytes:
    return int(google_crc32c.value(content)).to_bytes(4, "little")
