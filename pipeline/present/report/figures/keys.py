"""Colours for the levels of a category, and the key that says what each means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from matplotlib.colors import to_hex, to_rgba_array

from jostle.pipeline.present.report.figures import style
from jostle.pipeline.present.report.layout import COLOURS, NOISE_COLOUR
from jostle.tasks.arrays import Floats, Ints

MOST_CLUSTERS = 24
MOST_LEVELS = 10
# These mean the same wherever they are.
NOISE = "noise", NOISE_COLOUR
OTHERS = "others", style.GREY
MISSING = "missing", "#ffffff"

_TO_XYZ = [[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]


@dataclass(frozen=True)
class Key:
    title: str
    entries: Sequence[tuple[str, str]]  # A name and its colour.


def commonest(codes: Ints, most: int) -> Ints:
    """Of the codes that occur, those that a key has room for, in order. Below 0 is no level."""
    present, sizes = np.unique(codes[codes >= 0], return_counts=True)
    return np.asarray(present[style.largest(sizes, most)])


def coloured(
    title: str, codes: Ints, levels: dict[int, tuple[object, str]], blank: tuple[str, str] = NOISE
) -> tuple[Floats, Key]:
    """Each case's colour, and the key. `levels` has the name and colour of some of the codes."""
    names = style.labels((name for name, _ in levels.values()), 40)
    entries = [*zip(names, (ink for _, ink in levels.values()), strict=True), OTHERS, blank]
    entry_of = np.full(max(0, codes.max()) + 2, len(levels))
    entry_of[list(levels)] = range(len(levels))
    entry_of[-1] = len(levels) + 1
    chosen = entry_of[codes.clip(-1)]
    total = len(np.unique(codes[codes >= 0]))
    if total > len(levels):
        title += f" (the {len(levels)} largest of {total:,})"
    key = Key(title, [entries[at] for at in np.unique(chosen)])
    return to_rgba_array([ink for _, ink in entries])[chosen], key


def spare_colours(taken: Iterable[str], count: int) -> list[str]:
    """Each lies furthest from those before it, from the taken ones, and from the clusters'."""
    offered = _offered()
    places = _as_seen(offered)
    used = to_rgba_array([*COLOURS, NOISE[1], OTHERS[1], MISSING[1], *taken])[:, :3]
    apart = np.linalg.norm(places[:, None] - _as_seen(used), axis=2).min(axis=1)
    chosen = []
    for _ in range(count):
        best = apart.round(6).argmax()
        chosen.append(to_hex(offered[best]))
        apart = np.minimum(apart, np.linalg.norm(places - places[best], axis=1))
    return chosen


@cache
def _offered() -> Floats:
    """Colours that are neither glaring, nor nearly black or white."""
    every = np.array(list(product(np.linspace(0, 1, 16), repeat=3)))
    light, *hue = _as_seen(every).T
    return np.asarray(every[(light > 36) & (light < 88) & (np.hypot(*hue) < 31)])


def _as_seen(colours: Floats) -> Floats:
    """From sRGB to nearly CIELAB, with chroma shrunk as in DIN99, so that distances are as seen."""
    x, y, z = np.cbrt(colours**2.2 @ np.transpose(_TO_XYZ) + 0.0026).T
    hue = np.c_[500 * (x - y), 200 * (y - z)]
    chroma = 0.045 * np.linalg.norm(hue, axis=1, keepdims=True) + 1e-9
    return np.asarray(np.c_[116 * y - 16, hue * np.log1p(chroma) / chroma])
