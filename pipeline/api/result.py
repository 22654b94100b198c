"""The result of a run: a view of its store."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.present.verdict import verdict
from jostle.pipeline.present.verdict.page import as_text
from jostle.pipeline.results import catalogue, sweeps
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL, Store, set_group

if TYPE_CHECKING:
    import xarray as xr


class Result:
    """What `run`, `from_labels` and `open_result` return. Print it for the verdict.

    ``result[name]`` is a lazy `xarray.Dataset` with the cube and the summaries of one evaluation
    set. The input table is ``result["original"]``. A notebook shows the verdict and the clusters.

    Examples
    --------
    >>> import jostle
    >>> result = jostle.from_labels([[[0, 0, 1, 1]], [[1, 1, 0, 0]]], ["a", "a", "b", "b"])
    >>> result.summary()["verdict"].to_dict()
    {'a': 'highly stable', 'b': 'highly stable'}
    >>> result["original"].labels.dims
    ('sample', 'start', 'case')
    """

    def __init__(self, store: Store) -> None:
        store.root()  # Refuses what is not a store.
        self._store = store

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
        return (
            self._dataset("consensus") if self.complete and self._store.has("consensus") else None
        )

    @property
    def sweep(self) -> "xr.Dataset | None":
        """Every trial of the sweep and the null reference, if either was asked for."""
        return self._dataset("sweep") if self._read().trials else None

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
        return Result(sweeps.at(self._read(), values).store)

    def summary(self, name: str = ORIGINAL) -> pd.DataFrame:
        """A row for each reference cluster, indexed by its label.

        Parameters
        ----------
        name : str, default "original"
            The evaluation set.

        Returns
        -------
        pandas.DataFrame
            ``size``, ``recurrence``, ``band_low``, ``band_high``, ``out_of_bag``, ``verdict``,
            ``separated``, ``matched_jaccard`` and the rest of the table "clusters".
        """
        return self.table("clusters", name).set_index("cluster")

    def table(self, kind: str, name: str = ORIGINAL) -> pd.DataFrame:
        """One of the tables that ``jostle export`` writes.

        Parameters
        ----------
        kind : str
            "clusters", "cases", "fits", "overall", "scores", "cluster_pairs", "features",
            "starts", "pairs", "batches", "challengers", "refit_solutions", "models", "sweep",
            "tree", "solutions", "consensus", "consensus_classes" or "consensus_cdf".
        name : str, default "original"
            The evaluation set. The kinds from "models" on belong to the whole run.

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
            raise InputError(
                f"This run has no table {kind!r}, which needs {catalogue.NEEDS[kind]}."
            )
        return frame

    def _read(self) -> Stored:
        """A fresh view, since the run may have gone on."""
        self._store.refresh()
        return Stored(self._store)

    def _dataset(self, group: str) -> "xr.Dataset":
        if not (run := self._read()).root.block:
            run.check_complete()
        return self._store.dataset(group, strict=run.root.complete)


def open_result(store: str | os.PathLike[str]) -> Result:
    """Open a stored run, finished or not. Nothing is changed, and nothing is fitted.

    Parameters
    ----------
    store : path or URL

    Raises
    ------
    InputError
        If there is no jostle store there, or it was written by a newer jostle.
    """
    return Result(Store(store))


def finished_run(result: Result | str | os.PathLike[str]) -> Stored:
    """A view of a result, or of the store at a path or URL."""
    if not isinstance(result, Result | str | os.PathLike):
        raise InputError(f"Give a Result or a store's path, not a {type(result).__name__}.")
    run = result._read() if isinstance(result, Result) else Stored(Store(result))
    run.check_complete()
    return run
