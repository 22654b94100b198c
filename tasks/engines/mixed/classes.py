"""Latent classes: independent categorical and Gaussian features, with gaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Mask, ratio
from jostle.tasks.engines.mixed.em import expect, maximise, padded_rows, run_steps
from jostle.tasks.engines.mixed.packing import level_codes, patterns_of
from jostle.tasks.engines.vectors.tiles import frozen
from jostle.tasks.ties import distinct

_SOFTENING = 0.05  # A level that a starting class lacks could otherwise never enter it.


@dataclass(frozen=True)
class Coding:
    """What the training cases settle: the levels, and the units of the Gaussian features."""

    categorical: Mask
    levels: list[Floats]
    centre: Floats
    unit: Floats

    @classmethod
    def of(cls, X: Floats, categorical: Mask, weights: Array) -> "Coding":
        levels = [distinct(column) for column in X.T[categorical]]
        known = weights @ ~np.isnan(numbers := X[:, ~categorical])
        centre = ratio(weights @ np.nan_to_num(numbers), known, 0)
        unit = np.sqrt(ratio(weights @ np.nan_to_num(numbers - centre) ** 2, known, 0))
        return cls(categorical, levels, centre, np.where(unit > 0, unit, 1))

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.categorical, self.centre, self.unit, *self.levels

    @cached_property
    def bounds(self) -> Ints:
        """Where each feature's levels begin among all levels, and where the last ends."""
        return np.cumsum([0, *map(len, self.levels)])

    def pack(self, X: Floats, weights: Array) -> "Packed":
        """A level that the training cases lack counts as missing."""
        features, levels = np.flatnonzero(self.categorical), np.concatenate([[], *self.levels])
        # A model that was loaded may have read-only arrays, which the kernel does not take.
        codes = level_codes(frozen(X), features, levels, self.bounds.copy())
        packed, members = patterns_of(codes, self.bounds)
        standard = np.ascontiguousarray((X[:, ~self.categorical] - self.centre) / self.unit)
        return Packed(self, packed, members, standard, np.array(weights, dtype=np.float64))


@dataclass(frozen=True)
class Classes:
    """The parameters, with the class last. Means and variances are in the coding's units."""

    coding: Coding
    shares: Floats
    chances: Floats  # (level, class)
    means: Floats
    variances: Floats

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.shares, self.chances, self.means, self.variances

    @property
    def count(self) -> int:
        """Of the free parameters."""
        own = sum(max(0, len(each) - 1) for each in self.coding.levels) + 2 * len(self.means)
        return len(self.shares) * (own + 1) - 1


@dataclass(frozen=True)
class Climbed:
    classes: Classes
    objective: float  # The weighted mean log-likelihood, in the features' own units.
    n_iter: int
    converged: bool
    degenerate: bool


@dataclass(frozen=True)
class Packed:
    """Some cases as the kernels take them."""

    coding: Coding
    patterns: Ints  # (case, group of features): a row of `members`
    members: Ints  # (pattern, 8): its levels; one past the last level stands for none
    standard: Floats
    weights: Floats

    @property
    def arrays(self) -> tuple[Ints, Ints, Floats, Floats]:
        return self.patterns, self.members, self.standard, self.weights

    @cached_property
    def _log_units(self) -> Floats:
        return np.asarray(~np.isnan(self.standard) @ np.log(self.coding.unit))

    def merged(self) -> "Packed":
        """Without Gaussian features many cases are equal, and one can stand for them."""
        if self.standard.shape[1] or self.patterns.shape[1] * np.log2(len(self.members) + 1) > 62:
            return self
        keys = self.patterns @ len(self.members) ** np.arange(self.patterns.shape[1])
        # In their own order, neighbours would add to the same rows, and each wait for the last.
        scattered = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)  # Odd, so one to one.
        _, first, twin = np.unique(scattered, return_index=True, return_inverse=True)
        weights = np.asarray(np.bincount(twin, self.weights), np.float64)
        patterns, standard = self.patterns[first], self.standard[first]
        return Packed(self.coding, patterns, self.members, standard, weights)

    def _blank(self, k: int) -> Classes:
        numbers = self.standard.shape[1], k
        chances = np.ones((self.coding.bounds[-1], k))
        return Classes(self.coding, np.full(k, 1 / k), chances, np.zeros(numbers), np.ones(numbers))

    def random(self, k: int, rng: np.random.Generator) -> Classes:
        """Random chances, and means at random cases."""
        start, sizes = self._blank(k), np.diff(self.coding.bounds)
        drawn = rng.random(start.chances.shape) + 0.1
        totals = np.zeros((len(sizes), k))
        np.add.at(totals, features := np.repeat(np.arange(len(sizes)), sizes), drawn)
        start.chances[:] = drawn / totals[features]
        cases = rng.choice(len(self.weights), k, replace=len(self.weights) < k)
        start.means[:] = np.nan_to_num(self.standard[cases].T)
        return start

    def from_partition(self, labels: Array, k: int, ridge: float) -> Classes:
        """One M-step from labels, or from (case, class) posteriors."""
        given = (
            labels if labels.ndim == 2 else np.eye(k)[labels] * (1 - _SOFTENING) + _SOFTENING / k
        )
        start, posteriors = self._blank(k), padded_rows(len(given), k)
        posteriors[:, :k] = given
        maximise(*self.arrays, self.coding.bounds, posteriors, ridge, *start.arrays)
        return start

    def climb(self, start: Classes, ridge: float, tol: float, max_iter: int) -> Climbed:
        end = Classes(self.coding, *(each.copy() for each in start.arrays))
        stop = float(ridge), float(tol), max_iter
        objective, n_iter, converged = run_steps(
            *self.arrays, self.coding.bounds, *stop, *end.arrays
        )
        return self.climbed(end, objective, n_iter, converged, ridge)

    def climbed(
        self, end: Classes, objective: float, n_iter: int, converged: bool, ridge: float
    ) -> Climbed:
        """The end of a climb, whose objective is given in the coding's units."""
        objective -= self.weights @ self._log_units / self.weights.sum()
        emptied = end.shares.min() * self.weights.sum() < self.weights.min() / 2
        collapsed = (end.variances <= 1.001 * ridge).any()
        return Climbed(end, float(objective), n_iter, converged, bool(emptied or collapsed))

    def posteriors(self, classes: Classes) -> Floats:
        """(case, class)."""
        return self._expected(classes)[0]

    def log_densities(self, classes: Classes) -> Floats:
        return self._expected(classes)[1] - self._log_units

    def _expected(self, classes: Classes) -> tuple[Floats, Floats]:
        k = len(classes.shares)
        posteriors = padded_rows(len(self.weights), k)
        a, b, c, d = (np.require(each, requirements=["C", "W"]) for each in classes.arrays)
        logs = expect(self.patterns, self.members, self.standard, a, b, c, d, posteriors)
        return posteriors[:, :k], logs
