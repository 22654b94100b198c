"""The last stage: reduce the cube to its summaries, without ever holding it whole.

A few tasks, the *lanes*, each stream through a run of samples. Their number and their order
depend on the cube's shape alone, so every scheduler adds the same numbers in the same order.
"""

from collections import Counter as Count
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from math import ceil
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from jostle.errors import fit_failure
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.consensus import add_consensus
from jostle.pipeline.study.questions import Questions
from jostle.pipeline.study.values import load_values
from jostle.storage.store.cube import ORIGINAL, STATUS, Layout, cut, set_group
from jostle.storage.store.store import Store
from jostle.tasks import status
from jostle.tasks.arrays import Array, Labels, Mask
from jostle.tasks.statistics import marks
from jostle.tasks.statistics.finishing import cluster_sizes, summarise, summarise_batches
from jostle.tasks.statistics.overlap import encode, reference_codes
from jostle.tasks.statistics.summaries import feature_means
from jostle.tasks.statistics.summaries.purity import purity
from jostle.tasks.statistics.tally import Asked, Counter, Slab, Subject, Tally, merge
from jostle.tasks.statistics.variance.all_pairs import Ring, compare_fits, summarise_pairs

SLAB_LABELS = 2**19
LANE_LABELS = 2**25
LANES = (8, 64)


