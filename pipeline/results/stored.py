"""A store as the tables and the verdict read it."""

from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.study.values import load_values
from jostle.storage.store import ORIGINAL, STATUS, Cube, Store, fingerprint, set_group
from jostle.storage.store.backend import damage
from jostle.storage.store.merged import MergedStore
from jostle.storage.store.root import ReferenceRecord, StudyRecord, SweepRecord
from jostle.storage.store.store import SETTINGS
from jostle.tasks.arrays import Array, Floats, Ints, Labels, Mask, Values, as_dense
from jostle.tasks.statistics.forecast import closeness_of
from jostle.tasks.status import FAILED, STATUSES


def as_objects(values: Array) -> Array:
    """Text as Python's strings, which pandas takes."""
    return values.astype(object) if values.dtype.kind == "T" else values


class Group:
    """One group's variables, each read once."""

    def __init__(self, store: Store, path: str) -> None:
        self.store = store
        self.path = path
        self._present = set(store.names(path))
        self._read: dict[str, Array] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._present

    def get(self, name: str, otherwise: Any) -> Any:
        """For a variable that not every store has."""
        return self[name] if name in self._present else otherwise

    def __getitem__(self, name: str) -> Array:
        if name not in self._read:
            self._read[name] = as_objects(self.store.read(self.path, name))
        return self._read[name]


def as_column(cells: Floats, levels: Array) -> Any:
    """Numbers as they are, or codes as the levels for which they stand."""
    if not len(levels):
        return cells
    return pd.Categorical.from_codes(np.nan_to_num(cells, nan=-1).astype(int), pd.Index(levels))


class EvaluationSet(Group):
    @cached_property
    def clusters(self) -> Array:
        """What the user calls each cluster: their own text, or its number."""
        return self["name" if "name" in self else "cluster"]

    @cached_property
    def inks(self) -> list[int]:
        """The number of each cluster's colour."""
        return list(range(len(self.clusters)))

    @cached_property
    def _values(self) -> Values:
        return load_values(self.store, self.path)

    def feature_values(self, rows: Ints) -> Floats:
        """(row, feature) before preprocessing, dense even if the set is not; NaN if missing.

        Only a set with the variable `feature` has any.
        """
        chosen = self._values[rows]
        return as_dense(chosen)

    def feature_column(self, feature: int) -> Floats:
        cells = self._values[:, feature]
        return as_dense(cells).ravel()

    @cached_property
    def codes(self) -> Labels:
        return (self.places(self["reference"]) + 1).astype(np.int32)

    @cached_property
    def order(self) -> Ints:
        """The clusters' places by their first cases, in which matching breaks its ties."""
        codes, first = np.unique(self.codes, return_index=True)
        return np.asarray(codes[codes > 0][np.argsort(first[codes > 0])] - 1)

    def spelt(self, feature: int, value: float) -> str:
        """A feature's value, or the level for which it stands."""
        levels = self["level"][self["level_feature"] == feature] if "level" in self else ()
        return str(levels[int(value)]) if len(levels) else f"{value:g}"

    def places(self, labels: Array) -> Ints:
        """The place of each reference label among the clusters, and -1 for noise."""
        return np.where(labels < 0, -1, np.searchsorted(self["cluster"], labels))

    def places_of_new(self, labels: Array) -> Ints:
        """The same for new cases, with -1 too for a label that no case of the study has."""
        return np.where(np.isin(labels, self["cluster"]), self.places(labels), -1)

    def called(self, labels: Array) -> Any:
        """Reference labels as the user knows them. Among text labels, noise is missing."""
        if self.clusters.dtype != object:
            return labels
        return pd.array(np.array([*self.clusters, None])[self.places(labels)], dtype="string")


