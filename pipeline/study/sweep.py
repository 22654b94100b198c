"""What a sweep and the null ask for: one parameter's values, and a number of null data sets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from jostle.errors import InputError, whole_number
from jostle.pipeline.study.design import Design, check_model
from jostle.pipeline.study.inputs import Inputs
from jostle.storage.store import ORIGINAL
from jostle.storage.store.description import Description
from jostle.storage.store.root import Choice, SweepRecord
from jostle.tasks.fitting.estimators import locate_parameter


@dataclass(frozen=True)
class Sweep:
    """`step` and `parameter` say what `values` are given to; without values, nothing changes."""

    title: str
    step: int
    parameter: str
    values: tuple[Any, ...]
    nulls: int
    null_model: str

    @classmethod
    def of(
        cls, sweep: Any, null: Any, null_model: str, design: Design, inputs: Inputs
    ) -> "Sweep | None":
        """Check the user's arguments."""
        nulls = whole_number("null", null, 0, 10_000)
        if sweep is None and not nulls:
            return None
        if nulls and inputs.table.distances:
            raise InputError(
                "Null data are drawn like the features, which distances lack; omit --null."
            )
        if nulls and inputs.levels and null_model == "gaussian":
            raise InputError("One Gaussian cannot give categories; use --null-model unimodal.")
        if design.recipe.traits.criterion:
            if inputs.given is not None:
                raise InputError(
                    "A sweep or null holds the reference's model fixed, and your own labels "
                    "select none; give one K."
                )
            design = design.holding(Choice(k=1, family="full"))
        if sweep is None:
            return cls("", -1, "", (), nulls, null_model)
        title, values = _parse(sweep)
        step, parameter = locate_parameter(title, design.study.estimator, design.recipe.steps)
        asked = cls(title, step, parameter, values, nulls, null_model)
        for each in asked.settings(design).values():
            check_model(each.recipe.model, inputs.values[ORIGINAL])
        return asked

    def settings(self, design: Design) -> dict[str, Design]:
        """A design for each value, by name. The study's own value is among them."""
        if not self.values:
            return {"": design}
        values = {_name(value): value for value in self.values}
        values.setdefault(
            self.own(design), design.recipe.steps[self.step].get_params()[self.parameter]
        )
        if all(isinstance(value, int | float) for value in values.values()):
            values = dict(sorted(values.items(), key=lambda item: item[1]))
        return {name: self._with(design, value) for name, value in values.items()}

    def trials(self, design: Design) -> int:
        """How many there are, give or take the value that a selection may add."""
        searching = design.recipe.traits.criterion
        return (max(1, len(self.values)) if searching else len(self.settings(design))) * (
            self.nulls + 1
        )

    def record(self, design: Design, finished: bool) -> SweepRecord:
        """What the store keeps, to word the trials and to know whether it has them."""
        return SweepRecord(
            parameter=self.title,
            means=(self.step, self.parameter),
            settings=list(self.settings(design)),
            own=self.own(design),
            nulls=self.nulls,
            null_model=self.null_model,
            finished=finished,
            code=Description(self.values).code,
        )

    def own(self, design: Design) -> str:
        parameters = design.recipe.steps[self.step].get_params()
        return _name(parameters[self.parameter]) if self.values else ""

    def _with(self, design: Design, value: Any) -> Design:
        steps = [clone(step) for step in design.recipe.steps]
        steps[self.step].set_params(**{self.parameter: value})
        return replace(design, recipe=replace(design.recipe, steps=steps))


def _parse(sweep: Any) -> tuple[str, tuple[Any, ...]]:
    if isinstance(sweep, Mapping) and len(sweep) == 1:
        ((title, given),) = sweep.items()
        listed = () if isinstance(given, str) or not np.iterable(given) else given
        if values := tuple(v.item() if isinstance(v, np.generic) else v for v in listed):
            return title, values
    raise InputError('sweep must give one parameter its values, as in {"k": range(2, 9)}.')


def _name(value: Any) -> str:
    return str(Description(value, spelt_out=True).json)
