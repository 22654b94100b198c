"""The parts of a page, and their rendering as HTML in which the user's text stays text."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import groupby, product
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from jostle.pipeline.present.report.as_numbers import saved_rows
from jostle.pipeline.present.verdict.page import Grid, Section, printable
from jostle.pipeline.results.stored import EvaluationSet
from jostle.storage.store.provenance import software
from jostle.storage.wording import count

# Okabe and Ito's eight colours for colour-blind readers, and two dark ones that stay apart from
# them. Yellow is faint on white, so it comes last.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#661100", "#000000", "#f0e442"),
)
NOISE_COLOUR = "#c4c4c4"
MOST_COLOURS = 64
MOST_ROWS = 100
LONGEST_CELL = 300
WIDE_INCHES = 5.6
"""A wider picture takes a whole row, and on a phone it scrolls in place of shrinking."""


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    svg: Markup
    inches: float

    @property
    def wide(self) -> bool:
        return self.inches > WIDE_INCHES


@dataclass(frozen=True)
class Card:
    name: str
    colour: str
    verdict: str
    size: str
    lines: Sequence[tuple[str, str]]
    standing: str = "unjudged"  # Or "firm" or "weak": a class of the style sheet.


@dataclass(frozen=True)
class Terms:
    """Some terms with their meanings, in small print."""

    meanings: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Explorer:
    """The cases, packed for the page's script."""

    packed: str


Item = str | tuple[str, str] | Grid | Picture | Card | Terms | Explorer


@dataclass(frozen=True)
class Panel:
    """A section with pictures. Its `role` is "folded", or a class of the style sheet."""

    title: str
    items: Sequence[Item]
    role: str = ""
    most_rows: int = MOST_ROWS
    printed: bool = True  # Otherwise it is printed only if the reader has unfolded it.

    @classmethod
    def of(cls, section: Section, *more: Item, role: str = "") -> "Panel":
        return cls(section.title, [*section.items, *more], role)

    def runs(self) -> Iterator[tuple[str, list[Any]]]:
        """Neighbouring items of one kind, which share a list or a row of pictures."""
        for kind, items in groupby(self.items, _kind):
            every: list[Any] = list(items)
            if kind == "text" and (hidden := len(every) - self.most_rows) > 0:
                every[self.most_rows :] = [f"And {hidden:,} more."]
            yield kind, every


@dataclass(frozen=True)
class Part:
    anchor: str
    title: str
    blocks: Sequence[Panel]
    role: str = ""  # A class of the style sheet.


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    parts: Sequence[Part]
    colours: Mapping[str, str] = field(default_factory=dict)
    """By name, for the cells of columns that are titled "cluster"."""
    study: str = ""  # A fingerprint of the study and its data, if the page is one run's.


@cache
def _palette() -> list[str]:
    """After the ten, each is the colour that lies furthest from those before it."""

    def seen(colours: list[str]) -> Any:
        """Roughly as the eye does: lightness, and two axes of hue."""
        rgb = np.array([list(bytes.fromhex(each[1:])) for each in colours]) / 255
        return rgb @ np.array([[0.45, 0.7, 0.25], [0.9, -0.7, 0.25], [0.15, 0, -0.5]])

    steps = [f"{value:02x}" for value in range(16, 256, 32)]
    chosen = list(COLOURS)
    others = [f"#{''.join(each)}" for each in product(steps, repeat=3)]
    others = [each for each, light in zip(others, seen(others)[:, 0], strict=True) if light < 1.15]
    places = seen(others)
    while len(chosen) < MOST_COLOURS:
        apart = np.linalg.norm(places[:, None] - seen([*chosen, NOISE_COLOUR]), axis=2)
        chosen.append(others[apart.min(axis=1).round(9).argmax()])
    return chosen


def colour(ink: int) -> str:
    return COLOURS[ink] if ink < len(COLOURS) else _palette()[ink % MOST_COLOURS]


def colour_of(stored: EvaluationSet, place: int) -> str:
    """A cluster has one colour in every set, and in every release of a history."""
    return colour(stored.inks[place])


def cluster_colours(stored: EvaluationSet) -> dict[str, str]:
    return {str(name): colour_of(stored, place) for place, name in enumerate(stored.clusters)}


_KINDS = {Grid: "table", Picture: "picture", Card: "card", Terms: "meanings", Explorer: "explorer"}


def _kind(item: Item) -> str:
    if isinstance(item, tuple):
        return "bullet" if item[0] == "-" else "term"
    return _KINDS.get(type(item), "text")


def _rows(grid: Grid, most: int) -> list[tuple[str, ...]]:
    return list(zip(*(cells[:most] for cells in grid.columns.values()), strict=True))


def _saved(grid: Grid, most: int) -> Markup:
    """Tabs part the cells and line ends the rows, since those in the user's text are spelt out."""
    return Markup.escape("\n".join("\t".join(row) for row in saved_rows(grid, most)))


def _left_out(grid: Grid, most: int) -> str:
    hidden = len(next(iter(grid.columns.values()))) - most
    return f"And {count(hidden, 'more row')}." if hidden > 0 else ""


def _cell(text: object) -> str:
    return str(text) if len(str(text)) <= LONGEST_CELL else f"{str(text)[:LONGEST_CELL]}…"


def _visible(value: Any) -> Any:
    """Control characters are spelt out, as on the terminal."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"rows": _rows, "saved": _saved, "left_out": _left_out, "cell": _cell}
    return environment.get_template(name)


def render(page: Page) -> str:
    script = _asset("saving.js") + _asset("cases.js")
    return template("page.html").render(
        page=page,
        parts=[part for part in page.parts if any(block.items for block in part.blocks)],
        version=software().get("jostle", ""),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
