"""Split the variance of a score between samples and starts."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from jostle.tasks.arrays import Floats, Mask, known_mean, ratio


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


def jackknife_margin(without: Floats, present: Mask) -> Floats:
    """Leave-one-out estimates (sample, ...) -> half the width of the 95% interval."""
    count = present.sum(axis=0)
    centre = ratio(np.where(present, without, 0).sum(axis=0), count)
    spread = np.where(present, (without - centre) ** 2, 0).sum(axis=0)
    freedom = np.where(count > 1, count - 1, np.nan)
    return np.asarray(stdtrit(freedom, 0.975) * np.sqrt(spread * freedom / count))


def intervals(whole: Components, without: Components, present: Mask) -> Floats:
    """(..., 3, bound) for sampling, algorithmic and total.

    The algorithmic interval is found on the log scale, so there is none if the estimate is 0 with
    all samples or with any one left out.
    """
    sides = np.array([-1, 1])

    def plain(estimate: Floats, replicates: Floats) -> Floats:
        return np.asarray(
            estimate[..., None] + sides * jackknife_margin(replicates, present)[..., None]
        )

    def log(values: Floats) -> Floats:
        return np.log(np.where(values > 1e-12 * whole.algorithmic, values, np.nan))

    with np.errstate(over="ignore"):
        algorithmic = np.exp(plain(log(whole.algorithmic), log(without.algorithmic)))
    parts = plain(whole.sampling, without.sampling), algorithmic, plain(whole.total, without.total)
    return np.stack(parts, axis=-2)


def decompose(scores: Floats) -> tuple[Components, Floats]:
    """(sample, start, ...) -> the components, and their intervals."""
    samples = Samples.of(scores)
    whole = samples.squares().components()
    return whole, intervals(whole, samples.squares_without_each().components(), samples.counts > 0)