class Stored:
    """A run, finished or not."""

    fewest_shown = 0
    """In the view for a page to share, nothing may rest on fewer cases."""

    def __init__(self, store: Store, among: "Stored | None" = None) -> None:
        self.store = store
        self.among = among  # The run whose sweep chose this one, if it is shown as that choice.
        self.root = store.root()
        store.read_ahead(self.root)
        self._sets: dict[str, EvaluationSet] = {}

    @property
    def whole(self) -> "Stored":
        """The run with nothing withheld, for decisions that must not depend on the reader."""
        return self

    @property
    def swept(self) -> "Stored":
        """The run that has the sweep, if there is any."""
        return self.among or self

    @property
    def unmerged(self) -> "Stored":
        """The run with its clusters as they were fitted."""
        return self._before_merging if self.root.merged else self

    @cached_property
    def _before_merging(self) -> "Stored":
        assert isinstance(self.store, MergedStore)
        assert self.root.merged
        run = Stored(self.store.unmerged)
        run.check_complete()
        if fingerprint(run.evaluation(ORIGINAL)["reference"]) != self.root.merged.reference:
            raise InputError(f"The clusters in {run.store} have changed; merge them again.")
        return run

    def counted(self, cases: int) -> int:
        """A number of cases, as it may be written."""
        return cases

    @cached_property
    def fits(self) -> Group:
        return Group(self.store, "fits")

    @cached_property
    def reference(self) -> Group:
        return Group(self.store, "reference")

    @cached_property
    def search(self) -> Group:
        return Group(self.store, "search")

    @cached_property
    def consensus(self) -> Group:
        return Group(self.store, "consensus")

    @cached_property
    def sweep(self) -> Group:
        return Group(self.store, "sweep")

    @property
    def study(self) -> StudyRecord:
        """Of a run that was fitted here."""
        assert self.root.study is not None
        return self.root.study

    @property
    def origin(self) -> ReferenceRecord:
        """How the reference came about, once there is one."""
        assert self.root.reference is not None
        return self.root.reference

    @property
    def criterion(self) -> str:
        """What selected the model, as it is written in prose."""
        return (self.root.design.criterion or "").upper()

    @property
    def sweep_record(self) -> SweepRecord | None:
        """What the sweep and the null asked for, once they are finished."""
        return self.root.sweep if self.root.sweep and self.root.sweep.finished else None

    @property
    def grid(self) -> SweepRecord:
        """The same, of a run that is known to have one."""
        assert self.sweep_record is not None
        return self.sweep_record

    @cached_property
    def settings(self) -> "list[Stored | None]":
        """The run of each setting of its sweep, or None where the fit failed."""
        runs: list[Stored | None] = []
        for place, key in enumerate(self.sweep_record.stores if self.sweep_record else ()):
            if self.sweep["message"][place, 0]:
                runs.append(None)
                continue
            store = self.store.setting(key) if key else None
            if store is not None and store.is_vacant():
                raise damage(self.store, f"the setting in {SETTINGS}/{key} is missing")
            runs.append(self if store is None else Stored(store))
        return runs

    @cached_property
    def other_columns(self) -> pd.DataFrame:
        """Those of `held_columns` that a page may show."""
        held = self.held_columns
        return held[[name for name in held if self.root.shows(str(name))]]

    @cached_property
    def held_columns(self) -> pd.DataFrame:
        """The store's columns that are no features, with text as categories."""
        group = Group(self.store, "columns")
        columns = dict[str, Any]()
        for place, name in enumerate(group["column"] if self.root.columns else ()):
            levels = group["level"][group["level_column"] == place]
            columns[name] = as_column(group["value"][place], levels)
        return pd.DataFrame(columns)

    def categories(self) -> "dict[str, pd.Series[Any]]":
        columns = self.other_columns.select_dtypes("category")
        return {name: columns[name] for name in columns.columns if columns[name].nunique() > 1}

    def check_name(self, name: str) -> None:
        if name not in self.root.sets:
            raise InputError(
                f"There is no evaluation set {name!r}; choose among {', '.join(self.root.sets)}."
            )

    def check_complete(self) -> None:
        if not self.root.complete:
            raise InputError(
                f"The run in {self.store} is not finished; run the same study again to finish it."
            )

    def check_unmerged(self, what: str) -> None:
        if self.root.merged:
            raise InputError(
                f"{what} is about the clusters as they were fitted; ask for it without merging."
            )

    def evaluation(self, name: str) -> EvaluationSet:
        self.check_name(name)
        if name not in self._sets:
            self._sets[name] = EvaluationSet(self.store, set_group(name))
        return self._sets[name]

    @cached_property
    def cube(self) -> Cube:
        return Cube(self.store)

    @cached_property
    def headline(self) -> Mask:
        """Over the cube's (sample, start): the fits that stand for their samples."""
        return self.cube.headline()

    @cached_property
    def counted_fits(self) -> Mask:
        """Those of them that did not fail."""
        return np.asarray(self.headline & (self.cube.read("fits", "status") != FAILED))

    def of_headline_fits(self, variable: str, name: str | None = None) -> Array:
        """A variable of the fits or of a set that begins with (sample, start), as (fit, ...)."""
        group = "fits" if name is None else self.evaluation(name).path
        return as_objects(self.cube.read(group, variable)[self.headline])

    @cached_property
    def _first_draws(self) -> Ints:
        return self.store.read("fits", "draws", slice(0, 10))

    @property
    def share_drawn(self) -> float:
        """Of the cases, by a sample. 1 for a scheme that only changes their values."""
        return 1.0 if self.root.design.resampling_note else float((self._first_draws > 0).mean())

    @cached_property
    def closeness(self) -> float:
        """Of the samples to the table. It is told from the draws, wherever the fits were made."""
        return np.inf if self.root.design.resampling_note else closeness_of(self._first_draws)

    @property
    def seed_matters(self) -> bool:
        """Whether the preprocessing is random. A step may take a seed and never use it."""
        return bool(
            self.evaluation(ORIGINAL).get("seed_matters", self.root.design.random_preprocessing)
        )

    def rename(self, lasting: Sequence[tuple[str, int]]) -> None:
        """Give the clusters these names and colours in tables and words, but not in the store."""
        for stored in map(self.evaluation, self.root.sets):
            stored.clusters = np.array([name for name, _ in lasting], dtype=object)
            stored.inks = [ink for _, ink in lasting]

    def as_known(self) -> "Stored":
        """The run with the names that its history has given its clusters, if it is in one."""
        if not (self.root.complete and self.root.lasting):
            return self
        named = Stored(self.store)
        named.rename(self.root.lasting)
        return named

    @property
    def usable_samples(self) -> int:
        """How many samples have a fit that did not fail."""
        return int((self.fits["status"] != FAILED).any(axis=1).sum())

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many fits have each status, and how many are still to do."""
        words = self.store.peek(*STATUS) if self.root.block else np.array([""])
        counts = {word: int((words == word).sum()) for word in STATUSES}
        pending = self.root.resamples * self.root.starts - sum(counts.values())
        return counts | {"pending": pending}


Function = TypeVar("Function", bound=Callable[..., Any])


def remembered(function: Function) -> Function:
    """Work it out once for each view of a run. Callers must not change what it gives."""

    @wraps(function)
    def once(run: Stored, *arguments: Any) -> Any:
        known = vars(run).setdefault("_remembered", {})
        key = (function.__name__, *arguments)
        if key not in known:
            known[key] = function(run, *arguments)
        return known[key]

    return once  # type: ignore[return-value]
