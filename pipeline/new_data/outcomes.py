"""Effects of the clusters on an outcome, and of covariates on the class, with their intervals.

Any clustering gives the effect between its clusters as assigned. A mixture or latent classes also
give it between the classes behind those, corrected for misclassification inside every refit.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from jostle.errors import InputError
from jostle.pipeline.new_data.class_weights import ClassWeights, NoClaim
from jostle.pipeline.new_data.outcome_columns import Term, design_of
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.study.inputs import load_frame
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats, Ints, known_sd
from jostle.tasks.sampling.resampling import Bootstrap
from jostle.tasks.seeds import Purpose, generator
from jostle.tasks.statistics import regression
from jostle.tasks.statistics.regression import Effects

SAMPLES = 400
"""For an interval that allows for subjects, strata or weights."""
MOST_LOST = 0.1
"""An effect that more of the samples cannot estimate gets no interval."""
MEAN_DIFFERENCE = "mean difference"
CLASSES = "classes"
CLUSTERS = "clusters"


@dataclass(frozen=True)
class Question:
    """A model, and the rows of its table."""

    rows: pd.DataFrame  # With "place" for each one's cluster, and "measure".
    cases: Ints  # Those that have a cluster and every column.
    fit: Callable[[Floats], Effects]  # From those cases' (case, class) weights.
    pick: Callable[[Floats], Floats]  # From its (term, level) results to a value for each row.
    terms: int
    adjusts_for_features: bool = False


@dataclass(frozen=True)
class Answer:
    table: pd.DataFrame
    cases: int
    by_design: bool  # Whether the intervals for assigned clusters are from a bootstrap.
    obstacle: str  # Why there is no correction, or none for some classes.


def class_order(run: Stored, against: Any) -> Ints:
    """The clusters' places, with the one that the others are set against first."""
    names = list(map(str, run.evaluation(ORIGINAL).clusters))
    if len(names) < 2:
        raise InputError("With fewer than two clusters there is nothing to compare.")
    if against is not None and str(against) not in names:
        raise InputError(f"There is no cluster {against!r}; choose among {', '.join(names)}.")
    first = 0 if against is None else names.index(str(against))
    return np.append(first, np.delete(np.arange(len(names)), first))


def complete_cases(run: Stored, terms: Sequence[Term]) -> Ints:
    known = ~np.isnan(np.column_stack([term.values for term in terms])).any(axis=1)
    cases = np.flatnonzero(known & (run.evaluation(ORIGINAL)["reference"] >= 0))
    if len(cases) < 4:
        raise InputError(f"Too few cases have all of {', '.join(term.name for term in terms)}.")
    return cases


def _covariates(terms: Sequence[Term], cases: Ints) -> tuple[list[Any], Floats, Floats]:
    """Their names, their standardised values, and the unit of each."""
    columns = design_of(terms, cases)
    values = np.reshape(list(columns.values()), (len(columns), len(cases))).T
    units = values.std(axis=0)
    standard = (values - values.mean(axis=0)) / units
    if len(columns) and np.linalg.matrix_rank(standard) < len(columns):
        raise InputError("One of the covariates follows from the others; leave it out.")
    return list(columns), standard, units


def effect_on(
    run: Stored, order: Ints, outcome: Sequence[Term], adjust: Sequence[Term]
) -> Question:
    """`outcome` is one column, or a time and its event."""
    cases = complete_cases(run, [*outcome, *adjust])
    covariates = _covariates(adjust, cases)[1]
    first = outcome[0]
    values = first.values[cases]
    if not np.ptp(values) or not outcome[-1].values[cases].any():
        raise InputError(f"{outcome[-1].name!r} has one value in the cases that count.")
    levels: list[str | None] = [None]
    model: Callable[..., Effects]
    if len(outcome) == 2:
        measure = "hazard ratio"
        model = partial(regression.hazard_ratios, times=values, events=outcome[1].values[cases])
    elif first.levels:
        measure = "odds ratio"
        present, codes = np.unique(values.astype(int), return_inverse=True)
        levels = [f"{first.levels[at]} against {first.levels[present[0]]}" for at in present[1:]]
        model = partial(regression.odds_ratios, codes=codes.astype(float), levels=len(present))
    else:
        measure = MEAN_DIFFERENCE
        model = partial(regression.mean_differences, values=values - values.mean())
    others = len(order) - 1
    rows = {
        "place": np.repeat(order[1:], len(levels)),
        "level": levels * others,
        "measure": measure,
    }
    return Question(
        pd.DataFrame(rows),
        cases,
        fit=lambda weights: model(weights, covariates),
        pick=lambda results: results[:others].ravel(),
        terms=len(order) + covariates.shape[1],
        adjusts_for_features=any(term.is_circular for term in adjust),
    )


def effect_of(run: Stored, order: Ints, predictors: Sequence[Term]) -> Question:
    cases = complete_cases(run, predictors)
    names, covariates, units = _covariates(predictors, cases)
    rows = [(place, *name, "odds ratio") for place in order[1:] for name in names]
    return Question(
        pd.DataFrame(rows, columns=["place", "variable", "level", "measure"]),
        cases,
        fit=lambda weights: regression.class_odds(weights, covariates),
        pick=lambda results: (results[:-1].T / units).ravel(),
        terms=len(names) + 1,
    )


