"""The reference and the headline fits of a finished run, ready to label other cases.

jostle's engines come from their stored parameters, and rules that go by drawn cases from the
stored labels. Any other fit is repeated. Each must give the labels that the store has.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError, raise_if_accident
from jostle.pipeline.execution.threads import one_thread
from jostle.pipeline.new_data import rebuilding
from jostle.pipeline.new_data.columns import Form
from jostle.pipeline.results.aligned import HeadlineFit, headline_fits
from jostle.pipeline.results.merges import merged_labels
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.stages.search import load_challengers
from jostle.pipeline.study.defaults.weights import ARGUMENT, effective
from jostle.pipeline.study.inputs import load_frame
from jostle.pipeline.study.study import Study
from jostle.pipeline.study.values import load_values
from jostle.storage.store import ORIGINAL, set_group
from jostle.storage.store.root import Choice
from jostle.tasks.arrays import Array, Labels, Values
from jostle.tasks.fitting.assignment import Assigner
from jostle.tasks.fitting.challenge import Challenger, starting_at
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import Space, on_features, preprocess
from jostle.tasks.fitting.recipe import REFERENCE, Recipe, names_for
from jostle.tasks.fitting.reference import rule_for_labels
from jostle.tasks.fitting.refit import assigner, fit_one
from jostle.tasks.fitting.traits import traits
from jostle.tasks.fitting.traits.fitted import selected_model
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.seeds import Purpose, generator
from jostle.tasks.status import agreement

REPRODUCED = 0.995
"""The share of its stored labels that a fit must give again. Rounding can move a few."""


@dataclass(frozen=True)
class Restored:
    """`labels` and `posteriors` are the fit's own, for the table and then for the new cases."""

    model: Estimator  # None where the labels need none.
    space: Space
    labels: list[Labels]
    posteriors: list[Array]


