"""The cases on a map, and the clusters' feature means."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array

from jostle.pipeline.present.report.figures import style
from jostle.pipeline.present.report.figures.naming import name_points
from jostle.pipeline.present.report.figures.style import PLAIN, WIDTH, Canvas, Unavailable
from jostle.pipeline.present.report.layout import COLOURS, NOISE_COLOUR, colour
from jostle.pipeline.present.report.projection import Map, ShownCases
from jostle.pipeline.results.stored import EvaluationSet
from jostle.tasks.arrays import Floats, Ints, known_mean

MOST_FEATURES = 12
MOST_PROFILES = len(COLOURS)
# Most cases have full support, and the palest end of the scale would vanish on white paper.
_SUPPORT = ListedColormap(colormaps["magma"](np.linspace(0, 0.88, 128)))


def by_cluster(canvas: Canvas, stored: EvaluationSet, where: Map) -> Axes:
    ax, labels = _map_axes(canvas, stored, where), stored["reference"][where.rows]
    places = stored.places(labels)
    colours = to_rgba_array([*map(colour, range(len(stored.clusters))), NOISE_COLOUR])[places]
    order = np.argsort(places >= 0, kind="stable")
    _dots(ax, where.points[order], c=colours[order])
    named = [place for place in style.largest(stored["size"]) if (places == place).any()]
    centres = np.reshape([_middle(where.points[places == place]) for place in named], (-1, 2))
    names = style.labels(stored.clusters[named])
    name_points(ax, centres, names, list(map(colour, named)), cover=True)
    return ax


def _middle(points: Floats) -> Floats:
    """The point nearest to the median, which for a curved cluster may itself lie in another."""
    distances = np.abs(points - np.median(points, axis=0)) / (np.ptp(points, axis=0) + 1e-300)
    return np.asarray(points[distances.sum(axis=1).argmin()])


def by_support(canvas: Canvas, stored: EvaluationSet, where: Map) -> Axes:
    support = stored["own_support"][where.rows]
    if np.isnan(support).all():
        raise Unavailable("No case has own support, since none that was drawn is in a cluster.")
    ax, scale = _map_axes(canvas, stored, where), ScalarMappable(Normalize(0, 1), _SUPPORT)
    # The least certain cases come last, so that the others cannot hide them.
    order = np.argsort(-np.nan_to_num(support, nan=2), kind="stable")
    colours = scale.to_rgba(support[order])
    colours[np.isnan(support[order])] = to_rgba_array(NOISE_COLOUR)
    _dots(ax, where.points[order], c=colours)
    ax.figure.colorbar(scale, cax=ax.inset_axes((1.03, 0.15, 0.03, 0.7)), label="Own support")
    return ax


def _map_axes(canvas: Canvas, stored: EvaluationSet, where: Map) -> Axes:
    crowded = len(stored.clusters) > style.CROWDED
    ax = canvas(style.WIDE - 0.5, 5) if crowded else canvas(WIDTH - 0.3, 3.0)
    ax.set_xlabel(style.short(where.titles[0], 36), **PLAIN)
    ax.set_ylabel(style.short(where.titles[1], 36), **PLAIN)
    ax.locator_params(nbins=5)
    if not where.titles[1]:
        ax.set(yticks=[], ylabel="(spread at random)")
    return ax


def _dots(ax: Axes, points: Floats, **options: Any) -> None:
    size, many = np.clip(12_000 / len(points), 3, 16), len(points) > style.MOST_VECTORS
    ax.scatter(points[:, 0], points[:, 1], size, linewidths=0, rasterized=many, **options)


def features(canvas: Canvas, cases: ShownCases, places: Ints) -> Axes:
    """The profiles of the clusters at these places."""
    stored = cases.stored
    if "feature_mean" not in stored:
        raise Unavailable("This run has no feature means; from_labels does not see the features.")
    centre, deviation = cases.scale or (0.0, 1.0)
    means = (stored["feature_mean"] - centre) / deviation
    if not len(kept := _telling(means, stored["size"])):
        raise Unavailable("No feature varies, so there are no profiles to draw.")
    bands = (np.moveaxis(stored["feature_band"], 2, 0) - centre) / deviation
    ax = canvas(WIDTH - 0.3, max(1.0, len(kept) * (0.2 + 0.025 * len(places))))
    rows, handles = np.arange(len(kept)), []
    for turn, place in enumerate(places):
        at, ink = rows + 0.8 * ((turn + 0.5) / len(places) - 0.5), colour(place)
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
    return ax


def _telling(means: Floats, sizes: Ints) -> Ints:
    """The features on which (cluster, feature) means differ most, in the table's order."""
    weights = sizes[:, None] / max(1, sizes.sum())
    apart = known_mean(weights * (means - np.nansum(weights * means, axis=0)) ** 2)
    order = np.argsort(-apart, kind="stable")[:MOST_FEATURES]
    return np.sort(order[~np.isnan(apart[order])])


def _name_profiles(ax: Axes, handles: list[Any], names: list[str]) -> None:
    """The names are put in afterwards, since a legend drops those that start with "_"."""
    columns = int(np.clip(40 // (max(map(len, names)) + 4), 1, 5))
    legend = style.legend_above(ax, columns, handles=handles, labels=["-"] * len(names))
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN)
