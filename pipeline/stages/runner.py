"""Take a checked request through the stages, doing only what its store lacks.

Each stage records its end in the root only after its data are written, so a run may be killed
anywhere.
"""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from jostle.errors import InputError, JostleWarning, MachineError
from jostle.pipeline.execution.attempts import TIMED_OUT
from jostle.pipeline.execution.helping import worth_children
from jostle.pipeline.execution.isolation import close_idle
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.memory import room_here
from jostle.pipeline.execution.opening import open_scheduler
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.execution.warming import warmed
from jostle.pipeline.stages.identity import check_store
from jostle.pipeline.stages.reductions import reduce_cube
from jostle.pipeline.stages.reference import (
    check_reproduction,
    plain_reference,
    save_reference,
    stored_reference,
    with_search,
)
from jostle.pipeline.stages.refits import Filling, check_refits, run_refits
from jostle.pipeline.stages.sweep import run_sweep
from jostle.pipeline.study.plan import Needs, block_cost
from jostle.pipeline.study.request import Request
from jostle.pipeline.study.sweep import SettingGrid
from jostle.storage.files import temporary_folder
from jostle.storage.store import SCRATCH, Layout, Store, cube
from jostle.storage.store.lease import Lease
from jostle.storage.store.provenance import other_versions
from jostle.storage.store.root import Choice, Root, State
from jostle.storage.store.store import SETTINGS, SPARE
from jostle.storage.store.variables import CHALLENGERS


def carry_out(
    request: Request, store: Store, scheduler: Any, workers: int | None, progress: bool | None
) -> None:
    """Make the store hold what the request asks for."""
    (request, root), reporter = check_store(request, store), Progress(progress)
    if root is not None and request.is_done(root):
        reporter.say("The store already holds this run.")
        return
    grid = request.grid(None)
    designs = [request.design, *(each.design for each in (grid.settings if grid else ()))]
    for message in dict.fromkeys(m for each in designs for m in each.warnings(request.inputs)):
        warnings.warn(message, JostleWarning, stacklevel=3)
    with ExitStack() as stack:
        opened = stack.enter_context(open_scheduler(scheduler, workers, reporter))
        stack.enter_context(reporter.compile_notice())
        if opened.shares_memory and opened.workers > 1 and _fits_mixtures(request):
            stack.enter_context(warmed())
        if scheduler == "auto":
            opened.worth_children = worth_children(request, store, opened.workers)
        if store.location is not None or opened.shares_memory:
            _fill(request, store, opened)
            return
        with temporary_folder() as folder:
            _fill(request, shared := Store(folder), opened)
            shared.copy_to(store)


def _fits_mixtures(request: Request) -> bool:
    traits = request.design.recipe.traits
    ours = traits.keeps_parameters or request.design.search != "off"
    return ours and not traits.latent and any(model.family for model in traits.models)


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
            job.lend(request.inputs.values)
            _complete(_Stages(request, job, scheduler))
    finally:
        job.end()
        close_idle()
        if new_folder:
            store.remove_empty_folder()


def _complete(main: "_Stages") -> None:
    """The settings of a sweep pass each stage together, so that their refits can share work."""
    main.begin()
    request, root = main.request, main.store.root()
    if (grid := request.grid(root.choice)) and root.sweep and not root.sweep.stores:
        grid = None if root.sweep.holds(grid.record) and not request.outgrows(root) else grid
    failures: dict[str, str] = {}
    every = {"": main} | (_begin_settings(main, grid, failures) if grid else {})
    _fit_and_reduce(every, failures)
    if grid is not None:
        jobs = {key: each.job for key, each in every.items() if key not in failures}
        run_sweep(grid, jobs, failures, main.scheduler)
    main.renew_columns_of_settings()
    main.finish()


def _begin_settings(
    main: "_Stages", grid: SettingGrid, failures: dict[str, str]
) -> dict[str, "_Stages"]:
    others = {
        key: _Stages(
            main.request.at(setting),
            replace(main.job, store=main.store.setting(key)),
            main.scheduler,
        )
        for setting, key in zip(grid.settings, grid.record.stores, strict=True)
        if key
    }
    if new := [each for each in others.values() if each.store.is_vacant()]:
        first, *rest = (e.request.needs(e.request.layout(main.scheduler.workers)) for e in new)
        check_resources(replace(first, settings=tuple(rest)), main.store, main.scheduler, 1)
        main.store.write_group(SETTINGS, {})
    for key, each in others.items():
        with _noting(failures, key):
            each.begin()
        each.store.remove_empty_folder()
    return {key: each for key, each in others.items() if key not in failures}


