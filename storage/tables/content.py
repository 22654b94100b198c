"""What a reader found, in any format: columns by name, and where each case is."""

import difflib
import fnmatch
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.tables.columns import Column
from jostle.storage.tables.matrix import Matrix
from jostle.storage.wording import repeated, some

Origin = Literal["file", "frame", "array"]


@dataclass(frozen=True, eq=False)
class Content:
    """Columns, a matrix, or both. The matrix's columns are features unless `doubts` has them."""

    source: str
    origin: Origin
    columns: Sequence[Column] = ()
    matrix: Matrix | None = None
    index: str | None = None  # the column of ids that the format itself supplies
    lines: NDArray[np.int64] | None = None  # where a person finds each case in a grid of text
    row_word: str = "row"
    doubts: dict[str, str] = field(default_factory=dict)
    renumber: str = "number the rows with the DataFrame's reset_index(drop=True)"
    set_aside: Mapping[str, str] | None = None  # columns of a transposed file that are no cases
    as_written: frozenset[str] = frozenset()  # columns whose values the user vouches for
    turned: bool = False  # the cases were in columns
    headless: bool = False  # a file without names for its columns
    embedding: Mapping[str, NDArray[np.float64]] | None = None  # two axes to draw the cases on
    embedded: bool = False  # the file itself says that the matrix is an embedding
    location: str | None = None  # where it can be read again
    reading: Mapping[str, Any] | None = None  # the arguments of `read_table` that gave it

    def __post_init__(self) -> None:
        if not self.names or not self.cases:
            raise InputError(f"There are no data in {self.source}; give a row for each case.")
        twice = repeated(self.names)
        if twice:
            raise InputError(
                f"More than one column of {self.source} is named {twice}; rename them."
            )

    @property
    def cases(self) -> int:
        return int(self.matrix.values.shape[0]) if self.matrix else len(self.columns[0].cells)

    @cached_property
    def names(self) -> list[str]:
        return [*(c.name for c in self.columns), *(self.matrix.names if self.matrix else ())]

    @property
    def positional(self) -> bool:
        """Whether the features have no names of their own."""
        unnamed = self.matrix is not None and not self.matrix.named
        return self.origin == "array" or self.headless or unnamed

    @cached_property
    def loose(self) -> dict[str, Column]:
        """The columns that are not the matrix's."""
        return {column.name: column for column in self.columns}

    def __contains__(self, name: object) -> bool:
        return name in self.loose or (self.matrix is not None and name in self.matrix.places)

    def __getitem__(self, name: str) -> Column:
        if self.matrix is None or name in self.loose:
            return self.loose[name]
        return self.matrix.column(name)

    def objection(self, name: str) -> str | None:
        """Why a column is no feature unasked."""
        if name not in self.loose:
            return self.doubts.get(name)
        if self.matrix is not None:
            return self.loose[name].note
        return None if self.origin == "array" else self.loose[name].objection

    def row(self, position: int) -> int:
        """A person counts the rows of a file from 1, and Python those of a frame from 0."""
        return position + (self.origin == "file") if self.lines is None else self.lines[position]

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for name in self.names:
            folded.setdefault(fold(name), []).append(name)
        return folded

    def find(self, name: str) -> str | None:
        """The column of that name, or else the only one that differs in case or spacing."""
        if name in self:
            return name
        alike = self._folded.get(fold(name)) or self._folded.get(fold(name).lstrip("#"), [])
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> str:
        spelt = self.find(name)
        if spelt is None:
            raise InputError(
                f"There is no column {name!r} in {self.source}{self.nearest(name)}; "
                f"choose among {some(self.names, 20, repr)}."
            )
        return spelt

    def matching(self, pattern: str) -> list[str]:
        """The column of that name, or all that fit a pattern with *."""
        if self.find(pattern) is None and "*" in pattern:
            names = matches(pattern, self.names)
            if names:
                return names
        return [self.require(pattern)]

    def nearest(self, name: str, exclude: Sequence[str | None] = ()) -> str:
        taken = set(exclude)
        free = [key for key, names in self._folded.items() if names[0] not in taken]
        close = difflib.get_close_matches(fold(name), free, n=1)
        return f" (the nearest name is {self._folded[close[0]][0]!r})" if close else ""


def fold(name: object) -> str:
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def uncommented(name: str, mark: str = "#") -> str:
    """The first name of a header that was written as a comment."""
    return re.sub(rf"^{re.escape(mark)} +(?!of )", "", name)


def choose(wanted: str, choices: Sequence[str]) -> str | None:
    """The choice of that name, or else the only one that differs in case or spacing."""
    alike = [wanted] if wanted in choices else [c for c in choices if fold(c) == fold(wanted)]
    return alike[0] if len(alike) == 1 else None


def matches(pattern: str, names: Sequence[str]) -> list[str]:
    """The names that fit a pattern in which * stands for any text."""
    wanted = fold(pattern).replace("[", "[[]")
    return [name for name in names if fnmatch.fnmatchcase(fold(name), wanted)]
