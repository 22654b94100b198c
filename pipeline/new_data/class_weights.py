"""Each case's weight in each latent class, corrected for misclassification, and its limits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jostle.pipeline.new_data.assigning import reference_numbers
from jostle.pipeline.new_data.fits import Restored, StoredFits
from jostle.pipeline.results.aligned import headline_fits
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.study.defaults.weights import ARGUMENT
from jostle.storage.store import ORIGINAL, set_group
from jostle.storage.store.variables import CHALLENGERS
from jostle.storage.wording import listed
from jostle.tasks.arrays import Floats, Mask, is_dense
from jostle.tasks.fitting.likelihood import Likelihood
from jostle.tasks.statistics.marks import RECOVERED
from jostle.tasks.statistics.regression import bch_weights
from jostle.tasks.statistics.skew import has_skewed_class

FEWEST_REFITS = 20
LEAST_SPREAD = 0.2
"""Draws that vary less, as under jitter, say too little of sampling."""
SURE = 0.98
"""A class with this mean posterior among its own cases needs no correction to speak of."""
STARTS = 5


class NoClaim(Exception):
    """Why nothing can be corrected, as the end of a sentence. Empty if there are no classes."""


@dataclass(frozen=True)
class ClassWeights:
    run: Stored
    stored_fits: Callable[[], StoredFits]  # Only some runs need their steps rebuilt.

    @cached_property
    def _fits(self) -> StoredFits:
        return self.stored_fits()

    @cached_property
    def of_cases(self) -> Floats:
        """A survey's weights, with a mean of 1."""
        design = self.run.root.design
        if design.chosen.weights != "survey":
            return np.ones(len(self.run.evaluation(ORIGINAL)["reference"]))
        weights = np.asarray(self._fits.recipe.fit_arguments[ARGUMENT], dtype=float)
        return np.asarray(weights / weights.mean())

    @cached_property
    def spread_of_draws(self) -> float:
        """The sd of an estimate in the samples, over that in new studies: 1 for a bootstrap."""
        draws = self.run.store.read("fits", "draws", slice(0, FEWEST_REFITS))
        return float(draws.std() / draws.mean())

    @cached_property
    def _reference(self) -> tuple[Restored, Floats]:
        """The fit, and its posteriors in the order of the clusters."""
        run = self.run
        if run.root.study is None or run.origin.given:
            raise NoClaim("")
        if not run.study.posteriors:
            is_mixture = "models" in run.root.stages
            raise NoClaim("the run kept no posteriors (--no-posteriors)" if is_mixture else "")
        if run.root.merged:
            raise NoClaim("merged clusters are no classes of the model")
        if self.spread_of_draws < LEAST_SPREAD:
            raise NoClaim("its samples hardly differ in their cases")
        if run.counted_fits.sum() < FEWEST_REFITS:
            raise NoClaim(f"it takes at least {FEWEST_REFITS} resamples")
        made = self._fits.reference(with_model=True)
        order = np.argsort(reference_numbers(self._fits, made)[:-1])
        posteriors = made.posteriors[0][:, order].astype(float)
        if posteriors.sum(axis=1).min() < 0.99 or len(order) != len(
            run.evaluation(ORIGINAL).clusters
        ):
            raise NoClaim("a class of the model is the likeliest for no case")
        return made, posteriors

    def reference(self) -> Floats:
        """(case, cluster)"""
        return bch_weights(self._reference[1], self.of_cases)

    def refits(self) -> Iterator[Floats | None]:
        """The same in each headline fit. None for one whose classes are not the reference's."""
        stored = self.run.evaluation(ORIGINAL)
        for fit in headline_fits(self.run):
            group = (CHALLENGERS if fit.challenger else "") + set_group(ORIGINAL)
            matches = fit.matches(stored)
            posteriors = self.run.store.read(group, "posteriors", (fit.sample, fit.start))
            posteriors = np.nan_to_num(posteriors[:, matches].astype(float))
            weights = self.run.store.read("fits", "draws", fit.sample) * self.of_cases
            is_whole = matches.min() >= 0 and np.allclose(posteriors.sum(axis=1), 1, atol=1e-3)
            can_invert = is_whole and np.linalg.matrix_rank(posteriors[weights > 0]) == len(matches)
            yield bch_weights(posteriors, weights) if can_invert else None

    def doubts(self) -> tuple[Mask, str]:
        """The classes of which nothing is to be claimed, and why."""
        stored = self.run.evaluation(ORIGINAL)
        weak = ~(stored["jaccard_summary"][:, 0] > RECOVERED)
        reasons = []
        if weak.any():
            reasons.append(f"the refits do not find class {listed(stored.clusters[weak])} reliably")
        posteriors = self._reference[1]
        shares = self.of_cases[:, None] * posteriors
        unsure = (shares * posteriors).sum(axis=0) / shares.sum(axis=0) < SURE
        misfit = self._misfit(shares[:, unsure]) if unsure.any() else ""
        if misfit:
            reasons.append(f"the classes overlap, and {misfit}")
        return weak | (unsure & bool(misfit)), ", and ".join(reasons)

    def _misfit(self, shares: Floats) -> str:
        """The correction takes the posteriors for true, which they are only if the model is."""
        made = self._reference[0]
        recipe = self._fits.recipe
        values = made.space.training
        if has_skewed_class(
            values[:, ~made.model.categorical_] if recipe.traits.latent else values, shares
        ):
            return "are not bell-shaped as the model takes them"
        choice = self.run.root.choice
        models = (recipe.holding(choice) if choice else recipe).traits.models
        if not models or not is_dense(values):
            return ""
        weights = recipe.fit_arguments.get(ARGUMENT)
        own = Likelihood(
            models[0], values, None if weights is None else np.asarray(weights, dtype=float)
        )
        return (
            "one class more fits clearly better" if own.wants_more(made.labels[0], STARTS) else ""
        )
