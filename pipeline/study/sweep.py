"""What a sweep and the null ask for: a grid of settings, and a number of null data sets."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
from sklearn.base import clone

from jostle.errors import InputError, whole_number
from jostle.pipeline.study.checks.domains import check_domain
from jostle.pipeline.study.checks.steps import has_domain
from jostle.pipeline.study.design import Design, check_model
from jostle.pipeline.study.inputs import Inputs
from jostle.pipeline.study.preprocessing import pipeline_with, spelt, swept_options, value_of
from jostle.pipeline.study.rivals import (
    METHOD,
    design_for,
    is_about_methods,
    method_name,
    rival_designs,
)
from jostle.pipeline.study.study import check_fits
from jostle.storage.limits import check_count
from jostle.storage.store import ORIGINAL, fingerprint
from jostle.storage.store.description import Description, value_name
from jostle.storage.store.root import Choice, SweepRecord
from jostle.tasks.fitting.estimators import locate_parameter
from jostle.tasks.fitting.traits import traits

MOST_SETTINGS = 2_000

Rescaled = Callable[[str, dict[str, Any]], Any]
"""For a named method and some parameters, its pipeline if that is scaled otherwise than usual."""


@dataclass(frozen=True)
class Setting:
    values: dict[str, Any]  # By parameter, for those that its method has.
    design: Design

    @cached_property
    def key(self) -> str:
        """It names the setting's store, which can go on under another search."""
        identity = self.design.identity
        steps = Description(self.design.recipe.steps, True)
        return fingerprint([{**identity.json, "search": None}, identity.code, steps.json])[:16]


@dataclass(frozen=True)
class SettingGrid:
    """The settings of a sweep, once any selected model is known."""

    settings: list[Setting]
    own: int  # Which is the study's.
    record: SweepRecord


