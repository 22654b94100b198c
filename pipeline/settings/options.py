"""`Settings`: every option. Flags, study-file keys, `init` and the manual all come from here."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import Field
from pydantic.fields import FieldInfo

from jostle.pipeline.settings.declaring import About, Keys, by_name, values
from jostle.pipeline.settings.methods import MethodKeys
from jostle.pipeline.settings.schemes import ResamplingKeys
from jostle.pipeline.study.spelling import cells, literal
from jostle.pipeline.study.study import (
    SCHEDULER,
    Assignment,
    NullModel,
    Search,
    SlurmJobs,
    Study,
    Vary,
)

Text = str | None
Share = Annotated[float, Field(ge=0, le=1)]


def _pairs(texts: list[str]) -> list[list[str]]:
    if any(len(cells(text)) != 2 for text in texts):
        raise ValueError(": two ids with a comma between them")
    return list(map(cells, texts))


def _orders(texts: list[str]) -> dict[str, list[str]]:
    parts = (text.partition("=") for text in texts)
    return {name: cells(levels) for names, _, levels in parts for name in cells(names)}


# fmt: off
class DataKeys(Keys, title="The table"):
    path: str
    id: Annotated[str | list[str] | None, About(
        "The column that names the cases, or several. Releases are compared by it.", "COL",
        parse=cells,
    )] = None
    features: Annotated[list[str] | None, About(
        "The columns to cluster on. Default: the numeric ones.", "A,B",
        parse=cells, example='["a", "b"]',
    )] = None
    reference: Annotated[Text, About(
        "Your labels. They give K, and without --method the method that reproduces them.", "COL",
    )] = None
    missing: Annotated[Literal["drop", "impute"] | None, About(
        "Drop cases that lack a feature, or fill the gaps in each sample.", example='"drop"',
    )] = None
    weights: Annotated[Text, About("Survey weights, which weight each fit.", "COL")] = None
    counts: Annotated[Text, About("How many cases each row stands for.", "COL")] = None
    sheet: Annotated[Text, About("A workbook's sheet, or one of a file's tables.", "NAME")] = None
    matrix: Annotated[Text, About("AnnData's features: X, or an obsm entry.", "NAME")] = None
    delimiter: Annotated[Text, About("The character between cells, or tab.", "CHAR")] = None
    decimal: Annotated[Literal[".", ","] | None, About("The decimal mark.", example='","')] = None
    encoding: Annotated[Text, About("The text encoding.", "NAME")] = None
    header_row: Annotated[int | None, About("The line with the names, from 1.", "LINE")] = None
    header: Annotated[bool, About("Take the column names from the file.")] = True
    skip_rows: Annotated[list[int], About(
        "Lines to leave out, such as units, from 1.", "A,B-C",
        parse=partial(values, digits=7), example="[2]",
    )] = []
    comment: Annotated[Text, About("Leave out the lines that begin with this.", "MARK")] = None
    missing_values: Annotated[list[str | int | float], About(
        "Codes for a missing value: -999, or COL=9 for one column.", "A,B",
        parse=cells, example="[-999]",
    )] = []
    as_written: Annotated[list[str], About(
        "Columns whose values are all real, though some look like codes for a missing one.", "A,B",
        parse=cells, example='["a"]',
    )] = []
    transpose: Annotated[bool | None, About(
        "The cases are in columns.", example="true",
        off="The cases are in rows, though these look like genes.",
    )] = None
    cases: Annotated[list[str], About(
        "With --transpose, the columns that are cases. * stands for any text.", "A,B",
        parse=cells, example='["GSM*"]',
    )] = []
    exclude: Annotated[list[str], About(
        "Columns to leave out. * stands for any text.", "A,B", parse=cells, example='["a"]',
    )] = []
    keep: Annotated[list[str], About(
        "Columns to store and show beside the clusters, though they are no features.", "A,B",
        parse=cells, example='["a"]',
    )] = []
    categorical: Annotated[list[str], About(
        "Features whose values have no order, whether text or codes.", "A,B",
        parse=cells, example='["a"]',
    )] = []
    ordinal: Annotated[dict[str, list[str | int | float]], About(
        "A feature with its levels from low to high; numbers need none.", "COL=A,B",
        parse=_orders, repeats=True, example='{ a = ["low", "high"] }',
    )] = {}
    distances: Annotated[bool, About("The table is a square matrix of distances.")] = False


class Step(Keys):
    name: str = Field(alias="class")
    parameters: dict[str, Any] = {}


class DesignKeys(Keys, title="The design"):
    """The arguments of `Study`."""

    resamples: Annotated[int, About("The number of samples.", "B")] = Study.resamples
    starts: Annotated[int, About("Starts on each sample.", "R")] = Study.starts
    seed: Annotated[int, About("Decides every sample and start.", "S")] = Study.seed
    reference_starts: Annotated[int, About("The reference's starts.", "N")] = Study.reference_starts
    vary: Annotated[Vary, About("Which steps get a new seed in each start.")] = Study.vary
    assignment: Annotated[Assignment, About("How unseen cases are labelled.")] = Study.assignment
    neighbours: Annotated[int, About("Voters under the rule knn.", "N")] = Study.neighbours
    reselect: Annotated[bool, About("Repeat the selection in every sample.")] = Study.reselect
    search: Annotated[Search, About(
        "Look for optima that the starts miss, and adopt the best or only report it.",
    )] = Study.search
    fit_arguments: Annotated[dict[str, Any] | None, About(
        "An argument for the last step's fit: a value, or a column such as sample_weight=COL.",
        "NAME=VALUE", flag="--fit", parse=by_name(literal), repeats=True, example="{ a = 1 }",
    )] = None


class QuestionKeys(Keys, title="More questions"):
    purity: Annotated[Text, About("Known labels to check the clusters against.", "COL")] = None
    batch: Annotated[Text, About("Break the results down by this. Default: strata.", "COL")] = None
    pairs: Annotated[list[list[str | int]], About(
        "Two cases whose being together is decomposed.", "ID,ID",
        flag="--pair", parse=_pairs, repeats=True, example='[["a", "b"]]',
    )] = []
    scores: Annotated[list[str], About(
        "A function of two label arrays to decompose.", "MODULE:FUNCTION",
        flag="--score", repeats=True, example='["sklearn.metrics:rand_score"]',
    )] = []
    consensus: Annotated[bool, About("Build the case x case matrix, up to 20,000 cases.")] = False
    consensus_cases: Annotated[Text, About("Build it for the cases marked true.", "COL")] = None
    sweep: Annotated[dict[str, list[Any]] | None, About(
        "Repeat the study for each value of a parameter, such as k or method.", "NAME=A,B-C",
        parse=by_name(values), repeats=True, example="{ k = [2, 3, 4] }",
    )] = None
    null: Annotated[int, About(
        "Repeat it on this many data sets without clusters; 19 can reach p = 0.05.", "N",
    )] = 0
    null_model: Annotated[NullModel | None, About(
        "Whether those keep each feature's skew and tails. Default: unimodal, or as the store has.",
        example='"unimodal"',
    )] = None
    lrt: Annotated[int, About(
        "Test each K of a mixture or latent classes against one fewer, on this many tables.", "N",
    )] = 0


class RunKeys(Keys, title="Running it"):
    scheduler: Annotated[str, About(
        "auto, threads, processes, sync, slurm, or a Dask scheduler's address or file.", "WHERE",
    )] = SCHEDULER
    workers: Annotated[int | None, About("Threads or processes. Default: one a core.", "N")] = None
    time_limit: Annotated[float | None, About("Record a longer fit as failed.", "SECONDS")] = None


class SlurmKeys(Keys, title="With the scheduler slurm"):
    interface: Annotated[Text, About("The private network, such as ib0.", "NAME")] = None
    jobs: Annotated[int, Field(ge=1), About("Jobs to keep in the queue.", "N")] = SlurmJobs.jobs
    cores: Annotated[int, Field(ge=1), About("Workers in each job.", "N")] = SlurmJobs.cores
    memory: Annotated[str, About("Each job's memory.", "SIZE")] = SlurmJobs.memory
    walltime: Annotated[str, About("Each job's time limit.", "TIME")] = SlurmJobs.walltime
    queue: Annotated[Text, About("The partition.", "NAME")] = None
    account: Annotated[Text, About("The account to charge.", "NAME")] = None


class OutputKeys(Keys, title="What is written"):
    store: Annotated[Text, About(
        "A folder or URL for the results. The same study continues in it. Default: the name of the "
        "table or study file, with .zarr.", "STORE", flag="--out",
    )] = None
    releases: Annotated[Text, About("A folder or URL for the history of releases.", "DIR")] = None
    posteriors: Annotated[bool, About("Store posteriors, which take most of the disk.")] = True
    report: Annotated[bool, About("Write the HTML report beside the store.")] = True


class ThresholdKeys(Keys, title="Thresholds of jostle refresh"):
    beyond_wobble: Annotated[bool | None, About(
        "Alarm only if a cluster changes more than in its own refits. Default: unless max_drop is "
        "set.", flag="--beyond-wobble", example="true",
    )] = None
    max_drop: Annotated[Share, About(
        "If set, alarm whenever a cluster is not kept, or its recurrence falls by more.",
        "X", example="0.1",
    )] = 0.1
    max_removed: Annotated[Share, About(
        "Refuse a release that has lost a larger share of the cases.", "X",
    )] = 0.2
    settle_seconds: Annotated[float, Field(ge=0, le=86_400), About(
        "A file that changes within this time waits for the next refresh.", "SECONDS",
    )] = 10


class Settings(Keys, title="More cases, or steps of your own"):
    data: DataKeys
    evaluate: Annotated[dict[str, str], About(
        "More cases for every fit to label; FILE#SHEET works.", "NAME=FILE",
        parse=by_name(str), repeats=True,
    )] = {}
    method: MethodKeys = MethodKeys.model_construct()
    steps: Annotated[list[Step], Field(min_length=1), About(
        "Any scikit-learn steps in place of a named method. The last one clusters.", "CLASS",
        flag="--step", parse=lambda names: [{"class": name} for name in names], repeats=True,
    )] = []
    resampling: ResamplingKeys = ResamplingKeys.model_construct()
    design: DesignKeys = DesignKeys.model_construct()
    questions: QuestionKeys = QuestionKeys.model_construct()
    run: RunKeys = RunKeys.model_construct()
    slurm: SlurmKeys = SlurmKeys.model_construct()
    output: OutputKeys = OutputKeys.model_construct()
    thresholds: ThresholdKeys = ThresholdKeys.model_construct()
    _written: "Settings | None" = None  # What the study file says, if `upgraded` has changed that.
# fmt: on


@dataclass(frozen=True)
class Option:
    table: str  # Empty for an option that is a table of its own.
    key: str
    title: str
    field: FieldInfo
    about: About

    @property
    def name(self) -> str:
        return f"{self.table}.{self.key}".lstrip(".")

    @property
    def kinds(self) -> tuple[Any, ...]:
        return self.field.annotation, *get_args(self.field.annotation)

    @property
    def choices(self) -> list[str]:
        literals = (kind for kind in self.kinds if get_origin(kind) is Literal)
        return [choice for kind in literals for choice in get_args(kind) if choice is not False]

    @property
    def turns_off(self) -> bool:
        is_on = bool in self.kinds and self.field.default is not False
        return is_on and not (self.about.flag or self.about.off)

    @property
    def off_flag(self) -> str:
        return f"--no-{self.key.replace('_', '-')}"

    @property
    def flag(self) -> str:
        if self.turns_off:
            return self.off_flag
        return self.about.flag or f"--{self.key.replace('_', '-')}"


@cache
def options() -> dict[str, Option]:
    """By name, as in "design.starts"."""

    def declared(table: str, keys: Any) -> Any:
        for key, field in keys.model_fields.items():
            if is_table(field.annotation):
                yield from declared(key, field.annotation)
            for about in (each for each in field.metadata if isinstance(each, About)):
                yield Option(table, key, keys.model_config["title"], field, about)

    return {option.name: option for option in declared("", Settings)}


def is_table(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Keys)
