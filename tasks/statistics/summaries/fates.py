"""What became of each reference cluster in a fit."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, ratio
from jostle.tasks.statistics.marks import DISSOLVED, FATES, RECOVERED
from jostle.tasks.statistics.summaries.recurrence import best_jaccard
from jostle.tasks.statistics.tally import Compared, Tally, Totals

NO_FATE = -1


def fates(tables: Floats) -> Ints:
    """Overlap tables -> (fit, cluster): the place in FATES of the first fate that holds."""
    best = best_jaccard(tables)
    cells = tables[:, 1:, 1:]
    size = tables[:, 1:].sum(axis=2, keepdims=True)
    # A cluster with 3/4 in a column has over half in it, so another one makes two.
    crowded = (2 * cells > size).sum(axis=1, keepdims=True) >= 2
    merged = ((4 * cells >= 3 * size) & crowded).any(axis=2)
    inside = 2 * cells > tables[:, :, 1:].sum(axis=1, keepdims=True)
    split = (inside.sum(axis=2) >= 2) & (4 * (cells * inside).sum(axis=2) >= 3 * size[..., 0])
    holds = [np.isnan(best), best > RECOVERED, merged, split, best <= DISSOLVED]
    return np.select(holds, [NO_FATE, 0, 1, 2, 3], default=4)


def block(fits: Compared, tally: Tally) -> None:
    tally.keep("fate", np.where(fits.usable[:, None], fates(fits.whole), NO_FATE))


def finish(cube: Totals) -> dict[str, Array]:
    counts = (cube.rows["fate"][cube.chosen][..., None] == np.arange(len(FATES))).sum(axis=0)
    return {"outcome": np.array(FATES), "fate_share": ratio(counts, counts.sum(1, keepdims=True))}
