"""The cases on a map, and the clusters' feature means."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_hex, to_rgba_array

from jostle.pipeline.present.report.figures import afterwards, keys, style, subject
from jostle.pipeline.present.report.figures.finishing import finished
from jostle.pipeline.present.report.figures.naming import name_points
from jostle.pipeline.present.report.figures.projection import Map, ShownCases
from jostle.pipeline.present.report.figures.style import PLAIN, WIDTH, Canvas, Unavailable
from jostle.pipeline.present.report.layout import COLOURS, NOISE_COLOUR, cluster_colours, colour_of
from jostle.pipeline.results.aligned import HeadlineFit
from jostle.pipeline.results.stored import EvaluationSet
from jostle.storage.wording import count
from jostle.tasks.arrays import Floats, Ints, Labels

MOST_FEATURES = 12
MOST_PROFILES = len(COLOURS)
# Most cases have full support, and the palest end of the scale would vanish on white paper.
_SUPPORT = ListedColormap(colormaps["magma"](np.linspace(0, 0.88, 128)))


def by_cluster(canvas: Canvas, stored: EvaluationSet, where: Map) -> Axes:
    ax = _map_axes(canvas, stored, where)
    places = stored.places(stored["reference"][where.rows])
    named, centres = middles(stored, where.points, where.rows)
    inks = list(map(partial(colour_of, stored), named))
    levels = dict(zip(named, zip(stored.clusters[named], inks, strict=True), strict=True))
    colours, key = keys.coloured("", places, levels)
    order = np.argsort(places >= 0, kind="stable")
    _dots(ax, where.points[order], c=colours[order])
    name_points(ax, centres, style.labels(stored.clusters[named]), inks, cover=True)
    # The map itself names the clusters.
    rest = keys.Key("", key.entries[len(named) :])
    marks = _drawn(stored, where)
    return finished(ax, "The cases by cluster", subject.of_set(stored), marks, [rest])


def _drawn(stored: EvaluationSet, where: Map) -> str:
    said = []
    if len(where.rows) < len(stored["reference"]):
        said.append(f"{len(where.rows):,} cases are drawn, chosen at random.")
    if where.at_edge:
        said.append(f"At the edge: {count(where.at_edge, 'case')} from further out.")
    return " ".join(said)


def middles(stored: EvaluationSet, points: Floats, rows: Ints) -> tuple[list[int], Floats]:
    """The places of the clusters to name, and where."""
    places = stored.places(stored["reference"][rows])
    named = [place for place in style.largest(stored["size"]) if (places == place).any()]
    return named, np.reshape([_middle(points[places == place]) for place in named], (-1, 2))


def rival(canvas: Canvas, cases: ShownCases, labels: Labels) -> Axes:
    """Another partition on the same map, in the colours of the clusters that it matches."""
    stored = cases.stored
    where = cases.telling_map
    assert where is not None
    ax = canvas(2.3, 1.9)
    places = HeadlineFit(0, 0, False, labels).aligned(stored)[where.rows]
    named = keys.commonest(places, keys.MOST_CLUSTERS).tolist()
    matched = [place for place in named if place < len(stored.clusters)]
    levels = {place: (stored.clusters[place], colour_of(stored, place)) for place in matched}
    spare = keys.spare_colours(cluster_colours(stored).values(), len(named) - len(matched))
    for number, (place, ink) in enumerate(zip(named[len(matched) :], spare, strict=True), 1):
        levels[place] = f"none ({number})" if len(spare) > 1 else "none", ink
    colours, key = keys.coloured("Match in the reference", places, levels)
    size = np.clip(4_000 / len(places), 1, 9)
    x, y = where.points.T
    ax.scatter(x, y, size, colours, linewidths=0, rasterized=True)
    _name_axes(ax, where)
    same = np.flatnonzero((cases.run.search["labels"] == labels).all(axis=1))
    title = f"The cases in solution {same[0]}" if len(same) else "The cases in another solution"
    return finished(ax, title, subject.of_set(stored), _drawn(stored, where), [key])


def ramp() -> list[str]:
    """The scale of support, in a few steps."""
    return [to_hex(_SUPPORT(each)) for each in np.linspace(0, 1, 11)]


def _middle(points: Floats) -> Floats:
    """The point nearest to the median, which for a curved cluster may itself lie in another."""
    distances = np.abs(points - np.median(points, axis=0)) / (np.ptp(points, axis=0) + 1e-300)
    return np.asarray(points[distances.sum(axis=1).argmin()])


def by_support(canvas: Canvas, stored: EvaluationSet, where: Map) -> Axes:
    support = stored["own_support"][where.rows]
    if np.isnan(support).all():
        raise Unavailable("No case has own support, since none that was drawn is in a cluster.")
    ax = _map_axes(canvas, stored, where)
    scale = ScalarMappable(Normalize(0, 1), _SUPPORT)
    # The least certain cases come last, so that the others cannot hide them.
    order = np.argsort(-np.nan_to_num(support, nan=2), kind="stable")
    colours = scale.to_rgba(support[order])
    colours[np.isnan(support[order])] = to_rgba_array(NOISE_COLOUR)
    _dots(ax, where.points[order], c=colours)
    ax.figure.colorbar(scale, cax=ax.inset_axes((1.03, 0.15, 0.03, 0.7)), label="Own support")
    key = keys.Key("", [("no own support", NOISE_COLOUR)] * bool(np.isnan(support).any()))
    title = "How firmly each case belongs"
    return finished(ax, title, subject.of_set(stored), _drawn(stored, where), [key])


def _map_axes(canvas: Canvas, stored: EvaluationSet, where: Map) -> Axes:
    crowded = len(stored.clusters) > style.CROWDED
    ax = canvas(style.WIDE - 0.5, 5) if crowded else canvas(WIDTH - 0.3, 3.0)
    _name_axes(ax, where)
    return ax


def _name_axes(ax: Axes, where: Map) -> None:
    ax.set_xlabel(style.short(where.titles[0], 36), **PLAIN)
    ax.set_ylabel(style.short(where.titles[1], 36), **PLAIN)
    ax.locator_params(nbins=5)
    if not where.titles[1]:
        ax.set(yticks=[], ylabel="(spread at random)")


def _dots(ax: Axes, points: Floats, **options: Any) -> None:
    size = np.clip(12_000 / len(points), 3, 16)
    many = len(points) > style.MOST_VECTORS
    ax.scatter(points[:, 0], points[:, 1], size, linewidths=0, rasterized=many, **options)


def features(canvas: Canvas, cases: ShownCases, places: Ints) -> Axes:
    """The profiles of the clusters at these places."""
    stored = cases.stored
    if "feature_mean" not in stored:
        raise Unavailable("This run has no feature means; from_labels does not see the features.")
    centre, deviation = cases.scale or (0.0, 1.0)
    means = (stored["feature_mean"] - centre) / deviation
    kept = _telling(cases, means, places)
    if not len(kept) and "category" in stored:
        title = "Share of the cases assigned to it"
        return afterwards.profiles(
            canvas, stored, afterwards.assigned_shares(stored), places, title
        )
    if not len(kept):
        raise Unavailable("No feature varies, so there are no profiles to draw.")
    bands = (np.moveaxis(stored["feature_band"], 2, 0) - centre) / deviation
    ax = canvas(WIDTH - 0.3, max(1.0, len(kept) * (0.2 + 0.025 * len(places))))
    rows = np.arange(len(kept))
    handles = []
    for turn, place in enumerate(places):
        at = rows + 0.8 * ((turn + 0.5) / len(places) - 0.5)
        ink = colour_of(stored, place)
        ax.hlines(at, bands[0, place, kept], bands[1, place, kept], ink, lw=2.5, alpha=0.45)
        handles += ax.plot(means[place, kept], at, style.marker(place), color=ink, ms=4)
    ax.hlines(rows[1:] - 0.5, 0, 1, style.FAINT, lw=0.6, transform=ax.get_yaxis_transform())
    ax.axvline(0, color=style.GREY, lw=0.8, ls="--", zorder=0)
    style.few_ticks(ax.xaxis, 7)
    total = means.shape[1]
    title = f"{len(kept)} of {total:,} features" if len(kept) < total else ""
    style.name_rows(ax, style.labels(stored["feature"][kept]), title)
    ax.set_xlabel("Mean, in sd from the mean of all cases" if cases.scale else "Mean")
    _name_profiles(ax, handles, style.labels(stored.clusters[places]))
    marks = "Mark: mean over the refits. Band: their middle 90%."
    return finished(ax, "The features of each cluster", subject.of_set(stored), marks)


def by_strength(cases: ShownCases) -> Ints:
    """(cluster, feature): the features' places, from where it lies furthest from all cases."""
    centre, deviation = cases.scale or (0.0, 1.0)
    away = np.abs((cases.stored["feature_mean"] - centre) / deviation)
    return np.argsort(-away, axis=1, kind="stable")


def _telling(cases: ShownCases, means: Floats, places: Ints) -> Ints:
    """Every one of these clusters' strongest features, then their next; in the table's order."""
    turns = by_strength(cases)[places, :MOST_FEATURES].T.ravel().tolist()
    known = [each for each in dict.fromkeys(turns) if not np.isnan(means[:, each]).all()]
    return np.sort(np.array(known[: max(MOST_FEATURES, len(places))], dtype=int))


def _name_profiles(ax: Axes, handles: list[Any], names: list[str]) -> None:
    columns = int(np.clip(40 // (max(map(len, names)) + 4), 1, 5))
    options = {"handles": handles, "labels": ["-"] * len(names), "title_fontsize": "small"}
    style.name_entries(
        style.legend_above(ax, columns, alignment="left", **options), names, "Cluster"
    )
