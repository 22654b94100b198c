"""Reduce the cube to its summaries, without ever holding it whole.

Each task streams through a lane: some consecutive samples. The lanes and the order in which their
tallies are merged depend on the cube's shape alone, so every scheduler gives the same bits.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from importlib import import_module
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.set_reader import SetReader
from jostle.pipeline.stages.stage import Stage
from jostle.pipeline.study import plan
from jostle.pipeline.study.questions import Questions
from jostle.pipeline.study.roles import Roles
from jostle.pipeline.study.run import Run
from jostle.storage.store import ORIGINAL, Cube, cut, set_group
from jostle.storage.store.variables import SET, STATISTICS
from jostle.tasks import status
from jostle.tasks.arrays import NO_LABEL, Array, Ints
from jostle.tasks.statistics.overlap import encode
from jostle.tasks.statistics.tally import Slab, Tally, Totals, compare, merge
from jostle.tasks.statistics.variance.all_pairs import Ring, compare_fits

SLAB_LABELS = 2**19
MERGED_AT_ONCE = 8
_SLAB_ROLES = ("usable", "headline", "best_start", "best_known", "examined")


def _add_tasks(graph: Graph, runs: Sequence[Run], scheduler: Scheduler) -> None:
    for run in runs:
        SUMMARIES.forget(run)
        record = partial(SUMMARIES.record, run, questions=run.questions.record())
        add_summaries(graph, run.cube, run.roles, run.questions, Job.of(run), then=record)


def add_summaries(
    graph: Graph,
    cube: Cube,
    roles: Roles,
    questions: Questions,
    job: Job | None,
    then: Callable[[], None] = lambda: None,
    partial_labels: bool = False,
) -> None:
    """Compute and store those of every evaluation set, and `then` say so."""
    store = cube.store
    headline = np.hstack([roles.best_start[:, : cube.starts], roles.headline[:, cube.starts :]])
    store.save_groups(cube.by_group("fits", {"headline": headline}))
    role_masks = {role: getattr(roles, role) for role in _SLAB_ROLES}
    waiting = set(store.root().sets)

    def save(name: str, variables: dict[str, Array]) -> None:
        store.save_groups(cube.by_group(set_group(name), variables))
        waiting.remove(name)
        if not waiting:
            then()

    for name in store.root().sets:
        cases = store.array(set_group(name), "reference").shape[0]
        rings = _rings(cube, roles, cases)
        asked = questions.asked(name == ORIGINAL)
        source = SetReader(cube, name, cases, role_masks, rings, asked, job, partial_labels)
        _add_set(graph, source, partial(save, name))


def _rings(cube: Cube, roles: Roles, cases: int) -> list[Ring]:
    """Which samples' fits are compared with each other: the starts, and the best-known fits."""
    starts = np.s_[:, : cube.starts]
    ranking = status.ranking(roles.status[starts], roles.objective[starts])
    ranked = status.has_objective(roles.objective[starts])
    rings = [Ring.of(roles.usable[starts].sum(axis=1), ranking, ranked, cases)]
    if cube.challengers:
        usable = (roles.usable & roles.best_known).sum(axis=1)
        best = roles.best_known.argmax(axis=1)[:, None]
        rings.append(Ring.of(usable, best, False, cases * cube.starts**2))
    return rings


def _add_set(graph: Graph, source: SetReader, save: Callable[[dict[str, Array]], None]) -> None:
    shared = graph.share(source)
    if source.cases > plan.LARGE_SET:
        graph.add(summarise_in_turn, shared, work=source.cube.samples, then=save)
        return

    def over_lanes(task: Callable[..., Tally], samples: int, *more: int) -> TaskRef:
        lanes = plan.lanes(samples, source.cube.starts, source.cases)
        tallies = [graph.add(task, shared, lane, *more, work=len(lane)) for lane in lanes]
        # One chain of merges would hold up a cluster, and a tree of pairs would fill a laptop.
        while len(tallies) > 1:
            parts = cut(range(len(tallies)), MERGED_AT_ONCE)
            tallies = [reduce(partial(graph.add, merge), tallies[p.start : p.stop]) for p in parts]
        return tallies[0]

    fits = over_lanes(tally_fits, source.cube.samples)
    pairs = [over_lanes(tally_pairs, len(each.samples), at) for at, each in enumerate(source.rings)]
    graph.add(finish, shared, fits, *pairs, then=save)


