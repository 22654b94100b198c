"""Whether the data or the optimiser moves the fits."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jostle.errors import InputError
from jostle.pipeline.present.report.figures import style, subject
from jostle.pipeline.present.report.figures.finishing import finished
from jostle.pipeline.present.verdict.page import percent
from jostle.pipeline.present.verdict.sources import is_probed
from jostle.pipeline.results import tables
from jostle.pipeline.results.sensitivity import choices_of, counted
from jostle.pipeline.results.stored import EvaluationSet, Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import known_mean
from jostle.tasks.statistics.marks import SOURCES

SCORE_NAMES = {
    "pair_disagreement": "Pair disagreement",
    "matched_agreement": "Matched agreement",
    "ari": "Adjusted Rand index",
    "variation_of_information": "Variation of information",
    "noise_fraction": "Noise fraction",
    "n_clusters": "Number of clusters",
}
# Shapes tell the sources apart, since colours belong to the clusters.
_SHAPES = {"sampling": "s", "algorithmic": "^", "total": "o"}


def _place_of(stored: EvaluationSet, score: str) -> int:
    if score not in (known := list(stored["score"])):
        raise InputError(f"There is no score {score!r}; choose among {', '.join(known)}.")
    return known.index(score)


def scores(canvas: style.Canvas, run: Stored, name: str, score: str) -> Axes:
    stored = run.evaluation(name)
    values = stored["scores"][_place_of(stored, score)]
    values = np.where(np.isfinite(values), values, np.nan)
    ax = canvas(style.WIDTH, 1.7)
    samples = np.arange(len(values))
    dots: dict[str, Any] = {"ls": "", "rasterized": values.size > style.MOST_VECTORS}
    at = samples.repeat(values.shape[1])
    ax.plot(at, values.ravel(), "o", ms=3, mew=0, color="#888888", alpha=0.7, label="start", **dots)
    if values.shape[1] > 1:
        ranges = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        ax.vlines(samples, *ranges, style.FAINT, lw=0.6, zorder=1, rasterized=dots["rasterized"])
        means = known_mean(values, 1)
        ax.plot(samples, means, "_", ms=4, mew=1.3, c=style.INK, label="sample mean", **dots)
    style.few_ticks(ax.xaxis, 6, whole=True)
    style.few_ticks(ax.yaxis, 5, whole=score == "n_clusters")
    ax.ticklabel_format(useOffset=False)
    ax.set_xlabel("Sample")
    ax.set_ylabel(SCORE_NAMES.get(score, style.short(score)), **style.PLAIN)
    style.legend_above(ax)
    return finished(ax, "Every fit against the reference", subject.of_run(run, name))


def components(canvas: style.Canvas, run: Stored, name: str, score: str | None) -> Axes:
    if score is None:
        row = tables.overall(run, name).iloc[0]
        title = "together-or-not, over all pairs"
    else:
        row = tables.scores(run, name).iloc[_place_of(run.evaluation(name), score)]
        title = style.short(score, 30)
    if np.isnan(row["total"]) and np.isnan(row["algorithmic"]):
        raise style.Unavailable("With one usable fit there are no components; raise --resamples.")
    ax = canvas(style.WIDTH - 0.4, 1.5)
    for place, (source, shape) in enumerate(_SHAPES.items()):
        if np.isnan(row[source]):
            why = "not probed" if source == "algorithmic" and not is_probed(run) else "no estimate"
            ax.text(
                0.1, place, why, transform=ax.get_yaxis_transform(), va="center", color=style.GREY
            )
        else:
            ax.plot(
                [row[f"{source}_low"], row[f"{source}_high"]], [place, place], c=style.GREY, lw=2
            )
            ax.plot(row[source], place, shape, color=style.INK, label=source)
    ax.axvline(0, color=style.GREY, lw=0.8, ls="--")
    style.few_ticks(ax.xaxis, 4)
    style.name_rows(ax, list(_SHAPES))
    ax.set_xlabel(f"Variance of {title}", **style.PLAIN)
    marks = "Line: 95% interval for the Monte Carlo error."
    return finished(ax, "Variance by its source", subject.of_run(run, name), marks)


def starts(canvas: style.Canvas, run: Stored, name: str) -> Axes:
    table = tables.starts(run, name)
    if table is None or len(table) < 2 or table["total"].isna().all():
        raise style.Unavailable(
            "The best-of-m curve needs two or more samples and starts, and fits with an objective."
        )
    ax = canvas(style.WIDTH, style.HEIGHT - 0.6)
    for source, line in zip(("total", *SOURCES), ("-", "--", ":"), strict=True):
        ax.plot(
            table["starts"],
            table[source],
            marker=_SHAPES[source],
            ms=4,
            markevery=max(1, len(table) // 20),
            ls=line,
            color=style.INK if source == "total" else style.GREY,
            label=source,
        )
    ax.axhline(0, color=style.FAINT, lw=0.8, zorder=0)
    style.few_ticks(ax.xaxis, 8, whole=True)
    style.few_ticks(ax.yaxis, 5)
    ax.set(xlabel="Starts of which the best is kept (m)", ylabel="Variance")
    style.legend_above(ax)
    return finished(ax, "Variance that more starts leave", subject.of_run(run, name))


def disagreement(canvas: style.Canvas, run: Stored) -> Axes:
    """The figures that the verdict gives, in its units."""
    row = tables.overall(run, ORIGINAL).iloc[0]
    bars = {
        f"Two {what}": [2 * row[f"{source}{end}"] for end in ("", "_low", "_high")]
        for what, source in (("starts on one sample", "algorithmic"), ("samples", "total"))
    }
    if not np.isnan(row["missed"]):
        bars["Two samples' best-known fits"] = [row["disagreement_best_known"], np.nan, np.nan]
    stored = choices_of(run)
    of_choices = np.zeros(0) if stored is None else stored["disagreement"][counted(stored)]
    if len(of_choices):
        bars["Two samples' best-known fits"] = [row["disagreement_best_known"], np.nan, np.nan]
        bars["Two choices on one sample"] = [known_mean(of_choices), np.nan, np.nan]
    bars = {name: own for name, own in bars.items() if not np.isnan(own[0])}
    if not any(share > 0 for share, *_ in bars.values()):
        raise style.Unavailable("The fits do not disagree.")
    ax = canvas(2.2, 0.42 * len(bars))
    (shares, low, high) = np.transpose(list(bars.values()))
    ax.barh(range(len(bars)), shares, 0.6, color="#bbbbbb")
    ax.hlines(range(len(bars)), low, high, style.INK, lw=1.2)
    ends = np.fmax(shares, high)
    if not np.isnan(of_choices).all():
        places = len(bars) - 1 + 0.2 * style.spread(len(of_choices))
        ax.plot(of_choices, places, "o", ms=3, mew=0, color=style.INK, clip_on=False)
        ends[-1] = np.nanmax(of_choices)
    for at, (share, end) in enumerate(zip(shares, ends, strict=True)):
        is_mean = len(of_choices) and at == len(bars) - 1
        label = f"mean {percent(share)}" if is_mean else percent(share)
        ax.annotate(label, (end, at), (5, 0), textcoords="offset points", va="center")
    style.name_rows(ax, list(bars))
    style.few_ticks(ax.xaxis, 4)
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    ax.set(xlim=(0, None), xlabel="Pairs of cases in dispute")
    marks = "Line: 95% Monte Carlo interval." + " Dot: one other choice." * bool(len(of_choices))
    return finished(ax, "How much two fits disagree", subject.of_run(run), marks)
