"""The forecasts of a stored run. They follow from its summaries, so every store has them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.results import groups
from jostle.pipeline.results.stored import Stored, remembered
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import NO_LABEL, Floats, known_mean
from jostle.tasks.statistics import forecast
from jostle.tasks.statistics.marks import SURENESS, reaches


def has_forecast(run: Stored) -> bool:
    """Whether the samples leave out enough cases to say anything of new ones."""
    return run.whole.closeness <= forecast.CLOSEST


def judged_by(run: Stored) -> str:
    """The column of the table "clusters" that decides the words."""
    return "forecast" if has_forecast(run) else "recurrence"


def of_clusters(run: Stored, name: str) -> dict[str, Floats]:
    """Columns for the table "clusters" of a set whose cases were clustered."""
    shown = ~np.isnan(run.evaluation(name)["recurrence"])  # A page to share withholds some.
    columns = _of_clusters(run.whole, name)
    return {key: np.where(shown, values, np.nan) for key, values in columns.items()}


@remembered
def _of_clusters(run: Stored, name: str) -> dict[str, Floats]:
    stored = run.evaluation(name)
    measured = stored["out_of_bag"] if "out_of_bag" in stored else _out_of_bag(run, name)
    if not has_forecast(run):
        return {"out_of_bag": measured}
    table = run.evaluation(ORIGINAL)
    apart = groups.apart(run)
    known = forecast.Clusters(
        out_of_bag=np.where(
            np.isnan(measured), forecast.out_of_bag_from(stored["recurrence"]), measured
        ),
        band_low=stored["recurrence_band"][:, 0],
        size=table["size"],
        gap=apart.min(axis=1).clip(0) if len(apart) > 1 else np.zeros(len(apart), dtype=int),
        cases=len(table["reference"]),
        closeness=run.closeness,
        is_merged=run.root.merged is not None,
        has_noise=bool((table["reference"] < 0).any()),
        missed=np.mean(table.get("missed_sample", 0)) if run.root.search_mode == "adopt" else 0,
    )
    expected = forecast.of_clusters(known)
    error = np.fmax(stored.get("out_of_bag_error", np.nan), stored["recurrence_error"])
    lowered = forecast.of_clusters(replace(known, out_of_bag=known.out_of_bag - error))
    return {
        "out_of_bag": measured,
        "forecast": expected,
        "forecast_low": forecast.lower_bound(expected),
        "forecast_error": expected - lowered,
    }


def _out_of_bag(run: Stored, name: str) -> Floats:
    """From the cube, for a store whose summaries lack it."""
    stored = run.evaluation(name)
    if name != ORIGINAL:
        return np.full(len(stored.clusters), np.nan)
    # These compile kernels, which other stores never need in order to be read.
    from jostle.tasks.statistics.overlap import encode, overlap
    from jostle.tasks.statistics.summaries.recurrence import best_jaccard

    scores = []
    for rows in run.cube.blocks():
        samples, starts = np.nonzero(run.headline[rows])
        labels = run.cube.labels(rows)[samples, starts]
        failed = ~run.counted_fits[rows][samples, starts, None]
        undrawn = ~run.cube.drawn(rows)[samples] & ((labels != NO_LABEL) | failed)
        codes, behind = encode(labels)
        shape = len(stored.clusters) + 1, behind.shape[1]
        scores.append(best_jaccard(overlap(stored.codes, codes, shape, undrawn)))
    every = np.concatenate(scores)
    is_scored = ~np.isnan(every[run.counted_fits[run.headline]]).all(axis=0)
    return np.where(is_scored, known_mean(every), np.nan)


def of_cases(run: Stored, own_support: Floats) -> dict[str, Any]:
    """Columns for a table of cases. Noise has neither, and nor has a run without a forecast."""
    chance = np.full(len(own_support), np.nan)
    if has_forecast(run):
        chance = forecast.of_cases(own_support, run.whole.closeness)
    codes = np.select([reaches(chance, mark) for mark in SURENESS.values()], range(3), -1)
    words = pd.array(list(SURENESS), dtype="string").take(codes, allow_fill=True)
    return {"forecast": chance, "sureness": words}
