"""Gather a sweep's settings in one table, and repeat each on null data.

A *trial* is one setting on one data set. Every trial uses the study's own samples and seeds.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from operator import getitem
from typing import Any

import numpy as np

from jostle.errors import JostleWarning
from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job, WorkerData
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.stages import trials
from jostle.pipeline.stages.appraisal import YARDSTICKS, Appraised, add_appraisal
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.sweep import SettingGrid
from jostle.storage.store import ORIGINAL, Store, cut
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


def run_sweep(
    grid: SettingGrid, jobs: Mapping[str, Job], failures: Mapping[str, str], scheduler: Scheduler
) -> None:
    """Do the trials that the store lacks. `jobs` has each finished setting's store, by its key."""
    job, record = jobs[""], grid.record
    store, designs = job.store, [each.design for each in grid.settings]
    table = _carried_over(store, record)
    for place, key in enumerate(record.stores):
        observed = _observed(jobs[key]) if key in jobs else trials.failed_trial(failures[key])
        for name in _PER_TRIAL:
            table[name][place, 0] = observed[name]
    store.update(complete=False, sweep=None)
    store.drop("sweep")
    axes: dict[str, Any] = {
        "setting": record.settings,
        "dataset": np.arange(record.nulls + 1),
        "status": STATUSES,
    }
    store.save_variables("sweep", axes | table)
    store.update(sweep=record.model_copy(update={"finished": False}), null_model=record.null_model)

    def save(trial: Trial, outcome: dict[str, Any]) -> None:
        for name in _PER_TRIAL:
            table[name][trial.setting, trial.dataset] = outcome[name]
            store.write_region("sweep", name, ..., table[name])

    todo = [
        Trial(s, d, record.null_model) for s, d in np.argwhere(table["n_clusters"] < 0).tolist()
    ]
    scheduler.run(_null_graph(job, designs, todo, scheduler.workers, save), "Null data")
    yardsticks = _yardsticks(grid, jobs, scheduler) if record.parameter else {}
    store.save_variables("sweep", {"p_value": p_value(table["recurrence"]), **yardsticks})
    store.update(sweep=record)


def _observed(job: Job) -> dict[str, Any]:
    run = Stored(job.store)
    best = np.hstack([each["best_jaccard"] for each in run.cubes(ORIGINAL)])
    return trials.outcome(run.fits["status"], best, run.headline, run.evaluation(ORIGINAL)["size"])


def _yardsticks(
    grid: SettingGrid, jobs: Mapping[str, Job], scheduler: Scheduler
) -> dict[str, Array]:
    graph, values = Graph(), np.full((len(grid.settings), len(YARDSTICKS)), np.nan)
    alike: dict[str, dict[int, Appraised]] = defaultdict(dict)
    for place, (setting, key) in enumerate(zip(grid.settings, grid.record.stores, strict=True)):
        if key in jobs:
            alike[setting.design.preparation][place] = Appraised(jobs[key], setting.design.recipe)
    for each in alike.values():
        add_appraisal(graph, list(each.values()), partial(values.__setitem__, list(each)))
    scheduler.run(graph, "Sweep")
    return dict(zip(YARDSTICKS, values.T, strict=True))


def _null_graph(
    job: Job, designs: list[Design], todo: list[Trial], workers: int, save: Callable[..., None]
) -> Graph:
    """Each trial's reference; its refits, beside those that can share their work; the result."""
    graph, together = Graph(), defaultdict(list)
    if not todo:
        return graph
    shared, samples = graph.share(job), range(designs[0].study.resamples)
    recipes = [
        [graph.share(replace(recipe, components=0)) for recipe in (each.recipe, each.refit_recipe)]
        for each in designs
    ]
    for trial in todo:
        design = designs[trial.setting]
        about = *recipes[trial.setting], design.reference_starts, design.search == "adopt"
        reference = graph.add(trial_reference, shared, trial, *about)
        together[trial.dataset, design.preparation].append((trial, reference))
    size = ceil(len(samples) * len(together) / (8 * workers))
    for group in together.values():
        asked = [(trial, designs[trial.setting].starts) for trial, _ in group]
        needed = [ref for trial, own in group for ref in (recipes[trial.setting][1], own)]
        starts = sum(each for _, each in asked)
        blocks = [
            graph.add(
                trial_refits, shared, part, asked, *needed, work=len(part) * starts, fits=True
            )
            for part in cut(samples, size)
        ]
        for place, (trial, reference) in enumerate(group):
            own = [graph.add(getitem, block, place) for block in blocks]
            then = partial(save, trial)
            graph.add(trials.finish_trial, reference, asked[place][1], *own, then=then)
    return graph


def _carried_over(store: Store, record: SweepRecord) -> dict[str, Array]:
    """The table of trials, with those that the store already has."""
    datasets = record.nulls + 1
    sizes = {"setting": len(record.settings), "dataset": datasets, "status": len(STATUSES)}
    table = {name: SWEEP[name].blank(sizes) for name in _PER_TRIAL}
    if (before := store.root().sweep) is None:
        return table
    usable = datasets if before.null_model == record.null_model else 1
    old, new = before.stores, record.stores
    if not old:  # The first release knew a setting by its name.
        same = (before.means, before.code) == (record.means, record.code)
        old, new = before.settings, record.settings if same else []
    for name in _PER_TRIAL:
        for setting, row in zip(old, store.peek("sweep", name, strict=True), strict=True):
            if setting in new:
                table[name][new.index(setting), : min(len(row), usable)] = row[:usable]
    named = before.means == record.means and set(before.settings) <= set(record.settings)
    if not (named or set(old) <= set(new)) or before.nulls >= usable:
        message = "Stored trials that this sweep or null does not ask for are dropped."
        warnings.warn(message, JostleWarning, stacklevel=2)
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
    job: Job, samples: range, asked: list[tuple[Trial, int]], *needed: Any
) -> list[list[trials.Refits]]:
    """Task: for some trials of one data set, and their starts, the refits on some samples.

    `needed` has each one's recipe and then its reference.
    """
    data, scored = _data(job, asked[0][0], needed[0]), [list[trials.Refits]() for _ in asked]
    with ExitStack() as stack:
        fitters = []
        for (trial, _), own in zip(asked, needed[1::2], strict=True):
            name, rivals = f"{trial.name}-{samples.start}", partial(challenge, own.challengers)
            attempts = [attempt(job, name), attempt(job, f"challenge-{name}", rivals)]
            fitters.append(list(map(stack.enter_context, attempts[: 1 + bool(own.challengers)])))
        for number in samples:
            sample = replace(data.sample(number), spaces={} if len(asked) > 1 else None)
            for place, (recipe, own) in enumerate(zip(needed[::2], needed[1::2], strict=True)):
                if not own.reference.labels:
                    continue
                widths = asked[place][1], len(own.challengers)
                fits = [
                    each
                    for fit, width in zip(fitters[place], widths, strict=False)
                    for each in fit(recipe, sample, data.sets, number, range(width))
                ]
                scored[place].append(trials.score_refits(fits, sample, own.reference.labels[0]))
    return scored
