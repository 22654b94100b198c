"""The bytes of a text file that may be compressed."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from jostle.errors import InputError
from jostle.storage import limits


def _open_zip(file: Path) -> Any:
    with zipfile.ZipFile(file) as archive:
        # The Finder adds a hidden twin of each file.
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(
                f"{file.name} holds {len(names)} files; unpack the one with the table."
            )
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise zipfile.BadZipFile(error) from None


OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".gzip": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.input_stream(file, compression="zstd"),
    ".zip": _open_zip,
}


def text_bytes(file: Path, packing: str | None = None) -> bytes:
    """The file's content, unpacked as its suffix says unless `packing` gives another."""
    _check(file, file.stat().st_size)
    opener = OPENERS.get(file.suffix.lower() if packing is None else packing)
    if opener is None:
        return file.read_bytes()
    size = 0
    with opener(file) as stream:  # Only measured at first, so that too much costs no memory.
        while block := stream.read(2**22):
            size += len(block)
            _check(file, size)
    with opener(file) as stream:
        return bytes(stream.read(size))


def _check(file: Path, size: int) -> None:
    limits.check_unpacked(file, size, limits.MAX_TEXT_BYTES, "save it as Parquet")
