"""Fill the cube: make room for the fits, and give each unfinished block to a task."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from math import ceil
from typing import Any, NamedTuple

from jostle.errors import JostleWarning
from jostle.pipeline.execution.attempts import TIMED_OUT
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.resources import check_resources
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.refitting import Outcome, Target, ownership, refit_blocks
from jostle.pipeline.stages.stage import Stage
from jostle.pipeline.study import sizing
from jostle.pipeline.study.plan import BLOCK_BYTES
from jostle.pipeline.study.run import Run
from jostle.storage.store import ORIGINAL, STATUS, Layout, blocks, set_group
from jostle.storage.store.blocks import Block
from jostle.storage.store.provenance import other_versions
from jostle.storage.store.variables import CHALLENGERS
from jostle.tasks.fitting.refit import fit_failure
from jostle.tasks.status import FAILED

NULL_TASKS_PER_WORKER = 8


class Unfinished(NamedTuple):
    """A block of a run's starts or challengers."""

    run: Run
    target: Target
    block: Block
    fits: int  # Those that are left.


def _add_tasks(graph: Graph, runs: Sequence[Run], scheduler: Scheduler) -> None:
    """Blocks with the same samples and preprocessing go to one task, which shares that work."""
    teams = 1 if runs[0].null_table else sizing.teams(runs, scheduler.workers)
    # For each set of blocks that could share a task: the tasks into which they are packed.
    tasks: dict[Any, list[list[Unfinished]]] = defaultdict(lambda: [[]])
    left = dict.fromkeys(runs, 0)  # Each run's blocks that are not yet done.
    for place, (run, layout) in enumerate(zip(runs, _layouts(runs, scheduler), strict=True)):
        preprocessing = run.refit_design(run.root.choice).preparation
        team = place % teams
        for target in _make_room(run, layout, scheduler):
            for block, fits in blocks.unfinished(run.store, target.layout).items():
                part = Unfinished(run, target, block, fits)
                key = run.null_table, preprocessing, team, block.samples, block.starts.start
                _join(tasks[key], part)
                left[run] += 1

    refusing: set[Run] = set()

    def receive(parts: list[Unfinished], outcomes: list[Outcome]) -> None:
        for (run, _, block, _), outcome in zip(parts, outcomes, strict=True):
            if outcome.unsaved is not None:
                blocks.save_block(run.store, block, outcome.unsaved, None)
            if outcome.refused:
                refusing.add(run)
            left[run] -= 1
            if not left[run]:
                _conclude(run, run in refusing)

    for run in (each for each in runs if not left[each]):
        _conclude(run, refused=False)
    for parts in chain.from_iterable(tasks.values()):
        targets = [graph.share(part.target) for part in parts]
        own = [part.block for part in parts]
        work = sum(part.fits for part in parts)
        graph.add(refit_blocks, own, *targets, work=work, fits=True, then=partial(receive, parts))


def _join(tasks: list[list[Unfinished]], part: Unfinished) -> None:
    """Add to the last task, or begin another. A task holds its blocks until all are fitted."""
    size = sum(each.target.layout.bytes_of(each.block) for each in [*tasks[-1], part])
    if tasks[-1] and size > BLOCK_BYTES:
        tasks.append([])
    tasks[-1].append(part)


def _layouts(runs: Sequence[Run], scheduler: Scheduler) -> list[Layout]:
    """A cube keeps the blocks that it has. New ones are cut alike, so that they can share tasks."""
    if runs[0].null_table:
        tables = len({(run.null_table, run.design.preparation) for run in runs})
        tasks = NULL_TASKS_PER_WORKER * scheduler.workers / tables
        return [_null_layout(run, tasks) for run in runs]
    layouts = []
    for run in runs:
        root = run.root
        layout = sizing.layout_of(run, runs, scheduler.workers, root.choice)
        if root.block is not None:
            layout = replace(layout, block_samples=root.block[0], block_starts=root.block[1])
        layouts.append(replace(layout, parameters=root.parameters))
    height = min(layout.block_samples for layout in layouts)
    return [
        layout if run.root.block else replace(layout, block_samples=height)
        for run, layout in zip(runs, layouts, strict=True)
    ]


