"""The best-known fits beside the best starts: what was missed, and what wobble would remain."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, Labels, Mask, known_mean, ratio
from jostle.tasks.statistics.overlap import encode, overlap, reference_codes
from jostle.tasks.statistics.summaries.recurrence import best_jaccard
from jostle.tasks.statistics.tally import Slab, Subject, Tally, Totals
from jostle.tasks.status import SAME_SOLUTION, agreement

_RECURRENCES = ("plain_recurrence", "best_recurrence", "known_recurrence")


def samples(subject: Subject, slab: Slab, tally: Tally) -> None:
    if subject.rivals is None:
        return
    starts, known = slab.labels[slab.best_start], slab.labels[slab.best_known]
    drawn, missed = slab.drawn[slab.best_start], np.zeros(len(starts), dtype=bool)
    for at in np.flatnonzero(np.flatnonzero(slab.best_start) != np.flatnonzero(slab.best_known)):
        missed[at] = agreement(starts[at], known[at]) < SAME_SOLUTION
    tally.lists["missed_sample"].append(missed)
    for name, partition, fits in zip(
        ("plain", "best"), subject.rivals, (starts, known), strict=False
    ):
        tally.lists[f"{name}_recurrence"].append(best_jaccard(_tables(partition, fits, drawn)))
    if subject.rivals:
        tally.lists["known_recurrence"].append(best_jaccard(_tables(subject.labels, known, drawn)))


def _tables(partition: Labels, labels: Labels, counted: Mask) -> Floats:
    clusters = np.unique(partition[partition >= 0])
    codes = reference_codes(partition, clusters)
    fits, behind = encode(labels)
    return overlap(codes, fits, (len(clusters) + 1, behind.shape[1]), counted)


def finish(cube: Totals) -> dict[str, Array]:
    if "missed_sample" not in cube.lists:
        return {}
    names = [name for name in _RECURRENCES if name in cube.lists]
    between = cube.sums["known_between_samples"].sum(), cube.known_ring.compared.sum()
    return {name: known_mean(cube.lists[name]) for name in names} | {
        "missed_sample": cube.lists["missed_sample"],
        "disagreement_best_known": ratio(*between),
    }
