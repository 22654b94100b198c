"""The resampling of a study that names none."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from jostle.errors import InputError
from jostle.pipeline.study.methods import METHODS, Wanted
from jostle.pipeline.study.study import Study
from jostle.storage.store.root import Chosen
from jostle.tasks.fitting.estimators import steps_of
from jostle.tasks.fitting.traits import traits
from jostle.tasks.fitting.traits.structure import has_parameters
from jostle.tasks.sampling.resampling import Bootstrap, Resampling, Subsample


def scheme_of(study: Study, subsample: bool = False) -> Resampling:
    """The study's resampling, or the default that suits its estimator."""
    if study.resampling is not None:
        return study.resampling
    return Subsample(0.8) if subsample or _is_misled(study.estimator) else Bootstrap()


def needs_subsample(study: Study, sweep: Any, recorded: Chosen | None) -> bool:
    """Whether a bootstrap's repeats would mislead a selection, or any method of the sweep.

    The settings of a sweep share their samples, so the order of its methods must not matter.
    """
    if recorded is not None and (recorded.by_names or recorded.subsample):
        return recorded.subsample
    methods = sweep.get("method") if isinstance(sweep, Mapping) else None
    if isinstance(methods, Mapping):
        methods = methods.values()
    return study.reselect or (isinstance(methods, Iterable) and any(map(_is_misled, methods)))


def _is_misled(method: Any) -> bool:
    if isinstance(method, str) and method in METHODS:
        with suppress(InputError):  # An extra is missing, which the sweep will tell.
            method = Wanted(method, (2,)).build()
    return has_parameters(method) and traits(steps_of(method)).misled_by_repeats
