"""The last stage: reduce the cube to its summaries, without ever holding it whole.

A few tasks, the *lanes*, each stream through a run of samples. Their number and their order
depend on the cube's shape alone, so every scheduler adds the same numbers in the same order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from importlib import import_module
from math import ceil
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.consensus import add_consensus
from jostle.pipeline.study.questions import Questions
from jostle.pipeline.study.values import load_values
from jostle.storage.store import ORIGINAL, STATUS, Layout, Store, cut, set_group
from jostle.storage.store.variables import SET, STATISTICS
from jostle.tasks import status
from jostle.tasks.arrays import Array, Labels, Mask
from jostle.tasks.statistics.overlap import encode
from jostle.tasks.statistics.summaries import feature_means
from jostle.tasks.statistics.tally import Asked, Slab, Subject, Tally, Totals, compare, merge
from jostle.tasks.statistics.variance.all_pairs import Ring, compare_fits

SLAB_LABELS = 2**19
LANE_LABELS = 2**25
LANES = (8, 64)


@dataclass(frozen=True)
class SetReader:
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
    ranked = status.has_objective(objective)
    headline = status.headline_fits(words, objective, ranked)
    store.save_variables("fits", {"headline": headline})
    graph = Graph()
    for name, cases in layout.cases.items():
        ring = Ring.of(usable.sum(axis=1), status.ranking(words, objective), ranked, cases)
        asked = questions.asked(name == ORIGINAL)
        _add_set(graph, SetReader(store, name, layout, headline, usable, ring, asked))
    if questions.consensus is not None:
        add_consensus(graph, store, layout, headline & usable, questions.consensus)
    scheduler.run(graph, "Summaries")


def _add_set(graph: Graph, source: SetReader) -> None:
    shared = graph.share(source)

    def over_lanes(task: Callable[[SetReader, range], Tally], samples: int) -> TaskRef:
        wanted = int(np.clip(samples * source.labels_per_sample // LANE_LABELS, *LANES))
        lanes = cut(range(samples), ceil(samples / wanted))
        tallies = [graph.add(task, shared, lane, work=len(lane)) for lane in lanes]
        return reduce(partial(graph.add, merge), tallies)

    fits = over_lanes(tally_fits, source.layout.samples)
    pairs = over_lanes(tally_pairs, len(source.ring.samples))
    graph.add(finish, shared, fits, pairs, then=partial(source.store.save_variables, source.group))


def _statistics() -> list[Any]:
    return [import_module(f"jostle.tasks.statistics.summaries.{name}") for name in STATISTICS]


def tally_fits(source: SetReader, samples: range) -> Tally:
    """Task: compare the fits of some samples with the reference."""
    subject, tally = source.subject(), Tally()
    blocks = [each.block for each in _statistics() if hasattr(each, "block")]
    for part in cut(samples, max(1, SLAB_LABELS // source.labels_per_sample)):
        for fits in compare(subject, source.slab(part)):
            for block in blocks:
                block(fits, tally)
    return tally


def tally_pairs(source: SetReader, places: range) -> Tally:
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


def finish(source: SetReader, *tallies: Tally) -> dict[str, Array]:
    """Task: the merged tallies as variables. Rows that have a variable's name are kept whole."""
    cube = Totals(source.subject(), source.headline, source.usable, source.ring, *tallies)
    cube.done = {name: rows for name, rows in cube.rows.items() if name in SET}
    for statistic in _statistics():
        cube.done |= statistic.finish(cube)
    if (pairs := source.asked.pairs) is not None:
        ids = source.store.read(source.group, "case")
        cube.done["pair_first"], cube.done["pair_second"] = ids[pairs.T]
    return cube.done
