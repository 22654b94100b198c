"""The view of a replication from which a page to share is written."""

from functools import cached_property

import numpy as np
import pandas as pd

from jostle.pipeline.present.report.sharing.counts import hidden_in_table, is_few, without_few
from jostle.pipeline.present.report.sharing.run import SharedRun
from jostle.pipeline.results.replication import Carried
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats, Mask

_OF_THE_SECOND = ["share", "jaccard", "refit_jaccard", "band_low", "band_high"]


class SharedReplication(Carried):
    @classmethod
    def of(cls, carried: Carried) -> "SharedReplication":
        return cls(
            SharedRun(carried.first),
            SharedRun(carried.second),
            carried.labels,
            carried.in_both,
            carried.new,
        )

    @cached_property
    def whole(self) -> Carried:
        return Carried(self.first.whole, self.second.whole, self.labels, new=self.new)

    @cached_property
    def shared(self) -> Floats:
        counts = self.whole.shared
        return np.where(hidden_in_table(counts.astype(int)), np.nan, counts)

    @cached_property
    def strengths(self) -> Floats:
        """None at all if the weakest is a small cluster's, since the next would flatter."""
        strengths = self.whole.strengths
        weakest = np.nan_to_num(strengths, nan=np.inf).argmin()
        return np.full_like(strengths, np.nan) if self._small_fresh[weakest] else strengths

    @property
    def _small_fresh(self) -> Mask:
        return is_few(self.whole.shared[:, 1:].sum(axis=0))

    @property
    def undivided(self) -> bool:
        return self.whole.undivided

    @cached_property
    def clusters(self) -> pd.DataFrame:
        table = self.whole.clusters.copy()
        sizes = table["size"].to_numpy()
        small_match = table["match"].isin(np.flatnonzero(self._small_fresh)).to_numpy(bool)
        table.loc[is_few(sizes), _OF_THE_SECOND] = np.nan
        table.loc[is_few(sizes) | small_match, "prediction_strength"] = np.nan
        table.loc[is_few(self.first.whole.evaluation(ORIGINAL)["size"]), "share_before"] = np.nan
        table.loc[is_few(sizes), "match"] = pd.NA
        table["size"] = without_few(sizes)
        table.index = pd.Index(self.first.evaluation(ORIGINAL).clusters, name="cluster")
        return table
