"""What the readers that call a field's own library have in common."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from jostle.errors import InputError
from jostle.storage.tables.content import Content, choose
from jostle.storage.tables.readers.frames import memory_content
from jostle.storage.wording import some


@contextmanager
def reading_as(file: Path, kind: str) -> Iterator[None]:
    """These libraries warn of what they do not keep, and raise whatever a bad file leads to."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {file.name} as {kind} ({error!r:.200}); check that it is a complete "
            "file of that type, or save it as CSV."
        ) from None


def file_content(data: Any, source: str) -> Content:
    """Of the frame or array that a library made of a file."""
    content = memory_content(data, source, "file")
    return replace(content, renumber="name other ids with --id (id= in Python)")


def one_table(names: Sequence[str], wanted: str | None, source: str) -> str:
    if not names:
        raise InputError(f"There is no table in {source}; save one with a row for each case.")
    if wanted is None and len(names) == 1:
        return names[0]
    name = None if wanted is None else choose(str(wanted), names)
    if name is not None:
        return name
    problem = "are several tables" if wanted is None else f"is no table {wanted!r}"
    raise InputError(
        f"There {problem} in {source}; with --sheet (sheet= in Python), choose among "
        f"{some(names, 20, repr)}."
    )
