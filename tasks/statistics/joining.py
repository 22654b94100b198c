"""Join a fit's clusters by the groups of a merged reference."""

import numpy as np

from jostle.tasks.arrays import Labels, Mask
from jostle.tasks.statistics.overlap import encode, overlap


def joined(labels: Labels, reference: Labels, drawn: Mask, groups: int) -> Labels:
    """One fit's labels, with each cluster numbered as the group that has most of its drawn cases.

    `reference` has the group of each of the table's cases, from 0 to `groups` - 1, or -1 for noise.
    `labels` may go on with other cases, which have no say. Labels below 0 are left as they are.

    A cluster without drawn cases goes by its undrawn ones, and a tie goes to the lower number. A
    cluster with more of the reference's noise than of any group is no part of one: it stays a
    cluster of its own, with a number after the groups'. So does one with no case of the table.
    """
    codes, behind = encode(labels[None])
    of_table = codes[:, : len(reference)]
    rows = (reference + 1).astype(np.int32)
    shape = groups + 1, behind.shape[1]
    seen = overlap(rows, of_table, shape, drawn[None])[0]
    unseen = overlap(rows, of_table, shape, ~drawn[None])[0]
    votes = np.where(seen.any(axis=0), seen, unseen)
    numbers = votes[1:].argmax(axis=0).astype(np.int32)
    alone = votes[1:].max(axis=0) < np.maximum(votes[0], 1)
    alone[0] = False  # That is the code of the fit's own noise.
    numbers[alone] = groups + np.arange(alone.sum())
    return np.where(labels < 0, labels, numbers[codes[0]])
