"""The root of a store: what ran, and which of its stages are done."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from jostle.storage.store.provenance import software

FORMAT = 3
KEPT = "kept"
_ROLES = (
    KEPT,
    "purity",
    "batch",
    "reference",
    "strata",
    "groups",
    "common",
    "counts",
    "measurement errors",
)


_UNSET_WITH: dict[str, dict[str, Any]] = {
    "reference": {"reference": None, "search": None, "challenged": False, "lasting": []},
    "reproduction": {"reproduction": None},
    "columns": {"columns": None},
}
"""The fields that describe a stage's result, with their values while there is none."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


class StudyRecord(Record, extra="allow"):
    """What must be the same for a store to go on. Later fields of `Study` are extra keys."""

    steps: Any
    resampling: dict[str, Any]
    seed: int
    reference_starts: int
    vary: str
    assignment: str
    neighbours: int | None
    reselect: bool
    posteriors: bool


class Fingerprints(Record):
    study: str | None
    data: dict[str, str]


class DefaultSweep(Record):
    """The sweep of a command that left the method or its K open."""

    k: list[int]
    methods: list[str] = []  # Empty if the user named the method.
    table: str = ""  # The kind of table that they suit, in words.
    categorical: list[str] = []  # Columns of text that are taken as features.
    components: int = 0  # To how many a sparse table is reduced.
    drops: bool = False  # The few cases with missing values are left out.


class Chosen(Record):
    """What jostle settled from the table because the user had not. A store goes on with it."""

    by_names: bool = False  # Its defaults go by the names of columns and methods, never by values.
    method: dict[str, Any] = {}  # The keys of the method that came closest to the user's labels.
    embedding: bool = False  # The features are axes in one unit.
    unscaled: bool = False  # For that reason, the named method does not standardise them.
    subsample: bool = False  # Some setting of the study is misled by a bootstrap's repeats.
    subjects: str | None = None  # The column by which rows are resampled together.
    weights: Literal["survey", "counts"] | None = None
    weight_column: str | None = None
    sweep: DefaultSweep | None = None


class TableRecord(Record):
    """How the table was read, so that it and others like it can be read again."""

    location: str | None = None
    reading: dict[str, Any] = {}  # The arguments of `read_table` that were given.
    value_labels: dict[str, dict[str, float]] = {}  # By feature, the code of each label.


class ReproductionRecord(Record):
    """How well the method gives the user's own labels when it is fitted to all cases."""

    jaccard: float  # The mean over their clusters, weighted by size, in the closest fit.
    reproduced: bool
    lost: list[int]  # The places of the clusters that no fit gives.


class Account(Record):
    """The facts from which "What ran" and the methods are written."""

    source: str | None = None
    id: str | None = None
    features: list[str] = []
    left_out: dict[str, str] = {}
    missing: dict[str, Any] | None = None
    sparse: bool = False
    steps: list[str] = []
    resampling: str = ""
    groups: int = 0
    random: bool = True
    random_preprocessing: bool = False
    scaled: list[str] = []
    criterion: str | None = None
    warnings: list[str] = []
    cautions: list[str] = []
    rescales: bool = False
    family: str | None = None
    libraries: list[str] = []
    resampling_note: str = ""
    searchable: bool = False
    discrete: list[str] = []
    kinds: dict[str, str] = {}  # "nominal" or "ordinal", for the features that are codes.
    fit_arguments: list[str] = []
    distances: bool = False
    unused_categories: list[str] = []
    scaled_embedding: bool = False
    chosen: Chosen = Field(default_factory=Chosen)


class Choice(Record):
    k: int
    family: str


class ReferenceRecord(Record):
    given: bool
    carried_by: str | None = None
    starts: int = 0
    best: int = 0
    status: str = "ok"
    message: str = ""
    choice: Choice | None = None
    disagreement: float | None = None  # The mean between two starts on all cases.


class SearchRecord(Record):
    searches: int
    better: bool  # Whether the best solution clearly beats the plain reference.
    distinct: bool  # Whether it is another solution, and not the same one climbed further.
    adopted: bool
    lead: float
    margin: float  # A smaller gain in a sample's objective is a tie.
    challengers: int


class QuestionsRecord(Record):
    batch: str | None = None
    purity: str | None = None
    scores: list[str] = []
    fingerprint: str = ""


class SweepRecord(Record):
    parameter: str  # Those that are swept, with commas.
    means: tuple[int, str]  # If that is one, its step and its name in that step.
    settings: list[str]
    own: str  # The setting that is the study itself.
    nulls: int
    null_model: str
    finished: bool
    code: dict[str, str] = {}
    values: list[dict[str, str]] = []  # Of each setting, by parameter.
    stores: list[str] = []  # Each setting's folder, or "" for this store.
    asked: str = ""  # A fingerprint of the questions and the search that those stores answer.
    basis: dict[str, int] = {}  # See `sweep_basis`.
    fixed: dict[str, str] | None = None
    """The swept parameters for which the user gave a value, named as in `values`. It is None if
    that was not recorded, if nothing is swept, and with the user's own labels or reselection."""


