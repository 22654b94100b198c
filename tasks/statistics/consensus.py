"""The case x case co-association matrix of chosen cases, and the partition that it suggests."""

from collections.abc import Iterable

import numpy as np
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage

from jostle.tasks.arrays import NOISE, Array, Floats, Ints, Labels, Mask, ratio
from jostle.tasks.compiled import kernel

MAX_CASES = 20_000
BINS = 100


def matrix_rows(labels: Labels, rows: range) -> tuple[Array, Floats]:
    """Some rows of the matrix, from (fit, case) labels that are negative where not counted.

    Also gives how many pairs in them are ambiguous, strictly between 0.1 and 0.9, and how many
    any fit counted; and then how many lie in each hundredth, which includes its upper end. The
    diagonal is in none.
    """
    matrix, tally = np.empty((len(rows), labels.shape[1]), dtype=np.float32), np.zeros(2 + BINS)
    _fill(np.require(labels, np.int32, ["C", "W"]), rows.start, matrix, tally)
    return matrix, tally


@kernel()
def _fill(labels: Labels, first: int, matrix: Array, tally: Floats) -> None:
    """Each loop over the cases but the last is simple enough to become vector code."""
    cases = labels.shape[1]
    bins, in_bin = np.empty(cases, np.uint32), np.zeros(BINS, np.int64)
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
        together[first + row] = counted[first + row] = 0
        ambiguous = known = 0
        for case in range(cases):
            tenfold = 10 * together[case]
            ambiguous += (counted[case] < tenfold) & (tenfold < 9 * counted[case])
            known += counted[case] > 0
            bins[case] = np.int32(max(0, BINS * together[case] - 0.5) / max(1, counted[case]))
        for case in range(cases):
            in_bin[bins[case]] += 1
        in_bin[0] -= 1  # The diagonal.
        tally[0] += ambiguous
        tally[1] += known
    for at in range(BINS):
        tally[2 + at] = in_bin[at]


def consensus_partition(
    rows: Iterable[Array], clustered: Mask, clusters: int
) -> tuple[Labels, Ints]:
    """Average linkage on 1 - co-association, cut into at most `clusters`; and its order.

    Cases that are not `clustered` stay noise, and a pair that no fit counted is taken as apart.
    """
    partition = np.where(clustered, 0, NOISE).astype(np.int32)
    size = int(clustered.sum())
    if size < 2:
        return partition, np.argsort(~clustered, kind="stable")
    distances, filled = np.empty(size * (size - 1) // 2), 0
    for case, row in enumerate(rows):
        if clustered[case]:
            later = row[case + 1 :][clustered[case + 1 :]]
            distances[filled : filled + len(later)] = later
            filled += len(later)
    np.subtract(1, np.fmax(distances, 0, out=distances), out=distances)
    tree = linkage(distances, "average")
    partition[clustered] = fcluster(tree, max(clusters, 1), "maxclust")
    return partition, np.r_[
        np.flatnonzero(clustered)[leaves_list(tree)], np.flatnonzero(~clustered)
    ]


def item_consensus(matrix: Array, rows: range, partition: Labels) -> Floats:
    """Some rows of the matrix -> (row, class): their mean over the class's other cases."""
    members = 1.0 * (partition[:, None] == np.arange(partition.max() + 1))
    others = np.fmax(matrix, 0, dtype=np.float64)
    others[np.arange(len(rows)), rows] = 0
    return ratio(others @ members, members.sum(axis=0) - members[rows])
