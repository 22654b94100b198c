"""The commands."""

import json
from pathlib import Path
from typing import Annotated

import typer

from jostle.pipeline.cli import options as o

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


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


@app.command()
def demo(out: o.Out = None, no_report: o.NoReport = False, full: o.Full = False) -> None:
    """Study the wine data that scikit-learn ships, from start to finish."""
    from jostle.pipeline.cli.running import run_demo

    run_demo({"out": out, "no_report": no_report, "full": full})


@app.command()
def run(
    context: typer.Context,
    data: o.Data,
    out: o.Out = None,
    id: o.Id = None,
    features: o.Features = None,
    missing: o.MissingRule = None,
    evaluate: o.Evaluate = None,
    reference: o.Reference = None,
    sheet: o.Sheet = None,
    matrix: o.Matrix = None,
    delimiter: o.Delimiter = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header_row: o.HeaderRow = None,
    method: o.MethodName = o.Method.gmm,
    k: o.Clusters = None,
    covariance: o.Covariance = None,
    criterion: o.Criterion = None,
    reselect: o.Reselect = False,
    no_scale: o.NoScale = False,
    umap: o.Umap = None,
    settings: o.Set = None,
    resampling: o.Resampling = None,
    fraction: o.Fraction = None,
    no_repeats: o.NoRepeats = False,
    strata: o.Strata = None,
    groups: o.Groups = None,
    common: o.Common = None,
    errors: o.Errors = None,
    resamples: o.Resamples = 100,
    starts: o.Starts = 8,
    reference_starts: o.ReferenceStarts = 20,
    seed: o.Seed = 0,
    vary: o.Vary = "model",
    assignment: o.Assignment = "auto",
    neighbours: o.Neighbours = 5,
    purity: o.Purity = None,
    batch: o.Batch = None,
    pair: o.Pair = None,
    score: o.Score = None,
    consensus: o.Consensus = False,
    consensus_cases: o.ConsensusCases = None,
    sweep: o.Sweep = None,
    null: o.Null = 0,
    scheduler: o.Scheduler = "threads",
    workers: o.Workers = None,
    time_limit: o.TimeLimit = None,
    no_posteriors: o.NoPosteriors = False,
    no_report: o.NoReport = False,
    dry_run: o.DryRun = False,
    full: o.Full = False,
) -> None:
    """Refit a clustering on many samples, and give a verdict on every cluster."""
    flags = dict(locals())
    from jostle.pipeline.cli.running import run_flags

    del flags["context"]
    sources = {name: context.get_parameter_source(name) for name in flags}
    run_flags(
        flags, {name for name, source in sources.items() if source and source.name != "DEFAULT"}
    )


@app.command()
def show(
    store: o.StorePath,
    as_json: o.Json = False,
    full: o.Full = False,
) -> None:
    """Print the verdict of a stored run, or how far it has come."""
    from jostle.pipeline.cli.printing import print_verdict
    from jostle.pipeline.present import export
    from jostle.pipeline.results.stored import Stored
    from jostle.storage.store.store import Store

    if as_json:
        print(json.dumps(export.as_json(Stored(Store(store))), indent=2, allow_nan=False))
    else:
        print_verdict(Store(store), full)


@app.command()
def verify(
    store: o.StorePath,
    repair: Annotated[
        bool, typer.Option("--repair", help="Mark what is damaged to be computed again.")
    ] = False,
) -> None:
    """Find a store's missing and corrupt chunks. Exits with 1 if any are left unmarked."""
    from jostle.pipeline.cli import verifying
    from jostle.storage.store.store import Store

    raise typer.Exit(0 if verifying.verify(Store(store), repair) else 1)


@app.command()
def export(
    store: o.StorePath,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the tables.")],
    format: Annotated[
        o.Format, typer.Option(help="Parquet keeps ids byte for byte.")
    ] = o.Format.csv,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that differ.")
    ] = False,
) -> None:
    """Write a stored run's tables: clusters, cases, fits and the rest."""
    from jostle.pipeline.present import export
    from jostle.pipeline.results.stored import Stored
    from jostle.storage.store.store import Store

    for path in export.export(Stored(Store(store)), folder, format.value, overwrite):
        print(path)


@app.command()
def report(
    store: o.StorePath,
    page: Annotated[
        str | None,
        typer.Option("-o", metavar="FILE", help="The file to write. Default: beside the store."),
    ] = None,
) -> None:
    """Write a stored run's report: one HTML page that works offline."""
    from jostle.pipeline.cli.reporting import report_beside
    from jostle.pipeline.present.report import write_report
    from jostle.storage.store.store import Store

    if page is not None:
        write_report(store, page)
    print(report_beside(Store(store)) if page is None else page)


@app.command()
def init(
    data: Annotated[str, typer.Argument(metavar="DATA", help="The file or URL of the table.")],
    target: Annotated[Path, typer.Option("-o", metavar="FILE", help="The file to write.")] = Path(
        "study.toml"
    ),
    k: Annotated[
        int | None, typer.Option("-k", min=1, help="The number of clusters. Default: select it.")
    ] = None,
    id: o.Id = None,
    features: o.Features = None,
    missing: o.MissingRule = None,
    sheet: o.Sheet = None,
    matrix: o.Matrix = None,
    delimiter: o.Delimiter = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header_row: o.HeaderRow = None,
) -> None:
    """Write a commented study file for a table, to edit and run."""
    flags = dict(locals())
    from jostle.pipeline.cli.flags import reading_from
    from jostle.pipeline.cli.study_template import write_study

    write_study(data, target, k, reading_from(flags), missing and missing.value)


@app.command()
def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The store of the earlier release.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The store of the later one.")],
    as_json: o.Json = False,
    max_drop: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            help="Exit with 3 if a cluster is not kept, or its recurrence falls by more.",
        ),
    ] = None,
    page: Annotated[
        str | None, typer.Option("-o", metavar="FILE", help="Write an HTML page too.")
    ] = None,
) -> None:
    """Tell what became of one run's clusters in another."""
    from jostle.pipeline.cli.releases import compare_stores

    raise typer.Exit(compare_stores(old, new, as_json, max_drop, page))


@app.command()
def refresh(
    study: Annotated[str, typer.Argument(metavar="STUDY.toml", help="The study file.")],
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Print only alarms and bad releases.")
    ] = False,
) -> None:
    """Run each new release of the data, and compare it with the one before."""
    from jostle.pipeline.cli import releases

    raise typer.Exit(releases.refresh(study, quiet))