def _statistics() -> list[Any]:
    return [import_module(f"jostle.tasks.statistics.summaries.{name}") for name in STATISTICS]


def tally_fits(source: SetReader, samples: range) -> Tally:
    """Task: compare the fits of some samples with the reference."""
    subject = source.subject()
    tally = Tally()
    of_samples = [each.samples for each in _statistics() if hasattr(each, "samples")]
    of_fits = [each.block for each in _statistics() if hasattr(each, "block")]

    def add(slab: Slab) -> None:
        for statistic in of_samples:
            statistic(subject, slab, tally)
        for fits in compare(subject, slab):
            for statistic in of_fits:
                statistic(fits, tally)

    for part in cut(samples, max(1, SLAB_LABELS // source.labels_per_sample)):
        add(source.slab(part))  # It is freed before the next is read.
    return tally


def tally_pairs(source: SetReader, places: range, which: int) -> Tally:
    """Task: compare the fits of some samples of a ring with each other, and with the next ones'."""
    cube = source.cube
    ring = source.rings[which]
    height = cube.block_samples
    subject = source.subject(with_values=False)
    # Cases that all fits in view treat alike are counted once, so a narrow view is cheaper.
    narrow = max(4, 2**17 // source.labels_per_sample)
    step = min(narrow, max(1, SLAB_LABELS // source.labels_per_sample))

    @lru_cache(maxsize=(step + ring.reach) // height + 2)
    def block(number: int) -> Ints:
        rows = slice(number * height, (number + 1) * height)
        labels = cube.labels(rows, source.name, with_challengers=which > 0)
        codes, behind = encode(labels.reshape(-1, labels.shape[2]))
        # Several samples are held at once, so they take the smallest type.
        small = codes.reshape(labels.shape).astype(np.min_scalar_type(-behind.shape[1]))
        if source.partial_labels:
            small[labels == NO_LABEL] = -1
        return small

    def codes_of(place: int) -> Ints:
        number, row = divmod(int(ring.samples[place]), height)
        return np.asarray(block(number)[row, ring.ranking[place]])

    tally = Tally()
    reference = subject.codes
    for part in cut(places, step):
        sums = compare_fits(ring, part, codes_of, reference, len(subject.clusters))
        for name, each in sums.items():
            tally.add(f"known_{name}" if which else name, each)
    return tally


def summarise_in_turn(source: SetReader) -> dict[str, Array]:
    """Task: one pass after another, which holds the least."""
    pairs = [tally_pairs(source, range(len(r.samples)), at) for at, r in enumerate(source.rings)]
    return finish(source, tally_fits(source, range(source.cube.samples)), *pairs)


def finish(source: SetReader, *tallies: Tally) -> dict[str, Array]:
    """Task: the merged tallies as variables. Rows that have a variable's name are kept whole."""
    role_masks = source.role_masks
    totals = Totals(
        source.subject(), role_masks["headline"], role_masks["usable"], source.rings, *tallies
    )
    totals.done = {name: rows for name, rows in totals.rows.items() if name in SET}
    for statistic in _statistics():
        totals.done |= statistic.finish(totals)
    if source.asked.pairs is not None:
        ids = source.cube.store.read(source.group, "case")
        totals.done["pair_first"], totals.done["pair_second"] = ids[source.asked.pairs.T]
    return totals.done


SUMMARIES = Stage(
    "summaries",
    title="Summaries",
    needs=("refits",),
    version=1,
    add_tasks=_add_tasks,
    inputs=lambda run: run.questions.record().as_json(),
    # There is no telling whether the user's score functions are the same as last time.
    in_doubt=lambda run: bool(run.questions.scores),
)
