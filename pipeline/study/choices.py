"""The analyst's choices: which other analyses suit a study, and what each one's words mean.

A choice reads "without a,b" or "name=value". An alternative is the study with one choice changed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from jostle.errors import InputError, raise_if_accident
from jostle.pipeline.study import preprocessing
from jostle.pipeline.study.checks.domains import check_domain
from jostle.pipeline.study.checks.picking import without_columns
from jostle.pipeline.study.checks.skew import suited_transforms
from jostle.pipeline.study.checks.steps import features_meant, first_transformed
from jostle.pipeline.study.defaults.scaling import depends_on_units
from jostle.pipeline.study.design import Design, check_model
from jostle.pipeline.study.inputs import Inputs
from jostle.pipeline.study.preprocessing import NONE, OPTIONS, flag_value, value_of
from jostle.pipeline.study.rivals import METHOD, design_for
from jostle.pipeline.study.sisters import sister_of
from jostle.pipeline.study.spelling import cells, literal
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count
from jostle.tasks.arrays import is_dense, known_mean, known_sd, rows_of
from jostle.tasks.engines.top_features import variances
from jostle.tasks.engines.transforms import Transform
from jostle.tasks.fitting.estimators import Estimator, locate_parameter
from jostle.tasks.fitting.traits.steps import is_transform, option_of
from jostle.tasks.fitting.traits.structure import can_fit
from jostle.tasks.statistics.blocks import correlated_blocks
from jostle.tasks.ties import discrete_features

MOST_SINGLE = 20
"""With more features, blocks of them are left out."""
BLOCKS = 10
BLOCKED_CASES = 1_000
SKEWED = 1.0
OUTLYING = 4.0
"""In standard deviations from a feature's mean."""
SCALES = ("standard", "robust", NONE)
WITHOUT = "without "


@dataclass(frozen=True)
class Alternative:
    name: str
    design: Design
    left_out: tuple[int, ...] = ()  # The places of the features that it does not see.


