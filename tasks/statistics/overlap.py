"""Reference x fit overlap tables, from which nearly every statistic follows.

Here partitions are *codes*: 0 is noise and clusters count from 1. A fit's clusters are coded in
the order of their first cases, so nothing computed from codes depends on the fit's numbering.
A failed fit is all noise.
"""

import numpy as np

from jostle.tasks.arrays import Floats, Ints, Labels, Mask
from jostle.tasks.compiled import kernel


def encode(labels: Labels) -> tuple[Labels, Ints]:
    """(fit, case) labels -> their codes, and (fit, code) the label behind each code."""
    ids = None
    if labels.max(initial=0) > 2 * labels.shape[1] + 64:  # Too sparse for a look-up table.
        ids = np.unique(labels[labels >= 0])
        labels = np.where(labels >= 0, np.searchsorted(ids, labels), -1)
    labels = np.require(labels, np.int32, ["C", "W"])
    size = int(labels.max(initial=0)) + 1
    codes = np.empty_like(labels)
    behind = np.full((len(labels), min(size, labels.shape[1]) + 1), -1, dtype=np.int64)
    width = _encode(labels, size, codes, behind)
    behind = behind[:, :width]
    return codes, behind if ids is None else np.where(behind >= 0, ids[behind], -1)


@kernel()
def _encode(labels: Labels, size: int, codes: Labels, behind: Ints) -> int:
    most = 0
    code_of = np.zeros(size, dtype=np.int32)
    for fit in range(labels.shape[0]):
        coded = 0
        for case in range(labels.shape[1]):
            label = labels[fit, case]
            if label < 0:
                codes[fit, case] = 0
                continue
            if code_of[label] == 0:
                coded += 1
                code_of[label] = coded
                behind[fit, coded] = label
            codes[fit, case] = code_of[label]
        for code in range(1, coded + 1):
            code_of[behind[fit, code]] = 0
        most = max(most, coded)
    return most + 1


def reference_codes(reference: Labels, clusters: Ints) -> Labels:
    """Reference labels -> 0 for noise, or 1 + the label's place among the sorted `clusters`."""
    return np.where(reference < 0, 0, np.searchsorted(clusters, reference) + 1).astype(np.int32)


def overlap(reference: Labels, codes: Labels, shape: tuple[int, int], counted: Mask) -> Floats:
    """(fit, reference code, fit code): how many of the `counted` (fit, case) have both."""
    tables = np.zeros((len(codes), *shape))
    _count(reference, codes, np.require(counted, requirements=["C", "W"]), tables)
    return tables


@kernel()
def _count(reference: Labels, codes: Labels, counted: Mask, tables: Floats) -> None:
    for fit in range(codes.shape[0]):
        table = tables[fit]
        for case in range(codes.shape[1]):
            table[reference[case], codes[fit, case]] += counted[fit, case]


@kernel()
def add_rows(total: Floats, rows: Floats, codes: Labels, counted: Mask) -> None:
    """For every fit that counts a case, add `rows[fit, code]` to `total[case]`."""
    for case in range(codes.shape[1]):
        for fit in range(codes.shape[0]):
            if counted[fit, case]:
                code = codes[fit, case]
                for column in range(total.shape[1]):
                    total[case, column] += rows[fit, code, column]
