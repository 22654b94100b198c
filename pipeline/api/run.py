"""`run`: from a study and a table to a result."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

from jostle.pipeline.api.preparing import prepare, recorded_root
from jostle.pipeline.api.result import Result
from jostle.pipeline.runner import carry_out
from jostle.pipeline.study.study import SCHEDULER, NullModel, Study
from jostle.storage.store import ORIGINAL, Store

_WHERE = ("store", "scheduler", "workers", "progress")  # The other arguments say what to run.


def run(
    study: Study,
    data: Any,
    *,
    evaluate: Mapping[str, Any] | None = None,
    reference: Any = None,
    missing: Literal["drop", "impute"] | None = None,
    keep: str | Iterable[str] | None = None,
    weights: Any = None,
    counts: Any = None,
    store: str | os.PathLike[str] | None = None,
    scheduler: Any = SCHEDULER,
    workers: int | None = None,
    time_limit: float | None = None,
    posteriors: bool = True,
    progress: bool | None = None,
    purity: Any = None,
    batch: Any = None,
    pairs: Iterable[tuple[Any, Any]] | None = None,
    scores: Mapping[str, Callable[[Any, Any], float]] | None = None,
    consensus: Any = False,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    null: int = 0,
    null_model: NullModel | None = None,
    lrt: int = 0,
) -> Result:
    """Refit a clustering on many samples, from several starts, and summarise what recurs.

    Given a store of the same study and data, only what it lacks is computed. So the same call
    resumes a run, larger ``resamples`` or ``starts`` extend it, and the arguments from `purity`
    on can be added afterwards without repeating a fit.

    Parameters
    ----------
    study : Study
    data : Table, or anything that `read_table` takes
        A DataFrame's index gives the ids, and its numeric columns the features, unless the
        pipeline picks its own. Every column of an array is a feature. A sparse matrix stays sparse.
    evaluate : mapping of str to table, optional
        More cases for every fit to label, such as a holdout. Columns are aligned by name.
    reference : str or array-like, optional
        Your own labels, or their column, in place of the reference fit. They may be text.
        -1 and missing entries are noise. They are judged only if the study's method reproduces
        them on all cases.
    missing : {"drop", "impute"}, optional
        Leave out the cases that lack a feature, in every set, or fill each gap with the feature's
        median in each sample. Otherwise missing values are refused, unless the pipeline handles
        them. What you give for each case, such as strata, covers the dropped cases too.
    keep : list of str, optional
        Columns to store and show beside the clusters. They are no features unless named as such.
        Otherwise only the features, the ids and the columns with a role are.
    weights : str or array-like, optional
        Survey weights, or their column. They weight each fit, and their scale does not matter.
    counts : str or array-like, optional
        How many cases each row stands for, or their column. Row 7 becomes cases 7/1, 7/2 and so on.
    store : path or URL, optional
        A folder, or a URL such as ``s3://bucket/run.zarr``, for the zarr store. Without it
        the result is held in memory.
    scheduler : "auto", "threads", "processes", "sync", address, scheduler file or Dask Client
        Where the graph runs. It does not change the numbers. "auto" uses threads and, given a
        store, child processes for a long study of another library's estimator. "threads" keeps
        every fit in this process.
    workers : int, optional
        The number of threads or local processes. By default, one for each core. With a
        scheduler whose workers have yet to come, the number to cut the work for.
    time_limit : float, optional
        Seconds after which a fit is stopped and recorded as failed. Each fit then runs in a
        child process, with its own preprocessing.
    posteriors : bool, default True
        Whether to store posteriors, which take most of the disk. Without them, membership is
        computed from labels.
    progress : bool, optional
        Whether to report on standard error. By default, only on a terminal or in a notebook.
    purity : str or array-like, optional
        Known labels, or their column, to check each cluster against. No fit sees them.
    batch : str or array-like, optional
        Batches, or their column, to break the results down by. By default, the strata.
    pairs : list of (id, id), optional
        Pairs of cases whose being together is to be decomposed.
    scores : mapping of str to function, optional
        More scores to decompose. Each takes two label arrays, the reference's and a fit's, in
        which -1 is noise, and returns a number.
    consensus : bool, list of ids or mask, default False
        Build the case x case matrix, for all cases or these: at most 20,000.
    sweep : mapping, optional
        Parameters and their values, such as ``{"k": range(2, 9), "pca__n_components": [2, 4]}``.
        The study is repeated for each combination, on the same samples; see `Result.at`. The
        values of "method" are names as on the command line or clusterers, which take the place of
        the last step, or whole pipelines. A mapping gives them names of your own. A swept parameter
        that the study leaves at its default takes the first value; any other value runs too.
    null : int, default 0
        Repeat the study, and any sweep, on this many data sets without clusters. With 19, the
        smallest p-value is 0.05.
    null_model : {"unimodal", "gaussian"}, optional
        "unimodal" keeps each feature's skew and tails. "gaussian" keeps only the mean and
        covariance, so skewed data can beat it without clusters. By default "unimodal", or the
        one that the store has used so far.
    lrt : int, default 0
        For a mixture or latent classes: test each K against one class fewer by the bootstrap
        likelihood ratio, on this many simulated tables. ``table("models")`` has the p-values.

    Raises
    ------
    InputError
        If the input needs mending, or the store holds something else.
    FitError
        If the reference fit or every refit failed.

    Examples
    --------
    >>> import jostle
    >>> from sklearn.datasets import load_iris
    >>> study = jostle.Study(jostle.KMeans(n_clusters=3), resamples=20)
    >>> jostle.run(study, load_iris().data).summary()["size"].tolist()
    [62, 50, 38]
    """
    asked = {name: value for name, value in locals().items() if name not in _WHERE}
    target = Store(store)
    prepared = prepare(**asked, recorded=recorded_root(target))
    carry_out(prepared, target, scheduler, workers, progress)
    settled = prepared.design.study
    study = replace(study, fit_arguments=settled.fit_arguments)
    if sweep is not None:  # The study may have taken a swept value that a store cannot hold.
        study = replace(study, estimator=settled.estimator)
    return Result(target, study, prepared.inputs.whole[ORIGINAL])
