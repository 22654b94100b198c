"""The sizes beyond which input is refused. Each is checked before the memory is spent."""

from pathlib import Path

from jostle.errors import InputError

MAX_CASES = 50_000_000
MAX_COLUMNS = 200_000
MAX_CELLS = 1_000_000_000
"""Of a sparse matrix, only the stored ones count."""

MAX_FILE_BYTES = 16 * 2**30
MAX_TEXT_BYTES = 2 * 2**30
MAX_LINE_LENGTH = 2**24
MAX_WORKBOOK_BYTES = 2**30
MAX_SHEET_CELLS = 20_000_000

MAX_EXPANSION = 500
FREE_EXPANSION = 2**28
"""Any file may unpack to this many bytes, since a small table can be nearly all zeros."""

_SAVE_A_PART = "save a part of it"


def check_count(source: str, number: int, most: int, things: str, remedy: str) -> None:
    if number > most:
        raise InputError(
            f"There are {number:,} {things} in {source}, and jostle takes at most {most:,}; "
            f"{remedy}."
        )


def check_shape(source: str, cases: int, columns: int, cells: int | None = None) -> None:
    check_count(source, cases, MAX_CASES, "cases", "study a random part of them")
    check_count(source, columns, MAX_COLUMNS, "columns", "keep fewer, with a row for each case")
    cells = cases * columns if cells is None else cells
    check_count(source, cells, MAX_CELLS, "cells", "keep fewer cases or columns")


def check_size(source: str, size: int, most: int, remedy: str = _SAVE_A_PART) -> None:
    if size > most:
        raise InputError(
            f"{source} holds more than {most / 2**30:g} GiB, the limit for such a file; {remedy}."
        )


def check_unpacked(file: Path, unpacked: int, most: int, remedy: str = _SAVE_A_PART) -> None:
    """Refuse a file that unpacks to too many bytes, or to too many for its own size."""
    check_size(file.name, unpacked, most, remedy)
    if unpacked > max(FREE_EXPANSION, MAX_EXPANSION * file.stat().st_size):
        raise InputError(
            f"{file.name} unpacks to more than {MAX_EXPANSION} times its size, which real tables "
            "hardly do; if it is sound, save it without compression, or load it in Python."
        )
