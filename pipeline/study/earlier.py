"""Keep a new default of an estimator from a study that was recorded without it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sklearn.base import clone

from jostle.pipeline.study.design import Design
from jostle.pipeline.study.sweep import Sweep
from jostle.storage.store.description import later_parameters
from jostle.storage.store.own_code import short_name
from jostle.storage.store.root import Root
from jostle.tasks.fitting.estimators import steps_of
from jostle.tasks.fitting.traits.steps import own_defaults


def as_recorded(design: Design, sweep: Sweep | None, root: Root) -> tuple[Design, Sweep | None]:
    """A later parameter that is left at its default takes its value in the store."""
    recorded = root.study.steps[-1] if root.study else {}
    if recorded.get("class") == short_name(design.recipe.model):
        continued = _with_values(design, recorded)
        if continued is not design:
            return continued, _with_earlier_rivals(sweep)
    earlier = _with_earlier_rivals(sweep)
    if sweep is None or earlier is None or earlier is sweep or root.sweep is None:
        return design, sweep
    # The root does not describe a sweep's other methods, but their stores are named after them.
    now, then = (
        {each.key for each in asked.planned(design).settings} for asked in (sweep, earlier)
    )
    stored = set(root.sweep.stores)
    return design, earlier if stored & (then - now) and not stored & (now - then) else sweep


def as_before(design: Design, sweep: Sweep | None) -> tuple[Design, Sweep | None]:
    """As a record without any of the later parameters would have them."""
    return _with_values(design, {}), _with_earlier_rivals(sweep)


def _with_earlier_rivals(sweep: Sweep | None) -> Sweep | None:
    if sweep is None:
        return None
    methods = {name: _with_values(design, {}) for name, design in sweep.methods.items()}
    same = all(methods[name] is design for name, design in sweep.methods.items())
    return sweep if same else replace(sweep, methods=methods)


def _with_values(design: Design, recorded: Mapping[str, Any]) -> Design:
    """The very same design, if its model needs no change."""
    model = design.recipe.model
    defaults = own_defaults(model)
    changes = {}
    for name, before in later_parameters(model).items():
        value = recorded.get(name, before)
        if name in defaults and getattr(model, name) == defaults[name] != value:
            changes[name] = value
    if not changes:
        return design
    estimator = clone(design.study.estimator)
    steps_of(estimator)[-1].set_params(**changes)
    recipe = design.recipe.with_model(clone(model).set_params(**changes))
    return replace(design, study=replace(design.study, estimator=estimator), recipe=recipe)
