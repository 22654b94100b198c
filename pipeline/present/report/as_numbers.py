"""A table of the page as its file has it: a number in each cell, with the digits that are shown."""

import re
from collections.abc import Sequence
from decimal import Decimal

from jostle.pipeline.present.verdict.page import Grid, printable

_NUMBER = r"-?\d[\d,]*(?:\.\d*)?(?:e[+-]?\d+)?%?"
_FORMS = (
    re.compile(rf"(?P<value>{_NUMBER})(?: \((?P<note>no interval)\))?"),
    re.compile(rf"(?P<low>{_NUMBER}) to (?P<high>{_NUMBER})"),
    re.compile(rf"(?P<value>{_NUMBER}) \((?P<low>{_NUMBER}) to (?P<high>{_NUMBER})\)"),
)
_PARTS = ("value", "low", "high", "note")
_NONE = "-"


def saved_rows(grid: Grid, most: int) -> list[list[str]]:
    """The titles and the first rows. A range has two columns, and words among numbers a third.

    >>> for row in saved_rows(Grid({"n": ["2,587", "under 5"], "band": ["-0.11 to 12%", "-"]}), 9):
    ...     print(row)
    ['n', 'n note', 'band low', 'band high']
    ['2587', '', '-0.11', '0.12']
    ['', 'under 5', '', '']
    """
    grid = grid.saved or grid
    names = next(iter(grid.columns.values()))
    columns: list[tuple[str, Sequence[str]]] = []
    for title, every in grid.columns.items():
        cells = list(map(str, every[:most]))
        if title not in grid.words:
            columns += _split(title, cells)
        elif _NONE in names:  # It is what the user calls something.
            columns.append((title, cells))
        else:
            columns.append((title, ["" if cell == _NONE else cell for cell in cells]))
    rows = zip(*([title, *cells] for title, cells in columns), strict=True)
    return [list(map(printable, row)) for row in rows]


def _split(title: str, cells: list[str]) -> list[tuple[str, Sequence[str]]]:
    read = list(map(_read, cells))
    parts = [part for part in _PARTS if any(part in each for each in read)] or ["value"]
    titles = {part: f"{title} {part}" for part in parts} if len(parts) > 1 else {parts[0]: title}
    titles["value"] = title.removesuffix(" (95% interval)")
    return [(titles[part], [each.get(part, "") for each in read]) for part in parts]


def _read(cell: str) -> dict[str, str]:
    if cell == "under 0.01%":
        return {"value": "0.0000"}
    for form in _FORMS:
        match = form.fullmatch(cell)
        if match:
            found = {part: text for part, text in match.groupdict().items() if text}
            return {part: text if part == "note" else _plain(text) for part, text in found.items()}
    return {} if cell in ("", _NONE) else {"note": cell}


def _plain(text: str) -> str:
    value = Decimal(text.replace(",", "").removesuffix("%"))
    return f"{value.scaleb(-2) if text.endswith('%') else value:f}"
