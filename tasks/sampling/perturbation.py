"""Schemes that keep the cases and change their values."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from jostle.errors import InputError
from jostle.tasks.arrays import Array, Floats
from jostle.tasks.sampling.resampling import Frame, Resampling, Sample, Sampler, check_share


def principal_axes(values: Floats) -> tuple[Floats, Floats]:
    """(case, feature) -> the standard deviation along each axis, and the axes as rows."""
    _, singular, axes = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    # LAPACK may flip an axis, which would change what a seed draws.
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    return singular / np.sqrt(len(values) - 1), axes


@dataclass(frozen=True)
class MeasurementError(Resampling):
    """Redraw every cell from a Gaussian with that cell's own standard error.

    Each case is labelled at its redrawn values.

    Parameters
    ----------
    errors : mapping or array-like
        For each feature that has one, the column that holds its standard errors, or one number
        for all cases. Other features stay as they are. Or a (case, feature) array.

    Examples
    --------
    >>> MeasurementError({"fe_h": "fe_h_err", "age": 0.5}).errors["age"]
    0.5
    """

    errors: Mapping[str, str | float] | Array
    _note = "Each case was labelled at its redrawn values."
    _takes_missing = True

    def _sampler(self, values: Floats, frame: Frame) -> Sampler:
        errors = frame.errors
        assert errors is not None
        return lambda rng: Sample.whole(values + errors * rng.standard_normal(values.shape))

    def _words(self) -> str:
        return "values redrawn from their measurement errors"


@dataclass(frozen=True)
class Jitter(Resampling):
    """Add a little Gaussian noise to every case, as ``clusterboot``'s ``"jitter"`` does.

    Each case is labelled at its jittered values.

    Parameters
    ----------
    quantile : float, default 0.05
        Along each principal axis, the noise's standard deviation is this quantile of the gaps
        between neighbouring distinct values. It is ``clusterboot``'s ``jittertuning``.
    """

    quantile: float = 0.05
    _note = "Each case was labelled at its jittered values."

    def __post_init__(self) -> None:
        check_share("The jitter quantile", self.quantile)

    def _sampler(self, values: Floats, frame: Frame) -> Sampler:
        _, axes = principal_axes(values)
        distinct = np.unique(values - values.mean(axis=0), axis=0)
        gaps = np.diff(np.sort(distinct @ axes.T, axis=0), axis=0)
        scale = [np.quantile(gap[gap > 0], self.quantile) if gap.any() else 0.0 for gap in gaps.T]
        shape = (len(values), len(axes))
        return lambda rng: Sample.whole(values + (rng.standard_normal(shape) * scale) @ axes)

    def _words(self) -> str:
        return f"jitter at the {self.quantile:g} quantile of the gaps between cases"


@dataclass(frozen=True)
class Noise(Resampling):
    """Replace some cases by uniform noise, as ``clusterboot``'s ``"noise"`` does.

    A replaced case counts as not drawn.

    Parameters
    ----------
    share : float, default 0.05
        Each case's chance of being replaced.
    spread : float, default 4
        How many standard deviations the noise reaches from the mean along each principal axis.
        The two are ``clusterboot``'s ``noisetuning``.
    """

    share: float = 0.05
    spread: float = 4.0
    _note = "A replaced case counted as not drawn."

    def __post_init__(self) -> None:
        check_share("The noise share", self.share)
        if not isinstance(self.spread, Real) or not 0 < self.spread < np.inf:
            raise InputError(f"The noise spread must be a positive number, not {self.spread!r}.")

    def _sampler(self, values: Floats, frame: Frame) -> Sampler:
        deviation, axes = principal_axes(values)
        centre = values.mean(axis=0)

        def draw(rng: np.random.Generator) -> Sample:
            replaced = rng.random(len(values)) < self.share
            box = rng.uniform(-self.spread, self.spread, (replaced.sum(), len(axes)))
            noisy = values.copy()
            noisy[replaced] = centre + (box * deviation) @ axes
            return Sample((~replaced).astype(np.int32), noisy, np.ones(len(values), np.int32))

        return draw

    def _words(self) -> str:
        return f"{100 * self.share:g}% of cases replaced by noise within {self.spread:g} sd"
