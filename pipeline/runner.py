"""Take a run through the stages, doing only what its store lacks.

This is the place to start reading. `jostle run` and `jostle.run` both check their input into a
`Run`, call `carry_out`, and then read the finished store.
"""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from jostle.errors import InputError, JostleWarning, MachineError
from jostle.pipeline.execution import duration
from jostle.pipeline.execution.isolation import close_idle
from jostle.pipeline.execution.job import lending
from jostle.pipeline.execution.offloading import children_for
from jostle.pipeline.execution.opening import open_scheduler
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.resources import check_resources
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.execution.warming import warmed
from jostle.pipeline.identity import check_store
from jostle.pipeline.stages.columns import COLUMNS
from jostle.pipeline.stages.consensus import CONSENSUS
from jostle.pipeline.stages.evidence import EVIDENCE
from jostle.pipeline.stages.inputs import INPUTS
from jostle.pipeline.stages.models import MODELS
from jostle.pipeline.stages.reference import REFERENCE
from jostle.pipeline.stages.refits import REFITS
from jostle.pipeline.stages.reproduction import REPRODUCTION
from jostle.pipeline.stages.stage import advance, is_finished, stages_left
from jostle.pipeline.stages.summaries import SUMMARIES
from jostle.pipeline.study.run import Run
from jostle.pipeline.study.sizing import needs_together, whole_needs
from jostle.pipeline.sweeps.table import SWEEP
from jostle.storage.files import temporary_folder
from jostle.storage.store import Store
from jostle.storage.store.lease import Lease
from jostle.storage.store.store import SETTINGS

# A sweep's settings are known only once the user's run has a reference, which may select a model.
OPENING = (INPUTS, REFERENCE, REPRODUCTION)
# The user's run and its settings pass these together. A new analysis goes here. Those that
# need only the reference share a graph with the refits, and so keep no worker waiting.
TOGETHER = (REFITS, EVIDENCE, MODELS, SUMMARIES, CONSENSUS)
CLOSING = (SWEEP, COLUMNS)


def carry_out(
    run: Run, store: Store, scheduler: Any, workers: int | None, progress: bool | None
) -> None:
    """Make the store hold what the run asks for."""
    if store.parent is not None:
        raise InputError(f"{store} is a setting of a sweep; run the study in {store.parent}.")
    run = check_store(run.into(store))
    reporter = Progress(progress)
    if is_done(run):
        reporter.say("The store already holds this run.")
        return
    _warn_before_fitting(run)
    with working_on(run, scheduler, workers, reporter) as (held, opened):
        _complete(check_store(held), opened)  # Another client may have written until now.


@contextmanager
def working_on(
    run: Run, scheduler: Any, workers: int | None, reporter: Progress
) -> Iterator[tuple[Run, Scheduler]]:
    """Open the scheduler, and hold the run in a store that its workers can write to."""
    store = run.store
    with ExitStack() as stack:
        opened = stack.enter_context(open_scheduler(scheduler, workers, reporter))
        stack.enter_context(reporter.compile_notice())
        if opened.shares_memory and opened.workers > 1 and _fits_mixtures(run):
            stack.enter_context(warmed())
        if scheduler == "auto":
            opened.children = children_for(run, opened.workers)
        if store.location is None and not opened.shares_memory:
            # Other processes cannot write to this one's memory.
            run = run.into(Store(stack.enter_context(temporary_folder())))
            store.copy_to(run.store)
        with _holding(run, opened):
            yield run, opened
        if run.store is not store:
            run.store.copy_to(store)


def _complete(run: Run, scheduler: Scheduler) -> None:
    with _opening(run, scheduler):
        advance([run], OPENING, scheduler)
    run.settings = _open_settings(run, scheduler)
    advance(run.settings, [REFERENCE], scheduler)
    _tell_duration(run, scheduler)
    advance([run, *run.settings], TOGETHER, scheduler)
    for setting in run.settings:
        _close(setting)
    advance([run], CLOSING, scheduler)
    _close(run)


def _tell_duration(run: Run, scheduler: Scheduler) -> None:
    if scheduler.progress.shown:
        runs = [each for each in (run, *run.settings) if each.fit_seconds >= 0]
        seconds = duration.seconds_left(runs, lambda each: each.fit_seconds, scheduler.workers)
        if seconds >= duration.LONG:
            scheduler.progress.say(f"The rest will take {duration.in_words(seconds)}.")