@dataclass(frozen=True)
class Source:
    """One evaluation set of a finished cube, as a task reads it."""

    store: Store
    name: str
    layout: Layout
    headline: Mask
    usable: Mask
    ring: Ring
    asked: Asked

    @property
    def group(self) -> str:
        return set_group(self.name)

    @property
    def labels_per_sample(self) -> int:
        return self.layout.starts * self.layout.cases[self.name]

    def subject(self, with_values: bool = True) -> Subject:
        read = partial(self.store.read, self.group)
        values = load_values(self.store, self.group) if with_values and self._has_means else None
        return Subject(read("reference"), read("cluster"), values, self.asked)

    @property
    def _has_means(self) -> bool:
        """Fits made elsewhere come without features."""
        if not self.store.has(self.group, "feature"):
            return False
        return bool(self.store.array(self.group, "feature").shape[0] <= feature_means.MAX_FEATURES)

    def slab(self, samples: range) -> Slab:
        rows = slice(samples.start, samples.stop)
        labels = self.store.read(self.group, "labels", rows).reshape(
            -1, self.layout.cases[self.name]
        )
        if self.name == ORIGINAL:
            drawn = np.repeat(
                self.store.read("fits", "draws", rows) > 0, self.layout.starts, axis=0
            )
        else:
            drawn = np.ones(labels.shape, dtype=bool)
        posteriors = self._posteriors(samples.start) if self.layout.components else None
        return Slab(
            labels, drawn, self.usable[rows].ravel(), self.headline[rows].ravel(), posteriors
        )

    def _posteriors(self, first: int) -> Callable[[int], Array]:
        height, width, *_ = self.store.array(self.group, "posteriors").chunks

        @lru_cache(maxsize=1)
        def chunk(row: int, column: int) -> Array:
            index = np.s_[row * height : (row + 1) * height, column * width : (column + 1) * width]
            return self.store.read(self.group, "posteriors", index)

        def of_fit(fit: int) -> Array:
            sample, start = divmod(first * self.layout.starts + fit, self.layout.starts)
            return np.asarray(
                chunk(sample // height, start // width)[sample % height, start % width]
            )

        return of_fit


def reduce_cube(store: Store, layout: Layout, questions: Questions, scheduler: Scheduler) -> None:
    """Compute and store every summary of every evaluation set."""
    words, objective = store.read(*STATUS), store.read("fits", "objective")
    usable = words != status.FAILED
    if not usable.any():
        (cause, _), *_ = Count(store.read("fits", "message").ravel().tolist()).most_common()
        raise fit_failure("Every refit failed, most often with", cause)
    ranked = status.has_objective(objective)
    headline = status.headline_fits(words, objective, ranked)
    store.put("fits", {"headline": headline})
    graph = Graph()
    for name, cases in layout.cases.items():
        ring = Ring.of(usable.sum(axis=1), status.ranking(words, objective), ranked, cases)
        asked = questions.asked(name == ORIGINAL)
        _add_set(graph, Source(store, name, layout, headline, usable, ring, asked), questions)
    if questions.consensus is not None:
        add_consensus(graph, store, layout, headline & usable, questions.consensus)
    scheduler.run(graph, "Summaries")


def _add_set(graph: Graph, source: Source, questions: Questions) -> None:
    shared = graph.share(source)

    def over_lanes(task: Callable[[Source, range], Tally], samples: int) -> TaskRef:
        wanted = int(np.clip(samples * source.labels_per_sample // LANE_LABELS, *LANES))
        lanes = cut(range(samples), ceil(samples / wanted))
        tallies = [graph.add(task, shared, lane, work=len(lane)) for lane in lanes]
        return reduce(partial(graph.add, merge), tallies)

    fits = over_lanes(tally_fits, source.layout.samples)
    graph.add(finish_fits, shared, fits, then=partial(_save, source, questions))
    pairs = over_lanes(tally_pairs, len(source.ring.samples))
    graph.add(finish_pairs, shared, pairs, then=partial(source.store.put, source.group))


def tally_fits(source: Source, samples: range) -> Tally:
    """Task: compare the fits of some samples with the reference."""
    counter = Counter(source.subject())
    for part in cut(samples, max(1, SLAB_LABELS // source.labels_per_sample)):
        counter.add(source.slab(part))
    return counter.tally


def tally_pairs(source: Source, places: range) -> Tally:
    """Task: compare the fits of some samples with each other and with their partners'."""
    ring, height = source.ring, source.layout.block_samples
    subject, tally = source.subject(with_values=False), Tally()
    # Cases that all fits in view treat alike are counted once, so a narrow view is cheaper.
    step = min(
        max(1, SLAB_LABELS // source.labels_per_sample), max(4, 2**17 // source.labels_per_sample)
    )

    @lru_cache(maxsize=(step + ring.reach) // height + 2)
    def block(number: int) -> Labels:
        labels = source.store.read(
            source.group, "labels", np.s_[number * height : (number + 1) * height]
        )
        return encode(labels.reshape(-1, labels.shape[2]))[0].reshape(labels.shape)

    def codes_of(place: int) -> Labels:
        number, row = divmod(int(ring.samples[place]), height)
        return np.asarray(block(number)[row, ring.ranking[place]])

    reference = subject.codes
    for part in cut(places, step):
        for name, sums in compare_fits(
            ring, part, codes_of, reference, len(subject.clusters)
        ).items():
            tally.add(name, sums)
    return tally


def finish_fits(source: Source, tally: Tally) -> dict[str, Array]:
    """Task: the merged comparisons with the reference, as variables."""
    out = summarise(tally, source.subject(), source.headline, source.usable)
    return out | {"scores": np.moveaxis(out["scores"], 2, 0)}


def finish_pairs(source: Source, tally: Tally) -> dict[str, Array]:
    """Task: the merged comparisons between fits, as variables."""
    subject = source.subject(with_values=False)
    out = summarise_pairs(source.ring, tally.sums, cluster_sizes(subject))
    if (batch := source.asked.batch) is not None:
        out |= summarise_batches(batch, subject.codes, len(subject.clusters), out)
    return out


def _save(source: Source, questions: Questions, summaries: dict[str, Array]) -> None:
    read = partial(source.store.read, source.group)
    clusters = read("cluster")
    labels: dict[str, Sequence[Any] | Array] = {
        "other": clusters,
        "source": marks.SOURCES,
        "quantile": marks.BAND,
        "bound": ("low", "high"),
        "statistic": ("mean", "sd", "min", "max"),
        "score": (*marks.SCORES, *questions.scores),
        "outcome": marks.FATES,
    }
    if source.ring.ranked:
        labels["best_of"] = np.arange(source.layout.starts) + 1
    if source.name == ORIGINAL:
        if questions.batch is not None:
            labels["batch"] = questions.batch.names
        if questions.pairs is not None:
            labels["pair_first"], labels["pair_second"] = read("case")[questions.pairs.T]
        if (known := questions.known) is not None:
            codes = reference_codes(read("reference"), clusters)
            labels |= purity(codes, len(clusters), known.codes, known.names)
    source.store.put(source.group, {**labels, **summaries})
