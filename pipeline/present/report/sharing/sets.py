"""An evaluation set's variables, with NaN or words in place of what rests on too few cases."""

import numpy as np

from jostle.pipeline.present.report.sharing.counts import (
    FEW,
    FEWEST_SHOWN,
    LowerBound,
    Means,
    Worded,
    hidden_in_row,
    hidden_in_table,
    is_few,
    without_few,
)
from jostle.pipeline.present.report.sharing.names import Names
from jostle.pipeline.results.stored import EvaluationSet, Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.store.variables import SET
from jostle.tasks.arrays import Array, Ints, Mask

# The verdict on the other clusters needs these. A gap test takes in the cases of both.
_KEPT = ("cluster", "gap", "apart", "gap_p")
_OF_PAIRS = ("coassociation", "cluster_variance", "cluster_total")
_ROWS_AT_ONCE = 500
_SLIGHT_MEMBERSHIP = 0.001


class SharedSet(EvaluationSet):
    """Its variables about cases serve to compute with, and no page may draw or list them."""

    def __init__(self, run: Stored, name: str, names: Names) -> None:
        self._whole = whole = run.evaluation(name)
        super().__init__(whole.store, whole.path)
        self._names = names
        self._questions = run.root.questions
        self._small = is_few(whole["size"]) | is_few(run.evaluation(ORIGINAL)["size"])
        self.clusters = names.clusters
        self.inks = whole.inks
        self._present -= {"dropped", "together"}
        self._read["case"] = np.arange(len(whole["reference"]))
        self._read["name"] = names.clusters
        self._read["size"] = without_few(whole["size"])
        if "level" in whole:
            self._read["level"] = names.spelt_levels
        if "purity" in whole:
            self._withhold_purity()
        if "batch" in whole:
            self._withhold_batches()
        if "feature_mean" in whole:
            self._withhold_means()
        if "category" in whole:
            self._withhold_shares()
        if "plain_recurrence" in whole:
            self._withhold_rivals(run)

    def __getitem__(self, name: str) -> Array:
        if name not in self._read:
            self._read[name] = self._without_small_clusters(name)
        return self._read[name]

    def _without_small_clusters(self, name: str) -> Array:
        values = self._whole[name]
        dims = SET[name].dims
        if name in _KEPT or "cluster" not in dims:
            return values
        blank = {"f": np.nan, "b": False, "O": ""}.get(values.dtype.kind)
        values = values.astype(object if blank is None else values.dtype)
        for dim in ("cluster", "other") if name in _OF_PAIRS else ("cluster",):
            by_cluster = np.moveaxis(values, dims.index(dim), 0)
            by_cluster[self._small] = np.array(Worded(0, "-"), object) if blank is None else blank
        return without_few(values) if name == "size_summary" else values

    def _withhold_purity(self) -> None:
        whole = self._whole
        labelled = whole["purity_cases"]
        commonest = np.nan_to_num(whole["purity"] * labelled).round()
        shown = self._names.may_give(self._questions.purity, whole["purity_label"])
        shown &= commonest >= FEWEST_SHOWN
        purity = np.where(shown, whole["purity"], np.nan).astype(object)
        for place in np.flatnonzero(shown & is_few(labelled - commonest)):
            purity[place] = LowerBound(1 - FEWEST_SHOWN / labelled[place])
        self._read["purity"] = purity
        self._read["purity_label"] = np.where(shown, whole["purity_label"], "")
        # A count that equals the size is not written.
        counted = shown & ~is_few(whole["size"] - labelled)
        self._read["purity_cases"] = np.where(counted, labelled, self["size"])

    def _withhold_batches(self) -> None:
        """A small cluster's cases leave the totals too, or those would tell their batch."""
        whole = self._whole
        noise = whole["batch_cases"] - whole["batch_size"].sum(axis=1)
        table = np.c_[whole["batch_size"], noise]
        table[:, is_few(table.sum(axis=0))] = 0
        kept = self._names.may_give(self._questions.batch, whole["batch"])
        kept &= table.sum(axis=1) >= FEWEST_SHOWN
        if not kept.any():
            self._present.remove("batch")
        for name in ("batch", "batch_variance", "batch_total", "batch_recurrence"):
            self._read[name] = self[name][kept]
        table = table[kept]
        sizes = table[:, :-1].astype(object)
        for row, column in np.argwhere(hidden_in_table(table)[:, :-1]):
            sizes[row, column] = Worded(max(FEW, table[row, column]))
        self["batch_recurrence"][table[:, :-1] < FEWEST_SHOWN] = np.nan
        self._read["batch_size"] = sizes
        self._read["batch_cases"] = table.sum(axis=1)

    def _members(self, place: int) -> Ints:
        return np.flatnonzero(self.codes == place + 1)

    def _withhold_means(self) -> None:
        hidden = np.zeros(self._whole["feature_mean"].shape, dtype=bool)
        for place in np.flatnonzero(self._whole["size"] >= FEWEST_SHOWN).tolist():
            rows = self._members(place)
            means = Means(self._whole.feature_values(rows[:_ROWS_AT_ONCE]))
            for first in range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE):
                if means.settled:
                    break
                means.add(self._whole.feature_values(rows[first : first + _ROWS_AT_ONCE]))
            hidden[place] = means.withheld
        self._blank("feature", hidden)

    def _withhold_shares(self) -> None:
        whole = self._whole
        owners = whole["level_feature"][whole["category"]]
        named = self._names.feature_levels[whole["category"]]
        hidden = np.zeros(whole["category_mean"].shape, dtype=bool)
        for feature in np.unique(owners).tolist():
            own = owners == feature
            known = ~np.isnan(whole.feature_column(feature))
            cases = np.bincount(self.codes[known], minlength=len(hidden) + 1)[1:, None]
            table = np.nan_to_num(whole["category_reference"][:, own] * cases).round().astype(int)
            for place, counts in enumerate(table):
                few = is_few(counts) | is_few(counts.sum())
                hidden[place, own] = hidden_in_row(counts, few | ~named[own])
        self._blank("category", hidden)

    def _blank(self, prefix: str, hidden: Mask) -> None:
        """`hidden` is (cluster, feature) or (cluster, category), as the `prefix` says."""
        of_refits = self._has_revealing_refits()
        for name in self._present & SET.keys():
            if name.startswith(f"{prefix}_") and SET[name].dims[:2] == ("cluster", prefix):
                self[name][hidden] = np.nan
                if name != f"{prefix}_reference":
                    self[name][of_refits] = np.nan

    def _has_revealing_refits(self) -> Mask:
        """The clusters whose match can be a few cases, or can take in those of a small cluster.

        The end of a band would be those cases' mean, or differ from the cluster's by just them.
        """
        whole = self._whole
        statistics = list(whole["statistic"])
        revealing = is_few(whole["size_summary"][:, statistics.index("min")])
        rows = np.flatnonzero(is_few(np.bincount(self.codes))[self.codes])
        if len(rows):
            membership = self.store.read(self.path, "membership", rows)
            revealing |= (membership > _SLIGHT_MEMBERSHIP).any(axis=0)
        return revealing

    def _withhold_rivals(self, run: Stored) -> None:
        """The verdict gives the range of recurrence among the clusters of other solutions."""
        partitions = {
            "plain_recurrence": run.search["plain_labels"],
            "best_recurrence": run.search["labels"][0],
            "known_recurrence": self._whole["reference"],
        }
        for name, labels in partitions.items():
            sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
            if name in self and len(self[name]) == len(sizes):
                self._read[name] = np.where(is_few(sizes), np.nan, self[name])
