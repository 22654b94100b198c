"""A first cohort's clusters, carried to a second, against those that the second gives by itself."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jostle.pipeline.results import tables
from jostle.pipeline.results.aligned import headline_fits
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats, Labels, Mask, known_mean, known_quantiles, ratio
from jostle.tasks.statistics.jaccard import jaccard
from jostle.tasks.statistics.marks import BAND, FEWEST_CASES, RECOVERED
from jostle.tasks.statistics.summaries.recurrence import best_jaccard

REPLICATES = "replicates"
DOUBTFUL = "doubtful"
FAILS = "does not replicate"
ABSENT = "absent"
DOUBT = 0.6


def named_apart(first: Stored, second: Stored) -> Stored:
    """The second run with a letter before each cluster's number, as in S0."""
    taken = set(map(str, first.evaluation(ORIGINAL).clusters))
    numbers = second.evaluation(ORIGINAL)["cluster"]
    prefix = "S"
    while any(f"{prefix}{number}" in taken for number in numbers):
        prefix += "S"
    named = Stored(second.store)
    named.rename([(f"{prefix}{number}", ink) for ink, number in enumerate(numbers)])
    return named


@dataclass(frozen=True, repr=False)
class Carried:
    first: Stored
    second: Stored
    labels: Labels  # The first's reference labels for the second's cases.
    in_both: int = 0  # How many of those are the first's own.
    new: int | None = None  # The second's cluster that the first cohort lacks, if it has one.

    @property
    def whole(self) -> "Carried":
        """With nothing withheld, for decisions that must not depend on the reader."""
        return self

    @cached_property
    def compared(self) -> Mask:
        """The second's cases, less those of a new cluster, which the first model cannot place."""
        return np.asarray(self.second.whole.evaluation(ORIGINAL)["reference"] != self.new)

    def _shared(self, fresh: Labels) -> Floats:
        """(first's cluster, fresh cluster), each after its noise."""
        stored = self.first.evaluation(ORIGINAL)
        places = stored.places_of_new(self.labels)
        table = np.zeros((len(stored.clusters) + 1, max(2, fresh.max() + 2)))
        np.add.at(table, (places + 1, fresh + 1), self.compared)
        return table

    @cached_property
    def shared(self) -> Floats:
        return self._shared(self.second.evaluation(ORIGINAL)["reference"])

    @cached_property
    def strengths(self) -> Floats:
        """For each fresh cluster, the share of its pairs that the first's model puts together."""
        sizes = self.shared[:, 1:].sum(axis=0)
        together = self.shared[1:, 1:]
        pairs = ratio((together * (together - 1)).sum(axis=0), sizes * (sizes - 1), otherwise=1)
        return np.where(sizes > 0, pairs, np.nan)

    @property
    def undivided(self) -> bool:
        """Whether either side has all cases in one cluster, which agrees with anything large."""
        return bool(max(self.shared.sum(axis=at).max() for at in (0, 1)) == self.shared.sum())

    @cached_property
    def clusters(self) -> pd.DataFrame:
        stored = self.first.evaluation(ORIGINAL)
        fresh = tables.clusters(self.second, ORIGINAL)
        refits = np.array(
            [best_jaccard(self._shared(f.labels)) for f in headline_fits(self.second)]
        )
        sizes = self.shared[1:].sum(axis=1)
        best = best_jaccard(self.shared)
        mean = known_mean(refits)
        match = pd.Series(jaccard(self.shared).argmax(axis=1), dtype="Int64").where(best > 0)
        lower = np.zeros(len(best)) if self.undivided else np.fmin(best, mean)
        words = np.select(
            [sizes < FEWEST_CASES, lower >= RECOVERED, lower >= DOUBT],
            [ABSENT, REPLICATES, DOUBTFUL],
            FAILS,
        )
        columns = {
            "size": sizes.astype(int),
            "share": sizes / len(self.labels),
            "share_before": stored["size"] / len(stored["reference"]),
            "match": match.array,
            "jaccard": best,
            "refit_jaccard": mean,
            **tables.spread("band_", ("low", "high"), known_quantiles(refits, BAND)),
            "prediction_strength": pd.Series(self.strengths).reindex(match).to_numpy(),
            "separated": fresh["separated"].reindex(match).array,
            "verdict": words,
        }
        return pd.DataFrame(columns, index=pd.Index(stored.clusters, name="cluster"))
