"""The arguments of the public figure functions, checked and turned into what the figures take."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from jostle.errors import InputError
from jostle.pipeline.present.report.figures import style
from jostle.pipeline.present.report.figures.cases import MOST_PROFILES
from jostle.pipeline.present.report.figures.finishing import OWN
from jostle.pipeline.present.report.figures.projection import Map, ShownCases
from jostle.pipeline.results.comparison import Changes
from jostle.pipeline.results.stored import EvaluationSet
from jostle.storage.wording import some
from jostle.tasks.arrays import Ints


def canvas(ax: Axes | None) -> style.Canvas:
    """A new figure is made only once there is something to draw on it."""
    if ax is None:
        return _new_axes
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    return lambda width, height: ax


def _new_axes(width: float, height: float) -> Axes:
    from matplotlib import pyplot

    size = 1.1 * width + 2.2, 1.1 * height + 1.2
    figure, ax = pyplot.subplots(figsize=size, layout="constrained")
    figure.set_gid(OWN)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def checked(comparison: object) -> Changes:
    if not isinstance(comparison, Changes):
        raise InputError(f"Give what jostle.compare returns, not a {type(comparison).__name__}.")
    return comparison


def map_of(cases: ShownCases, coordinates: ArrayLike | None) -> Map:
    if coordinates is None:
        if cases.map is None:
            raise InputError("This run holds no features that vary; give coordinates= for a map.")
        return cases.map
    shape = len(cases.stored["reference"]), 2
    try:
        points = np.asarray(coordinates, dtype=np.float64)
    except (ValueError, TypeError):
        points = np.empty(0)
    if points.shape != shape or not np.isfinite(points).all():
        raise InputError(f"coordinates must be finite numbers of the shape (case, 2) = {shape}.")
    first, second = map(str, getattr(coordinates, "columns", "xy"))
    return Map(cases.rows, points[cases.rows], (first, second))


def places_of(stored: EvaluationSet, clusters: Iterable[Any] | None) -> Ints:
    every = style.shown(stored)
    if clusters is None:
        return every[style.largest(stored["size"][every], MOST_PROFILES)]
    places = {str(name): place for place, name in enumerate(stored.clusters)}
    several = np.iterable(clusters) and not isinstance(clusters, str)
    wanted = list(map(str, clusters if several else [clusters]))
    if not wanted or not places.keys() >= set(wanted):
        raise InputError(f"clusters must be among {some(places)}, not {clusters!r}.")
    return np.array([places[name] for name in wanted])
