"""What `jostle run` sweeps when its flags name no method, or a method without its K."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jostle.pipeline.settings.finding import MOST_PAIRWISE
from jostle.pipeline.settings.methods import BEFORE_THE_METHOD
from jostle.pipeline.settings.options import Settings
from jostle.pipeline.settings.setup import Setup
from jostle.pipeline.study.checks.awkward import distinct_cases
from jostle.pipeline.study.defaults.scheme import scheme_of
from jostle.pipeline.study.inputs import with_roles
from jostle.pipeline.study.methods import METHODS
from jostle.pipeline.study.others import with_kept
from jostle.pipeline.study.run import Run
from jostle.storage.store.root import DefaultSweep
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.levels import Levels
from jostle.tasks.arrays import is_dense
from jostle.tasks.sampling.resampling import CaseResampling
from jostle.tasks.statistics.marks import FEWEST_CASES
from jostle.tasks.ties import discrete_features

CASES_PER_FEATURE = 10
MOST_FEATURES = 50
"""With fewer cases, or more features, full covariances collapse or take too long."""
FEW_VALUED = 1 / 3
"""From this share of features with few values, a mixture's components collapse onto them."""
MOSTLY_ANSWERS = 0.8
"""From this share of columns with few values, columns of text may be answers, and no labels."""
MOST_DROPPED = 0.1
"""The share of cases that may be left out for missing values. Beyond it, the user must choose."""
COMPONENTS = 20
"""A sparse table is reduced to this many, since the methods need dense values."""


@dataclass(frozen=True)
class Facts:
    """What the rules ask of a table."""

    cases: int
    features: int
    distances: bool
    sparse: bool
    categories: bool

    @property
    def is_wide(self) -> bool:
        return self.features > min(MOST_FEATURES, self.cases / CASES_PER_FEATURE)


class Rule(NamedTuple):
    table: str  # In the verdict's words.
    applies: Callable[[Facts], bool]
    methods: tuple[str, ...]
    sizes: range


SIZES = range(2, 9)
# The first that applies is taken. A method with a likelihood begins at K = 1, the baseline of BIC.
RULES = (
    Rule("distances", lambda table: table.distances, ("pam", "hierarchical"), SIZES),
    Rule("a sparse table", lambda table: table.sparse, ("kmeans", "ward"), SIZES),
    Rule("categories", lambda table: table.categories, ("lca",), range(1, 7)),
    Rule("a wide or short table", lambda table: table.is_wide, ("kmeans", "ward"), SIZES),
    Rule("numbers", lambda table: True, ("gmm", "kmeans"), range(1, 9)),
)
_TREES = ("ward", "hierarchical")


def wants_default(setup: Setup) -> bool:
    """Whether the flags leave the method or its K open. A study file says all that it means."""
    settings = setup.settings
    if setup.file or settings.steps or settings.data.reference or settings.design.reselect:
        return False
    if _names_no_method(settings):
        # A bare command once meant a mixture that selects its K, and such a store goes on so.
        return not (setup.recorded and setup.recorded.design.criterion)
    return _lacks_k(setup)


def with_any_k(setup: Setup) -> Setup:
    """A stand-in for the time before the table is read, which has the same faults."""
    return Setup({**setup.flags, "method.k": SIZES[0]})


def default_run(setup: Setup, table: Cohort) -> Run:
    """The run of the default sweep, which is that of the store if it has one."""
    bare = _names_no_method(setup.settings)
    default = setup.recorded.design.chosen.sweep if setup.recorded else None
    if default is None or bool(default.methods) != bare:
        seen = _less_roles(table, setup)
        default = _by_rule(seen, setup) if bare else DefaultSweep(k=_borne(SIZES, seen, setup))
    completed = Setup({**setup.flags, **_flags(default, setup)}, components=default.components)
    return completed.run_on(_with_categories(table, default.categorical)).noting(sweep=default)


def _names_no_method(settings: Settings) -> bool:
    """Nor anything that only some methods take."""
    of_every_method = settings.method.model_fields_set <= set(BEFORE_THE_METHOD)
    return of_every_method and not (settings.questions.sweep or settings.design.fit_arguments)


def _lacks_k(setup: Setup) -> bool:
    method = setup.settings.method
    named = {*method.set, *(setup.settings.questions.sweep or {})}
    if method.k is not None or {title.rpartition("__")[2] for title in named} & {"k", "n_clusters"}:
        return False
    if setup.rivals:  # Among several methods, none can select its own K.
        names = [*setup.rivals, method.name] if "name" in method.model_fields_set else setup.rivals
        return any("k" in METHODS[name].takes for name in names)
    takes = METHODS[method.name].takes
    return "k" in takes and "criterion" not in takes


