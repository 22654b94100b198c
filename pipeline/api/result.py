"""The result of a run: a view of its store."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.api.subject import named_setting, subject_of
from jostle.pipeline.present.verdict import verdict
from jostle.pipeline.present.verdict.page import as_text
from jostle.pipeline.results import catalogue, choice, groups, sweeps
from jostle.pipeline.results.merges import groups_to_merge
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.study.study import SCHEDULER, Study
from jostle.storage.store import ORIGINAL, Store, set_group

if TYPE_CHECKING:
    import xarray as xr
    from sklearn.pipeline import Pipeline

    from jostle.pipeline.api.outcomes import Outcomes
    from jostle.pipeline.new_data.fits import StoredFits
    from jostle.storage.tables.cohort import Cohort


class Result:
    """What `run`, `from_labels` and `open_result` return. Print it for the verdict.

    ``result[name]`` is a lazy `xarray.Dataset` with the cube and the summaries of one evaluation
    set. The input table is ``result["original"]``. A notebook shows the verdict and the clusters.

    With a sweep it is about the study's own setting or, if no value of any swept parameter was
    given, about the setting that the sweep names.

    Examples
    --------
    >>> import jostle
    >>> result = jostle.from_labels([[[0, 0, 1, 1]], [[1, 1, 0, 0]]], ["a", "a", "b", "b"])
    >>> result.summary()["verdict"].to_dict()
    {'a': 'recurs', 'b': 'recurs'}
    >>> result["original"].labels.dims
    ('sample', 'start', 'case')
    """

    _study: Study | None = None
    _table: "Cohort | None" = None  # It has the columns that the store does not hold.
    _is_setting = False  # Whether it was picked from a sweep, which its store may hold as well.

    def __init__(
        self,
        store: Store,
        study: Study | None = None,
        table: "Cohort | None" = None,
        *,
        is_setting: bool = False,
    ) -> None:
        store.root()  # Refuses what is not a store.
        self._store = store
        self._study = study
        self._table = table
        self._is_setting = is_setting

    def __getstate__(self) -> dict[str, Any]:
        """The study may hold what cannot be pickled."""
        return {"_store": self._store, "_is_setting": self._is_setting}

    def __getitem__(self, name: str) -> "xr.Dataset":
        self._read().check_name(name)
        return self._dataset(set_group(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.sets)

    def __str__(self) -> str:
        return as_text(verdict(self._read(), full=False))

    def __repr__(self) -> str:
        root = self._read().root
        state = "" if root.complete else ", unfinished"
        return f"<jostle.Result: {root.resamples} x {root.starts} fits in {self._store}{state}>"

    def _repr_html_(self) -> str:
        from jostle.pipeline.present.report.notebook import display

        return display(self._read())

    @property
    def complete(self) -> bool:
        """Whether the run is finished. Until then there are no summaries."""
        return bool(self._read().root.complete)

    @property
    def sets(self) -> tuple[str, ...]:
        """The names of the evaluation sets."""
        return tuple(self._read().root.sets)

    @property
    def fits(self) -> "xr.Dataset":
        """Each sample's draws, and each fit's status, objective, iterations and message."""
        return self._dataset("fits")

    @property
    def consensus(self) -> "xr.Dataset | None":
        """The case x case matrix and its partition, if they were asked for."""
        run = self._read()
        return self._dataset("consensus") if self.complete and run.store.has("consensus") else None

    @property
    def sweep(self) -> "xr.Dataset | None":
        """Every trial of the sweep and the null reference, if either was asked for."""
        run = self._read().swept
        return run.store.dataset("sweep", strict=run.root.complete) if run.sweep_record else None

    @property
    def recommended(self) -> "Result | None":
        """The partition to report, with the clusters of each group merged.

        It is that of the setting which the sweep names or, without a sweep, this run's own. It is
        None if no structure is shown; ``table("sweep")`` then marks the most repeatable division.
        """
        run = self._read().swept
        run.check_complete()
        own = named_setting(run) if len(run.settings) > 1 and not self._is_setting else run
        if own is None or not choice.offer(own).contender.shows_structure:
            return None
        members = groups.groups_of(own)
        return self._of(own) if max(map(len, members)) == 1 else self._merge(own, members)

    def _of(self, run: Stored) -> "Result":
        return Result(run.store, self._study, self._table, is_setting=True)

    def at(self, **values: Any) -> "Result":
        """The whole result of one setting of a sweep, as a run of its own would give it.

        Parameters
        ----------
        **values
            The setting's value of each swept parameter, as in ``result.at(method="ward", k=4)``.

        Raises
        ------
        InputError
            If no setting has those values, or several do, or its fit failed.
        """
        run = self._read().swept
        run.check_unmerged("A setting of a sweep")
        return self._of(sweeps.at(run, values))

    def merged(self, merges: Iterable[Iterable[Any]] | None = None) -> "Result":
        """The whole result with some clusters merged, from the same fits. The store is not changed.

        Each refit's clusters are joined by the merged cluster that holds most of their drawn cases.
        Clusters are numbered again by falling size, and text labels are joined with "+". The
        column ``clusters`` of `summary` has the labels from before. If nothing is to be merged,
        this result is returned.

        Parameters
        ----------
        merges : list of lists, optional
            The labels of the clusters to merge, as in ``[[1, 5], [2, 6]]``. Others stay alone.
            By default, the clusters that have no gap between them.

        Raises
        ------
        InputError
            If a label is unknown or repeated, one cluster would be left, or no gap was tested.

        Examples
        --------
        >>> import jostle
        >>> fits = [[[0, 0, 1, 1, 2, 2]], [[0, 1, 1, 1, 2, 2]]]
        >>> merged = jostle.from_labels(fits, [0, 0, 1, 1, 2, 2]).merged([[0, 1]])
        >>> merged.summary()[["clusters", "recurrence"]].to_numpy().tolist()
        [['0+1', 1.0], ['2', 1.0]]
        """
        run = self._read()
        members = groups_to_merge(run, merges)
        return self if all(len(group) == 1 for group in members) else self._merge(run, members)

    def _merge(self, run: Stored, members: list[list[int]]) -> "Result":
        """`run` is this one, or a setting of its sweep. Each merge is worked out once."""
        from jostle.pipeline.api.merging import merged_run

        # The root tells the settings apart, and changes if the run goes on.
        key = run.root.model_dump_json(), frozenset(map(frozenset, members))
        if key not in self._merges:
            self._merges[key] = self._of(merged_run(run, members))
        return self._merges[key]

    @cached_property
    def _merges(self) -> "dict[tuple[str, frozenset[frozenset[int]]], Result]":
        return {}

    def summary(self, name: str = ORIGINAL) -> pd.DataFrame:
        """A row for each reference cluster, indexed by its label.

        Parameters
        ----------
        name : str, default "original"
            The evaluation set.

        Returns
        -------
        pandas.DataFrame
            ``size``, ``forecast``, ``forecast_low``, ``verdict``, ``recurrence``, ``band_low``,
            ``band_high``, ``out_of_bag``, ``group``, ``separated``, ``grade``, and the rest of
            the table "clusters".
        """
        return self.table("clusters", name).set_index("cluster")

    def table(self, kind: str, name: str = ORIGINAL) -> pd.DataFrame:
        """One of the tables that ``jostle export`` writes.

        Parameters
        ----------
        kind : str
            "clusters", "cases", "fits", "overall", "scores", "cluster_pairs", "features",
            "starts", "pairs", "batches", "challengers", "refit_solutions", "groups", "models",
            "sweep", "tree", "agreement", "solutions", "consensus", "consensus_classes",
            "consensus_cdf", "sensitivity" or "dependence".
        name : str, default "original"
            The evaluation set. The kinds from "groups" on belong to the whole run.

        Raises
        ------
        InputError
            If the run is unfinished, or has no such table.
        """
        run = self._read()
        run.check_complete()
        if kind in catalogue.OF_SET:
            frame = catalogue.OF_SET[kind](run, name)
        elif kind in catalogue.OF_RUN:
            frame = catalogue.OF_RUN[kind](run)
        else:
            kinds = ", ".join([*catalogue.OF_SET, *catalogue.OF_RUN])
            raise InputError(f"There is no table {kind!r}; choose among {kinds}.")
        if frame is None:
            if kind in catalogue.OF_RUN and kind not in ("sensitivity", "dependence"):
                run.check_unmerged(f"The table {kind!r}")
            elif kind == "batches" and run.root.merged and run.unmerged.root.questions.batch:
                run.check_unmerged("What this store holds of the batches")
            raise InputError(
                f"This run has no table {kind!r}, which needs {catalogue.NEEDS[kind]}."
            )
        return frame

    @property
    def model(self) -> "Pipeline":
        """The reference as a fitted pipeline, which numbers the clusters as the verdict does.

        Its first step takes the study's features from any table. A clusterer from elsewhere that
        can predict is wrapped, and is its last step's ``estimator``. So is any that can predict,
        in a merged result.
        """
        from jostle.pipeline.new_data.model import reference_model

        return reference_model(self._fits())

    def mixture(self) -> pd.DataFrame:
        """The parameters of a Gaussian mixture or of latent classes, in the table's own units.

        A mixture has weights, means and covariances. Latent classes have weights, the probability
        of each ``level`` of an item, and the means and variances of other features.

        Returns
        -------
        pandas.DataFrame
            ``cluster``, ``parameter``, ``feature``, ``other``, the reference's ``estimate``, and
            ``band_low`` and ``band_high``, which hold the middle 90% of the matched refits.

        Raises
        ------
        InputError
            If the reference is no such mixture, or its preprocessing cannot be undone, or the
            result is merged.
        """
        from jostle.pipeline.new_data.mixture import mixture

        self._read().check_unmerged("The mixture")
        return mixture(self._fits())

    def assign(self, new: Any) -> pd.DataFrame:
        """Label new cases by the reference, and by the fit that stands for each sample.

        Parameters
        ----------
        new : Table, or anything that `read_table` takes
            Columns are aligned by name. For a run on distances, each case's to the study's cases.

        Returns
        -------
        pandas.DataFrame
            ``case``, ``cluster``, a column ``membership_<cluster>`` for each cluster,
            ``outside``, which marks a case that is unlike any that the study saw, and
            ``own_support``. ``forecast`` is the chance that a new study would put the case in the
            matching cluster, and ``sureness`` a word for it; a case that is outside has neither.

        Raises
        ------
        InputError
            If a feature is absent, a category is new, an id repeats, or the study is needed.
        """
        from jostle.pipeline.new_data.assigning import assign

        return assign(self._fits(), new)

    def describe(self, columns: Any = None, *, table: Any = None) -> pd.DataFrame:
        """Some columns' values in each cluster, and how far the refits move them.

        Parameters
        ----------
        columns : str or list of str, optional
            Features, or other columns of the run's table. By default all, but of over 200 features
            only each cluster's five markers. * stands for any text. A table is as `table`.
            Those that the store does not hold are read from the run's table, if it is unchanged.
        table : Table, or anything that `read_table` takes, optional
            Take the columns from this one, joined by id.

        Returns
        -------
        pandas.DataFrame
            A row for each ``variable``, ``level`` and ``cluster``, with ``count`` and ``share`` or
            ``q1``, ``median`` and ``q3``; the band of the share or median over the refits; the
            standardised ``difference`` from all other cases, with its band and its ``rank`` in the
            cluster; and a ``p_value`` unless it was ``clustered_on``, directly or not, or is a
            time to an event.

        Raises
        ------
        InputError
            If there is no such column, or the table cannot be joined.
        """
        from jostle.pipeline.new_data import joining, markers
        from jostle.pipeline.results import profiles

        run = self._read()
        run.check_complete()
        if isinstance(columns, pd.Series | pd.DataFrame) or hasattr(columns, "features"):
            columns, table = None, columns.to_frame() if isinstance(columns, pd.Series) else columns
        names = None if columns is None else [columns] if isinstance(columns, str) else [*columns]
        if table is not None:
            given = joining.read_beside(run, table)
            sources = joining.sources_in(run, given)
            return profiles.describe(run, joining.columns_of(run, given, names), sources)
        chosen: list[str] = []
        is_wide = len(run.root.design.features) > joining.MOST_UNASKED
        if names is None and is_wide and len(run.evaluation(ORIGINAL).clusters) > 1:
            top = markers.markers(run, markers.Candidates.own(run), 5, with_refits=False)
            chosen = [name for name in top["feature"] if name in run.root.design.features]
        return profiles.describe(run, joining.own_columns(run, self._table, names, chosen))

    def markers(self, n: int = 10, table: Any = None) -> pd.DataFrame:
        """The features that are highest in each cluster, against all other cases.

        Parameters
        ----------
        n : int, default 10
            The most for each cluster.
        table : Table, or anything that `read_table` takes, optional
            Look among its numeric columns, joined by id; in an AnnData, among its genes. By default
            among the run's features or, if those are an .h5ad file's embedding, among its genes.
            The store keeps the first few names from such a table, for the report's cards.

        Returns
        -------
        pandas.DataFrame
            ``cluster``, ``feature``, the standardised ``difference``, and the ``frequency`` with
            which it is among the top `n` in the refits, each on its own sample and clusters.

        Raises
        ------
        InputError
            If there are no features, or the table cannot be joined.
        """
        from jostle.pipeline.new_data.markers import Candidates, keep_for_report, markers

        run = self._read()
        run.check_complete()
        candidates = Candidates.of(run, table)
        found = markers(run, candidates, n)
        keep_for_report(run, candidates)
        return found

    def outcome(
        self,
        column: str | None = None,
        *,
        time: str | None = None,
        event: str | None = None,
        adjust: str | Iterable[str] | None = None,
        predictors: str | Iterable[str] | None = None,
        against: Any = None,
        table: Any = None,
    ) -> pd.DataFrame:
        """How an outcome differs between each cluster and the first, with a 95% interval.

        For a mixture or latent classes the effect is between the classes, corrected for
        misclassification inside every refit. For other methods it is between these clusters.
        The store keeps the table, for the report.

        Parameters
        ----------
        column : str, optional
            A number gives mean differences, and a yes or no or a category odds ratios. Any column
            can be given as "name=value", for whether it has that value.
        time, event : str, optional
            In place of `column`, a censored time and what ends it, for Cox's hazard ratios.
        adjust : list of str, optional
            Covariates to adjust for.
        predictors : list of str, optional
            In place of an outcome, covariates that predict the class, for their odds ratios.
        against : label, optional
            The cluster to set the others against.
        table : Table, or anything that `read_table` takes, optional
            Take columns from this one, joined by id.

        Returns
        -------
        pandas.DataFrame
            ``cluster``, ``level``, ``measure``, ``estimate``, ``low``, ``high``, and whether it is
            ``between`` "classes" or "clusters". The estimate is missing where the classes are too
            unsure for a claim. ``assigned`` and its bounds take the labels as known.

        Raises
        ------
        InputError
            If a column is absent, or the outcome made the clusters.
        """
        return self._outcomes(table).effects(column, time, event, adjust, predictors, against).table

    def survival(self, time: str, event: str, *, table: Any = None) -> pd.DataFrame:
        """Kaplan-Meier curves of the clusters as assigned. The arguments are as for `outcome`.

        Returns
        -------
        pandas.DataFrame
            ``cluster``, ``time``, the cases ``at_risk``, their ``events``, and ``survival``.
        """
        return self._outcomes(table).survival(time, event)

    def _outcomes(self, table: Any) -> "Outcomes":
        from jostle.pipeline.api.outcomes import Outcomes

        return Outcomes(self._read(), self._table, table, self._fits)

    def sensitivity(
        self,
        choices: str | Iterable[str] | Mapping[str, Any] | None = None,
        *,
        resamples: int | None = None,
        scheduler: Any = SCHEDULER,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Which clusters survive other reasonable analyses, each with one choice changed.

        The alternatives that suit the study are fitted and kept in its store, so a second call
        fits only what is new. The verdict and the report then tell of them, and
        ``table("dependence")`` has the clusters that depend on each feature.

        Parameters
        ----------
        choices : list of str, or mapping of str to estimator, optional
            More to try, such as "without a,b", "scale=range", "transform=sqrt:a", "pca=5",
            "method=pam" or any parameter's "name=value". A mapping names clusterers, which take
            the place of the last step, or whole pipelines.
        resamples : int, optional
            On how many of the study's samples each is refitted, for ``disagreement``. By default
            a sixteenth of them, and at least three.
        scheduler, workers, progress
            As for `run`.

        Returns
        -------
        pandas.DataFrame
            A row for each ``choice`` and ``cluster``. ``jaccard`` is the cluster's best index in
            the alternative's fit to all cases. It ``survives`` at 0.75, or within its own band of
            refits. ``fate`` is what becomes of it, and ``partner`` the cluster with which it mixes
            most. ``disagreement`` is the share of the pairs of cases in dispute with the study.

        Raises
        ------
        InputError
            If a choice cannot be run on this table, or the study is needed.
        """
        from jostle.pipeline.api.merging import merged_run
        from jostle.pipeline.api.sensitivity import try_choices

        run = self._read()
        try_choices(run, self._study, choices, resamples, scheduler, workers, progress)
        self._choices.clear()
        self._merges.clear()
        if self._store.root().merged and run.root.merged:
            self._store = merged_run(Stored(run.unmerged.store), run.root.merged.groups).store
        return self.table("sensitivity").copy()

    def aligned_labels(self) -> pd.DataFrame:
        """Every headline fit's labels in the reference's numbering: (case, fit), indexed by id.

        Noise is -1, and a cluster that matches none of the reference's gets a higher number than
        any. Among text labels they are missing and "unmatched". Failed fits are left out.
        """
        from jostle.pipeline.results.aligned import aligned_labels

        run = self._read()
        run.check_complete()
        return aligned_labels(run)

    def annotate(self, adata: Any, *, key: str = "jostle") -> None:
        """Write the clusters into an AnnData, joined by id. Other cells get missing values.

        Parameters
        ----------
        adata : anndata.AnnData
            It is changed in place.
        key : str, default "jostle"
            ``obs`` gets ``key``, ``key_support``, ``key_membership`` and ``key_verdict``,
            ``obsm[key]`` the membership of every cluster, and ``uns[key]`` the verdict.

        Raises
        ------
        InputError
            If no cell is one of the run's, or the AnnData has something of your own under that key.
        """
        from jostle.pipeline.api.annotating import annotate

        run = self._read()
        run.check_complete()
        annotate(run, adata, key)

    def _fits(self) -> "StoredFits":
        from jostle.pipeline.new_data.fits import StoredFits  # Opening a run needs no engine.

        return StoredFits(self._read(), self._study)

    def _read(self) -> Stored:
        """A fresh view, since the run may have gone on."""
        self._store.refresh()
        run = Stored(self._store)
        if self._is_setting or not run.sweep_record:
            return run
        key = run.root.model_dump_json()
        if key not in self._choices:
            subject = subject_of(run)
            self._choices[key] = subject.store if subject.among else None
        chosen = self._choices[key]
        return run if chosen is None else Stored(chosen, among=run)

    @cached_property
    def _choices(self) -> dict[str, Store | None]:
        """By the root, since choosing reads every setting, and merging the whole cube."""
        return {}

    def _dataset(self, group: str) -> "xr.Dataset":
        run = self._read()
        if not run.root.block:
            run.check_complete()
        return run.store.dataset(group, strict=run.root.complete)


def open_result(store: str | os.PathLike[str], *, study: Study | None = None) -> Result:
    """Open a stored run, finished or not. Nothing is changed, and nothing is fitted.

    Parameters
    ----------
    store : path or URL
    study : Study, optional
        The one that made it. `Result.model`, `Result.assign` and `replicate` need it if it has
        classes outside jostle and scikit-learn, functions or arrays, which a store only names.

    Raises
    ------
    InputError
        If there is no jostle store there, or it was written by a newer jostle.
    """
    return Result(Store(store), study)


def finished_run(result: Result | str | os.PathLike[str]) -> Stored:
    """A view of a result, or of the store at a path or URL."""
    if not isinstance(result, Result | str | os.PathLike):
        raise InputError(f"Give a Result or a store's path, not a {type(result).__name__}.")
    run = result._read() if isinstance(result, Result) else subject_of(Stored(Store(result)))
    run.check_complete()
    return run
