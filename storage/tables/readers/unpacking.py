"""The bytes of a file that may be compressed, within the limits on its size."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from fsspec.compression import compr

from jostle.errors import InputError
from jostle.storage import limits

PACKINGS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".bz2": "bz2",
    ".xz": "xz",
    ".zst": "zstd",
    ".zip": "zip",
}
"""fsspec's name for each suffix."""


@contextmanager
def unpacked(file: Path, packing: str | None = None) -> Iterator[Any]:
    """A stream of the content, unpacked as the suffix says unless `packing` gives another."""
    name = PACKINGS.get(file.suffix.lower() if packing is None else packing)
    with file.open("rb") as stream:
        try:
            member = {"filename": _only_member(file)} if name == "zip" else {}
            with compr[name](stream, mode="rb", **member) as content:
                yield content
        except (InputError, MemoryError, OSError):
            raise
        except Exception as error:  # Each method has errors of its own for a damaged file.
            raise OSError(str(error)) from None


def _only_member(file: Path) -> str:
    with ZipFile(file) as archive:
        # The Finder adds a hidden twin of each file.
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if len(names) != 1:
        raise InputError(f"{file.name} holds {len(names)} files; unpack the one with the table.")
    return names[0]


def text_bytes(file: Path, packing: str | None = None) -> bytes:
    size = file.stat().st_size
    _check(file, size)
    if (file.suffix.lower() if packing is None else packing) not in PACKINGS:
        return file.read_bytes()
    size = 0
    with unpacked(file, packing) as stream:  # Only measured, so that too much costs no memory.
        for block in iter(lambda: stream.read(2**22), b""):
            size += len(block)
            _check(file, size)
    with unpacked(file, packing) as stream:
        return bytes(stream.read(size))


def _check(file: Path, size: int) -> None:
    limits.check_unpacked(file, size, limits.MAX_TEXT_BYTES, "save it as Parquet")
