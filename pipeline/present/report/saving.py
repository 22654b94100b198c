"""Put a page in a file, whole or not at all, and never in place of anything but a report."""

import hashlib
import os
import re
from pathlib import Path

from jostle.errors import InputError
from jostle.storage.files import write_whole
from jostle.storage.locations import is_url, without_secrets

HEAD_BYTES = 512
_HEAD = re.compile(
    rb'<!doctype html>\s*<html lang="en">\s*<head>\s*<meta charset="utf-8">\s*'
    rb'<meta name="generator" content="jostle [^"]*">\s*<meta name="study" content="(\w*)">'
)
_SEAL = re.compile(rb'(?<=<meta name="digest" content=")\w*')


def sealed(page: str) -> str:
    """With its own digest, by which an edit can be told."""
    content = _SEAL.sub(b"", page.encode(), 1)
    return _SEAL.sub(hashlib.sha256(content).hexdigest().encode(), content, 1).decode()


def was_edited(page: bytes) -> bool | None:
    """None for a page that has no digest."""
    return sealed(page.decode(errors="replace")).encode() != page if _SEAL.search(page) else None


def is_same_study(first: bytes, second: bytes) -> bool:
    """Whether both are reports of one study on the same data."""
    one = _HEAD.match(first)
    other = _HEAD.match(second)
    return one is not None and other is not None and one[1] == other[1]


def check_target(path: str | os.PathLike[str]) -> Path:
    """The file that a report may be written to, with links followed."""
    if is_url(path):
        raise InputError(f"A report is a local file, not {without_secrets(str(path))}; name one.")
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in str(path):
        raise InputError(f"Name a file for the report, such as report.html, not {path!r}.")
    target = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111  Path's can raise.
    try:
        if target.is_dir():
            raise InputError(f"{path} is a folder; name a file, such as report.html.")
        if target.exists() and not (target.is_file() and _HEAD.match(_head(target))):
            raise InputError(f"{path} exists and is not a jostle report; choose another name.")
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}); choose another place.") from None
    return target


def save(page: str, path: str | os.PathLike[str]) -> None:
    write_whole({check_target(path): page.encode()}, "choose another place")


def _head(target: Path) -> bytes:
    with target.open("rb") as file:
        return file.read(HEAD_BYTES)
