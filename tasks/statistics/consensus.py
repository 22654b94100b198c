"""The case x case co-association matrix of chosen cases, and the partition that it suggests."""

from collections.abc import Iterable

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from jostle.tasks.arrays import NOISE, Array, Floats, Labels, Mask
from jostle.tasks.compiled import kernel

MAX_CASES = 20_000


def matrix_rows(labels: Labels, rows: range) -> tuple[Array, Floats]:
    """Some rows of the matrix, from (fit, case) labels that are negative where not counted.

    Also gives how many pairs in them are ambiguous, strictly between 0.1 and 0.9, and how many
    any fit counted. The diagonal is in neither.
    """
    matrix, tally = np.empty((len(rows), labels.shape[1]), dtype=np.float32), np.zeros(2)
    _fill(np.require(labels, np.int32, ["C", "W"]), rows.start, matrix, tally)
    return matrix, tally


@kernel()
def _fill(labels: Labels, first: int, matrix: Array, tally: Floats) -> None:
    cases = labels.shape[1]
    for row in range(len(matrix)):
        together, counted = np.zeros(cases, dtype=np.int32), np.zeros(cases, dtype=np.int32)
        for fit in range(len(labels)):
            own = labels[fit, first + row]
            if own >= 0:
                for case in range(cases):
                    together[case] += labels[fit, case] == own
                    counted[case] += labels[fit, case] >= 0
        for case in range(cases):
            matrix[row, case] = together[case] / counted[case]
            if counted[case] > 0 and case != first + row:
                tally[0] += counted[case] < 10 * together[case] < 9 * counted[case]
                tally[1] += 1


def consensus_partition(rows: Iterable[Array], clustered: Mask, clusters: int) -> Labels:
    """Average linkage on 1 - co-association, cut into at most `clusters`.

    Cases that are not `clustered` stay noise, and a pair that no fit counted is taken as apart.
    """
    partition = np.where(clustered, 0, NOISE).astype(np.int32)
    size = int(clustered.sum())
    if size < 2:
        return partition
    distances, filled = np.empty(size * (size - 1) // 2), 0
    for case, row in enumerate(rows):
        if clustered[case]:
            later = row[case + 1 :][clustered[case + 1 :]]
            distances[filled : filled + len(later)] = 1 - np.nan_to_num(later)
            filled += len(later)
    partition[clustered] = fcluster(linkage(distances, "average"), max(clusters, 1), "maxclust")
    return partition
