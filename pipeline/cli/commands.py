"""The commands."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from jostle._collecting import importing
from jostle.errors import InputError
from jostle.pipeline.cli.flags import Command, Commands, given, taking
from jostle.pipeline.cli.subject import Which

app = typer.Typer(
    cls=Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)
command = app.command(cls=Command)


def _local(given: str | Path) -> Path:
    from jostle.storage.locations import local_path

    return local_path(str(given))


StorePath = Annotated[str, typer.Argument(metavar="STORE", help="The place that --out named.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON for programs.")]
Full = Annotated[
    bool, typer.Option("--full", help="Add components, scores, fates, pairs, cases and means.")
]
At = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="One setting of a sweep. May be repeated."),
]
Merged = Annotated[
    bool, typer.Option("--merged", help="Merge the clusters that have no gap between them.")
]
Merge = Annotated[
    list[str] | None,
    typer.Option(metavar="A+B,C+D", help="Merge these clusters. May be repeated."),
]
_DATA = "A CSV, TSV, xlsx, Parquet, .npy or .h5ad file or URL, with a row for each case"
_RUN = ("data", "", "method", "resampling", "design", "questions", "run", "slurm", "output")
_PLAN = typer.Option("--dry-run", help="Give the fits, memory, disk and time, and stop.")
_REPAIR = typer.Option("--repair", help="Mark what is damaged to be computed again.")
_OVERWRITE = typer.Option("--overwrite", help="Replace files that differ.")
_SHARE = typer.Option("--share", help="Leave out ids, and all that rests on under five cases.")
_SAVE = typer.Option(
    metavar="FILE", help="Only write its table, to try the commands on.", parser=_local
)
_FOLDER = typer.Argument(metavar="DIR", help="Where to write the tables.", parser=_local)
_CELLS = typer.Argument(metavar="CELLS.h5ad", help="The cells of the run.", parser=_local)
_QUIET = typer.Option("--quiet", help="Print only alarms and bad releases.")
_WOBBLE = typer.Option(
    "--beyond-wobble", help="Exit with 3 if a cluster changed more than in its own refits."
)
_DROP = typer.Option(metavar="X", help="Exit with 3 if a cluster is not kept, or falls by more.")


def _page(text: str) -> Any:
    return typer.Option("-o", metavar="FILE", help=text)


def _column(text: str, metavar: str = "COL") -> Any:
    return typer.Option(metavar=metavar, help=text)


def _file(text: str) -> Any:
    return typer.Option("-o", metavar="FILE", help=text, parser=_local)


Target = Annotated[Path | None, _file("Write the whole table, as .csv or .parquet.")]
StudyFile = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="The run's study file, if it has steps from elsewhere."),
]
_OF_A_STUDY = tuple(
    f"data.{key}"
    for key in (
        *("reference", "features", "missing", "keep", "weights", "counts"),
        *("categorical", "ordinal", "distances"),
    )
)
_COLUMNS = typer.Option(metavar="A,B", help="Features or other columns. Default: all.")
_TABLE = typer.Option(metavar="FILE", help="Take the columns from this table, joined by id.")
_MIXTURE = typer.Option("--mixture", help="Give the parameters of a mixture or latent classes.")
_MARKERS = typer.Option("--markers", help="Give the features that are highest in each cluster.")
_TOP = typer.Option(min=1, metavar="N", help="The markers of each cluster.")
_OUTCOME = typer.Argument(metavar="[COLUMN]", help="A number, a category, or as in status=2.")
FigureFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Draw it too, as .svg, .pdf or .png.", parser=_local),
]
_TRY = typer.Option(
    "--try",
    metavar="CHOICE",
    help="One more: 'without A,B', or NAME=VALUE such as scale=range. May be repeated.",
)
_FEWER = typer.Option(metavar="B", help="The samples to refit each on. Default: a sixteenth.")
_LABELS = "A row for each case and a column for each fit, with gaps for undrawn cases."
_LONG = typer.Option(
    metavar="LABEL,SAMPLE[,START]", help="These columns hold a row for each case in each fit."
)


class Format(StrEnum):
    csv = "csv"
    parquet = "parquet"


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"jostle {version('jostle')}")
        raise typer.Exit


@app.callback()
def about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Which of your clusters would come back, and is the wobble the data's or the optimiser's?"""


@command
@taking("output.store", "output.report")
def demo(
    full: Full = False, save_table: Annotated[Path | None, _SAVE] = None, **flags: Any
) -> None:
    """Study the wine data that scikit-learn ships, from start to finish."""
    with importing():
        from jostle.pipeline.cli.running import run_demo

    run_demo(given(flags), full, save_table)


@command
@taking(*_RUN, but=("output.releases",))
def run(
    data: Annotated[str, typer.Argument(metavar="DATA", help=f"{_DATA}; or a study file.")],
    dry_run: Annotated[bool, _PLAN] = False,
    full: Full = False,
    **flags: Any,
) -> None:
    """Refit a clustering on many samples, and give a verdict on every cluster."""
    with importing():
        from jostle.pipeline.cli.running import run_study

    run_study(data, given(flags), dry_run, full)


