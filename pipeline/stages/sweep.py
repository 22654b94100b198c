"""Repeat the study over one parameter's values, and on null data, keeping only its recurrence.

A *trial* is one setting on one data set. Every trial uses the study's own samples and seeds.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from sklearn.base import clone

from jostle.errors import InputError, JostleWarning
from jostle.pipeline.execution.attempts import attempt
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Data, Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages import trials
from jostle.pipeline.study.design import Design, check_model
from jostle.pipeline.study.inputs import Inputs
from jostle.pipeline.study.study import whole_number
from jostle.storage.store.cube import ORIGINAL, cut
from jostle.storage.store.provenance import describe
from jostle.storage.store.store import Store
from jostle.storage.store.variables import SWEEP
from jostle.tasks.arrays import Array
from jostle.tasks.engines.selection import MixtureSearch
from jostle.tasks.fitting.estimators import locate_parameter
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.refit import Fit
from jostle.tasks.sampling.null import gaussian_like, p_value
from jostle.tasks.seeds import Purpose, generator
from jostle.tasks.status import STATUSES

_PER_TRIAL = [name for name, variable in SWEEP.items() if len(variable.dims) > 1]


@dataclass(frozen=True)
class Sweep:
    """`step` and `parameter` say what `values` are given to; without values, nothing changes."""

    title: str
    step: int
    parameter: str
    values: tuple[Any, ...]
    nulls: int

    @classmethod
    def of(cls, sweep: Any, null: Any, design: Design, inputs: Inputs) -> "Sweep | None":
        """Check the user's arguments."""
        nulls = whole_number("null", null, 0, 10_000)
        if sweep is None and not nulls:
            return None
        if isinstance(design.recipe.model, MixtureSearch):
            if inputs.given is not None:
                raise InputError(
                    "A sweep or null holds the reference's model fixed, and your own labels "
                    "select none; give one K."
                )
            design = design.holding({"k": 1, "family": "full"})
        if sweep is None:
            return cls("", -1, "", (), nulls)
        title, values = _parse(sweep)
        found = cls(
            title,
            *locate_parameter(title, design.study.estimator, design.recipe.steps),
            values,
            nulls,
        )
        for each in found.settings(design).values():
            check_model(each.recipe.model, inputs.values[ORIGINAL])
        return found

    def settings(self, design: Design) -> dict[str, Design]:
        """A design for each value, by name. The study's own value is among them."""
        if not self.values:
            return {"": design}
        values = {_name(value): value for value in self.values}
        values.setdefault(
            self.own(design), design.recipe.steps[self.step].get_params()[self.parameter]
        )
        if all(isinstance(value, int | float) for value in values.values()):
            values = dict(sorted(values.items(), key=lambda item: item[1]))
        return {name: self._with(design, value) for name, value in values.items()}

    def trials(self, design: Design) -> int:
        """How many there are, give or take the value that a selection may add."""
        searching = isinstance(design.recipe.model, MixtureSearch)
        return (max(1, len(self.values)) if searching else len(self.settings(design))) * (
            self.nulls + 1
        )

    def record(self, design: Design) -> dict[str, Any]:
        """What the store keeps, to word the trials and to know whether it has them."""
        return {
            "parameter": self.title,
            "means": [self.step, self.parameter],
            "settings": list(self.settings(design)),
            "own": self.own(design),
            "nulls": self.nulls,
        }

    def own(self, design: Design) -> str:
        return (
            _name(design.recipe.steps[self.step].get_params()[self.parameter])
            if self.values
            else ""
        )

    def _with(self, design: Design, value: Any) -> Design:
        steps = [clone(step) for step in design.recipe.steps]
        steps[self.step].set_params(**{self.parameter: value})
        return replace(design, recipe=replace(design.recipe, steps=steps))


def _parse(sweep: Any) -> tuple[str, tuple[Any, ...]]:
    if isinstance(sweep, Mapping) and len(sweep) == 1:
        ((title, given),) = sweep.items()
        listed = () if isinstance(given, str) or not np.iterable(given) else given
        if values := tuple(v.item() if isinstance(v, np.generic) else v for v in listed):
            return title, values
    raise InputError('sweep must give one parameter its values, as in {"k": range(2, 9)}.')


