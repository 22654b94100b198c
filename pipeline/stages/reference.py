"""Find the partition under study: by `starts` on all cases, and then a `search` for a better."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from jostle.errors import InputError
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import InTask, Scheduler
from jostle.pipeline.stages import starts
from jostle.pipeline.stages.search import Searched, fit_solution, run_search, search_variables
from jostle.pipeline.stages.stage import Stage
from jostle.pipeline.study.columns import check_cluster_count
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.run import Run
from jostle.storage.store import COMMON, set_group
from jostle.storage.store.blocks import finished_fits
from jostle.storage.store.root import Choice
from jostle.tasks.arrays import Labels
from jostle.tasks.fitting.challenge import Challenger
from jostle.tasks.fitting.reference import number_by_size
from jostle.tasks.fitting.refit import Fit
from jostle.tasks.status import OK, UNCONVERGED

WORKERS_PER_RUN = 4
"""With more workers than this for each run, it is quicker to spread one run's fits at a time."""


@dataclass(frozen=True)
class Reference:
    plain: starts.PlainReference
    searched: Searched | None


def _add_tasks(graph: Graph, runs: Sequence[Run], scheduler: Scheduler) -> None:
    in_one_task_each = len(runs) > 1 and scheduler.workers <= WORKERS_PER_RUN * len(runs)
    designs = {id(run.design): replace(run.design) for run in runs}  # Without what they cache.
    for run in runs:
        job = Job.of(run)
        known = _known_reference(run, job, scheduler)
        if in_one_task_each:
            shared = map(graph.share, (job, designs[id(run.design)], known, run.lead))
            save = partial(_save, run, scheduler)
            graph.add(find_reference_alone, *shared, work=1, fits=True, then=save)
        else:
            _save(run, scheduler, find_reference(job, run.design, known, run.lead, scheduler))


def _known_reference(run: Run, job: Job, scheduler: Scheduler) -> starts.PlainReference | None:
    """The plain reference, if it needs no fit: only the search is new, or the labels are given."""
    root = run.root
    record = root.stages.get(REFERENCE.name)
    replaced = root.search is not None and root.search.adopted
    if record and record.version == REFERENCE.version and not (replaced or _is_unproven(run)):
        return starts.stored_reference(run.store, job.sets)
    if run.inputs.given is None:
        return None
    recipe = run.design.recipe.without_posteriors()
    return starts.given_reference(job, recipe, run.inputs.given.labels, scheduler)


def find_reference(
    job: Job,
    design: Design,
    known: starts.PlainReference | None,
    lead: Labels | None,
    scheduler: Scheduler,
) -> Reference | Fit:
    """A `Fit` is one that failed."""
    recipe = design.recipe.without_posteriors()
    led = None if lead is None else _led_reference(job, design, lead, scheduler)
    plain = known or led or starts.fitted_reference(job, recipe, design.reference_starts, scheduler)
    if isinstance(plain, Fit):
        return plain
    if design.search == "off":
        return Reference(plain, None)
    return Reference(plain, run_search(job, design, plain, scheduler, brief=led is not None))


def _led_reference(
    job: Job, design: Design, lead: Labels, scheduler: Scheduler
) -> starts.PlainReference | None:
    """The fit that begins at the study's own clusters, if the method can.

    It stands unless the search clearly beats it, so that an alternative never differs from the
    study merely because its starts fell elsewhere.
    """
    recipe = design.recipe.without_posteriors()
    if design.search == "off" or lead.min() < 0:
        return None
    model = recipe.traits.models[0]
    codes = np.unique(lead, return_inverse=True)[1].astype(np.int32)
    if codes.max() + 1 != model.k:
        return None
    fit = scheduler.call("Reference", fit_solution, job, recipe, Challenger(model, codes, model.k))
    return starts.described(recipe, [fit], []) if fit.status in (OK, UNCONVERGED) else None


def find_reference_alone(
    job: Job, design: Design, known: starts.PlainReference | None, lead: Labels | None
) -> Reference | Fit:
    """Task: the same, on one worker."""
    return find_reference(job.holding_data(), design, known, lead, InTask())


def _save(run: Run, scheduler: Scheduler, found: Reference | Fit) -> None:
    if isinstance(found, Fit):
        if run.parent is None:
            raise starts.explained(found, run, scheduler)
        run.failure = found.message
        return
    plain = found.plain
    run.fit_seconds = plain.seconds / max(1, len(run.design.recipe.traits.models))
    searched = found.searched
    labels = plain.labels
    record = plain.record
    if searched is not None and searched.adopted is not None:
        labels = number_by_size(searched.adopted.labels)
        changes = {"status": searched.adopted.status, "message": searched.adopted.message}
        choice = {"choice": searched.choice} if record.choice else {}
        record = record.model_copy(update=changes | choice)
    _check_same_model(run, record.choice)

    variables = _set_variables(run, labels)
    if plain.variables:
        variables["reference"] = plain.variables
    fields: dict[str, Any] = {"reference": record, **_with_new_search(run)}
    if searched is not None:
        variables["search"], fields["search"] = search_variables(
            searched, plain.labels[0], labels[0], record.choice
        )
    REFERENCE.save(run, variables, **fields)


def _set_variables(run: Run, labels: list[Labels]) -> dict[str, dict[str, Any]]:
    sets = dict(zip(run.root.sets, labels, strict=False))
    if COMMON in run.root.sets:
        sets[COMMON] = labels[0][run.inputs.frame.common]
    names = run.inputs.given.names if run.inputs.given else None
    return label_variables(sets, names, limited=not run.null_table)


def label_variables(
    sets: dict[str, Labels], names: list[str] | None, limited: bool = True
) -> dict[str, dict[str, Any]]:
    """By group. Every set gets the same clusters, even if it has no case in some."""
    clusters = np.unique(np.concatenate([labels[labels >= 0] for labels in sets.values()]))
    if limited:
        check_cluster_count(len(clusters), "The reference")
    named = {} if names is None else {"name": np.array(names, dtype=object)}
    return {
        set_group(name): {"reference": labels, "cluster": clusters, **named}
        for name, labels in sets.items()
    }


def _check_same_model(run: Run, new: Choice | None) -> None:
    """A store's fits hold the selected model fixed, so another search must select it too."""
    old = run.root.choice
    if run.root.block and old and new and old != new and not run.design.study.reselect:
        raise InputError(
            f"With that search the selection is K = {new.k} with {new.family} covariances, and "
            f"the fits in {run.store} have K = {old.k} with {old.family}; choose another folder."
        )


def _with_new_search(run: Run) -> dict[str, Any]:
    """The root's fields, if the store goes on under another search than it had."""
    root = run.root
    search = run.design.search
    if root.study is None or root.search_mode == search:
        return {}
    study = {key: value for key, value in root.study.as_json().items() if key != "search"}
    if search != "off":
        study["search"] = search
    return {"study": study, "fingerprints": run.fingerprints}


def _is_unproven(run: Run) -> bool:
    """Only a stored refit can show that the user's own code is what made the reference."""
    return bool(run.design.identity.code) and not finished_fits(run.store)


REFERENCE = Stage(
    "reference",
    title="Reference",
    needs=("inputs",),
    version=1,
    add_tasks=_add_tasks,
    inputs=lambda run: {"search": run.design.search},
    in_doubt=_is_unproven,
)