def sweep_basis(resamples: int, starts: int, search: str) -> dict[str, int]:
    """What a sweep's rows and null tables must have in common with their study."""
    return {"resamples": resamples, "starts": starts, "adopts": int(search == "adopt")}


class MergeRecord(Record):
    """How a run's clusters are merges of those that were fitted."""

    labels: list[str]  # Of the unmerged clusters, as the user knows them.
    groups: list[list[int]]  # For each merged cluster, the places of those that it holds.
    reference: str  # The fingerprint of the unmerged reference's labels.
    left_out: list[str]  # What was asked of the run, and could not be asked again.

    @property
    def names(self) -> list[str]:
        """The labels that each merged cluster holds, as in "1+5"."""
        return ["+".join(self.labels[place] for place in group) for group in self.groups]


class StageRecord(Record):
    """A stage that is done."""

    version: int
    needs: list[str]
    inputs: dict[str, Any]
    variables: dict[str, list[str]]  # By group, so that the loss of a whole variable shows.


def _about(meaning: str, default: Any = ...) -> Any:
    return Field(default, description=meaning, validate_default=True)


class Root(Record):
    jostle_format: int = _about("jostle opens every earlier format, and refuses newer ones", FORMAT)
    study: StudyRecord | None = _about(
        "The steps with their parameters, the resampling, seed and rules; null from `from_labels`"
    )
    non_default: list[str] = _about("The study's parameters that are not at their defaults", [])
    code: dict[str, str] | None = _about("SHA-256 of your own code, and of what it reads", None)
    resamples: int = _about("The cube's samples")
    starts: int = _about("The cube's starts")
    sets: list[str] = _about("The names of the evaluation sets")
    fingerprints: Fingerprints = _about("SHA-256 of the study, and of each part of the data")
    design: Account = _about('What the verdict says under "What ran"')
    reference: ReferenceRecord | None = _about("How it came about; null until it is stored", None)
    reproduction: ReproductionRecord | None = _about(
        "Whether the method gives your own labels on all cases", None
    )
    search: SearchRecord | None = _about("What the search for better solutions came to", None)
    parameters: bool = _about("Whether the cube has each fit's parameters", False)
    challenged: bool = _about("Whether the cube of challengers exists", False)
    block: tuple[int, int] | None = _about(
        "Samples and starts in one task's chunks; null until the cube exists", None
    )
    questions: QuestionsRecord = _about("What else was asked of the cube", {})
    table: TableRecord = _about("Where the table was, and how it was read", {})
    columns: str | None = _about("SHA-256 of the group `columns`, if it has any", None)
    lasting: list[tuple[str, int]] = _about("In a history, each cluster's name and colour", [])
    merged: MergeRecord | None = _about("The merges of a merged result; null on disk", None)
    sweep: SweepRecord | None = _about("The settings and null data sets of the trials", None)
    null_model: str = _about("The null data to draw unless another is named", "unimodal")
    versions: dict[str, str] = Field(
        default_factory=software, description="The libraries that made it"
    )
    processors: list[str] = _about("The processors of its workers", [])
    time_limit: float | None = _about("The latest limit on a fit, in seconds", None)
    bundle: str | None = _about("At a URL, the SHA-256 of `fits/sample/summaries.zip`", None)
    stages: dict[str, StageRecord] = _about(
        "Each stage that is done, with its version, inputs and variables", {}
    )
    complete: bool = _about("Whether every stage that was asked for is done", False)

    def without(self, stage: str) -> dict[str, Any]:
        """The changes by which a stage, and all that need it, are no longer done."""
        gone = {stage}
        for _ in self.stages:
            gone |= {name for name, record in self.stages.items() if gone & set(record.needs)}
        kept = {name: record for name, record in self.stages.items() if name not in gone}
        changes: dict[str, Any] = {"stages": kept}
        for name in gone:
            changes |= _UNSET_WITH.get(name, {})
        return changes

    @property
    def basis(self) -> dict[str, int]:
        return sweep_basis(self.resamples, self.starts, self.search_mode)

    @property
    def search_mode(self) -> str:
        return str(((self.study and self.study.model_extra) or {}).get("search", "off"))

    @property
    def choice(self) -> Choice | None:
        """The model that the reference selected."""
        return self.reference.choice if self.reference else None

    def shows(self, column: str) -> bool:
        """Whether a column that the store holds has a role, without which no page shows it."""
        arguments = [each.partition("=")[0] for each in self.design.fit_arguments]
        asked_about = column in (self.questions.purity, self.questions.batch)
        return asked_about or self.design.left_out.get(column, KEPT) in (*_ROLES, *arguments)
