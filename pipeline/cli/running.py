"""Carry out `jostle run` and `jostle demo`."""

import sys
import time
import warnings
from math import isnan
from pathlib import Path
from typing import Any

from sklearn.datasets import load_wine

from jostle.errors import InputError, JostleWarning
from jostle.pipeline.api.subject import subject_of
from jostle.pipeline.cli.printing import print_sections, print_verdict
from jostle.pipeline.cli.stopping import stoppable
from jostle.pipeline.cli.subject import UNNAMED, Which
from jostle.pipeline.execution import duration
from jostle.pipeline.execution.opening import open_scheduler
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.resources import check_resources
from jostle.pipeline.identity import check_store
from jostle.pipeline.present.verdict.design import planned
from jostle.pipeline.present.verdict.page import Section, printable
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.runner import carry_out, is_done, left_to_do
from jostle.pipeline.settings.default_sweep import default_run, wants_default, with_any_k
from jostle.pipeline.settings.options import options
from jostle.pipeline.settings.setup import Setup
from jostle.pipeline.study.plan import Needs, size_in_words
from jostle.pipeline.study.run import Run
from jostle.pipeline.study.sizing import layout_of, whole_needs
from jostle.storage.files import write_whole
from jostle.storage.store import Store
from jostle.storage.store.blocks import finished_fits
from jostle.storage.store.description import value_name
from jostle.storage.tables.reading import as_cohort, stem_of
from jostle.storage.wording import count, some
from jostle.tasks.fitting.findings import MOST_CHALLENGERS

_BESIDE_A_FILE = {"output.store", "output.report", "run.scheduler", "run.workers"}
_BESIDE_A_FILE |= {name for name, option in options().items() if option.table == "slurm"}


def run_study(data: str, flags: dict[str, Any], dry_run: bool, full: bool) -> None:
    is_study_file = data.lower().endswith(".toml")
    setup = _from_file(data, flags) if is_study_file else _from_flags(data, flags)
    is_open = wants_default(setup)
    known = with_any_k(setup) if is_open else setup
    known.study  # noqa: B018  Its faults are told before a large table is read.
    table = setup.read_data()
    run = default_run(setup, table) if is_open else setup.run_on(table)
    if not (is_study_file or "output.store" in flags):
        print(printable(f"The store is {setup.store}; --out names another."), file=sys.stderr)
    if dry_run:
        _dry_run(run, setup)
    else:
        _run(run, setup, full)


def _from_flags(data: str, flags: dict[str, Any]) -> Setup:
    return Setup({"output.store": f"{stem_of(data)}.zarr"} | flags | {"data.path": data})


def _from_file(file: str, flags: dict[str, Any]) -> Setup:
    """Flags may say where a study file runs, but not what."""
    idle = sorted(flags.keys() - _BESIDE_A_FILE)
    if idle:
        flag = options()[idle[0]].flag
        raise InputError(f"{flag} cannot be given with a study file; put it in the file.")
    setup = Setup(flags, file)
    if "*" in setup.settings.data.path:
        raise InputError("data.path is a pattern; use jostle refresh, or name one file.")
    return setup


def run_demo(flags: dict[str, Any], full: bool, target: Path | None) -> None:
    wine = load_wine(as_frame=True)
    table = wine.data.assign(cultivar=wine.target_names[wine.target])
    if target is not None:
        content = table.to_csv(index_label="wine", lineterminator="\n").encode()
        if target.is_file() and target.read_bytes() != content:
            raise InputError(f"{target} exists; choose another name.")
        write_whole({target: content}, "choose another place")
        print(target)
        return
    about = (
        "178 Italian wines of three cultivars, with 13 chemical measurements each (Forina and "
        "others, as scikit-learn ships them). The cultivar is kept from the fits."
    )
    print_sections([Section("The demo", [about, ""])])
    print()
    setup = Setup(flags | {"data.path": "", "method.k": 3, "questions.purity": "cultivar"})
    _run(setup.run_on(as_cohort(table)), setup, full)


