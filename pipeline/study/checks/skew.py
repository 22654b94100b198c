"""The skewed features that a study leaves as they are, and the transforms that would suit them."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from jostle.pipeline.study.inputs import Inputs
from jostle.pipeline.study.preprocessing import flag_value, is_plain
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats, Ints, Values, as_dense, is_dense
from jostle.tasks.engines.transforms import Transform
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.traits.steps import is_transform
from jostle.tasks.statistics.skew import STRONG, remedies
from jostle.tasks.ties import discrete_features

FEWEST_CASES = 20
MOST_CASES = 20_000
MOST_NAMED = 40
"""A wider table is judged as a whole, on this many of its features."""
MANY = 1 / 4
"""If this share of those is skewed, all get one transform."""


def suited_transforms(recipe: Recipe, inputs: Inputs, least: float) -> list[Transform]:
    """For the features with that skewness or more, unless a step of the user's may mend it."""
    table = inputs.values[ORIGINAL]
    own = [step for step in recipe.steps if is_transform(step)]
    if recipe.distances or not is_plain(recipe.steps) or table.shape[0] < FEWEST_CASES:
        return []
    if any(step.columns is None for step in own):
        return []
    spared = {*inputs.levels, *(name for step in own for name in step.columns or ())}
    features = inputs.table.features
    places = np.array([at for at, name in enumerate(features) if name not in spared], dtype=int)
    if len(places) > MOST_NAMED:
        some = np.random.default_rng(0).choice(places, MOST_NAMED, replace=False)
        is_skewed = (remedies(_some_cases(table, some), least) != "").mean() >= MANY
        return [Transform(_allowed("log", table))] if is_skewed and not own else []
    values = _some_cases(table, places)
    kinds = np.where(discrete_features(values), "", remedies(values, least))
    by_kind = defaultdict(list)
    for at, kind in zip(places.tolist(), kinds.tolist(), strict=True):
        if kind:
            by_kind[_allowed(kind, table[:, [at]])].append(features[at])
    return [Transform(kind, names) for kind, names in by_kind.items()]


def _some_cases(table: Values, places: Ints) -> Floats:
    values = table[:: 1 + table.shape[0] // MOST_CASES][:, places]
    return as_dense(values)


def _allowed(kind: str, values: Values) -> str:
    """That transform, or the nearest whose domain holds all of the values."""
    lowest = np.nanmin(values) if is_dense(values) else values.min()
    if lowest < 0:
        return "rank"
    return "log1p" if kind == "log" and lowest == 0 else kind


def skew_caution(recipe: Recipe, inputs: Inputs) -> Iterator[str]:
    suited = suited_transforms(recipe, inputs, STRONG) if recipe.traits.assumes_bells else []
    if suited:
        flags = " ".join(f"--transform {shlex.quote(flag_value(step))}" for step in suited)
        yield f"Strong skew can pass for a cluster; try {flags}."
