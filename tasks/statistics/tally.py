"""What the summaries need from the cube, gathered a few samples at a time."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Labels, Mask, Values
from jostle.tasks.statistics import matching
from jostle.tasks.statistics.overlap import add_rows, encode, overlap, reference_codes
from jostle.tasks.statistics.summaries.coassociation import named_pairs, pooled_pairs
from jostle.tasks.statistics.summaries.fates import NO_FATE, fates
from jostle.tasks.statistics.summaries.feature_means import matched_means
from jostle.tasks.statistics.summaries.recurrence import best_jaccard
from jostle.tasks.statistics.summaries.scores import Score, standard_scores, user_scores
from jostle.tasks.statistics.summaries.support import company

_TABLE_CELLS = 2**21


@dataclass(frozen=True)
class Asked:
    """Optional statistics. Cases are given by position."""

    scores: Mapping[str, Score] = field(default_factory=dict)
    pairs: Ints | None = None
    batch: Ints | None = None


@dataclass(frozen=True)
class Subject:
    """One evaluation set and the reference's view of it."""

    labels: Labels
    clusters: Ints
    values: Values | None
    asked: Asked

    @property
    def codes(self) -> Labels:
        return reference_codes(self.labels, self.clusters)


@dataclass(frozen=True)
class Slab:
    """Some fits, flattened to one axis."""

    labels: Labels
    drawn: Mask
    usable: Mask
    headline: Mask
    posteriors: Callable[[int], Array] | None
    """Fetches one fit's (case, component). Only those of headline fits are needed."""


@dataclass
class Tally:
    """`rows` are pieces with a row for each fit, in order. `sums` add up over fits."""

    rows: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))
    sums: dict[str, Array] = field(default_factory=dict)

    def running(self, name: str, *shape: int) -> Array:
        """The sum of that name, to be added to in place."""
        if name not in self.sums:
            self.sums[name] = np.zeros(shape)
        return self.sums[name]

    def add(self, name: str, values: Array) -> None:
        self.running(name, *values.shape)[...] += values


def merge(first: Tally, second: Tally) -> Tally:
    """Both tallies as one. Neither is changed, since a scheduler may use it again."""
    rows = {name: first.rows[name] + pieces for name, pieces in second.rows.items()}
    return Tally(rows, {name: first.sums[name] + values for name, values in second.sums.items()})


class Counter:
    """Adds slabs to a tally."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.tally = subject, Tally()
        self.reference = subject.codes
        self.height = len(subject.clusters) + 1
        self.order = matching.by_first_case(self.reference)
        batch = subject.asked.batch
        self.levels = 1 if batch is None else int(batch.max()) + 1

    def add(self, slab: Slab) -> None:
        codes, behind = encode(slab.labels)
        # Fits with thousands of clusters have large tables, so fewer are held at once.
        step = max(1, _TABLE_CELLS // (self.levels * self.height * behind.shape[1]))
        for first in range(0, len(codes), step):
            self._add_fits(slab, slice(first, first + step), codes, behind)

    def _add_fits(self, slab: Slab, fits: slice, codes: Labels, behind: Ints) -> None:
        codes, behind, drawn = codes[fits], behind[fits], slab.drawn[fits]
        usable, headline = slab.usable[fits], slab.headline[fits]
        shape = self.height, behind.shape[1]
        everyone = np.ones(codes.shape, dtype=bool)
        whole, seen = (overlap(self.reference, codes, shape, among) for among in (everyone, drawn))
        matches = matching.match(whole, self.order)

        self.tally.rows["best_jaccard"].append(best_jaccard(seen))
        self.tally.rows["fate"].append(np.where(usable[:, None], fates(whole), NO_FATE))
        for name, values in self._against_reference(whole, matches, codes, drawn, usable).items():
            values[~usable] = np.nan
            self.tally.rows[name].append(values)

        self._add_company(seen[headline], codes[headline], drawn[headline])
        self._add_batches(codes[headline], drawn[headline], shape[1])
        chosen = np.flatnonzero(headline & usable)
        membership = self.tally.running("membership", len(self.reference), self.height - 1)
        if slab.posteriors is None:
            hits = matching.label_membership(matches[chosen], shape[1])
            add_rows(membership, hits, codes[chosen], everyone[chosen])
        else:
            for fit in chosen:
                posteriors = slab.posteriors(fits.start + fit)
                matching.add_posteriors(membership, posteriors, behind[fit, matches[fit]])

    def _against_reference(
        self, whole: Floats, matches: Ints, codes: Labels, drawn: Mask, usable: Mask
    ) -> dict[str, Floats]:
        """The statistics that a failed fit does not have."""
        subject, asked = self.subject, self.subject.asked
        own = np.empty((len(codes), len(asked.scores)))
        if asked.scores:
            own[usable] = user_scores(asked.scores, subject.labels, codes[usable])
        rows = {
            "scores": np.hstack([standard_scores(whole, matches), own]),
            "matched_jaccard": matching.matched_jaccard(whole, matches),
            "matched_size": matching.matched_sizes(whole, matches),
            "unmatched": matching.unmatched_clusters(whole, matches),
        }
        if subject.values is not None:
            rows["feature_means"] = matched_means(subject.values, codes, whole.shape[2], matches)
        if asked.pairs is not None:
            together, counted = named_pairs(codes, drawn, asked.pairs)
            rows["together"] = together.astype(np.float64)
            rows["together_if_drawn"] = np.where(counted, together, np.nan)
        return rows

    def _add_company(self, seen: Floats, codes: Labels, drawn: Mask) -> None:
        support = self.tally.running("company", len(self.reference), self.height)
        add_rows(support, company(seen), codes, drawn)
        self.tally.add("times_drawn", drawn.sum(axis=0))
        self.tally.add("pooled_pairs", pooled_pairs(seen))

    def _add_batches(self, codes: Labels, drawn: Mask, width: int) -> None:
        """Recurrence again, among the cases of each batch alone."""
        if (batch := self.subject.asked.batch) is None:
            return
        rows = (batch.astype(np.int32) * self.height + self.reference).astype(np.int32)
        tables = overlap(rows, codes, (self.levels * self.height, width), drawn)
        best = best_jaccard(tables.reshape(len(codes), self.levels, self.height, width))
        self.tally.add("batch_jaccard", np.stack([np.nansum(best, 0), (~np.isnan(best)).sum(0)]))


def by_fit(pieces: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """A tally's rows as (sample, start, ...)."""
    joined = np.concatenate(pieces)
    return joined.reshape(*shape, *joined.shape[1:])
