"""How a fit ended, and which fits stand for their samples."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Mask

OK = "ok"
UNCONVERGED = "unconverged"
DEGENERATE = "degenerate"
FAILED = "failed"
STATUSES = (OK, UNCONVERGED, DEGENERATE, FAILED)
COLLAPSED = "a covariance collapsed"
SUSPECT = "a component became tiny or nearly flat"
LATENT = "latent"  # The family of latent classes, beside the covariance families of mixtures.
SAME_SOLUTION = 0.98  # Fits whose matched agreement is at least this are one solution.


def has_objective(objective: Floats) -> bool:
    """Whether starts can be ranked at all."""
    return bool(np.isfinite(objective).any())


def ranking(status: Array, objective: Floats) -> Ints:
    """(..., start) -> the starts from best to worst. Ties go to the lowest start."""
    tier = (status == DEGENERATE) + 2 * (status == FAILED)
    return np.lexsort((np.where(np.isnan(objective), np.inf, -objective), tier), axis=-1)


def headline_fits(status: Array, objective: Floats, ranked: bool) -> Mask:
    """(sample, start): each sample's best start, or every start if they cannot be ranked."""
    if not ranked:
        return np.ones(status.shape, dtype=bool)
    return np.asarray(np.arange(status.shape[1]) == ranking(status, objective)[:, :1])


def best_known_fits(status: Array, objective: Floats, starts: int, margin: float) -> Mask:
    """(sample, start then challenger): the best start, until a challenger clearly beats it."""
    samples, best = np.arange(len(status)), ranking(status[:, :starts], objective[:, :starts])[:, 0]
    sound = np.isin(status, (OK, UNCONVERGED))
    for rival in range(starts, status.shape[1]):
        gains = objective[:, rival] > objective[samples, best] + margin
        best = np.where(sound[:, rival] & (gains | ~sound[samples, best]), rival, best)
    return np.asarray(np.arange(status.shape[1]) == best[:, None])


def agreement(first: Array, second: Array) -> float:
    """The share of cases that agree once the groups are paired. Noise is paired like a group."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and `show` never needs it.

    rows, columns = (each.astype(np.int64) - each.min() for each in (first, second))
    if max(rows.max(), columns.max()) > 255:
        rows, columns = (np.unique(each, return_inverse=True)[1] for each in (rows, columns))
    width = int(columns.max()) + 1
    table = np.bincount(rows * width + columns, minlength=(rows.max() + 1) * width).reshape(
        -1, width
    )
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(first))