@command
def show(
    store: StorePath,
    as_json: Json = False,
    full: Full = False,
    at: At = None,
    merged: Merged = False,
    merge: Merge = None,
) -> None:
    """Print the verdict of a stored run, or how far it has come."""
    from jostle.pipeline.cli.printing import print_verdict
    from jostle.pipeline.present import export

    which = Which(at, merged, merge)
    if as_json:
        print(json.dumps(export.as_json(which.of(store)), indent=2, allow_nan=False))
    else:
        print_verdict(which.of(store), full, store, which)


@command
def verify(store: StorePath, repair: Annotated[bool, _REPAIR] = False) -> None:
    """Find a store's missing and corrupt chunks. Exits with 1 if any are left unmarked."""
    from jostle.pipeline.cli import verifying
    from jostle.storage.store import Store

    raise typer.Exit(0 if verifying.verify(Store(store), repair) else 1)


@command
def export(
    store: StorePath,
    folder: Annotated[Path, _FOLDER],
    format: Annotated[Format, typer.Option(help="Parquet keeps ids byte for byte.")] = Format.csv,
    overwrite: Annotated[bool, _OVERWRITE] = False,
    at: At = None,
    merged: Merged = False,
    merge: Merge = None,
) -> None:
    """Write a stored run's tables: clusters, cases, fits and the rest."""
    from jostle.pipeline.cli.printing import say_choice
    from jostle.pipeline.present import export

    run = Which(at, merged, merge).of(store)
    say_choice(run)
    for path in export.export(run, folder, format.value, overwrite):
        print(path)


@command
def report(
    store: StorePath,
    page: Annotated[str | None, _page("The file to write. Default: beside the store.")] = None,
    share: Annotated[bool, _SHARE] = False,
    at: At = None,
    merged: Merged = False,
    merge: Merge = None,
) -> None:
    """Write a stored run's report: one HTML page that works offline."""
    from jostle.pipeline.api.page import report_of
    from jostle.pipeline.cli.reporting import report_beside
    from jostle.pipeline.present.report.saving import check_target, save
    from jostle.storage.store import Store

    which = Which(at, merged, merge)
    if page is not None:
        check_target(page)
        save(report_of(which.of(store), share=share), page)
    print(report_beside(Store(store), which, share) if page is None else page)


@command
@taking("data", but=_OF_A_STUDY)
def describe(
    store: StorePath,
    columns: Annotated[str | None, _COLUMNS] = None,
    table: Annotated[str | None, _TABLE] = None,
    mixture: Annotated[bool, _MIXTURE] = False,
    markers: Annotated[bool, _MARKERS] = False,
    top: Annotated[int, _TOP] = 10,
    target: Target = None,
    figure: FigureFile = None,
    overwrite: Annotated[bool, _OVERWRITE] = False,
    at: At = None,
    merged: Merged = False,
    merge: Merge = None,
    study: StudyFile = None,
    **flags: Any,
) -> None:
    """Give a paper's first table: any columns by cluster, and what sets each cluster apart."""
    from jostle.pipeline.cli import new_data

    result = new_data.opened(store, Which(at, merged, merge), study)
    if mixture + markers + bool(columns) > 1 or (figure and not (mixture or markers)):
        raise InputError(
            "Give one of --columns, --mixture and --markers; the last two have a --figure."
        )
    if not (mixture or markers):
        new_data.describe(result, columns, table, given(flags), target, overwrite)
        return
    from jostle.pipeline.cli import paper

    files = paper.Files(target, figure, overwrite)
    if mixture:
        paper.describe_mixture(result, files)
    else:
        paper.describe_markers(result, top, table, given(flags), files)


@command
@taking("data", but=_OF_A_STUDY)
def outcome(
    store: StorePath,
    column: Annotated[str | None, _OUTCOME] = None,
    time: Annotated[str | None, _column("A censored time, in place of COLUMN.")] = None,
    event: Annotated[str | None, _column("What ends it: 0 or 1, or as in status=2.")] = None,
    adjust: Annotated[str | None, _column("Covariates to adjust for.", "A,B")] = None,
    predictors: Annotated[str | None, _column("Instead, what predicts the class.", "A,B")] = None,
    against: Annotated[str | None, _column("The cluster to compare with.", "LABEL")] = None,
    table: Annotated[str | None, _TABLE] = None,
    target: Target = None,
    figure: FigureFile = None,
    overwrite: Annotated[bool, _OVERWRITE] = False,
    at: At = None,
    merged: Merged = False,
    merge: Merge = None,
    study: StudyFile = None,
    **flags: Any,
) -> None:
    """Give the clusters' effect on an outcome, corrected for misclassification where it can be."""
    with importing():
        from jostle.pipeline.cli import new_data, paper

    files = paper.Files(target, figure, overwrite)
    asked = paper.OutcomeFlags(column, time, event, adjust, predictors, against)
    result = new_data.opened(store, Which(at, merged, merge), study)
    paper.outcome(result, asked, table, given(flags), files)


