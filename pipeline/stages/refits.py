"""The second stage: draw, preprocess, fit and assign, one task for each block of the cube."""

from typing import Any

import numpy as np

from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.storage.store import cube
from jostle.storage.store.cube import COMMON, STATUS, Block, Key, Layout, set_group
from jostle.storage.store.provenance import fingerprint
from jostle.tasks.arrays import NO_LABEL, Mask
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.refit import Fit


def refit_graph(job: Job, recipe: Recipe, layout: Layout) -> Graph:
    """A task for every block that has fits left to do."""
    graph = Graph()
    if blocks := cube.unfinished(job.store, layout):
        shared = [graph.share(each) for each in (job, recipe, layout)]
        owner = _ownership(job.store.attributes())
        for block, fits in blocks.items():
            graph.add(refit_block, *shared, owner, block, work=fits)
    return graph


def refit_block(job: Job, recipe: Recipe, layout: Layout, owner: str, block: Block) -> None:
    """Task: finish one block and write it. Run twice, it writes the same bytes."""
    data = job.data()
    arrays, draws = cube.load_block(job.store, layout, block), []
    with attempt(job, f"block-{block.samples.start}-{block.starts.start}") as fit_sample:
        for row, number in enumerate(block.samples):
            sample = data.sample(number)
            draws.append(sample.draws)
            if not len(columns := np.flatnonzero(arrays[STATUS][row] == "")):
                continue
            fits = fit_sample(recipe, sample, data.sets, number, [block.starts[c] for c in columns])
            for column, fit in zip(columns, fits, strict=True):
                values = _values(fit, job.sets, data.frame.common)
                for key, array in arrays.items():
                    array[row, column] = values.get(key, NO_LABEL if key[1] == "labels" else np.nan)
    # A task can outlive its client. It must not write if the store has grown or been replaced.
    if _ownership(job.store.attributes()) == owner:
        cube.save_block(job.store, block, arrays, np.stack(draws))


def _ownership(root: dict[str, Any]) -> str:
    """What decides the bytes of each chunk."""
    return fingerprint([root[key] for key in ("fingerprints", "resamples", "starts", "block")])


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
