"""What can be told about a scikit-learn estimator without fitting it."""

import difflib
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.cluster import AffinityPropagation, AgglomerativeClustering, SpectralClustering
from sklearn.mixture import BayesianGaussianMixture
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from jostle.errors import InputError
from jostle.tasks.engines.selection import MixtureSearch

Estimator = Any

# Each parameter that counts cases, with the least value that its estimators take.
_CASE_COUNTS = {"min_cluster_size": 2, "max_cluster_size": 2, "min_samples": 1, "n_neighbors": 2}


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


def is_random(step: Estimator) -> bool:
    """Whether another random state can change the step's result."""
    given = [getattr(step, f"{part}_init", None) for part in ("weights", "means", "precisions")]
    if np.ndim(getattr(step, "init", "")) > 0 and hasattr(step, "predict"):
        return False
    return bool(seed_parameters(step)) and any(value is None for value in given)


def declares(step: Estimator, tag: str) -> bool:
    """Whether its scikit-learn tags say that it takes such input: "allow_nan" or "sparse"."""
    return hasattr(step, "__sklearn_tags__") and bool(getattr(get_tags(step).input_tags, tag))


def size_parameter(model: Estimator) -> str | None:
    """The parameter that sets the number of clusters."""
    # Where there are both, as in spectral clustering, n_components counts something else.
    return next((name for name in ("n_clusters", "n_components") if hasattr(model, name)), None)


def most_clusters(model: Estimator) -> int | None:
    """The largest number of clusters that the model may be asked for."""
    if isinstance(model, MixtureSearch):
        return max(model._candidates()[0])
    size = getattr(model, size_parameter(model) or "", None)
    return int(size) if isinstance(size, Integral) else None


def clusters_asked(model: Estimator) -> int:
    """How many clusters a sound fit gives: 0 if the model decides that itself."""
    if isinstance(model, MixtureSearch):
        return int(model.best_estimator_.n_components)
    return 0 if isinstance(model, BayesianGaussianMixture) else most_clusters(model) or 0


def case_counts(step: Estimator) -> dict[str, int]:
    """The step's parameters that count cases. Having any marks a density method."""
    if type(step).__name__ == "KNNImputer":
        return {}
    if getattr(step, "affinity", "nearest_neighbors") != "nearest_neighbors":
        return {}  # Spectral methods ignore n_neighbors under any other affinity.
    own = step.get_params(deep=False)
    return {name: int(own[name]) for name in _CASE_COUNTS if isinstance(own.get(name), Integral)}


def is_density_method(steps: Sequence[Estimator]) -> bool:
    """Whether repeated rows would pass for dense spots, or for each other's exemplars."""
    parts = parts_of(steps)
    return any(case_counts(part) or isinstance(part, AffinityPropagation) for part in parts)


def scale_case_counts(
    steps: Sequence[Estimator], share: float
) -> tuple[list[Estimator], list[str]]:
    """Copies of the steps for a share of the cases, and each change in words."""
    copies, changes = [clone(step) for step in steps], []
    for part in parts_of(copies):
        for name, count in case_counts(part).items():
            least = 2 if type(part).__name__ == "OPTICS" else _CASE_COUNTS[name]
            scaled = min(count, max(least, int(count * share + 0.5)))
            if scaled != count:
                part.set_params(**{name: scaled})
                changes.append(f"{name} {count} to {scaled}")
    return copies, changes


def pairwise_bytes(model: Estimator) -> int:
    """Bytes held for each ordered pair of cases, by the methods known to tabulate all pairs."""
    if isinstance(model, AgglomerativeClustering):
        return 8 if model.connectivity is None and model.linkage != "single" else 0
    if isinstance(model, SpectralClustering):
        return 0 if model.affinity == "nearest_neighbors" else 24
    return 32 if isinstance(model, AffinityPropagation) else 0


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
