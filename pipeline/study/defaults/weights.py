"""Weights of rows: survey weights, which weight the fits, and counts, which stand for cases."""

import re
from dataclasses import replace
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.study.columns import Cases
from jostle.pipeline.study.study import Study
from jostle.storage.store.root import Chosen
from jostle.storage.tables.cohort import Cohort
from jostle.tasks.arrays import Floats, is_dense
from jostle.tasks.fitting.estimators import steps_of
from jostle.tasks.fitting.traits import traits
from jostle.tasks.fitting.traits.structure import class_name

ARGUMENT = "sample_weight"
_COUNT = re.compile(r"(?i)_?(n|freq(uency)?|counts?)_?")
LARGE = 10
"""Whole weights that are all this large gross a sample up to its population."""


class Weights(NamedTuple):
    kind: Literal["survey", "counts"] | None = None
    given: Any = None  # A column's name, or a value for each row.

    @property
    def column(self) -> str | None:
        return self.given if isinstance(self.given, str) else None


def named_weights(study: Study, weights: Any, counts: Any) -> Weights:
    """What the user gave. An argument to `fit` does not say which kind it is."""
    argument = (study.fit_arguments or {}).get(ARGUMENT)
    given = [Weights("survey", weights), Weights("counts", counts), Weights(None, argument)]
    given = [each for each in given if each.given is not None]
    if len(given) > 1:
        raise InputError("Give only one of --weights, --counts and --fit sample_weight.")
    return given[0] if given else Weights()


def with_kind(weights: Weights, study: Study, table: Cohort, recorded: Chosen | None) -> Weights:
    """With the kind that the values tell. It stays None where the fit takes them as they are."""
    if weights.kind or np.ndim(weights.given) != (0 if weights.column else 1):
        return weights
    if weights.column and not table.content.find(weights.column):
        return weights
    if recorded is not None and (recorded.by_names or recorded.weights):
        return weights._replace(kind=recorded.weights)
    values = Cases(table.ids, table).column(weights.given, "weights")
    values = pd.to_numeric(values, errors="coerce").dropna().astype(float)
    if (values == 1).all() or values.min() < 0:
        return weights
    if not (values % 1).any():
        if _COUNT.fullmatch(weights.column or "") or _lists_patterns(table):
            return weights._replace(kind="counts")
        if values[values > 0].min() < LARGE and values.max() > 1:
            name = weights.column or "COL"
            raise InputError(
                f"The weights are whole numbers, which can mean two things. If each row stands for "
                f"that many cases, give --counts {name} (counts= in jostle.run); if they are a "
                f"survey's weights, give --weights {name} (weights=), in place of sample_weight."
            )
    # Only a likelihood takes the sum of the weights for the number of cases.
    method = traits(steps_of(study.estimator))
    has_likelihood = method.family or method.criterion or method.latent
    return weights._replace(kind="survey") if has_likelihood else weights


def _lists_patterns(table: Cohort) -> bool:
    """No row repeats another, though among so few possible patterns single cases would."""
    if not is_dense(table.numbers):
        return False
    rows = pd.DataFrame(table.numbers)
    possible = prod(rows.nunique().tolist())
    return possible <= len(rows) ** 2 / 10 + len(rows) and not rows.duplicated().any()


def weighted(study: Study, weights: Weights) -> Study:
    """The study, whose fit is given survey weights, and never counts."""
    if weights.kind is None:
        return study
    arguments = {k: v for k, v in (study.fit_arguments or {}).items() if k != ARGUMENT}
    if weights.kind == "counts":
        return replace(study, fit_arguments=arguments or None)
    model = steps_of(study.estimator)[-1]
    if not traits([model]).takes_weights:
        raise InputError(
            f"{class_name(model)} takes no survey weights; use --method gmm, kmeans, pam or lca."
        )
    return replace(study, fit_arguments=arguments | {ARGUMENT: weights.given})


def checked_values(cases: Cases, weights: Weights) -> Floats:
    role = "counts" if weights.kind == "counts" else "weights"
    column = pd.to_numeric(cases.complete_column(weights.given, role), errors="coerce")
    values = column.to_numpy(np.float64, na_value=np.nan)
    bad = ~np.isfinite(values) | (values < 0)
    if role == "counts":
        bad |= np.nan_to_num(values, posinf=0, neginf=0) % 1 > 0
    if bad.any() or values.sum() == 0:
        wanted = "whole numbers" if role == "counts" else "numbers"
        whose = f"those of {cases.some(bad)} are not" if bad.any() else "all are 0"
        raise InputError(f"The {role} must be {wanted} from 0 up, and {whose}; correct them.")
    return values


def effective(weights: Any) -> Floats:
    """Survey weights that add up to Kish's effective number of cases, which BIC takes for n."""
    values = np.asarray(weights, dtype=np.float64)
    return np.asarray(values * values.sum() / (values**2).sum())
