"""P-values: of recurrence against null data sets, and of a column's association with clusters."""

import numpy as np

from jostle.tasks.arrays import Floats, Ints, known_mean, known_sd, ratio


def p_value(recurrence: Floats) -> Floats:
    """(setting, data set), with the table first -> (1 + nulls at least as high) / (1 + nulls)."""
    return _rank(recurrence[:, 0], recurrence[:, 1:])


def p_adjusted(recurrence: Floats) -> Floats:
    """The same for each setting's z-score, against the largest z-score of each null data set.

    The table counts in each mean and deviation as a null data set does, which keeps them alike.
    """
    by_set = recurrence.T
    z = ratio(by_set - known_mean(by_set), known_sd(by_set).round(12), otherwise=0)
    z[np.isnan(by_set)] = np.nan
    largest = np.broadcast_to(np.fmax.reduce(z[1:], axis=1), recurrence[:, 1:].shape)
    return np.maximum(_rank(z[0], largest), p_value(recurrence))


def _rank(observed: Floats, null: Floats) -> Floats:
    counted = (~np.isnan(null)).sum(axis=1)
    p = (1 + (null >= observed[:, None]).sum(axis=1)) / (1 + counted)
    return np.where(np.isnan(observed) | (counted == 0), np.nan, p)


def association_among_subjects(
    values: Floats, places: Ints, subjects: Ints, counted: bool
) -> float:
    """A score test of levels or ranks against clusters, in which subjects are independent.

    Each subject gives the sum of its rows' scores, and Hotelling's test asks whether their mean is
    0. It is NaN if there are too few subjects.
    """
    from scipy import sparse, stats  # Slow to import, and `show` never needs them.

    def contrasts(codes: Floats | Ints) -> Floats:
        levels = (codes[:, None] == np.unique(codes)[1:]).astype(float)
        return np.asarray(levels - levels.mean(axis=0))

    column = contrasts(values) if counted else stats.zscore(stats.rankdata(values))[:, None]
    units = np.unique(subjects, return_inverse=True)[1]
    members = sparse.csr_matrix((np.ones(len(units)), (units, np.arange(len(units)))))
    scores = np.hstack([members @ (column * each[:, None]) for each in contrasts(places).T])
    ones = np.ones(len(scores))
    weights, _, rank, _ = np.linalg.lstsq(scores, ones, rcond=1e-9)
    if not 0 < rank < len(scores):
        return np.nan
    explained = ones @ scores @ weights / len(scores)
    return float(stats.beta.sf(explained, rank / 2, (len(scores) - rank) / 2))
