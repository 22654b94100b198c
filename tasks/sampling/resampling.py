"""Schemes that choose which cases a sample holds, and how often."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, Literal

import numpy as np

from jostle.errors import InputError
from jostle.tasks.arrays import Array, Floats, Ints, Labels, Mask, Values

Column = str | Sequence[Any] | Array


@dataclass(frozen=True)
class Frame:
    """What a scheme may know of each case besides its features. Codes count from 0."""

    strata: Ints | None = None
    groups: Ints | None = None
    common: Mask | None = None
    errors: Floats | None = None


@dataclass(frozen=True)
class Sample:
    """One sample, with a row for each case of the table.

    The fit sees `values[i]`, `weights[i]` times. That is `draws[i]` unless row i holds a made-up
    point in place of the case.
    """

    draws: Labels
    values: Values
    weights: Labels
    features: Ints | None = None  # Those that the fit sees, unless it sees all.
    spaces: dict[int, Any] | None = None  # By start, for recipes that preprocess it alike.

    @classmethod
    def whole(cls, values: Values) -> "Sample":
        once = np.ones(values.shape[0], dtype=np.int32)
        return cls(once, values, once)


Sampler = Callable[[np.random.Generator], Sample]


class Resampling:
    """The base of jostle's schemes. It is not meant to be extended outside jostle."""

    _note = ""  # What the methods paragraph must add.
    _repeats = False  # Whether a sample holds some rows more than once.
    _leaves_out = False  # Whether it draws cases, and so says something of other cases.
    _takes_sparse = False
    _takes_missing = False

    def _share(self, frame: Frame) -> float:
        """What parameters that count cases are multiplied by."""
        return 1.0

    def _sampler(self, values: Values, frame: Frame) -> Sampler:
        """Do once what all samples of this table share."""
        raise NotImplementedError

    def _words(self) -> str:
        """The scheme in a phrase, for the account of what ran."""
        raise NotImplementedError


def check_share(name: str, value: object) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number between 0 and 1, not {value!r}.")


class _Values(tuple[Any, ...]):
    """Keeps a scheme frozen and comparable, and remembers the index that a Series had."""

    ids: Any


