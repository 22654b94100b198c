"""What the features say of the reference's clusters: gaps between them, and ties within them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from jostle.errors import raise_if_accident
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.isolation import call_isolated
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.gap_space import Clustered, GapSpace, Untestable, gap_space
from jostle.pipeline.stages.latent_classes import examine_classes, has_only_categories
from jostle.pipeline.stages.stage import Stage, Variables
from jostle.pipeline.study.run import Run
from jostle.storage.store import ORIGINAL, set_group
from jostle.tasks.arrays import Array, Floats, Labels, Mask, Values, is_dense, ratio, rows_of
from jostle.tasks.fitting.arguments import on_rows
from jostle.tasks.fitting.preprocessing import straight_space
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.statistics import gaps
from jostle.tasks.statistics.cells import is_borne_out, tied_features
from jostle.tasks.statistics.coordinates import LANDMARKS
from jostle.tasks.statistics.independence import independent_rows
from jostle.tasks.statistics.marks import LIKELY_APART, NO_GAP
from jostle.tasks.statistics.overlap import reference_codes
from jostle.tasks.statistics.summaries.feature_means import MAX_FEATURES

MOST_CASES = 20_000
MOST_CLUSTERS = 200
TOLD_BY_CATEGORY = 0.5
"""Two clusters whose shares of some category differ by this much may owe a gap to it."""
_GROUP = set_group(ORIGINAL)


def _add_tasks(graph: Graph, runs: Sequence[Run], scheduler: Scheduler) -> None:
    for run in runs:
        recipe = run.refit_design(run.root.choice).refit_recipe
        kinds = run.root.design.kinds
        nominal = np.array([kinds.get(each) == "nominal" for each in run.inputs.table.features])
        shared = map(graph.share, (Job.of(run), recipe, nominal))
        graph.add(examine, *shared, work=1, early=True, then=partial(EVIDENCE.save, run))


def examine(job: Job, recipe: Recipe, nominal: Mask) -> Variables:
    """Task. `nominal` marks the features that are categories without an order."""
    data = job.data()
    table = data.sets[0]
    rows = np.random.default_rng(0).permutation(table.shape[0])[:MOST_CASES]
    names = job.store.read(_GROUP, "cluster")
    clusters = len(names)
    labels = reference_codes(job.store.read(_GROUP, "reference")[rows], names) - 1
    variables: dict[str, Array] = {}
    if recipe.distances:
        space = values = table[np.ix_(rows, rows[:LANDMARKS])]
    else:
        values = rows_of(table, rows)
        space, seeded = preprocessed(job, recipe, values)
        variables = _ties(values, labels, clusters) | {"seed_matters": np.asarray(seeded)}
    if not 1 < clusters <= MOST_CLUSTERS:
        variables |= _untested(clusters, f"the test takes from 2 to {MOST_CLUSTERS} clusters")
    elif space is None:
        variables |= _untested(clusters, "the preprocessing failed on all cases")
    else:
        subjects = None if data.frame.groups is None else data.frame.groups[rows]
        weights = on_rows(recipe.fit_arguments, rows, table.shape).get("sample_weight")
        cases = Clustered(values, space, labels, subjects, nominal)
        if has_only_categories(recipe, space):
            variables |= _of_classes(recipe, cases, clusters, weights)
        else:
            variables |= _of_gaps(recipe, cases, clusters)
    return {_GROUP: variables}


def preprocessed(job: Job, recipe: Recipe, values: Values) -> tuple[Values | None, bool]:
    """The space to test in, unless a step fails, and whether a seed changes the preprocessing."""
    try:
        if job.time_limit is None:
            return straight_space(recipe, values)
        return call_isolated(straight_space, recipe, values, limit=2 * job.time_limit, fresh=False)  # type: ignore[no-any-return]
    except Exception as error:
        raise_if_accident(error)
    return None, recipe.traits.random_preprocessing


def _ties(values: Values, labels: Labels, clusters: int) -> dict[str, Array]:
    if not is_dense(values) or values.shape[1] > MAX_FEATURES:
        return {}
    tied, defining = tied_features(values, labels + 1, clusters)
    for at in np.flatnonzero(defining.any(axis=1)).tolist():
        defining[at] &= not is_borne_out(values, labels + 1, at + 1, ~np.isnan(tied[at]))
    return {"tied_value": tied, "defining": defining}


def _of_gaps(recipe: Recipe, cases: Clustered, clusters: int) -> dict[str, Array]:
    try:
        tested = gap_space(recipe, cases)
    except Untestable as obstacle:
        return _untested(clusters, str(obstacle))
    scores = gaps.gap_scores(gaps.Neighbours.of(tested.points), tested.labels, clusters)
    doubted = _told_by_categories(tested, clusters) & (gaps.graded(scores) == NO_GAP)
    if not doubted.any():
        return _pairs(scores, "a cluster has too few cases")
    reason = "the clusters differ by categories, which have gaps by their nature"
    return _pairs(np.where(doubted, np.nan, scores), reason)


def _told_by_categories(tested: GapSpace, clusters: int) -> Mask:
    """(cluster, other): whether the two differ much in a feature that the test leaves out."""
    members = (tested.labels == np.arange(clusters)[:, None]).astype(np.float64)
    differ = np.zeros((clusters, clusters), dtype=bool)
    for column in tested.categories.T:
        counts = members @ (column[:, None] == np.unique(column[~np.isnan(column)]))
        shares = ratio(counts, counts.sum(axis=1, keepdims=True))
        differ |= np.abs(shares[:, None] - shares).sum(axis=2) / 2 >= TOLD_BY_CATEGORY
    return differ


def _of_classes(
    recipe: Recipe, cases: Clustered, clusters: int, weights: Floats | None
) -> dict[str, Array]:
    """Classes are likely groups if BIC wants them all, unless one trait would give the same."""
    rows = independent_rows(cases.subjects, cases.labels)
    weights = None if weights is None else weights[rows]
    found = examine_classes(recipe, cases.space[rows], cases.labels[rows], weights)
    if found.bic_gain <= 0:
        variables = _untested(clusters, "BIC prefers fewer classes")
    elif found.ordered:
        no_nominal = np.zeros(found.ranks.shape[1], dtype=bool)
        ranked = Clustered(found.ranks, found.ranks, cases.labels[rows], None, no_nominal)
        variables = _of_gaps(recipe, ranked, clusters)
    else:
        variables = _untested(clusters, "")
        variables["apart"] = variables["apart"].clip(LIKELY_APART)
    return variables | {
        "bic_gain": np.asarray(found.bic_gain),
        "ordered": np.asarray(found.ordered),
    }


def _untested(clusters: int, reason: str) -> dict[str, Array]:
    return _pairs(np.full((clusters, clusters), np.nan), reason)


def _pairs(scores: Floats, reason: str) -> dict[str, Array]:
    """`reason` is why any that are NaN are untested."""
    np.fill_diagonal(scores, np.inf)
    why = reason if np.isnan(scores).any() else ""
    return {"gap": scores, "apart": gaps.graded(scores), "untested": np.array(why, dtype=object)}


EVIDENCE = Stage("evidence", title="Refits", needs=("reference",), version=2, add_tasks=_add_tasks)
