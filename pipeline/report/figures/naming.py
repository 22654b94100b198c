"""Names written beside the points that they belong to, and clear of each other."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from rich.cells import cell_len

from jostle.pipeline.report.figures.style import GREY, INK, PLAIN
from jostle.tasks.arrays import Floats

_TURNS = np.arange(1500)
# A sunflower's seeds: offsets in points that cover the plane evenly, nearest first.
_OFFSETS = 5 * np.sqrt(_TURNS)[:, None] * np.c_[np.cos(2.39996 * _TURNS), np.sin(2.39996 * _TURNS)]


def name_points(
    ax: Axes, points: Floats, names: Sequence[str], colours: Sequence[str], cover: bool
) -> None:
    """Name (point, 2) data positions, once the limits are set. `cover` lets a name hide one."""
    ax.autoscale_view()
    font = FontProperties(size="small" if len(names) <= 12 else "x-small").get_size_in_points()
    to_points = 72 / ax.figure.dpi
    anchors, frame = ax.transData.transform(points) * to_points, ax.bbox.get_points() * to_points
    taken = [] if cover else [np.r_[anchor, 4, 4] for anchor in anchors]
    for point, anchor, name, colour in zip(points, anchors, names, colours, strict=True):
        half = np.array([0.32 * cell_len(name) + 0.4, 0.8]) * font
        offset = _OFFSETS[_nearest_free(anchor + _OFFSETS, half, np.reshape(taken, (-1, 4)), frame)]
        taken.append(np.r_[anchor + offset, half])
        far = bool((np.abs(offset) > half + 3).any())
        ax.annotate(
            name,
            tuple(point),
            tuple(offset),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=font,
            color=INK,
            bbox={"boxstyle": "round,pad=0.2", "fc": "#ffffffe0", "ec": colour, "lw": 1},
            arrowprops={"arrowstyle": "-", "color": GREY, "lw": 0.6, "shrinkA": 0} if far else None,
            **PLAIN,
        )


def _nearest_free(centres: Floats, half: Floats, taken: Floats, frame: Floats) -> int:
    """The first centre for a box inside the frame that touches no (x, y, half width, height)."""
    touches = (np.abs(centres[:, None] - taken[:, :2]) < half + taken[:, 2:]).all(axis=2)
    outside = ((centres - half < frame[0]) | (centres + half > frame[1])).any(axis=1)
    return int(np.argmin(touches.sum(axis=1) + 2 * outside))