def _null_layout(run: Run, tasks: float) -> Layout:
    """A null table keeps only each fit's scores, so a block may have any number of samples."""
    samples = run.design.study.resamples
    return Layout(
        samples,
        run.design.starts,
        block_samples=min(samples, ceil(samples / tasks)),
        block_starts=run.design.starts,
        cases={ORIGINAL: len(run.inputs.table)},
        components=0,
        choices=False,
        scored=_clusters(run),
    )


def _clusters(run: Run) -> int:
    return run.store.array(set_group(ORIGINAL), "cluster").shape[0]


def _make_room(run: Run, layout: Layout, scheduler: Scheduler) -> list[Target]:
    """Leave arrays of the size asked for, with the fits that are finished."""
    store = run.store
    root = run.root
    if not run.null_table:
        _check_and_tell(run, layout, scheduler)
    # This drops the record, and the results of later stages. Finished blocks stay; see `RESUMED`.
    REFITS.forget(run, **run.size)

    layouts = [(layout, root.block is not None)]
    if not root.challenged:
        store.drop(CHALLENGERS)  # Those of an earlier reference.
    if root.search and root.search.challengers:
        theirs = layout.of_challengers(root.search.challengers)
        if root.challenged:
            theirs = replace(theirs, block_starts=store.array(*theirs.status).chunks[1])
        layouts.append((theirs, root.challenged))
    for each, exists in layouts:
        if not exists:
            blocks.allocate(store, each)
            continue
        blocks.grow(store, each)
        if _has_more_time(run):
            blocks.reopen(store, each, TIMED_OUT)
    store.update(
        block=[layout.block_samples, layout.block_starts],
        challenged=len(layouts) > 1,
        time_limit=run.time_limit or root.time_limit,
    )

    job = Job.of(run)
    recipe = run.refit_design(root.choice).refit_recipe
    return [Target(job, recipe, each, ownership(run.root)) for each, _ in layouts]


def _check_and_tell(run: Run, layout: Layout, scheduler: Scheduler) -> None:
    fits = layout.samples * layout.starts
    done = blocks.finished_fits(run.store)
    needs = sizing.needs_of(run, layout, _clusters(run))
    check_resources(needs, run.store, scheduler, 1 - done / fits)
    if not 0 < done < fits:
        return
    scheduler.progress.say(f"Continuing: {done:,} of {fits:,} fits are done.")
    differing = other_versions(run.root.versions)
    if differing:
        warnings.warn(
            f"The finished fits were made with another version of {differing}, so the result may "
            "differ from a fresh run's.",
            JostleWarning,
            stacklevel=2,
        )


def _conclude(run: Run, refused: bool) -> None:
    """`refused` is whether the estimator refused its parameters. A null table may fail wholly."""
    if run.null_table or (run.store.read(*STATUS) != FAILED).any():
        REFITS.record(run)
        return
    messages = Counter(run.store.read("fits", "message").ravel().tolist())
    cause = messages.most_common(1)[0][0]
    if run.parent is None:
        raise fit_failure("Every refit failed, most often with", cause, refused)
    run.failure = cause


def _has_more_time(run: Run) -> bool:
    """Whether fits that ran out of time get another go."""
    before = run.root.time_limit
    return bool(run.time_limit and before and run.time_limit > before)


# A new version would not repeat a finished fit: a store continues under the study that it recorded.
REFITS = Stage(
    "refits",
    title="Refits",
    needs=("reference",),
    version=1,
    add_tasks=_add_tasks,
    inputs=lambda run: run.size,
    in_doubt=_has_more_time,
)
