"""`variance_components`: the decomposition, for any table of scores."""

from typing import Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jostle.errors import InputError
from jostle.tasks.arrays import Floats
from jostle.tasks.statistics.variance.components import decompose
from jostle.tasks.statistics.variance.reml import reml


def variance_components(
    scores: ArrayLike, method: Literal["anova", "reml"] = "anova"
) -> xr.Dataset:
    """Split the variance of a score between samples and the starts within them.

    Parameters
    ----------
    scores : array of shape (sample, start)
        NaN marks a missing run. A DataArray with those two dimensions may have them either way.
    method : {"anova", "reml"}, default "anova"
        "anova" is unbiased, and its sampling component can be negative. "reml" is the
        mixed-model fit, held at or above zero.

    Returns
    -------
    xarray.Dataset
        ``mean``, the mean squares ``ms_sampling`` and ``ms_algorithmic``, and the components
        ``sampling``, ``algorithmic`` and ``total``. With "anova", each component also has a 95%
        interval, such as ``sampling_interval``, from a jackknife that allows for skew. What the
        design cannot estimate is NaN: with one start there is only the total.

    Raises
    ------
    InputError
        If `scores` is not a table of finite numbers and NaN, or `method` is unknown.

    Examples
    --------
    >>> import jostle
    >>> parts = jostle.variance_components([[0.1, 0.5], [0.2, 0.6], [0.3, 0.7]])
    >>> round(float(parts.algorithmic), 3), round(float(parts.sampling), 3)
    (0.08, -0.03)
    """
    if method not in ("anova", "reml"):
        raise InputError(f"method must be anova or reml, not {method!r}.")
    table = _table(scores)
    components, bounds = decompose(table)
    dataset = xr.Dataset(
        {"mean": np.nanmean(table), **components._asdict()}, attrs={"method": method}
    )
    if method == "anova":
        for name, interval in zip(("sampling", "algorithmic", "total"), bounds, strict=True):
            dataset[f"{name}_interval"] = xr.DataArray(interval, {"bound": ["low", "high"]})
        return dataset
    sampling, algorithmic, mean = reml(table)
    total = components.total if np.isnan(sampling) else sampling + algorithmic
    return dataset.assign(mean=mean, sampling=sampling, algorithmic=algorithmic, total=total)


def _table(scores: ArrayLike) -> Floats:
    if isinstance(scores, xr.DataArray) and set(scores.dims) == {"sample", "start"}:
        scores = scores.transpose("sample", "start")
    try:
        table = np.ma.filled(np.ma.asarray(scores, dtype=np.float64), np.nan)
    except (ValueError, TypeError):
        raise InputError("scores must be numbers, in rows of one length padded with NaN.") from None
    if table.ndim != 2:
        raise InputError(f"scores must have the shape (sample, start), not {table.shape}.")
    if np.isinf(table).any() or np.isnan(table).all():
        raise InputError("scores must be finite, with NaN for some missing runs but not for all.")
    return np.asarray(table)
