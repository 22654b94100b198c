"""The study: everything that changes the numbers, and nothing else."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from jostle.errors import InputError, one_of, whole_number

if TYPE_CHECKING:  # `jostle --help` takes its defaults from here, and must not wait for NumPy.
    from jostle.tasks.sampling.resampling import Resampling

Vary = Literal["model", "pipeline"]
Search = Literal["auto", "adopt", "check", "off"]
NullModel = Literal["unimodal", "gaussian"]
Assignment = Literal["auto", "predict", "nearest", "knn", "centroid"]

NULL_MODEL = "unimodal"
SCHEDULER = "auto"
MAX_RESAMPLES = 1_000_000
MAX_STARTS = 1_000
MAX_FITS = 10_000_000


@dataclass(frozen=True)
class Study:
    """A clustering, and how to jostle it.

    Parameters
    ----------
    estimator : scikit-learn clusterer or Pipeline
        It is copied, never fitted itself. Steps before the last are fitted again in every
        sample. Every ``random_state`` in it is replaced by a stream of `seed`.
    resampling : Bootstrap, Subsample, MeasurementError, Jitter or Noise, optional
        By default ``Bootstrap()``, or ``Subsample(0.8)`` for methods that go by density or
        neighbours, which repeated rows mislead.
    resamples : int, default 100
        The number of samples.
    starts : int, default 8
        Seeded fits on each sample. One is run if nothing random changes between them.
    seed : int, default 0
        Decides every sample and every start.
    reference_starts : int, default 20
        The reference is the best of this many fits on all cases.
    vary : {"model", "pipeline"}, default "model"
        Whose random state changes between the starts of a sample: the last step's, or all.
    assignment : {"auto", "predict", "nearest", "knn", "centroid"}, default "auto"
        How a fit labels cases that it did not see: by its ``predict``, the nearest drawn case,
        a vote of the nearest drawn cases, or the nearest cluster mean. "auto" takes ``predict``
        if there is one, and otherwise the nearest drawn case.
    neighbours : int, default 5
        The number of voters under ``assignment="knn"``.
    reselect : bool, default False
        For a `MixtureSearch`: repeat the selection in every sample, instead of holding the
        reference's choice fixed.
    search : {"auto", "adopt", "check", "off"}, default "auto"
        Whether to look for optima that the starts miss, which works for Gaussian mixtures, latent
        classes and k-means. "adopt" studies the best solution, and lets each sample's best-known
        fit stand for it. "check" only reports them. "auto" adopts for jostle's estimators, checks
        for scikit-learn's and for your own labels or start, and continues a store as it was.
    fit_arguments : mapping, optional
        Arguments for the last step's ``fit``, and for its ``predict`` if that takes them too. A
        column's name stands for that column. Whatever has an entry for each case, here or among
        the parameters of a step, is resampled with the cases.

    Raises
    ------
    InputError
        If a setting is out of range, or does not suit the estimator.

    Examples
    --------
    >>> import jostle
    >>> study = jostle.Study(jostle.KMeans(n_clusters=3), resampling=jostle.Subsample(0.8))
    >>> study.resamples, study.starts
    (100, 8)
    """

    estimator: Any
    _: KW_ONLY
    resampling: "Resampling | None" = None
    resamples: int = 100
    starts: int = 8
    seed: int = 0
    reference_starts: int = 20
    vary: Vary = "model"
    assignment: Assignment = "auto"
    neighbours: int = 5
    reselect: bool = False
    search: Search = field(default="auto", metadata={"before": "off"})
    fit_arguments: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        ranges = {
            "resamples": (1, MAX_RESAMPLES),
            "starts": (1, MAX_STARTS),
            "seed": (0, 2**63 - 1),
            "reference_starts": (1, MAX_STARTS),
            "neighbours": (1, 1_000),
        }
        for name, (low, high) in ranges.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), low, high))
        check_fits(self.resamples * self.starts, "fewer resamples or starts")
        one_of("vary", self.vary, get_args(Vary))
        one_of("assignment", self.assignment, get_args(Assignment))
        one_of("search", self.search, get_args(Search))
        self._check_parts()

    def _later_options(self, **settled: Any) -> dict[str, Any]:
        """The fields that a stored study may lack, where they change what it would do.

        Each has `metadata={"before": value}`: the value for which its absence stands.
        """
        before = {f.name: f.metadata["before"] for f in fields(self) if f.metadata}
        now = {name: getattr(self, name) for name in before} | settled
        return {name: value for name, value in now.items() if value != before[name]}

    def _continuing(self, record: Mapping[str, Any]) -> Self:
        """A later field that is left at its default takes its value in the recorded study."""
        left = [f for f in fields(self) if f.metadata and getattr(self, f.name) == f.default]
        return replace(self, **{f.name: record.get(f.name, f.metadata["before"]) for f in left})

    def _check_parts(self) -> None:
        """Refuse a scheme or an estimator that no table could be studied with."""
        # These are imported here because `jostle --help` must not wait for them.
        from sklearn.base import clone

        from jostle.tasks.fitting.estimators import steps_of
        from jostle.tasks.fitting.traits import traits
        from jostle.tasks.fitting.traits.steps import (
            can_predict,
            can_transform,
            gives_labels,
            takes_affinities,
        )
        from jostle.tasks.fitting.traits.structure import class_name
        from jostle.tasks.sampling.resampling import Resampling

        if self.resampling is not None and not isinstance(self.resampling, Resampling):
            raise InputError(
                f"resampling must be a scheme such as jostle.Bootstrap() or jostle.Subsample(0.8), "
                f"not {self.resampling!r}."
            )
        try:
            *preprocessing, model = steps_of(clone(self.estimator))
        except (TypeError, ValueError, RuntimeError):
            raise InputError(
                "The estimator must be an instance of a scikit-learn clusterer or Pipeline, such "
                f"as jostle.KMeans(n_clusters=3), not {self.estimator!r}."
            ) from None
        if not gives_labels(model):
            raise InputError(f"{class_name(model)} gives no labels; end with a clusterer.")
        for step in preprocessing:
            if not can_transform(step):
                raise InputError(
                    f"{class_name(step)} cannot transform cases that it did not see; use a step "
                    "that can, or embed the table first and study the clusterer alone."
                )
        first = preprocessing[0] if preprocessing else model
        if takes_affinities(first):
            raise InputError(
                "A precomputed affinity cannot label cases that a fit did not see; give the "
                'features, or distances to a method with metric="precomputed".'
            )
        if self.assignment == "predict" and not can_predict(model):
            raise InputError(
                f"{class_name(model)} has no predict; assign by nearest, knn or centroid."
            )
        _check_arguments(model, self.fit_arguments)
        if self.reselect and not traits([model]).criterion:
            raise InputError(
                "There is no selection to repeat; give a range such as -k 2-8 with --reselect "
                "(jostle.MixtureSearch in Python)."
            )


def _check_arguments(model: Any, arguments: Any) -> None:
    """Refuse `fit_arguments` that the model's fit does not take."""
    from jostle.tasks.fitting.traits.steps import fit_refusal
    from jostle.tasks.fitting.traits.structure import class_name

    if not isinstance(arguments, Mapping | None):
        raise InputError('fit_arguments must map names to values, as in {"sample_weight": "w"}.')
    refusal = fit_refusal(model, arguments) if arguments else None
    if refusal:
        raise InputError(
            f"The fit of {class_name(model)} {refusal}; correct --fit (fit_arguments=)."
        )


def check_fits(fits: int, remedy: str) -> None:
    if fits > MAX_FITS:
        raise InputError(
            f"That makes {fits:,} fits, and a study may have at most {MAX_FITS:,}; use {remedy}."
        )


@dataclass(frozen=True)
class SlurmJobs:
    """The jobs whose workers are to run a study. They change no number."""

    interface: str | None = None
    jobs: int = 4
    cores: int = 8
    memory: str = "16GiB"
    walltime: str = "04:00:00"
    queue: str | None = None
    account: str | None = None
