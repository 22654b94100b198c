"""Take a checked request through the stages, doing only what its store lacks."""

import platform
import shutil
import tempfile
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from jostle.errors import InputError, JostleWarning
from jostle.pipeline.design import Design
from jostle.pipeline.inputs import Inputs
from jostle.pipeline.job import Job, forget_data
from jostle.pipeline.plan import Needs, make_layout
from jostle.pipeline.questions import Questions
from jostle.pipeline.reductions import reduce_cube
from jostle.pipeline.reference import make_reference
from jostle.pipeline.refits import refit_graph
from jostle.pipeline.schedulers import Scheduler
from jostle.pipeline.sweep import Sweep, run_sweep
from jostle.pipeline.threads import blas_kernels
from jostle.storage import cube
from jostle.storage.cube import Layout
from jostle.storage.provenance import differences, fingerprint, software
from jostle.storage.store import Store
from jostle.tasks import estimators
from jostle.tasks.compiled import host_cpu

# Asking how much memory there is costs a slow import, and any machine has this much.
_SURELY_AVAILABLE = 1e9
_NUMERICAL = ("jostle", "numpy", "scipy", "numba", "scikit-learn", "umap-learn")


@dataclass(frozen=True)
class Request:
    """Everything that one call asks for, checked."""

    design: Design
    inputs: Inputs
    questions: Questions
    sweep: Sweep | None

    @cached_property
    def fingerprints(self) -> dict[str, Any]:
        return {"study": fingerprint(self.design.identity()), "data": self.inputs.fingerprints()}

    def layout(self, workers: int, choice: dict[str, Any] | None = None) -> Layout:
        study = self.design.study
        cases = {name: len(ids) for name, (ids, _) in self.inputs.sets().items()}
        components = (
            self.design if study.reselect else self.design.holding(choice)
        ).recipe.components
        return make_layout(
            study.resamples, self.design.starts, cases, components, study.reselect, workers
        )

    def needs(self, layout: Layout, clusters: int | None = None) -> Needs:
        """Before the reference is known, a method that finds its own K is taken to find ten."""
        model = self.design.recipe.model
        clusters = (estimators.most_clusters(model) or 10) if clusters is None else clusters
        return Needs(
            layout, len(self.inputs.table.features), clusters, estimators.pairwise_bytes(model)
        )


def check_store(request: Request, store: Store) -> dict[str, Any] | None:
    """The attributes of a store that this request may continue, or None if there is none yet."""
    if store.is_vacant():
        return None
    try:
        found = store.attributes()
    except InputError as error:
        raise InputError(f"{str(error).rstrip('.')} (nothing in it was changed).") from None
    old, new = found["fingerprints"]["data"], request.fingerprints["data"]
    differing = list(differences(found["study"], request.design.identity()))
    differing += [f"{part} changed" for part in {**old, **new} if old.get(part) != new.get(part)]
    for name, size in (
        ("resamples", request.design.study.resamples),
        ("starts", request.design.starts),
    ):
        if size < found[name] and not differing:
            differing.append(f"it has {found[name]} {name}, and a store can only grow")
    if found["study"] is None:
        differing = ["it was made from labels"]
    if differing:
        more = f"; and {len(differing) - 3} more" if len(differing) > 3 else ""
        raise InputError(
            f"{store} holds another study ({'; '.join(differing[:3])}{more}); choose another "
            "folder for this one."
        )
    return found


def check_resources(needs: Needs, store: Store, scheduler: Scheduler, share_left: float) -> None:
    free = store.free_bytes()
    if free is not None:
        needs.check_room(free, share_left, "its disk")
    if needs.memory * scheduler.workers + (needs.disk if free is None else 0) > _SURELY_AVAILABLE:
        available, workers = scheduler.memory()
        needs.check_memory(available, workers)
        if free is None:
            needs.check_room(available - needs.memory, share_left, "memory")


def execute(request: Request, store: Store, scheduler: Scheduler) -> None:
    """Fill the store. One in memory goes by way of a folder if the workers are other processes."""
    if store.path is None and not scheduler.shares_memory:
        with tempfile.TemporaryDirectory(prefix="jostle-") as folder:
            execute(request, shared := Store(folder), scheduler)
            shared.copy_to(store)
        return
    for message in request.design.warnings(request.inputs):
        warnings.warn(message, JostleWarning, stacklevel=3)
    try:
        with scheduler.progress.compile_notice():
            _Run(request, store, scheduler).complete()
    finally:
        forget_data()


