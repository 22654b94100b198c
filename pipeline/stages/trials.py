"""A whole study reduced to one number, its size-weighted mean recurrence, with no cube kept."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jostle.tasks import status
from jostle.tasks.arrays import NO_LABEL, Array, Floats, Labels, Values, known_mean, ratio
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.reference import best_start, needs_more_starts, number_by_size
from jostle.tasks.fitting.refit import Fit, Fitter
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.statistics.overlap import encode, overlap
from jostle.tasks.statistics.summaries.recurrence import best_jaccard, monte_carlo_error


class Refits(NamedTuple):
    """The starts of one sample."""

    status: Array
    objective: Floats
    best_jaccard: Floats


def fit_reference(fit_sample: Fitter, recipe: Recipe, values: Values, starts: int) -> Fit:
    """The best start on all cases, with its clusters numbered by size."""
    whole = Sample.whole(values)
    fits = fit_sample(recipe, whole, [values], REFERENCE, [0])
    if starts > 1 and needs_more_starts(fits[0]):
        fits += fit_sample(recipe, whole, [values], REFERENCE, range(1, starts))
    best = fits[best_start(fits)]
    return replace(best, labels=number_by_size(best.labels)) if best.labels else best


def score_refits(fits: list[Fit], sample: Sample, reference: Labels) -> Refits:
    none = np.full(len(reference), NO_LABEL, dtype=np.int32)
    codes, behind = encode(np.stack([fit.labels[0] if fit.labels else none for fit in fits]))
    drawn = np.broadcast_to(sample.draws > 0, codes.shape)
    tables = overlap(reference + 1, codes, (reference.max() + 2, behind.shape[1]), drawn)
    words, objective = zip(*((fit.status, fit.objective) for fit in fits), strict=True)
    return Refits(np.array(words), np.array(objective), best_jaccard(tables))


def finish_trial(reference: Fit, *blocks: list[Refits]) -> dict[str, Any]:
    """The trial's entry in each variable of the sweep."""
    outcome: dict[str, Any] = dict.fromkeys(
        ["recurrence", "recurrence_error", "lowest_recurrence"], np.nan
    )
    if not reference.labels:
        return outcome | {"n_clusters": 0, "fit_counts": 0, "message": reference.message}
    samples = [each for block in blocks for each in block]
    words, objective, best = (np.stack(part) for part in zip(*samples, strict=True))
    counts = [(words == word).sum() for word in status.STATUSES]
    outcome |= {"n_clusters": best.shape[2], "fit_counts": counts, "message": ""}
    if not best.shape[2]:
        return outcome | {"recurrence": 0.0}
    headline = status.headline_fits(words, objective, status.has_objective(objective))
    sizes = np.bincount(reference.labels[0] + 1)[1:]

    def weighted(values: Floats) -> Floats:
        return ratio(np.nansum(values * sizes, axis=-1), (~np.isnan(values) * sizes).sum(axis=-1))

    recurrence = known_mean(best[headline])
    return outcome | {
        "recurrence": weighted(recurrence),
        "recurrence_error": monte_carlo_error(weighted(best)[..., None], headline)[0],
        "lowest_recurrence": np.fmin.reduce(recurrence),
    }


def p_value(observed: Floats, null: Floats) -> Floats:
    """(setting,), (setting, data set) -> (1 + nulls at least as high) / (1 + nulls)."""
    counted = (~np.isnan(null)).sum(axis=1)
    p = (1 + (null >= observed[:, None]).sum(axis=1)) / (1 + counted)
    return np.where(np.isnan(observed) | (counted == 0), np.nan, p)
