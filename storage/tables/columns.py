"""One column of a table, and what its cells mean: numbers, booleans, text or ids."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jostle.errors import InputError

_MANY = 2_000
EXACT = 2**53  # float64 holds every integer up to here

# "None" and "-" are missing among numbers, but they are fair labels among text.
_NO_TEXT = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
_NO_NUMBER = (*{word.lower() for word in _NO_TEXT}, "-nan", "none", "missing", ".", "?", "-", "--")

NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_MINUS = "\N{MINUS SIGN}"
_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
# What a person reads as a quantity: 1,234.5, <0.01, $3, (0.5), 45% or 12 g, but not 12A or a date.
_QUANTITY = (
    rf"^[-+{_MINUS}(<>=~≤≥$€£¥ ]*(\d{{1,3}}([.,{_GAPS}]\d{{3}})+|\d+)"
    rf"(([.,]\d+)?([eE][-+]?\d+)?([-)*]|\pZ?[%€$£°]\pL?|\pZ\pL[\pL/^²³]*\d?)?|[.,]\d+\pL+)$"
)

_PERSON = "sample|subject|patient|participant|case|row|record|serial|obs"
_ID_NAME = re.compile(
    rf"(.* )?(id|uid|uuid|identifier|idx|objid|mrn|code)|id .*|id(no|nr|num|number)|index|no|nr"
    rf"|level 0|unnamed \d+|({_PERSON})( ?(id|no|nr|num|number|index))?"
)
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp|dob)|date .*")


def words_of(name: str) -> str:
    """
    >>> words_of("visitDate_2")
    'visit date 2'
    """
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower()


def matches(cells: Any, pattern: str) -> NDArray[np.bool_]:
    """Which cells of an Arrow text array match; a null does not."""
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def _among(cells: Any, words: tuple[str, ...]) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(cells.fill_null(""), pa.array(words)))


def is_among(numbers: NDArray[np.float64], codes: tuple[str, ...]) -> NDArray[np.bool_]:
    """Where a code that is a number occurs, also as single precision has rounded it."""
    values = np.array([float(code) for code in codes if re.match(NUMBER, code)])
    with np.errstate(all="ignore"):
        return np.isin(numbers, [*values, *values[values % 1 > 0].astype(np.float32)])


def _cast(cells: Any, *types: Any) -> Any:
    """The cells as the first type that holds them all, or None."""
    for target in types:
        try:
            cells.slice(0, 16).cast(target)  # a cast that fails costs time for every bad cell
            return cells.cast(target)
        except pa.ArrowInvalid:
            continue
    return None


def _counts_rows(numbers: NDArray[np.float64]) -> bool:
    """Whether whole numbers count up, even if they restart, skip or were shuffled."""
    if len(numbers) < 3:
        return False
    steps = np.diff(numbers)
    span = np.ptp(numbers) + 1
    if span > 2 and np.mean(steps == 1) > 0.5:
        restarts = numbers[1:] == numbers.min()
        if np.mean((steps == 1) | restarts) >= 0.8:
            return True
    # So many measurements in so narrow a range would have ties.
    room = 2 * len(numbers) if len(numbers) >= 30 else len(numbers) if len(numbers) >= 8 else 0
    return bool(span <= room) and len(np.unique(numbers)) == len(numbers)


@dataclass(frozen=True, eq=False)
class Column:
    """Cells as they were stored, and their readings, each worked out on first use."""

    name: str
    cells: Any  # a pyarrow ChunkedArray of text, integers, float64 or booleans
    note: str | None = None  # why it is no feature unasked, where its source knows
    typed: bool = True  # False in a text file, which has only words for "missing"
    decimal: str = "."
    grouped: bool = False  # thousands marks are safe to drop only once the user names the decimal
    rounded: bool = False  # a spreadsheet has cut its long whole numbers to 15 digits
    absent: tuple[str, ...] = ()  # the user's own codes for "missing"
    declared: tuple[str, ...] = ()  # the file's codes for it, which `as_written` overrules
    as_written: bool = False
    original: "pd.Series[Any] | None" = None  # as the user's frame has it
    labelled: bool = False  # the cells are codes, and `original` has their labels
    value_labels: Mapping[float, str] | None = None  # of any codes, as the file declares them

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_string(self.cells.type))

    @property
    def missing_codes(self) -> tuple[str, ...]:
        """The user's and the file's. A label stands for its code."""
        named = (repr(c) for c, label in (self.value_labels or {}).items() if label in self.absent)
        return (*self.absent, *named, *(() if self.as_written else self.declared))

    @property
    def declared_missing(self) -> list[str]:
        """The labels of the codes that occur, and that only the file says are missing."""
        if self.as_written or not self.value_labels:
            return []
        doubted = (code for code in map(float, self.declared) if code in self._literal[0])
        own = replace(self, declared=()).missing_codes
        codes = (code for code in doubted if not is_among(np.array([code]), own).any())
        return [self.value_labels.get(code, f"{code:g}") for code in codes]

    @property
    def numbers(self) -> NDArray[np.float64]:
        """(case,), with NaN for a missing cell or a word."""
        return self._parsed[0]

    @property
    def words(self) -> NDArray[np.intp]:
        """Positions of the cells that are neither a number nor missing."""
        return self._parsed[1]

    @cached_property
    def _parsed(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        numbers, words = self._literal
        if not self.missing_codes:
            return numbers, words
        return np.where(self._coded, np.nan, numbers), words[~self._coded[words]]

    @cached_property
    def _coded(self) -> NDArray[np.bool_]:
        """The cells that hold a code for "missing"."""
        coded = is_among(self._literal[0], self.missing_codes)
        return coded | _among(self.cells, self.missing_codes) if self.is_text else coded

    @cached_property
    def _literal(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        none = np.empty(0, np.intp)
        if self._booleans is not None:
            return np.asarray(self._booleans.cast(pa.float64())), none
        if not self.is_text:
            return np.asarray(self.cells.cast(pa.float64(), safe=False)), none
        if self.decimal == "." and (clean := _cast(self.cells, pa.float64())) is not None:
            return np.asarray(clean), none
        if len(self.cells) > _MANY and 2 * len(self.cells[:_MANY].unique()) < _MANY:
            distinct = self.cells.unique()  # Each is parsed once.
            numbers, words = replace(self, cells=pa.chunked_array([distinct]))._literal
            places = np.asarray(pc.index_in(self.cells, distinct))
            return numbers[places], np.flatnonzero(np.isin(places, words, kind="table"))
        text = self._plain()
        valid = matches(text, NUMBER)
        numbers = np.asarray(pc.if_else(valid, text, None).cast(pa.float64()))
        rest = np.flatnonzero(~valid)
        return numbers, rest[~_among(pc.utf8_lower(self.cells.take(rest)), _NO_NUMBER)]

    def _plain(self) -> Any:
        """The text with its numbers spelled as a program would."""
        text = pc.replace_substring(pc.utf8_trim_whitespace(self.cells), _MINUS, "-")
        if self.grouped:
            mark = f"[{_GAPS}{',' if self.decimal == '.' else '.'}]"
            fits = matches(text, rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{self.decimal}]\d*)?$")
            text = pc.if_else(fits, pc.replace_substring_regex(text, mark, ""), text)
        if self.decimal == ",":
            # Beside decimal commas, 1.234 must not pass for a number a thousand times smaller.
            text = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
        return text

    @cached_property
    def _booleans(self) -> Any:
        """The cells as Arrow booleans, or None if they are something else."""
        if not self.is_text:
            return self.cells if pa.types.is_boolean(self.cells.type) else None
        if not matches(self.cells.slice(0, 1).fill_null(""), r"^\D*$").all():
            return None
        text = pc.utf8_lower(self._text())
        words = set(text.unique().drop_null().slice(0, 3).to_pylist())
        return pc.equal(text, "true") if words and words <= {"true", "false"} else None

    def _text(self) -> Any:
        blanks = self.missing_codes if self.typed else (*_NO_TEXT, *self.missing_codes)
        return pc.if_else(_among(self.cells, blanks), None, self.cells) if blanks else self.cells

    def _integers(self) -> Any:
        """The cells as exact Arrow integers, or None. For a column without words."""
        if not (self.is_text or pa.types.is_integer(self.cells.type)):
            return None
        return _cast(pc.if_else(np.isnan(self.numbers), None, self.cells), pa.int64(), pa.uint64())

    def _is_code(self) -> bool:
        """Whether a number would lose part of the cells: leading zeros, or digits beyond 2**53."""
        large = bool((np.abs(self.numbers) >= EXACT).any())
        if not self.is_text:
            return large and bool(pa.types.is_integer(self.cells.type))
        present = self.cells.filter(~np.isnan(self.numbers))
        if not (
            matches(present.slice(0, 1), r"^-?\d+$").all() and matches(present, r"^-?\d+$").all()
        ):
            return False
        return large or bool(matches(present, r"^0\d").any())

    @cached_property
    def objection(self) -> str | None:
        """Why the column is no feature unless asked for; None if it is one, or is meant as one."""
        present = self.numbers[~np.isnan(self.numbers)]
        if not len(present) and not len(self.words):
            return "empty"
        if self._booleans is not None:
            return "true or false"
        if self._named(_DATE_NAME):  # a spreadsheet saves an unformatted date as a day count
            return "dates or times"
        if len(self.words):
            if self.note or not self._meant_as_numbers(present):
                return self.note or "text"
            return "looks like an id" if self._named(_ID_NAME) or self._is_code() else None
        if np.isfinite(present).all() and (present == np.rint(present)).all():
            if np.abs(present).max() < EXACT and _counts_rows(present):
                return "looks like a row number"
            if self._named(_ID_NAME) or self._is_code():
                return "looks like an id"
        return self.note

    def _meant_as_numbers(self, present: NDArray[np.float64]) -> bool:
        """Whether quantities outnumber the other words, by cells or by different values."""
        words, times = self.cells.take(self.words).value_counts().flatten()
        other = np.asarray(times)[~matches(pc.utf8_normalize(words, "NFKC"), _QUANTITY)]
        if 2 * other.sum() <= len(present) + len(self.words):
            return True
        return len(np.unique(present)) > len(other)

    def _named(self, pattern: re.Pattern[str]) -> bool:
        return pattern.fullmatch(words_of(self.name)) is not None

    def series(self) -> "pd.Series[Any]":
        """Booleans, exact integers, floats or else text, with missing cells as NA."""
        if self.labelled:
            return self.as_given().astype("string").rename(self.name)
        if self._booleans is not None:
            return self._nullable(self._booleans, pd.BooleanDtype())
        if self.is_text and (
            len(self.words) or np.isnan(self.numbers).all() or matches(self.cells, r"^0\d+$").any()
        ):
            return self._nullable(self._text(), pd.StringDtype())
        whole = self._integers()
        if whole is not None:
            signed = whole.type == pa.int64()
            return self._nullable(whole, pd.Int64Dtype() if signed else pd.UInt64Dtype())
        if self._is_code():
            return self._nullable(self._text(), pd.StringDtype())
        return pd.Series(self.numbers, name=self.name, copy=True)

    def as_given(self) -> "pd.Series[Any]":
        """As the user's frame has it, or as pandas would read it from a file."""
        if self.original is not None:
            series = self.original.reset_index(drop=True)
            return series.mask(self._coded) if self.missing_codes else series
        series = self.series()
        if series.dtype.kind in "iuf" and series.hasnans:
            return series.astype(np.float64)
        cells = series.to_numpy(object, na_value=np.nan)
        return pd.Series(cells).infer_objects()

    def _nullable(self, cells: Any, dtype: object) -> "pd.Series[Any]":
        return pd.Series(cells.to_pandas(types_mapper=lambda _: dtype), name=self.name)

    def refuse_rounded(self, source: str) -> None:
        """Ids or groups that lost their last digits would be wrong, and might be merged."""
        if self.rounded:
            raise InputError(
                f"Column {self.name!r} of {source} has numbers of over 15 digits, whose last "
                "digits a spreadsheet does not keep; take them from the original file, into "
                "cells that are formatted as text."
            )

    def blanks(self) -> NDArray[np.intp]:
        """Positions of the cells that hold nothing at all; "NA" may be somebody's name."""
        empty = _among(self.cells, ("",)) if self.is_text else np.isnan(self._literal[0])
        return np.flatnonzero(empty)

    def ids(self) -> NDArray[Any]:
        """Integers where that changes no spelling, else text. For a column without blanks."""
        whole = _cast(self.cells, pa.int64(), pa.uint64())
        if whole is not None and (not self.is_text or whole.cast(pa.string()).equals(self.cells)):
            return np.array(whole)
        return np.asarray(self.cells.cast(pa.string()))
