"""`TopFeatures`: a step that keeps the features that vary most."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import check_is_fitted, validate_data

from jostle.errors import whole_number
from jostle.tasks.arrays import Floats, Mask, Values, is_dense, known_mean


class TopFeatures(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """A step that keeps the features with the highest variance among the cases it is fitted on.

    Put it after any transform, and before any scaler. Of equal features, the first is kept.

    Parameters
    ----------
    n_features : int, default 500
        How many to keep. A table with fewer keeps all.
    dense : bool, default False
        Whether to make those of a sparse matrix dense, for a later step that needs that.

    Examples
    --------
    >>> import jostle
    >>> jostle.TopFeatures(1).fit_transform([[1, 10], [2, 30]]).tolist()
    [[10], [30]]
    """

    def __init__(self, n_features: int = 500, *, dense: bool = False) -> None:
        self.n_features = n_features
        self.dense = dense

    def fit(self, X: Any, y: Any = None) -> Self:
        whole_number("The number of top features", self.n_features, 1, 10**9)
        values = validate_data(
            self, X, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan"
        )
        self.variances_ = variances(values)
        return self

    def transform(self, X: Any) -> Any:
        kept = super().transform(X)
        return kept.toarray() if self.dense and hasattr(kept, "toarray") else kept

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        kept = np.zeros(len(self.variances_), dtype=bool)
        kept[np.argsort(-self.variances_, kind="stable")[: self.n_features]] = True
        return kept

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    def __repr__(self, *_: Any) -> str:
        return f"TopFeatures({self.n_features!r}{', dense=True' if self.dense else ''})"


def variances(values: Values) -> Floats:
    """Of each feature's known values."""
    if is_dense(values):
        return known_mean((values - known_mean(values)) ** 2)
    return np.asarray(mean_variance_axis(values, axis=0)[1])