def _name(value: Any) -> str:
    return str(describe(value))


def run_sweep(job: Job, design: Design, sweep: Sweep, scheduler: Scheduler) -> None:
    """Do the trials that the store lacks. `design` holds any selected model fixed."""
    store, record = job.store, sweep.record(design)
    table = _table(store, record)

    def save(trial: tuple[int, int], outcome: dict[str, Any]) -> None:
        for name in _PER_TRIAL:
            table[name][trial] = outcome[name]
            store.write("sweep", name, ..., table[name])

    if todo := [(int(s), int(d)) for s, d in np.argwhere(table["n_clusters"] < 0)]:
        size = ceil(design.study.resamples * len(todo) / (8 * scheduler.workers))
        graph = _graph(job, list(sweep.settings(design).values()), todo, size, save)
        scheduler.run(graph, "Sweep" if sweep.values else "Null data")
    store.put("sweep", {"p_value": p_value(table["recurrence"][:, 0], table["recurrence"][:, 1:])})
    store.update(sweep=record | {"finished": True})


def _graph(
    job: Job,
    designs: list[Design],
    todo: list[tuple[int, int]],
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
        whole, refit = recipes[trial[0]]
        reference = graph.add(trial_reference, shared, trial, whole, design.reference_starts)
        blocks = [
            graph.add(
                trial_refits,
                shared,
                trial,
                refit,
                reference,
                part,
                design.starts,
                work=len(part) * design.starts,
            )
            for part in cut(range(design.study.resamples), size)
        ]
        graph.add(trials.finish_trial, reference, *blocks, then=partial(save, trial))
    return graph


def _table(store: Store, record: dict[str, Any]) -> dict[str, Array]:
    """Lay out the group anew, carrying over the trials that are already done."""
    names, datasets = record["settings"], record["nulls"] + 1
    sizes = {"setting": len(names), "dataset": datasets, "status": len(STATUSES)}
    table = {name: SWEEP[name].blank(sizes) for name in _PER_TRIAL}
    before = store.attributes()["sweep"]
    if before is not None and before["means"] == record["means"]:
        for name in _PER_TRIAL:
            for setting, row in zip(
                before["settings"], store.peek("sweep", name, strict=True), strict=True
            ):
                if setting in names:
                    table[name][names.index(setting), : len(row)] = row[:datasets]
    if before is not None:
        kept = before["means"] == record["means"] and set(before["settings"]) <= set(names)
        if not kept or before["nulls"] > record["nulls"]:
            message = "Stored trials that this sweep or null does not ask for are dropped."
            warnings.warn(message, JostleWarning, stacklevel=2)
    store.update(complete=False, sweep=None)
    store.drop("sweep")
    store.put(
        "sweep", {"setting": names, "dataset": np.arange(datasets), "status": STATUSES, **table}
    )
    store.update(sweep=record | {"finished": False})
    return table


def _data(job: Job, dataset: int) -> Data:
    """The table alone, or one null data set in its place."""
    data = job.data()
    if dataset == 0:
        return replace(data, sets=data.sets[:1])
    values = gaussian_like(data.sets[0], generator(job.seed, Purpose.NULL_DATA, dataset))
    return replace(data, sets=[values], sampler=job.scheme._sampler(values, data.frame))


def trial_reference(job: Job, trial: tuple[int, int], recipe: Recipe, starts: int) -> Fit:
    """Task: the own reference of a (setting, data set)."""
    with attempt(job, f"trial-{trial[0]}-{trial[1]}") as fit_sample:
        return trials.fit_reference(fit_sample, recipe, _data(job, trial[1]).sets[0], starts)


def trial_refits(
    job: Job, trial: tuple[int, int], recipe: Recipe, reference: Fit, samples: range, starts: int
) -> list[trials.Refits]:
    """Task: the trial's refits on some samples."""
    if not reference.labels:
        return []
    data, found = _data(job, trial[1]), []
    with attempt(job, f"trial-{trial[0]}-{trial[1]}-{samples.start}") as fit_sample:
        for number in samples:
            sample = data.sample(number)
            fits = fit_sample(recipe, sample, data.sets, number, range(starts))
            found.append(trials.score_refits(fits, sample, reference.labels[0]))
    return found
