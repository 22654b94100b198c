"""The features that are highest in each cluster, and how often they are so in the refits."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError, whole_number
from jostle.pipeline.new_data import joining
from jostle.pipeline.results.aligned import headline_fits
from jostle.pipeline.results.asked import keep_markers
from jostle.pipeline.results.contrasts import TELLING, difference
from jostle.pipeline.results.profiles import MOST_FITS
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.study.values import load_values
from jostle.storage.store import ORIGINAL, set_group
from jostle.storage.tables.reading import as_cohort, options_for
from jostle.tasks.arrays import (
    Floats,
    Ints,
    Mask,
    Values,
    as_dense,
    is_dense,
    known_mean,
    ratio,
    rows_of,
)

ON_A_CARD = 6
_CELLS_AT_ONCE = 5_000_000


@dataclass(frozen=True)
class Candidates:
    """The features among which markers are looked for. A level of a category is one."""

    names: list[str]
    values: Values  # (case, feature), dense or sparse.
    cases: Ints  # Which of the run's those are.
    are_own: bool = False  # Whether they are the features that were clustered.

    @classmethod
    def of(cls, run: Stored, data: Any, **options: Any) -> "Candidates":
        """From `data`; else from the genes behind an AnnData's embedding; else the run's own."""
        if data is None:
            return cls.genes(run) or cls.own(run)
        return cls._of_table(run, data, **options)

    @classmethod
    def genes(cls, run: Stored) -> "Candidates | None":
        """Those behind an AnnData's embedding, while its file is as it was."""
        location = str(run.root.table.location)
        is_of_cells = run.root.design.chosen.embedding and location.endswith(".h5ad")
        if is_of_cells and joining.unchanged_file(run, location):
            with suppress(InputError):  # It may have no genes.
                return cls._of_table(run, location)
        return None

    @classmethod
    def _of_table(cls, run: Stored, data: Any, **options: Any) -> "Candidates":
        table = joining.with_runs_ids(
            run, as_cohort(data, **options_for(data, {"matrix": "X"}) | options)
        )
        rows = joining.rows_of_cases(run, table)
        table.refuse_infinite()
        return cls(
            list(table.features), rows_of(table.numbers, rows[rows >= 0]), np.flatnonzero(rows >= 0)
        )

    @classmethod
    def own(cls, run: Stored) -> "Candidates":
        stored = run.evaluation(ORIGINAL)
        if "feature" not in stored:
            raise InputError("This run has no features; give a table of them (--table, table=).")
        values = load_values(run.store, set_group(ORIGINAL))
        names = list(map(str, stored["feature"]))
        if "level" in stored:
            owners = stored["level_feature"]
            codes = np.arange(len(owners)) - np.searchsorted(owners, owners)
            marks = np.where(np.isnan(values[:, owners]), np.nan, values[:, owners] == codes)
            amounts = np.delete(np.arange(len(names)), owners)
            levels = [
                f"{names[at]} = {level}" for at, level in zip(owners, stored["level"], strict=True)
            ]
            names = [*(names[at] for at in amounts), *levels]
            values = np.column_stack([values[:, amounts], marks])
        return cls(names, values, np.arange(values.shape[0]), are_own=True)

    @cached_property
    def _moments(self) -> tuple[Values | None, Values, Values]:
        """Which cells are known, unless all are; their values; and their squares."""
        if not is_dense(self.values):
            return None, self.values, self.values.power(2)
        known = ~np.isnan(self.values)
        centred = np.where(known, self.values - known_mean(self.values), 0)
        return None if known.all() else known.astype(float), centred, centred**2

    def differences(self, places: Ints, weights: Floats, clusters: int) -> Floats:
        """(cluster, feature): standardised, from all other cases."""
        places = np.where((places < 0) | (places > clusters), clusters, places)[self.cases]
        members = (places == np.arange(clusters + 1)[:, None]) * weights[self.cases].astype(float)
        known, values, squares = self._moments
        total = np.asarray(members @ values)
        n = members.sum(axis=1, keepdims=True) + 0 * total if known is None else members @ known
        return difference(n, total, np.asarray(members @ squares), False)[:clusters]


def markers(
    run: Stored, candidates: Candidates, most: int, with_refits: bool = True
) -> pd.DataFrame:
    whole_number("The number of markers", most, 1, 10**6)
    stored = run.evaluation(ORIGINAL)
    clusters = len(stored.clusters)
    if clusters < 2 and not (stored["reference"] < 0).any():
        raise InputError("With fewer than two clusters, nothing sets one apart.")

    def top(apart: Floats) -> Mask:
        order = np.argsort(-np.nan_to_num(apart, nan=-np.inf), axis=1, kind="stable")[:, :most]
        marks = np.zeros(apart.shape, dtype=bool)
        np.put_along_axis(marks, order, True, axis=1)
        return np.asarray(marks & (apart > 0))

    everyone = np.ones(len(stored["reference"]))
    apart = candidates.differences(stored.places(stored["reference"]), everyone, clusters)
    times = np.zeros(apart.shape)
    fits = 0
    for fit in islice(headline_fits(run), MOST_FITS if with_refits else 0):
        draws = run.store.read("fits", "draws", fit.sample)
        times += top(candidates.differences(fit.aligned(stored), draws, clusters))
        fits += 1
    cluster, feature = np.nonzero(top(apart))
    order = np.lexsort((-apart[cluster, feature], cluster))
    chosen = cluster[order], feature[order]
    return pd.DataFrame(
        {
            "cluster": stored.clusters[chosen[0]],
            "feature": np.array(candidates.names, dtype=object)[chosen[1]],
            "difference": apart[chosen],
            "frequency": ratio(times[chosen], fits),
        }
    )


def keep_for_report(run: Stored, candidates: Candidates) -> None:
    if not candidates.are_own:
        keep_markers(run, for_cards(run, candidates))


def for_cards(run: Stored, candidates: Candidates) -> pd.DataFrame:
    """Each cluster's "place" and "feature", with the number of its "cases" that are high in it."""
    stored = run.evaluation(ORIGINAL)
    places = stored.places(stored["reference"])
    values = candidates.values
    width = max(1, _CELLS_AT_ONCE // len(places) if is_dense(values) else values.shape[1])
    blocks = (values[:, at : at + width] for at in range(0, values.shape[1], width))
    asked = places, np.ones(len(places)), len(stored.clusters)
    apart = np.hstack([Candidates([], own, candidates.cases).differences(*asked) for own in blocks])
    rows = []
    for place, sizes in enumerate(np.nan_to_num(apart, nan=-np.inf)):
        top = np.argsort(-sizes, kind="stable")[: min(ON_A_CARD, (sizes >= TELLING).sum())]
        cells = as_dense(values[:, top])
        is_own = places[candidates.cases] == place
        halfway = (known_mean(cells[is_own]) + known_mean(cells[~is_own])) / 2
        high = (cells[is_own] > halfway).sum(axis=0)
        rows += [(place, candidates.names[at], n) for at, n in zip(top, high, strict=True)]
    return pd.DataFrame(rows, columns=["place", "feature", "cases"])


def marker_values(candidates: Candidates, table: pd.DataFrame, cases: Ints) -> Floats:
    """(case, marker) for some of the candidates' cases, in the order of the table of markers."""
    places = pd.Index(candidates.names).get_indexer(pd.Index(table["feature"]))
    values = rows_of(candidates.values, cases)[:, places]
    return as_dense(values)