def _lay_out(frame: Frame, cases: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Each case's unit; the units to draw from, by stratum; and their strata's starts and sizes."""
    unit = np.arange(cases) if frame.groups is None else frame.groups
    stratum = np.zeros(unit.max() + 1, dtype=np.int64)
    if frame.strata is not None:
        stratum[unit] = frame.strata
    free = np.ones(len(stratum), dtype=bool)
    if frame.common is not None:
        free[unit[frame.common]] = False
    order = np.flatnonzero(free)[np.argsort(stratum[free], kind="stable")]
    sizes = np.bincount(stratum[order])
    return unit, order, (np.cumsum(sizes) - sizes)[stratum[order]], sizes[stratum[order]]


@dataclass(frozen=True, kw_only=True)
class CaseResampling(Resampling):
    """Draws units, which are cases or whole groups, within strata."""

    _leaves_out = _takes_sparse = _takes_missing = True

    strata: Column | None = None
    groups: Column | Literal[False] | None = None
    common: Column | float | None = None
    features: float | None = field(default=None, metadata={"before": None})

    def __post_init__(self) -> None:
        if self.features is not None:
            check_share("The share of features", self.features)
        if isinstance(self.common, Real):
            check_share("common", self.common)
        for name in ("strata", "groups", "common"):
            value = getattr(self, name)
            if isinstance(value, _Values) or (name == "groups" and value is False):
                continue
            if np.ndim(value) == 1:
                frozen = _Values(value)
                frozen.ids = value.index if hasattr(value, "iloc") else None
                object.__setattr__(self, name, frozen)
            elif not (value is None or isinstance(value, str | float if name == "common" else str)):
                raise InputError(f"{name} must be a column's name or one value for each case.")

    def _choose(self, rng: np.random.Generator, first: Ints, size: Ints) -> Ints:
        """Counts for units sorted by stratum, given the start and size of each one's stratum."""
        raise NotImplementedError

    def _has_choice(self, size: Ints) -> Mask:
        """Whether strata of these sizes can be drawn in more than one way."""
        return size > 1

    def _varies(self, frame: Frame, cases: int) -> bool:
        return bool(self.features or self._has_choice(_lay_out(frame, cases)[3]).any())

    def _sampler(self, values: Values, frame: Frame) -> Sampler:
        unit, order, first, size = _lay_out(frame, values.shape[0])
        units = unit.max() + 1

        def draw(rng: np.random.Generator) -> Sample:
            counts = np.ones(units, dtype=np.int32)
            counts[order] = self._choose(rng, first, size)
            draws = counts[unit]
            if self.features is None:
                return Sample(draws, values, draws)
            kept = rng.permutation(values.shape[1])[: self._feature_count(values.shape[1])]
            return Sample(draws, values, draws, np.sort(kept))

        return draw

    def _feature_count(self, features: int) -> int:
        return max(1, int((self.features or 1) * features + 0.5))

    def _unit_words(self) -> str:
        def called(column: object) -> str:
            return f" ({column})" if isinstance(column, str) else ""

        words = "cases" if self.groups is None else f"whole groups{called(self.groups)}"
        if self.strata is not None:
            words += f" within strata{called(self.strata)}"
        if self.common is not None:
            words += f", with a common set{called(self.common)} in every sample"
        if self.features is not None:
            words += f", each with a random {100 * self.features:g}% of the features"
        return words


@dataclass(frozen=True, kw_only=True)
class Bootstrap(CaseResampling):
    """Draw as many cases as the table has, with replacement.

    Parameters
    ----------
    strata : str or array-like, optional
        A column, or a value for each case. Each stratum is resampled by itself.
    groups : str, array-like or False, optional
        A column, or a value for each case. Whole groups, such as subjects or sites, are drawn
        in place of cases. A group must lie in one stratum. By default, a column that plainly
        holds subjects with many alike rows. False draws rows whatever the table has.
    common : str, array-like or float, optional
        Cases that every sample holds exactly once: a true-or-false column, a mask, or a share
        to pick at random. They become the evaluation set ``"common"``, whose labels need no
        assignment rule.
    features : float, optional
        The share of the features that each sample draws, without replacement. By default all.
    repeats : bool, default True
        If false, a case drawn several times is kept once, as R's ``clusterboot`` does by default.

    Examples
    --------
    >>> Bootstrap(strata="site").strata
    'site'
    """

    repeats: bool = True

    @property
    def _repeats(self) -> bool:  # type: ignore[override]
        return self.repeats

    def _choose(self, rng: np.random.Generator, first: Ints, size: Ints) -> Ints:
        counts = np.bincount(first + rng.integers(size), minlength=len(first))
        return counts if self.repeats else np.minimum(counts, 1)

    def _words(self) -> str:
        return f"bootstrap{'' if self.repeats else ' without repeats'} of {self._unit_words()}"


@dataclass(frozen=True)
class Subsample(CaseResampling):
    """Draw a share of the cases, without replacement.

    Parameters
    ----------
    fraction : float, default 0.8
        The share of each stratum to draw, rounded to the nearest whole number and at least one.
        With `features` it may be 1, so that only they change.
    strata, groups, common, features
        As for `Bootstrap`.
    scale_counts : bool, default True
        Multiply parameters that count cases, such as ``min_cluster_size``, by the share drawn.

    Examples
    --------
    >>> Subsample(0.5, groups="subject").fraction
    0.5
    """

    fraction: float = 0.8
    _: KW_ONLY
    scale_counts: bool = True

    def __post_init__(self) -> None:
        if self.fraction != 1 or self.features is None:
            check_share("The subsample fraction", self.fraction)
        super().__post_init__()

    @property
    def _leaves_out(self) -> bool:  # type: ignore[override]
        return self.fraction < 1

    @property
    def _note(self) -> str:  # type: ignore[override]
        return "" if self._leaves_out else "Every sample held all cases."

    def _choose(self, rng: np.random.Generator, first: Ints, size: Ints) -> Ints:
        shuffled = rng.permutation(len(first))
        shuffled = shuffled[np.argsort(first[shuffled], kind="stable")]
        counts = np.empty(len(first), dtype=np.int64)
        counts[shuffled] = np.arange(len(first)) - first < self._wanted(size)
        return counts

    def _share(self, frame: Frame) -> float:
        common = 0.0 if frame.common is None else float(frame.common.mean())
        return common + (1 - common) * self.fraction if self.scale_counts else 1.0

    def _wanted(self, size: Ints) -> Floats:
        return np.maximum(1, np.floor(self.fraction * size + 0.5))

    def _has_choice(self, size: Ints) -> Mask:
        return self._wanted(size) < size

    def _words(self) -> str:
        return f"{100 * self.fraction:g}% subsample of {self._unit_words()}"