@command
@taking("data", but=_OF_A_STUDY)
def assign(
    store: StorePath,
    data: Annotated[str, typer.Argument(metavar="DATA", help="A table of new cases.")],
    target: Target = None,
    overwrite: Annotated[bool, _OVERWRITE] = False,
    at: At = None,
    merged: Merged = False,
    merge: Merge = None,
    study: StudyFile = None,
    **flags: Any,
) -> None:
    """Label new cases by a stored run, with their membership over its refits."""
    from jostle.pipeline.cli import new_data

    result = new_data.opened(store, Which(at, merged, merge), study)
    new_data.assign(result, data, given(flags), target, overwrite)


@command
@taking("data", "run", "slurm", "output.store", but=(*_OF_A_STUDY, "run.time_limit"))
def replicate(
    store: StorePath,
    data: Annotated[str, typer.Argument(metavar="DATA", help="A table of other subjects.")],
    page: Annotated[str | None, _page("Write an HTML page too.")] = None,
    at: At = None,
    merged: Merged = False,
    merge: Merge = None,
    study: StudyFile = None,
    **flags: Any,
) -> None:
    """Tell which of a stored run's clusters a second cohort has too."""
    from jostle.pipeline.cli import new_data

    result = new_data.opened(store, Which(at, merged, merge), study)
    new_data.replicate_in(result, data, given(flags), page)


@command
@taking("run", "slurm", "output.report", but=("run.time_limit",))
def sensitivity(
    store: StorePath,
    choices: Annotated[list[str] | None, _TRY] = None,
    resamples: Annotated[int | None, _FEWER] = None,
    target: Target = None,
    overwrite: Annotated[bool, _OVERWRITE] = False,
    at: At = None,
    merged: Merged = False,
    merge: Merge = None,
    study: StudyFile = None,
    **flags: Any,
) -> None:
    """Tell which clusters survive other reasonable analyses, and which features they need."""
    with importing():
        from jostle.pipeline.cli import new_data
        from jostle.pipeline.cli.running import report_note
        from jostle.pipeline.present.verdict.page import printable
        from jostle.storage.store import Store

    which = Which(at, merged, merge)
    result = new_data.opened(store, which, study)
    new_data.try_choices(result, choices, resamples, given(flags), target, overwrite)
    if "output.report" not in given(flags):
        print(printable(report_note(Store(store), which).strip()), file=sys.stderr)


@command
def annotate(
    store: StorePath,
    cells: Annotated[Path, _CELLS],
    target: Annotated[Path, _file("The new file to write.")],
    key: Annotated[str, typer.Option(metavar="NAME", help="Its name in obs.")] = "jostle",
    overwrite: Annotated[bool, _OVERWRITE] = False,
    at: At = None,
    merged: Merged = False,
    merge: Merge = None,
) -> None:
    """Copy an AnnData file, with a stored run's clusters, support and verdict in it."""
    from jostle.pipeline.cli import new_data

    result = new_data.opened(store, Which(at, merged, merge), None)
    new_data.annotate(result, cells, target, key, overwrite)


@app.command("import", cls=Command)
@taking("data", "output.store", "output.report", but=_OF_A_STUDY[1:])
def import_labels(
    data: Annotated[str, typer.Argument(metavar="LABELS", help=_LABELS)],
    long: Annotated[str | None, _LONG] = None,
    starts: Annotated[int, typer.Option(min=1, metavar="R", help="Columns for each sample.")] = 1,
    noise: Annotated[str, typer.Option(metavar="LABEL", help="The label of noise.")] = "-1",
    **flags: Any,
) -> None:
    """Give the verdict on refits that another program made."""
    from jostle.pipeline.cli import new_data

    new_data.import_labels(data, given(flags), long, starts, noise)


@command
@taking(*_RUN, "thresholds")
def init(
    data: Annotated[str, typer.Argument(metavar="DATA", help=f"{_DATA}.")],
    target: Annotated[Path, _file("The file to write.")] = Path("study.toml"),
    **flags: Any,
) -> None:
    """Write the flags of run as a study file, to edit, run or refresh."""
    from jostle.pipeline.cli.study_template import write_study

    write_study(data, target, given(flags))


@command
def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The store of the earlier release.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The store of the later one.")],
    as_json: Json = False,
    beyond_wobble: Annotated[bool, _WOBBLE] = False,
    max_drop: Annotated[float | None, _DROP] = None,
    page: Annotated[str | None, _page("Write an HTML page too.")] = None,
) -> None:
    """Tell what became of one run's clusters in another."""
    from jostle.pipeline.cli.releases import compare_stores

    raise typer.Exit(compare_stores(old, new, as_json, max_drop, beyond_wobble, page))


@command
@taking("thresholds", "output.releases")
def refresh(
    study: Annotated[str, typer.Argument(metavar="STUDY.toml", help="The study file.")],
    quiet: Annotated[bool, _QUIET] = False,
    **flags: Any,
) -> None:
    """Run each new release of the data, and compare it with the one before."""
    from jostle.pipeline.cli import releases

    raise typer.Exit(releases.refresh(study, given(flags), quiet))
