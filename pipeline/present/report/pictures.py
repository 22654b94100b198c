"""Figures as SVG for the page, with their text kept as text."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure

from jostle.pipeline.present.report.figures.style import GREY, INK, Unavailable
from jostle.pipeline.present.report.layout import Picture

_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "text.color": INK,
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
}
_IMAGE_DPI = 160
# matplotlib reads its style from the process, so a thread holds it while a figure is drawn.
_LOCK = threading.Lock()


def picture(title: str, caption: str, draw: Callable[..., Axes], *arguments: Any) -> list[Picture]:
    """The figure that `draw` makes of the arguments, or none if the run lacks what it shows."""
    # The salt makes the ids in the SVG the same every time, and unlike those of other figures.
    style = ["default", _STYLE | {"svg.hashsalt": title}]
    with _LOCK, matplotlib.style.context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        # matplotlib only measures the text. The reader's browser finds the glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        try:
            figure = draw(_canvas, *arguments).figure
        except Unavailable:
            return []
        assert isinstance(figure, Figure)
        svg, inches = _as_svg(figure)
    return [Picture(title, caption, svg, inches)]


def _canvas(width: float, height: float) -> Axes:
    figure = Figure((width, height), dpi=72)
    FigureCanvasSVG(figure)
    return figure.add_axes((0, 0, 1, 1))


def _as_svg(figure: Figure) -> tuple[Markup, float]:
    """The figure grown to hold its labels, and its width. Measuring here saves drawing twice."""
    renderer = RendererSVG(1, 1, io.StringIO())  # type: ignore[no-untyped-call]
    box = figure.get_tightbbox(renderer).padded(0.06)
    out = io.StringIO()
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(out, format="svg", dpi=_IMAGE_DPI, bbox_inches=box, metadata=blank)
    svg = out.getvalue()
    # matplotlib has escaped all text, so these patterns can match only its own markup.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Markup(re.sub(r">\n\s*<", "><", svg)), box.width
