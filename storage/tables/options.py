"""How to read a file. An evaluation set is read with the same options as the table."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from jostle.errors import InputError, whole_number


@dataclass(frozen=True)
class Reading:
    """The arguments of `read_table` of the same names, checked."""

    sheet: str | None = None
    matrix: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    header: bool = True
    skip_rows: Any = ()
    comment: str | None = None
    missing_values: Any = ()
    transpose: bool | None = None
    distances: bool = False
    cases: Any = ()
    as_written: Any = ()

    def __post_init__(self) -> None:
        codes = self.missing_values
        if isinstance(codes, Mapping):
            codes = [f"{name}={code}" for name, own in codes.items() for code in as_list(own)]
        lines = (whole_number("A row to skip", n, 1, 2**62) for n in as_list(self.skip_rows))
        vars(self).update(
            delimiter="\t" if self.delimiter in ("tab", r"\t") else self.delimiter,
            skip_rows=frozenset(lines),
            missing_values=tuple(str(code).strip() for code in as_list(codes)),
            cases=tuple(map(str, as_list(self.cases))),
            as_written=tuple(map(str, as_list(self.as_written))),
        )
        self._check()

    def _check(self) -> None:
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(
                f"The delimiter cannot be {self.delimiter!r}; give one character, or 'tab'."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark cannot be {self.decimal!r}; give '.' or ','.")
        if self.header_row is not None and self.header_row < 1:
            raise InputError(f"The header row cannot be {self.header_row}; the first line is 1.")
        if self.header_row is not None and not self.header:
            raise InputError("--header-row has no meaning with --no-header; drop one of them.")
        if self.header_row in self.skip_rows:
            raise InputError(f"Line {self.header_row} is the header; take it out of --skip-rows.")
        if self.comment is not None and not (
            isinstance(self.comment, str) and self.comment.strip()
        ):
            raise InputError(
                f"A comment cannot begin with {self.comment!r}; give a mark such as #."
            )
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"There is no encoding {self.encoding!r}; give a name such as utf-8, cp1250 or "
                "shift_jis."
            ) from None

    @property
    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults, as JSON can hold them."""
        given = {k: v for k, v in vars(self).items() if v != getattr(Reading(), k)}
        return {k: sorted(v) if isinstance(v, tuple | frozenset) else v for k, v in given.items()}

    @property
    def mark(self) -> str:
        """What begins a comment. Unless it was named, a line that fits the table is data."""
        return (self.comment or "#").strip()


OPTIONS = tuple(each.name for each in fields(Reading))


def as_list(given: Any) -> list[Any]:
    """None, one thing or several."""
    if given is None:
        return []
    return [given] if isinstance(given, str) or not np.iterable(given) else list(given)
