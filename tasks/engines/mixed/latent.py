"""Latent class and latent profile analysis, with the choice of the number of classes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from jostle.errors import InputError, one_of, whole_number
from jostle.tasks.arrays import Floats, Labels, Mask
from jostle.tasks.engines import checks
from jostle.tasks.engines.fits import Fits
from jostle.tasks.engines.mixed import polishing
from jostle.tasks.engines.mixed.classes import Classes, Climbed, Coding, Packed
from jostle.tasks.engines.mixed.columns import categorical_mask, coded_cases
from jostle.tasks.engines.sharing import Sharing
from jostle.tasks.status import LATENT
from jostle.tasks.ties import discrete_features


class LatentClass(Sharing, DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A weighted mixture in which features are independent within each class.

    A feature is categorical, or Gaussian with a mean and a variance for each class. A missing
    cell adds nothing to the likelihood, which is right if cells are missing at random.

    Parameters
    ----------
    n_components : int or sequence of int, default=2
        The number of classes, or several among which `criterion` selects.
    categorical : sequence of int or str, optional
        The features whose numbers are categories; by default those with at most 10 values that
        repeat. A frame's text, booleans and categories are so anyway.
    criterion : {"bic", "icl"}, default="bic"
        What ranks several numbers of classes. The weights add up to its n.
    tol : float, default=1e-6
        EM has converged when a step changes the mean log-likelihood by less.
    reg_covar : float, default=1e-6
        Added to each class's variances, as a share of the feature's.
    max_iter : int, default=1000
        The most passes over the data that a start may take.
    n_init : int, default=1
        The number of random starts. The best is kept, and a degenerate one only if all are.
    init : array of shape (n_cases,) or (n_cases, n_components), optional
        Labels or posteriors to start from instead.
    random_state : int, RandomState or None, default=None
        Seeds the starts.
    polish : bool, default=True
        Finish each start with quasi-Newton steps, within `max_iter`, since EM can meet `tol` far
        from the optimum. A `tol` above the default, or of 0, gets plain EM in any case.

    Attributes
    ----------
    weights_ : ndarray of shape (n_classes,)
        The share of each class.
    categorical_ : ndarray of bool, of shape (n_features,)
        Which features are categorical.
    levels_ : list of ndarray
        The values of each of those.
    probabilities_ : list of ndarray of shape (n_classes, n_levels)
        Their probabilities in each class.
    means_, variances_ : ndarray of shape (n_classes, n_gaussian_features)
        Of the other features, in their own units.
    lower_bound_ : float
        The weighted mean log-likelihood of a case.
    criteria_ : ndarray of shape (len(n_components), 1)
        The criterion of each number of classes; lower is better.
    n_parameters_ : int
        The free parameters.
    n_iter_ : int
        The passes that the kept start took.
    converged_ : bool
        Whether it met `tol`.
    degenerate_ : bool
        Whether a class emptied, or has next to no variance in a Gaussian feature.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the data had names that are all strings.

    References
    ----------
    Goodman (1974), Biometrika 61, 215-231.

    Examples
    --------
    >>> import jostle, pandas as pd
    >>> answers = pd.DataFrame([list("yyy"), list("nnn"), ["y", None, "y"]] * 10)
    >>> model = jostle.LatentClass([1, 2, 3], random_state=0).fit(answers)
    >>> sorted(model.weights_.round(2).tolist())
    [0.33, 0.67]
    """

    _before: ClassVar = {"polish": False}
    """Later parameters, each with the value that a record without it stands for."""
    polish = False  # For a pickle that lacks it.

    def __init__(
        self,
        n_components: int | Sequence[int] = 2,
        *,
        categorical: Sequence[int | str] | None = None,
        criterion: str = "bic",
        tol: float = 1e-6,
        reg_covar: float = 1e-6,
        max_iter: int = 1000,
        n_init: int = 1,
        init: Any = None,
        random_state: int | np.random.RandomState | None = None,
        polish: bool = True,
    ) -> None:
        self.n_components = n_components
        self.categorical = categorical
        self.criterion = criterion
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init = init
        self.random_state = random_state
        self.polish = polish

    @checks.method("self -- The fitted estimator.")
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit each number of classes, and keep the best."""
        packed, merged, kept = self._training(X, sample_weight)
        sizes = self._candidates()[0]
        ends = [self._best_start(k, packed, merged, kept, self.random_state) for k in sizes]
        values = [_criterion(self.criterion, end.classes, merged, end.objective) for end in ends]
        at = min(range(len(ends)), key=lambda at: (ends[at].degenerate, values[at]))
        self.criteria_, self.criterion_ = np.array(values)[:, None], values[at]
        self.degenerate_candidates_ = np.array([[end.degenerate] for end in ends])
        self.best_params_ = {"n_components": sizes[at]}
        self._adopt(ends[at])
        return self

    @checks.method("ndarray of shape (n_cases,) -- The likeliest class of each case.")
    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Labels:
        """Fit, and label every row."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    @checks.method("ndarray of shape (n_cases,) -- The labels.")
    def predict(self, X: ArrayLike) -> Labels:
        """Label each case by its likeliest class."""
        return np.asarray(self.predict_proba(X).argmax(axis=1), np.int32)

    @checks.method("ndarray of shape (n_cases, n_classes) -- Rows that add up to 1.")
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give each class's posterior probability. A level that `fit` did not see is a gap."""
        check_is_fitted(self, "_classes")
        # What is kept holds on to X, so that no other table can take its id.
        key = "labelled", id(self._classes.coding), id(X)
        packed = self._shared(key, lambda: (self._packed(X, None), X))[0]
        return packed.posteriors(self._classes)

    @checks.method("float -- Higher is better.")
    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Give the weighted mean log-likelihood of a case."""
        packed = self._packed(X, sample_weight)
        return float(np.average(packed.log_densities(self._classes), weights=packed.weights))

    @checks.method("float -- Lower is better.")
    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the Bayesian information criterion."""
        packed, score = self._packed(X, sample_weight), self.score(X, None, sample_weight)
        return _criterion("bic", self._classes, packed, score)

    @checks.method("float -- Lower is better.")
    def icl(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the BIC with a penalty for cases whose class is uncertain."""
        packed, score = self._packed(X, sample_weight), self.score(X, None, sample_weight)
        return _criterion("icl", self._classes, packed, score)

    def _training(
        self, X: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Packed, Packed, Mask]:
        """The cases that have weight, the same with equal ones merged, and which rows they are."""
        cases = coded_cases(self, X, reset=True)
        weights = checks.case_weights(sample_weight, len(cases))
        cases, kept, weights = cases[weights > 0], weights > 0, weights[weights > 0]
        mask = categorical_mask(self, ordered_too=True)
        if self.categorical is None:
            mask |= self._shared("discrete", lambda: discrete_features(cases))
        one_of("criterion", self.criterion, ("bic", "icl"))
        checks.enough_cases("n_components", min(self._candidates()[0]), weights)

        def pack() -> tuple[Packed, Packed]:
            return (packed := Coding.of(cases, mask, weights).pack(cases, weights)), packed.merged()

        return *self._shared(("packed", mask.tobytes()), pack), kept

    def _packed(self, X: ArrayLike, sample_weight: ArrayLike | None) -> Packed:
        cases = coded_cases(self, X, reset=False)
        return self._classes.coding.pack(cases, checks.case_weights(sample_weight, len(cases)))

    def _candidates(self) -> tuple[list[int], list[str]]:
        sizes = self.n_components if np.iterable(self.n_components) else [self.n_components]
        if not (checked := [whole_number("n_components", k, 1) for k in sizes]):
            raise InputError("n_components is empty. Give at least one value to try.")
        return checked, [LATENT]

    @property
    def _polishes(self) -> bool:
        if not isinstance(self.polish, bool | np.bool_):
            raise InputError(f"polish must be True or False, not {self.polish!r}.")
        return bool(self.polish) and polishing.polishes(checks.non_negative("tol", self.tol))

    def _best_start(self, k: int, packed: Packed, merged: Packed, kept: Mask, seed: Any) -> Climbed:
        ridge = max(checks.non_negative("reg_covar", self.reg_covar), 1e-12)
        stop = checks.non_negative("tol", self.tol), whole_number("max_iter", self.max_iter, 1)
        if isinstance(self.init, Classes):
            starts = [self.init]
        elif self.init is not None:
            starts = [packed.from_partition(_checked(self.init, len(kept), k)[kept], k, ridge)]
        else:
            rng = np.random.default_rng(checks.seed_of(seed))
            starts = [merged.random(k, rng) for _ in range(whole_number("n_init", self.n_init, 1))]
        ends = (polishing.climb(merged, start, ridge, *stop, self._polishes) for start in starts)
        return max(ends, key=lambda end: (not end.degenerate, end.objective))

    def _snapshot(self) -> list[Any]:
        return [*self._classes.arrays, *self._classes.coding.arrays]

    def _restore(self, state: Fits, X: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
        coded_cases(self, X, reset=True)
        mask, centre, unit, *levels = state.parameters[4:]
        classes = Classes(Coding(mask > 0, levels, centre, unit), *state.parameters[:4])
        self._adopt(Climbed(classes, *(each[0].item() for each in state.arrays()[:4])))

    def _in_order(self, order: Any) -> Self:
        """Number the classes anew."""
        arrays = (np.ascontiguousarray(each[..., order]) for each in self._classes.arrays)
        state = self.lower_bound_, self.n_iter_, self.converged_, self.degenerate_
        self._adopt(Climbed(Classes(self._classes.coding, *arrays), *state))
        return self

    def _adopt(self, end: Climbed) -> None:
        classes = self._classes = end.classes
        coding = classes.coding
        self.weights_, self.categorical_ = classes.shares, coding.categorical
        self.levels_ = [
            self._kinds[at].categories.to_numpy()[own.astype(int)] if at in self._kinds else own
            for at, own in zip(np.flatnonzero(coding.categorical), coding.levels, strict=True)
        ]
        self.probabilities_ = [classes.chances[a:b].T for a, b in pairwise(coding.bounds.tolist())]
        self.means_ = coding.centre + coding.unit * classes.means.T
        self.variances_ = coding.unit**2 * classes.variances.T
        self.lower_bound_, self.n_parameters_ = end.objective, classes.count
        self.n_iter_, self.converged_, self.degenerate_ = end.n_iter, end.converged, end.degenerate

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _checked(init: Any, cases: int, k: int) -> Any:
    given = np.asarray(init)
    labels = given.shape == (cases,) and given.dtype.kind in "iu" and given.max() < k
    if not (labels or given.shape == (cases, k)) or given.min() < 0:
        raise InputError(f"init must give each case a label from 0 to {k - 1}, or its posteriors.")
    return given


def _criterion(name: str, classes: Classes, packed: Packed, objective: float) -> float:
    total = packed.weights.sum()
    value = classes.count * np.log(total) - 2 * total * objective
    if name == "icl":
        value -= 2 * packed.weights @ np.log(packed.posteriors(classes).max(axis=1))
    return float(value)
