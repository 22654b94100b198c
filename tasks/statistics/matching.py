"""Match each fit's clusters one to one with the reference's, and compare them."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from jostle.tasks import arrays
from jostle.tasks.arrays import Array, Floats, Ints, Labels, Mask
from jostle.tasks.statistics.jaccard import jaccard


def by_first_case(reference: Labels) -> Ints:
    """Reference codes -> the places of the clusters that occur, in the order of first cases."""
    codes, first = np.unique(reference, return_index=True)
    return np.asarray(codes[codes > 0][np.argsort(first[codes > 0])] - 1)


def match(tables: Floats, order: Ints) -> Ints:
    """(fit, cluster): the code of each reference cluster's match, or 0 if it has none.

    Clusters that share no case are never a match. The solver sees rows in `order`, so that
    the reference's numbering cannot decide a tie.
    """
    shared = tables[:, 1:, 1:][:, order]
    # Scaled so that no total of Jaccard indexes outweighs one case of overlap.
    gain = shared + jaccard(tables)[:, order] / (len(order) + 1)
    widths = np.count_nonzero(tables[:, :, 1:].sum(axis=1), axis=1)
    matches = np.zeros((len(tables), tables.shape[1] - 1), dtype=np.int64)
    for fit, width in enumerate(widths):
        rows, columns = linear_sum_assignment(gain[fit, :, :width], maximize=True)
        matches[fit, order[rows]] = columns + 1
    return np.where(at_match(tables[:, 1:], matches) > 0, matches, 0)


def at_match(values: Floats, matches: Ints) -> Floats:
    """(fit, cluster, code) -> (fit, cluster), 0 where there is no match."""
    return np.take_along_axis(values, matches[..., None], axis=2)[..., 0] * (matches > 0)


def matched_agreement(tables: Floats, matches: Ints) -> Floats:
    """(fit,): the share of cases in matched clusters, or noise in both."""
    agreeing = at_match(tables[:, 1:], matches).sum(axis=1) + tables[:, 0, 0]
    return np.asarray(agreeing / tables.sum(axis=(1, 2)))


def matched_jaccard(tables: Floats, matches: Ints) -> Floats:
    """(fit, cluster): 0 without a match, NaN for a cluster with no case in this set."""
    values = at_match(np.pad(jaccard(tables), ((0, 0), (0, 0), (1, 0))), matches)
    return np.where(tables[:, 1:].sum(axis=2) > 0, values, np.nan)


def matched_sizes(tables: Floats, matches: Ints) -> Floats:
    """(fit, cluster): the number of cases in each match."""
    return np.where(matches > 0, np.take_along_axis(tables.sum(axis=1), matches, axis=1), 0)


def unmatched_clusters(tables: Floats, matches: Ints) -> Floats:
    """(fit,): how many of the fit's clusters match no reference cluster."""
    clusters = np.count_nonzero(tables[:, :, 1:].sum(axis=1), axis=1)
    return np.asarray(clusters - np.count_nonzero(matches, axis=1), dtype=np.float64)


def label_membership(matches: Ints, width: int) -> Floats:
    """(fit, code, cluster): 1 where the code is the cluster's match."""
    hit = (np.arange(width)[:, None] == matches[:, None, :]) & (matches[:, None, :] > 0)
    return np.ascontiguousarray(hit, dtype=np.float64)


def add_posteriors(total: Floats, posteriors: Array, components: Ints) -> None:
    """Add one fit's (case, component) to (case, cluster). A component of -1 is no match."""
    for cluster in np.flatnonzero(components >= 0):
        total[:, cluster] += posteriors[:, components[cluster]]


def describe(values: Floats, chosen: Mask) -> Floats:
    """(sample, start, item) -> (item, statistic): mean, sd, minimum and maximum of `chosen`."""
    picked = values[chosen]
    return np.column_stack(
        [arrays.known_mean(picked), arrays.known_sd(picked), arrays.known_quantiles(picked, (0, 1))]
    )
