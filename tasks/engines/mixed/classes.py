"""EM for latent classes: independent categorical and Gaussian features, with gaps.

Several categorical features are packed into one pattern, so that a case costs a few look-ups.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Mask, ratio
from jostle.tasks.compiled import kernel

LEAST = 1e-15
"""No level is impossible in any class, so every new case can be labelled."""
_MOST_PATTERNS = 128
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
        levels = [np.unique(column[~np.isnan(column)]) for column in X.T[categorical]]
        known = weights @ ~np.isnan(numbers := X[:, ~categorical])
        centre = ratio(weights @ np.nan_to_num(numbers), known, 0)
        unit = np.sqrt(ratio(weights @ np.nan_to_num(numbers - centre) ** 2, known, 0))
        return cls(categorical, levels, centre, np.where(unit > 0, unit, 1))

    @property
    def bounds(self) -> Ints:
        """Where each feature's levels begin among all levels, and where the last ends."""
        return np.cumsum([0, *map(len, self.levels)])

    def pack(self, X: Floats, weights: Array) -> "Packed":
        """A level that the training cases lack counts as missing."""
        patterns, tables = list[Ints](), list[Ints]()
        for column, levels, first in zip(
            X.T[self.categorical], self.levels, self.bounds, strict=False
        ):
            codes = np.searchsorted(levels, column)
            codes[np.append(levels, np.nan)[codes] != column] = len(levels)
            states = np.append(first + np.arange(len(levels)), -1)[: codes.max() + 1]
            if (
                not tables
                or len(tables[-1]) * len(states) > _MOST_PATTERNS
                or tables[-1].shape[1] > 7
            ):
                patterns.append(codes)
                tables.append(states[:, None])
                continue
            patterns[-1] = patterns[-1] * len(states) + codes
            tables[-1] = np.c_[tables[-1].repeat(len(states), 0), np.tile(states, len(tables[-1]))]
        members = np.full((sum(map(len, tables)), 8), -1, dtype=np.int64)
        packed, first = np.empty((len(X), len(tables)), dtype=np.int64), 0
        for at, table in enumerate(tables):
            members[first : first + len(table), : table.shape[1]] = table
            packed[:, at], first = patterns[at] + first, first + len(table)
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
    members: Ints  # (pattern, 8): its levels, and -1 for none
    standard: Floats
    weights: Floats

    @property
    def arrays(self) -> tuple[Ints, Ints, Floats, Floats]:
        return self.patterns, self.members, self.standard, self.weights

    @property
    def _log_units(self) -> Floats:
        return np.asarray(~np.isnan(self.standard) @ np.log(self.coding.unit))

    def merged(self) -> "Packed":
        """Without Gaussian features many cases are equal, and one can stand for them."""
        if self.standard.shape[1] or self.patterns.shape[1] * np.log2(len(self.members) + 1) > 62:
            return self
        keys = self.patterns @ len(self.members) ** np.arange(self.patterns.shape[1])
        _, first, twin = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(weights := np.bincount(twin, self.weights), kind="stable")
        rest: Any = self.members, self.standard[first], weights[order]
        return Packed(self.coding, self.patterns[first[order]], *rest)

    def _blank(self, k: int) -> Classes:
        numbers = self.standard.shape[1], k
        chances = np.ones((self.coding.bounds[-1], k))
        return Classes(self.coding, np.full(k, 1 / k), chances, np.zeros(numbers), np.ones(numbers))

    def random(self, k: int, rng: np.random.Generator) -> Classes:
        """Random chances, and means at random cases."""
        start, bounds = self._blank(k), self.coding.bounds
        for chances in np.split(start.chances, bounds[1:-1]):
            chances[:] = (drawn := rng.random(chances.shape) + 0.1) / drawn.sum(axis=0)
        cases = rng.choice(len(self.weights), k, replace=len(self.weights) < k)
        start.means[:] = np.nan_to_num(self.standard[cases].T)
        return start

    def from_partition(self, labels: Array, k: int, ridge: float) -> Classes:
        """One M-step from labels, or from (case, class) posteriors."""
        given = (
            labels if labels.ndim == 2 else np.eye(k)[labels] * (1 - _SOFTENING) + _SOFTENING / k
        )
        start, posteriors = self._blank(k), np.array(given, dtype=np.float64, order="C")
        maximise(*self.arrays, self.coding.bounds, posteriors, ridge, *start.arrays)
        return start

    def climb(self, start: Classes, ridge: float, tol: float, max_iter: int) -> Climbed:
        end = Classes(self.coding, *(each.copy() for each in start.arrays))
        stop = float(ridge), float(tol), max_iter
        objective, n_iter, converged = _climb(*self.arrays, self.coding.bounds, *stop, *end.arrays)
        return self.climbed(end, objective, n_iter, converged, ridge)

    def climbed(
        self, end: Classes, objective: float, n_iter: int, converged: bool, ridge: float
    ) -> Climbed:
        """The end of a climb, whose objective is given in the coding's units."""
        objective -= self.weights @ self._log_units / self.weights.sum()
        emptied = end.shares.min() * self.weights.sum() < self.weights.min() / 2
        collapsed = (end.variances <= 1.001 * ridge).any()
        return Climbed(end, float(objective), n_iter, converged, bool(emptied or collapsed))

    def posteriors(self, classes: Classes) -> tuple[Floats, Floats]:
        """(case, class), and each case's log density."""
        shares = np.empty((len(self.weights), len(classes.shares)))
        known = self.patterns, self.members, self.standard
        a, b, c, d = (np.require(each, requirements=["C", "W"]) for each in classes.arrays)
        densities, logged = expect(*known, a, b, c, d, shares)
        return shares, (densities if logged else np.log(densities)) - self._log_units


