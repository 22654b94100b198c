"""What a new release of the data did to an earlier run's clusters."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.results import forecast, tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL, cut
from jostle.storage.store.description import changed_parts, differences
from jostle.storage.wording import listed, plural
from jostle.tasks.arrays import Array, Floats, Ints, Labels, known_quantiles
from jostle.tasks.statistics.forecast import as_in_bootstrap
from jostle.tasks.statistics.marks import HIGHLY_STABLE, HOLDING, MARKS, SOURCES, STABLE, reaches
from jostle.tasks.statistics.overlap import reference_codes
from jostle.tasks.statistics.succession import Succession, disagreement, standard_errors

_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Side:
    """One run, the names of its clusters, and where it has the shared cases."""

    run: Stored
    shared: Ints
    names: Array

    def __getitem__(self, variable: str) -> Array:
        return self.run.evaluation(ORIGINAL)[variable]

    @cached_property
    def table(self) -> pd.DataFrame:
        return tables.clusters(self.run, ORIGINAL)

    @cached_property
    def codes(self) -> Labels:
        return reference_codes(self["reference"][self.shared], self["cluster"])

    def called(self, codes: Ints) -> "pd.Series[Any]":
        """Names for codes, and missing for noise or none."""
        return pd.Series(self.names).convert_dtypes().reindex(codes - 1).reset_index(drop=True)

    def usual_jaccard(self) -> Floats:
        """What each cluster's Jaccard index with its match reaches in 95% of the run's refits.

        In 99% if it is not stable: such clusters come several at a time, and each may be unlucky.
        """
        matched = self.run.of_headline_fits("matched_jaccard", ORIGINAL)
        usual, rare = known_quantiles(matched, (0.05, 0.01)).T
        return as_in_bootstrap(
            np.where(self.table["verdict"].isin(HOLDING), usual, rare), self.run.closeness
        )

    def components(self) -> tuple[Floats, Floats]:
        estimates = np.append(self["pair_variance"], self["pair_total"])
        if "pair_total_error" in self.run.evaluation(ORIGINAL):
            return estimates, np.append(self["pair_variance_error"], self["pair_total_error"])
        bounds = np.vstack([self["pair_variance_interval"], self["pair_total_interval"]])
        return estimates, standard_errors(estimates, bounds, self.run.usable_samples)


class Changes:
    """The numbers of `jostle.Comparison`, which documents them."""

    def __init__(self, old: Stored, new: Stored) -> None:
        ids = [_ids(run, other) for run, other in ((old, new), (new, old))]
        places = pd.Index(ids[1].astype(str)).get_indexer(pd.Index(ids[0].astype(str)))
        shared = places >= 0
        if shared.sum() < 2:
            raise InputError(
                f"The runs share {'only one case' if shared.any() else 'no case'}: the old ids are "
                f"like {str(ids[0][0])!r} and the new like {str(ids[1][0])!r}; use the same id "
                "column."
            )
        self._old = Side(old, np.flatnonzero(shared), old.evaluation(ORIGINAL).clusters)
        self._new = Side(new, places[shared], new.evaluation(ORIGINAL).clusters)
        shape = len(self._old.names) + 1, len(self._new.names) + 1
        self._succession = Succession.of(self._old.codes, self._new.codes, shape)
        self.added = np.delete(ids[1], places[shared])
        self.removed = ids[0][~shared]
        self.changed = ids[0][shared][_other_values(self._old, self._new)]
        self.differences = _differences(old, new)

    @property
    def clusters(self) -> pd.DataFrame:
        """A row for each old cluster: its fate, its match, both recurrences and both forecasts.

        ``usual_jaccard`` is what ``jaccard`` would reach in 95% of the old run's own refits, or
        in 99% for a cluster that is not stable.
        """
        old = self._old
        new = self._new
        succession = self._succession

        def of_match(variable: str) -> Floats:
            return np.append(np.nan, new.table[variable])[succession.matches]

        columns = {
            "size": old["size"],
            "fate": succession.fates,
            "match": new.called(succession.matches),
            "jaccard": succession.jaccard,
            "new_size": pd.Series(of_match("size"), dtype="Int64"),
            "recurrence": old["recurrence"],
            "new_recurrence": of_match("recurrence"),
            "change": of_match("recurrence") - old["recurrence"],
            "change_error": np.hypot(of_match("recurrence_error"), old["recurrence_error"]),
            "usual_jaccard": old.usual_jaccard(),
            "forecast": old.table["forecast"].to_numpy(),
            "new_forecast": of_match("forecast"),
        }
        return pd.DataFrame(columns).set_index(pd.Index(old.names, name="cluster"))

    @property
    def new_clusters(self) -> pd.DataFrame:
        """A row for each cluster of the new run: its origin, and the old clusters it carries on.

        The origin is "kept", "merged", "split", "shifted", or "new" if it carries on none.
        """
        new = self._new
        succession = self._succession
        parents: list[list[int]] = [[] for _ in new.names]
        for cluster in range(len(succession.fates)):
            for heir in succession.heirs(cluster):
                parents[heir].append(cluster)
        # A large cluster that swallows a small one is still kept.
        fates = [{succession.fates[cluster] for cluster in each} for each in parents]
        order = ("kept", "merged", "split", "shifted")
        columns = {
            "size": new["size"],
            "added": new["size"] - succession.table[:, 1:].sum(axis=0).astype(int),
            "origin": [next((word for word in order if word in each), "new") for each in fates],
            "parents": [self._old.names[each].tolist() for each in parents],
            "recurrence": new["recurrence"],
            "forecast": new.table["forecast"].to_numpy(),
        }
        return pd.DataFrame(columns, index=pd.Index(new.names, name="cluster"))

    @property
    def overlap(self) -> pd.DataFrame:
        """Shared cases, by old cluster in rows and new cluster in columns. Noise comes last."""
        table = np.roll(self._succession.table.astype(int), -1, axis=(0, 1))
        rows, columns = ([*side.names, "(noise)"] for side in (self._old, self._new))
        return pd.DataFrame(table, pd.Index(rows, name="old"), pd.Index(columns, name="new"))

    @property
    def moved(self) -> pd.DataFrame:
        """A row for each shared case that is not in its old cluster's match, with own support."""
        moved = self._succession.moved(self._old.codes, self._new.codes)
        columns = {}
        for prefix, side in (("", self._old), ("new_", self._new)):
            columns[f"{prefix}cluster"] = side.called(side.codes[moved])
            columns[f"{prefix}support"] = pd.Series(side["own_support"][side.shared[moved]])
        ids = pd.Index(self._old["case"][self._old.shared[moved]], name="case")
        return pd.DataFrame(columns).set_index(ids)

    @property
    def components(self) -> pd.DataFrame:
        """The all-pairs components of both runs, with the Monte Carlo error of their change."""
        (old, old_error) = self._old.components()
        (new, new_error) = self._new.components()
        columns = {
            "old": old,
            "new": new,
            "change": new - old,
            "change_error": np.hypot(old_error, new_error),
        }
        return pd.DataFrame(columns, index=pd.Index([*SOURCES, "total"], name="source"))

    @cached_property
    def disagreement(self) -> float:
        """The share of pairs of shared cases on which the two references disagree."""
        return float(
            disagreement(self._old.codes, len(self._old.names), self._new.codes[None] - 1)[0]
        )

    @cached_property
    def refit_disagreement(self) -> Floats:
        """The same between the old reference and each of its successful headline fits."""
        old = self._old
        shares = []
        for rows in old.run.cube.blocks():
            labels = old.run.cube.labels(rows)[old.run.counted_fits[rows]]
            shares.append(disagreement(old.codes, len(old.names), labels[:, old.shared]))
        return np.concatenate(shares)

    @property
    def beyond_refits(self) -> bool:
        """Whether the references disagree more than 95% of the old run's own refits do."""
        return bool(self.disagreement > np.quantile(self.refit_disagreement, 0.95))

    def alarms(self, max_drop: float | None = None) -> list[str]:
        """A sentence for each old cluster that has changed.

        Parameters
        ----------
        max_drop : float, optional
            By default, a change counts only if it goes beyond the cluster's own wobble in the
            old run. With a number from 0 to 1, every cluster that is not kept counts, as does
            any whose recurrence fell by more.
        """
        if max_drop is not None and not (isinstance(max_drop, Real) and 0 <= max_drop <= 1):
            raise InputError(f"The largest drop must be from 0 to 1, not {max_drop!r}.")
        table = self.clusters
        changed = table["fate"] != "kept"
        if max_drop is None:
            score = self._score
            changed &= table["jaccard"] < table["usual_jaccard"]
            fell = self._no_longer_stable(table)
        else:
            score = "recurrence"
            fell = -table["change"] > max_drop + 1e-12
        said = []
        for place, (name, row) in enumerate(table.iterrows()):
            if changed.iloc[place]:
                said.append(f"Cluster {name} {self._change(place)}.")
            elif fell.iloc[place] and row["fate"] == "kept":
                said.append(
                    f"The {score} of cluster {name} fell from {row[score]:.2f} to "
                    f"{row[f'new_{score}']:.2f}."
                )
        return said

    @property
    def _score(self) -> str:
        """The figure that both runs are judged by."""
        both = all(map(forecast.has_forecast, self._runs.values()))
        return "forecast" if both else "recurrence"

    def _no_longer_stable(self, table: pd.DataFrame) -> "pd.Series[bool]":
        """It was highly stable, and is now neither stable nor within its old lower bound."""
        score = self._score
        bound = self._old.table["forecast_low" if score == "forecast" else "band_low"].to_numpy()
        was_high = reaches(table[score], MARKS[HIGHLY_STABLE])
        return was_high & (table[f"new_{score}"] < np.minimum(bound, MARKS[STABLE]))  # type: ignore[no-any-return]

    def _change(self, place: int) -> str:
        succession = self._succession
        names = self._new.names
        heirs = succession.heirs(place)
        fate = succession.fates[place]
        row = place + 1
        if fate == "dissolved":
            return "has dissolved: no cluster of the new run is much like it"
        if fate == "split":
            return f"has split into the new run's clusters {listed(names[heirs])}"
        cells = succession.table[:, heirs[0] + 1]
        heir = f"the new run's cluster {names[heirs[0]]}"
        if fate == "merged":
            joined = 2 * cells > succession.table.sum(axis=1)
            joined[row] = False
            others = self._old.names[joined[1:]]
            return f"has merged with {plural(len(others), 'cluster')} {listed(others)}, as {heir}"
        return (
            f"has shifted: {heir} holds {cells[row]:,.0f} of its "
            f"{succession.table[row].sum():,.0f} shared cases, and "
            f"{cells.sum() - cells[row]:,.0f} that were elsewhere"
        )

    @property
    def _runs(self) -> dict[str, Stored]:
        return {"old": self._old.run, "new": self._new.run}

    def _call(self, old: list[tuple[str, int]], new: list[tuple[str, int]]) -> None:
        """Use lasting names and colours for the clusters from now on."""
        sides = []
        for side, lasting in ((self._old, old), (self._new, new)):
            run = Stored(side.run.store)
            run.rename(lasting)
            sides.append(Side(run, side.shared, run.evaluation(ORIGINAL).clusters))
        self._old, self._new = sides

    @property
    def _followed(self) -> Array:
        """For each row of `moved`, whether the case went with a part of its cluster."""
        succession = self._succession
        old = self._old.codes
        new = self._new.codes
        moved = succession.moved(old, new)
        heirs = np.zeros(succession.table.shape, dtype=bool)
        for cluster in range(len(succession.fates)):
            heirs[cluster + 1, np.array(succession.heirs(cluster), dtype=int) + 1] = True
        return np.asarray(heirs[old[moved], new[moved]])


