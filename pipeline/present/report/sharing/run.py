"""The view of a run from which a page to share is written."""

from functools import cached_property

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.present.report.sharing.account import shared_account
from jostle.pipeline.present.report.sharing.counts import FEW, FEWEST_SHOWN, is_few, without_few
from jostle.pipeline.present.report.sharing.names import Names
from jostle.pipeline.present.report.sharing.sets import SharedSet
from jostle.pipeline.results.asked import KeptOutcome, kept_outcomes
from jostle.pipeline.results.consensus import chosen_rows
from jostle.pipeline.results.stored import EvaluationSet, Group, Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Array
from jostle.tasks.status import FAILED

NOTE = (
    f"This page is for sharing. It has no ids, and leaves out names and figures that rest on fewer "
    f"than {FEWEST_SHOWN} cases, with some others that would give those away."
)
_ERROR = "an error, whose text may quote the table"


class SharedRun(Stored):
    fewest_shown = FEWEST_SHOWN

    def __init__(self, run: Stored) -> None:
        super().__init__(run.store, run.among and SharedRun(run.among))
        self._whole = run
        self._names = Names(run)
        sizes = {name: len(run.evaluation(name)["reference"]) for name in run.root.sets}
        sets = [name for name, cases in sizes.items() if cases >= FEWEST_SHOWN]
        if ORIGINAL not in sets:
            raise InputError(f"A page to share needs a run of at least {FEWEST_SHOWN} cases.")
        design = shared_account(run.root.design, sets)
        changes = {"sets": sets, "design": design, "merged": self._names.merge}
        self.root = run.root.model_copy(update=changes)

    @property
    def whole(self) -> Stored:
        return self._whole

    def counted(self, cases: int) -> int:
        return FEW if is_few(cases) else cases

    def evaluation(self, name: str) -> EvaluationSet:
        self.check_name(name)
        if name not in self._sets:
            self._sets[name] = SharedSet(self._whole, name, self._names)
        return self._sets[name]

    @cached_property
    def other_columns(self) -> pd.DataFrame:
        return self._names.other_columns()

    @cached_property
    def settings(self) -> list[Stored | None]:
        runs = self._whole.settings
        return [self if each is self._whole else each and SharedRun(each) for each in runs]

    @cached_property
    def fits(self) -> Group:
        fits = self._whole.fits
        return _Changed(fits, message=np.where(fits["status"] == FAILED, _ERROR, fits["message"]))

    @cached_property
    def search(self) -> Group:
        search = self._whole.search
        return _Changed(search, size=without_few(search["size"])) if "size" in search else search

    @cached_property
    def consensus(self) -> Group:
        matrix = self._whole.consensus
        if "case" not in matrix:
            return matrix
        changed = _Changed(matrix, case=chosen_rows(self._whole))
        if len(matrix["case"]) < FEWEST_SHOWN:
            changed.clear()
        return changed

    @cached_property
    def sweep(self) -> Group:
        trials = self._whole.sweep
        if not self.sweep_record:
            return trials
        lowest = trials["lowest_recurrence"].copy()
        runs = self._whole.settings or [None if self.sweep_record.parameter else self._whole] * len(
            lowest
        )
        for place, own in enumerate(runs):
            if own is None or is_few(own.evaluation(ORIGINAL)["size"]).any():
                lowest[place] = np.nan
        message = np.where(trials["message"] == "", "", _ERROR).astype(object)
        return _Changed(trials, lowest_recurrence=lowest, message=message)


def shared_markers(markers: pd.DataFrame) -> pd.DataFrame:
    """Without those that only a few of a cluster's cases are high in."""
    return markers[markers["cases"] >= FEWEST_SHOWN]


def shown_outcomes(run: Stored) -> list[KeptOutcome]:
    """None on a page to share, since an effect may rest on a few events."""
    return [] if run.fewest_shown else kept_outcomes(run)


class _Changed(Group):
    """A group with other values for some variables."""

    def __init__(self, group: Group, **variables: Array) -> None:
        super().__init__(group.store, group.path)
        self._read |= variables

    def clear(self) -> None:
        self._present.clear()
