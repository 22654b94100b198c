"""Take a checked request through the stages, doing only what its store lacks.

Each stage records its end in the root only after its data are written, so a run may be killed
anywhere.
"""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from jostle.errors import InputError, JostleWarning, MachineError
from jostle.pipeline.execution.attempts import TIMED_OUT
from jostle.pipeline.execution.isolation import close_idle
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.memory import room_here
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.schedulers import Scheduler, open_scheduler
from jostle.pipeline.stages.identity import check_store
from jostle.pipeline.stages.reductions import reduce_cube
from jostle.pipeline.stages.reference import (
    plain_reference,
    save_reference,
    stored_reference,
    with_search,
)
from jostle.pipeline.stages.refits import run_refits
from jostle.pipeline.stages.sweep import run_sweep
from jostle.pipeline.study.plan import Needs
from jostle.pipeline.study.request import Request
from jostle.storage.files import temporary_folder
from jostle.storage.store import SCRATCH, Layout, Store, cube
from jostle.storage.store.lease import Lease
from jostle.storage.store.provenance import other_versions
from jostle.storage.store.root import Choice, Root, State
from jostle.storage.store.store import SPARE
from jostle.storage.store.variables import CHALLENGERS


def carry_out(
    request: Request, store: Store, scheduler: Any, workers: int | None, progress: bool | None
) -> None:
    """Make the store hold what the request asks for."""
    (request, root), reporter = check_store(request, store), Progress(progress)
    if root is not None and request.is_done(root):
        reporter.say("The store already holds this run.")
        return
    for message in request.design.warnings(request.inputs):
        warnings.warn(message, JostleWarning, stacklevel=3)
    with open_scheduler(scheduler, workers, reporter) as opened, reporter.compile_notice():
        if store.location is not None or opened.shares_memory:
            _fill(request, store, opened)
            return
        with temporary_folder() as folder:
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
            store.refresh()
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
        store = self.store
        request, root = check_store(self.request, store)  # Again, now under the lease.
        self.request = request
        if root is None:
            self._create()
        else:
            self._check_workers()
            # Only a stored fit can show that the user's code is what made the reference.
            unproven = request.design.identity.code and not cube.finished_fits(store)
            if root.state is State.REFERENCE or unproven:
                self._make_reference(root)
            elif root.search_mode != request.design.search:
                self._make_reference(root, kept=not (root.search and root.search.adopted))
        if not request.is_summarised(root := store.root()):
            layouts = self._prepare_cube(root)
            recipe = request.refit_design(root.choice).refit_recipe
            for layout in layouts:
                run_refits(self.job, recipe, layout, self.scheduler)
            reduce_cube(store, layouts, request.questions, self.scheduler, (self.job, recipe))
        if request.sweep is not None:
            run_sweep(self.job, request.design.holding(root.choice), request.sweep, self.scheduler)
        account = request.design.account(request.inputs)
        store.finish(questions=request.questions.record(), design=account)

    def _create(self) -> None:
        request, store = self.request, self.store
        needs = request.needs(request.layout(self.scheduler.workers))
        check_resources(needs, store, self.scheduler, 1)
        store.create(request.root())
        try:
            self._check_workers()
            needs.check_memory(self.scheduler.room())  # They may only just have come.
            self._make_reference(store.root())
        except (InputError, MachineError):
            # Left behind, it would refuse the mended study as another one. It holds no fit.
            for group in ("fits", "inputs", "reference", "search", "sets", SPARE, SCRATCH):
                store.drop(group)
            store.delete_file("zarr.json")
            raise

    def _check_workers(self) -> None:
        """And record their processors, which can change the last digits."""
        known = self.store.root().processors
        if new := self.scheduler.check_workers(self.store) - set(known):
            self.store.update(processors=[*known, *sorted(new)])

    def _make_reference(self, root: Root, kept: bool = False) -> None:
        """With `kept`, the store's plain reference stands and only the search is new."""
        request, store, design = self.request, self.store, self.request.design
        if kept and root.reference is not None:
            plain = stored_reference(self.job, root.reference)
        else:
            request.inputs.save(store)
            plain = plain_reference(self.job, design, request.inputs, self.scheduler)
        made = with_search(self.job, design, plain, self.scheduler)
        if root.block and root.choice and made.choice and made.choice != root.choice:
            self._refuse_another_model(root.choice, made.choice)
        changes: dict[str, Any] = {"complete": False, "challenged": False}
        if (root.search_mode == "adopt") != (design.search == "adopt") and root.sweep:
            changes["sweep"] = None
            if request.sweep is None:
                message = "The stored sweep or null was for another search; ask for it again."
                warnings.warn(message, JostleWarning, stacklevel=2)
        store.update(reference=None, search=None, **changes)
        for group in ("search", CHALLENGERS):
            store.drop(group)
        record, searched = save_reference(self.job, request.inputs, made)
        if root.study and root.search_mode != design.search:
            study = {k: v for k, v in root.study.as_json().items() if k != "search"}
            study |= {} if design.search == "off" else {"search": design.search}
            store.update(study=study, fingerprints=request.fingerprints)
        store.update(reference=record, search=searched)

    def _refuse_another_model(self, old: Choice, new: Choice) -> None:
        if not self.request.design.study.reselect:
            raise InputError(
                f"With that search the selection is K = {new.k} with {new.family} covariances, and "
                f"the fits in {self.store} have K = {old.k} with {old.family}; choose another "
                "folder."
            )

    def _prepare_cube(self, root: Root) -> list[Layout]:
        """Leave cubes of the size asked for, with their finished fits and no summaries."""
        request, store = self.request, self.store
        layout = request.layout(self.scheduler.workers, root.choice)
        if root.block is not None:
            layout = replace(layout, block_samples=root.block[0], block_starts=root.block[1])
        fits = layout.samples * layout.starts
        done = cube.finished_fits(store)
        clusters = len(store.read(cube.set_group(cube.ORIGINAL), "cluster"))
        check_resources(request.needs(layout, clusters), store, self.scheduler, 1 - done / fits)
        if 0 < done < fits:
            self.scheduler.progress.say(f"Continuing: {done:,} of {fits:,} fits are done.")
            _warn_of_new_software(root.versions)
        grown = any(getattr(root, name) != size for name, size in request.size.items())
        sweep = None if grown else root.sweep
        if grown and root.sweep and request.sweep is None:
            message = (
                "The stored sweep or null was for the smaller study and is dropped; ask for "
                "it again."
            )
            warnings.warn(message, JostleWarning, stacklevel=2)
        store.update(complete=False, sweep=sweep, **request.size)
        if sweep is None:
            store.drop("sweep")
        cubes = {False: layout}
        if root.search and root.search.challengers:
            cubes[True] = layout.of_challengers(root.search.challengers)
            if root.challenged:
                width = store.array(*cubes[True].status).chunks[1]
                cubes[True] = replace(cubes[True], block_starts=width)
        for second, each in cubes.items():
            cube.drop_summaries(store, each)
            exists = root.block is not None and (root.challenged or not second)
            (cube.grow if exists else cube.allocate)(store, each)
            if request.has_more_time(root):
                cube.reopen(store, each, TIMED_OUT)
        if request.time_limit is not None:
            store.update(time_limit=request.time_limit)
        return list(cubes.values())


def check_resources(needs: Needs, store: Store, scheduler: Scheduler, share_left: float) -> None:
    needs.check_room(store.free_bytes(), share_left, "its disk")
    needs.check_memory(scheduler.room())
    if store.location is None:
        needs.check_room(room_here(1, 1).size - needs.memory, share_left, "memory")


def _warn_of_new_software(before: dict[str, str]) -> None:
    if differing := other_versions(before):
        warnings.warn(
            f"The finished fits were made with another version of {differing}, so the result may "
            "differ from a fresh run's.",
            JostleWarning,
            stacklevel=2,
        )