def _ids(run: Stored, other: Stored) -> Array:
    """Row positions will do in two runs on the very same table."""
    run.check_complete()
    ours, theirs = (each.root.fingerprints.data for each in (run, other))
    parts = "the ids of the table", "the values of the table"
    if run.root.design.id is None and not all(ours.get(p, 0) == theirs.get(p) for p in parts):
        raise InputError(
            f"The cases of {run.store} have no ids, only row positions, which cannot be joined "
            "across releases; run it with --id (id= or a DataFrame's index in Python)."
        )
    return run.evaluation(ORIGINAL)["case"]


def _other_values(old: Side, new: Side) -> Array:
    """Which shared cases differ in a feature that both runs have."""
    if not (
        "feature" in old.run.evaluation(ORIGINAL) and "feature" in new.run.evaluation(ORIGINAL)
    ):
        return np.zeros(len(old.shared), dtype=bool)
    _, here, there = np.intersect1d(old["feature"], new["feature"], return_indices=True)
    step = max(1, _CELLS_AT_ONCE // max(len(old["feature"]), len(new["feature"])))
    differing = []
    for part in cut(range(len(old.shared)), step):
        rows = slice(part.start, part.stop)
        before, after = (
            side.run.evaluation(ORIGINAL).feature_values(side.shared[rows])[:, columns]
            for side, columns in ((old, here), (new, there))
        )
        differing.append(((before != after) & ~(np.isnan(before) & np.isnan(after))).any(axis=1))
    return np.concatenate(differing)


def _differences(old: Stored, new: Stored) -> list[str]:
    non_default = old.root.non_default + new.root.non_default
    differing = list(differences(_settings(old), _settings(new), non_default))
    for which, run, other in (("old", old, new), ("new", new, old)):
        own = sorted(set(run.root.design.features) - set(other.root.design.features))
        if own:
            differing.append(
                f"only the {which} one has the {plural(len(own), 'feature')} {listed(own, 6)}"
            )
    if old.root.code and new.root.code and old.root.versions == new.root.versions:
        edited = changed_parts(old.root.code, new.root.code)
        differing += [f"{name} changed" for name in edited if name.endswith("()")]
    if bool(old.root.merged) != bool(new.root.merged):
        differing.append(f"only the {'old' if old.root.merged else 'new'} one is merged")
    return differing


def _settings(run: Stored) -> dict[str, Any]:
    return run.study.model_dump(exclude={"posteriors", "search"}) | {
        "adopting the best solution": run.root.search_mode
        == "adopt",  # A check changes no cluster.
        "resamples": run.root.resamples,
        "starts": run.root.starts,
        "the reference": "given" if run.origin.given else "fitted",
    }
