"""Figures as SVG for the page, with their text kept as text."""

import io
import re
import threading
from collections.abc import Callable
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure

from jostle.pipeline.present.report.figures.finishing import any_glyphs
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
    with _LOCK, matplotlib.style.context(style), any_glyphs():  # type: ignore[arg-type]
        try:
            figure = draw(_canvas, *arguments).figure
        except Unavailable:
            return []
        assert isinstance(figure, Figure)
        svg, inches = _as_svg(figure)
    return [Picture(title, caption, svg, inches)]


def figure_file(suffix: str, draw: Callable[..., Axes], *arguments: Any) -> bytes:
    """The same figure as a file's content, in one of matplotlib's formats."""
    style = ["default", _STYLE | {"svg.hashsalt": "jostle"}]
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(suffix)
    out = io.BytesIO()
    with _LOCK, matplotlib.style.context(style):  # type: ignore[arg-type]
        figure = draw(_canvas, *arguments).figure
        assert isinstance(figure, Figure)
        figure.savefig(out, format=suffix, dpi=300, bbox_inches="tight", metadata=undated)
    return out.getvalue()


class _Canvas(FigureCanvasSVG):
    """All figures measure with one renderer, since matplotlib remembers texts' sizes for each."""

    _ruler = RendererSVG(1, 1, io.StringIO())  # type: ignore[no-untyped-call]

    def get_renderer(self) -> RendererSVG:
        return self._ruler


def _canvas(width: float, height: float) -> Axes:
    figure = Figure((width, height), dpi=72)
    _Canvas(figure)
    return figure.add_axes((0, 0, 1, 1))


def _as_svg(figure: Figure) -> tuple[Markup, float]:
    """The figure grown to hold its labels, and its width. Measuring here saves drawing twice."""
    box = figure.get_tightbbox().padded(0.06)
    out = io.StringIO()
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(out, format="svg", dpi=_IMAGE_DPI, bbox_inches=box, metadata=blank)
    svg = out.getvalue()
    # matplotlib has escaped all text, so these patterns can match only its own markup.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Markup(re.sub(r">\n\s*<", "><", svg)), box.width


def captioned(
    title: str, draw: Callable[..., Axes], *arguments: Any, of: str = "", **words: str
) -> list[Picture]:
    """`of` tells it from others of its kind."""
    return picture(
        f"{title} of {of}" if of else title, _CAPTIONS[title].format(**words), draw, *arguments
    )


_CAPTIONS = {
    "Matched Jaccard": "A stricter score: it counts every case, and pairs clusters one to one. "
    "There is a dot for each {fit}.",
    "The criterion on all cases": "The ring marks the model that is the reference.",
    "Recurrence against purity": "Purity is the share of a cluster that has its commonest known "
    "label, which no fit saw. A cluster at the lower right comes back reliably, yet mixes labels.",
    "Disagreement": "The share of pairs of cases that one fit puts together and the other apart."
    "{dots}",
    "Fates": "A refit keeps a cluster if their Jaccard index is above 0.75. Otherwise the cluster "
    "has merged with another, split into parts, dissolved (0.5 or less) or shifted.",
    "Support": "Where the companions of each row's cases come from. A dark cell off the diagonal "
    "names the cluster that it would merge with. What a row lacks of 1 went to noise or failed "
    "fits.",
    "Co-association": "How often refits put together two cases, one from the row's cluster and "
    "one from the column's. Clusters that always came back would give 1 on the diagonal and 0 "
    "elsewhere.",
    "Consensus CDF": "A curve that is flat between 0.1 and 0.9 has few ambiguous pairs.",
    "Delta area and PAC": "The relative gain in the area under each CDF, and its rise from 0.1 to "
    "0.9. Both name a K on data without clusters too.",
    "Where the cases went": "A new cluster that is not a kept one has a colour of its own.",
    "Before and after": "No new cluster carries on one that dissolved, so it has a ring alone.",
}
