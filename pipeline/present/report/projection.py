"""Some of a set's cases with their features, and their places on a two-dimensional map."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import svds

from jostle.pipeline.results.stored import Stored
from jostle.tasks.arrays import Floats, Ints, Mask, known_mean, known_sd

MOST_CASES = 20_000
MOST_CELLS = 10_000_000
FROM_EACH_CLUSTER = 10


def choose_rows(reference: Ints, most: int) -> tuple[Ints, Mask]:
    """A random `most` cases and a few of every cluster, shuffled; and which are the random ones."""
    order = np.random.default_rng(0).permutation(len(reference))
    by_cluster = np.argsort(reference[order], kind="stable")
    labels = reference[order][by_cluster]
    early = by_cluster[np.arange(len(labels)) - np.searchsorted(labels, labels) < FROM_EACH_CLUSTER]
    places = np.union1d(np.arange(min(most, len(order))), early)
    return order[places], places < most


@dataclass(frozen=True)
class Map:
    """`points` is (row, 2). The second title is empty where that direction means nothing."""

    rows: Ints
    points: Floats
    titles: tuple[str, str]


class ShownCases:
    """As many of one set's cases as a figure can show, read once for all figures."""

    def __init__(self, run: Stored, name: str) -> None:
        self.stored = stored = run.evaluation(name)
        # Without a scaler the method saw the original units, so the map keeps them too.
        self.standardised = run.root.design.rescales
        features = len(stored["feature"]) if "feature" in stored else 1
        most = min(MOST_CASES, max(100, MOST_CELLS // features))
        self.rows, self._typical = choose_rows(stored["reference"], most)

    @cached_property
    def values(self) -> Floats | None:
        return self.stored.feature_values(self.rows) if "feature" in self.stored else None

    @cached_property
    def scale(self) -> tuple[Floats, Floats] | None:
        """Each feature's mean and standard deviation; the latter is NaN if it is constant."""
        if self.values is None:
            return None
        values = self.values[self._typical]
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        return known_mean(values), np.where(varies, known_sd(values), np.nan)

    @property
    def varying(self) -> int:
        """How many features are not constant."""
        return 0 if self.scale is None else int((self.scale[1] > 0).sum())

    @property
    def has_missing(self) -> bool:
        return self.values is not None and bool(np.isnan(self.values).any())

    @cached_property
    def map(self) -> Map | None:
        """One or two features as they are, or the first two principal components of more."""
        if self.values is None or self.scale is None or not self.varying:
            return None
        centre, deviation = self.scale
        kept = deviation > 0
        values = np.where(np.isnan(self.values), centre, self.values)[:, kept]
        names = self.stored["feature"][kept]
        if len(names) == 1:
            heights = np.random.default_rng(0).random(len(values))
            return Map(self.rows, np.c_[values, heights], (names[0], ""))
        if len(names) == 2:
            return Map(self.rows, values, (names[0], names[1]))
        scaled = (values - centre[kept]) / (deviation[kept] if self.standardised else 1)
        points, shares = principal_components(scaled)
        first, second = (f"PC{i + 1} ({share:.0%} of variance)" for i, share in enumerate(shares))
        return Map(self.rows, points, (first, second))


def principal_components(centred: Floats) -> tuple[Floats, Floats]:
    """(case, feature) -> (case, 2), and the two components' shares of the variance."""
    if min(centred.shape) <= 100:
        _, singular, axes = np.linalg.svd(centred, full_matrices=False)
    else:
        _, singular, axes = svds(centred, 2, v0=np.random.default_rng(0).random(min(centred.shape)))
    first = np.argsort(-singular, kind="stable")[:2]
    axes = axes[first]
    # A solver may flip an axis, which would mirror the map from one machine to the next.
    axes *= np.sign(axes[np.arange(2), np.abs(axes).argmax(axis=1)])[:, None]
    return centred @ axes.T, singular[first] ** 2 / (centred**2).sum()
