"""The cluster tree of a sweep, and the figures of consensus clustering."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize

from jostle.errors import InputError
from jostle.pipeline.present.report.figures import style, subject
from jostle.pipeline.present.report.figures.bars import DEEPEST, bars
from jostle.pipeline.present.report.figures.finishing import finished
from jostle.pipeline.present.report.figures.style import GREY, INK, WIDTH, Canvas, Unavailable
from jostle.pipeline.results import choice, forecast, sweeps
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import some
from jostle.tasks.arrays import Floats

MOST_PIXELS = 400
MOST_NAMED = 40
FAINTEST_EDGE = 0.05
_BAR = 0.065  # Its height, as a share of the matrix's.
_NO_MATRIX = "This run has no such consensus; run it with consensus=True (--consensus)."

_SHADES = LinearSegmentedColormap.from_list("consensus", ["white", DEEPEST])

Chain = tuple[str, str]


def main_chain(run: Stored) -> Chain:
    """That of the recommended setting, or else of the study's own."""
    if not run.sweep_record or not (chains := sweeps.chains(run)) or not run.sweep_record.parameter:
        raise Unavailable("This run has no settings to compare; run it with sweep= (--sweep).")
    best = choice.recommendation(run).best
    place = run.sweep_record.settings.index(run.sweep_record.own) if best is None else best
    return next((key for key, places in chains.items() if place in places), next(iter(chains)))


def chain_of(run: Stored, method: str | None) -> Chain:
    """The main one, or else the first of this method."""
    main = main_chain(run)
    if method is None:
        return main
    every = sweeps.chains(run)
    for chain in (main, *every):
        if any(run.grid.values[place].get("method") == method for place in every[chain]):
            return chain
    swept = dict.fromkeys(each["method"] for each in run.grid.values if "method" in each)
    raise InputError(f"The sweep has no fits by {method!r}; its methods: {some(swept) or 'none'}.")


def _levels(run: Stored, chain: Chain) -> tuple[list[int], list[str]]:
    record = run.grid
    places = sweeps.chains(run)[chain]
    return places, [record.values[p][chain[0]] if chain[0] else record.settings[p] for p in places]


def tree(canvas: Canvas, run: Stored, chain: Chain) -> Axes:
    places, names = _levels(run, chain)
    nodes = [each for p in places if (each := sweeps.clusters_by_setting(run)[p]) is not None]
    widest = max(map(len, nodes))
    if not 0 < widest <= style.MOST_CLUSTERS:
        raise Unavailable(f"A tree needs from 1 to {style.MOST_CLUSTERS} clusters in each setting.")
    width = WIDTH - 0.4 if widest <= 8 else style.WIDE - 0.8
    # Sizes from one setting to the next can differ by a few cases, which a shared page withholds.
    is_sized = not run.fewest_shown and 72 * width / widest >= 5 * len(f"{_largest(nodes):,}")
    ax = canvas(width, (0.55 + 0.1 * is_sized) * len(places) + 0.2)
    cases = len(run.evaluation(ORIGINAL)["case"])
    scale = ScalarMappable(Normalize(0.5, 1), colormaps["viridis"].with_extremes(bad=GREY))
    score = forecast.judged_by(run)
    largest = 72 * width / widest
    above: Floats = np.zeros(0)
    for row, (place, own) in enumerate(zip(places, nodes, strict=True)):
        shared = choice.shared_cases(run, place, places[max(0, row - 1)])[1:, 1:]
        pull = shared @ above / shared.sum(axis=1).clip(1) if row else np.arange(len(own))
        across = (np.argsort(np.argsort(pull, kind="stable")) + 0.5) / max(1, len(own))
        if row:
            strong = shared > FAINTEST_EDGE * shared.sum(axis=1, keepdims=True)
            edges = np.argwhere(strong & (shared >= run.fewest_shown))
            lines = [[(across[a], row), (above[b], row - 1)] for a, b in edges]
            widths = 0.4 + 9 * shared[tuple(edges.T)] / max(1, shared.sum())
            ax.add_collection(LineCollection(lines, linewidths=widths, colors="#bbbbbb", zorder=1))
        sizes = (
            min(26, largest) * (0.55 + 0.45 * np.sqrt(own["size"].to_numpy(float) / cases))
        ) ** 2
        rings = 1.8 * own["separated"].to_numpy(bool, na_value=False)
        fill = scale.to_rgba(own[score].to_numpy())
        ax.scatter(
            across, [row] * len(own), sizes, fill, edgecolors=INK, linewidths=rings, zorder=2
        )
        written = zip(across, own["cluster"], own[score], strict=True)
        for x, name, value in written if len(own) <= MOST_NAMED else ():
            ink = INK if value > 0.8 else "white"
            ax.text(x, row, str(name), ha="center", va="center", c=ink, size="small", **style.PLAIN)
        if is_sized:
            _write_sizes(ax, across, row, own["size"], np.sqrt(sizes) / 2)
        above = across
    style.name_rows(ax, style.labels(names), style.short(chain[0], 36))
    ax.set(xlim=(0, 1), xticks=[], xlabel="Clusters")
    ax.spines[:].set_visible(False)
    bar = ax.inset_axes((1.03, 0.1, 0.1 / width, 0.8))
    ax.figure.colorbar(scale, cax=bar, label=score.capitalize(), extend="min")
    marks = (
        f"Circle: a cluster{', above its size' * is_sized}. Dark ring: a gap separates it. "
        "Line: as wide as the cases that two share."
    )
    if widest > MOST_NAMED:
        marks += f" A row of over {MOST_NAMED} has no room for names."
    if any(own[score].isna().any() for own in nodes):
        marks += " Grey: not judged."
    title = "Clusters from one setting to the next"
    return finished(ax, title, subject.of_settings(run, places), marks)


