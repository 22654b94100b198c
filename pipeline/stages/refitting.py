"""The task of the refits: draw, preprocess, fit and assign, for a block of samples."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.job import Job, WorkerData
from jostle.pipeline.stages.search import load_challengers
from jostle.storage.store import Root, blocks, fingerprint
from jostle.storage.store.blocks import COMMON, ORIGINAL, STATUS, Block, Key, Layout, set_group
from jostle.tasks.arrays import NO_LABEL, Array, Floats, Labels, Mask
from jostle.tasks.fitting.challenge import challenge
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.refit import Fit
from jostle.tasks.gil import SMALL_TABLE, in_turn
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.statistics.overlap import encode, overlap
from jostle.tasks.statistics.summaries.recurrence import best_jaccard


@dataclass(frozen=True)
class Target:
    """The arrays of a run's starts, or of its challengers, and how to fill them."""

    job: Job
    recipe: Recipe
    layout: Layout
    owner: str  # See `ownership`.


@dataclass(frozen=True)
class Outcome:
    refused: bool  # Whether the estimator refused its parameters.
    unsaved: dict[Key, Array] | None  # A null table's store is in the client's memory.


def ownership(root: Root) -> str:
    """A fingerprint of what decides the bytes of each chunk."""
    return fingerprint([root.fingerprints.as_json(), root.resamples, root.starts, root.block])


def refit_blocks(own: Sequence[Block], *targets: Target) -> list[Outcome]:
    """Task: finish a block of each target. Run twice, it writes the same bytes.

    The blocks have the same samples, data and preprocessing.
    """
    data = targets[0].job.data()
    draws = []
    with ExitStack() as stack:
        parts = [_OpenBlock(*each, stack) for each in zip(targets, own, strict=True)]
        if all(_is_brief(each, data) for each in targets):
            stack.enter_context(in_turn())
        for row, number in enumerate(own[0].samples):
            # With `spaces`, a sample remembers its preprocessing.
            sample = replace(data.sample(number), spaces={} if len(parts) > 1 else None)
            if not targets[0].job.null_table:
                draws.append(sample.draws)
            for part in parts:
                part.fit(row, sample, data)
    if targets[0].job.null_table:
        return [Outcome(part.refused, part.arrays) for part in parts]
    # A task can outlive its client. It must not write if the store has grown or been replaced.
    stores = {each.job.name: each.job.store for each in targets}
    owners = {name: ownership(store.read_root()[1]) for name, store in stores.items()}
    for target, part in zip(targets, parts, strict=True):
        if owners[target.job.name] == target.owner:
            blocks.save_block(target.job.store, part.block, part.arrays, np.stack(draws))
    return [Outcome(part.refused, None) for part in parts]


def _is_brief(target: Target, data: WorkerData) -> bool:
    """Whether it is jostle's own mixture on a small table, fitted in this process."""
    recipe = target.recipe
    own = recipe.batched and recipe.traits.family and recipe.traits.only_standardises
    cells = sum(each.size for each in data.sets)
    return bool(own) and cells <= SMALL_TABLE and target.job.time_limit is None


class _OpenBlock:
    """A block's arrays in memory, with the fits that were finished before."""

    def __init__(self, target: Target, block: Block, stack: ExitStack) -> None:
        self.target = target
        self.block = block
        self.refused = False
        store = target.job.store
        self.arrays = blocks.load_block(store, target.layout, block)
        self.reference = None
        if target.layout.scored is not None:
            self.reference = store.read(set_group(ORIGINAL), "reference")
        name = f"block-{block.samples.start}-{block.starts.start}"
        fitter = None
        if target.layout.prefix:
            name = f"challenge-{name}"
            fitter = partial(challenge, load_challengers(store, target.recipe))
        # If this block was under way when a process died, that fits it in a child process.
        self.fit_sample = stack.enter_context(attempt(target.job, name, fitter))

    def fit(self, row: int, sample: Sample, data: WorkerData) -> None:
        """Do what is left of one sample's fits."""
        layout = self.target.layout
        columns = np.flatnonzero(self.arrays[layout.status][row] == "").tolist()
        if not columns:
            return
        starts = [self.block.starts[each] for each in columns]
        number = self.block.samples[row]
        fits = self.fit_sample(self.target.recipe, sample, data.sets, number, starts)
        self.refused |= any(fit.refused for fit in fits)
        values = [_values(fit, self.target.job.sets, data.frame.common) for fit in fits]
        if self.reference is not None:
            for each, scores in zip(values, _scores(fits, sample, self.reference), strict=True):
                each[set_group(ORIGINAL), "best_jaccard"] = scores
        for (group, name), array in self.arrays.items():
            key = group.removeprefix(layout.prefix), name
            absent = NO_LABEL if name == "labels" else np.nan
            cells = array[row]
            for column, each in zip(columns, values, strict=True):
                cells[column] = each.get(key, absent)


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


def _scores(fits: list[Fit], sample: Sample, reference: Labels) -> Floats:
    """(fit, cluster): each reference cluster's best Jaccard index among the drawn cases."""
    none = np.full(len(reference), NO_LABEL, dtype=np.int32)
    codes, behind = encode(np.stack([fit.labels[0] if fit.labels else none for fit in fits]))
    drawn = np.broadcast_to(sample.draws > 0, codes.shape)
    shape = reference.max() + 2, behind.shape[1]
    return best_jaccard(overlap(reference + 1, codes, shape, drawn))
