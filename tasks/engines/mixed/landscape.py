"""The optima of latent classes, for the search."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jostle.tasks.arrays import Array, Floats, Labels, known_mean, known_sd
from jostle.tasks.engines.fits import Fits
from jostle.tasks.engines.mixed import polishing
from jostle.tasks.engines.mixed.classes import Coding, Packed
from jostle.tasks.engines.optima import CHANCE, FEWEST_CASES, FLAT, Landscape, Model, Optimum


@dataclass(frozen=True)
class LatentModel(Model):
    categorical: tuple[int, ...] = ()
    polish: bool = False

    def coding(self, X: Floats) -> Coding:
        return Coding.of(X, np.isin(np.arange(X.shape[1]), self.categorical), np.ones(len(X)))

    def landscape(self, X: Floats, weights: Array | None = None) -> Landscape:
        return LatentLandscape(self, X, weights)

    def parameters(self, X: Floats) -> int:
        return self.k * (self.own_parameters(X) + 1) - 1

    def own_parameters(self, X: Floats) -> int:
        coding = self.coding(X)
        return sum(max(0, len(each) - 1) for each in coding.levels) + 2 * len(coding.unit)

    def chance(self, X: Floats) -> float:
        return float(CHANCE[1] * np.sqrt(self.own_parameters(X)) / len(X))

    def weak_components(self, X: Floats, labels: Labels) -> int:
        numbers = np.delete(X, self.categorical, axis=1)
        least = np.sqrt(FLAT) * known_sd(numbers)
        groups = (numbers[labels == k] for k in range(self.k))
        return sum(len(g) < FEWEST_CASES or bool((known_sd(g) < least).any()) for g in groups)


class LatentLandscape(Landscape):
    def __init__(self, model: LatentModel, X: Floats, weights: Array | None = None) -> None:
        self.model, self.X = model, X
        self._polish = model.polish
        self._packed = model.coding(X).pack(X, np.ones(len(X)) if weights is None else weights)
        self._merged = self._packed.merged()

    @cached_property
    def points(self) -> Floats:
        """Standard units and an indicator for each level, with gaps at the mean."""
        coding = self._packed.coding
        marks = [
            np.where(np.isnan(column)[:, None], np.nan, column[:, None] == levels[:20])
            for column, levels in zip(self.X.T[coding.categorical], coding.levels, strict=True)
        ]
        every = np.hstack([self._packed.standard, *marks])
        return np.asarray(np.nan_to_num(every - known_mean(every)))

    def climb(self, labels: Labels, **stop: Any) -> Optimum:
        ridge = max(self.model.reg_covar, 1e-12)
        stop = {"tol": polishing.USUAL_TOL, "max_iter": 1000} | stop
        start = self._packed.from_partition(labels, self.model.k, ridge)
        end = polishing.climb(self._merged, start, ridge, polish=self._polish, **stop)
        facts: Any = np.atleast_1d(end.objective, end.n_iter, end.converged, end.degenerate)
        fits = Fits(facts[0], facts[1], facts[2], facts[3], (end.classes,))
        return Optimum(fits, self.label(fits))

    def _packed_for(self, fits: Fits) -> Packed:
        coding: Coding = fits.parameters[0].coding
        own = coding is self._packed.coding
        return self._packed if own else coding.pack(self.X, self._packed.weights)

    def label(self, fits: Fits, **filled: Any) -> Labels:
        return np.asarray(self.closeness(fits).argmax(axis=1), np.int32)

    def closeness(self, fits: Fits) -> Floats:
        return self._packed_for(fits).posteriors(fits.parameters[0])

    def log_densities(self, fits: Fits) -> Floats:
        return self._packed_for(fits).log_densities(fits.parameters[0])

    def fresh_partition(self, whitened: bool, rng: np.random.Generator) -> Labels:
        """Where a few steps lead from a random start. Whitening would hide what ties features."""
        end = self._merged.climb(self._merged.random(self.model.k, rng), 1e-3, 0, 10)
        return np.asarray(self._packed.posteriors(end.classes).argmax(axis=1), np.int32)

    def _cut(self, rows: Any, rng: np.random.Generator) -> Any:
        """One side of a direction in which these cases' features go together."""
        centred = self.points[rows] - self.points[rows].mean(axis=0)
        along = rng.standard_normal(len(rows))
        for _ in range(rng.integers(1, 4)):
            along = centred @ (centred.T @ along) / len(rows)
        return np.flatnonzero(along > 0)
