"""Local files that appear whole or not at all, and temporary ones that outlive no kill for long."""

import os
import shutil
import socket
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from errno import EACCES
from pathlib import Path

import psutil

from jostle.errors import FULL_DISK, InputError

RETRY_SECONDS = (0.1, 0.5, 2.0, 5.0)


def is_held_open(error: BaseException) -> bool:
    """Windows refuses a rename for a moment, while a reader or a virus scanner has the file."""
    return getattr(error, "winerror", None) in (5, 32, 33)


def write_whole(files: Mapping[Path, bytes], remedy: str) -> None:
    """No file is replaced until all are on the disk. Links are followed."""
    partials = dict[Path, Path]()
    try:
        for path, content in files.items():
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
                raise PermissionError(EACCES, "it is a folder, or read-only")
            partials[target] = target.with_name(f".jostle-{uuid.uuid4().hex}.partial")
            with partials[target].open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            with suppress(OSError):  # It is new, or the disk has no modes.
                shutil.copymode(target, partials[target])
        for path, partial in partials.items():
            _rename(partial, path)
    except OSError as error:
        if error.errno in FULL_DISK:
            raise OSError(f"Cannot write {path}, as its disk is full; free some space.") from None
        raise InputError(f"Cannot write {path} ({error.strerror}); {remedy}.") from None
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A name for a library to write a large file under. It becomes `path` if that ends well."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".jostle-{uuid.uuid4().hex}.partial")
    try:
        yield partial
        _rename(partial, target)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error}); choose another place.") from None
    finally:
        partial.unlink(missing_ok=True)


def _rename(source: Path, target: Path) -> None:
    for pause in RETRY_SECONDS:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if not is_held_open(error):
                raise
        time.sleep(pause)
    source.replace(target)


def process_space() -> int:
    """Containers can share a host name and yet not see each other's processes."""
    namespace = Path("/proc/self/ns/pid")
    return namespace.stat().st_ino if namespace.exists() else 0


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Its name tells whose it is, so that the next one can clear what a killed process left."""
    here = f"jostle-{zlib.crc32(f'{socket.gethostname()} {process_space()}'.encode()):08x}"
    for left in Path(tempfile.gettempdir()).glob(f"{here}-*-*"):
        if (owner := left.name.split("-")[2]).isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{here}-{os.getpid()}-") as folder:
        yield Path(folder)
