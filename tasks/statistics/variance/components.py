"""Split the variance of a score between samples and starts."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from jostle.tasks.arrays import Floats, Mask, known_mean, ratio

_SIDES = np.array([-1, 1])


class Components(NamedTuple):
    """NaN marks what the design cannot estimate."""

    ms_sampling: Floats
    ms_algorithmic: Floats
    sampling: Floats
    algorithmic: Floats
    total: Floats

    def by_source(self) -> Floats:
        return np.stack([self.sampling, self.algorithmic], axis=-1)


@dataclass(frozen=True)
class Squares:
    """Sums of squares, and the design's counts. All broadcast against each other."""

    fits: Any
    samples: Any
    squared_counts: Any
    within: Any
    between: Any

    def components(self) -> Components:
        """The analysis-of-variance estimates. A negative one stays negative."""
        algorithmic = ratio(self.within, self.fits - self.samples)
        ms_sampling = ratio(self.between, self.samples - 1)
        starts = ratio(self.fits - ratio(self.squared_counts, self.fits), self.samples - 1)
        sampling = ratio(ms_sampling - algorithmic, starts)
        total = np.where(self.fits == self.samples, ms_sampling, sampling + algorithmic)
        return Components(ms_sampling, algorithmic, sampling, algorithmic, total)


@dataclass(frozen=True)
class Samples:
    """(sample, ...): each sample's usable fits, their mean less `origin`, and their squares."""

    counts: Floats
    means: Floats
    within: Floats
    origin: Floats

    @classmethod
    def of(cls, scores: Floats) -> "Samples":
        """From (sample, start, ...), NaN where a run is missing."""
        # Measuring from values that occur makes equal scores give exactly 0.
        top = np.fmax.reduce(scores, axis=1)
        origin = np.fmax.reduce(top, axis=0)
        offsets = scores - top[:, None]
        centre = known_mean(offsets, axis=1)
        within = np.nansum((offsets - centre[:, None]) ** 2, axis=1)
        counts = (~np.isnan(scores)).sum(axis=1).astype(np.float64)
        return cls(counts, np.nan_to_num(top - origin + centre), within, origin)

    @property
    def centre(self) -> Floats:
        return ratio((self.counts * self.means).sum(axis=0), self.counts.sum(axis=0))

    def squares(self) -> Squares:
        between = (self.counts * (self.means - self.centre) ** 2).sum(axis=0)
        fits, samples, squared_counts, within = (part.sum(axis=0) for part in self._parts())
        return Squares(fits, samples, squared_counts, within, between)

    def squares_without_each(self) -> Squares:
        """The same with a leading axis for the sample that is left out."""
        fits, samples, squared_counts, within = (part.sum(axis=0) - part for part in self._parts())
        pull = self.counts * (self.means - self.centre)
        own = pull * (self.means - self.centre)
        between = own.sum(axis=0) - own - ratio(pull**2, fits)
        return Squares(fits, samples, squared_counts, within, between)

    def _parts(self) -> tuple[Floats, ...]:
        return self.counts, np.minimum(self.counts, 1), self.counts**2, self.within


def _deviations(without: Floats, present: Mask) -> Floats:
    centre = ratio(np.where(present, without, 0).sum(axis=0), present.sum(axis=0))
    return np.where(present, centre - without, 0)


def _student(present: Mask) -> Floats:
    count = present.sum(axis=0)
    return np.asarray(stdtrit(np.where(count > 1, count - 1, np.nan), 0.975))


def jackknife_error(without: Floats, present: Mask) -> Floats:
    """Leave-one-out estimates (sample, ...) -> the standard error."""
    count, squares = present.sum(axis=0), (_deviations(without, present) ** 2).sum(axis=0)
    return np.asarray(np.sqrt(squares * ratio(np.where(count > 1, count - 1, np.nan), count)))


def jackknife_margin(without: Floats, present: Mask) -> Floats:
    """The same -> half the width of a symmetric 95% interval."""
    return _student(present) * jackknife_error(without, present)


def _skewed(estimate: Floats, without: Floats, present: Mask) -> Floats:
    """(..., bound), by Hall's (1992) cubic transformation of t.

    A variance and its error rise together, so its interval must reach further up than down. This
    covers as the bootstrap-t does, and draws nothing.
    """
    count, error = present.sum(axis=0), jackknife_error(without, present)
    scaled = ratio(_deviations(without, present) * ratio(count - 1, count), error, otherwise=0)
    skew = (scaled**3).sum(axis=0)[..., None]
    shifted = -_SIDES * _student(present)[..., None] - skew / 6
    root = np.cbrt(1 + skew * shifted)
    return np.asarray(estimate[..., None] - error[..., None] * 3 * shifted / (root**2 + root + 1))


def intervals(whole: Components, without: Components, present: Mask, span: Any = 1) -> Floats:
    """(..., 3, bound) for sampling, algorithmic and total, of a score that ranges over `span`.

    Where no sample changes an estimate, its error is unknown and there is no interval. Nor is there
    one for an algorithmic estimate of 0, with all samples or all but one: it is on the log scale.
    """

    def log(values: Floats) -> Floats:
        return np.log(np.where(values > 1e-12 * whole.algorithmic, values, np.nan))

    margin = jackknife_margin(log(without.algorithmic), present)
    with np.errstate(over="ignore"):
        algorithmic = np.exp(log(whole.algorithmic)[..., None] + _SIDES * margin[..., None])
    sampling = _skewed(whole.sampling, without.sampling, present)
    bounds = np.stack(
        [sampling, algorithmic, _skewed(whole.total, without.total, present)], axis=-2
    )
    bounds = bounds.clip(0, np.asarray(span, dtype=np.float64)[..., None, None] ** 2 / 4)
    scale = np.fmax(whole.total, whole.algorithmic)[..., None, None]
    return np.where(bounds[..., 1:] - bounds[..., :1] > 1e-6 * scale, bounds, np.nan)


def decompose(scores: Floats, span: Any = np.inf) -> tuple[Components, Floats]:
    """(sample, start, ...) -> the components, and their intervals."""
    samples = Samples.of(scores)
    whole, without = samples.squares().components(), samples.squares_without_each().components()
    return whole, intervals(whole, without, samples.counts > 0, span)
