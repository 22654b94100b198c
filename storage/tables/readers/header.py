"""Find the names and the rows of data among titles and comments."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from jostle.errors import InputError
from jostle.storage.tables.columns import NUMBER
from jostle.storage.tables.content import uncommented
from jostle.storage.tables.options import Reading

Row = tuple[int, list[str]]  # a line number and the cells that start there
RowNames = Callable[[list[Row]], bool]
"""Whether these rows, each a cell longer than the header, may begin with their names."""

_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 50_000


def filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def is_number(cell: str) -> bool:
    return re.match(NUMBER, cell.strip().replace(",", ".")) is not None


@dataclass(frozen=True)
class Header:
    source: str
    reading: Reading
    line: int
    names: list[str]
    first: int  # The line of the first row under it.

    def leaves_out(self, row: Row) -> bool:
        """Whether a row is empty, skipped or a comment."""
        line, cells = row
        if line in self.reading.skip_rows or not filled(cells):
            return True
        marked = _is_marked(row, self.reading)
        return marked and bool(self.reading.comment or not _fits(cells, self.names))


def find_header(rows: Iterator[Row], source: str, reading: Reading, row_names: RowNames) -> Header:
    """`rows` are those that hold anything. Only the first few are taken."""
    rows = (row for row in rows if row[0] not in reading.skip_rows)
    notes, sample = _first_rows(rows, reading)
    sample = _from_header(notes, sample, reading) if reading.header_row is None else notes + sample
    if sample and not reading.header:
        sample.insert(0, (sample[0][0], [f"x{at}" for at in range(len(sample[0][1]))]))
    if len(sample) < 2:
        raise InputError(f"There are no data in {source}; give a header, then a row for each case.")
    (line, header), *body = sample
    plain = [row for row in body if not _is_marked(row, reading)] or body
    names = _names(header, len(plain[0][1]), reading)
    if _has_row_names(plain, len(names)) and row_names(plain):
        names.insert(0, "")
    return Header(source, reading, line, names, body[0][0])


def _first_rows(rows: Iterator[Row], reading: Reading) -> tuple[list[Row], list[Row]]:
    """The leading comments, and enough rows after them to find the header."""
    notes = list[Row]()
    sample = list[Row]()
    cells = 0
    for row in rows:
        (sample if sample or not _is_marked(row, reading) else notes).append(row)
        cells += len(row[1]) if sample else 0
        if len(sample) == _SAMPLE_ROWS or (cells > _SAMPLE_CELLS and len(sample) > 20):
            break
    return notes, sample


def _is_marked(row: Row, reading: Reading) -> bool:
    return row[1][0].lstrip().startswith(reading.mark)


def _fits(cells: list[str], names: list[str]) -> bool:
    """Whether a row that begins like a comment may be a case, with an id such as #12."""
    if cells[0].strip() == "#" or filled(cells[len(names) :]) or filled(names[len(cells) :]):
        return False
    return not cells[0].startswith("# ") or any(map(is_number, cells[1:]))


def _names(header: list[str], width: int, reading: Reading) -> list[str]:
    first, *rest = (name.strip() for name in header)
    if first == reading.mark and len(rest) == width:  # Between spaces, the mark is a cell.
        return rest
    return [uncommented(first, reading.mark), *rest]


def _from_header(notes: list[Row], sample: list[Row], reading: Reading) -> list[Row]:
    """The first rows, beginning with the header."""
    if not sample:
        return [] if reading.comment else notes
    plain = [row for row in sample if not _is_marked(row, reading)]
    if not reading.header:
        cases = [row for row in notes if len(row[1]) == len(plain[0][1]) and not reading.comment]
        return [row for row in cases if _is_like(row, plain)] + sample
    usual = Counter(filled(cells) for _, cells in reversed(plain)).most_common(1)[0][0]
    # A title or a note fills at most half a row. The first name may be blank, above an index.
    first = next(row for row in plain if 2 * (1 + filled(row[1][1:])) > usual)
    if not _heads(first[1], plain[plain.index(first) + 1 :]):
        for at, (_, cells) in reversed(list(enumerate(notes))):
            names = _names(cells, len(plain[0][1]), reading)
            numeric = any(map(is_number, plain[0][1]))
            if len(names) == len(plain[0][1]) and (
                _heads(names, plain) if numeric else not (reading.comment or at)
            ):
                return notes[at:] + sample
        if len(notes) == 1 and not reading.comment and len(notes[0][1]) == len(plain[0][1]):
            return notes + sample
    return sample[sample.index(first) :]


def _heads(names: list[str], body: list[Row]) -> bool:
    """Whether a word stands above a column of numbers."""
    for at, name in enumerate(reversed(names), start=1):
        cells = [cells[-at] for _, cells in body[:20] if len(cells) >= at]
        is_word = re.search(r"[^\W\d]", name) and not re.fullmatch(r"(?i)\s*(n/?an?|null)\s*", name)
        if (
            is_word
            and not is_number(name.lstrip("#"))
            and 2 * sum(map(is_number, cells)) > len(cells)
        ):
            return True
    return False


def _is_like(row: Row, body: list[Row]) -> bool:
    return list(map(is_number, row[1])) == list(map(is_number, body[0][1]))


def _has_row_names(body: list[Row], width: int) -> bool:
    """Whether each row starts with a name that has no header, as R's write.table saves it."""
    firsts = {cells[0] for _, cells in body if len(cells) == width + 1}
    return len(firsts) == len(body) and any(cells[-1].strip() for _, cells in body)
