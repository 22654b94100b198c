"""The picture that opens a page: where the clusters lie, their groups, and their forecasts."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jostle.pipeline.present.report.figures import style, subject
from jostle.pipeline.present.report.figures.cases import middles
from jostle.pipeline.present.report.figures.finishing import finished
from jostle.pipeline.present.report.figures.naming import name_points
from jostle.pipeline.present.report.figures.projection import Map
from jostle.pipeline.present.report.figures.style import GREY, INK, PLAIN
from jostle.pipeline.present.report.layout import NOISE_COLOUR, colour_of
from jostle.pipeline.present.verdict.answer import large_enough, verbs
from jostle.pipeline.present.verdict.page import against_marks
from jostle.pipeline.results import forecast, groups, tables
from jostle.pipeline.results.stored import EvaluationSet, Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.statistics.marks import HOLDING, MARKS, STABLE, TOO_SMALL, VOID

MOST_NAMED = 16
"""With more clusters, the rows are too thin for names."""
_WIDTH = 2.1
_BESIDE = 0.75
"""Inches on either side of the rows, for their words."""
_MAP_HEIGHT = 1.45
_SHADE = "#eceef1"


def title_of(run: Stored) -> str:
    return f"Clusters, groups and {'forecasts' if forecast.has_forecast(run) else 'recurrence'}"


def overview(canvas: style.Canvas, run: Stored, where: Map | None) -> Axes:
    stored = run.evaluation(ORIGINAL)
    style.shown(stored)
    table = tables.clusters(run, ORIGINAL)
    members = sorted(filter(None, (large_enough(run, each) for each in groups.groups_of(run))))
    order = [place for group in members for place in group]
    order += sorted(set(range(len(table))) - set(order))
    height = float(np.clip(0.18 * len(order), 0.5, 2.4))
    ax = canvas(_WIDTH, height)
    ax.set(xlim=(0, 1.03), xticks=[0, 0.5, 1], ylim=(len(order) - 0.5, -0.5), yticks=[])
    _scores(ax, run, table.iloc[order], [colour_of(stored, place) for place in order])
    _groups(ax, run, members)
    _key(ax, run)
    if where is not None:
        left = (0.2 - _BESIDE) / _WIDTH
        box = left, 1 + 0.45 / height, 1 - 2 * left + 0.1, _MAP_HEIGHT / height
        _map(ax.inset_axes(box), stored, where)
    return finished(ax, title_of(run), subject.of_run(run))


def _scores(ax: Axes, run: Stored, table: pd.DataFrame, colours: list[str]) -> None:
    """A row for each cluster. One that cannot be judged has no dot."""
    score = forecast.judged_by(run)
    is_forecast = forecast.has_forecast(run)
    values = table[score].mask(table["verdict"].isin([VOID, TOO_SMALL]))
    bars = table[["forecast_low", "forecast"] if is_forecast else ["band_low", "band_high"]]
    low, high = bars.where(values.notna(), axis=0).to_numpy().T
    rows = np.arange(len(table))
    is_named = len(table) <= MOST_NAMED
    faces = np.where(table["verdict"].isin(HOLDING), colours, "white").tolist()
    ax.hlines(rows, low, high, colours, lw=3 if is_named else 1, alpha=0.5)
    size = 34 if is_named else 8
    ax.scatter(values, rows, size, faces, edgecolors=colours, lw=1.3, zorder=3, clip_on=False)
    ax.axvline(MARKS[STABLE], color=GREY, lw=0.8, ls="--")
    mark = f"{STABLE if is_forecast else 'recurs'} ≥ {MARKS[STABLE]}"
    _write(ax, mark, (MARKS[STABLE], -0.5), (0, 6), ha="center", color=GREY)
    ax.set_xlabel("Forecast overlap in a new study" if is_forecast else "Overlap with the refits")
    if not is_named:
        ax.set_ylabel(f"All {len(table):,} clusters")
        return
    sizes = [f"n = {n:,}" if n >= run.fewest_shown else f"{n:,}" for n in table["size"]]
    names = style.labels(table["cluster"])
    style.name_rows(ax, [f"{name} ({n})" for name, n in zip(names, sizes, strict=True)])
    ax.tick_params(axis="y", labelsize=8)
    for row, (value, word) in enumerate(zip(values, table["verdict"], strict=True)):
        if np.isnan(value):
            _write(ax, word, (0, row), (4, 0), color=GREY)
        else:
            _write(ax, against_marks(value), (1.03, row), (4, 0))


def _groups(ax: Axes, run: Stored, members: list[list[int]]) -> None:
    """A shaded block for each, with its grade. A cluster of a few cases is in none."""
    if not groups.is_tested(run):
        return
    grades = groups.group_grades(run)
    numbers = groups.group_numbers(run)
    first = 0
    for group in members:
        ax.axhspan(first - 0.42, first + len(group) - 0.58, color=_SHADE, lw=0, zorder=0)
        grade = grades[numbers[group[0]]] if len(grades) > 1 else "no gap\nshown"
        if len(group) * MOST_NAMED >= len(numbers):
            _write(ax, grade, (1.03, first + (len(group) - 1) / 2), (36, 0))
        first += len(group)
    _write(ax, "group", (1.03, -0.5), (36, 6), color=GREY)


def _write(ax: Axes, words: str, at: Any, offset: Any, **more: Any) -> None:
    ax.annotate(
        words,
        at,
        offset,
        textcoords="offset points",
        va="center",
        size=8,
        annotation_clip=False,
        **more,
    )


def _key(ax: Axes, run: Stored) -> None:
    dot: dict[str, Any] = {"marker": "o", "ls": "", "color": INK, "ms": 5}
    bar = "lower bound" if forecast.has_forecast(run) else "90% of refits"
    handles: list[Any] = [
        Line2D([], [], label=verbs(run)[1], **dot),
        Line2D([], [], label="does not", mfc="white", **dot),
        Line2D([], [], label=bar, color=GREY, lw=3, alpha=0.5),
    ]
    if groups.is_tested(run):
        handles.append(Line2D([], [], label="one group", color=_SHADE, lw=6, solid_capstyle="butt"))
    below = -0.42 / (ax.bbox.height / ax.figure.dpi)
    ax.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.53, below),
        ncols=4,
        frameon=False,
        fontsize=7.5,
        columnspacing=0.7,
        handlelength=1,
        handletextpad=0.3,
        borderpad=0,
        borderaxespad=0.2,
    )


def _map(ax: Axes, stored: EvaluationSet, where: Map) -> None:
    places = stored.places(stored["reference"][where.rows])
    size = float(np.clip(90 / np.sqrt(len(places)), 1, 4))
    dots: dict[str, Any] = {"ms": size, "mew": 0, "rasterized": len(places) > style.MOST_VECTORS}
    for place in np.unique(places).tolist():
        ink = NOISE_COLOUR if place < 0 else colour_of(stored, place)
        ax.plot(*where.points[places == place].T, "o", color=ink, **dots)
    ax.set(xticks=[], yticks=[])
    noise = "; noise is grey" if (places < 0).any() else ""
    ax.set_xlabel(style.short(where.titles[0], 30) + noise, size=8, labelpad=2, **PLAIN)
    across = style.short(where.titles[1], 24) or "(spread at random)"
    ax.set_ylabel(across, size=8, labelpad=2, **PLAIN)
    if len(stored.clusters) <= MOST_NAMED:
        named, centres = middles(stored, where.points, where.rows)
        inks = [colour_of(stored, place) for place in named]
        name_points(ax, centres, style.labels(stored.clusters[named]), inks, cover=False)
