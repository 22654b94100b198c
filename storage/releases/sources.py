"""Find the releases of a table, and take a steady copy of each."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import sleep, time
from typing import Any

import fsspec

from jostle.errors import InputError
from jostle.storage.files import temporary_folder
from jostle.storage.locations import (
    is_url,
    lasting_location,
    missing_package,
    refusal,
    url_options,
    without_secrets,
)


def natural_order(name: str) -> list[tuple[str, int]]:
    """A key under which dr9 comes before dr10.

    >>> sorted(["dr10.csv", "DR9.csv", "dr9b.csv", "dr9.1.csv"], key=natural_order)
    ['DR9.csv', 'dr9.1.csv', 'dr9b.csv', 'dr10.csv']
    """
    stem = re.sub(r"(\.[a-z][a-z0-9]*)+$", "", name.casefold())
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", stem)]


@dataclass(frozen=True)
class Copy:
    """A private copy, so that what is fingerprinted is what is read."""

    path: Path
    sha256: str

    def ends_a_line(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - 2))
            return self.path.suffix.lower() in (".csv", ".tsv", ".txt") and file.read().rstrip(
                b"\0"
            )[-1:] in (b"\n", b"\r")


@dataclass(frozen=True)
class ReleaseFile:
    """One file that the pattern matches. `name` is its path from where the pattern varies."""

    filesystem: Any
    path: str
    name: str

    @property
    def location(self) -> str | None:
        """Where a store may say that the file is."""
        return lasting_location(self.filesystem.unstrip_protocol(self.path).removeprefix("file://"))

    @contextmanager
    def copy(self, settle_seconds: float) -> Iterator[Copy | None]:
        """Yields nothing if the file changes within that time of its last change, or vanishes."""
        with temporary_folder() as folder:
            target = Path(folder, self.name.rpartition("/")[2])
            try:
                before = self._stamp()
                changed = self.filesystem.info(self.path).get("mtime")
                if changed:  # Objects appear whole.
                    sleep(min(settle_seconds, max(0, changed + settle_seconds - time())))
                with self.filesystem.open(self.path, "rb") as source, target.open("wb") as sink:
                    shutil.copyfileobj(source, sink, 2**22)
                steady = self._stamp() == before
            except FileNotFoundError:
                steady = False
            except Exception as error:  # Each service has its own, which may quote a signed URL.
                cause = getattr(error, "strerror", None) or type(error).__name__
                raise OSError(f"Cannot fetch {self.name} ({cause}).") from None
            if not steady:
                yield None
                return
            with target.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            yield Copy(target, digest)

    def tag(self) -> str | None:
        """What an object store has for the content. A file's size and time prove nothing."""
        with suppress(Exception):  # Fetching it will tell what is wrong.
            info = self.filesystem.info(self.path)
            if "LastModified" in info and info.get("ETag"):
                return f"{info['ETag']} {info['size']} {info['LastModified']}"
        return None

    def _stamp(self) -> list[Any]:
        info = self.filesystem.info(self.path)
        return [info.get(key) for key in ("size", "mtime", "ETag", "LastModified")]


def _is_file(filesystem: Any, path: str) -> bool:
    """fsspec's own `isfile` takes any error for a no."""
    try:
        return bool(filesystem.info(path)["type"] == "file")
    except (FileNotFoundError, NotADirectoryError):
        return False


def find_releases(folder: Path, pattern: str) -> list[ReleaseFile]:
    """The files that a path or URL with * matches, in natural order. Hidden ones are not."""
    shown = without_secrets(pattern) if is_url(pattern) else pattern
    try:
        where = pattern if is_url(pattern) else str(folder / Path(pattern).expanduser())
        filesystem, path = fsspec.url_to_fs(where, **url_options(where))
        # Only * is a wildcard, since folders have brackets in their names and URLs a ?.
        escaped = re.sub(r"[\[?]", r"[\g<0>]", path)
        paths = filesystem.glob(escaped) if "*" in path else [path]
        paths = [each for each in paths if _is_file(filesystem, each)]
    except FileNotFoundError:
        paths = []
    except ImportError as error:
        raise missing_package(pattern, error) from None
    except Exception as error:
        raise OSError(f"Cannot list {shown} ({refusal(pattern, error)}).") from None
    fixed = len(path.split("*")[0].split("?")[0].rpartition("/")[0]) + 1
    files = [
        ReleaseFile(
            filesystem, each, each[fixed:].split("?")[0] if is_url(pattern) else each[fixed:]
        )
        for each in paths
    ]
    files = [each for each in files if not re.search(r"(^|/)(\.|~\$)", each.name)]
    if not files:
        raise InputError(f"No file matches {shown}; check data.path.")
    return sorted(files, key=lambda each: (natural_order(each.name), each.name))
