"""The steps and parameters of a scikit-learn estimator."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Any

from sklearn.pipeline import Pipeline

from jostle.errors import InputError

Estimator = Any


def steps_of(estimator: Estimator) -> list[Estimator]:
    """The steps in order, with nested pipelines opened and empty steps left out."""
    if isinstance(estimator, Pipeline):
        return [step for _, part in estimator.steps for step in steps_of(part)]
    return [] if estimator is None or isinstance(estimator, str) else [estimator]


def parts_of(steps: Sequence[Estimator]) -> Iterator[Estimator]:
    """The steps, and every estimator nested in them."""
    for step in steps:
        yield step
        yield from (part for part in step.get_params().values() if hasattr(part, "get_params"))


def seed_parameters(step: Estimator) -> list[str]:
    """The names of the step's random states, nested ones too."""
    return sorted(name for name in step.get_params() if name.split("__")[-1] == "random_state")


def size_parameter(model: Estimator) -> str | None:
    """The parameter that sets the number of clusters."""
    # Where there are both, as in spectral clustering, n_components counts something else.
    return next((name for name in ("n_clusters", "n_components") if hasattr(model, name)), None)


def locate_parameter(
    title: str, estimator: Estimator, steps: Sequence[Estimator]
) -> tuple[int, str]:
    """The step and parameter that a name means: "k", "step__parameter", or a bare parameter."""
    named = getattr(estimator, "steps", [])
    known: dict[str, tuple[int, str]] = {}
    for place, step in enumerate(steps):  # Later steps win a bare name.
        prefixes = ["", f"{type(step).__name__.lower()}__"]
        prefixes += [f"{named[place][0]}__"] if len(named) == len(steps) else []
        for name in step.get_params().keys() - set(seed_parameters(step)):
            known |= {prefix + name: (place, name) for prefix in prefixes}
    if size := size_parameter(steps[-1]):
        known["k"] = len(steps) - 1, size
    if title not in known:
        close = difflib.get_close_matches(str(title), sorted(known), n=1, cutoff=0.3)
        hint = f"; the nearest is {close[0]}" if close else ""
        raise InputError(f"The method has no parameter {title!r} that can be set{hint}.")
    return known[title]