def left_to_do(run: Run) -> list[str]:
    """The stages that the user's run, or some setting of its sweep, has yet to pass."""
    stages = (*OPENING, *TOGETHER, *CLOSING)
    left = set(stages_left(run, stages))
    if REFERENCE.name not in left:
        for setting in (each for each in _settings_to_check(run) if not _is_setting_done(each)):
            left |= {*stages_left(setting, (REFERENCE, *TOGETHER)), SWEEP.name}
    return [stage.name for stage in stages if stage.name in left]


def is_done(run: Run) -> bool:
    if not is_finished(run, (*OPENING, *TOGETHER, *CLOSING)):
        return False
    return all(map(_is_setting_done, _settings_to_check(run)))


def _is_setting_done(setting: Run) -> bool:
    return is_finished(setting, (REFERENCE, *TOGETHER))


def _settings_to_check(run: Run) -> list[Run]:
    """The sweep's other runs, under the options that their stores recorded.

    One that failed is left out while the sweep's table is current, and is otherwise tried again.
    """
    root = run.root
    settings = run.settings_for(root.choice)
    if root.sweep and settings and not stages_left(run, (*OPENING, *TOGETHER, SWEEP)):
        failures = dict(zip(root.sweep.stores, run.store.read("sweep", "message"), strict=True))
        settings = [each for each in settings if not failures[each.name][0]]
    roots = [each.store.root_if_any() for each in settings]
    return [
        each.continuing(own) if own else each for each, own in zip(settings, roots, strict=True)
    ]


def _open_settings(run: Run, scheduler: Scheduler) -> list[Run]:
    """The sweep's other runs, each with a store. There are none if it has nothing left to do."""
    changing = {each.name for each in _settings_to_check(run) if not _is_setting_done(each)}
    if not (changing or stages_left(run, (*OPENING, *TOGETHER, SWEEP))):
        return []
    settings = [check_store(each) for each in run.settings_for(run.root.choice)]
    sweep = run.root.sweep
    # The sweep's table stops being current before a setting in it changes.
    if sweep and changing & set(sweep.stores):
        SWEEP.forget(run, sweep=sweep.model_copy(update={"finished": False}))
    new = [each for each in settings if each.store.root_if_any() is None]
    if new:
        check_resources(needs_together(new, scheduler.workers), run.store, scheduler, 1)
        run.store.write_group(SETTINGS, {})
    for each in new:
        each.store.create(each.new_root())
    return settings


@contextmanager
def _opening(run: Run, scheduler: Scheduler) -> Iterator[None]:
    """Create the store if it is new. If the block then fails, so that it has no fit, remove it."""
    if run.store.root_if_any() is not None:
        _check_workers(run, scheduler)
        yield
        return
    needs = whole_needs(run, scheduler.workers)
    check_resources(needs, run.store, scheduler, 1)
    run.store.create(run.new_root())
    try:
        _check_workers(run, scheduler)
        needs.check_memory(scheduler.room())  # The workers may only just have come.
        yield
    except (InputError, MachineError):
        run.store.discard()  # Left behind, it would refuse the mended study as another one.
        raise


def _check_workers(run: Run, scheduler: Scheduler) -> None:
    """And record their processors, which can change the last digits."""
    known = run.root.processors
    new = scheduler.check_workers(run.store) - set(known)
    if new:
        run.store.update(processors=[*known, *sorted(new)])


def _close(run: Run) -> None:
    """Mark the store complete, or remove that of a setting whose reference failed."""
    if run.failure is None and not run.root.complete:
        run.store.finish(design=run.design.account(run.inputs))
    elif run.failure is not None and run.root.block is None:
        run.store.discard()
        run.store.remove_empty_folder()


@contextmanager
def _holding(run: Run, scheduler: Scheduler) -> Iterator[None]:
    """Hold the store's lease, and afterwards release all that the run took."""
    store = run.store
    is_new_folder = isinstance(store.location, Path) and not store.location.exists()
    try:
        with Lease(store) as lease, lending(run):
            scheduler.watch = lease.check
            store.refresh()
            yield
    finally:
        close_idle()
        if is_new_folder:
            store.remove_empty_folder()


def _warn_before_fitting(run: Run) -> None:
    grid = run.grid(None)
    designs = [run.design, *(each.design for each in (grid.settings if grid else ()))]
    messages = [message for design in designs for message in design.warnings(run.inputs)]
    for message in dict.fromkeys(messages):
        warnings.warn(message, JostleWarning, stacklevel=4)


def _fits_mixtures(run: Run) -> bool:
    """Whether it needs the mixture's kernels, which take longest to compile."""
    traits = run.design.recipe.traits
    ours = traits.keeps_parameters or run.design.search != "off"
    return ours and not traits.latent and any(model.family for model in traits.models)
