"""Names written beside the points that they belong to, and clear of each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from rich.cells import cell_len

from jostle.pipeline.present.report.figures.style import GREY, INK, PLAIN
from jostle.tasks.arrays import Floats

_TURNS = np.arange(1500)
# A sunflower's seeds: offsets in points that cover the plane evenly, nearest first.
_OFFSETS = 5 * np.sqrt(_TURNS)[:, None] * np.c_[np.cos(2.39996 * _TURNS), np.sin(2.39996 * _TURNS)]


def name_points(
    ax: Axes, points: Floats, names: Sequence[str], colours: Sequence[str], cover: bool
) -> None:
    """Name (point, 2) data positions, once the limits are set. `cover` lets a name hide one."""
    ax.autoscale_view()
    font = FontProperties(size="medium" if len(names) <= 12 else "small").get_size_in_points()
    halves = np.reshape([(0.33 * cell_len(name) + 0.45, 0.85) for name in names], (-1, 2)) * font
    offsets = _offsets(ax, points, halves, cover)
    for point, offset, name, colour in zip(points, offsets, names, colours, strict=True):
        place: dict[str, Any] = {"xy": point, "xytext": offset, "textcoords": "offset points"}
        if offset.any():
            line = {"arrowstyle": "-", "color": GREY, "lw": 0.7, "shrinkA": 0, "shrinkB": 0}
            ax.annotate("", arrowprops=line, zorder=2.5, **place)
        box = {"boxstyle": "round,pad=0.25", "fc": "white", "ec": colour, "lw": 1.4}
        text = {"ha": "center", "va": "center", "size": font, "color": INK, **PLAIN}
        ax.annotate(name, bbox=box, zorder=4, **text, **place)


def _offsets(ax: Axes, points: Floats, halves: Floats, cover: bool) -> list[Floats]:
    """Where boxes of these half sizes go, in points from the positions that they name."""
    to_points = 72 / ax.figure.dpi
    anchors = ax.transData.transform(points) * to_points
    frame = ax.bbox.get_points() * to_points
    taken = [] if cover else [np.r_[anchor, 8, 8] for anchor in anchors]
    chosen = []
    for anchor, half in zip(anchors, halves, strict=True):
        best = _nearest_free(anchor + _OFFSETS, half, np.reshape(taken, (-1, 4)), frame)
        taken.append(np.r_[anchor + _OFFSETS[best], half])
        chosen.append(_OFFSETS[best])
    return chosen


def _nearest_free(centres: Floats, half: Floats, taken: Floats, frame: Floats) -> int:
    """The first centre for a box inside the frame that touches no (x, y, half width, height)."""
    touches = (np.abs(centres[:, None] - taken[:, :2]) < half + taken[:, 2:]).all(axis=2)
    outside = ((centres - half < frame[0]) | (centres + half > frame[1])).any(axis=1)
    return int(np.argmin(touches.sum(axis=1) + 2 * outside))