class _Run:
    def __init__(self, request: Request, store: Store, scheduler: Scheduler) -> None:
        self.request, self.store, self.scheduler = request, store, scheduler
        self.design = design = request.design
        self.job = Job(store, tuple(request.inputs.tables), design.scheme, design.study.seed)
        self.size = {"resamples": design.study.resamples, "starts": design.starts}

    def complete(self) -> None:
        request, store = self.request, self.store
        found = check_store(request, store)
        if found is None or found["block"] is None:
            self._begin(create=found is None)
        else:
            self.scheduler.check_workers(store)
        found = store.attributes()
        choice = found["reference"].get("choice")
        block_samples, block_starts = found["block"]
        layout = replace(
            request.layout(1, choice), block_samples=block_samples, block_starts=block_starts
        )
        grown = any(found[name] != size for name, size in self.size.items())
        # There is no telling whether the user's score functions are the same as last time.
        answered = found["questions"] == request.questions.record() and not request.questions.scores
        summarised = found["complete"] and answered and not grown
        if summarised and request.sweep is None:
            return
        held = self.design.holding(choice)
        if not summarised:
            self._refit(self.design if self.design.study.reselect else held, layout, found, grown)
            reduce_cube(store, layout, request.questions, self.scheduler)
        if request.sweep is not None:
            store.update(complete=False)
            run_sweep(self.job, held, request.sweep, self.scheduler)
        store.finish(
            questions=request.questions.record(), design=self.design.account(request.inputs)
        )

    def _begin(self, create: bool) -> None:
        """Store the inputs and the reference. Until `block` is set, all of it is done again."""
        request, store, scheduler = self.request, self.store, self.scheduler
        check_resources(request.needs(request.layout(scheduler.workers)), store, scheduler, 1)
        was_there = store.path is None or store.path.exists()
        if create:
            account = self.design.account(request.inputs)
            sets = list(request.inputs.sets())
            store.create(
                root_attributes(self.design.identity(), request.fingerprints, account, sets)
                | self.size
            )
        try:
            scheduler.check_workers(store)
            request.inputs.save(store)
            record = make_reference(self.job, self.design, request.inputs, scheduler)
        except InputError:
            # Left behind, it would refuse the mended study as another one.
            if create and store.path is not None:
                _discard(store.path, keep_folder=was_there)
            raise
        layout = request.layout(scheduler.workers, record.get("choice"))
        cube.allocate(store, layout)
        store.update(
            reference=record, block=[layout.block_samples, layout.block_starts], **self.size
        )

    def _refit(self, design: Design, layout: Layout, found: dict[str, Any], grown: bool) -> None:
        store, fits = self.store, layout.samples * layout.starts
        left = fits - int((store.peek(*cube.STATUS) != "").sum())
        clusters = len(store.read(cube.set_group(cube.ORIGINAL), "cluster"))
        check_resources(self.request.needs(layout, clusters), store, self.scheduler, left / fits)
        if 0 < left < fits:
            self.scheduler.progress.say(f"Continuing: {fits - left:,} of {fits:,} fits are done.")
            _warn_of_new_software(found["versions"])
        store.update(complete=False, **self.size, **({"sweep": None} if grown else {}))
        cube.drop_summaries(store, layout)
        if grown:
            store.drop("sweep")
        if store.peek(*cube.STATUS).shape != (layout.samples, layout.starts):
            cube.grow(store, layout)
        self.scheduler.run(refit_graph(self.job, design.refit_recipe, layout), "Refits")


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
        "processor": {"machine": platform.machine(), "name": host_cpu(), "blas": blas_kernels()},
        "complete": False,
        **dict.fromkeys(["reference", "block", "questions", "sweep"]),
    }


def _discard(folder: Path, keep_folder: bool) -> None:
    """Remove a store that this very call created, and that has no fit in it."""
    for name in ("fits", "inputs", "reference", "sets"):
        shutil.rmtree(folder / name, ignore_errors=True)
    (folder / "zarr.json").unlink()
    if not keep_folder and not any(folder.iterdir()):
        folder.rmdir()


def _warn_of_new_software(before: dict[str, str]) -> None:
    now = software()
    if changed := [name for name in _NUMERICAL if name in before and before[name] != now.get(name)]:
        warnings.warn(
            f"The finished fits were made with another version of {', '.join(changed)}, so the "
            "result may differ from a fresh run's.",
            JostleWarning,
            stacklevel=2,
        )
