"""Refuse values for which a step or the metric is not defined, and name the cases."""

import numpy as np

from jostle.errors import InputError
from jostle.pipeline.study.checks.steps import check_steps
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.inputs import Inputs, about_set
from jostle.storage.store import ORIGINAL
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.ids import places
from jostle.storage.tables.matrix import cells_where
from jostle.tasks.arrays import Ints
from jostle.tasks.engines.pairwise.metrics import DOMAINS
from jostle.tasks.fitting.traits.steps import is_simple_imputer, stated_metric

_NEED_A_VALUE = ("cosine", "jensenshannon")
_NEED_ONE_OF_TWO = ("braycurtis", "dice", "sokalsneath")


def check_domain(design: Design, inputs: Inputs) -> None:
    check_steps(design.recipe, design.scheme, inputs)
    _check_metric(design, inputs)


def _check_metric(design: Design, inputs: Inputs) -> None:
    """Check a metric that sees the table's own values. The engines check after preprocessing."""
    first = next(step for step in design.recipe.steps if not is_simple_imputer(step))
    metric = stated_metric(first)
    if not isinstance(metric, str) or metric not in (*DOMAINS, *_NEED_A_VALUE):
        return
    if metric == "cosine" and not design.recipe.traits.own_metric:
        return  # Some libraries give an empty row a distance of 1.
    empty = {name: _empty_rows(table) for name, table in inputs.tables.items()}
    for name, table in inputs.tables.items():
        with about_set(name):
            _check_values(metric, table)
            # Two empty rows have no distance, and a bootstrap makes two of one.
            harmless = 1 if name == ORIGINAL and not design.scheme._repeats else 0
            has_twin = len(empty[ORIGINAL]) > harmless
            undefined = metric in _NEED_A_VALUE or (metric in _NEED_ONE_OF_TWO and has_twin)
            if undefined and len(empty[name]):
                raise InputError(
                    f"Every feature is 0 in {_where(table, empty[name])}, so the metric {metric} "
                    "gives no distance there; remove such rows, or choose another metric."
                )


def _check_values(metric: str, table: Cohort) -> None:
    if metric not in DOMAINS:
        return
    domain = DOMAINS[metric]
    cases, features = cells_where(table.numbers, domain.refuses)
    if len(cases):
        cell = f"{table.features[features[0]]!r} has {table.numbers[cases[0], features[0]]:g}"
        raise InputError(
            f"The metric {metric} takes {domain.values}, but {cell} in {_where(table, cases[:1])}; "
            f"{domain.remedy}."
        )


def _empty_rows(table: Cohort) -> Ints:
    return np.flatnonzero(np.asarray(abs(table.numbers).sum(axis=1)).ravel() == 0)


def _where(table: Cohort, cases: Ints) -> str:
    return places(table.content, np.unique(table.rows[cases]), table.naming)
