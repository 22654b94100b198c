"""Which of the user's names for levels and clusters a shared page may give."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.present.report.sharing.counts import FEWEST_SHOWN, WITHHELD
from jostle.pipeline.results.stored import Group, Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.store.root import MergeRecord
from jostle.tasks.arrays import Array, Floats, Ints, Labels, Mask


class Names:
    """A name needs five cases. With groups it needs two of those too, or it may be one's id."""

    def __init__(self, run: Stored) -> None:
        self._run = run
        self._original = run.evaluation(ORIGINAL)
        self._groups: Ints | None = Group(run.store, "inputs").get("groups", None)

    def _allowed(self, codes: Ints | Floats, levels: int) -> Mask:
        """For each level, from each case's code. That is negative or NaN if it has none."""
        known = codes >= 0
        own = codes[known].astype(int)
        allowed = np.bincount(own, minlength=levels) >= FEWEST_SHOWN
        if self._groups is not None:
            pairs = pd.DataFrame({"level": own, "group": self._groups[known]}).drop_duplicates()
            allowed &= np.bincount(pairs["level"], minlength=levels) > 1
        return allowed

    @cached_property
    def clusters(self) -> Array:
        """Numbers that a fit gave say nothing, but the user's own labels may."""
        stored = self._original
        if self.merge is None:
            return self._labels(stored.clusters, stored.codes)
        return np.array(self.merge.names, dtype=object) if "name" in stored else stored.clusters

    @cached_property
    def merge(self) -> MergeRecord | None:
        """A label that is withheld by itself is withheld in a merged cluster's name too."""
        record = self._run.root.merged
        if record is None:
            return None
        codes = self._run.unmerged.evaluation(ORIGINAL).codes
        labels = self._labels(np.array(record.labels, dtype=object), codes)
        return record.model_copy(update={"labels": list(labels)})

    def _labels(self, labels: Array, codes: Labels) -> Array:
        allowed = self._allowed(codes - 1, len(labels))
        return labels if allowed.all() or not self._run.origin.given else _replaced(labels, allowed)

    @cached_property
    def feature_levels(self) -> Mask:
        """For each place in the variable "level"."""
        owners = self._original["level_feature"]
        allowed = np.zeros(len(owners), dtype=bool)
        for feature in np.unique(owners).tolist():
            own = owners == feature
            allowed[own] = self._allowed(self._original.feature_column(feature), own.sum())
        return allowed

    @cached_property
    def spelt_levels(self) -> Array:
        return _replaced(self._original["level"], self.feature_levels)

    def may_give(self, title: str | None, levels: Array) -> Mask:
        """For levels of the batch or the known labels. Their cases are for the caller to count."""
        if self._groups is None:
            return np.ones(len(levels), dtype=bool)
        # A column with too many levels to be kept cannot be told from the groups' ids.
        column = self._run.other_columns.get(title)
        if column is None or not isinstance(column.dtype, pd.CategoricalDtype):
            return np.zeros(len(levels), dtype=bool)
        return np.isin(levels, column.cat.categories[self._of_column(column)])

    def _of_column(self, column: "pd.Series[Any]") -> Mask:
        return self._allowed(column.cat.codes.to_numpy(), len(column.cat.categories))

    def other_columns(self) -> pd.DataFrame:
        columns = {}
        for title, column in self._run.other_columns.items():
            if self._tells_groups_apart(column):
                continue
            columns[title] = column
            if isinstance(column.dtype, pd.CategoricalDtype):
                levels = _replaced(column.cat.categories.to_numpy(), self._of_column(column))
                columns[title] = column.cat.rename_categories(list(levels))
        return pd.DataFrame(columns, index=range(len(self._original["reference"])))

    def _tells_groups_apart(self, column: "pd.Series[Any]") -> bool:
        """Whether each value is one group's, as with ids that are numbers."""
        if self._groups is None:
            return False
        pairs = pd.DataFrame({"value": column, "group": self._groups}).dropna().drop_duplicates()
        return pairs["value"].is_unique and pairs["group"].is_unique


def _replaced(names: Array, allowed: Mask) -> Array:
    """Those that are not allowed are numbered, since names must differ."""
    told = names.astype(object)
    told[~allowed] = [f"({WITHHELD} {number + 1})" for number in range((~allowed).sum())]
    return told
