"""Linear, multinomial and Cox models in which a case counts in each class with some weight.

The weights that correct for misclassification can be negative, which libraries' models are not
made for. Hard labels are the weights 0 and 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from jostle.tasks.arrays import Floats, Ints, ratio

LEAST_SHARE = 0.01
"""With negative weights, a class's share of an outcome is raised to this."""
LARGEST_EFFECT = 12.0
"""On the log scale. A fit that gets so far is on its way to infinity."""
_STEP = 1e-5

Objective = Callable[[Floats], tuple[float, Floats]]
"""From the coefficients, minus the log-likelihood and its gradient."""


class Effects(NamedTuple):
    """Each is (term, level), with NaN for a term that cannot be estimated."""

    estimates: Floats
    errors: Callable[[], Floats]  # Standard errors, which hold for hard labels of equal weight.


@dataclass(frozen=True)
class Rows:
    """A row for each case and class that has weight."""

    cases: Ints
    classes: Ints
    weights: Floats
    design: Floats  # The classes after the first, the covariates, and last a constant.

    @classmethod
    def of(cls, weights: Floats, covariates: Floats) -> "Rows":
        """`weights` is (case, class)."""
        cases, classes = np.nonzero(weights)
        marks = classes[:, None] == np.arange(1, weights.shape[1])
        design = np.column_stack([marks, covariates[cases], np.ones(len(cases))])
        return cls(cases, classes, weights[cases, classes], design)


def bch_weights(posteriors: Floats, weights: Floats) -> Floats:
    """(case, class): proportional weights of Bolck, Croon and Hagenaars (2004)."""
    weighted = weights[:, None] * posteriors
    errors = weighted.T @ posteriors / weighted.sum(axis=0)[:, None]
    return np.asarray(weighted @ np.linalg.inv(errors))


def mean_differences(weights: Floats, covariates: Floats, values: Floats) -> Effects:
    rows = Rows.of(weights, covariates)
    X = rows.design
    inverse = np.linalg.pinv((X.T * rows.weights) @ X)
    coefficients = inverse @ (X.T @ (rows.weights * values[rows.cases]))

    def errors() -> Floats:
        """HC2, which without covariates is Welch's: clusters need not spread alike."""
        influence = X @ inverse
        leverage = (influence * X).sum(axis=1)
        squares = ratio((values[rows.cases] - X @ coefficients) ** 2, 1 - leverage - 1e-12)
        return np.asarray(np.sqrt(squares @ influence**2)[:, None])

    return Effects(coefficients[:, None], errors)


def odds_ratios(weights: Floats, covariates: Floats, codes: Floats, levels: int) -> Effects:
    """The log odds of each level against the first."""
    marks = codes[:, None] == np.arange(levels)
    if (weights < 0).any():
        totals = weights.T @ marks
        lacking = (LEAST_SHARE * totals.sum(axis=1, keepdims=True) - totals).clip(0)
        weights = weights + ratio(marks, marks.sum(axis=0), 0) @ lacking.T / (1 - LEAST_SHARE)
    rows = Rows.of(weights, covariates)
    return _multinomial(rows.design, rows.weights[:, None] * marks[rows.cases])


def class_odds(weights: Floats, covariates: Floats) -> Effects:
    """For each covariate, the log odds of each class against the first."""
    return _multinomial(np.column_stack([covariates, np.ones(len(weights))]), weights)


def _multinomial(design: Floats, counts: Floats) -> Effects:
    shape = design.shape[1], counts.shape[1] - 1
    totals = counts.sum(axis=1, keepdims=True)

    def objective(flat: Floats) -> tuple[float, Floats]:
        scores = np.column_stack([np.zeros(len(design)), design @ flat.reshape(shape)])
        logs = special.log_softmax(scores, axis=1)
        gradient = design.T @ (totals * np.exp(logs) - counts)[:, 1:]
        return -float((counts * logs).sum()), gradient.ravel()

    return _maximised(objective, shape, counts.sum())


def hazard_ratios(weights: Floats, covariates: Floats, times: Floats, events: Floats) -> Effects:
    """Cox's model with Efron's rule for ties. A class's weight at risk is at least 0."""
    rows = Rows.of(weights, covariates)
    design = rows.design[:, :-1]
    distinct, rank = np.unique(times, return_inverse=True)
    shape = len(distinct), weights.shape[1]
    cells = np.ravel_multi_index((rank[rows.cases], rows.classes), shape)
    ended = events[rows.cases]

    # A term for each event. The l-th of d tied ones has l/d of them out of its risk set.
    own = weights.sum(axis=1)
    when = np.sort(rank[(events > 0) & (own > 0)])
    tied = np.bincount(when, minlength=shape[0])[when]
    gone = ((np.arange(len(when)) - np.searchsorted(when, when)) / tied)[:, None]
    share = np.bincount(rank, own * events, shape[0])[when] / tied

    def by_time(values: Floats) -> Floats:
        return np.bincount(cells, values, shape[0] * shape[1]).reshape(shape).astype(float)

    def objective(coefficients: Floats) -> tuple[float, Floats]:
        scores = (design @ coefficients).clip(-50, 50)
        risks = rows.weights * np.exp(scores)
        at_risk = (
            by_time(risks)[::-1].cumsum(axis=0)[::-1][when] - gone * by_time(risks * ended)[when]
        )
        total = at_risk.clip(0).sum(axis=1).clip(1e-300)
        steps = (at_risk > 0) * (share / total)[:, None]
        hazard, spared = np.zeros((2, *shape))
        np.add.at(hazard, when, steps)
        np.add.at(spared, when, gone * steps)
        expected = risks * (hazard.cumsum(axis=0).ravel()[cells] - ended * spared.ravel()[cells])
        value = share @ np.log(total) - (rows.weights * ended) @ scores
        return float(value), design.T @ (expected - rows.weights * ended)

    return _maximised(objective, (design.shape[1], 1), share.sum())


def _maximised(objective: Objective, shape: tuple[int, int], total: float) -> Effects:
    """An effect that runs off to infinity, as with an empty cell, is NaN."""
    size = shape[0] * shape[1]

    def mean(coefficients: Floats) -> tuple[float, Floats]:
        value, gradient = objective(coefficients)
        return value / total, gradient / total

    bounds = [(-2 * LARGEST_EFFECT, 2 * LARGEST_EFFECT)] * size
    stop = {"ftol": 1e-15, "gtol": 1e-10}
    best = optimize.minimize(
        mean, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds, options=stop
    ).x  # type: ignore[call-overload]

    def errors() -> Floats:
        steps = _STEP * np.eye(size)
        slopes = [(objective(best + h)[1] - objective(best - h)[1]) / (2 * _STEP) for h in steps]
        variances = np.linalg.pinv(slopes, 1e-14).diagonal()
        return np.asarray(np.sqrt(np.where(variances > 0, variances, np.nan)).reshape(shape))

    return Effects(np.where(np.abs(best) < LARGEST_EFFECT, best, np.nan).reshape(shape), errors)
