"""What the summaries need from the cube, gathered a few samples at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from jostle.tasks.arrays import NO_LABEL, Array, Floats, Ints, Labels, Mask, Values
from jostle.tasks.statistics import matching
from jostle.tasks.statistics.overlap import encode, overlap, reference_codes
from jostle.tasks.statistics.variance.all_pairs import Ring
from jostle.tasks.statistics.variance.components import decompose
from jostle.tasks.statistics.variance.reml import reml

Score = Callable[[Labels, Labels], float]
_TABLE_CELLS = 2**21


@dataclass(frozen=True)
class Labelled:
    """A column of categories: its title, each case's code or -1, and each code's name."""

    title: str
    codes: Ints
    names: list[str]


@dataclass(frozen=True)
class Asked:
    """Optional statistics. Cases are given by position."""

    scores: Mapping[str, Score] = field(default_factory=dict)
    pairs: Ints | None = None
    batch: Labelled | None = None
    known: Labelled | None = None


@dataclass(frozen=True)
class Subject:
    """One evaluation set and the reference's view of it."""

    labels: Labels
    clusters: Ints
    values: Values | None
    asked: Asked
    rivals: tuple[Labels, ...] | None = None
    """With challengers: for the input table, the plain reference and the best solution."""
    level_feature: Ints | None = None  # For each level, the feature that has it among its codes.

    @cached_property
    def codes(self) -> Labels:
        return reference_codes(self.labels, self.clusters)

    @cached_property
    def order(self) -> Ints:
        return matching.by_first_case(self.codes)

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.clusters) + 1)[1:]


@dataclass(frozen=True)
class Slab:
    """The starts and then the challengers of some samples, flattened to one axis."""

    labels: Labels
    drawn: Mask
    usable: Mask
    headline: Mask
    best_start: Mask
    best_known: Mask
    examined: Mask  # A bounded choice of the headline fits.
    posteriors: Callable[[int], Array] | None
    """Fetches one fit's (case, component). Only those of headline fits are needed."""


@dataclass
class Tally:
    """`rows` are pieces with a row for each fit, in order, and `lists` other pieces in order."""

    rows: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))
    lists: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))
    sums: dict[str, Array] = field(default_factory=dict)

    def running(self, name: str, *shape: int) -> Array:
        """The sum of that name, to be added to in place."""
        if name not in self.sums:
            self.sums[name] = np.zeros(shape)
        return self.sums[name]

    def add(self, name: str, values: Array) -> None:
        self.running(name, *values.shape)[...] += values

    def keep(self, name: str, rows: Array, usable: Mask | None = None) -> None:
        """A row for each fit. With `usable`, the other fits have none."""
        if usable is not None:
            rows[~usable] = np.nan
        self.rows[name].append(rows)


def merge(first: Tally, second: Tally) -> Tally:
    """Both tallies as one. Neither is changed, since a scheduler may use it again."""
    rows = {name: first.rows[name] + pieces for name, pieces in second.rows.items()}
    lists = {name: first.lists[name] + pieces for name, pieces in second.lists.items()}
    return Tally(
        rows, lists, {name: first.sums[name] + values for name, values in second.sums.items()}
    )


@dataclass(frozen=True)
class Compared:
    """What a statistic's `block` is given: some fits, set against the reference."""

    subject: Subject
    codes: Labels
    behind: Ints  # (fit, code): the fit's own label.
    labelled: Mask  # All cases, unless a fit from elsewhere left out the undrawn ones.
    drawn: Mask
    usable: Mask
    headline: Mask
    whole: Floats  # Overlap tables of the labelled cases; `seen` has those of the drawn cases.
    seen: Floats
    matches: Ints
    posteriors: Callable[[int], Array] | None


def compare(subject: Subject, slab: Slab) -> Iterator[Compared]:
    every_code, behind = encode(slab.labels)
    shape, batch = (len(subject.clusters) + 1, behind.shape[1]), subject.asked.batch
    # Fits with thousands of clusters have large tables, so fewer are held at once.
    step = max(1, _TABLE_CELLS // ((len(batch.names) if batch else 1) * shape[0] * shape[1]))

    def part(first: int) -> Compared:
        fits, fetch = slice(first, first + step), slab.posteriors
        codes, marks = every_code[fits], (slab.drawn[fits], slab.usable[fits], slab.headline[fits])
        labelled = (slab.labels[fits] != NO_LABEL) | ~slab.usable[fits, None]
        whole, seen = (overlap(subject.codes, codes, shape, each) for each in (labelled, marks[0]))
        matches = matching.match(whole, subject.order)
        posteriors = None if fetch is None else lambda fit: fetch(first + fit)
        return Compared(
            subject, codes, behind[fits], labelled, *marks, whole, seen, matches, posteriors
        )

    return map(part, range(0, len(every_code), step))


class Totals:
    """What a statistic's `finish` is given: the tallies of the whole cube."""

    def __init__(
        self, subject: Subject, headline: Mask, usable: Mask, rings: list[Ring], *tallies: Tally
    ) -> None:
        self.subject, self.headline, self.usable = subject, headline, usable
        self.ring, self.known_ring = rings[0], rings[-1]
        self.lists = {k: np.concatenate(v) for tally in tallies for k, v in tally.lists.items()}
        self.chosen = headline & usable
        self.sums = {name: sums for tally in tallies for name, sums in tally.sums.items()}
        self.rows = {
            name: np.concatenate(pieces).reshape(*headline.shape, *pieces[0].shape[1:])
            for tally in tallies
            for name, pieces in tally.rows.items()
        }
        self.done: dict[str, Array] = {}  # The variables of the statistics before it.

    def of_starts(self, name: str) -> Array:
        """Challengers are no draws of the user's procedure, so no component counts them."""
        return self.rows[name][:, : self.ring.ranking.shape[1]]

    def components(self, name: str, prefix: str, span: Any = 1) -> dict[str, Array]:
        """The variance components of some rows, whose values lie within `span` of each other."""
        whole, bounds = decompose(values := self.of_starts(name), span)
        return {
            f"{prefix}_variance": whole.by_source(),
            f"{prefix}_variance_interval": bounds[..., :2, :],
            f"{prefix}_total": whole.total,
            f"{prefix}_total_interval": bounds[..., 2, :],
            f"{prefix}_reml": reml(values)[..., :2],
        }