@dataclass(frozen=True)
class Sweep:
    axes: dict[str, tuple[Any, ...]]  # Each parameter's values. With none, nothing changes.
    methods: dict[str, Design]
    nulls: int
    null_model: str
    selects: bool  # Whether the study selects its model, which the settings then hold fixed.
    apart: bool  # Whether the study's own setting needs a store of its own too.
    options: list[str]  # The axes that are options of the preprocessing, and so change the steps.
    reshaped: dict[tuple[str, ...], Design]  # By method and values, where those change the steps.
    given: Collection[str] | None  # The parameters that the user fixed; see `SweepRecord.fixed`.

    @classmethod
    def of(
        cls,
        sweep: Any,
        null: Any,
        null_model: str,
        design: Design,
        inputs: Inputs,
        rescale: Rescaled | None,
        given: Collection[str] | None,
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
        if design.recipe.traits.criterion and inputs.given is not None:
            raise InputError(
                "A sweep or null holds the reference's model fixed, and your own labels "
                "select none; give one K."
            )
        axes = {} if sweep is None else parse_axes(sweep)
        methods = {}
        if METHOD in axes and is_about_methods(sweep[METHOD], axes[METHOD], design.study.estimator):
            listed = sweep[METHOD] if isinstance(sweep[METHOD], Mapping) else axes[METHOD]
            del axes[METHOD]
            methods = rival_designs(listed, axes.get("k", ())[:1], design, inputs, nulls)
        apart = inputs.given is not None or design.study.reselect
        options = swept_options(axes, design.study.estimator)
        axes |= {title: tuple(map(spelt, axes[title])) for title in options}
        selects = bool(design.recipe.traits.criterion)
        asked = cls(axes, methods, nulls, null_model, selects, apart, options, {}, given)
        asked._check_size(design)
        for name, usual in (methods or {"": asked._stand_in(design)}).items():
            asked._add_reshaped(name, usual, inputs, rescale)
        for each in asked.planned(design).settings:
            _check_null(each.design, nulls, null_model)
            check_model(each.design.recipe.model, inputs.values[ORIGINAL])
            check_domain(each.design, inputs)
        return asked

    def _check_size(self, design: Design) -> None:
        """From the lengths of the axes, since to make each setting takes a while."""
        bases = (self.methods or {"": self._stand_in(design)}).values()
        sizes = [
            (prod(len(self.axes[t]) for t in self._titles(each)), each.starts) for each in bases
        ]
        fewer = "fewer null data sets, swept values, resamples or starts"
        starts = sum(settings * own for settings, own in sizes)
        check_fits((1 + self.nulls) * design.study.resamples * starts, fewer)
        settings = sum(settings for settings, _ in sizes)
        check_count("the sweep", settings, MOST_SETTINGS, "settings", "sweep fewer values")

    def _add_reshaped(
        self, name: str, usual: Design, inputs: Inputs, rescale: Rescaled | None
    ) -> None:
        """A design for each combination of values that gives one method other steps."""
        own = usual.pipeline
        titles = list(filter(self._reshapes, self._titles(usual)))
        for listed in product(*(self.axes[title] for title in titles)) if titles else ():
            values = dict(zip(titles, listed, strict=True))
            options = {title: values.pop(title) for title in self.options}
            pipeline = rescale(name, values) if rescale and values else None
            seen = inputs if pipeline else replace(inputs, missing=None)  # `own` has any imputer.
            pipeline = pipeline_with(pipeline or own, options, inputs.is_sparse)
            if pipeline is not own:
                made = design_for(pipeline, (), usual, seen, self.nulls)
                self.reshaped[(name, *map(value_name, listed))] = made

    def _reshapes(self, title: str) -> bool:
        return title in self.options or str(title).rpartition("__")[2] == "metric"

    def _titles(self, design: Design) -> list[str]:
        """The axes that its method has."""
        places = self._places(design)
        return [title for title in self.axes if title in places or title in self.options]

    def planned(self, design: Design) -> SettingGrid:
        """The grid before the reference is known, give or take the value that it selects."""
        return self.grid(self._stand_in(design))

    def _stand_in(self, design: Design) -> Design:
        """The design with some model in the place of a selection."""
        k = next((v for v in self.axes.get("k", ()) if type(v) is int and v > 0), 1)
        held = design.holding(
            Choice(k=k, family="full") if design.recipe.traits.criterion else None
        )
        return replace(held, study=replace(held.study, reselect=False))

    def grid(self, design: Design) -> SettingGrid:
        """`design` holds any selected model fixed."""
        design = replace(design, study=replace(design.study, reselect=False))
        bases = self.methods or {"": design}
        had = {name: self._titles(each) for name, each in bases.items()}
        for title in (t for t in self.axes if not any(t in each for each in had.values())):
            locate_parameter(title, design.study.estimator, design.recipe.steps)  # It raises.
        every = (s for name, each in bases.items() for s in self._at(name, each, had[name]))
        by_key = {each.key: each for each in every}
        own = self._own(design)
        by_key[own.key] = own
        settings = self._in_order(list(by_key.values()))
        titles = [METHOD] * bool(self.methods) + list(self.axes)
        values = [{title: value_name(v) for title, v in s.values.items()} for s in settings]
        names = [_name(each, len(titles) > 1) for each in values]
        at = [each.key for each in settings].index(own.key)
        only = (-1, "")
        if len(titles) == 1 and not self.methods:
            only = self._places(design).get(titles[0], only)
        record = SweepRecord(
            parameter=", ".join(titles),
            means=only,
            settings=names,
            own=names[at],
            nulls=self.nulls,
            null_model=self.null_model,
            finished=True,
            code=Description(next(iter(self.axes.values()), ())).code,
            values=values,
            stores=[s.key if self.apart or s is not own else "" for s in settings],
            fixed=self._fixed(own),
        )
        return SettingGrid(settings, at, record)

    def _fixed(self, own: Setting) -> dict[str, str] | None:
        if self.given is None:
            return None
        values: dict[str, Any] = {}
        # A value may be meant for other methods than the study's own, as K is beside HDBSCAN.
        for design in self.methods.values():
            values = self._values(design) | values
        values |= own.values
        return {title: value_name(value) for title, value in values.items() if title in self.given}

    def _values(self, design: Design) -> dict[str, Any]:
        """Its value of each axis that its method has."""
        steps = design.recipe.steps
        places = self._places(design)
        values = {title: steps[at].get_params()[name] for title, (at, name) in places.items()}
        values |= {title: value_of(steps, title) for title in self.options}
        return {title: values[title] for title in self._titles(design)}

    def _places(self, design: Design) -> dict[str, tuple[int, str]]:
        """The step and parameter of each axis that the method has."""
        places = {}
        for title in self.axes:
            with suppress(InputError):
                places[title] = locate_parameter(title, design.study.estimator, design.recipe.steps)
        if len(set(places.values())) < len(places):
            raise InputError(f"The sweep names a parameter twice ({', '.join(places)}); drop one.")
        return places

    def _at(self, name: str, usual: Design, titles: Collection[str]) -> Iterator[Setting]:
        usual_places = self._places(usual)
        for listed in product(*(self.axes[title] for title in titles)):
            values = dict(zip(titles, listed, strict=True))
            shape = [value_name(value) for title, value in values.items() if self._reshapes(title)]
            design = self.reshaped.get((name, *shape), usual)
            if design is not usual and self.selects:  # It takes the model that was selected.
                design = replace(design, recipe=design.recipe.with_model(usual.recipe.model))
            places = usual_places if design is usual else self._places(design)
            steps = [clone(step) for step in design.recipe.steps]
            for title, (step, parameter) in places.items():
                steps[step].set_params(**{parameter: values[title]})
            width = max(traits(steps).sizes, default=0) if design.recipe.components else 0
            recipe = replace(design.recipe, steps=steps, components=width)
            yield Setting(({METHOD: name} if name else {}) | values, replace(design, recipe=recipe))

    def _own(self, design: Design) -> Setting:
        values = self._values(design)
        if not self.methods:
            return Setting(values, design)
        for name, each in self.methods.items():
            same = replace(self, axes={title: (value,) for title, value in values.items()})
            for twin in same._at(name, each, same._titles(each)):
                if twin.key == Setting({}, design).key:
                    return replace(twin, design=design)
        name = method_name(design.recipe.model)
        return Setting({METHOD: f"own {name}" if name in self.methods else name} | values, design)

    def _in_order(self, settings: list[Setting]) -> list[Setting]:
        """Numbers from low to high, and all else as it was given."""
        keys = []
        for title in [METHOD] * bool(self.methods) + list(self.axes):
            values = [each.values.get(title, 0) for each in settings]
            if not all(isinstance(value, int | float) for value in values):
                names = list(map(value_name, values))
                values = list(map(names.index, names))
            keys.append(values)
        return [settings[at] for at in np.lexsort(keys[::-1])] if keys else settings


def _check_null(design: Design, nulls: int, null_model: str) -> None:
    if nulls and null_model == "gaussian" and has_domain(design.recipe):
        raise InputError(
            "One Gaussian gives values that the transform cannot take; use --null-model unimodal."
        )


def parse_axes(sweep: Any) -> dict[str, tuple[Any, ...]]:
    """Each swept parameter's values."""
    axes = {}
    for title, given in sweep.items() if isinstance(sweep, Mapping) else ():
        listed = () if isinstance(given, str) or not np.iterable(given) else given
        values = tuple(v.item() if isinstance(v, np.generic) else v for v in listed)
        as_float = title == "resolution"  # Or 1 would be another setting than the default.
        axes[title] = tuple(float(v) if as_float and type(v) is int else v for v in values)
    if not axes or not all(axes.values()):
        raise InputError('sweep must give each parameter its values, as in {"k": range(2, 9)}.')
    return axes


def _name(values: dict[str, str], of_grid: bool) -> str:
    return ", ".join(v if t == METHOD or not of_grid else f"{t} = {v}" for t, v in values.items())