@kernel()
def expect(
    patterns: Ints,
    members: Ints,
    standard: Floats,
    shares: Floats,
    chances: Floats,
    means: Floats,
    variances: Floats,
    posteriors: Floats,
) -> tuple[Floats, bool]:
    """Each case's density, and whether that is its logarithm."""
    k, logs, groups = len(shares), np.log(chances), patterns.shape[1]
    table, densities = np.zeros((len(members), k)), np.empty(len(patterns))
    for pattern in range(len(members)):
        for level in members[pattern]:
            for c in range(k if level >= 0 else 0):
                table[pattern, c] += logs[level, c]
    if standard.shape[1] == 0 and _by_products(patterns, table, shares, posteriors, densities):
        return densities, False
    height, steepness = -0.5 * np.log(2 * np.pi * variances), 0.5 / variances
    prior = np.log(shares)
    for case in range(len(patterns)):
        top = -np.inf
        for c in range(k):
            value = prior[c]
            for group in range(groups):
                value += table[patterns[case, group], c]
            for feature in range(standard.shape[1]):
                gap = standard[case, feature] - means[feature, c]
                if gap == gap:
                    value += height[feature, c] - steepness[feature, c] * gap * gap
            posteriors[case, c], top = value, max(top, value)
        total = 0.0
        for c in range(k):
            posteriors[case, c] = np.exp(posteriors[case, c] - top)
            total += posteriors[case, c]
        densities[case], scale = top + np.log(total), 1 / total
        for c in range(k):
            posteriors[case, c] *= scale
    return densities, True


@kernel(inline="always")
def _by_products(
    patterns: Ints, logs: Floats, shares: Floats, posteriors: Floats, densities: Floats
) -> bool:
    """Without an exponential for each case, and four classes at a time. False on underflow."""
    k, densities[:] = len(shares), 0
    for first in range(0, k, 4):
        table, prior, width = np.zeros((len(logs), 4)), np.zeros(4), min(4, k - first)
        for c in range(width):
            prior[c] = shares[first + c]
            for pattern in range(len(logs)):
                table[pattern, c] = np.exp(logs[pattern, first + c])
        for case in range(len(patterns)):
            p, q, r, s = prior[0], prior[1], prior[2], prior[3]
            for group in range(patterns.shape[1]):
                row = np.uint64(patterns[case, group])
                p, q, r, s = (
                    p * table[row, 0],
                    q * table[row, 1],
                    r * table[row, 2],
                    s * table[row, 3],
                )
            densities[case] += p + q + r + s
            at = np.uint64(first)
            posteriors[case, at] = p
            if width > 1:
                posteriors[case, at + np.uint64(1)] = q
            if width > 2:
                posteriors[case, at + np.uint64(2)] = r
            if width > 3:
                posteriors[case, at + np.uint64(3)] = s
    for case in range(len(patterns)):
        if densities[case] < 1e-200:
            return False
        scale = 1 / densities[case]
        for c in range(k):
            posteriors[case, c] *= scale
    return True


