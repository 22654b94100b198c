"""The evidence for latent classes of categories: BIC, and whether their profiles are ordered."""

from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from jostle.tasks.arrays import Floats, Labels, Values
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.statistics.classes import is_ordered, level_scores
from jostle.tasks.ties import discrete_features

STARTS = 20


class ClassEvidence(NamedTuple):
    bic_gain: float  # Over one class fewer.
    ordered: bool
    ranks: Floats  # (case, item): each answer's place in the order that the classes give it.


def has_only_categories(recipe: Recipe, space: Values) -> bool:
    """Whether it is a latent class model with no continuous feature."""
    if not recipe.traits.latent:
        return False
    if recipe.model.categorical is None:
        return bool(discrete_features(space).all())
    return bool(len(recipe.model.categorical) == space.shape[1])


def examine_classes(
    recipe: Recipe, answers: Floats, labels: Labels, weights: Floats | None
) -> ClassEvidence:
    """Fit the model from the reference's labels, and afresh with one class fewer."""
    present, places = np.unique(labels, return_inverse=True)
    model = clone(recipe.model).set_params(categorical=range(answers.shape[1]), random_state=0)
    own = clone(model).set_params(n_components=len(present), init=places)
    fewer = model.set_params(n_components=max(1, len(present) - 1), init=None, n_init=STARTS)
    own.fit(answers, sample_weight=weights)
    fewer.fit(answers, sample_weight=weights)
    scores = level_scores(own.weights_, own.probabilities_)
    ranks = np.full(answers.shape, np.nan)
    for item, levels in enumerate(own.levels_):
        for rank, level in enumerate(levels[np.argsort(scores[item])]):
            ranks[answers[:, item] == level, item] = rank
    gain = fewer.bic(answers, weights) - own.bic(answers, weights)
    return ClassEvidence(gain, is_ordered(own.weights_, own.probabilities_), ranks)
