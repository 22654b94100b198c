"""Whether a column is a function of the features, and so bound to differ between the clusters."""

import numpy as np
from scipy.stats import rankdata

from jostle.tasks.arrays import Floats, Mask, known_mean, ratio
from jostle.tasks.ties import FEW_VALUES

EXPLAINED = 0.995
"""The share of its variance from which a column is a function. Rounding takes the rest."""
FEWEST_CASES = 20
CASES_PER_FEATURE = 3
MOST_CUT = 200
NARROW = 0.1
"""In sd. A cut through a feature leaves no wider gap; a real group's label may."""


def derived_columns(columns: Floats, features: Floats) -> Mask:
    """Those that rise or fall with one feature, cut it into bands, or are sums or products."""
    derived = np.array([_is_function(column, features) for column in columns.T], dtype=bool)
    if features.shape[1] <= MOST_CUT:  # A feature may be made of several of the columns, too.
        amounts = np.array([not _is_discrete(column) for column in columns.T], dtype=bool)
        for feature in (each for each in features.T if not _is_discrete(each)):
            derived[amounts] |= _terms(feature, columns[:, amounts])
    return derived


def _is_discrete(column: Floats) -> bool:
    return len(np.unique(column[~np.isnan(column)])) <= FEW_VALUES


def _is_function(column: Floats, features: Floats) -> bool:
    known = ~np.isnan(column)
    column = column[known]
    features = features[known]
    if len(column) < FEWEST_CASES or not np.ptp(column):
        return False
    if _is_discrete(column):
        is_cut = any(_is_cut(column, feature) for feature in features.T[:MOST_CUT])
        # The sum of a few answers takes a few values, and is exact.
        return is_cut or bool(_terms(column, features, 1 - 1e-9).any())
    ranks = rankdata(features, axis=0, nan_policy="omit")
    own = np.where(np.isnan(ranks), np.nan, rankdata(column)[:, None])
    own, ranks = (each - known_mean(each) for each in (own, ranks))
    shared = ratio(known_mean(own * ranks) ** 2, known_mean(own**2) * known_mean(ranks**2), 0)
    is_measured = (~np.isnan(ranks)).sum(axis=0) >= FEWEST_CASES
    return bool((is_measured & (shared >= EXPLAINED)).any() or _terms(column, features).any())


def _is_cut(column: Floats, feature: Floats) -> bool:
    """Whether each value of the column is one stretch of the feature, and the stretches touch."""
    known = ~np.isnan(feature)
    order = np.argsort(feature[known], kind="stable")
    values = feature[known][order]
    bands = column[known][order]
    ends = np.flatnonzero(np.diff(bands))
    if len(values) < FEWEST_CASES or not 0 < len(ends) == len(np.unique(bands)) - 1:
        return False
    gaps = np.diff(values)
    if not gaps[ends].all():
        return False
    return bool((gaps[ends] <= max(1.5 * np.median(gaps[gaps > 0]), NARROW * values.std())).all())


def _terms(target: Floats, terms: Floats, least: float = EXPLAINED) -> Mask:
    """Those of which the target is a weighted sum, or a product of powers. None if it is not."""
    used = np.zeros(terms.shape[1], dtype=bool)
    whole = ~np.isnan(target + terms.sum(axis=1))
    y = target[whole]
    X = terms[whole]
    # Rows that repeat, as a subject's do, give no more room to tell a function from chance.
    distinct = len(np.unique(X @ np.sqrt(np.arange(2, len(used) + 2))))
    if not len(used) or len(y) < FEWEST_CASES or distinct < CASES_PER_FEATURE * len(used):
        return used
    forms = [(y, X)]
    if y.min() > 0:
        forms.append((np.log(y), np.log(np.where(X.min(axis=0) > 0, X, 1))))
    for y, X in forms:
        y = y - y.mean()
        X = ratio(X - X.mean(axis=0), X.std(axis=0), 0)
        weights = np.linalg.lstsq(X, y)[0]
        if y.any() and ((y - X @ weights) ** 2).sum() <= (1 - least) * (y**2).sum():
            used |= np.abs(weights) > 0.05 * y.std()
    return used
