"""How a fit ended, and which fits stand for their samples."""

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Mask

OK = "ok"
UNCONVERGED = "unconverged"
DEGENERATE = "degenerate"
FAILED = "failed"
STATUSES = (OK, UNCONVERGED, DEGENERATE, FAILED)
COLLAPSED = "a covariance collapsed"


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
