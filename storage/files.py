"""Write local files whole or not at all, retry what may pass, and make temporary folders."""

import os
import shutil
import socket
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from errno import EACCES
from pathlib import Path
from typing import Any

import psutil
import tenacity

from jostle.errors import FULL_DISK, InputError

RETRY_SECONDS = (0.1, 0.5, 2.0, 5.0)
"""The pause before each further attempt."""

# Windows's codes for "access denied", "sharing violation" and "lock violation".
_HELD_OPEN = (5, 32, 33)


def retry_options(
    may_pass: Callable[[BaseException], bool], pauses: Sequence[float]
) -> dict[str, Any]:
    """Options for tenacity: try again after each pause, and then raise the last error itself."""
    return {
        "retry": tenacity.retry_if_exception(may_pass),
        "wait": tenacity.wait_chain(*map(tenacity.wait_fixed, pauses)),
        "stop": tenacity.stop_after_attempt(len(pauses) + 1),
        "reraise": True,
    }


def is_held_open(error: BaseException) -> bool:
    """Whether Windows refused because a reader or a virus scanner has the file for a moment."""
    return getattr(error, "winerror", None) in _HELD_OPEN


def write_whole(files: Mapping[Path, bytes], remedy: str) -> None:
    """Write some files, and replace none of the old ones until all the new are on the disk.

    Links are followed. `remedy` ends the message if a file cannot be written.
    """
    partials: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
                raise PermissionError(EACCES, "it is a folder, or read-only")
            partial = _partial_name(target)
            partials[target] = partial
            with partial.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            with suppress(OSError):  # It is new, or the disk has no modes.
                shutil.copymode(target, partial)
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
    """Yield a temporary name for a library to write to, and on success rename it to `path`."""
    target = Path(os.path.realpath(path))
    partial = _partial_name(target)
    try:
        yield partial
        _rename(partial, target)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error}); choose another place.") from None
    finally:
        partial.unlink(missing_ok=True)


def _partial_name(target: Path) -> Path:
    # In the target's folder, since a rename is atomic only within one disk.
    return target.with_name(f".jostle-{uuid.uuid4().hex}.partial")


def _rename(source: Path, target: Path) -> None:
    retrying = tenacity.Retrying(**retry_options(is_held_open, RETRY_SECONDS))
    retrying(source.replace, target)


def process_space() -> int:
    """A number for this process's namespace of process ids, or 0 where there are none.

    Containers can share a host name and yet not see each other's processes.
    """
    namespace = Path("/proc/self/ns/pid")
    return namespace.stat().st_ino if namespace.exists() else 0


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a temporary folder, after clearing those that killed processes left on this machine.

    Its name is jostle-MACHINE-PID-RANDOM, which tells whether its owner is still running.
    """
    machine = zlib.crc32(f"{socket.gethostname()} {process_space()}".encode())
    prefix = f"jostle-{machine:08x}"
    for left in Path(tempfile.gettempdir()).glob(f"{prefix}-*-*"):
        owner = left.name.split("-")[2]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{prefix}-{os.getpid()}-") as folder:
        yield Path(folder)
