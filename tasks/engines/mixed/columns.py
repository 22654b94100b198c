"""A frame of numbers and categories as one array, in which a missing cell is NaN."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, validate_data

from jostle.errors import InputError
from jostle.tasks.arrays import Floats, Mask


def coded_cases(estimator: Any, X: Any, reset: bool, gaps: bool = True) -> Floats:
    """A column that holds no numbers becomes codes. `reset` records them on the estimator."""
    if not reset:
        check_is_fitted(estimator, "n_features_in_")
    else:
        estimator._kinds = {
            at: cells.astype("category").dtype
            for at, (_, cells) in enumerate(X.items() if isinstance(X, pd.DataFrame) else ())
            if cells.dtype.kind not in "iuf"
        }
    if estimator._kinds:
        X = pd.DataFrame(X).copy(deep=False)
        for at, kind in (each for each in estimator._kinds.items() if each[0] < X.shape[1]):
            cells = X.iloc[:, at]
            codes = kind.categories.get_indexer(cells)  # -1 for a level that is new.
            X.isetitem(at, np.where(cells.isna(), np.nan, codes))
    finite = "allow-nan" if gaps else True
    try:
        return np.asarray(
            validate_data(
                estimator, X, dtype=np.float64, order="C", reset=reset, ensure_all_finite=finite
            )
        )
    except ValueError as error:
        raise InputError(str(error)) from error


def categorical_mask(estimator: Any, ordered_too: bool) -> Mask:
    """The features that its parameter `categorical` names, or that were no numbers."""
    mask = named_features(estimator, "categorical")
    mask[[at for at, kind in estimator._kinds.items() if ordered_too or not kind.ordered]] = True
    return mask


def named_features(estimator: Any, parameter: str) -> Mask:
    names = list(getattr(estimator, "feature_names_in_", ()))
    mask = np.zeros(estimator.n_features_in_, dtype=bool)
    given = getattr(estimator, parameter)
    for each in () if given is None else given:
        at = names.index(each) if each in names else each
        if isinstance(at, bool) or not isinstance(at, int | np.integer) or not 0 <= at < len(mask):
            raise InputError(f"{parameter} has {each!r}; give the positions or names of features.")
        mask[at] = True
    return mask