def _run(run: Run, setup: Setup, full: bool) -> None:
    began = time.monotonic()
    store = Store(setup.store)
    with stoppable(resumable=store.location is not None):
        carry_out(run, store, setup.scheduler, setup.settings.run.workers, progress=True)
    print_verdict(subject_of(Stored(store)), full, setup.store)
    report = report_note(store) if setup.settings.output.report else ""
    print(printable(f"Done in {time.monotonic() - began:,.1f} s.{report}"), file=sys.stderr)


def report_note(store: Store, which: Which = UNNAMED) -> str:
    """Write it, and say where. The run is stored by now, so a failure here is only a warning."""
    if store.location is None:
        return " Add --out demo.zarr to keep the run and get its HTML report."
    from jostle.pipeline.cli.reporting import report_beside

    try:
        return f" The report is {report_beside(store, which)}"
    except (InputError, OSError) as error:
        warnings.warn(f"No report was written. {error}", JostleWarning, stacklevel=1)
        return ""


def _dry_run(run: Run, setup: Setup) -> None:
    run = check_store(run.into(Store(setup.store)))
    store = run.store
    root = run.new_root()
    where = setup.scheduler, setup.settings.run.workers
    with open_scheduler(*where, Progress(True), dry=True) as scheduler:
        needs = whole_needs(run, scheduler.workers)
        layout = layout_of(run, [run, *run.settings_for(None)], scheduler.workers, None)
        done = finished_fits(store) if run.store.root_if_any() else 0
        each = count(layout.block_samples * layout.block_starts, "fit")
        workers = count(scheduler.workers, "worker")
        items = [
            *planned(root, len(run.inputs.table)),
            *_sweep(run),
            ("Stages", ", ".join(left_to_do(run)) or "none are left"),
            ("Fits", _fits(run, done)),
            ("Tasks", f"{len(list(layout.blocks())):,} for the refits, of up to {each} each"),
            ("Memory", f"about {size_in_words(needs.memory)} per worker, with {workers}"),
            ("Disk", _disk(needs)),
            *(("Warning", warning) for warning in root.design.warnings),
        ]
        try:
            if not is_done(run):
                left = 1 - done / (layout.samples * layout.starts)
                check_resources(needs, store, scheduler, left)
                store.check_writable()
                items += _time(run, scheduler.workers)
        finally:
            print_sections([Section("What would run", items)])


def _sweep(run: Run) -> list[tuple[str, str]]:
    """The values that the user asked for, since a selection has yet to add its own."""
    if run.sweep is None or not (run.sweep.methods or run.sweep.axes):
        return []
    methods = {"method": tuple(run.sweep.methods)} if run.sweep.methods else {}
    axes = methods | run.sweep.axes
    return [("Sweep", "; ".join(f"{t} = {some(each, 12, value_name)}" for t, each in axes.items()))]


def _fits(run: Run, done: int) -> str:
    design = run.design
    samples = design.study.resamples
    fits = samples * design.starts
    work = f"{fits:,}, of which {done:,} are done" if done else f"{fits:,}"
    if run.inputs.given is None:
        work += f", and up to {design.reference_starts} for the reference"
    if design.search != "off":
        work += f"; a search, and up to {MOST_CHALLENGERS * samples:,} challengers"
    grid = run.grid(None)
    if grid is not None:
        starts = sum(each.design.starts for each in grid.settings) * (1 + grid.record.nulls)
        more = starts * samples - (fits if "" in grid.record.stores else 0)
        work += f"; {more:,} more for the sweep and null data"
    return work


def _time(run: Run, workers: int) -> list[tuple[str, str]]:
    seconds = duration.seconds_by_trial(run, workers)
    return [] if isnan(seconds) else [("Time", f"{duration.in_words(seconds)}, by trial fits here")]


def _disk(needs: Needs) -> str:
    disk = f"up to {size_in_words(needs.disk)}"
    if needs.settings:
        disk += f" for {1 + len(needs.settings):,} settings"
    if needs.posteriors:
        disk += f", of which posteriors take {size_in_words(needs.posteriors)}"
    return disk
