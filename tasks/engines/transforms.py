"""`Transform`: a step that puts some features on another scale, such as their logarithms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import FunctionTransformer, Normalizer, QuantileTransformer
from sklearn.utils.validation import check_is_fitted, validate_data

from jostle.errors import InputError, one_of
from jostle.tasks.arrays import (
    Floats,
    Ints,
    Values,
    as_dense,
    columns_of,
    is_dense,
    known_quantiles,
)

CLIPPED = 0.01
"""The share of the cases that "clip" moves in from each end."""
MOST_RANKS = 1_000
"""With more cases, ranks are interpolated between this many quantiles."""


@dataclass(frozen=True)
class Kind:
    step: Callable[[int], Any]  # What does it, for that many cases.
    takes: str = ""  # Its domain in words, unless that is every number.
    remedy: str = ""
    refuses_zero: bool = False
    across: bool = False  # Whether a cell depends on the case's other features.


class _Clipper:
    def fit(self, X: Values) -> Self:
        self.ends = known_quantiles(as_dense(X), (CLIPPED, 1 - CLIPPED))
        return self

    def transform(self, X: Values) -> Values:
        clipped = np.clip(as_dense(X), self.ends[:, 0], self.ends[:, 1])
        return clipped if is_dense(X) else sparse.csr_matrix(clipped)


def _centred_logs(values: Floats) -> Floats:
    logs = np.log(values)
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))


def _ranks(cases: int) -> Any:
    return QuantileTransformer(n_quantiles=min(cases, MOST_RANKS), subsample=None)


def _function(function: Callable[[Values], Values]) -> Callable[[int], Any]:
    return lambda cases: FunctionTransformer(function)


_ABOVE_ZERO = "values above 0"
_FROM_ZERO = "values of 0 or more"
# fmt: off
KINDS = {
    "log": Kind(_function(np.log), _ABOVE_ZERO, "use log1p for counts, or rank", True),
    "log1p": Kind(_function(np.log1p), _FROM_ZERO, "use rank"),
    "sqrt": Kind(_function(np.sqrt), _FROM_ZERO, "use rank"),
    "rank": Kind(_ranks),
    "share": Kind(lambda cases: Normalizer("l1"), _FROM_ZERO, "correct it", across=True),
    "clr": Kind(
        _function(_centred_logs), _ABOVE_ZERO, "add a pseudocount, or use share and then sqrt",
        refuses_zero=True, across=True,
    ),
    "clip": Kind(lambda cases: _Clipper()),
}
# fmt: on


class OutsideDomain(InputError):
    """`feature` is None if the fault lies in the case's features together."""

    def __init__(
        self, message: str, kind: str = "", case: int = 0, feature: int | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.case = case
        self.feature = feature


class Transform(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A step that transforms some features, and leaves the others as they are.

    A sparse matrix stays sparse. Missing values stay missing, but "share" and "clr" take none.

    Parameters
    ----------
    kind : {"log", "log1p", "sqrt", "rank", "share", "clr", "clip"}, default "log"
        "rank" gives the place among the fitted cases, from 0 to 1. "share" divides a case's values
        by their sum, and "clr" gives their centred log-ratios. "clip" moves values beyond the 1st
        and 99th percentiles in to those.
    columns : list of str or int, optional
        The features, by name or place. By default all, except those that are categories.

    Raises
    ------
    InputError
        If a value is outside the transform's domain.

    Examples
    --------
    >>> import jostle
    >>> jostle.Transform("sqrt", columns=[1]).fit_transform([[4, 4], [9, 9]]).tolist()
    [[4.0, 2.0], [9.0, 3.0]]
    """

    _recorded_whole = True  # A store keeps a long list of columns itself, not its fingerprint.

    def __init__(self, kind: str = "log", columns: Sequence[str | int] | None = None) -> None:
        self.kind = kind
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        one_of("A transform", self.kind, tuple(KINDS))
        values = self._numbers(X, reset=True)
        self.places_ = self._places(getattr(self, "feature_names_in_", ()), values.shape[1])
        if len(self.places_):
            self.step_ = KINDS[self.kind].step(values.shape[0]).fit(self._chosen(values))
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        values = self._numbers(X, reset=False)
        if len(self.places_):
            values = _with_columns(values, self.places_, self.step_.transform(self._chosen(values)))
        if isinstance(X, pd.DataFrame):  # A later step may want the names.
            return pd.DataFrame(values, X.index, X.columns)
        return values

    def _numbers(self, X: Any, reset: bool) -> Values:
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan"
        )

    def _places(self, names: Sequence[str], width: int) -> Ints:
        """The places of its columns, in the table's order."""
        if self.columns is None:
            return np.arange(width)
        known: dict[Any, int] = {name: at for at, name in enumerate(names)}
        places = []
        for column in [self.columns] if isinstance(self.columns, str | Integral) else self.columns:
            is_place = isinstance(column, Integral) and 0 <= int(column) < width
            if not (is_place or column in known):
                raise InputError(f"The transform {self.kind} is given no feature {column!r}.")
            places.append(column if is_place else known[column])
        return np.unique(np.array(places, dtype=np.intp))

    def _chosen(self, values: Values) -> Values:
        """Its columns, which must be in its domain."""
        kind = KINDS[self.kind]
        chosen = (
            values if len(self.places_) == values.shape[1] else columns_of(values, self.places_)
        )
        if not kind.takes:
            return chosen
        cell = _first_below(chosen, kind.refuses_zero)
        if cell is not None:
            said = f"The transform {self.kind} takes {kind.takes}, not {chosen[cell]:g}"
            raise OutsideDomain(said, self.kind, cell[0], int(self.places_[cell[1]]))
        if kind.across:
            sums = np.asarray(chosen.sum(axis=1)).ravel()
            if np.isnan(sums).any():
                raise ValueError(f"The transform {self.kind} takes no missing values")
            if not sums.all():
                said = f"The transform {self.kind} cannot divide by a sum of 0"
                raise OutsideDomain(said, self.kind, int(sums.argmin()))
        return chosen if is_dense(chosen) or not kind.refuses_zero else chosen.toarray()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = not (self.kind in KINDS and KINDS[self.kind].across)
        return tags

    def __repr__(self, *_: Any) -> str:
        columns = "" if self.columns is None else f", columns={self.columns!r}"
        return f"Transform({self.kind!r}{columns if len(columns) < 100 else ', columns=[...]'})"


def _first_below(values: Values, or_zero: bool) -> tuple[int, int] | None:
    """The first cell that is negative, or with `or_zero` not positive."""
    if is_dense(values):
        cases = (values <= 0 if or_zero else values < 0).any(axis=1)
    else:
        cases = np.asarray((values < 0).sum(axis=1)).ravel() > 0
        if or_zero:
            cases |= np.asarray((values != 0).sum(axis=1)).ravel() < values.shape[1]
    if not cases.any():
        return None
    case = int(cases.argmax())
    row = values[case] if is_dense(values) else values[[case]].toarray()[0]
    return case, int((row <= 0 if or_zero else row < 0).argmax())


def _with_columns(values: Values, places: Ints, new: Values) -> Values:
    """A copy of `values` with those columns replaced."""
    if len(places) == values.shape[1]:
        return new if is_dense(values) else sparse.csr_matrix(new)
    if is_dense(values):
        changed = values.copy()
        changed[:, places] = new
        return changed
    order = np.arange(values.shape[1])
    order[places] = len(order) + np.arange(len(places))
    return sparse.hstack([values, sparse.csr_matrix(new)], format="csr")[:, order]