def _largest(nodes: list[pd.DataFrame]) -> int:
    return int(max(own["size"].to_numpy().max(initial=0) for own in nodes))


def _write_sizes(ax: Axes, across: Floats, row: int, sizes: Iterable[int], radii: Floats) -> None:
    text: dict[str, Any] = {"ha": "center", "va": "top", "size": "small"}
    backing = {"fc": "white", "ec": "none", "pad": 0.6, "alpha": 0.85}
    for x, size, radius in zip(across, sizes, radii, strict=True):
        below = 0, -radius - 3
        ax.annotate(f"{size:,}", (x, row), below, textcoords="offset points", bbox=backing, **text)


def heatmap(canvas: Canvas, run: Stored, columns: Sequence[str] | None) -> Axes:
    matrix = run.consensus
    if "order" not in matrix:
        raise Unavailable(_NO_MATRIX)
    every = matrix["order"]
    shown = every[np.linspace(0, len(every) - 1, min(len(every), MOST_PIXELS)).round().astype(int)]
    values = np.nan_to_num(run.store.read("consensus", "coassociation", shown)[:, shown])
    if run.fewest_shown:
        values = _pooled(values, run.fewest_shown)
    # A bar has a stripe for each case.
    above = [] if run.fewest_shown else bars(run, shown, columns)
    ax = canvas(2.4, 2.4 * (1 + _BAR * len(above)))
    size = len(values)
    drawn: dict[str, Any] = {"aspect": "auto", "interpolation": "none"}
    image = ax.imshow(values, cmap=_SHADES, vmin=0, vmax=1, **drawn)
    height = _BAR * size
    tops = -0.5 - height * np.arange(len(above), 0, -1)
    for top, (_, stripes, _) in zip(tops, above, strict=True):
        ax.imshow(stripes[None], extent=(-0.5, size - 0.5, top + 0.8 * height, top), **drawn)
    ax.axis((-0.5, size - 0.5, size - 0.5, tops.min(initial=-0.5)))
    names = [name for name, *_ in above]
    ax.set_yticks(tops + 0.4 * height, names, fontsize="small", **style.PLAIN)
    ax.set(xticks=[], xlabel=f"{len(shown):,} cases, in the tree's order")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_ylabel("The same cases")
    ax.yaxis.set_label_coords(-0.03, 0.5 / (1 + _BAR * len(above)))
    bar = ax.inset_axes((1.03, 0.1, 0.035, 0.6))
    ax.figure.colorbar(image, cax=bar, label="Share of refits together")
    marks = ""
    if run.fewest_shown:
        marks = f"Square: the mean for two sets of at least {run.fewest_shown} cases."
    return finished(ax, "Consensus matrix", subject.of_run(run), marks, [key for *_, key in above])


def _pooled(values: Floats, fewest: int) -> Floats:
    """A square matrix's means over blocks of at least so many rows and columns."""
    edges = np.linspace(0, len(values), len(values) // fewest + 1).astype(int)
    sums = np.add.reduceat(np.add.reduceat(values, edges[:-1], axis=0), edges[:-1], axis=1)
    return np.asarray(sums / np.outer(np.diff(edges), np.diff(edges)))


def cdf(canvas: Canvas, run: Stored, chain: Chain | None) -> Axes:
    places, names = _levels(run, chain) if chain else ([], [""])
    runs = [run.settings[place] for place in places] or [run]
    curves = {
        n: r.consensus["cdf"]
        for n, r in zip(names, runs, strict=True)
        if r and "cdf" in r.consensus
    }
    if not curves:
        raise Unavailable(_NO_MATRIX)
    ax = canvas(WIDTH - 0.4, style.HEIGHT)
    inks = colormaps["viridis"](np.linspace(0, 0.9, len(curves)))
    middles = np.linspace(0.005, 0.995, 100)
    lines = [
        ax.plot(middles, own, c=ink)[0] for own, ink in zip(curves.values(), inks, strict=True)
    ]
    ax.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="Consensus index", ylabel="Share of pairs, at most")
    if chain:
        style.legend_beside(ax, lines, style.labels(curves), style.short(chain[0]))
    words = subject.of_settings(run, places) if chain else subject.of_run(run)
    return finished(ax, "Distribution of the consensus", words)


def delta_area(canvas: Canvas, run: Stored, chain: Chain) -> Axes:
    places, names = _levels(run, chain)
    table = sweeps.sweep(run)
    if table is None or "delta_area" not in table or table["delta_area"][places].isna().all():
        raise Unavailable(_NO_MATRIX)
    ax = canvas(WIDTH - 0.3, style.HEIGHT)
    ax.plot(table["delta_area"][places].to_numpy(), "o-", c=INK, ms=4, label="delta area")
    ax.plot(table["pac"][places].to_numpy(), "s--", c=GREY, ms=4, mfc="white", label="PAC")
    style.name_columns(ax, style.labels(names), WIDTH)
    ax.set_xlabel(style.short(chain[0], 36), **style.PLAIN)
    ax.set_ylabel("Delta area, or PAC")
    style.legend_above(ax)
    marks = "Delta area: relative gain in the area under the CDF. PAC: share of ambiguous pairs."
    title = "Consensus from one setting to the next"
    return finished(ax, title, subject.of_settings(run, places), marks)
