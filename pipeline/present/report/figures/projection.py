"""Some of a set's cases with their features, and their places on a two-dimensional map."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from scipy.sparse.linalg import svds

from jostle.pipeline.results.some_cases import SomeCases
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count
from jostle.tasks.arrays import Floats, Ints, known_mean, known_sd

MOST_SCALED = 1_500
MOST_DIRECTIONS = 50
MOST_LEVELS = 30
_EMBEDDING = re.compile(r"(?i)((?:x_)?(?:umap|t-?sne))[ _.]?([12])")


@dataclass(frozen=True)
class Map:
    """`points` is (row, 2). The second title is empty where that direction means nothing."""

    rows: Ints
    points: Floats
    titles: tuple[str, str]
    about: str = ""
    at_edge: int = 0  # How many are drawn nearer than they lie.


def is_coordinate(name: str) -> bool:
    """Whether a column is an axis of an embedding that came with the table."""
    return bool(_EMBEDDING.fullmatch(name))


class ShownCases(SomeCases):
    """Those that the figures show, read once for all of them."""

    @property
    def standardised(self) -> bool:
        """Without a scaler the method saw the original units, so maps keep them, but for levels."""
        return self.run.root.design.rescales or "level" in self.stored

    @cached_property
    def scale(self) -> tuple[Floats, Floats] | None:
        """Each feature's mean and standard deviation; the latter is NaN if it is constant."""
        if self.values is None:
            return None
        values = self.values[self._typical]
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        return known_mean(values), np.where(varies, known_sd(values), np.nan)

    @cached_property
    def _numbers(self) -> pd.DataFrame:
        """What varies, with a column for each common unordered level, and gaps at the mean."""
        kinds = self.run.root.design.kinds
        frame = self.frame.copy()
        for name in frame.select_dtypes("category"):
            if kinds.get(str(name)) == "ordinal" or len(frame[name].cat.categories) <= 2:
                frame[name] = frame[name].cat.codes.where(frame[name].notna())
            elif len(frame[name].cat.categories) > MOST_LEVELS:
                common = frame[name].value_counts(sort=False).nlargest(MOST_LEVELS).index
                frame[name] = frame[name].cat.set_categories(list(common))
        if "level" in self.stored:
            frame = pd.get_dummies(frame, dtype=float)
        values = frame.to_numpy(np.float64)
        typical = values[self._typical]
        kept = np.fmax.reduce(typical) > np.fmin.reduce(typical)
        filled = np.where(np.isnan(values), known_mean(typical), values)
        return pd.DataFrame(filled[:, kept], columns=frame.columns[kept])

    @cached_property
    def _centred(self) -> Floats:
        values = self._numbers.to_numpy()
        typical = values[self._typical]
        unit = known_sd(typical) if self.standardised else 1
        return np.asarray((values - typical.mean(axis=0)) / unit)

    @cached_property
    def map(self) -> Map | None:
        """One or two features as they are, or the first two principal components of more."""
        if self.run.root.design.distances:
            return self._scaled() if self.stored is self.run.evaluation(ORIGINAL) else None
        values = self._numbers.to_numpy()
        names = list(map(str, self._numbers.columns))
        if len(names) <= 1:
            heights = np.random.default_rng(0).random(len(values))
            return Map(self.rows, np.c_[values, heights], (names[0], "")) if names else None
        if len(names) == 2:
            return Map(self.rows, values, (names[0], names[1]))
        points, shares = principal_components(self._centred, 2)
        first, second = (f"PC{i + 1} ({share:.0%} of variance)" for i, share in enumerate(shares))
        which = "standardised " * self.standardised
        about = (
            f"The first two principal components of the {which}features. "
            "Clusters that overlap here may lie apart."
        )
        return Map(self.rows, points, (first, second), about)

    def _scaled(self) -> Map:
        """Classical scaling."""
        rows = self.rows[:MOST_SCALED]
        squares = self.stored.feature_values(rows)[:, rows] ** 2
        products = (squares.mean(0) + squares.mean(1)[:, None] - squares.mean() - squares) / 2
        sizes, axes = eigh(products, subset_by_index=(len(rows) - 2, len(rows) - 1))
        points = (_signed(axes.T).T * np.sqrt(sizes.clip(0)))[:, ::-1]
        about = "Classical scaling of the distances, which keeps them only roughly."
        return Map(rows, points, ("Coordinate 1", "Coordinate 2"), about)

    @cached_property
    def telling_map(self) -> Map | None:
        """The table's own embedding, or else the plane that parts the clusters best."""
        own = self._embedding()
        if own is not None:
            return own
        places = self.stored.places(self.stored["reference"][self.rows])
        # With many directions for few cases, some plane parts any partition.
        most = min(MOST_DIRECTIONS, len(places) // 10, self._numbers.shape[1])
        if most < 3 or (clusters := len(np.unique(places[places >= 0]))) < 2:
            return self.map
        points, shares = principal_components(self._centred, most)
        points = points[:, shares > 1e-12]
        if points.shape[1] < 3:
            return self.map
        about = (
            "The plane that parts the clusters best, by linear discriminants. It was chosen for "
            "that, so it is no evidence of gaps."
        )
        titles = "Discriminant 1", "Discriminant 2" if clusters > 2 else "Widest other axis"
        points = discriminants(points, places)
        low, high = np.quantile(points, [0.005, 0.995], axis=0)
        near = points.clip(low - (high - low) / 10, high + (high - low) / 10)
        far = int((near != points).any(axis=1).sum())
        if far:
            about += f" At its edge: {count(far, 'case')} from further out."
        return Map(self.rows, near, titles, about, far)

    def _embedding(self) -> Map | None:
        others = self.run.other_columns.select_dtypes("number")
        axes = {(m[1], m[2]): m[0] for name in others if (m := _EMBEDDING.fullmatch(str(name)))}
        for stem in sorted({stem for stem, _ in axes}, key=lambda s: ("umap" not in s.lower(), s)):
            if (stem, "1") in axes and (stem, "2") in axes:
                titles = axes[stem, "1"], axes[stem, "2"]
                if np.isfinite(points := others[list(titles)].to_numpy()[self.rows]).all():
                    about = "The embedding that came with the data. Its distances mean little."
                    return Map(self.rows, points, titles, about)
        return None


def principal_components(centred: Floats, most: int) -> tuple[Floats, Floats]:
    """(case, feature) -> (case, most), and the components' shares of the variance."""
    if min(centred.shape) <= 200:
        _, singular, axes = np.linalg.svd(centred, full_matrices=False)
    else:
        start = np.random.default_rng(0).random(min(centred.shape))
        _, singular, axes = svds(centred, most, v0=start)
    first = np.argsort(-singular, kind="stable")[:most]
    return centred @ _signed(axes[first]).T, singular[first] ** 2 / (centred**2).sum()


def _signed(axes: Floats) -> Floats:
    """A solver may flip an axis, which would mirror the map from one machine to the next."""
    return np.asarray(axes * np.sign(axes[range(len(axes)), np.abs(axes).argmax(axis=1)])[:, None])


def discriminants(points: Floats, places: Ints) -> Floats:
    """(case, 2). Two clusters have one; the other axis is then the widest that is left."""
    known = points[places >= 0]
    labels = np.unique(places[places >= 0], return_inverse=True)[1]
    means = pd.DataFrame(known).groupby(labels).transform("mean").to_numpy()
    within = np.cov((known - means).T) + 1e-3 * np.diag(points.var(axis=0))
    axes = _signed(eigh(np.cov(means.T), within)[1].T[::-1])
    if labels.max() == 1:
        along = points @ axes[0]
        rest = points - np.outer(along, along @ points / (along @ along))
        return np.asarray(np.c_[along, principal_components(rest, 1)[0]])
    return np.asarray(points @ axes[:2].T)
