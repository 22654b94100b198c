"""A whole study reduced to one number, its size-weighted mean recurrence, with no cube kept."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jostle.tasks import status
from jostle.tasks.arrays import NO_LABEL, Array, Floats, Ints, Labels, Mask, known_mean, ratio
from jostle.tasks.fitting.challenge import Challenger, challenge
from jostle.tasks.fitting.findings import conclude
from jostle.tasks.fitting.recipe import REFERENCE
from jostle.tasks.fitting.reference import fit_reference, number_by_size
from jostle.tasks.fitting.refit import Fit
from jostle.tasks.fitting.search import Ground, search
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.statistics.overlap import encode, overlap
from jostle.tasks.statistics.summaries.recurrence import best_jaccard, monte_carlo_error

_UNKNOWN: dict[str, Any] = dict.fromkeys(
    ["recurrence", "recurrence_error", "lowest_recurrence"], np.nan
)


class Refits(NamedTuple):
    """The starts of one sample."""

    status: Array
    objective: Floats
    best_jaccard: Floats


class TrialReference(NamedTuple):
    reference: Fit
    challengers: list[Challenger]
    margin: float = 0.0


def reference_of(ground: Ground, starts: int, adopts: bool) -> TrialReference:
    """A trial finds its reference as the study does, or it could not be set beside it."""
    plain, models = (
        fit_reference(ground.fit, ground.recipe, ground.values, starts),
        ground.recipe.traits.models,
    )
    if not (adopts and plain.labels):
        return TrialReference(plain, [])
    candidates = search(
        lambda steps: [step(ground) for step in steps], models, starts, plain.labels[0]
    )
    if (findings := conclude(candidates, models[0], plain, selects=False, adopt=True)) is None:
        return TrialReference(plain, [])
    if findings.better:
        whole, best = Sample.whole(ground.values), [findings.challenger(0, exact=True)]
        (fit,) = challenge(best, ground.recipe, whole, [ground.values], REFERENCE, [0])
        plain = replace(fit, labels=number_by_size(fit.labels)) if fit.labels else plain
    return TrialReference(
        plain, list(map(findings.challenger, findings.challengers)), findings.margin
    )


def score_refits(fits: list[Fit], sample: Sample, reference: Labels) -> Refits:
    none = np.full(len(reference), NO_LABEL, dtype=np.int32)
    codes, behind = encode(np.stack([fit.labels[0] if fit.labels else none for fit in fits]))
    drawn = np.broadcast_to(sample.draws > 0, codes.shape)
    tables = overlap(reference + 1, codes, (reference.max() + 2, behind.shape[1]), drawn)
    words, objective = zip(*((fit.status, fit.objective) for fit in fits), strict=True)
    return Refits(np.array(words), np.array(objective), best_jaccard(tables))


def finish_trial(own: TrialReference, starts: int, *blocks: list[Refits]) -> dict[str, Any]:
    """The trial's entry in each variable of the sweep."""
    if not (reference := own.reference).labels:
        return failed_trial(reference.message)
    samples = [each for block in blocks for each in block]
    words, objective, best = (np.stack(part) for part in zip(*samples, strict=True))
    headline = status.headline_fits(words, objective, status.has_objective(objective))
    if own.challengers:
        headline = status.best_known_fits(words, objective, starts, own.margin)
    return outcome(words[:, :starts], best, headline, np.bincount(reference.labels[0] + 1)[1:])


def failed_trial(message: str) -> dict[str, Any]:
    return _UNKNOWN | {"n_clusters": 0, "fit_counts": 0, "message": message}


def outcome(words: Array, best: Floats, headline: Mask, sizes: Ints) -> dict[str, Any]:
    """From the starts' statuses, and every fit's (sample, start, cluster) best Jaccard index."""
    counts = [(words == word).sum() for word in status.STATUSES]
    known = {"n_clusters": len(sizes), "fit_counts": counts, "message": ""}
    if not len(sizes):
        return _UNKNOWN | known | {"recurrence": 0.0}

    def weighted(values: Floats) -> Floats:
        return ratio(np.nansum(values * sizes, axis=-1), (~np.isnan(values) * sizes).sum(axis=-1))

    recurrence = known_mean(best[headline])
    return known | {
        "recurrence": weighted(recurrence),
        "recurrence_error": monte_carlo_error(weighted(best)[..., None], headline)[0],
        "lowest_recurrence": np.fmin.reduce(recurrence),
    }
