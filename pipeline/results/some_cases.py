"""A bounded sample of a set's cases, with their features."""

from functools import cached_property

import numpy as np
import pandas as pd

from jostle.pipeline.results.stored import Stored, as_column
from jostle.tasks.arrays import Floats, Ints, Mask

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


class SomeCases:
    def __init__(self, run: Stored, name: str) -> None:
        self.run = run
        self.stored = stored = run.evaluation(name)
        features = len(stored["feature"]) if "feature" in stored else 1
        most = min(MOST_CASES, max(100, MOST_CELLS // features))
        self.rows, self._typical = choose_rows(stored["reference"], most)
        # A mean of all cases, less the means that are shown, would be that of a small cluster.
        kept = np.bincount(stored.codes)[stored.codes[self.rows]] >= run.fewest_shown
        if kept.any():
            self.rows = self.rows[kept]
            self._typical = self._typical[kept]

    @property
    def places(self) -> Ints:
        """The place of each one's cluster, or -1 for noise."""
        return self.stored.places(self.stored["reference"][self.rows])

    @cached_property
    def values(self) -> Floats | None:
        return self.stored.feature_values(self.rows) if "feature" in self.stored else None

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The same, with categories as such."""
        if self.values is None:
            return pd.DataFrame(index=range(len(self.rows)))
        frame = pd.DataFrame(self.values, columns=self.stored["feature"])
        owners = self.stored.get("level_feature", np.zeros(0, dtype=int))
        for at in np.unique(owners).tolist():
            frame.isetitem(at, as_column(self.values[:, at], self.stored["level"][owners == at]))
        return frame
