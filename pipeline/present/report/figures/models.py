"""Model selection, the sweep and the null reference."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jostle.pipeline.present.report.figures import style, subject
from jostle.pipeline.present.report.figures.finishing import finished
from jostle.pipeline.present.report.figures.naming import name_points
from jostle.pipeline.results import sweeps
from jostle.pipeline.results.stored import Stored

MOST_SETTINGS_NAMED = 25


def selection(canvas: style.Canvas, run: Stored) -> Axes:
    if run.root.merged:
        raise style.Unavailable("The selection is of the unmerged model; plot it without merging.")
    choice = run.root.choice
    if not choice:
        raise style.Unavailable(
            "The reference selected no model; that needs a MixtureSearch (-k 2-8)."
        )
    ax = canvas(style.WIDTH, style.HEIGHT + 0.4)
    criteria = run.reference
    order = np.argsort(criteria["k"])
    sizes, values, degenerate = (criteria[key][order] for key in ("k", "criterion", "degenerate"))
    # A collapsed covariance can make its criterion so low that the others would look flat.
    sound = values if degenerate.all() else np.where(degenerate, np.nan, values)
    ends = []
    names = []
    for family, curve in zip(criteria["family"], sound.T, strict=True):
        ax.plot(
            sizes, curve, "o-", ms=3, lw=1, c=style.INK if family == choice.family else "#aaaaaa"
        )
        known = np.flatnonzero(np.isfinite(curve))
        if len(known):
            ends.append((sizes[known[-1]], curve[known[-1]]))
            names.append(family)
    best = values[sizes == choice.k, criteria["family"] == choice.family]
    ax.plot(choice.k, best[0], "o", ms=11, mfc="none", c=style.INK, label="chosen")
    ax.set_xlim(sizes[0] - 0.3, sizes[-1] + 0.3 + 0.25 * np.ptp(sizes))
    ax.set_xticks(sizes[:: 1 + len(sizes) // 13])
    style.few_ticks(ax.yaxis, 6)
    ax.ticklabel_format(axis="y", style="plain", useOffset=False)
    ax.set(xlabel="K", ylabel=f"{run.criterion} (lower is better)")
    name_points(ax, np.reshape(ends, (-1, 2)), names, [style.GREY] * len(names), cover=False)
    style.legend_above(ax)
    marks = "Line: a family of models. Degenerate ones are left out."
    return finished(ax, f"Choice of the model by {run.criterion}", subject.of_run(run), marks)


def sweep(canvas: style.Canvas, run: Stored) -> Axes:
    table = sweeps.sweep(run)
    if table is None or not run.sweep_record:
        raise style.Unavailable("This run has no sweep and no null; run it with sweep= or null=.")
    parameter = run.sweep_record.parameter
    if not parameter:
        return _null_alone(canvas, run)
    ax = canvas(style.WIDTH, style.HEIGHT)
    at = np.arange(len(table))
    margin = 1.96 * table["recurrence_error"]
    ax.vlines(at, table["recurrence"] - margin, table["recurrence"] + margin, style.INK, lw=1)
    for place, chain in enumerate([*map(np.array, sweeps.chains(run).values())] or [at]):
        mean, weakest = ("mean", "weakest cluster") if place == 0 else (None, None)
        ax.plot(chain, table["recurrence"][chain], "o-", c=style.INK, ms=4, label=mean)
        ax.plot(chain, table["lowest_recurrence"][chain], "v:", c=style.GREY, ms=4, label=weakest)
    if "p_value" in table:
        ax.fill_between(at, table["null_low"], table["null_high"], color=style.FAINT, zorder=0)
        ax.plot(
            at, table["null_recurrence"], "s--", color=style.GREY, mfc="white", ms=4, label="null"
        )
    _name_settings(ax, table["setting"])
    ax.set_xlabel(style.short(parameter, 36), **style.PLAIN)
    ax.set(ylim=(0, 1.04), ylabel="Recurrence")
    style.legend_above(ax)
    marks = "Mean: weighted by size, with its 95% Monte Carlo interval."
    if "p_value" in table:
        marks += " Shading: middle 90% of the null data sets."
    return finished(ax, "Recurrence at each setting", subject.of_settings(run), marks)


def _name_settings(ax: Axes, settings: "pd.Series[str]") -> None:
    step = 1 + (len(settings) - 1) // MOST_SETTINGS_NAMED
    names = [name * (place % step == 0) for place, name in enumerate(style.labels(settings))]
    style.name_columns(ax, names, style.WIDTH * step)


def _null_alone(canvas: style.Canvas, run: Stored) -> Axes:
    ax = canvas(style.WIDTH, 1.0)
    (observed, *null) = run.sweep["recurrence"][0]
    many = len(null) > style.MOST_VECTORS
    heights = 1 + 0.25 * style.spread(len(null))
    ax.plot(observed, 0, "o", color=style.INK, label="mean")
    ax.plot(null, heights, "s", color=style.GREY, mfc="white", ms=4, label="null", rasterized=many)
    style.name_rows(ax, ["your table", "null"])
    ax.set(xlim=(0, 1.02), xlabel="Mean recurrence, weighted by size")
    marks = "Square: a null data set, which has no clusters."
    return finished(ax, "The table against null data", subject.of_run(run), marks)
