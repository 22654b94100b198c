"""Match the method to the kind of table: one with categories, or a matrix of distances."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
from sklearn.base import clone

from jostle.errors import InputError
from jostle.pipeline.study.inputs import Inputs
from jostle.pipeline.study.study import Study
from jostle.storage.store import ORIGINAL
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.distances import as_distances
from jostle.storage.tables.levels import Levels
from jostle.storage.wording import some
from jostle.tasks.arrays import is_dense
from jostle.tasks.engines.pairwise.metrics import LOGICAL
from jostle.tasks.fitting.estimators import Estimator, steps_of
from jostle.tasks.fitting.traits import Traits, traits
from jostle.tasks.fitting.traits.steps import has_default_metric, is_transform
from jostle.tasks.fitting.traits.structure import class_name
from jostle.tasks.sampling.resampling import CaseResampling, Resampling
from jostle.tasks.ties import discrete_features

RARE = 6


def with_kinds(study: Study, table: Cohort) -> tuple[Study, Cohort]:
    """The study and the table, each told what the other says of distances or categories."""
    estimator = clone(study.estimator)
    steps = steps_of(estimator)
    pipeline_traits = traits(steps)
    first = steps[0]
    if pipeline_traits.precomputed:
        return study, table if table.distances else as_distances(table)
    if table.distances:
        first_traits = traits([first])
        # A metric that the user chose is meant for features, and is not replaced.
        if not (first_traits.own_metric or first_traits.on_graph) or not has_default_metric(first):
            raise InputError(
                f"{class_name(first)} needs features, and the table holds distances; use "
                '--method pam, hierarchical or hdbscan, or begin with metric="precomputed".'
            )
        first.set_params(metric="precomputed")
        return replace(study, estimator=estimator), table
    if not (_gets_codes(pipeline_traits) and is_dense(table.numbers)):
        return study, table
    if steps[-1].categorical is not None:
        named = [_feature(table, each) for each in steps[-1].categorical]
    elif pipeline_traits.latent:
        named = list(compress(table.features, discrete_features(table.numbers)))
    else:
        named = []
    more = {name: Levels.nominal(table.content[name]) for name in named if name not in table.levels}
    return study, replace(table, levels={**table.levels, **more}) if more else table


def _gets_codes(pipeline_traits: Traits) -> bool:
    """Whether the model takes codes, and sees the table's own."""
    return pipeline_traits.takes_codes and pipeline_traits.keeps_codes


def _feature(table: Cohort, given: int | str) -> str:
    """The name of a feature that is given by its name or its place."""
    if given in table.features or given in range(len(table.features)):
        return given if isinstance(given, str) else table.features[given]
    raise InputError(
        f"The model names {given!r}, which is not among the features ({some(table.features)}); "
        "give categorical= to read_table instead."
    )


def tell_categories(steps: list[Estimator], inputs: Inputs) -> None:
    """Set the model's parameter `categorical`, if it takes codes and sees the table's own."""
    model_traits = traits(steps)
    if not _gets_codes(model_traits):
        return
    latent = model_traits.latent
    # Gower's distance ranks ordinal features, so only latent classes take those as categories.
    coded = [name for name, levels in inputs.levels.items() if latent or not levels.ordered]
    places = np.flatnonzero(np.isin(inputs.table.features, coded)).tolist()
    steps[-1].set_params(categorical=places if places or latent else None)
    model = steps[-1]
    if model_traits.own_metric and model.metric == "gower" and not inputs.chosen.by_names:
        features = inputs.table.features
        named = model.asymmetric
        if named is None:
            named = [name for name in coded if inputs.levels[name].names == LOGICAL] or None
        model.set_params(
            asymmetric=named and [features.index(_feature(inputs.table, n)) for n in named]
        )


def check_kinds(steps: list[Estimator], scheme: Resampling, inputs: Inputs) -> None:
    """Refuse whatever would take codes or distances for amounts."""
    pipeline_traits = traits(steps)
    draws_cases = isinstance(scheme, CaseResampling)
    if getattr(scheme, "features", None) and (
        inputs.table.distances or pipeline_traits.picks_by_name
    ):
        whose = "Distances have none" if inputs.table.distances else "The pipeline picks its own"
        raise InputError(f"{whose}, so no features can be drawn; omit --feature-fraction.")
    if inputs.table.distances and not draws_cases:
        raise InputError("Distances have no values to change; use a bootstrap or a subsample.")
    levels = inputs.levels
    if not levels:
        return
    nominal = [name for name, each in levels.items() if not each.ordered and len(each.values) > 2]
    if nominal and pipeline_traits.numbers_only and not _gets_codes(pipeline_traits):
        first = next(step for step in steps if not is_transform(step))
        raise InputError(
            f"{class_name(first)} takes only numbers, and the levels of {some(nominal, 4)} "
            "have no order; use --method pam or lca, begin with a step that encodes them, or "
            "leave them out."
        )
    if inputs.missing == "impute":
        raise InputError(
            "--missing impute fills in medians, which categories do not have; omit it, since "
            "--method pam and lca take missing values as they are, or impute in your own pipeline."
        )
    coded = np.isin(inputs.table.features, list(levels))
    errors = inputs.frame.errors
    if not draws_cases and (errors is None or errors[:, coded].any()):
        raise InputError(
            f"This scheme would change the values of {some(levels, 4)}, which are categories; use "
            "a bootstrap or a subsample."
        )


def rare_levels(pipeline_traits: Traits, inputs: Inputs) -> Iterator[str]:
    """A warning, if an encoder will fail on samples that lack a rare category."""
    if not pipeline_traits.strict_encoder:
        return
    rare = []
    for name, levels in inputs.levels.items():
        codes = inputs.values[ORIGINAL][:, inputs.table.features.index(name)]
        times = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(levels.values))
        rare += [f"{name} = {each}" for each in compress(levels.names, times < RARE)]
    if rare:
        yield (
            f"Some samples will lack a rare category ({some(rare, 3)}), and an encoder then fails "
            'on the other cases; give it handle_unknown="ignore".'
        )
