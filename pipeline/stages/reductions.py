"""The last stage: reduce the cube to its summaries, without ever holding it whole.

Tasks called *lanes* each stream through a run of samples. Their number and their order
depend on the cube's shape alone, so every scheduler adds the same numbers in the same order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from importlib import import_module
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.consensus import add_consensus
from jostle.pipeline.stages.evidence import add_evidence
from jostle.pipeline.study import plan
from jostle.pipeline.study.questions import Questions
from jostle.pipeline.study.values import load_values
from jostle.storage.store import ORIGINAL, Layout, Root, Store, cut, set_group
from jostle.storage.store.cube import DRAWS
from jostle.storage.store.variables import CHALLENGERS, SET, STATISTICS
from jostle.tasks import status
from jostle.tasks.arrays import NO_LABEL, Array, Labels, Mask, Values
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.statistics.overlap import encode
from jostle.tasks.statistics.summaries import feature_means
from jostle.tasks.statistics.tally import Asked, Slab, Subject, Tally, Totals, compare, merge
from jostle.tasks.statistics.variance.all_pairs import Ring, compare_fits

SLAB_LABELS = 2**19
MERGED_AT_ONCE = 8
MOST_EXAMINED = 200


@dataclass(frozen=True)
class Roles:
    """(sample, start then challenger): what each fit counts as."""

    usable: Mask
    headline: Mask
    best_start: Mask
    best_known: Mask
    examined: Mask


@dataclass(frozen=True)
class SetReader:
    """One evaluation set of the finished cubes, as a task reads it."""

    store: Store
    name: str
    layouts: list[Layout]
    roles: Roles
    rings: list[Ring]  # Of the starts, and with challengers of the best-known fits.
    asked: Asked
    partial_labels: bool
    job: Job | None

    @property
    def layout(self) -> Layout:
        return self.layouts[0]

    @property
    def group(self) -> str:
        return set_group(self.name)

    @property
    def labels_per_sample(self) -> int:
        return self.layout.starts * self.layout.cases[self.name]

    def subject(self, with_values: bool = True) -> Subject:
        read, rivals = partial(self.store.read, self.group), None
        values = self._values() if with_values and self._has_means else None
        if len(self.layouts) > 1 and with_values:
            known = partial(self.store.read, "search")
            rivals = (known("plain_labels"), known("labels", 0)) if self.name == ORIGINAL else ()
        levels = read("level_feature") if values is not None and self._has_levels else None
        return Subject(read("reference"), read("cluster"), values, self.asked, rivals, levels)

    def labels(self, rows: slice, cubes: int = 2) -> Labels:
        groups = (layout.prefix + self.group for layout in self.layouts[:cubes])
        parts = [self.store.read(group, "labels", rows) for group in groups]
        return np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]

    def _values(self) -> Values:
        if self.job is None or self.name not in self.job.sets:
            return load_values(self.store, self.group)
        return self.job.data().sets[self.job.sets.index(self.name)]

    @cached_property
    def _has_levels(self) -> bool:
        return self.store.has(self.group, "level")

    @property
    def _has_means(self) -> bool:
        """Fits made elsewhere come without features."""
        if not self.store.has(self.group, "feature"):
            return False
        return bool(self.store.array(self.group, "feature").shape[0] <= feature_means.MAX_FEATURES)

    def slab(self, samples: range) -> Slab:
        rows, width = slice(samples.start, samples.stop), self.roles.usable.shape[1]
        labels = self.labels(rows).reshape(-1, self.layout.cases[self.name])
        if self.name == ORIGINAL:
            drawn = np.repeat(self.store.read(*DRAWS, rows) > 0, width, axis=0)
        else:
            drawn = np.ones(labels.shape, dtype=bool)
        roles = {name: marks[rows].ravel() for name, marks in vars(self.roles).items()}
        posteriors = self._posteriors(samples.start * width) if self.layout.components else None
        return Slab(labels, drawn, posteriors=posteriors, **roles)

    def _posteriors(self, first: int) -> Callable[[int], Array]:
        @lru_cache(maxsize=len(self.layouts))
        def chunk(group: str, *corners: int) -> Array:
            index = slice(*corners[:2]), slice(*corners[2:])
            return self.store.read(group, "posteriors", index)

        def of_fit(fit: int) -> Array:
            sample, start = divmod(first + fit, self.roles.usable.shape[1])
            group = self.group
            if start >= self.layout.starts:
                group, start = CHALLENGERS + group, start - self.layout.starts
            height, width, *_ = self.store.array(group, "posteriors").chunks
            row, column = sample - sample % height, start - start % width
            held = chunk(group, row, row + height, column, column + width)
            return np.asarray(held[sample - row, start - column])

        return of_fit


def reduce_cube(
    store: Store,
    layouts: list[Layout],
    questions: Questions,
    scheduler: Scheduler,
    fitted: tuple[Job, Recipe] | None = None,
    partial_labels: bool = False,
) -> None:
    """Compute and store every summary of every evaluation set.

    Fits made elsewhere come without `fitted`, and may have left undrawn cases without labels.
    """
    starts, graph = layouts[0].starts, Graph()
    words, objective = (
        np.hstack([store.read(each.status[0], name) for each in layouts])
        for name in ("status", "objective")
    )
    own = words[:, :starts], objective[:, :starts]
    ranked, roles = status.has_objective(own[1]), _roles(store.root(), words, objective, starts)
    store.save_variables("fits", {"headline": status.headline_fits(*own, ranked)})
    if len(layouts) > 1:
        store.save_variables(layouts[1].status[0], {"headline": roles.headline[:, starts:]})
    for name, cases in layouts[0].cases.items():
        rings = [Ring.of(roles.usable[:, :starts].sum(axis=1), status.ranking(*own), ranked, cases)]
        if len(layouts) > 1:
            usable = (roles.usable & roles.best_known).sum(axis=1)
            rings.append(
                Ring.of(usable, roles.best_known.argmax(axis=1)[:, None], False, cases * starts**2)
            )
        asked, job = questions.asked(name == ORIGINAL), fitted[0] if fitted else None
        _add_set(graph, SetReader(store, name, layouts, roles, rings, asked, partial_labels, job))
    if fitted is not None:
        add_evidence(graph, *fitted, layouts, roles.headline & roles.usable)
    if questions.consensus is not None:
        add_consensus(graph, store, layouts, roles.headline & roles.usable, questions.consensus)
    scheduler.run(graph, "Summaries")


def _roles(root: Root, words: Array, objective: Array, starts: int) -> Roles:
    usable, room = words != status.FAILED, ((0, 0), (0, words.shape[1] - starts))
    own = words[:, :starts], objective[:, :starts]
    best_start = np.pad(status.headline_fits(*own, status.has_objective(own[1])), room)
    known = best_start
    if root.search and root.search.challengers:
        best_start = np.pad(status.headline_fits(*own, ranked=True), room)
        known = status.best_known_fits(words, objective, starts, root.search.margin)
    headline = known if root.search_mode == "adopt" else best_start
    chosen, examined = np.flatnonzero(headline & usable), np.zeros(words.shape, dtype=bool)
    examined.flat[np.random.default_rng(0).permutation(chosen)[:MOST_EXAMINED]] = True
    return Roles(usable, headline, best_start, known, examined)


def _add_set(graph: Graph, source: SetReader) -> None:
    shared = graph.share(source)

    def over_lanes(task: Callable[..., Tally], samples: int, *more: int) -> TaskRef:
        lanes = plan.lanes(samples, source.layout.starts, source.layout.cases[source.name])
        tallies = [graph.add(task, shared, lane, *more, work=len(lane)) for lane in lanes]
        while len(tallies) > 1:  # A chain would hold a cluster up, and pairs fill a laptop.
            runs = cut(range(len(tallies)), MERGED_AT_ONCE)
            tallies = [reduce(partial(graph.add, merge), tallies[r.start : r.stop]) for r in runs]
        return tallies[0]

    fits = over_lanes(tally_fits, source.layout.samples)
    pairs = [over_lanes(tally_pairs, len(each.samples), at) for at, each in enumerate(source.rings)]
    graph.add(finish, shared, fits, *pairs, then=partial(_save, source))


def _save(source: SetReader, variables: dict[str, Array]) -> None:
    """What has a row for each fit is parted between the starts' group and the challengers'."""
    starts, theirs = source.layout.starts, {}
    for name, values in variables.items():
        if "start" in (dims := SET[name].dims) and values.shape[dims.index("start")] > starts:
            variables[name], theirs[name] = np.split(values, [starts], dims.index("start"))
    source.store.save_variables(source.group, variables)
    if theirs:
        source.store.save_variables(CHALLENGERS + source.group, theirs)


def _statistics() -> list[Any]:
    return [import_module(f"jostle.tasks.statistics.summaries.{name}") for name in STATISTICS]


def tally_fits(source: SetReader, samples: range) -> Tally:
    """Task: compare the fits of some samples with the reference."""
    subject, tally = source.subject(), Tally()
    blocks, wholes = (
        [getattr(s, f) for s in _statistics() if hasattr(s, f)] for f in ("block", "samples")
    )
    for part in cut(samples, max(1, SLAB_LABELS // source.labels_per_sample)):
        slab = source.slab(part)
        for statistic in wholes:
            statistic(subject, slab, tally)
        for fits in compare(subject, slab):
            for block in blocks:
                block(fits, tally)
    return tally


def tally_pairs(source: SetReader, places: range, which: int) -> Tally:
    """Task: compare the fits of some samples with each other and with their partners'."""
    ring, height = source.rings[which], source.layout.block_samples
    subject, tally = source.subject(with_values=False), Tally()
    # Cases that all fits in view treat alike are counted once, so a narrow view is cheaper.
    step = min(
        max(1, SLAB_LABELS // source.labels_per_sample), max(4, 2**17 // source.labels_per_sample)
    )

    @lru_cache(maxsize=(step + ring.reach) // height + 2)
    def block(number: int) -> Labels:
        labels = source.labels(np.s_[number * height : (number + 1) * height], cubes=1 + which)
        codes = encode(labels.reshape(-1, labels.shape[2]))[0].reshape(labels.shape)
        return np.where(labels == NO_LABEL, -1, codes) if source.partial_labels else codes

    def codes_of(place: int) -> Labels:
        number, row = divmod(int(ring.samples[place]), height)
        return np.asarray(block(number)[row, ring.ranking[place]])

    reference = subject.codes
    for part in cut(places, step):
        for name, sums in compare_fits(
            ring, part, codes_of, reference, len(subject.clusters)
        ).items():
            tally.add(f"known_{name}" if which else name, sums)
    return tally


def finish(source: SetReader, *tallies: Tally) -> dict[str, Array]:
    """Task: the merged tallies as variables. Rows that have a variable's name are kept whole."""
    cube = Totals(
        source.subject(), source.roles.headline, source.roles.usable, source.rings, *tallies
    )
    cube.done = {name: rows for name, rows in cube.rows.items() if name in SET}
    for statistic in _statistics():
        cube.done |= statistic.finish(cube)
    if (pairs := source.asked.pairs) is not None:
        ids = source.store.read(source.group, "case")
        cube.done["pair_first"], cube.done["pair_second"] = ids[pairs.T]
    return cube.done
