"""Recurrence and the components again, among the cases of each batch alone."""

import numpy as np

from jostle.tasks.arrays import Array, known_mean, ratio
from jostle.tasks.statistics.overlap import overlap
from jostle.tasks.statistics.summaries.recurrence import best_jaccard
from jostle.tasks.statistics.tally import Compared, Tally, Totals


def block(fits: Compared, tally: Tally) -> None:
    if batch := fits.subject.asked.batch:
        levels, (_, height, width) = len(batch.names), fits.whole.shape
        rows = (batch.codes * height + fits.subject.codes).astype(np.int32)
        codes, drawn = fits.codes[fits.headline], fits.drawn[fits.headline]
        tables = overlap(rows, codes, (levels * height, width), drawn)
        best = best_jaccard(tables.reshape(len(codes), levels, height, width))
        tally.add("batch_jaccard", np.stack([np.nansum(best, 0), (~np.isnan(best)).sum(0)]))


def finish(cube: Totals) -> dict[str, Array]:
    if not (batch := cube.subject.asked.batch):
        return {}
    members = [batch.codes == level for level in range(len(batch.names))]
    codes, height = cube.subject.codes, len(cube.subject.clusters) + 1
    return {
        "batch": np.array(batch.names, dtype=object),
        "batch_cases": np.bincount(batch.codes),
        "batch_size": np.array(
            [np.bincount(codes[each], minlength=height)[1:] for each in members]
        ),
        "batch_recurrence": ratio(*cube.sums["batch_jaccard"]),
        "batch_variance": np.array([known_mean(cube.done["case_variance"][m]) for m in members]),
        "batch_total": np.array([known_mean(cube.done["case_total"][m]) for m in members]),
    }
