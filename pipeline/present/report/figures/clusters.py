"""How well each cluster comes back."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from jostle.pipeline.present.report.figures import keys, style, subject
from jostle.pipeline.present.report.figures.finishing import finished
from jostle.pipeline.present.report.figures.naming import name_points
from jostle.pipeline.present.report.figures.style import GREY, INK, WIDTH, Canvas, Unavailable
from jostle.pipeline.present.report.layout import colour_of
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import EvaluationSet, Stored
from jostle.tasks.arrays import Floats, Ints, known_mean
from jostle.tasks.statistics.marks import HIGHLY_STABLE, MARKS, STABLE


def forecast(canvas: Canvas, run: Stored, name: str) -> Axes:
    table = tables.clusters(run, name)
    if len(table) and table["forecast"].isna().all():
        raise Unavailable("These clusters have no forecast; the verdict says why.")
    expected = table["forecast"].to_numpy()
    bars = np.c_[table["forecast_low"], expected]
    ax = _dots(canvas, run, name, expected, bars, "Forecast")
    marks = "Dot: expected Jaccard index. Bar: down to a bound that holds about 9 times in 10."
    return finished(ax, "Each cluster in a new study", subject.of_run(run, name), marks)


def recurrence(canvas: Canvas, run: Stored, name: str) -> Axes:
    stored = run.evaluation(name)
    title = "Recurrence" if tables.is_clustered(name) else "Agreement of labels"
    ax = _dots(canvas, run, name, stored["recurrence"], stored["recurrence_band"], title)
    marks = "Dot: mean Jaccard index. Band: middle 90% of the refits."
    return finished(ax, "Each cluster in the refits", subject.of_run(run, name), marks)


def _dots(canvas: Canvas, run: Stored, name: str, values: Floats, bars: Floats, title: str) -> Axes:
    """A dot for each cluster, on a bar with two ends."""
    stored = run.evaluation(name)
    places = style.shown(stored)
    if len(places) < len(stored.clusters):
        return _ranked(canvas, values, bars, title)
    ax = _cluster_rows(canvas, stored, places)
    rows = np.arange(len(places))
    colours = list(map(partial(colour_of, stored), places))
    thick = len(places) <= style.CROWDED
    ax.hlines(rows, bars[:, 0], bars[:, 1], colours, lw=7 if thick else 4, alpha=0.45)
    ax.scatter(values, rows, 45 if thick else 20, colours, zorder=3, clip_on=False)
    for row, size in enumerate(stored["size"]):
        ax.text(
            1.04,
            row,
            f"n = {size:,}" if size >= run.fewest_shown else f"{size:,}",
            transform=ax.get_yaxis_transform(),
            va="center",
            fontsize="small",
        )
    jaccard_axis(ax, title)
    return ax


def _ranked(canvas: Canvas, values: Floats, bars: Floats, title: str) -> Axes:
    """Too many clusters to name, so all of them in order."""
    ax = canvas(WIDTH, 3)
    order = np.argsort(-values, kind="stable")
    ranks = np.arange(1, len(order) + 1)
    low, high = bars[order].T
    ax.hlines(ranks, low, high, style.FAINT, lw=1, rasterized=True)
    ax.scatter(values[order], ranks, 4, INK, zorder=3, rasterized=True)
    ax.set(ylim=(len(order) * 1.02, -0.02 * len(order)))
    ax.set_ylabel(f"All {len(order):,} clusters, in order")
    jaccard_axis(ax, title)
    return ax


def jaccard_axis(ax: Axes, title: str) -> None:
    """From left to right. Only a forecast has marks."""
    ax.set(xlim=(0, 1.02), xticks=np.linspace(0, 1, 5), xlabel=title)
    if title != "Forecast":
        return
    for word, side in ((STABLE, "right"), (HIGHLY_STABLE, "left")):
        ax.axvline(MARKS[word], color=GREY, lw=0.8, ls="--", zorder=2)
        ax.annotate(
            f"{word} ≥ {MARKS[word]}",
            (MARKS[word], 1),
            (0, 3),
            xycoords=ax.get_xaxis_transform(),
            textcoords="offset points",
            ha=side,
            fontsize="small",
            color=GREY,
        )


def _cluster_rows(canvas: Canvas, stored: EvaluationSet, places: Ints) -> Axes:
    ax = canvas(WIDTH - 0.3, style.rows_height(len(places)))
    title = style.cluster_title(len(places), len(stored.clusters))
    style.name_rows(ax, style.labels(stored.clusters[places]), title)
    ax.hlines(range(len(places)), 0, 1, "#eeeeee", lw=0.6, zorder=0)
    return ax


def matched_jaccard(canvas: Canvas, run: Stored, name: str) -> Axes:
    stored = run.evaluation(name)
    places = style.shown(stored)
    ax = _cluster_rows(canvas, stored, places)
    rows = np.arange(len(places))
    values: Floats = run.of_headline_fits("matched_jaccard", name)[:, places]
    heights = rows + 0.28 * style.spread(len(values))[:, None]
    for row, place in enumerate(places):
        ax.plot(
            values[:, row],
            heights[:, row],
            "o",
            color=colour_of(stored, place),
            ms=3,
            mew=0,
            alpha=0.6,
            rasterized=values.size > style.MOST_VECTORS,
        )
    ax.vlines(known_mean(values), rows - 0.4, rows + 0.4, INK, lw=1.5, zorder=3)
    ax.set(xlim=(-0.02, 1.02), xticks=np.linspace(0, 1, 5), xlabel="Matched Jaccard index")
    marks = "Dot: one refit. Line: their mean."
    return finished(ax, "Each cluster against its match", subject.of_run(run, name), marks)


def matched_agreement(canvas: Canvas, run: Stored, name: str) -> Axes:
    score = list(run.evaluation(name)["score"]).index("matched_agreement")
    values = run.cube.read(run.evaluation(name).path, "scores")[score][run.headline]
    values = values[~np.isnan(values)]
    ax = canvas(WIDTH, 1.7)
    ax.hist(
        values,
        np.linspace(np.clip(values.min() - 0.01, 0, 0.9), 1, 26).tolist(),
        color="#aaaaaa",
        rwidth=0.9,
    )
    ax.axvline(values.mean(), color=INK, lw=1.5, label=f"mean {values.mean():.1%}")
    style.few_ticks(ax.xaxis, 6)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    style.few_ticks(ax.yaxis, 5, whole=True)
    ax.set(xlabel="Cases placed as in the reference", ylabel="Fits")
    style.legend_above(ax)
    return finished(ax, "Agreement of the refits with the reference", subject.of_run(run, name))


def purity(canvas: Canvas, run: Stored, name: str) -> Axes:
    stored = run.evaluation(name)
    places = style.shown(stored)
    if "purity" not in stored:
        raise Unavailable("This set has no known labels; run it with purity= (--purity).")
    ax = canvas(WIDTH, 2.8) if len(places) <= style.CROWDED else canvas(style.WIDE, 5)
    points = np.c_[stored["recurrence"], stored["purity"].astype(float)]
    colours = [colour_of(stored, at) if at in places else GREY for at in range(len(points))]
    key = keys.Key("", [keys.OTHERS] * (len(places) < len(points)))
    ax.scatter(points[:, 0], points[:, 1], 30, colours, zorder=3, clip_on=False)
    jaccard_axis(ax, "Recurrence")
    ax.set_ylim(0, 1.05)
    ax.set_ylabel(f"Purity ({style.short(str(run.root.questions.purity))})", **style.PLAIN)
    places = places[np.isfinite(points[places]).all(axis=1)]
    names = style.labels(stored.clusters[places])
    name_points(
        ax, points[places], names, list(map(partial(colour_of, stored), places)), cover=False
    )
    marks = "Dot: a cluster. Purity: its share with the commonest label."
    return finished(ax, "Clusters against known labels", subject.of_run(run, name), marks, [key])