def _flags(default: DefaultSweep, setup: Setup) -> dict[str, Any]:
    flags: dict[str, Any] = {}
    sweep = dict(setup.settings.questions.sweep or {})
    if len(default.methods) == 1:
        flags["method.name"] = default.methods[0]
    elif default.methods:
        sweep["method"] = default.methods
    if default.drops and setup.settings.data.missing is None:
        flags["data.missing"] = "drop"
    return flags | {"questions.sweep": sweep | {"k": default.k}}


def _less_roles(table: Cohort, setup: Setup) -> Cohort:
    """Columns with a role are no features, and so must not sway the rules."""
    data = setup.settings.data
    questions = setup.settings.questions
    roles = data.model_dump(include={"weights", "counts"})
    roles |= questions.model_dump(include={"purity", "batch", "consensus_cases"})
    return with_kept(with_roles(table, scheme_of(with_any_k(setup).study), roles), data.keep)


def _by_rule(table: Cohort, setup: Setup) -> DefaultSweep:
    settings = setup.settings
    answers = _answers(table) if _allows_latent_classes(setup) else []
    table = _with_categories(table, answers)
    method = settings.method
    reduced = method.umap or method.pca or method.top_features
    facts = Facts(
        cases=_cases(table, setup),
        features=min(len(table.features), reduced or len(table.features)),
        distances=table.distances,
        sparse=table.stays_sparse and not (method.pca or method.top_features),
        categories=_allows_latent_classes(setup) and _has_categories(table),
    )
    rule = next(each for each in RULES if each.applies(facts))
    # A tree holds all pairs of cases, takes no weights, and cannot predict.
    no_tree = settings.data.weights or settings.design.assignment == "predict"
    no_tree = no_tree or (facts.cases > MOST_PAIRWISE and not facts.distances)
    methods = [name for name in rule.methods if not (no_tree and name in _TREES)]
    incomplete = len(np.unique(table.missing[0])) / len(table)
    # Latent classes take missing values as they are.
    drops = 0 < incomplete <= MOST_DROPPED and not (settings.data.missing or "lca" in methods)
    return DefaultSweep(
        table=rule.table,
        methods=methods,
        k=_borne(rule.sizes, table.complete_cases() if drops else table, setup),
        categorical=answers,
        components=min(COMPONENTS, len(table.features)) if facts.sparse else 0,
        drops=drops,
    )


def _allows_latent_classes(setup: Setup) -> bool:
    """False if some flag treats the features as amounts."""
    settings = setup.settings
    changes_values = not isinstance(scheme_of(setup.study), CaseResampling)
    method = settings.method
    has_step = method.names_scaler or method.top_features or method.pca or method.umap
    has_step = has_step or any(":" not in each for each in np.ravel(method.transform or ()))
    return not (changes_values or has_step or settings.data.missing == "impute")


def _answers(table: Cohort) -> list[str]:
    """The columns of text, if they are most of the table. A few beside numbers are labels."""
    text = table.unused_categories
    if table.distances or table.asked is not None or table.levels or len(text) <= len(table.chosen):
        return []
    few_valued = len(text) + (_few_valued(table) if table.chosen else 0)
    return text if few_valued >= MOSTLY_ANSWERS * (len(text) + len(table.chosen)) else []


def _has_categories(table: Cohort) -> bool:
    return bool(table.levels) or _few_valued(table) >= FEW_VALUED * len(table.features)


def _few_valued(table: Cohort) -> int:
    return int(discrete_features(table.numbers).sum()) if is_dense(table.numbers) else 0


def _with_categories(table: Cohort, names: list[str]) -> Cohort:
    # A column that has gone since the store was made is told of as a change of features.
    more = {name: Levels.nominal(table.content[name]) for name in names if name in table.content}
    return replace(table, levels={**table.levels, **more}) if more else table


def _cases(table: Cohort, setup: Setup) -> int:
    counts = setup.settings.data.counts
    if counts is None:
        return len(table)
    # What is wrong with the counts is told later.
    numbers = table.content[table.content.require(counts)].numbers
    return int(numbers[np.isfinite(numbers)].sum())


def _borne(sizes: range, table: Cohort, setup: Setup) -> list[int]:
    """Those at which each cluster can have enough cases to be judged, and K = 2 in any event."""
    if setup.settings.data.missing == "drop":
        table = table.complete_cases()
    most = _cases(table, setup) // FEWEST_CASES
    # The first rows nearly always settle it, and sorting a large table is slow.
    if distinct_cases(table.numbers[:200]) < sizes[-1]:
        most = min(most, distinct_cases(table.numbers))
    return [k for k in sizes if k <= max(most, 2)]
