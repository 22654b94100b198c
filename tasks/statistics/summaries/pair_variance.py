"""The all-pairs components. Their sums come from a pass of their own, in `variance.all_pairs`."""

import numpy as np

from jostle.tasks.arrays import Array
from jostle.tasks.statistics.tally import Totals
from jostle.tasks.statistics.variance.all_pairs import summarise_pairs


def finish(cube: Totals) -> dict[str, Array]:
    kept = {"best_of": np.arange(cube.ring.ranking.shape[1]) + 1} if cube.ring.ranked else {}
    return kept | summarise_pairs(cube.ring, cube.sums, cube.subject.sizes)
