"""Carry out the commands that go on from a finished run, and `jostle import`."""

import os
import sys
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from jostle.errors import InputError, extra
from jostle.pipeline.api.from_labels import summarise
from jostle.pipeline.api.replicate import replicate
from jostle.pipeline.api.report import write_report
from jostle.pipeline.api.result import Result
from jostle.pipeline.cli.printing import print_sections, print_verdict, say_choice
from jostle.pipeline.cli.reporting import report_beside
from jostle.pipeline.cli.stopping import stoppable
from jostle.pipeline.cli.subject import Which
from jostle.pipeline.new_data.columns import Form
from jostle.pipeline.new_data.joining import read_beside
from jostle.pipeline.present import new_data
from jostle.pipeline.present.export import as_bytes
from jostle.pipeline.present.report.saving import check_target
from jostle.pipeline.present.verdict import sensitivity
from jostle.pipeline.present.verdict.merging import merging
from jostle.pipeline.present.verdict.page import Section
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.settings.setup import Setup
from jostle.pipeline.study.spelling import cells
from jostle.storage.files import write_whole, written_whole
from jostle.storage.store import ORIGINAL
from jostle.storage.tables.labels import from_long, from_wide, read_long

Flags = dict[str, Any]


def opened(store: str, which: Which, study: str | None) -> Result:
    run = which.of(store)
    run.check_complete()
    say_choice(run)
    return Result(run.store, Setup({}, study).study if study else None, is_setting=True)


def reading_options(location: str, flags: Flags) -> dict[str, Any]:
    return Setup(flags | {"data.path": location}).reading


def _new_cases(run: Stored, location: str, flags: Flags) -> Any:
    if run.root.study is None:
        return location  # It has no model, and is refused for that.
    return Form.of(run).align(location, **reading_options(location, flags))


def as_known(run: Stored, table: pd.DataFrame) -> tuple[Stored, pd.DataFrame]:
    """Both with the names that a history has given the clusters, which `show` prints too."""
    known = run.as_known()
    if known is run:
        return run, table
    own, lasting = (each.evaluation(ORIGINAL).clusters for each in (run, known))
    return known, table.assign(cluster=table["cluster"].map(dict(zip(own, lasting, strict=True))))


def write(path: Path | None, content: pd.DataFrame | bytes, overwrite: bool) -> None:
    if path is None:
        return
    if not isinstance(content, bytes):
        content = as_bytes(content, "parquet" if path.suffix == ".parquet" else "csv")
    if not overwrite and os.path.isfile(path) and path.read_bytes() != content:  # noqa: PTH113  Path's can raise.
        raise InputError(f"{path} exists and differs; choose another name, or --overwrite.")
    write_whole({path: content}, "choose another place")


def assign(result: Result, data: str, flags: Flags, target: Path | None, overwrite: bool) -> None:
    run = result._read()
    table = result.assign(_new_cases(run, data, flags))
    write(target, table, overwrite)
    where = f"Every case is in {target}." if target else "Add -o FILE for every case."
    section = new_data.assignment(*as_known(run, table))
    print_sections([Section(section.title, [*section.items, where])])


def describe(
    result: Result,
    names: str | None,
    data: str | None,
    flags: Flags,
    target: Path | None,
    overwrite: bool,
) -> None:
    run = result._read()
    columns = cells(names) if names else None
    given = read_beside(run, data, **reading_options(data, flags)) if data else None
    table = result.describe(columns, table=given)
    write(target, table, overwrite)
    print_sections(new_data.description(*as_known(run, table)))


def annotate(result: Result, source: Path, target: Path, key: str, overwrite: bool) -> None:
    anndata = extra("anndata", "anndata", "jostle annotate")
    if not source.is_file():
        raise InputError(f"There is no file {source}; check its name and folder.")
    if target.exists() and (not overwrite or target.samefile(source)):
        raise InputError(
            f"{target} exists; choose another name, or --overwrite unless it is the input."
        )
    # It warns of old formats, which it reads, and cannot always write pandas' newer text.
    with warnings.catch_warnings(action="ignore"), pd.option_context("future.infer_string", False):
        try:
            adata = anndata.read_h5ad(source)
        except (OSError, KeyError, TypeError) as error:
            raise InputError(f"Cannot read {source} as AnnData ({error}).") from None
        result.annotate(adata, key=key)
        with (
            written_whole(target) as partial,
            anndata.settings.override(allow_write_nullable_strings=True),
        ):
            adata.write_h5ad(partial)
    print(f"{target} has the clusters in obs[{key!r}], and the rest under the same key.")


def replicate_in(result: Result, data: str, flags: Flags, page: str | None) -> None:
    setup = Setup(flags | {"data.path": data})
    if page is not None:
        check_target(page)
    cohort = _new_cases(result._read(), data, flags)
    workers = setup.settings.run.workers
    with stoppable(resumable=setup.store is not None):
        made = replicate(
            result,
            cohort,
            store=setup.store,
            scheduler=setup.scheduler,
            workers=workers,
            progress=True,
        )
    print_sections(new_data.replication(made._carried))
    if page is not None:
        write_report(made, page)


def try_choices(
    result: Result,
    choices: list[str] | None,
    resamples: int | None,
    flags: Flags,
    target: Path | None,
    overwrite: bool,
) -> None:
    setup = Setup(flags | {"data.path": ""})
    workers = setup.settings.run.workers
    with stoppable(resumable=True):
        result.sensitivity(
            choices, resamples=resamples, scheduler=setup.scheduler, workers=workers, progress=True
        )
    write(target, result.table("sensitivity"), overwrite)
    run = result._read().as_known()
    details = sensitivity.section(run)
    answer = " ".join([*merging(run), *sensitivity.sentences(run)])
    print_sections([Section(details.title, [answer, *details.items])])


def import_labels(data: str, flags: Flags, long: str | None, starts: int, noise: str) -> None:
    setup = Setup(flags | {"data.path": data})
    reference = setup.settings.data.reference
    case = setup.settings.data.id
    if reference is None or setup.store is None:
        raise InputError(
            "Name the column of the partition under study with --reference, and --out."
        )
    if long is None:
        table = setup.read_data()
        made = from_wide(table, reference, starts, noise)
        id = table.id_column
    elif len(roles := cells(long)) not in (2, 3) or not case or len(case) != 1:
        raise InputError(
            "A long table needs one --id, and --long LABEL,SAMPLE or LABEL,SAMPLE,START."
        )
    else:
        table = read_long(setup.locate("data.path", data), setup.settings.data.model_dump())
        id = case[0]
        made = from_long(table, id, reference, roles, noise)
    about = {"id": id, "source": table.source, "left_out": made.left_out}
    result = summarise(
        made.labels,
        made.reference.to_numpy(),
        made.draws,
        None,
        None,
        setup.store,
        {},
        made.ids,
        about,
    )
    print_verdict(result._read(), False, setup.store)
    if setup.settings.output.report:
        print(f"The report is {report_beside(result._store)}", file=sys.stderr)
