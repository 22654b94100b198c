"""The figures of a paper's later tables: profiles of categories, markers, and survival."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jostle.pipeline.present.report.figures import style, subject
from jostle.pipeline.present.report.figures.finishing import finished
from jostle.pipeline.present.report.layout import colour_of
from jostle.pipeline.results.stored import EvaluationSet
from jostle.tasks.arrays import Floats, Ints, known_mean, known_sd, ratio

MOST_LEVELS = 60
MOST_OF_ONE = 12
SHADED_SD = 2.5
_ROW_POINTS = 12


def _legend(ax: Axes, stored: EvaluationSet, handles: list[Any], places: Ints) -> None:
    names = style.labels(stored.clusters[places])
    style.legend_beside(ax, handles, names, "Cluster")


def assigned_shares(stored: EvaluationSet) -> pd.DataFrame:
    """Each level's share of each cluster, in the form of a model's table of probabilities."""
    levels = stored["category"]
    clusters = len(stored.clusters)
    return pd.DataFrame(
        {
            "cluster": np.repeat(stored.clusters, len(levels)),
            "feature": np.tile(stored["feature"][stored["level_feature"][levels]], clusters),
            "level": np.tile(stored["level"][levels], clusters),
            "estimate": stored["category_reference"].ravel(),
            "band_low": stored["category_band"][..., 0].ravel(),
            "band_high": stored["category_band"][..., 1].ravel(),
        }
    )


def profiles(
    canvas: style.Canvas, stored: EvaluationSet, table: pd.DataFrame, places: Ints, title: str
) -> Axes:
    """A row for each level of each item. An item with two levels needs only its second."""
    table = table[table["level"].notna()]
    by_item = table.groupby(["cluster", "feature"], sort=False)["level"]
    table = table[(by_item.transform("size") != 2) | (by_item.cumcount() == 1)]
    every = len(table) // table["cluster"].nunique()
    if every > MOST_LEVELS:
        table = _commonest_levels(table)
    own = [table[table["cluster"] == name].head(MOST_LEVELS) for name in stored.clusters[places]]
    first = own[0]
    ax = canvas(style.WIDTH - 0.3, max(1.0, len(first) * (0.12 + 0.025 * len(places))))
    rows = np.arange(len(first))
    handles = []
    for turn, (place, each) in enumerate(zip(places, own, strict=True)):
        at = rows + 0.7 * ((turn + 0.5) / len(places) - 0.5)
        ink = colour_of(stored, place)
        ax.hlines(at, each["band_low"], each["band_high"], ink, lw=2.5, alpha=0.45)
        handles += ax.plot(
            each["estimate"], at, style.marker(place), color=ink, ms=4, clip_on=False
        )
    new_item = np.flatnonzero(first["feature"].to_numpy()[1:] != first["feature"].to_numpy()[:-1])
    ax.hlines(new_item + 0.5, 0, 1, style.FAINT, lw=0.6)
    names = [f"{style.short(row.feature)} = {style.short(row.level)}" for row in first.itertuples()]
    style.name_rows(ax, names, f"{len(first)} of {every:,} levels" if every > len(first) else "")
    ax.set(xlim=(0, 1), xlabel=title)
    _legend(ax, stored, handles, places)
    marks = "Band: middle 90% of the refits."
    return finished(ax, "The levels in each cluster", subject.of_set(stored), marks)


def _commonest_levels(table: pd.DataFrame) -> pd.DataFrame:
    """So that an item with thousands of levels leaves room for the others."""
    highest = table.groupby(["feature", "level"], sort=False)["estimate"].max()
    kept = highest.sort_values(ascending=False, kind="stable").groupby("feature").head(MOST_OF_ONE)
    return table[pd.MultiIndex.from_frame(table[["feature", "level"]]).isin(kept.index)]


def markers(
    canvas: style.Canvas, stored: EvaluationSet, names: list[str], values: Floats, places: Ints
) -> Axes:
    """`values` is (case, marker), and `places` has those cases' clusters."""
    order = np.argsort(places, kind="stable")
    standard = ratio(values - known_mean(values), known_sd(values), 0)[order].T
    ax = canvas(style.WIDTH + 1, max(1.5, 0.13 * len(names)))
    image = ax.imshow(
        standard, "RdBu_r", vmin=-SHADED_SD, vmax=SHADED_SD, aspect="auto", interpolation="nearest"
    )
    present, sizes = np.unique(places, return_counts=True)
    ends = sizes.cumsum() - 0.5
    ax.vlines(ends[:-1], -0.5, len(names) - 0.5, style.INK, lw=1)
    ax.set_xticks(ends - sizes / 2, style.labels(stored.clusters[present]), **style.PLAIN)
    ax.set_xlabel("Cases, by cluster")
    style.name_rows(ax, style.labels(names))
    bar = ax.inset_axes((1.03, 0.25, 0.03, 0.5))
    ax.figure.colorbar(image, cax=bar, label="sd from the mean", extend="both")
    return finished(ax, "The markers of each cluster", subject.of_set(stored))


def survival(canvas: style.Canvas, stored: EvaluationSet, curves: pd.DataFrame, time: str) -> Axes:
    """With a tick for each censored time, and the numbers at risk below."""
    ax = canvas(style.WIDTH + 0.7, style.HEIGHT + 0.3 + 0.17 * len(stored.clusters))
    style.few_ticks(ax.xaxis, 6)
    ax.set(xlim=(0, curves["time"].max()), ylim=(0, 1.02), ylabel="Share without the event")
    ax.set_xlabel(style.short(time, 36), **style.PLAIN)
    ticks = [each for each in ax.get_xticks() if 0 <= each <= curves["time"].max()]

    def write(text: str, x: float, row: int, shift: float = 0, **more: Any) -> None:
        offset = shift, -48 - _ROW_POINTS * row
        where: dict[str, Any] = {
            "xycoords": ax.get_xaxis_transform(),
            "textcoords": "offset points",
        }
        ax.annotate(
            text, (x, 0), offset, size="small", annotation_clip=False, **where | more | style.PLAIN
        )

    write("At risk", 0, 0, -18, ha="right")
    places = np.array(
        [p for p in style.shown(stored) if (curves["cluster"] == stored.clusters[p]).any()]
    )
    handles = []
    for row, place in enumerate(places, 1):
        own = curves[curves["cluster"] == stored.clusters[place]]
        ink = colour_of(stored, place)
        handles += ax.step(own["time"], own["survival"], where="post", color=ink, lw=1.4)
        left = own["at_risk"].to_numpy()
        censored = own[left - np.append(left[1:], 0) > own["events"]]
        ax.plot(censored["time"], censored["survival"], "|", color=ink, ms=4, mew=0.7)
        write(style.short(stored.clusters[place], 12), 0, row, -18, ha="right")
        for tick in ticks:
            write(f"{np.append(left, 0)[own['time'].searchsorted(tick)]:,}", tick, row, ha="center")
    _legend(ax, stored, handles, places)
    marks = "Tick: a censored case."
    return finished(ax, "Kaplan-Meier curves of the clusters", subject.of_set(stored), marks)
