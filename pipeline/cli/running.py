"""Carry out `jostle run` and `jostle demo`."""

import sys
import time
import warnings
from typing import Any

from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from jostle.errors import InputError, JostleWarning
from jostle.pipeline.api.run import prepare
from jostle.pipeline.cli.flags import Flags, arguments_from, flag_name, study_from
from jostle.pipeline.cli.printing import print_sections, print_verdict
from jostle.pipeline.cli.reporting import report_beside
from jostle.pipeline.cli.stopping import stoppable
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.schedulers import open_scheduler
from jostle.pipeline.present.verdict.design import planned
from jostle.pipeline.present.verdict.page import Section, printable
from jostle.pipeline.settings.study_file import StudyFile
from jostle.pipeline.stages.request import Request, check_resources
from jostle.pipeline.stages.runner import carry_out
from jostle.pipeline.study.plan import size_in_words
from jostle.pipeline.study.study import Study
from jostle.storage.store.cube import finished_fits
from jostle.storage.store.store import Store
from jostle.storage.wording import count
from jostle.tasks.engines.mixture import GaussianMixture


def run_flags(flags: Flags, given: set[str]) -> None:
    """`given` names the flags that the user typed."""
    if flags["data"].lower().endswith(".toml"):
        flags, request = _from_file(flags, given)
    elif flags["out"] is None and not flags["dry_run"]:
        raise InputError("Say where to store the results, as in --out run.zarr.")
    else:
        request = prepare(study_from(flags), **arguments_from(flags))
    if flags["dry_run"]:
        _dry_run(request, flags)
    else:
        _run(request, flags)


def _from_file(flags: Flags, given: set[str]) -> tuple[Flags, Request]:
    """Flags may say where and how a study file runs, but not what it is."""
    if idle := sorted(
        given - {"data", "out", "scheduler", "workers", "no_report", "dry_run", "full"}
    ):
        raise InputError(
            f"{flag_name(idle[0])} cannot be given with a study file; put it in the file."
        )
    file = StudyFile.read(flags["data"])
    if "*" in (path := file.settings.data.path):
        raise InputError("data.path is a pattern; use jostle refresh, or name one file.")
    settings = {
        "out": file.store,
        "scheduler": file.scheduler,
        "workers": file.settings.run.workers,
        "no_report": not file.settings.output.report,
    }
    merged = {**flags, **{key: value for key, value in settings.items() if key not in given}}
    return merged, file.request(file.read_data(file.locate(path)))


def run_demo(flags: Flags) -> None:
    wine = load_wine(as_frame=True)
    table = wine.data.assign(cultivar=wine.target_names[wine.target])
    about = (
        "178 Italian wines of three cultivars, with 13 chemical measurements each (Forina and "
        "others, as scikit-learn ships them). The cultivar is kept from the fits."
    )
    print_sections([Section("The demo", [about, ""])])
    print()
    study = Study(make_pipeline(StandardScaler(), GaussianMixture(n_components=3)))
    _run(
        prepare(study, table, purity="cultivar"), {**flags, "scheduler": "threads", "workers": None}
    )


def _run(request: Request, flags: Flags) -> None:
    began, store = time.monotonic(), Store(flags["out"])
    with stoppable(resumable=store.location is not None):
        carry_out(request, store, flags["scheduler"], flags["workers"], progress=True)
    print_verdict(store, flags["full"])
    report = "" if flags["no_report"] else _report(store)
    print(printable(f"Done in {time.monotonic() - began:,.1f} s.{report}"), file=sys.stderr)


def _report(store: Store) -> str:
    """Write it, and say where. The run is stored by now, so a failure here is only a warning."""
    if store.location is None:
        return " Add --out demo.zarr to keep the run and get its HTML report."
    try:
        return f" The report is {report_beside(store)}"
    except (InputError, OSError) as error:
        warnings.warn(f"No report was written. {error}", JostleWarning, stacklevel=1)
        return ""


def _dry_run(request: Request, flags: Flags) -> None:
    design, store = request.design, Store(flags["out"] or "run.zarr")
    found = request.check_store(store) if flags["out"] else None
    local = "threads" if flags["scheduler"] == "processes" else flags["scheduler"]
    with open_scheduler(local, flags["workers"], Progress(True)) as scheduler:
        layout = request.layout(scheduler.workers)
        needs, fits = request.needs(layout), layout.samples * layout.starts
        done = finished_fits(store) if found and found["block"] else 0
        root: dict[str, Any] = {
            "study": design.identity(),
            "design": design.account(request.inputs),
        }
        root |= {"resamples": layout.samples, "starts": layout.starts}
        work = f"{fits:,}" + f", of which {done:,} are done" * bool(done)
        if request.inputs.given is None:
            work += f", and up to {design.reference_starts} for the reference"
        if request.sweep is not None:
            work += f"; {request.sweep.trials(design) * fits:,} more for the sweep and null data"
        items = [
            ("Fits", work),
            (
                "Tasks",
                f"{len(list(layout.blocks())):,} for the refits, of up to "
                f"{count(layout.block_samples * layout.block_starts, 'fit')} each",
            ),
            (
                "Memory",
                f"about {size_in_words(needs.memory)} per worker, with "
                f"{count(scheduler.workers, 'worker')}",
            ),
            (
                "Disk",
                f"up to {size_in_words(needs.disk)}"
                + f", of which posteriors take {size_in_words(needs.posteriors)}"
                * bool(needs.posteriors),
            ),
            *(("Warning", each) for each in root["design"]["warnings"]),
        ]
        print_sections(
            [Section("What would run", [*planned(root, len(request.inputs.table)), *items])]
        )
        check_resources(needs, store, scheduler, 1 - done / fits)
