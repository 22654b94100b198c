"""What sets each cluster apart from all other cases."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from jostle.tasks.arrays import Floats, Ints, known_sd, ratio
from jostle.tasks.statistics.marks import FEWEST_CASES

TELLING = 0.5
"""The least standardised difference that is said to set a cluster apart."""
MOST_LEVELS = 50
COMMON = 0.1
"""A level with a smaller share of a cluster cannot reach TELLING there."""


def notable_levels(codes: Ints, places: Ints, levels: int) -> Ints:
    """All of a few levels. Of many, the commonest, and any that is common in some cluster."""
    if levels <= MOST_LEVELS:
        return np.arange(levels)
    known = pd.DataFrame({"place": places, "code": codes})[codes >= 0]
    known = known[known.groupby("place")["code"].transform("size") >= FEWEST_CASES]
    shares = known.groupby("place")["code"].value_counts(normalize=True)
    common = shares[shares >= COMMON].index.get_level_values("code")
    counts = np.bincount(codes[codes >= 0], minlength=levels)
    return np.union1d(np.argsort(-counts, kind="stable")[:MOST_LEVELS], common).astype(int)


def difference(n: Any, total: Any, squares: Any, is_level: Any) -> Floats:
    """Each cluster's mean less that of all other cases, over the root of their mean variance."""
    means = []
    variances = []
    for m, s, q in (
        (n, total, squares),
        (n.sum(0) - n, total.sum(0) - total, squares.sum(0) - squares),
    ):
        means.append(ratio(s, m))
        variances.append(ratio(np.maximum(q - s * means[-1], 0), np.where(is_level, m, m - 1)))
    gap = means[0] - means[1]
    spread = np.sqrt(sum(variances) / 2)
    certain = (spread < 1e-7 * np.abs(gap)) & (np.abs(gap) > 1e-12)
    return np.where(certain, np.copysign(np.inf, gap), ratio(gap, spread))


class Contrasts:
    """Each cluster against all other cases, on the numbers and the levels of some columns."""

    def __init__(self, frame: pd.DataFrame, places: Ints, clusters: int) -> None:
        numbers = frame.select_dtypes(exclude="category")
        self.names = [(str(name), "") for name in numbers]  # A column, and its level if any.
        blocks = [numbers.to_numpy(np.float64).reshape(len(places), len(self.names))]
        for name, column in frame.select_dtypes("category").items():
            codes = column.cat.codes.to_numpy()
            kept = notable_levels(codes, places, len(column.cat.categories))
            blocks.append(np.where(codes[:, None] < 0, np.nan, codes[:, None] == kept))
            self.names += [(str(name), str(level)) for level in column.cat.categories[kept]]
        self.values = np.hstack(blocks)
        self.members = np.r_[:clusters, -1][:, None] == places

        known = np.isfinite(self.values)
        centre = ratio(np.where(known, self.values, 0).sum(axis=0), known.sum(axis=0), 0)
        centred = np.where(known, self.values - centre, 0)
        weights = self.members.astype(np.float64)
        n = weights @ known
        total = weights @ centred
        is_level = np.array([bool(level) for _, level in self.names], dtype=bool)
        self.own = ratio(total, n) + centre
        self.rest = ratio(total.sum(axis=0) - total, n.sum(axis=0) - n) + centre
        self.apart = difference(n, total, weights @ centred**2, is_level)
        self.apart[(self.apart < 0) & is_level] = 0  # It is named by the level that it has.

    def telling(self, place: int) -> Iterator[int]:
        """The places among `names` of what sets a cluster apart: each column once, by strength."""
        sizes = np.nan_to_num(np.abs(self.apart[place]))
        named = set()
        for at in np.argsort(-sizes, kind="stable")[: (sizes >= TELLING).sum()].tolist():
            column = self.names[at][0]
            if column not in named:
                named.add(column)
                yield at

    def between(self, place: int, other: int) -> int:
        """The place among `names` of what differs most between two clusters."""
        gaps = np.abs(ratio(self.own[place] - self.own[other], known_sd(self.values), 0))
        return int(np.nan_to_num(gaps).argmax())
