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
from jostle.tasks.fitting.estimators import Estimator, steps_of
from jostle.tasks.fitting.traits import Traits, traits
from jostle.tasks.sampling.resampling import CaseResampling, Resampling
from jostle.tasks.ties import discrete_features

RARE = 6


def with_kinds(study: Study, table: Cohort) -> tuple[Study, Cohort]:
    """Both, with what either says of distances or categories passed on to the other."""
    steps = steps_of(estimator := clone(study.estimator))
    able, first = traits(steps), steps[0]
    if able.precomputed:
        return study, table if table.distances else as_distances(table)
    if table.distances:
        own = traits([first])
        if not (own.own_metric or own.on_graph) or first.metric != type(first)().metric:
            raise InputError(
                f"{type(first).__name__} needs features, and the table holds distances; use "
                '--method pam, hierarchical or hdbscan, or begin with metric="precomputed".'
            )
        first.set_params(metric="precomputed")
        return replace(study, estimator=estimator), table
    if len(steps) > 1 or not able.takes_codes or not is_dense(table.numbers):
        return study, table
    named = [
        _feature(table, each) for each in (() if first.categorical is None else first.categorical)
    ]
    if able.latent and first.categorical is None:
        named = list(compress(table.features, discrete_features(table.numbers)))
    more = {name: Levels.nominal(table.content[name]) for name in named if name not in table.levels}
    return study, replace(table, levels={**table.levels, **more}) if more else table


def _feature(table: Cohort, given: int | str) -> str:
    if given in table.features or given in range(len(table.features)):
        return given if isinstance(given, str) else table.features[given]
    raise InputError(
        f"categorical has {given!r}, which is not among the features ({some(table.features)}); "
        "give categorical= to read_table instead."
    )


def tell_categories(steps: list[Estimator], inputs: Inputs) -> None:
    """Set the model's parameter, if it sees the table's own codes. Gower ranks ordinal ones."""
    if len(steps) == 1 and (able := traits(steps)).takes_codes:
        coded = [name for name, own in inputs.levels.items() if able.latent or not own.ordered]
        places = np.flatnonzero(np.isin(inputs.table.features, coded)).tolist()
        steps[0].set_params(categorical=places if places or able.latent else None)


def check_kinds(steps: list[Estimator], scheme: Resampling, inputs: Inputs) -> None:
    """Refuse whatever would take codes or distances for amounts."""
    able, draws_cases = traits(steps), isinstance(scheme, CaseResampling)
    if getattr(scheme, "features", None) and (inputs.table.distances or able.picks_by_name):
        whose = "Distances have none" if inputs.table.distances else "The pipeline picks its own"
        raise InputError(f"{whose}, so no features can be drawn; omit --feature-fraction.")
    if inputs.table.distances and not draws_cases:
        raise InputError("Distances have no values to change; use a bootstrap or a subsample.")
    if not (levels := inputs.levels):
        return
    nominal = [name for name, each in levels.items() if not each.ordered and len(each.values) > 2]
    if nominal and able.numbers_only and not (able.takes_codes and len(steps) == 1):
        raise InputError(
            f"{type(steps[0]).__name__} takes only numbers, and the levels of {some(nominal, 4)} "
            "have no order; use --method pam or lca, begin with a step that encodes them, or "
            "leave them out."
        )
    if inputs.missing == "impute":
        raise InputError(
            "--missing impute fills in medians, which categories do not have; omit it, since "
            "--method pam and lca take gaps as they are, or impute in your own pipeline."
        )
    coded, errors = np.isin(inputs.table.features, list(levels)), inputs.frame.errors
    if not draws_cases and (errors is None or errors[:, coded].any()):
        raise InputError(
            f"This scheme would change the values of {some(levels, 4)}, which are categories; use "
            "a bootstrap or a subsample."
        )


def rare_levels(able: Traits, inputs: Inputs) -> Iterator[str]:
    rare = []
    for name, levels in inputs.levels.items() if able.strict_encoder else ():
        codes = inputs.values[ORIGINAL][:, inputs.table.features.index(name)]
        times = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(levels.values))
        rare += [f"{name} = {each}" for each in compress(levels.names, times < RARE)]
    if rare:
        yield (
            f"Some samples will lack a rare category ({some(rare, 3)}), and an encoder then fails "
            'on the other cases; give it handle_unknown="ignore".'
        )