def _fit_and_reduce(every: dict[str, "_Stages"], failures: dict[str, str]) -> None:
    scheduler = every[""].scheduler
    left = {
        k: each for k, each in every.items() if not each.request.is_summarised(each.store.root())
    }
    layouts = {key: each.layout(len(every)) for key, each in left.items()}
    height, cubes = min((each.block_samples for each in layouts.values()), default=1), {}
    for key, each in left.items():
        own = (
            layouts[key] if each.store.root().block else replace(layouts[key], block_samples=height)
        )
        cubes[key] = each.prepare_cubes(own)
    refusing = run_refits([own[0] for own in cubes.values()], scheduler, "Refits")
    for place, (key, each) in enumerate(left.items()):
        with _noting(failures, key):
            check_refits(each.store, place in refusing)
    cubes = {key: own for key, own in cubes.items() if key not in failures}
    run_refits([second for own in cubes.values() for second in own[1:]], scheduler, "Challengers")
    for key, both in cubes.items():
        each, fitted = left[key], (both[0].job, both[0].recipe)
        reduce_cube(each.store, [c.layout for c in both], each.request.questions, scheduler, fitted)
    for key, each in every.items():
        if key and key not in failures and not each.request.is_done(each.store.root()):
            each.store.drop(SCRATCH)
            each.finish()


@contextmanager
def _noting(failures: dict[str, str], key: str) -> Iterator[None]:
    """A setting that cannot be fitted does not stop the study, unless it is the study's own."""
    try:
        yield
    except InputError as error:
        if not key or error._of_fit is None:
            raise
        failures[key] = error._of_fit


class _Stages:
    def __init__(self, request: Request, job: Job, scheduler: Scheduler) -> None:
        self.request, self.job, self.scheduler, self.store = request, job, scheduler, job.store

    def begin(self) -> None:
        """Leave a store with its reference."""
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
            self._check_reproduction()

    def _check_reproduction(self) -> None:
        given = self.request.inputs.given
        if given is not None and self.store.root().reproduction is None:
            check = check_reproduction(self.job, self.request.design, given, self.scheduler)
            self.store.update(reproduction=check)

    def _create(self) -> None:
        request, store = self.request, self.store
        needs = request.whole_needs(self.scheduler.workers)
        check_resources(needs, store, self.scheduler, 1)
        store.create(request.root())
        try:
            self._check_workers()
            needs.check_memory(self.scheduler.room())  # They may only just have come.
            self._make_reference(store.root())
            self._check_reproduction()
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
        changes: dict[str, Any] = {"complete": False, "challenged": False, "lasting": []}
        if (root.search_mode == "adopt") != (design.search == "adopt") and root.sweep:
            changes["sweep"] = None
            if request.sweep is None:
                message = "The stored sweep or null was for another search; ask for it again."
                warnings.warn(message, JostleWarning, stacklevel=2)
        store.update(reference=None, search=None, reproduction=None, **changes)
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

    def layout(self, settings: int) -> Layout:
        root = self.store.root()
        layout = self.request.layout(
            self.scheduler.workers, root.choice, block_cost(self.store, settings)
        )
        layout = replace(layout, parameters=root.parameters)
        if root.block is None:
            return layout
        return replace(layout, block_samples=root.block[0], block_starts=root.block[1])

    def prepare_cubes(self, layout: Layout) -> list[Filling]:
        """Leave cubes of the size asked for, with their finished fits and no summaries."""
        request, store, root = self.request, self.store, self.store.root()
        fits = layout.samples * layout.starts
        done = cube.finished_fits(store)
        clusters = len(store.read(cube.set_group(cube.ORIGINAL), "cluster"))
        check_resources(request.needs(layout, clusters), store, self.scheduler, 1 - done / fits)
        if 0 < done < fits:
            self.scheduler.progress.say(f"Continuing: {done:,} of {fits:,} fits are done.")
            _warn_of_new_software(root.versions)
        grown = request.outgrows(root)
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
        design = request.refit_design(root.choice)
        return [
            Filling(self.job, design.refit_recipe, c, design.preparation) for c in cubes.values()
        ]

    def finish(self) -> None:
        request, store = self.request, self.store
        request.others.save(store)
        store.finish(
            questions=request.questions.record(),
            design=request.design.account(request.inputs),
            columns=request.others.fingerprint,
            table=request.table_record,
        )

    def renew_columns_of_settings(self) -> None:
        """Also in those that this call does not ask for, which would go on with old values."""
        request = self.request
        for store in map(self.store.setting, self.store.setting_keys()):
            root = store.root()
            if root.columns in (None, request.others.fingerprint) and request.has_columns(root):
                continue
            request.others.save(store)
            record = store.finish if root.complete else store.update
            record(
                design=root.design.model_copy(update={"left_out": request.inputs.table.left_out}),
                columns=request.others.fingerprint,
                table=request.table_record,
            )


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
