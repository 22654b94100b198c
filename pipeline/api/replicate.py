"""`replicate`: whether a run's clusters are found again among other subjects."""

import os
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from jostle.errors import InputError, JostleWarning
from jostle.pipeline.api.merging import merged_run
from jostle.pipeline.api.preparing import prepare, recorded_root
from jostle.pipeline.api.result import Result, finished_run
from jostle.pipeline.new_data import rebuilding
from jostle.pipeline.new_data.assigning import label_by_reference, outside
from jostle.pipeline.new_data.fits import StoredFits
from jostle.pipeline.new_data.unequal import new_cluster, size_for
from jostle.pipeline.present.new_data import replication
from jostle.pipeline.present.verdict.page import as_text
from jostle.pipeline.results.replication import Carried, named_apart
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.runner import carry_out
from jostle.pipeline.study.study import SCHEDULER, Study
from jostle.storage.store import ORIGINAL, Store
from jostle.storage.wording import count
from jostle.tasks.arrays import NOISE, Labels, Mask, is_dense
from jostle.tasks.fitting.traits.steps import size_parameter
from jostle.tasks.statistics.joining import joined
from jostle.tasks.statistics.marks import FEWEST_CASES


class Replication:
    """What `replicate` returns. Print it for the verdict, or give it to `write_report`.

    Attributes
    ----------
    result : Result
        The second cohort's own run. If the first is merged, this is merged to match.
    """

    def __init__(self, carried: Carried) -> None:
        self._carried = carried
        self.result = Result(carried.second.store)

    def __str__(self) -> str:
        return as_text(replication(self._carried))

    @property
    def clusters(self) -> pd.DataFrame:
        """A row for each cluster of the first run.

        It has the ``size`` and ``share`` in the second cohort, the ``jaccard`` index with its
        ``match`` there, that index over the refits (``refit_jaccard``, ``band_low``,
        ``band_high``), the match's ``prediction_strength`` and ``separated``, and the ``verdict``.
        """
        return self._carried.clusters.copy()

    @property
    def prediction_strength(self) -> float:
        """That of Tibshirani and Walther (2005): the lowest among the second cohort's clusters."""
        return float(np.fmin.reduce(self._carried.strengths))


