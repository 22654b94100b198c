"""One evaluation set of a finished cube, as the tasks of the summaries read it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from jostle.pipeline.execution.job import Job
from jostle.pipeline.study.values import load_values
from jostle.storage.store import ORIGINAL, Cube, set_group
from jostle.tasks.arrays import Array, Mask, Values
from jostle.tasks.statistics.summaries import feature_means
from jostle.tasks.statistics.tally import Asked, Slab, Subject
from jostle.tasks.statistics.variance.all_pairs import Ring


@dataclass(frozen=True)
class SetReader:
    cube: Cube
    name: str
    cases: int
    role_masks: dict[str, Mask]  # The roles that a `Slab` has, over (sample, start).
    rings: list[Ring]  # Of the starts, and with challengers of the best-known fits.
    asked: Asked
    job: Job | None  # None for fits that were made elsewhere.
    partial_labels: bool  # Whether those left the undrawn cases without labels.

    @property
    def group(self) -> str:
        return set_group(self.name)

    @property
    def labels_per_sample(self) -> int:
        return self.cube.starts * self.cases

    def subject(self, with_values: bool = True) -> Subject:
        """The reference, and what the fits are asked about it."""
        store = self.cube.store
        read = partial(store.read, self.group)
        values = self._values() if with_values and self._has_means else None
        solutions = None
        if self.cube.challengers and with_values:
            known = partial(store.read, "search")
            solutions = (known("plain_labels"), known("labels", 0)) if self.name == ORIGINAL else ()
        levels = read("level_feature") if values is not None and self._has("level") else None
        return Subject(read("reference"), read("cluster"), values, self.asked, solutions, levels)

    def _values(self) -> Values:
        if self.job is None or self.name not in self.job.sets:
            return load_values(self.cube.store, self.group)
        return self.job.data().sets[self.job.sets.index(self.name)]

    def _has(self, variable: str) -> bool:
        return variable in self._variables

    @cached_property
    def _variables(self) -> list[str]:
        return self.cube.store.names(self.group)

    @property
    def _has_means(self) -> bool:
        if not self._has("feature"):
            return False
        features = self.cube.store.array(self.group, "feature").shape[0]
        return bool(features <= feature_means.MAX_FEATURES)

    def slab(self, samples: range) -> Slab:
        rows = slice(samples.start, samples.stop)
        labels = self.cube.labels(rows, self.name).reshape(-1, self.cases)
        if self.name == ORIGINAL:
            drawn = np.repeat(self.cube.drawn(rows), self.cube.width, axis=0)
        else:
            drawn = np.ones(labels.shape, dtype=bool)
        role_masks = {role: each[rows].ravel() for role, each in self.role_masks.items()}
        posteriors = self._posteriors(samples.start) if self._has("posteriors") else None
        return Slab(labels, drawn, posteriors=posteriors, **role_masks)

    def _posteriors(self, first_sample: int) -> Callable[[int], Array]:
        """A function from a fit's place in the slab to its posteriors."""
        store = self.cube.store

        @lru_cache(maxsize=2)  # One chunk of the starts, and one of the challengers.
        def chunk(group: str, *corners: int) -> Array:
            return store.read(group, "posteriors", (slice(*corners[:2]), slice(*corners[2:])))

        def of_fit(fit: int) -> Array:
            sample = first_sample + fit // self.cube.width
            group, start = self.cube.place(self.group, fit % self.cube.width)
            height, width, *_ = store.array(group, "posteriors").chunks
            row = sample - sample % height
            column = start - start % width
            held = chunk(group, row, row + height, column, column + width)
            return np.asarray(held[sample - row, start - column])

        return of_fit
