"""The table's recurrence against that of null data sets, for each setting of a sweep."""

import numpy as np

from jostle.tasks.arrays import Floats, known_mean, known_sd, ratio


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
