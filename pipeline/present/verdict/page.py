"""Sections of sentences and tables, and their layout on a terminal."""

import math
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from jostle.storage.wording import count, listed, plural
from jostle.tasks.statistics.marks import MARKS, reaches
from jostle.tasks.status import LATENT

WIDTH = 100
MOST_ROWS = 60


@dataclass(frozen=True)
class Grid:
    """A table of cells that are already text, by column. Only `words` are set flush left."""

    columns: Mapping[str, Sequence[str]]
    words: Sequence[str] = ()
    wraps: str = ""  # The last column's title, if its cells may break after a comma.
    name: str = ""  # Of the file that a page saves it as, if its heading would not do.
    saved: "Grid | None" = None  # The same rows for that file, if a cell here says several things.

    def saved_as(
        self, title: str, parts: Mapping[str, Sequence[str]], words: Sequence[str] = ()
    ) -> "Grid":
        """With these columns in its file in place of that one. Only `words` of them are text."""
        before = self.saved or self
        columns: dict[str, Sequence[str]] = {}
        for name, cells in before.columns.items():
            columns |= parts if name == title else {name: cells}
        kept = [name for name in before.words if name != title]
        return replace(self, saved=Grid(columns, [*kept, *words]))


@dataclass(frozen=True)
class Section:
    """An item is a paragraph, a (lead, paragraph) pair, or a table."""

    title: str
    items: Sequence[str | tuple[str, str] | Grid] = ()


def number(value: Any, spec: str = ".2f") -> str:
    return "-" if pd.isna(value) else format(value, spec)


def numbers(values: Iterable[Any], spec: str = ".2f") -> list[str]:
    return [number(value, spec) for value in values]


def floored(share: float) -> str:
    """Rounded down, so that it never shows a mark that it misses."""
    return number(np.floor(100 * share + 1e-9) / 100)


def span(low: Any, high: Any, spec: str = ".2f") -> str:
    return "-" if pd.isna(low) else f"{low:{spec}} to {high:{spec}}"


def spans(low: Iterable[Any], high: Iterable[Any], spec: str = ".2f") -> list[str]:
    return [span(*ends, spec) for ends in zip(low, high, strict=True)]


def against_marks(value: float) -> str:
    """Two decimals, or as many more as keep it from rounding up to a mark that it misses.

    >>> against_marks(0.8049), against_marks(0.7996)
    ('0.80', '0.7996')
    """
    for digits in range(2, 12):
        if all(reaches(round(value, digits), m) == reaches(value, m) for m in MARKS.values()):
            break
    return number(value, f".{digits}f")


def spelling(values: Iterable[float], digits: int = 3) -> Callable[[float], str]:
    """How to write values of one variable: with these digits, or enough to show how they differ.

    >>> [list(map(spelling(each), each)) for each in ([7.396, 7.404], [2009.6, 2019], [0.5, 31234])]
    [['7.396', '7.404'], ['2010', '2019'], ['0.5', '31,234']]
    """
    known = [value for value in values if math.isfinite(value)]
    spread = max(known, default=0) - min(known, default=0)
    needed = min(9, math.ceil(-math.log10(spread / 5))) if spread > 0 else 0

    def spell(value: float) -> str:
        if not 1e-4 <= abs(value) < 1e15:
            return number(value, f".{digits}g")
        decimals = max(0, needed, digits - 1 - math.floor(math.log10(abs(value))))
        text = f"{value:{',' if abs(value) >= 1e4 else ''}.{decimals}f}"
        return text.rstrip("0").rstrip(".") if decimals > max(0, needed) else text

    return spell


def percent(share: float) -> str:
    """A share with two significant digits, so that a small one is not shown as 0.

    >>> [percent(share) for share in (0.1234, 0.01234, 0.00001234, 0)]
    ['12%', '1.2%', 'under 0.01%', '0%']
    """
    if 0 < share < 1e-4:
        return "under 0.01%"
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def named(clusters: Iterable[Any], capital: bool = False) -> str:
    """Some clusters, in a sentence.

    >>> named([3]), named("abc", capital=True)
    ('cluster 3', 'Clusters a, b and c')
    """
    names = list(clusters)
    return f"{plural(len(names), 'Cluster' if capital else 'cluster')} {listed(names)}"


def model_words(k: int, family: str) -> str:
    return f"K = {k}" if family == LATENT else f"K = {k} with {family} covariances"


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal."""
    if text.isprintable():
        return text
    steering = ("Cc", "Cs", "Zl", "Zp")
    return "".join(
        repr(c)[1:-1] if unicodedata.category(c) in steering or "\u202a" <= c <= "\u202e" else c
        for c in text
    )


def section_lines(section: Section, width: int) -> list[str]:
    """The lines under the section's title."""
    leads = [printable(item[0]) for item in section.items if isinstance(item, tuple)]
    hang = min(max(map(cell_len, leads), default=0), 16) + 2
    lines = []
    for item in section.items:
        if isinstance(item, Grid):
            lines += _grid_lines(item, width - 2)
            continue
        lead, text = (
            ("", item)
            if isinstance(item, str)
            else (f"{printable(item[0])}  ".ljust(hang), item[1])
        )
        lines += textwrap.wrap(
            printable(text),
            width - 2,
            initial_indent=lead,
            subsequent_indent=" " * hang if lead else "",
            break_long_words=False,
            break_on_hyphens=False,
        )
    return [f"  {line}".rstrip() for line in lines]


def _grid_lines(grid: Grid, width: int) -> list[str]:
    """A table too wide for the page goes on below, with its first column repeated."""
    columns = []
    for title, cells in grid.columns.items():
        texts = [printable(str(cell)) for cell in (title, *cells[:MOST_ROWS])]
        size = max(map(cell_len, texts))
        gaps = [" " * (size - cell_len(text)) for text in texts]
        left = title in grid.words
        columns.append([t + gap if left else gap + t for t, gap in zip(texts, gaps, strict=True)])
    panels = [columns[0]]
    for place, (title, column) in enumerate(zip(list(grid.columns)[1:], columns[1:], strict=True)):
        room = width - cell_len(panels[-1][0]) - 2
        parts = [cell.rstrip().split(", ") if title == grid.wraps else [cell] for cell in column]
        widest = max(cell_len(part) + (len(each) > 1) for each in parts for part in each)
        if place and widest > room:
            panels.append(columns[0])
        rows = zip(panels[-1], parts, strict=True)
        panels[-1] = [line for row, each in rows for line in _continued(row, each, width)]
    lines = [line for panel in panels for line in panel]
    hidden = len(next(iter(grid.columns.values()))) - MOST_ROWS
    return lines + ([f"... and {count(hidden, 'more row')}."] if hidden > 0 else [])


def _continued(row: str, parts: list[str], width: int) -> list[str]:
    """A row with one more cell, whose parts go on below where the page is too narrow."""
    lines = [f"{row}  {parts[0]}"]
    for part in parts[1:]:
        if cell_len(f"{lines[-1]}, {part}") < width:
            lines[-1] += f", {part}"
        else:
            lines[-1] += ","
            lines.append(" " * (cell_len(row) + 2) + part)
    return lines


def as_text(
    sections: Sequence[Section], width: int = WIDTH, emphasise: Callable[[str], str] = str
) -> str:
    blocks = [[emphasise(printable(each.title)), *section_lines(each, width)] for each in sections]
    return "\n\n".join("\n".join(block) for block in blocks)
