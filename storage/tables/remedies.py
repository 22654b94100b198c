"""What to do about words where numbers should be. An option that is named must work as given."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle.storage.tables.columns import Column, matches
from jostle.storage.tables.content import Content


def skipping(lines: Iterable[int]) -> str:
    """The option that leaves out these lines.

    >>> skipping([2, 3, 9, 7, 8])
    '--skip-rows 2,3,7-9 (skip_rows= in Python)'
    """
    parts = []
    for _, run in groupby(enumerate(sorted(set(lines))), lambda pair: pair[1] - pair[0]):
        own = [str(line) for _, line in run]
        parts += own if len(own) < 3 else [f"{own[0]}-{own[-1]}"]
    return f"--skip-rows {','.join(parts)} (skip_rows= in Python)"


def second_table(source: str, word: str, first: int, last: int, skipped: Iterable[int]) -> str:
    return (
        f"A second table starts at {word} {first} of {source}; save each in a file of its own, or "
        f"read the first with {skipping([*skipped, *range(first, last + 1)])}."
    )


def _measured(columns: Sequence[Column], rows: slice) -> NDArray[np.bool_]:
    return np.asarray(np.any([~np.isnan(column.numbers[rows]) for column in columns], axis=0))


def notes_on_top(content: Content, columns: Sequence[Column]) -> list[int]:
    """The lines above the first number, such as units, with those that are already skipped."""
    if content.lines is None or not columns:
        return []
    top = content.lines[: _measured(columns, slice(20)).argmax()].tolist()
    return top and [*top, *_given(content, "skip_rows")]


def _given(content: Content, option: str) -> list[Any]:
    return list((content.reading or {}).get(option, ()))


def another_table(content: Content, columns: Sequence[Column]) -> str | None:
    """The message, if a row of words follows a break in the rows of numbers, and more follow it."""
    lines = content.lines
    if lines is None:
        return None
    measured = _measured(columns, slice(None))
    worded = np.bincount(np.concatenate([c.words for c in columns]), minlength=len(lines))
    heads = (np.diff(lines) > 1) & measured[:-1] & ~measured[1:] & (worded[1:] > 1)
    at = int(heads.argmax()) + 1 if heads.any() else len(lines)
    if not measured[at:].any():
        return None
    skipped = notes_on_top(content, columns) or _given(content, "skip_rows")
    return second_table(content.source, content.row_word, lines[at], lines[-1], skipped)


def for_words(content: Content, column: Column, features: Sequence[Column]) -> str:
    """`column` is the first of the numeric `features` that holds a word."""
    first = column.words[0]
    cell = column.cells.take([first])
    lines = content.lines
    # A spreadsheet's errors, such as #DIV/0!, begin with the mark too.
    if lines is not None and re.match(
        r"#(?![A-Z/0]+[!?]$)", content.columns[0].cells[first].as_py()
    ):
        return "if such lines are comments, give --comment '#' (comment=)"
    if np.isnan(column.numbers).all() and not matches(cell, r"\d").all():
        return "name it in --categorical (categorical= in read_table)"
    if lines is not None and matches(cell, r"^\W?\d+([.,'\pZ]\d+)+$").all():
        return "say which mark is the decimal with --decimal . or --decimal , (decimal=)"
    notes = notes_on_top(content, features)
    if lines is not None and lines[first] in notes:
        return (
            f"leave out units or notes with {skipping(notes)}, give --header-row if that "
            f"{content.row_word} holds the names"
        )
    cells = "the cell" if len(column.words) == 1 else "those cells"
    words = {word: 0 for c in features for word in c.cells.take(c.words[:99]).to_pylist()}
    if len(words) > 3 or any(re.search(r"[\d,']", word) for word in words):
        return f"correct {cells}"
    codes = ",".join([*_given(content, "missing_values"), *words])
    return f"correct {cells}, have them read as missing with --missing-values '{codes}'"
