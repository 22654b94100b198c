"""Take a checked request through the stages, doing only what its store lacks.

Each stage records its end in the root only after its data are written, so a run may be killed
anywhere.
"""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from jostle.errors import InputError, JostleWarning
from jostle.pipeline.execution.attempts import TIMED_OUT
from jostle.pipeline.execution.isolation import close_idle
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.schedulers import Scheduler, open_scheduler
from jostle.pipeline.stages.reductions import reduce_cube
from jostle.pipeline.stages.reference import make_reference
from jostle.pipeline.stages.refits import refit_graph
from jostle.pipeline.stages.request import Request, check_resources
from jostle.pipeline.stages.sweep import run_sweep
from jostle.storage.store import cube
from jostle.storage.store.cube import Layout
from jostle.storage.store.lease import Lease
from jostle.storage.store.provenance import other_versions, software
from jostle.storage.store.store import SCRATCH, Store


def carry_out(
    request: Request, store: Store, scheduler: Any, workers: int | None, progress: bool | None
) -> None:
    """Make the store hold what the request asks for."""
    found, reporter = request.check_store(store), Progress(progress)
    if found is not None and request.is_done(found):
        reporter.say("The store already holds this run.")
        return
    for message in request.design.warnings(request.inputs):
        warnings.warn(message, JostleWarning, stacklevel=3)
    with open_scheduler(scheduler, workers, reporter) as opened, reporter.compile_notice():
        if store.location is not None or opened.shares_memory:
            _fill(request, store, opened)
            return
        with tempfile.TemporaryDirectory(prefix="jostle-") as folder:
            _fill(request, shared := Store(folder), opened)
            shared.copy_to(store)


def _fill(request: Request, store: Store, scheduler: Scheduler) -> None:
    design = request.design
    job = Job(
        store, tuple(request.inputs.tables), design.scheme, design.study.seed, request.time_limit
    )
    new_folder = isinstance(store.location, Path) and not store.location.exists()
    try:
        with Lease(store) as lease:
            scheduler.watch = lease.check
            _Stages(request, job, scheduler).complete()
    finally:
        job.end()
        close_idle()
        if new_folder:
            store.remove_empty_folder()


class _Stages:
    def __init__(self, request: Request, job: Job, scheduler: Scheduler) -> None:
        self.request, self.job, self.scheduler, self.store = request, job, scheduler, job.store

    def complete(self) -> None:
        request, store = self.request, self.store
        if (found := request.check_store(store)) is None:
            self._create()
        else:
            self._check_workers()
            if found["reference"] is None:
                self._make_reference()
        found = store.attributes()
        choice = found["reference"].get("choice")
        if not request.is_summarised(found):
            layout = self._prepare_cube(found, choice)
            recipe = request.refit_design(choice).refit_recipe
            self.scheduler.run(refit_graph(self.job, recipe, layout), "Refits")
            reduce_cube(store, layout, request.questions, self.scheduler)
        if request.sweep is not None:
            run_sweep(self.job, request.design.holding(choice), request.sweep, self.scheduler)
        account = request.design.account(request.inputs)
        store.finish(questions=request.questions.record(), design=account)

    def _create(self) -> None:
        request, store, design = self.request, self.store, self.request.design
        check_resources(
            request.needs(request.layout(self.scheduler.workers)), store, self.scheduler, 1
        )
        account, sets = design.account(request.inputs), list(request.inputs.sets())
        store.create(
            root_attributes(design.identity(), request.fingerprints, account, sets) | request.size
        )
        try:
            self._check_workers()
            self._make_reference()
        except InputError:
            # Left behind, it would refuse the mended study as another one. It holds no fit.
            for group in ("fits", "inputs", "reference", "sets", SCRATCH):
                store.drop(group)
            store.delete("zarr.json")
            raise

    def _check_workers(self) -> None:
        """And record their processors, which can change the last digits."""
        known = self.store.attributes()["processors"]
        if new := self.scheduler.check_workers(self.store) - set(known):
            self.store.update(processors=[*known, *sorted(new)])

    def _make_reference(self) -> None:
        request = self.request
        request.inputs.save(self.store)
        self.store.update(
            reference=make_reference(self.job, request.design, request.inputs, self.scheduler)
        )

    def _prepare_cube(self, found: dict[str, Any], choice: dict[str, Any] | None) -> Layout:
        """Leave a cube of the size asked for, with its finished fits and no summaries."""
        request, store = self.request, self.store
        layout = request.layout(self.scheduler.workers, choice)
        if found["block"] is not None:
            layout = replace(
                layout, block_samples=found["block"][0], block_starts=found["block"][1]
            )
        fits = layout.samples * layout.starts
        done = 0 if found["block"] is None else cube.finished_fits(store)
        clusters = len(store.read(cube.set_group(cube.ORIGINAL), "cluster"))
        check_resources(request.needs(layout, clusters), store, self.scheduler, 1 - done / fits)
        if 0 < done < fits:
            self.scheduler.progress.say(f"Continuing: {done:,} of {fits:,} fits are done.")
            _warn_of_new_software(found["versions"])
        grown = any(found[name] != size for name, size in request.size.items())
        sweep = None if grown else found["sweep"]
        if grown and found["sweep"] and request.sweep is None:
            message = (
                "The stored sweep or null was for the smaller study and is dropped; ask for "
                "it again."
            )
            warnings.warn(message, JostleWarning, stacklevel=2)
        store.update(complete=False, sweep=sweep, **request.size)
        cube.drop_summaries(store, layout)
        if sweep is None:
            store.drop("sweep")
        if found["block"] is None:
            cube.allocate(store, layout)
        else:
            cube.grow(store, layout)
        if request.has_more_time(found):
            cube.reopen(store, TIMED_OUT)
        if request.time_limit is not None:
            store.update(time_limit=request.time_limit)
        return layout


def root_attributes(
    study: dict[str, Any] | None,
    fingerprints: dict[str, Any],
    account: dict[str, Any],
    sets: list[str],
) -> dict[str, Any]:
    """What a new store's root holds, besides its size."""
    return {
        "study": study,
        "fingerprints": fingerprints,
        "design": account,
        "sets": sets,
        "versions": software(),
        "processors": [],
        "complete": False,
        **dict.fromkeys(["reference", "block", "questions", "sweep", "time_limit"]),
    }


def _warn_of_new_software(before: dict[str, str]) -> None:
    if differing := other_versions(before):
        warnings.warn(
            f"The finished fits were made with another version of {differing}, so the result may "
            "differ from a fresh run's.",
            JostleWarning,
            stacklevel=2,
        )
