"""The options of `jostle run`, with their help."""

from enum import StrEnum
from typing import Annotated, Any

import typer


class Method(StrEnum):
    gmm = "gmm"
    kmeans = "kmeans"
    hdbscan = "hdbscan"
    ward = "ward"


class Scheme(StrEnum):
    bootstrap = "bootstrap"
    subsample = "subsample"
    errors = "errors"
    jitter = "jitter"
    noise = "noise"


class Missing(StrEnum):
    drop = "drop"
    impute = "impute"


class Format(StrEnum):
    csv = "csv"
    parquet = "parquet"


def _panel(title: str) -> Any:
    def option(metavar: str | None, text: str, *names: str) -> Any:
        return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=title)

    return option


_table, _method, _design, _ask, _where = map(
    _panel, ("The table", "The method", "The design", "More questions", "Running it")
)
Text = str | None

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, TSV, xlsx, Parquet, .npy or .h5ad file or URL, with a row for each case; "
        "or a study file.",
    ),
]
StorePath = Annotated[
    str, typer.Argument(metavar="STORE", help="The folder or URL that --out named.")
]
Out = Annotated[
    str | None, _where("STORE", "A folder or URL for the results. The same study continues in it.")
]

Id = Annotated[Text, _table("COL", "The column that names the cases, or several: A,B.")]
Features = Annotated[Text, _table("A,B", "The columns to cluster on. Default: the numeric ones.")]
MissingRule = Annotated[
    Missing | None,
    _table(None, "Drop cases that lack a feature, or fill the gaps in each sample."),
]
Evaluate = Annotated[
    list[str] | None,
    _table("NAME=FILE", "More cases for every fit to label; FILE#SHEET works. May be repeated."),
]
Reference = Annotated[Text, _table("COL", "Your own labels, in place of the reference fit.")]
Sheet = Annotated[Text, _table("NAME", "The sheet of a workbook.")]
Matrix = Annotated[Text, _table("NAME", "AnnData's features: X, or an obsm entry such as X_pca.")]
Delimiter = Annotated[Text, _table("CHAR", "The character between cells, or tab.")]
Decimal = Annotated[Text, _table("CHAR", "The decimal mark.")]
Encoding = Annotated[Text, _table("NAME", "The text encoding.")]
HeaderRow = Annotated[int | None, _table("LINE", "The line with the column names, from 1.")]

MethodName = Annotated[Method, _method(None, "A Gaussian mixture, k-means, HDBSCAN or Ward.")]
Clusters = Annotated[
    Text,
    _method(
        "K",
        "The number of clusters. For gmm, a range such as 2-8 selects among them, and the "
        "default is 1-9.",
        "-k",
    ),
]
Covariance = Annotated[
    Text,
    _method(
        "FAMILY",
        "full (default), tied, diag, spherical or an mclust code. Several, or all, to select.",
    ),
]
Criterion = Annotated[Text, _method("bic|icl", "What selects the model. Default: bic.")]
Reselect = Annotated[bool, _method(None, "Repeat the selection in every sample.", "--reselect")]
NoScale = Annotated[bool, _method(None, "Do not standardise the features.", "--no-scale")]
Umap = Annotated[
    int | None, _method("N", "Embed in N dimensions with UMAP first. Needs the umap extra.")
]
Set = Annotated[
    list[str] | None,
    _method(
        "NAME=VALUE",
        "Any other parameter, such as min_cluster_size=14 or umap__min_dist=0.2. May be repeated.",
        "--set",
    ),
]

Resampling = Annotated[
    Scheme | None, _design(None, "Default: bootstrap, or subsample for hdbscan and UMAP.")
]
Fraction = Annotated[
    float | None,
    _design(
        "X",
        "The subsample's share (0.8), the jitter's quantile (0.05) or the share of noise (0.05).",
    ),
]
NoRepeats = Annotated[
    bool, _design(None, "Keep each case of a bootstrap once, as clusterboot does.", "--no-repeats")
]
Strata = Annotated[Text, _design("COL", "Resample within these strata.")]
Groups = Annotated[Text, _design("COL", "Resample whole groups, such as subjects or sites.")]
Common = Annotated[
    Text, _design("COL|X", "Cases to keep in every sample: a true-or-false column, or a share.")
]
Errors = Annotated[
    list[str] | None,
    _design(
        "FEATURE=COL",
        "Redraw a feature from its standard errors: a column, or a number. May be repeated.",
    ),
]
Resamples = Annotated[int, _design("B", "The number of samples.")]
Starts = Annotated[int, _design("R", "Starts on each sample.")]
ReferenceStarts = Annotated[int, _design("N", "Starts for the reference.")]
Seed = Annotated[int, _design("S", "Decides every sample and start.")]
Vary = Annotated[
    str, _design("model|pipeline", "Whose seed changes between starts: the last step's, or all.")
]
Assignment = Annotated[
    str, _design("RULE", "How unseen cases are labelled: auto, predict, nearest, knn or centroid.")
]
Neighbours = Annotated[int, _design("N", "Voters under --assignment knn.")]

Purity = Annotated[Text, _ask("COL", "Known labels to check the clusters against.")]
Batch = Annotated[Text, _ask("COL", "Break the results down by this column. Default: the strata.")]
Pair = Annotated[
    list[str] | None,
    _ask("ID,ID", "Two cases whose being together is decomposed. May be repeated."),
]
Score = Annotated[
    list[str] | None,
    _ask("MODULE:FUNCTION", "A function of two label arrays to decompose. May be repeated."),
]
Consensus = Annotated[
    bool, _ask(None, "Build the case x case matrix, for at most 20,000 cases.", "--consensus")
]
ConsensusCases = Annotated[
    Text, _ask("COL", "Build it for the cases marked in this true-or-false column.")
]
Sweep = Annotated[
    Text,
    _ask(
        "NAME=VALUES", "Repeat the study over a parameter, as in k=2-8 or min_cluster_size=5,10,20."
    ),
]
Null = Annotated[
    int, _ask("N", "Repeat it on N data sets from one Gaussian; 19 can reach p = 0.05.")
]

Scheduler = Annotated[
    str, _where("WHERE", "threads, processes, sync, or a Dask scheduler's address or file.")
]
Workers = Annotated[int | None, _where("N", "Threads or processes. Default: one for each core.")]
TimeLimit = Annotated[float | None, _where("SECONDS", "Record a fit that takes longer as failed.")]
NoPosteriors = Annotated[
    bool, _where(None, "Do not store posteriors, which take most of the disk.", "--no-posteriors")
]
NoReport = Annotated[
    bool, _where(None, "Do not write the HTML report beside the store.", "--no-report")
]
DryRun = Annotated[
    bool,
    _where(None, "Check the input, give the fits, tasks, memory and disk, and stop.", "--dry-run"),
]
Full = Annotated[
    bool,
    typer.Option("--full", help="Add scores, fates, pairs of clusters, cases and feature means."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON for programs.")]
