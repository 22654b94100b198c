"""The cluster tree of a sweep, and the figures of consensus clustering."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.patches import Patch

from jostle.errors import InputError
from jostle.pipeline.present.report.figures import style
from jostle.pipeline.present.report.figures.style import GREY, INK, WIDTH, Canvas, Unavailable
from jostle.pipeline.present.report.layout import COLOURS, NOISE_COLOUR, colour
from jostle.pipeline.results import choice, consensus, forecast, sweeps
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import some
from jostle.tasks.arrays import Floats, Ints

MOST_PIXELS = 400
MOST_BARS = 2
FAINTEST_EDGE = 0.05
_NO_MATRIX = "This run has no such consensus; run it with consensus=True (--consensus)."

Chain = tuple[str, str]


def main_chain(run: Stored) -> Chain:
    """That of the recommended setting, or else of the study's own."""
    if not run.sweep_record or not (chains := sweeps.chains(run)) or not run.sweep_record.parameter:
        raise Unavailable("This run has no settings to compare; run it with sweep= (--sweep).")
    best = choice.recommendation(run).best
    place = run.sweep_record.settings.index(run.sweep_record.own) if best is None else best
    return next((key for key, places in chains.items() if place in places), next(iter(chains)))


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
    width = WIDTH - 0.4 if widest <= 9 else style.WIDE - 0.8
    ax = canvas(width, 0.55 * len(places) + 0.2)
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
        for x, name, value in zip(across, own["cluster"], own[score], strict=True):
            ink = INK if value > 0.8 else "white"
            ax.text(x, row, str(name), ha="center", va="center", c=ink, size="x-small")
        above = across
    style.name_rows(ax, style.labels(names), style.short(chain[0], 36))
    ax.set(xlim=(0, 1), xticks=[])
    ax.spines[:].set_visible(False)
    bar = ax.inset_axes((1.03, 0.1, 0.1 / width, 0.8))
    ax.figure.colorbar(scale, cax=bar, label=score.capitalize(), extend="min")
    return ax


def heatmap(canvas: Canvas, run: Stored, columns: Sequence[str] | None, keyed: bool = True) -> Axes:
    """Of several side by side, only the first is `keyed` with a scale and names."""
    matrix = run.consensus
    if "order" not in matrix:
        raise Unavailable(_NO_MATRIX)
    every = matrix["order"]
    shown = every[np.linspace(0, len(every) - 1, min(len(every), MOST_PIXELS)).round().astype(int)]
    values = np.nan_to_num(run.store.read("consensus", "coassociation", shown)[:, shown])
    if run.fewest_shown:
        values = _pooled(values, run.fewest_shown)
    ax = canvas(2.6, 2.9)
    size = len(values)
    drawn = {"aspect": "auto", "interpolation": "none"}
    image = ax.imshow(values, cmap="Blues", vmin=0, vmax=1, **drawn)  # type: ignore[arg-type]
    # A bar has a stripe for each case.
    known = {} if run.fewest_shown else _annotations(run, columns)
    bars = {} if run.fewest_shown else _bars(run, shown, known)
    height = 0.05 * size
    for row, codes in enumerate(bars.values(), 1):
        inks = to_rgba_array([*map(colour, range(codes.max() + 1)), NOISE_COLOUR])[codes]
        extent = -0.5, size - 0.5, (0.75 - row) * height, -row * height
        ax.imshow(inks[None], extent=extent, **drawn)  # type: ignore[arg-type]
    ax.axis((-0.5, size - 0.5, size - 0.5, min(-0.5, -len(bars) * height)))
    if not keyed:
        ax.set_axis_off()
        return ax
    middles = (0.375 - np.arange(1, len(bars) + 1)) * height
    ax.set_yticks(middles, style.labels(bars), fontsize="x-small", **style.PLAIN)
    ax.set_xticks([])
    part = "" if len(shown) == len(every) else f"{len(shown)} of "
    ax.set_xlabel(f"{part}{len(every):,} cases")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.15, 0.035, 0.6)), label="Consensus")
    keys = [
        (f"{style.short(name, 14)}: {style.short(level)}", colour(code))
        for name, column in known.items()
        for code, level in enumerate(column.cat.categories)
    ]
    if keys:
        patches = [Patch(color=ink) for _, ink in keys]
        names = [name for name, _ in keys]
        style.plain_legend(ax, patches, names, "", loc="upper left", bbox_to_anchor=(0, -0.06))
    return ax


def _pooled(values: Floats, fewest: int) -> Floats:
    """A square matrix's means over blocks of at least so many rows and columns."""
    edges = np.linspace(0, len(values), len(values) // fewest + 1).astype(int)
    sums = np.add.reduceat(np.add.reduceat(values, edges[:-1], axis=0), edges[:-1], axis=1)
    return np.asarray(sums / np.outer(np.diff(edges), np.diff(edges)))


def _annotations(run: Stored, columns: Sequence[str] | None) -> dict[str, Any]:
    every = run.categories()
    if columns is None:
        few = (name for name in every if len(every[name].cat.categories) <= len(COLOURS))
        columns = list(few)[:MOST_BARS]
    unknown = [name for name in columns if name not in every]
    if unknown:
        raise InputError(
            f"The run has no categories {unknown[0]!r}; it has {some(every) or 'none'}."
        )
    return {name: every[name] for name in columns}


def _bars(run: Stored, shown: Ints, known: dict[str, Any]) -> dict[str, Ints]:
    rows = consensus.chosen_rows(run)[shown]
    stored = run.evaluation(ORIGINAL)
    own = {
        "consensus class": run.consensus["partition"][shown],
        "reference cluster": np.r_[stored.inks, -1].astype(int)[
            stored.places(stored["reference"][rows])
        ],
    }
    return own | {name: each.cat.codes.to_numpy()[rows] for name, each in known.items()}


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
        title = style.short(chain[0])
        style.plain_legend(
            ax, lines, style.labels(curves), title, loc="center left", bbox_to_anchor=(1, 0.5)
        )
    return ax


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
    style.legend_above(ax)
    return ax
