"""What lets a figure stand alone: a title above it, and keys and a note below."""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.offsetbox import AnchoredText
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D, ScaledTranslation, Transform
from rich.cells import cell_len

from jostle.pipeline.present.report.figures import style
from jostle.pipeline.present.report.figures.keys import Key

OWN = "jostle"
"""The gid of a pyplot figure that was made for one plot, and may grow to hold its keys."""
# Lengths are in points, and a letter's width is in font sizes.
_NARROWEST = 200
_GAP = 6
_LETTER = 0.53
_BOLD_LETTER = 0.64


@contextmanager
def any_glyphs() -> Iterator[None]:
    """For measuring text, which needs no glyphs."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def finished(ax: Axes, title: str, subject: str, marks: str = "", keys: Sequence[Key] = ()) -> Axes:
    """Every figure ends here. `marks` tells how to read it, and `subject` what it is of."""
    to_points = 72 / ax.figure.dpi
    ax.set_title("", y=1)  # With a place of its own, no title is measured for one.
    with any_glyphs():
        box = ax.get_tightbbox()
        assert box is not None
        left = (box.x0 - ax.bbox.x0) * to_points
        below = (box.y0 - ax.bbox.y0) * to_points - _GAP
        width = _room(ax, box.width * to_points)
        _title(ax, title, width, left, (box.y1 - ax.bbox.y1) * to_points + _GAP)
        first = below
        for key in (each for each in keys if each.entries):
            legend = _key(ax, key, width, _shifted(ax, left, below))
            below -= legend.get_window_extent().height * to_points + _GAP
    size = FontProperties(size="small").get_size_in_points()
    lines = _wrapped(f"{marks}\n{subject}", width / (_LETTER * size))
    text = {"size": size, "color": "#555555", "linespacing": 1.3, **style.PLAIN}
    place = {"bbox_to_anchor": (0, 0), "bbox_transform": _shifted(ax, left, below)}
    note = AnchoredText(lines, "upper left", pad=0, borderpad=0, prop=text, frameon=False, **place)
    ax.add_artist(note).set_clip_on(False)
    figure = ax.figure.figure
    if figure.get_gid() == OWN:
        added = first - below + 1.3 * size * (lines.count("\n") + 3)
        figure.set_figheight(figure.get_figheight() + added / 72)
    return ax


def _room(ax: Axes, drawn: float) -> float:
    """The width for text. Among other plots, it is no more than this one's share."""
    cell = ax.get_subplotspec()
    if cell is None:
        return max(drawn, _NARROWEST)
    share = len(cell.colspan) / cell.get_gridspec().ncols
    return float(0.92 * share * ax.figure.bbox.width * 72 / ax.figure.dpi)


def _shifted(ax: Axes, right: float, up: float) -> Transform:
    """The axes' coordinates, moved by lengths that stay as they are when a layout resizes it."""
    return ax.transAxes + ScaledTranslation(right / 72, up / 72, ax.figure.dpi_scale_trans)


def _wrapped(text: str, letters: float) -> str:
    """No line begins or ends with "="."""
    glued = text.replace(" = ", "\0=\0").splitlines()
    lines = (textwrap.wrap(each, max(12, int(letters)), break_on_hyphens=False) for each in glued)
    return "\n".join(line for each in lines for line in each).replace("\0", " ")


def _title(ax: Axes, title: str, width: float, left: float, above: float) -> None:
    """It is the axes' own title, so that `ax.set_title` replaces it."""
    size = FontProperties(size=rcParams["font.size"]).get_size_in_points()
    lines = _wrapped(title, width / (_BOLD_LETTER * size))
    text = ax.set_title(lines, y=1, ha="left", va="bottom", size=size, weight="bold", **style.PLAIN)
    text.set_transform(Affine2D().translate(-0.5, 0) + _shifted(ax, left, above))


def _key(ax: Axes, key: Key, width: float, corner: Transform) -> Legend:
    size = FontProperties(size="small").get_size_in_points()
    names = [name for name, _ in key.entries]
    entry = size * (_LETTER * max(map(cell_len, names)) + 2.6)
    legend = Legend(
        ax,
        [Patch(facecolor=ink, edgecolor=style.GREY, lw=0.4) for _, ink in key.entries],
        ["-"] * len(names),
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=corner,
        ncols=max(1, int(width // entry)),
        alignment="left",
        frameon=False,
        fontsize=size,
        title_fontproperties={"size": size, "weight": "bold"},
        borderpad=0,
        borderaxespad=0,
        handlelength=1,
        handleheight=1,
        handletextpad=0.4,
        labelspacing=0.25,
        columnspacing=1.2,
    )
    style.name_entries(legend, names, key.title)
    ax.add_artist(legend).set_clip_on(False)
    return legend
