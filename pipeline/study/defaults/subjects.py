"""Find the column of subjects that have many rows each.

Rows that are resampled one by one bring every subject into every sample, so that even noise recurs.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from jostle.errors import InputError
from jostle.storage.store.root import Chosen
from jostle.storage.tables.cohort import Cohort
from jostle.tasks.arrays import Ints, Values, is_dense, known_mean, ratio
from jostle.tasks.sampling.resampling import CaseResampling, Resampling

_SUBJECT = re.compile(
    r"(subj(ect)?|patient|pat|participant|person|individual|donor|animal|mouse|rat|respondent|"
    r"volunteer|child|student|user|customer)(id|no|nr|num|number|code|name|label|key)?"
    r"|(p|pt|e|r|usubj)?id"
)
_PLAINLY = re.compile(r"subj|patient|participant|mouse|animal")
_NO_SUBJECT = re.compile(
    r"class|label|clust|type|group|species|truth|categ|leiden|louvain|target|date|time|day|month"
)
_CODE = re.compile(r"[^\W\d]{1,12}[\W_]?\d[\d\W_]*")
_NO_ROLE = ("excluded", "kept")
FEWEST_SUBJECTS = 5
ALIKE = 0.2
"""The intraclass correlation from which rows of one subject count as repeats."""
VERY_ALIKE = 0.7
"""The same under another name, since any column that follows real groups has some."""
DESIGN_EFFECT = 2
"""How many times as much a sample of rows must understate the variance."""
MOST_FEATURES = 2_000
MOST_UNNAMED = 50
"""Columns that are tried although their names do not speak of subjects."""


class _Repeats(NamedTuple):
    """A column whose rows are alike within its levels."""

    column: str
    levels: int
    alike: float
    named: bool  # Its name says that it holds subjects.
    coded: bool  # Its values are ids, such as P017.
    complete: bool

    @property
    def finding(self) -> str:
        return (
            f"Rows with the same {self.column!r} are alike ({self.levels:,} values; intraclass "
            f"correlation {self.alike:.2f}), and resampling such rows one by one makes even noise "
            f"look stable. If those are subjects, give --groups {self.column}; if not, give "
            "--no-groups (groups= a column or False, in the scheme)."
        )


class Subjects(NamedTuple):
    scheme: Resampling
    column: str | None = None  # If jostle chose it.
    warning: str | None = None


def with_subjects(scheme: Resampling, table: Cohort, recorded: Chosen | None) -> Subjects:
    """The scheme, which draws whole subjects if the table plainly has them."""
    if not isinstance(scheme, CaseResampling) or table.distances:
        return Subjects(scheme)
    if scheme.groups is not None:
        return Subjects(replace(scheme, groups=None) if scheme.groups is False else scheme)
    if recorded and recorded.subjects and recorded.subjects in table.content:
        return Subjects(replace(scheme, groups=recorded.subjects), recorded.subjects)
    found = max(_repeats(table), key=lambda each: (each.named, each.coded), default=None)
    if found is None:
        return Subjects(scheme)
    if recorded is not None or not (found.named or found.coded):  # A store goes on as it began.
        return Subjects(scheme, warning=found.finding)
    is_plain = found.named and found.complete and scheme.common is None
    if not (is_plain and _is_nested(table, found.column, scheme)):
        raise InputError(found.finding)
    return Subjects(replace(scheme, groups=found.column), found.column)


def _candidates(table: Cohort) -> Iterator[tuple[str, bool]]:
    """Each column that may hold subjects, and whether its name says so."""
    ids = table.naming.columns
    spared = set(ids if len(ids) == 1 else ())  # One part of an id may be the subject.
    spared |= set(table.levels) | set((table.asked or {}).values())
    features = set(table.chosen.values())
    unnamed = []
    for name in (each for each in table.content.loose if each not in spared):
        plain = re.sub(r"[\W_]", "", name.casefold())
        role = table.roles.get(name, "kept")
        if _SUBJECT.fullmatch(plain):
            if role in (*_NO_ROLE, "batch"):
                yield name, True
        elif role in _NO_ROLE and name not in features and not _NO_SUBJECT.search(plain):
            # A measurement that was left out goes with the features too, and is no subject.
            column = table.content[name]
            if len(column.words) or column.objection == "looks like an id":
                unnamed.append((name, False))
    yield from unnamed[:MOST_UNNAMED]


def _repeats(table: Cohort) -> Iterator[_Repeats]:
    for name, named in _candidates(table):
        column = table.content[name]
        try:
            codes, levels = pd.factorize(column.series())
        except TypeError:  # Cells that are lists, say.
            continue
        others = [at for at, own in enumerate(table.chosen.values()) if own != name]
        # A feature with a few values and a short name, such as PID for a party, is an answer.
        is_feature = len(others) < len(table.chosen)
        is_sure = named and not (is_feature and not _PLAINLY.search(name.casefold()))
        fewest = FEWEST_SUBJECTS if is_sure else 2 * FEWEST_SUBJECTS
        known = np.flatnonzero(codes >= 0)
        if not others or not fewest <= len(levels) <= len(known) / DESIGN_EFFECT:
            continue
        values = table.numbers[:, others[:: 1 + len(others) // MOST_FEATURES]]
        alike = _intraclass(values[known], codes[known])
        rows = (np.bincount(codes[known]) ** 2).sum() / len(codes)
        if alike >= (ALIKE if named else VERY_ALIKE) and 1 + (rows - 1) * alike >= DESIGN_EFFECT:
            is_id = column.objection == "looks like an id"
            coded = is_id or all(_CODE.fullmatch(str(each)) for each in levels)
            yield _Repeats(name, len(levels), alike, named, coded, len(known) == len(codes))


def _intraclass(values: Values, codes: Ints) -> float:
    """The mean over the features of the one-way analysis of variance's estimate."""
    if is_dense(values):
        values = np.where(np.isfinite(values), values, np.nan)
        values = np.nan_to_num(values - known_mean(values))
    cases = len(codes)
    sizes = np.bincount(codes)
    members = sparse.csr_matrix((np.ones(cases), (codes, np.arange(cases))))
    sums = members @ values

    def squares(of: Values, weights: np.ndarray) -> np.ndarray:
        return np.asarray(weights @ (of**2 if is_dense(of) else of.power(2))).ravel()

    with np.errstate(all="ignore"):
        of_levels = squares(sums, 1 / sizes)
        of_mean = np.asarray(sums.sum(axis=0)).ravel() ** 2 / cases
        within = (squares(values, np.ones(cases)) - of_levels) / (cases - len(sizes))
        between = (of_levels - of_mean) / (len(sizes) - 1)
        usual_size = (cases - (sizes**2).sum() / cases) / (len(sizes) - 1)
        shares = ratio(between - within, between + (usual_size - 1) * within)
    return float(np.nan_to_num(known_mean(shares)))


def _is_nested(table: Cohort, subjects: str, scheme: CaseResampling) -> bool:
    """Whether each subject lies in one stratum."""
    if not isinstance(scheme.strata, str):
        return scheme.strata is None
    return bool(table.column(scheme.strata).groupby(table.column(subjects)).nunique().max() <= 1)
