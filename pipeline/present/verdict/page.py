"""Sections of sentences and tables, and their layout on a terminal."""

import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from rich.cells import cell_len

from jostle.storage.wording import count, listed, plural
from jostle.tasks.status import LATENT

WIDTH = 100
MOST_ROWS = 60


@dataclass(frozen=True)
class Grid:
    """A table of cells that are already text, by column. Only `words` are set flush left."""

    columns: Mapping[str, Sequence[str]]
    words: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """An item is a paragraph, a (lead, paragraph) pair, or a table."""

    title: str
    items: Sequence[str | tuple[str, str] | Grid] = ()


def number(value: Any, spec: str = ".2f") -> str:
    return "-" if pd.isna(value) else format(value, spec)


def numbers(values: Iterable[Any], spec: str = ".2f") -> list[str]:
    return [number(value, spec) for value in values]


def span(low: Any, high: Any, spec: str = ".2f") -> str:
    return "-" if pd.isna(low) else f"{low:{spec}} to {high:{spec}}"


def spans(low: Iterable[Any], high: Iterable[Any], spec: str = ".2f") -> list[str]:
    return [span(*ends, spec) for ends in zip(low, high, strict=True)]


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
    for place, column in enumerate(columns[1:]):
        if place and cell_len(panels[-1][0]) + 2 + cell_len(column[0]) > width:
            panels.append(columns[0])
        panels[-1] = [f"{line}  {cell}" for line, cell in zip(panels[-1], column, strict=True)]
    lines = [line for panel in panels for line in panel]
    hidden = len(next(iter(grid.columns.values()))) - MOST_ROWS
    return lines + ([f"... and {count(hidden, 'more row')}."] if hidden > 0 else [])


def as_text(
    sections: Sequence[Section], width: int = WIDTH, emphasise: Callable[[str], str] = str
) -> str:
    blocks = [[emphasise(printable(each.title)), *section_lines(each, width)] for each in sections]
    return "\n\n".join("\n".join(block) for block in blocks)
