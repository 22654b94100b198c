"""The second stage: draw, preprocess, fit and assign, one task for each block of the cube."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job, WorkerData
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.search import load_challengers
from jostle.pipeline.study.plan import BLOCK_BYTES
from jostle.storage.store import Root, Store, cube, fingerprint
from jostle.storage.store.cube import COMMON, STATUS, Block, Key, Layout, set_group
from jostle.tasks.arrays import NO_LABEL, Mask
from jostle.tasks.fitting.challenge import challenge
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.refit import Fit, fit_failure
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.status import FAILED
from jostle.tasks.turns import SMALL_TABLE, in_turn


class Filling(NamedTuple):
    """A cube to fill. Those with the same `preparation` share the work on each sample."""

    job: Job
    recipe: Recipe
    layout: Layout
    preparation: str


def run_refits(cubes: list[Filling], scheduler: Scheduler, title: str) -> set[int]:
    """Do the fits that are left, and give the cubes whose estimator refused its parameters."""
    graph, refusing = Graph(), set[int]()
    tasks: dict[Any, list[Any]] = defaultdict(list)
    held: Counter[Any] = Counter()
    for place, each in enumerate(cubes):
        if not (blocks := cube.unfinished(each.job.store, each.layout)):
            continue
        shared, owner = graph.share(each), _ownership(each.job.store.root())
        for block, fits in blocks.items():
            held[key := (each.preparation, block.samples)] += each.layout.bytes_of(block)
            batch = held[key] // BLOCK_BYTES if len(cubes) > 1 else block
            tasks[key, batch].append((shared, (place, owner, block), fits))
    for parts in tasks.values():
        shared_ones, orders, counts = zip(*parts, strict=True)
        graph.add(
            refit_blocks, orders, *shared_ones, work=sum(counts), fits=True, then=refusing.update
        )
    scheduler.run(graph, title)
    return refusing


def check_refits(store: Store, refused: bool) -> None:
    if (store.read(*STATUS) == FAILED).all():
        (cause, _), *_ = Counter(store.read("fits", "message").ravel().tolist()).most_common()
        raise fit_failure("Every refit failed, most often with", cause, refused)


def refit_blocks(orders: Sequence[tuple[int, str, Block]], *cubes: Filling) -> list[int]:
    """Task: finish blocks that have the same samples. Run twice, it writes the same bytes."""
    data, draws = cubes[0].job.data(), []
    with ExitStack() as stack:
        parts = [_OpenBlock(c, block, stack) for c, (*_, block) in zip(cubes, orders, strict=True)]
        if all(_is_brief(each, data) for each in cubes):
            stack.enter_context(in_turn())
        for row, number in enumerate(parts[0].block.samples):
            sample = replace(data.sample(number), spaces={} if len(parts) > 1 else None)
            draws.append(sample.draws)
            for part in parts:
                part.fit(row, sample, data)
    for part, (_, owner, block) in zip(parts, orders, strict=True):
        # A task can outlive its client. It must not write if the store has grown or been replaced.
        if _ownership(part.job.store.root()) == owner:
            cube.save_block(part.job.store, block, part.arrays, np.stack(draws))
    return [place for part, (place, *_) in zip(parts, orders, strict=True) if part.refused]


def _is_brief(filling: Filling, data: WorkerData) -> bool:
    """Whether it is jostle's own mixture on a small table, fitted in this process."""
    recipe, cells = filling.recipe, sum(each.size for each in data.sets)
    own = recipe.batched and recipe.traits.family and recipe.traits.only_standardises
    return bool(own) and cells <= SMALL_TABLE and filling.job.time_limit is None


class _OpenBlock:
    def __init__(self, filling: Filling, block: Block, stack: ExitStack) -> None:
        self.job, self.recipe, self.layout, _ = filling
        self.block, self.refused = block, False
        self.arrays = cube.load_block(self.job.store, self.layout, block)
        name, fitter = f"block-{block.samples.start}-{block.starts.start}", None
        if self.layout.prefix:
            challengers = load_challengers(self.job.store, self.recipe)
            name, fitter = f"challenge-{name}", partial(challenge, challengers)
        self.fit_sample = stack.enter_context(attempt(self.job, name, fitter))

    def fit(self, row: int, sample: Sample, data: WorkerData) -> None:
        if not len(columns := np.flatnonzero(self.arrays[self.layout.status][row] == "")):
            return
        starts = [self.block.starts[each] for each in columns.tolist()]
        fits = self.fit_sample(self.recipe, sample, data.sets, self.block.samples[row], starts)
        self.refused |= any(fit.refused for fit in fits)
        values = [_values(fit, self.job.sets, data.frame.common) for fit in fits]
        for (group, name), array in self.arrays.items():
            key, own = (group.removeprefix(self.layout.prefix), name), array[row]
            absent = NO_LABEL if name == "labels" else np.nan
            for column, each in zip(columns.tolist(), values, strict=True):
                own[column] = each.get(key, absent)


def _ownership(root: Root) -> str:
    """What decides the bytes of each chunk."""
    return fingerprint([root.fingerprints.as_json(), root.resamples, root.starts, root.block])


def _values(fit: Fit, sets: tuple[str, ...], common: Mask | None) -> dict[Key, Any]:
    """The fit's entry in each variable. A failed fit has none for labels and posteriors."""
    values: dict[Key, Any] = {
        STATUS: fit.status,
        ("fits", "objective"): fit.objective,
        ("fits", "n_iter"): fit.n_iter,
        ("fits", "message"): fit.message,
        ("fits", "parameters"): fit.parameters,
        ("fits", "chosen_k"): fit.selection.k if fit.selection else 0,
        ("fits", "chosen_family"): fit.selection.family if fit.selection else "",
    }
    for variable, by_set in (("labels", fit.labels), ("posteriors", fit.posteriors)):
        for name, array in zip(sets, by_set, strict=False):
            values[set_group(name), variable] = array
        if by_set and common is not None:
            values[set_group(COMMON), variable] = by_set[0][common]
    return values