@dataclass(frozen=True)
class Choices:
    """Makes the alternatives of one study, whose `design` holds any selected model fixed."""

    design: Design
    inputs: Inputs

    @property
    def steps(self) -> list[Estimator]:
        return [clone(step) for step in self.design.recipe.steps]

    # The user's own

    def named(self, text: str) -> Alternative:
        if isinstance(text, str) and text.startswith(WITHOUT):
            return self._without_named(text)
        title, _, value = (each.strip() for each in str(text).partition("="))
        if not (isinstance(text, str) and title and value):
            raise InputError(
                f'A choice reads "without A,B" or NAME=VALUE, as in scale=range; not {text!r}.'
            )
        name = f"{title}={value}"
        if title == METHOD:
            return self.given(name, value)
        if title == "transform" and literal(value) is not None:
            return self._transforming(OPTIONS[title].build(value))
        if preprocessing.swept_options([title], self.design.pipeline):
            return self._of(name, preprocessing.with_option(self.steps, title, literal(value)))
        steps = self.steps
        at, parameter = locate_parameter(title, self.design.pipeline, steps)
        steps[at].set_params(**{parameter: literal(value)})
        return self._of(name, steps)

    def given(self, name: str, method: Any) -> Alternative:
        """A method's name or a clusterer in the place of the last step, or a whole pipeline."""
        if not (isinstance(method, str) or can_fit(method)):
            raise InputError(f"Give a clusterer or a pipeline, not {method!r}.")
        own = self.design.recipe
        design = design_for(method, tuple(own.traits.sizes), self.design, self.inputs, 0)
        check_model(design.recipe.model, self.inputs.values[ORIGINAL])
        check_domain(design, self.inputs)
        # The table is handed over as it was to the study, unless the new steps need the names.
        recipe = replace(
            design.recipe, columns=own.columns or design.recipe.columns, types=own.types
        )
        return Alternative(name, replace(design, recipe=recipe))

    def _of(self, name: str, steps: Sequence[Estimator]) -> Alternative:
        steps = preprocessing.for_sparse(steps) if self.inputs.is_sparse else steps
        return self.given(name, make_pipeline(*steps))

    def _transforming(self, new: Transform) -> Alternative:
        """It replaces the study's transforms of the same features. Clipping comes after them."""

        def is_replaced(step: Estimator) -> bool:
            if not is_transform(step) or new.kind == "clip":
                return False
            return not (step.columns and new.columns) or bool({*step.columns} & {*new.columns})

        steps = [step for step in self.steps if not is_replaced(step)]
        steps.insert(preprocessing.place_for(steps, "transform"), new)
        return self._of(f"transform={flag_value(new)}", steps)

    def _without_named(self, text: str) -> Alternative:
        table = self.inputs.table
        if table.distances:
            raise InputError("Distances have no features to leave out.")
        asked = text.removeprefix(WITHOUT)
        listed = [asked] if asked in table.chosen else cells(asked)
        names = {name for each in listed for name in features_meant(each, table)}
        if not 0 < len(names) < len(table.features):
            raise InputError("Leave out some of the features, and not all.")
        return self._without(text, [at for at, name in enumerate(table.features) if name in names])

    def _without(self, name: str, places: Sequence[int]) -> Alternative:
        features = self.inputs.table.features
        kept = np.delete(np.arange(len(features)), places)
        steps = without_columns(self.steps, features, {features[at] for at in places})
        for step in steps:
            if option_of(step) == "pca" and isinstance(step.n_components, int):
                step.n_components = min(step.n_components, len(kept))
        recipe = replace(self.design.recipe, steps=steps).on_features(kept)
        return Alternative(name, replace(self.design, recipe=recipe), tuple(map(int, places)))

    # Those that suit the study

    def usual(self) -> list[Alternative]:
        """One that cannot run on this table does not suit it."""
        made = []
        for make in (*self._other_scales(), *self._other_sizes(), *self._sister()):
            try:
                made.append(make())
            except InputError as error:
                raise_if_accident(error)
        return [*made, *self._without_each()]

    def _other_scales(self) -> Iterator[Callable[[], Alternative]]:
        recipe = self.design.recipe
        steps = self.steps
        if recipe.distances:
            return
        if value_of(steps, "transform") != NONE:
            yield partial(self.named, f"transform={NONE}")
        is_embedding = self.inputs.chosen.embedding
        for transform in () if is_embedding else suited_transforms(recipe, self.inputs, SKEWED):
            yield partial(self._transforming, transform)
        own = value_of(steps, "scale")
        is_plain = preprocessing.is_plain(steps)
        has_units = depends_on_units(recipe.model) and not recipe.traits.scales_itself
        if own != NONE or (is_plain and has_units and not is_embedding):
            for scale in (each for each in SCALES if each != own):
                yield partial(self.named, f"scale={scale}")
        if is_plain and self._has_outliers():
            yield partial(self._transforming, Transform("clip"))

    def _has_outliers(self) -> bool:
        values = self.inputs.values[ORIGINAL]
        if not is_dense(values) or discrete_features(values).any():
            return False
        values = first_transformed(self.design.recipe, values)
        return bool((np.abs(values - known_mean(values)) > OUTLYING * known_sd(values)).any())

    def _other_sizes(self) -> Iterator[Callable[[], Alternative]]:
        """Half and twice as many features or components."""
        for option in ("top_features", "pca"):
            own = value_of(self.steps, option)
            if isinstance(own, int) and own < len(self.inputs.table.features):
                for size in (each for each in (own // 2, own * 2) if each > 1):
                    yield partial(self.named, f"{option}={size}")

    def _sister(self) -> Iterator[Callable[[], Alternative]]:
        sister = sister_of(self.design.recipe.model, len(self.inputs.table))
        if sister is not None:
            yield partial(self.given, *sister)

    def _without_each(self) -> Iterator[Alternative]:
        table = self.inputs.table
        features = table.features
        if table.distances or len(features) < 2:
            return
        if len(features) > MOST_SINGLE and self.inputs.chosen.embedding:
            # Axes are not correlated, and the choice is how many of them to take.
            for first in (len(features) * 3 // 4, len(features) // 2):
                name = f"{WITHOUT}{features[first]} to {features[-1]}"
                yield self._without(name, range(first, len(features)))
            return
        blocks: Sequence[Any] = [[at] for at in range(len(features))]
        if len(features) > MOST_SINGLE:
            rows = np.random.default_rng(0).permutation(len(table))[:BLOCKED_CASES]
            values = rows_of(self.inputs.values[ORIGINAL], rows)
            values = first_transformed(self.design.recipe, values)
            blocks = correlated_blocks(values, variances(values), BLOCKS)
        for block in (each for each in blocks if len(each) < len(features)):
            others = f" and {count(len(block) - 1, 'other')}" if len(block) > 1 else ""
            yield self._without(f"{WITHOUT}{features[block[0]]}{others}", block)