@kernel()
def maximise(
    patterns: Ints,
    members: Ints,
    standard: Floats,
    weights: Floats,
    bounds: Ints,
    posteriors: Floats,
    ridge: float,
    shares: Floats,
    chances: Floats,
    means: Floats,
    variances: Floats,
) -> None:
    k, numbers = len(shares), standard.shape[1]
    table, moments = np.zeros((len(members), k)), np.zeros((numbers, k, 3))
    shares[:], chances[:] = LEAST, 0
    for c in range(0, k, 2):  # Two at a time. An odd last one is taken twice, with half the mass.
        one, two = np.uint64(c), np.uint64(min(c + 1, k - 1))
        half, first, second = 0.5 if one == two else 1.0, 0.0, 0.0
        for case in range(len(patterns)):
            p, q = (
                (half * weights[case] * posteriors[case, one]),
                (half * weights[case] * posteriors[case, two]),
            )
            first, second = first + p, second + q
            for group in range(patterns.shape[1]):
                row = np.uint64(patterns[case, group])
                table[row, one] += p
                table[row, two] += q
        shares[one] += first
        shares[two] += second
    for case in range(len(patterns) if numbers else 0):
        for c in range(k):
            mass = weights[case] * posteriors[case, c]
            for feature in range(numbers):
                gap = standard[case, feature] - means[feature, c]
                if gap == gap:
                    moments[feature, c, 0] += mass
                    moments[feature, c, 1] += mass * gap
                    moments[feature, c, 2] += mass * gap * gap
    for pattern in range(len(members)):
        for level in members[pattern]:
            for c in range(k if level >= 0 else 0):
                chances[level, c] += table[pattern, c]
    everyone = shares.sum()
    for c in range(k):
        shares[c] /= everyone
        for feature in range(len(bounds) - 1):
            total = LEAST
            for level in range(bounds[feature], bounds[feature + 1]):
                total += chances[level, c]
            for level in range(bounds[feature], bounds[feature + 1]):
                chances[level, c] = max(chances[level, c] / total, LEAST)
        for feature in range(numbers):
            held = moments[feature, c, 0]
            if held > 1e-10:
                shift = moments[feature, c, 1] / held
                means[feature, c] += shift
                variances[feature, c] = max(moments[feature, c, 2] / held - shift**2, 0) + ridge


@kernel()
def _climb(
    patterns: Ints,
    members: Ints,
    standard: Floats,
    weights: Floats,
    bounds: Ints,
    ridge: float,
    tol: float,
    max_iter: int,
    shares: Floats,
    chances: Floats,
    means: Floats,
    variances: Floats,
) -> tuple[float, int, bool]:
    """The objective is that of the parameters that it leaves."""
    posteriors, before = np.empty((len(patterns), len(shares))), -np.inf
    parameters = shares, chances, means, variances
    for n_iter in range(1, max_iter + 1):
        densities, logged = expect(patterns, members, standard, *parameters, posteriors)
        objective = mean_log(densities, logged, weights)
        converged = abs(objective - before) < tol
        if converged or n_iter == max_iter:
            return objective, n_iter, converged
        maximise(patterns, members, standard, weights, bounds, posteriors, ridge, *parameters)
        before = objective
    return before, 0, False


@kernel(no_cpython_wrapper=True)
def mean_log(densities: Floats, logged: bool, weights: Floats) -> float:
    """The weighted mean log-likelihood, from what `expect` gives."""
    objective, product, last = 0.0, 1.0, len(weights) - 1
    for case in range(len(weights)):
        if logged:
            objective += weights[case] * densities[case]
            continue
        product *= densities[case]  # Cases of equal weight can share a logarithm.
        if product < 1e-100 or case == last or weights[case + 1] != weights[case]:
            objective, product = objective + weights[case] * np.log(product), 1.0
    return float(objective / weights.sum())
