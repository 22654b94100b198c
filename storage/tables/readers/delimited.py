"""The cells of delimited text, with the line on which each row starts.

Arrow parses the table. The csv module parses the first lines, among which the header is found, and
any row that has another number of cells than the header.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.tables.readers.grid import DELIMITER, fitted
from jostle.storage.tables.readers.header import Header, Row, filled


@dataclass(frozen=True)
class Delimited:
    data: bytes  # UTF-8
    source: str
    delimiter: str
    quote: str  # Weka's single quote is escaped by a backslash, and the double one by another.
    mark: str  # What begins a comment.
    lines: int

    @classmethod
    def of(cls, data: bytes, source: str, delimiter: str, quote: str, mark: str) -> "Delimited":
        lines = data.count(b"\n") + (not data.endswith(b"\n"))
        remedy = "keep a part of them"
        limits.check_count(source, lines - 1, limits.MAX_CASES, "lines of data", remedy)
        _check_line_lengths(data, source)
        if not delimiter.isascii():  # Arrow's is one byte.
            data = data.replace(delimiter.encode(), b"\x1f")
            delimiter = "\x1f"
        data = _for_arrow(data, *(each.encode() for each in (delimiter, quote, mark)))
        return cls(data, source, delimiter, quote, mark, lines)

    def rows(self, first: int) -> Iterator[Row]:
        """Those that hold anything, from that line on."""
        for row in self._records(first):
            limits.check_shape(self.source, 1, len(row[1]))
            if filled(row[1]):
                yield row

    def cells(self, header: Header) -> tuple[Any, NDArray[np.int64]]:
        """An Arrow table of the text under the header, and the line of each row."""
        ragged: dict[int, str] = {}

        def set_aside(row: Any) -> str:
            ragged[row.number - 1] = row.text
            return "skip"

        names = list(map(str, range(len(header.names))))
        start = sum(map(len, islice(io.BytesIO(self.data), header.first - 1)))
        table = pa.csv.read_csv(
            pa.py_buffer(self.data)[start:],
            pa.csv.ReadOptions(
                use_threads=False, block_size=limits.MAX_LINE_LENGTH + 1, column_names=names
            ),
            pa.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quote,
                escape_char=self._escape or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        lines = self._starts(header.first, len(table) + len(ragged))
        if not ragged:
            return table, lines
        places = list(ragged)
        rows = zip(lines[places].tolist(), map(self._split, ragged.values()), strict=True)
        more, theirs = fitted(rows, header, self.rows(header.first))
        lines = np.concatenate([np.delete(lines, places), theirs])
        order = pc.sort_indices(lines)
        return pa.concat_tables([table, more]).take(order), lines[order]

    @property
    def _escape(self) -> str | None:
        return None if self.quote == '"' else "\\"

    def _reader(self, lines: Iterable[str], strict: bool) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_LENGTH))
        dialect: dict[str, Any] = {"quotechar": self.quote, "escapechar": self._escape}
        return csv.reader(lines, delimiter=self.delimiter, strict=strict, **dialect)

    def _split(self, record: str) -> list[str]:
        return list(next(self._reader([record], strict=False), []))

    def _records(self, first: int) -> Iterator[Row]:
        """Strictly, because a quote that is never closed would swallow the rows after it."""
        text = io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="\n")
        seen: list[str] = []

        def remembered() -> Iterator[str]:
            for line in islice(text, first - 1, None):
                seen.append(line)
                yield line

        reader = self._reader(remembered(), strict=True)
        while first + reader.line_num <= self.lines:
            number = first + reader.line_num
            seen.clear()
            try:
                yield number, next(reader, [])
            except csv.Error as error:
                if len(seen) > 1 or not seen[0].lstrip().startswith(self.mark):
                    raise InputError(
                        f"Line {number} of {self.source} has a quote that does not enclose a whole "
                        f"cell ({error}); correct it, or check {DELIMITER}."
                    ) from None
                yield number, self._split(seen[0])
            if not seen:
                return

    def _starts(self, first: int, rows: int) -> NDArray[np.int64]:
        """The line on which each row starts. Only a quote makes a row longer than its line."""
        last = self.data[self.data.rfind(b"\n", 0, -1) + 1 :]
        if rows == self.lines - first + 1 and last.count(self.quote.encode()) % 2 == 0:
            return np.arange(first, first + rows)
        return np.fromiter((number for number, _ in self._records(first)), np.int64)


def _check_line_lengths(data: bytes, source: str) -> None:
    most = limits.MAX_LINE_LENGTH
    start = 0
    while len(data) - start > most:
        start = data.rfind(b"\n", start, start + most + 1) + 1
        if not start:
            raise InputError(
                f"{source} has a line of over {most:,} characters; give a line for each case."
            )


def _for_arrow(data: bytes, delimiter: bytes, quote: bytes, mark: bytes) -> bytes:
    """Arrow has no options for runs of spaces, spaces before a quote, or quotes in a comment."""
    between = re.escape(delimiter)
    quoted = rb"%b(?:[^%b]|%b%b)*+%b" % ((quote,) * 5)
    if quote in data and mark in data:
        comment = rb"(?m)^( *%b.*%b *)" % (re.escape(mark), between)
        unclosed = rb"%b(?=[^%b%b\n][^%b\n]*$)" % (quote, quote, between, quote)
        data = re.sub(comment + unclosed, rb"\1", data)
    if delimiter == b" ":
        spaces = rb"(?m)((?<![^ \n])%b)|^ +| +$| +(?= )" % quoted
        return re.sub(spaces, rb"\1", data.replace(b"\t", b" "))
    if quote in data and b" " in data and b" " + quote in data:
        return re.sub(rb"(?m)(^|%b) *(%b)" % (between, quoted), rb"\1\2", data)
    return data
