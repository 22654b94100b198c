"""Everything that a worker needs to know to fit one sample."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from sklearn.base import clone

from jostle.tasks.arrays import Ints
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.transforms import Transform
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.traits import Traits, traits
from jostle.tasks.fitting.traits.steps import (
    case_counts,
    is_transform,
    keeps_columns,
    seed_parameters,
)
from jostle.tasks.fitting.traits.structure import parts_of
from jostle.tasks.seeds import Purpose, random_state

REFERENCE = -1
"""The sample number that stands for the fit on all cases."""


@dataclass(frozen=True)
class Recipe:
    """Unfitted steps, of which the last clusters, and how to seed them and assign cases."""

    steps: Sequence[Estimator]
    seed: int
    vary_preprocessing: bool  # Whether each start seeds and fits the preprocessing anew.
    rule: str  # How undrawn cases are labelled: "predict", "nearest", "knn" or "centroid".
    neighbours: int  # The number of voters under "knn".
    components: int  # The width of the posteriors, or 0 for none.
    columns: tuple[str, ...] | None
    """Names under which the first step wants the features, or None for a bare array."""
    types: Mapping[str, Any] = field(default_factory=dict)
    """For a column that is not plain floats, its dtype, or the values for which its codes stand."""
    coded: tuple[int, ...] = ()  # The features that are codes.
    fit_arguments: Mapping[str, Any] = field(default_factory=dict)
    shown_to_take_missing: bool = False  # By a trial, though the model's tags do not say so.
    distances: bool = False  # Whether the table holds the distances to each case.
    features: tuple[str, ...] = ()  # Their names, if a transform needs them; see `names_for`.

    @property
    def model(self) -> Estimator:
        return self.steps[-1]

    @cached_property
    def traits(self) -> Traits:
        return traits(self.steps)

    @property
    def takes_missing(self) -> bool:
        """Whether missing values may reach the model."""
        if self.rule != "predict":
            # The other rules go by distances, and only jostle's own allow for missing values.
            return self.traits.takes_missing and self.traits.own_metric
        return self.traits.takes_missing or self.shown_to_take_missing

    @property
    def batched(self) -> bool:
        """Whether all starts of a sample go to jostle's engine at once."""
        return self.traits.batched and not self.fit_arguments

    def without_posteriors(self) -> "Recipe":
        return replace(self, components=0)

    def with_model(self, model: Estimator) -> "Recipe":
        """The recipe with another last step."""
        return replace(self, steps=[*self.steps[:-1], model])

    def holding(self, choice: Any) -> "Recipe":
        """The recipe with any model selection replaced by `choice`, which has `k` and `family`."""
        if not self.traits.criterion:
            return self
        if self.traits.latent:
            return self.with_model(clone(self.model).set_params(n_components=choice.k))
        shared = {
            key: getattr(self.model, key) for key in ("tol", "reg_covar", "max_iter", "n_init")
        }
        return self.with_model(GaussianMixture(choice.k, covariance_type=choice.family, **shared))

    def on_features(self, kept: Ints) -> "Recipe":
        """The recipe for a table that has only these features."""
        places = kept.tolist()
        names = self.columns and tuple(self.columns[at] for at in places)
        types = {name: kind for name, kind in self.types.items() if name in (names or ())}
        features = self.features and tuple(self.features[at] for at in places)
        recipe = replace(self, columns=names, types=types, features=features)
        # The model knows its categorical features by their places, which have changed.
        moved = {
            name: [new for new, old in enumerate(places) if old in given]
            for name, given in (self.model.get_params() if self.traits.takes_codes else {}).items()
            if name in ("categorical", "asymmetric") and given
        }
        return recipe.with_model(clone(self.model).set_params(**moved)) if moved else recipe

    def for_share(self, share: float) -> tuple["Recipe", list[str]]:
        """The recipe for a sample with this share of the cases, and its changes in words.

        Parameters that count cases, such as `min_samples`, shrink in proportion.
        """
        steps = [clone(step) for step in self.steps]
        changes = []
        for part in parts_of(steps):
            for name, least in case_counts(part).items():
                count = getattr(part, name)
                rounded = int(count * share + 0.5)
                scaled = min(count, max(least, rounded))
                if scaled != count:
                    part.set_params(**{name: scaled})
                    changes.append(f"{name} {count} to {scaled}")
        return replace(self, steps=steps), changes

    @cached_property
    def _seed_parameters(self) -> list[list[str]]:
        return [seed_parameters(step) for step in self.steps]

    def model_seed(self, sample: int, start: int) -> int:
        """The model's seed for one start on one sample."""
        if sample == REFERENCE:
            return random_state(self.seed, Purpose.REFERENCE_MODEL, 0, start)
        return random_state(self.seed, Purpose.MODEL, sample, start)

    def fresh_model(self, seed: int) -> Estimator:
        """An unfitted copy of the model with this seed."""
        return self._seeded(len(self.steps) - 1, seed)

    def fresh_preprocessing(self, sample: int, start: int) -> list[Estimator]:
        """Unfitted copies of the steps before the model, seeded for one start on one sample."""
        if sample == REFERENCE:
            seed = random_state(self.seed, Purpose.REFERENCE_PREPROCESSING, 0, start)
        else:
            seed = random_state(self.seed, Purpose.PREPROCESSING, sample, start)
        steps = []
        for place, names in enumerate(self._seed_parameters[:-1]):
            steps.append(self._seeded(place, seed))
            seed += len(names)
        for step in naming_transforms(steps):
            wanted = set(step.columns or ())
            step.columns = [at for at, name in enumerate(self.features) if name in wanted]
        return steps

    def _seeded(self, place: int, seed: int) -> Estimator:
        """A copy of one step, with a seed of its own for each random state in it."""
        step = deepcopy(self.steps[place])
        names = self._seed_parameters[place]
        if names:
            step.set_params(**{name: (seed + i) % 2**32 for i, name in enumerate(names)})
        return step


def naming_transforms(steps: Sequence[Estimator]) -> list[Transform]:
    """The transforms that are for some features only, and that get the table's own columns."""
    leading = takewhile(keeps_columns, steps)
    return [step for step in leading if is_transform(step) and step.columns is not None]


def names_for(steps: Sequence[Estimator], features: tuple[str, ...]) -> tuple[str, ...]:
    """The names that a recipe needs. Steps get bare arrays, so it turns them into places."""
    return features if naming_transforms(steps) else ()
