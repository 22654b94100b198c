"""What the figures share: sizes, marks, and the user's text as plain text."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.legend import Legend
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len, set_cell_size

from jostle.errors import InputError
from jostle.pipeline.present.verdict.page import printable
from jostle.pipeline.results.stored import EvaluationSet
from jostle.tasks.arrays import Ints

Canvas = Callable[[float, float], Axes]
"""Gives axes to draw on, from the width and height in inches that would suit the plot area."""

WIDTH = 3.5
HEIGHT = 2.3
WIDE = 7.2
MOST_CLUSTERS = 60
CROWDED = 24
"""With more rows than this, labels get smaller."""
MOST_VECTORS = 1_000
"""More marks than this are drawn as an image, to bound the size of a file."""
LONGEST_LABEL = 22

INK, GREY, FAINT = "#222222", "#767676", "#dddddd"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties under which matplotlib shows a string as it is."""
# Seven shapes against ten colours, so that no two of the first seventy clusters look the same.
_MARKERS = "os^DvPX"


class Unavailable(InputError):
    """The run lacks what a figure shows."""


def marker(place: int) -> str:
    return _MARKERS[place % len(_MARKERS)]


def short(name: object, most: int = LONGEST_LABEL) -> str:
    """A name that fits beside a plot. Both ends are kept, since names often differ only at one.

    >>> short("Adelie Penguin (Pygoscelis adeliae)")
    'Adelie Penguin…deliae)'
    """
    text = printable(str(name))
    if cell_len(text) <= most:
        return text
    head = set_cell_size(text, most - 1 - most // 3)
    tail = set_cell_size(text[::-1], most // 3)
    return f"{head.rstrip()}…{tail[::-1].lstrip()}"


def labels(names: Iterable[object], most: int = LONGEST_LABEL) -> list[str]:
    """Short names, or where shortening would make two the same, longer ones."""
    every = list(names)
    brief = [short(name, most) for name in every]
    seen = Counter(brief)
    pairs = zip(brief, every, strict=True)
    return [own if seen[own] == 1 else short(name, 60) for own, name in pairs]


def largest(sizes: Ints, most: int = MOST_CLUSTERS) -> Ints:
    """The places of the largest clusters, in the reference's order."""
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


def shown(stored: EvaluationSet) -> Ints:
    """The places of the clusters that a figure has room for."""
    if not len(stored.clusters):
        raise Unavailable("The reference has no cluster to draw: every case is noise.")
    return largest(stored["size"])


def cluster_title(drawn: int, total: int) -> str:
    return "Cluster" if drawn == total else f"Cluster (the {drawn} largest of {total:,})"


def rows_height(rows: int) -> float:
    return float(np.interp(rows, (1, 5, 12, MOST_CLUSTERS), (0.8, 1.9, 3.2, 8.6)))


def name_rows(ax: Axes, names: Sequence[str], title: str = "") -> None:
    """A row for each name, from the top."""
    size = "small" if len(names) > CROWDED else "medium"
    ax.set_yticks(range(len(names)), names, fontsize=size, **PLAIN)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.set_ylabel(title, **PLAIN)


def name_columns(ax: Axes, names: Sequence[str], room: float) -> None:
    """A column for each name, in `room` inches. Names stand upright unless they would touch."""
    size = "small" if len(names) > 12 else "medium"
    letter = 0.075 if len(names) > 12 else 0.08
    turned = max(map(cell_len, names)) * letter > room / len(names)
    ax.set_xticks(range(len(names)), names, fontsize=size, rotation=90 * turned, **PLAIN)
    ax.set_xlim(-0.5, len(names) - 0.5)


def few_ticks(axis: Axis, most: int, whole: bool = False) -> None:
    """Round numbers, and no more of them than a small figure has room for."""
    steps = [1, 2, 5, 10]
    axis.set_major_locator(MaxNLocator(most, steps=steps, integer=whole, min_n_ticks=2 - whole))


def legend_above(ax: Axes, columns: int = 3, **options: Any) -> Any:
    """Outside the plot, where it can hide no data."""
    return ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
        columnspacing=1.2,
        handletextpad=0.4,
        **options,
    )


def legend_beside(ax: Axes, handles: list[Any], names: list[str], title: str) -> None:
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
    sizes: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small"}
    name_entries(
        ax.legend(handles, ["-"] * len(names), frameon=False, **place, **sizes), names, title
    )


def name_entries(legend: Legend, names: Sequence[str], title: str) -> None:
    """The names are put in afterwards, since a legend drops those that start with "_"."""
    legend.set_title(title)
    for text, name in zip([legend.get_title(), *legend.get_texts()], [title, *names], strict=True):
        text.set(text=name, **PLAIN)


def spread(count: int) -> Any:
    """Offsets from -1 to 1 that keep equal values apart, and are the same every time."""
    return (np.arange(count) * 0.618034 + 0.5) % 1 * 2 - 1
