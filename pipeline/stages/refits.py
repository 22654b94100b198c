"""The second stage: draw, preprocess, fit and assign, one task for each block of the cube."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.search import load_challengers
from jostle.storage.store import Root, cube, fingerprint
from jostle.storage.store.cube import COMMON, STATUS, Block, Key, Layout, set_group
from jostle.tasks.arrays import NO_LABEL, Mask
from jostle.tasks.fitting.challenge import challenge
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.refit import Fit, fit_failure
from jostle.tasks.status import FAILED


def run_refits(job: Job, recipe: Recipe, layout: Layout, scheduler: Scheduler) -> None:
    """Do the fits that are left, with a task for each block."""
    graph, refusals = Graph(), list[bool]()
    if blocks := cube.unfinished(job.store, layout):
        shared = [graph.share(each) for each in (job, recipe, layout)]
        owner = _ownership(job.store.root())
        for block, fits in blocks.items():
            graph.add(refit_block, *shared, owner, block, work=fits, then=refusals.append)
    scheduler.run(graph, "Challengers" if layout.prefix else "Refits")
    if not layout.prefix and (job.store.read(*STATUS) == FAILED).all():
        (cause, _), *_ = Counter(job.store.read("fits", "message").ravel().tolist()).most_common()
        raise fit_failure("Every refit failed, most often with", cause, any(refusals))


def refit_block(job: Job, recipe: Recipe, layout: Layout, owner: str, block: Block) -> bool:
    """Task: finish one block, and say whether the estimator refused its parameters.

    Run twice, it writes the same bytes.
    """
    data, refused = job.data(), False
    arrays, draws = cube.load_block(job.store, layout, block), []
    name, fitter = f"block-{block.samples.start}-{block.starts.start}", None
    if layout.prefix:
        name, fitter = f"challenge-{name}", partial(challenge, load_challengers(job.store, recipe))
    with attempt(job, name, fitter) as fit_sample:
        for row, number in enumerate(block.samples):
            sample = data.sample(number)
            draws.append(sample.draws)
            if not len(columns := np.flatnonzero(arrays[layout.status][row] == "")):
                continue
            fits = fit_sample(recipe, sample, data.sets, number, [block.starts[c] for c in columns])
            for column, fit in zip(columns, fits, strict=True):
                refused |= fit.refused
                values = _values(fit, job.sets, data.frame.common)
                for key, array in arrays.items():
                    blank = NO_LABEL if key[1] == "labels" else np.nan
                    array[row, column] = values.get(
                        (key[0].removeprefix(layout.prefix), key[1]), blank
                    )
    # A task can outlive its client. It must not write if the store has grown or been replaced.
    if _ownership(job.store.root()) == owner:
        cube.save_block(job.store, block, arrays, np.stack(draws))
    return refused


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
        ("fits", "chosen_k"): fit.selection.k if fit.selection else 0,
        ("fits", "chosen_family"): fit.selection.family if fit.selection else "",
    }
    for variable, by_set in (("labels", fit.labels), ("posteriors", fit.posteriors)):
        for name, array in zip(sets, by_set, strict=False):
            values[set_group(name), variable] = array
        if by_set and common is not None:
            values[set_group(COMMON), variable] = by_set[0][common]
    return values
