"""Repeat the study over one parameter's values, and on null data, keeping only its recurrence.

A *trial* is one setting on one data set. Every trial uses the study's own samples and seeds.
"""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from jostle.errors import JostleWarning
from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job, WorkerData
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages import trials
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.sweep import Sweep
from jostle.storage.store import Store, cut
from jostle.storage.store.root import SweepRecord
from jostle.storage.store.variables import SWEEP
from jostle.tasks.arrays import Array
from jostle.tasks.fitting.challenge import challenge
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.search import Ground
from jostle.tasks.sampling.null import gaussian_like, unimodal_like
from jostle.tasks.seeds import Purpose, generator
from jostle.tasks.statistics.significance import p_value
from jostle.tasks.status import STATUSES

_PER_TRIAL = [name for name, variable in SWEEP.items() if len(variable.dims) > 1]


@dataclass(frozen=True)
class Trial:
    setting: int
    dataset: int  # 0 is the table itself.
    null_model: str

    @property
    def name(self) -> str:
        return f"trial-{self.setting}-{self.dataset}"


def run_sweep(job: Job, design: Design, sweep: Sweep, scheduler: Scheduler) -> None:
    """Do the trials that the store lacks. `design` holds any selected model fixed."""
    store, record = job.store, sweep.record(design, finished=False)
    table = _table(store, record)

    def save(trial: Trial, outcome: dict[str, Any]) -> None:
        for name in _PER_TRIAL:
            table[name][trial.setting, trial.dataset] = outcome[name]
            store.write_region("sweep", name, ..., table[name])

    if todo := [(int(s), int(d)) for s, d in np.argwhere(table["n_clusters"] < 0)]:
        size = ceil(design.study.resamples * len(todo) / (8 * scheduler.workers))
        designs = list(sweep.settings(design).values())
        graph = _graph(job, designs, [Trial(*at, sweep.null_model) for at in todo], size, save)
        scheduler.run(graph, "Sweep" if sweep.values else "Null data")
    store.save_variables("sweep", {"p_value": p_value(table["recurrence"])})
    store.update(sweep=sweep.record(design, finished=True))


def _graph(
    job: Job,
    designs: list[Design],
    todo: list[Trial],
    size: int,
    save: Callable[..., None],
) -> Graph:
    """For each trial: its reference, its refits in blocks of `size` samples, and the result."""
    graph, design = Graph(), designs[0]
    shared = graph.share(job)
    recipes = [
        [graph.share(replace(recipe, components=0)) for recipe in (each.recipe, each.refit_recipe)]
        for each in designs
    ]
    for trial in todo:
        whole, refit = recipes[trial.setting]
        adopts = design.search == "adopt"
        reference = graph.add(
            trial_reference, shared, trial, whole, refit, design.reference_starts, adopts
        )
        about, starts = (shared, trial, refit, reference), design.starts
        blocks = [
            graph.add(trial_refits, *about, part, starts, work=len(part) * starts)
            for part in cut(range(design.study.resamples), size)
        ]
        graph.add(trials.finish_trial, reference, starts, *blocks, then=partial(save, trial))
    return graph


def _table(store: Store, record: SweepRecord) -> dict[str, Array]:
    """Lay out the group anew, carrying over the trials that are already done."""
    names, datasets = record.settings, record.nulls + 1
    sizes = {"setting": len(names), "dataset": datasets, "status": len(STATUSES)}
    table = {name: SWEEP[name].blank(sizes) for name in _PER_TRIAL}
    before = store.root().sweep
    usable = datasets if before and before.null_model == record.null_model else 1
    if before and (before.means, before.code) == (record.means, record.code):
        for name in _PER_TRIAL:
            for setting, row in zip(
                before.settings, store.peek("sweep", name, strict=True), strict=True
            ):
                if setting in names:
                    table[name][names.index(setting), : min(len(row), usable)] = row[:usable]
    if before is not None:
        kept = before.means == record.means and set(before.settings) <= set(names)
        if not kept or before.nulls >= usable:
            message = "Stored trials that this sweep or null does not ask for are dropped."
            warnings.warn(message, JostleWarning, stacklevel=2)
    store.update(complete=False, sweep=None)
    store.drop("sweep")
    store.save_variables(
        "sweep", {"setting": names, "dataset": np.arange(datasets), "status": STATUSES, **table}
    )
    store.update(sweep=record, null_model=record.null_model)
    return table


def _data(job: Job, trial: Trial, recipe: Recipe) -> WorkerData:
    """The table alone, or one null data set in its place."""
    data = job.data()
    if trial.dataset == 0:
        return replace(data, sets=data.sets[:1])
    rng = generator(job.seed, Purpose.NULL_DATA, trial.dataset)
    if trial.null_model == "gaussian":
        values = gaussian_like(data.sets[0], rng)
    else:
        values = unimodal_like(data.sets[0], rng, recipe.coded)
    return replace(data, sets=[values], sampler=job.scheme._sampler(values, data.frame))


def trial_reference(
    job: Job, trial: Trial, recipe: Recipe, refit: Recipe, starts: int, adopts: bool
) -> trials.TrialReference:
    """Task: the own reference of a (setting, data set)."""
    data = _data(job, trial, recipe)
    with attempt(job, trial.name) as fit_sample:
        ground = Ground(fit_sample, recipe, refit, data.sets[0], data.sample)
        return trials.reference_of(ground, starts, adopts)


def trial_refits(
    job: Job,
    trial: Trial,
    recipe: Recipe,
    own: trials.TrialReference,
    samples: range,
    starts: int,
) -> list[trials.Refits]:
    """Task: the trial's refits on some samples."""
    if not own.reference.labels:
        return []
    data, scored, name = _data(job, trial, recipe), [], f"{trial.name}-{samples.start}"
    rivals = attempt(job, f"challenge-{name}", partial(challenge, own.challengers))
    with (
        attempt(job, name) as fit_sample,
        rivals if own.challengers else nullcontext() as fit_rivals,
    ):
        for number in samples:
            where = recipe, (sample := data.sample(number)), data.sets, number
            fits = fit_sample(*where, range(starts))
            fits += fit_rivals(*where, range(len(own.challengers))) if fit_rivals else []
            scored.append(trials.score_refits(fits, sample, own.reference.labels[0]))
    return scored
