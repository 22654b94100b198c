"""The analyst's choices, as tables: which clusters survive each, and which need which feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Group, Stored, remembered
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Mask, known_mean
from jostle.tasks.statistics.marks import RECOVERED, reaches

CHOICES = "choices"
"""The name of the stage, and of its group."""
UNCHANGED = ""
"""The name of the control: the best fit of a study whose own reference need not be that."""


@dataclass(frozen=True)
class Tried:
    """An alternative, as a store lists it."""

    name: str
    key: str
    asked: bool
    message: str
    left_out: tuple[int, ...]

    @staticmethod
    def as_variables(tried: Sequence["Tried"]) -> dict[str, Any]:
        sizes = [len(each.left_out) for each in tried]
        return {
            "choice": np.array([each.name for each in tried], dtype=object),
            "key": np.array([each.key for each in tried], dtype=object),
            "asked": [each.asked for each in tried],
            "message": np.array([each.message for each in tried], dtype=object),
            "omitted": np.array([at for each in tried for at in each.left_out], dtype=np.int32),
            "omitted_by": np.repeat(np.arange(len(tried)), sizes),
        }


@remembered
def choices_of(run: Stored) -> Group | None:
    """None until they have been tried."""
    return Group(run.store, CHOICES) if CHOICES in run.root.stages else None


def tried_in(run: Stored) -> list[Tried]:
    stored = choices_of(run)
    if stored is None:
        return []
    rows = zip(*(stored[n].tolist() for n in ("choice", "key", "asked", "message")), strict=True)
    return [
        Tried(*row, left_out=tuple(stored["omitted"][stored["omitted_by"] == at].tolist()))  # type: ignore[misc]
        for at, row in enumerate(rows)
    ]


def counted(stored: Group) -> Mask:
    """The choices that change something, and could be fitted."""
    return np.asarray((stored["choice"] != UNCHANGED) & (stored["message"] == ""))


@remembered
def sensitivity(run: Stored) -> pd.DataFrame | None:
    stored = choices_of(run)
    if stored is None:
        return None
    own = run.evaluation(ORIGINAL)
    band = run.whole.evaluation(ORIGINAL)["recurrence_band"][:, 0]
    survives = reaches(stored["jaccard"], np.fmin(RECOVERED, band))
    # No choice is to blame for a cluster that the best fit lacks with nothing changed.
    control = (stored["choice"] == UNCHANGED) & (stored["message"] == "")
    unjudged = ~survives[control].all(axis=0)
    rows = counted(stored)
    choices, clusters = int(rows.sum()), len(own.clusters)
    partner = stored["partner"][rows].ravel()
    fate = stored["fate"][rows].ravel()
    table = pd.DataFrame(
        {
            "choice": np.repeat(stored["choice"][rows], clusters),
            "cluster": np.tile(own.clusters, choices),
            "jaccard": stored["jaccard"][rows].ravel(),
            "survives": pd.arrays.BooleanArray(survives[rows].ravel(), np.tile(unjudged, choices)),
            "fate": fate,
            "partner": pd.Series(own.clusters[partner]).convert_dtypes().where(partner >= 0),
            "disagreement": np.repeat(stored["disagreement"][rows], clusters),
        }
    )
    shown = run.whole.evaluation(ORIGINAL)["size"] >= run.fewest_shown
    return table[np.tile(shown, choices)]


def dependence(run: Stored) -> pd.DataFrame | None:
    """A row for each feature that was left out, alone or in a block, and each cluster."""
    stored = choices_of(run)
    table = sensitivity(run)
    if stored is None or table is None or not len(stored["omitted"]):
        return None
    features = run.evaluation(ORIGINAL)["feature"][stored["omitted"]]
    omissions = pd.DataFrame(
        {"feature": features, "choice": stored["choice"][stored["omitted_by"]]}
    )
    rows = omissions.merge(table, on="choice")
    return rows[["feature", "choice", "cluster", "jaccard"]].assign(depends=~rows["survives"])


def disagreements(run: Stored) -> dict[str, float]:
    """The share of the pairs of cases in dispute between two starts, samples and choices."""
    overall = tables.overall(run, ORIGINAL).iloc[0]
    best = overall.disagreement_best_known
    shares = {
        "starts": 2 * overall.algorithmic,
        "samples": 2 * overall.total if np.isnan(best) else best,
    }
    stored = choices_of(run)
    if stored is not None:
        shares["choices"] = float(known_mean(stored["disagreement"][counted(stored)]))
    return {name: share for name, share in shares.items() if not np.isnan(share)}
