"""The blocks into which a run is cut, and the memory and disk that it needs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jostle.pipeline.study.plan import Needs, block_cost, make_layout
from jostle.pipeline.study.run import Run
from jostle.storage.store import ORIGINAL, Layout
from jostle.storage.store.root import Choice
from jostle.tasks.fitting.findings import MOST_CHALLENGERS
from jostle.tasks.fitting.search import ROUNDS

UNKNOWN_CLUSTERS = 10
"""What a method that finds its own K is taken to find, until its reference is known."""


def teams(runs: Sequence[Run], workers: int) -> int:
    """Into how many teams the settings of a sweep are dealt. A task fits a block for one team.

    One team shares the most work. But where that is only the standardising, several teams keep the
    workers as busy with larger blocks, which take fewer files. Alternatives share nothing.
    """
    if runs[0].lead is not None:
        return len(runs)
    traits = [run.design.recipe.traits for run in runs]
    share_little = all(each.compiled and each.only_standardises for each in traits)
    return min(len(runs), workers) if share_little else 1


def layout_of(run: Run, together: Sequence[Run], workers: int, choice: Choice | None) -> Layout:
    """For a run that is one of those that are fitted `together`."""
    study = run.design.study
    recipe = run.refit_design(choice).recipe
    return make_layout(
        study.resamples,
        run.design.starts,
        {name: len(ids) for name, (ids, _) in run.inputs.sets().items()},
        recipe.components,
        study.reselect,
        workers=workers / teams(together, workers),
        set_up=_set_up(run),
        compiled=recipe.traits.compiled,
        cost=block_cost(run.store, len(together)),
    )


def _set_up(run: Run) -> float:
    """What a sample's starts share, in fits. Where it may be much, it is taken to be."""
    recipe = run.design.recipe
    little = recipe.traits.only_standardises or len(recipe.steps) == 1 or recipe.vary_preprocessing
    return 0.05 if little and not recipe.traits.shares_work else run.design.starts


def needs_of(run: Run, layout: Layout, clusters: int | None = None) -> Needs:
    traits = run.design.recipe.traits
    inputs = run.inputs
    features = len(inputs.table.features)
    fitted = max(traits.sizes, default=UNKNOWN_CLUSTERS)
    if clusters is None:
        clusters = fitted if inputs.given is None else len(np.unique(inputs.given.labels))
    values = inputs.values[ORIGINAL]
    # A sparse cell takes 12 bytes with its index, where a dense one takes 8.
    filled = 1.5 * values.nnz / (values.shape[0] * features) if inputs.is_sparse else 1.0
    challengers = 0 if run.design.search == "off" else MOST_CHALLENGERS
    searched = min(len(traits.models), ROUNDS[0][1]) if challengers else 0
    return Needs(
        replace(layout, starts=layout.starts + challengers),
        features,
        clusters,
        fitted_clusters=fitted if traits.sizes else clusters,
        pairwise=traits.pairwise_bytes,
        matrices=fitted if traits.covariance_matrices and traits.keeps_width else 0,
        held_models=ROUNDS[-1][0] + 2 * searched if searched else 0,
        consensus=0 if run.questions.consensus is None else len(run.questions.consensus),
        null=bool(run.sweep and run.sweep.nulls),
        filled=filled,
        distances=inputs.table.distances,
        most_pairwise=None if traits.precomputed else traits.most_pairwise,
        parameters=traits.keeps_parameters,
        links=100 * run.design.recipe.model.n_neighbors if traits.on_graph else 0,
        alone=run.main.sweep is None,
    )


def needs_together(runs: Sequence[Run], workers: int) -> Needs:
    """Of some runs whose references are not known yet."""
    first, *others = (needs_of(run, layout_of(run, runs, workers, None)) for run in runs)
    return replace(first, settings=tuple(others))


def whole_needs(run: Run, workers: int) -> Needs:
    """With those of every setting."""
    return needs_together([run, *run.settings_for(None)], workers)
