"""The parts of a page, and their rendering as HTML in which the user's text stays text."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Any

import jinja2
from markupsafe import Markup

from jostle.pipeline.present.verdict.page import Grid, Section, printable
from jostle.storage.store.provenance import software
from jostle.storage.wording import count

# Okabe and Ito's eight colours for colour-blind readers, and two dark ones that stay apart from
# them. Yellow is faint on white, so it comes last.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#661100", "#000000", "#f0e442"),
)
NOISE_COLOUR = "#c4c4c4"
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


Item = str | tuple[str, str] | Grid | Picture


@dataclass(frozen=True)
class Panel:
    """A section with pictures. Its `role` is "folded", "search", "methods", "verdict" or none."""

    title: str
    items: Sequence[Item]
    role: str = ""
    most_rows: int = MOST_ROWS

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


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    parts: Sequence[Part]
    colours: Mapping[str, str] = field(default_factory=dict)
    """By name, for the cells of columns that are titled "cluster"."""
    study: str = ""  # A fingerprint of the study and its data, if the page is one run's.


def colour(place: int) -> str:
    """The colour of the cluster at that place in the reference, which is the same in every set."""
    return COLOURS[place % len(COLOURS)]


def cluster_colours(names: Any) -> dict[str, str]:
    return {str(name): colour(place) for place, name in enumerate(names)}


def _kind(item: Item) -> str:
    if isinstance(item, tuple):
        return "bullet" if item[0] == "-" else "term"
    return {str: "text", Grid: "table", Picture: "picture"}.get(type(item), "text")


def _rows(grid: Grid, most: int) -> list[tuple[str, ...]]:
    return list(zip(*(cells[:most] for cells in grid.columns.values()), strict=True))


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
    environment.filters |= {"rows": _rows, "left_out": _left_out, "cell": _cell}
    return environment.get_template(name)


def render(page: Page) -> str:
    script = _asset("page.js")
    return template("page.html").render(
        page=page,
        parts=[part for part in page.parts if any(block.items for block in part.blocks)],
        version=software().get("jostle", ""),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