class StoredFits:
    """A finished run's fits. `study` supplies any steps that the store cannot build again.

    They are brought back as they were made, so `run` is unmerged even if `subject` is merged.
    """

    def __init__(self, subject: Stored, study: Study | None) -> None:
        subject.check_complete()
        run = subject.unmerged
        self.subject = subject
        self.run = run
        self._study = study
        self._steps = rebuilding.steps_again(run, study)
        self.form = Form.of(run)
        self.values = load_values(run.store, set_group(ORIGINAL))
        self.labels: Labels = run.evaluation(ORIGINAL)["reference"]

    def as_merged(self, labels: Labels) -> Labels:
        """Labels in the numbering of `run`'s reference, in that of `subject`'s."""
        record = self.subject.root.merged
        return merged_labels(self.run, record.groups, labels) if record else labels

    @cached_property
    def recipe(self) -> Recipe:
        """The run's recipe for all cases.

        A store does not say whether the steps were given a frame or an array. The likelier of the
        two is tried, and is kept if it gives the reference's labels again.
        """
        user_steps = self._steps[1:] if rebuilding.imputes(self.run) else self._steps
        user_traits = traits(user_steps)
        if user_traits.numbers_only and not user_traits.picks_by_name:
            return self._recipe(by_name=False)
        by_name = user_traits.picks_by_name or bool(self.form.levels)
        try:
            recipe = self._recipe(by_name)
            self._reference(recipe, [])
        except InputError:
            return self._recipe(not by_name)
        return recipe

    def _recipe(self, by_name: bool) -> Recipe:
        record = self.run.study
        form = self.form
        steps = list(self._steps)
        pipeline_traits = traits(steps)
        if rebuilding.imputes(self.run) and len(steps) > 1:
            steps[0].set_output(transform="pandas" if by_name else "default")
        named = rebuilding.arguments_again(self.run, self._study)
        arguments = {name: self._column_or(value) for name, value in named.items()}
        if self.run.root.design.chosen.weights == "survey":
            arguments[ARGUMENT] = effective(arguments[ARGUMENT])
        return Recipe(
            steps,
            record.seed,
            vary_preprocessing=record.vary == "pipeline" and pipeline_traits.random_preprocessing,
            rule=record.assignment,
            neighbours=record.neighbours or 1,
            components=max(pipeline_traits.sizes, default=0) if record.posteriors else 0,
            columns=form.features if by_name and not form.distances else None,
            types={name: each.values for name, each in form.coded.items()} if by_name else {},
            coded=tuple(at for at, name in enumerate(form.features) if name in form.levels),
            fit_arguments=arguments,
            shown_to_take_missing=self._kept_missing and not pipeline_traits.numbers_only,
            distances=form.distances,
            features=names_for(steps, form.features),
        )

    @property
    def _kept_missing(self) -> bool:
        """Whether the run had missing values and left them to the pipeline."""
        return (self.run.root.design.missing or {}).get("rule") == "pipeline"

    def _column_or(self, value: Any) -> Any:
        """The values of the column that an argument names, or else the argument itself."""
        if not isinstance(value, str):
            return value
        if value in self.form.features:
            return self.values[:, self.form.features.index(value)]
        return np.asarray(self.run.held_columns.get(value, pd.Series([value]))).squeeze()[()]

    @property
    def reference_start(self) -> int:
        """The start whose preprocessing the reference has."""
        return self.run.origin.best if self.recipe.vary_preprocessing else 0

    def reference(self, new: Sequence[Values] = (), with_model: bool = False) -> Restored:
        """The reference, with its labels for the table and for each set of `new` cases."""
        return self._reference(self.recipe, new, with_model)

    def _reference(
        self, recipe: Recipe, new: Sequence[Values], with_model: bool = False
    ) -> Restored:
        run = self.run
        origin = run.origin
        rival = None
        if origin.given:
            recipe = replace(recipe, rule=rule_for_labels(recipe))
            parameters = ""
        elif run.root.search and run.root.search.adopted:
            parameters = run.search.get("parameters", [""])[0]
            k = int(run.search["k"][0])
            family = run.search["family"][0] or None
            adopted = replace(recipe.traits.models[0], k=k, family=family)
            rival = Challenger(adopted, self.labels, weak=0)
        else:
            parameters = run.reference.get("parameters", [""] * origin.starts)[origin.best]
        fit = HeadlineFit(REFERENCE, origin.best, False, self.labels, parameters, origin.choice)
        return self._restore(recipe, Sample.whole(self.values), fit, rival, new, with_model)

    def refits(
        self, new: Sequence[Values] = (), with_model: bool = False
    ) -> Iterator[tuple[HeadlineFit, Restored]]:
        """Each headline fit as it is stored, and as it is brought back."""
        run = self.run
        frame = load_frame(run.store)
        scheme = rebuilding.scheme_again(run)
        recipe = self.recipe
        choice = run.root.choice
        if choice and not run.study.reselect:
            components = choice.k if recipe.components else 0
            recipe = replace(recipe.holding(choice), components=components)
        recipe, _ = recipe.for_share(scheme._share(frame))
        sampler = scheme._sampler(self.values, frame)
        rivals = load_challengers(run.store, recipe) if run.root.challenged else []
        for fit in headline_fits(run, with_parameters=True):
            sample = sampler(generator(run.study.seed, Purpose.DRAW, fit.sample))
            rival = rivals[fit.start] if fit.challenger else None
            yield fit, self._restore(recipe, sample, fit, rival, new, with_model)

    def _restore(
        self,
        recipe: Recipe,
        sample: Sample,
        fit: HeadlineFit,
        rival: Challenger | None,
        new: Sequence[Values],
        with_model: bool,
    ) -> Restored:
        """Bring back one fit, and check that it gives the labels that the store has."""
        try:
            with one_thread():
                made = _restored(recipe, sample, fit, rival, [self.values, *new], with_model)
        except Exception as error:
            raise_if_accident(error)
            remedy = "check the new cases" if new else rebuilding.PASS_IT
            raise InputError(f"The run's fit cannot be applied ({error}); {remedy}.") from error
        if agreement(made.labels[0], fit.labels) < REPRODUCED:
            raise InputError(
                f"A fit of {self.run.store} does not give its stored labels again; "
                f"{rebuilding.PASS_IT}, under the same versions of its libraries."
            )
        return made


def _restored(
    recipe: Recipe,
    sample: Sample,
    fit: HeadlineFit,
    rival: Challenger | None,
    sets: Sequence[Values],
    with_model: bool,
) -> Restored:
    """One fit again: from its labels if they are enough, from its parameters, or by fitting."""
    recipe, sample, sets = on_features(recipe, sample, sets)
    preprocessing_start = fit.start if recipe.vary_preprocessing else 0
    space = preprocess(recipe, sample, sets, fit.sample, preprocessing_start)
    if recipe.rule != "predict" and not with_model:
        assign = Assigner(space, recipe.rule, recipe)
        return Restored(None, space, assign(fit.labels[space.drawn]), [])
    choice: Choice | None = fit.choice
    if fit.parameters and choice:
        recipe = recipe.holding(choice)
    model = recipe.fresh_model(recipe.model_seed(fit.sample, fit.start))
    if rival is not None and not fit.parameters:
        recipe = recipe.holding(rival.model)
        model = starting_at(rival, recipe, space, in_batch=False)
    made = fit_one(model, recipe, space, assigner(recipe, space), fit.parameters)
    # The memo may hold all distances among the cases, which the user's model should not carry.
    model.__dict__.pop("_memo", None)
    return Restored(selected_model(model), space, made.labels, made.posteriors)