def replicate(
    result: Result | str | os.PathLike[str],
    cohort: Any,
    *,
    store: str | os.PathLike[str] | None = None,
    scheduler: Any = SCHEDULER,
    workers: int | None = None,
    progress: bool | None = None,
) -> Replication:
    """Run the same study on other subjects, and set its clusters against the first model's labels.

    A cohort that lacks some of the clusters is cut into fewer, and one with another into more.

    Parameters
    ----------
    result : Result, path or URL
        A finished run. If it used classes outside jostle and scikit-learn, open it with its study.
    cohort : Table, or anything that `read_table` takes
        Other subjects, with the same features in the same units.
    store, scheduler, workers, progress
        As for `run`, for the second cohort's run.

    Raises
    ------
    InputError
        If the cohort lacks a feature or has a new category, or the run was on distances.

    Warns
    -----
    JostleWarning
        If many of its cases are the first cohort's own. They are left out if enough remain.

    Examples
    --------
    >>> import jostle
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris().data
    >>> first = jostle.run(jostle.Study(jostle.KMeans(n_clusters=2), resamples=20), iris[::2])
    >>> jostle.replicate(first, iris[1::2]).clusters["verdict"].tolist()
    ['replicates', 'replicates']
    """
    first = finished_run(result)
    given = getattr(result, "_study", None)
    fits = StoredFits(first, given)
    if fits.form.distances:
        raise InputError("A second cohort needs features, and this run has only distances.")
    table, labels = label_by_reference(fits, fits.form.align(cohort))
    shared = _shared_cases(fits, fits.form.values(table))
    if shared.any():
        said = f"{count(int(shared.sum()), 'case')} of the cohort are in the first run too"
        leaves_enough = (~shared).sum() >= FEWEST_CASES * len(first.evaluation(ORIGINAL).clusters)
        what = "and are left out" if leaves_enough else "which flatters replication"
        warnings.warn(f"{said}, {what}.", JostleWarning, stacklevel=2)
        if leaves_enough:
            table = table.with_cases(np.flatnonzero(~shared))
            labels = labels[~shared]
            shared = shared[~shared]
    record = first.study
    imputes = rebuilding.imputes(first)
    steps = rebuilding.steps_again(first, given)[imputes:]
    chosen = first.root.design.chosen
    scheme: Any = rebuilding.scheme_again(first, for_other_cases=True)
    study = Study(
        make_pipeline(*steps),
        resampling=replace(scheme, groups=None) if chosen.subjects else scheme,
        resamples=first.root.resamples,
        starts=first.root.starts,
        neighbours=record.neighbours or Study.neighbours,
        search=first.root.search_mode,  # type: ignore[arg-type]
        fit_arguments=rebuilding.arguments_again(first, given) or None,
        **record.model_dump(include={"seed", "reference_starts", "vary", "assignment", "reselect"}),
    )
    # With every feature under the study's name, and as a frame if its steps were given one.
    table = replace(table, typed=fits.recipe.columns is not None and not table.content.positional)
    if chosen.weight_column and not table.content.find(chosen.weight_column):
        raise InputError(
            f"The first run took the weight of each row from {chosen.weight_column!r}, which "
            f"{table.source} lacks; add that column, with 1 if each row is one case."
        )
    arguments: dict[str, Any] = {
        "data": table,
        "missing": "impute" if imputes else None,
        "counts": chosen.weight_column if chosen.weights == "counts" else None,
        "posteriors": False,
        "recorded": first.root,
    }
    prepared = prepare(study, **arguments)
    rows = np.searchsorted(table.rows, prepared.inputs.table.rows)
    labels = labels[rows]
    far = outside(fits, fits.form.values(table))[rows]

    def trial(k: int) -> Stored:
        brief = Store()
        run = prepare(replace(_with_size(study, k), resamples=2), **arguments)
        carry_out(run, brief, "auto", None, False)
        return Stored(brief)

    second = Store(store)
    own = prepared.design.recipe.traits
    sizes = first.evaluation(ORIGINAL)["size"]
    if own.sizes == [len(sizes)] and not (own.criterion or own.own_start or first.root.merged):
        places = first.evaluation(ORIGINAL).places_of_new(labels)
        k = _recorded_size(second, study) or size_for(sizes / sizes.sum(), places, far, trial)
        prepared = prepared if k == own.sizes[0] else prepare(_with_size(study, k), **arguments)
    carry_out(prepared, second, scheduler, workers, progress)
    fresh = Stored(second)
    new = None if first.root.merged else new_cluster(fresh, far)
    fresh = _merged_alike(first, fresh, labels) if first.root.merged else fresh
    return Replication(Carried(first, named_apart(first, fresh), labels, int(shared.sum()), new))


def _recorded_size(store: Store, study: Study) -> int | None:
    """A store goes on with the number of clusters that it has."""
    root = recorded_root(store)
    size = (
        root.study.steps[-1].get(size_parameter(study.estimator[-1]))
        if root and root.study
        else None
    )
    return size if isinstance(size, int) else None


def _with_size(study: Study, k: int) -> Study:
    estimator = clone(study.estimator)
    estimator[-1].set_params(**{str(size_parameter(estimator[-1])): k})
    return replace(study, estimator=estimator)


def _merged_alike(first: Stored, second: Stored, labels: Labels) -> Stored:
    """Join the second cohort's clusters as a refit's are, by the first model's `labels`."""
    stored = second.evaluation(ORIGINAL)
    groups = len(first.evaluation(ORIGINAL).clusters)
    carried = np.where(labels < groups, labels, NOISE)
    every_case = np.ones(len(labels), dtype=bool)
    # Each cluster's label is put after the cases', to see what becomes of it.
    both = np.concatenate([stored["reference"], stored["cluster"]])
    numbers = joined(both, carried, every_case, groups)[len(labels) :]
    return merged_run(second, [np.flatnonzero(numbers == n).tolist() for n in np.unique(numbers)])


def _shared_cases(fits: StoredFits, values: Any) -> Mask:
    """Ids may be alike by chance, so cases go by their values, unless those repeat anyway."""
    none = np.zeros(values.shape[0], dtype=bool)
    if not is_dense(values):
        return none
    known, new = (
        pd.util.hash_pandas_object(pd.DataFrame(v), index=False) for v in (fits.values, values)
    )
    shared = new.isin(known).to_numpy()
    return shared if shared.mean() > 0.05 + 2 * known.duplicated(keep=False).mean() else none