def answer(run: Stored, question: Question, order: Ints, weights: ClassWeights) -> Answer:
    stored = run.evaluation(ORIGINAL)
    places = question.rows["place"].to_numpy()
    assigned, by_design = _as_assigned(run, question, order, weights.of_cases)
    try:
        if question.adjusts_for_features:
            raise NoClaim("a covariate is among the features, which the correction does not allow")
        main = _corrected(question, order, weights)
        doubted, obstacle = weights.doubts()
        main[:, doubted[places] | doubted[order[0]]] = np.nan
        between = CLASSES
    except NoClaim as reason:
        main, obstacle, between = assigned, str(reason), CLUSTERS
    is_ratio = question.rows["measure"].iloc[0] != MEAN_DIFFERENCE
    names = ("estimate", "low", "high", "assigned", "assigned_low", "assigned_high")
    values = np.vstack([main, assigned])
    with np.errstate(over="ignore"):
        columns = dict(zip(names, np.exp(values) if is_ratio else values, strict=True))
    table = question.rows.drop(columns="place").assign(**columns, between=between)
    table.insert(0, "cluster", stored.clusters[places])
    table = table.astype({"level": "string"})
    return Answer(table, len(question.cases), by_design, obstacle)


def _estimates(question: Question, weights: Floats) -> tuple[Floats, Effects]:
    """NaN where the cluster, or the one that it is set against, has no case that counts."""
    own = weights[question.cases]
    effects = question.fit(own)
    is_empty = own.sum(axis=0) <= 0
    lost = np.repeat(is_empty[1:] | is_empty[0], len(question.rows) // (own.shape[1] - 1))
    return np.where(lost, np.nan, question.pick(effects.estimates)), effects


def _with_interval(estimates: Floats, margins: Floats) -> Floats:
    return np.stack([estimates, estimates - margins, estimates + margins])


def _spread(question: Question, samples: Iterator[Floats | None]) -> Floats:
    """The sd of the estimates over the samples' weights. None is a sample that gives none."""
    none = np.full(len(question.rows), np.nan)
    estimates = np.array(
        [none if each is None else _estimates(question, each)[0] for each in samples]
    )
    return np.where(np.isnan(estimates).mean(axis=0) <= MOST_LOST, known_sd(estimates), np.nan)


def _as_assigned(
    run: Stored, question: Question, order: Ints, of_cases: Floats
) -> tuple[Floats, bool]:
    """The estimates with their bounds, and whether those come from a bootstrap of the design."""
    stored = run.evaluation(ORIGINAL)
    marks = (stored.places(stored["reference"])[:, None] == order) * of_cases[:, None]
    estimates, effects = _estimates(question, marks)
    frame = replace(load_frame(run.store), common=None, errors=None)
    if frame.groups is None and frame.strata is None and not np.ptp(of_cases):
        is_linear = question.rows["measure"].iloc[0] == MEAN_DIFFERENCE
        freedom = max(1, len(question.cases) - question.terms) if is_linear else np.inf
        margins = stats.t.ppf(0.975, freedom) * question.pick(effects.errors())
        return _with_interval(estimates, margins), False
    sampler = Bootstrap()._sampler(marks, frame)
    seed = run.root.study.seed if run.root.study else 0
    draws = (sampler(generator(seed, Purpose.OUTCOME, at)).draws for at in range(SAMPLES))
    spread = _spread(question, (marks * each[:, None] for each in draws))
    units = len(question.cases if frame.groups is None else np.unique(frame.groups[question.cases]))
    freedom = max(1, units - (1 if frame.strata is None else frame.strata.max() + 1))
    margins = stats.t.ppf(0.975, freedom) * spread * np.sqrt(units / freedom)
    return _with_interval(estimates, margins), True


def _corrected(question: Question, order: Ints, weights: ClassWeights) -> Floats:
    """The reference's estimates, with 2 sd over the refits."""
    estimates = _estimates(question, weights.reference()[:, order])[0]
    spread = _spread(question, (None if w is None else w[:, order] for w in weights.refits()))
    return _with_interval(estimates, 2 * spread / weights.spread_of_draws)


def survival(run: Stored, time: Term, event: Term, of_cases: Floats) -> pd.DataFrame:
    """Kaplan and Meier's estimate for each cluster as assigned, at 0 and at each of its times."""
    stored = run.evaluation(ORIGINAL)
    cases = complete_cases(run, [time, event])
    table = pd.DataFrame({"time": time.values, "events": event.values, "weight": of_cases})
    table = table.assign(cases=1, ended=table["events"] * of_cases).iloc[cases]
    curves = []
    for place, own in table.groupby(stored.places(stored["reference"])[cases]):
        steps = own.groupby("time").sum()
        steps = steps.reindex(steps.index.union([0.0]), fill_value=0)
        left = steps[::-1].cumsum()[::-1]
        curve = {
            "cluster": stored.clusters[np.asarray(place)],
            "time": steps.index,
            "at_risk": left["cases"],
            "events": steps["events"].astype(int),
            "survival": (1 - steps["ended"] / left["weight"]).cumprod(),
        }
        curves.append(pd.DataFrame(curve))
    return pd.concat(curves, ignore_index=True)
