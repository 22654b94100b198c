"""A study with its defaults settled for its estimator and its table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline

from jostle.errors import InputError
from jostle.pipeline.study.checks.awkward import (
    data_cautions,
    discrete_names,
    distinct_cases,
)
from jostle.pipeline.study.checks.kinds import check_kinds, rare_levels, tell_categories
from jostle.pipeline.study.checks.mistakes import mistakes
from jostle.pipeline.study.checks.skew import skew_caution
from jostle.pipeline.study.checks.steps import name_columns
from jostle.pipeline.study.columns import check_cluster_count
from jostle.pipeline.study.defaults.scheme import scheme_of
from jostle.pipeline.study.defaults.weights import ARGUMENT, effective
from jostle.pipeline.study.inputs import Inputs
from jostle.pipeline.study.study import Study
from jostle.storage.store import ORIGINAL, fingerprint
from jostle.storage.store.description import Description
from jostle.storage.store.root import Account, Choice
from jostle.tasks.arrays import Values
from jostle.tasks.engines.batch import check_parameters
from jostle.tasks.fitting.arguments import on_rows, parameters_on_rows
from jostle.tasks.fitting.estimators import Estimator, steps_of
from jostle.tasks.fitting.recipe import Recipe, names_for
from jostle.tasks.fitting.traits import Traits, traits
from jostle.tasks.fitting.traits.steps import can_predict, has_posteriors
from jostle.tasks.fitting.traits.structure import named_steps
from jostle.tasks.sampling.resampling import Resampling

FEW_GROUPS = 10


@dataclass(frozen=True)
class Design:
    """How a study is carried out on one table.

    `recipe` is for all cases, as in the reference fit. `refit_recipe` is for samples.
    """

    study: Study
    scheme: Resampling
    recipe: Recipe
    random: bool  # Whether anything changes between starts.
    share: float  # What parameters that count cases are multiplied by.
    usual_search: str  # What search="auto" means here: "adopt", "check" or "off".
    keeps_posteriors: bool  # Whether posteriors are wanted, if the method has any.
    sparse: bool  # Whether the table is a sparse matrix.

    @classmethod
    def of(cls, study: Study, inputs: Inputs, posteriors: bool) -> "Design":
        """Settle the defaults, and refuse a study that cannot be run on these inputs."""
        table = inputs.table
        # How the table is handed over depends on the user's own steps, without jostle's imputer.
        user_steps = steps_of(study.estimator)
        user_traits = traits(user_steps)
        by_name = table.origin == "frame" or user_traits.picks_by_name
        by_name |= bool(inputs.levels or table.typed) and not user_traits.numbers_only
        check_kinds(user_steps, scheme_of(study), inputs)
        if inputs.missing == "impute":
            study = _imputing(study, by_name and not inputs.is_sparse)

        steps = steps_of(clone(study.estimator))
        scheme = scheme_of(study)
        name_columns(steps, inputs)
        tell_categories(steps, inputs)
        model = steps[-1]
        pipeline_traits = traits(steps)
        arguments = _fit_arguments(study, inputs, steps)
        check_model(model, inputs.values[ORIGINAL])
        rule: str = study.assignment
        if rule == "auto":
            rule = "predict" if can_predict(model) else "nearest"
        with_posteriors = posteriors and rule == "predict" and has_posteriors(model)
        recipe = Recipe(
            steps,
            study.seed,
            vary_preprocessing=study.vary == "pipeline" and pipeline_traits.random_preprocessing,
            rule=rule,
            neighbours=study.neighbours,
            components=max(pipeline_traits.sizes, default=0) if with_posteriors else 0,
            columns=table.features if by_name and not table.distances else None,
            types={} if user_traits.numbers_only else _types(inputs),
            coded=tuple(at for at, name in enumerate(table.features) if name in inputs.levels),
            fit_arguments=arguments,
            distances=table.distances,
            features=names_for(steps, table.features),
        )

        own_labels = inputs.given is not None
        if pipeline_traits.criterion and own_labels and not study.reselect:
            raise InputError(
                "With your own reference labels there is no reference fit to select a model; "
                "give one K with -k, or select in every sample with --reselect (reselect=True)."
            )
        obstacle = _search_obstacle(recipe, scheme, inputs)
        if obstacle and study.search in ("adopt", "check"):
            raise InputError(f"There can be no search, since {obstacle}; omit --search (search=).")
        if own_labels and study.search == "adopt":
            raise InputError(
                "With --search adopt the best solution takes the place of your own labels; omit "
                "--reference, or use --search check."
            )
        return cls(
            study,
            scheme,
            recipe,
            random=recipe.vary_preprocessing or pipeline_traits.random,
            share=scheme._share(inputs.frame),
            usual_search="off" if obstacle else _usual_search(pipeline_traits, own_labels),
            keeps_posteriors=posteriors,
            sparse=inputs.is_sparse,
        )

    @property
    def search(self) -> str:
        """What is done about missed optima: "adopt", "check" or "off"."""
        # A study that a history hands on may name a search that its method cannot have.
        usual = self.study.search == "auto" or self.usual_search == "off"
        return self.usual_search if usual else self.study.search

    @property
    def has_likelihood(self) -> bool:
        """Whether it is a Gaussian mixture or latent classes, on dense values in one space."""
        recipe = self.recipe
        is_mixture = bool(recipe.traits.models and recipe.traits.models[0].family)
        is_dense = not self.sparse or bool(recipe.traits.compiled or recipe.traits.criterion)
        is_plain = set(recipe.fit_arguments) <= {ARGUMENT} and not recipe.traits.uses_umap
        return is_mixture and is_dense and is_plain

    @property
    def can_test_classes(self) -> bool:
        """The likelihood-ratio test simulates independent cases of equal weight."""
        groups = getattr(self.scheme, "groups", None)
        is_grouped = groups is not None and groups is not False
        return self.has_likelihood and not (self.recipe.fit_arguments or is_grouped)

    @property
    def starts(self) -> int:
        return self.study.starts if self.random else 1

    @property
    def reference_starts(self) -> int:
        return self.study.reference_starts if self.random else 1

    @property
    def refit_recipe(self) -> Recipe:
        return self.recipe.for_share(self.share)[0]

    @property
    def pipeline(self) -> Pipeline:
        """The recipe's steps, under the user's names if those line up with them."""
        names = [name for name, _ in named_steps(self.study.estimator)]
        if len(names) == len(self.recipe.steps):
            return Pipeline(list(zip(names, self.recipe.steps, strict=True)))
        return make_pipeline(*self.recipe.steps)

    def holding(self, choice: Choice | None) -> "Design":
        """The design with a model search replaced by what it chose."""
        if choice is None:
            return self
        components = choice.k if self.recipe.components else 0
        return replace(self, recipe=replace(self.recipe.holding(choice), components=components))

    @cached_property
    def identity(self) -> Description:
        """What must be the same for a store to be continued. Its size may grow."""
        return Description(
            {
                "steps": self.recipe.steps,
                "resampling": self.scheme,
                "seed": self.study.seed,
                "reference_starts": self.reference_starts,
                "vary": self.study.vary,
                "assignment": self.recipe.rule,
                "neighbours": self.study.neighbours if self.recipe.rule == "knn" else None,
                "reselect": bool(self.study.reselect),
                "posteriors": self.recipe.components > 0,
                **({"fit": self.recipe.fit_arguments} if self.recipe.fit_arguments else {}),
                **self.study._later_options(search=self.search),
            }
        )

    @cached_property
    def preparation(self) -> str:
        """Equal for designs whose samples come out of the preprocessing alike."""
        recipe = self.refit_recipe
        steps = Description(recipe.steps[:-1], spelt_out=True)
        dense = self.sparse and recipe.traits.compiled
        manner = (recipe.takes_missing, recipe.traits.on_graph, recipe.vary_preprocessing, dense)
        return fingerprint([steps.json, steps.code, *manner, recipe.columns, list(recipe.types)])

    def account(self, inputs: Inputs) -> Account:
        """What the store records of the design, for the verdict and the report."""
        table = inputs.table
        pipeline_traits = self.recipe.traits
        libraries = {"umap-learn": pipeline_traits.uses_umap, "igraph": pipeline_traits.on_graph}
        return Account(
            source=table.source if table.origin == "file" else None,
            id=table.id_column,
            features=[] if table.distances else list(table.features),
            distances=table.distances,
            unused_categories=[] if table.distances else table.unused_categories,
            scaled_embedding=pipeline_traits.standardises and inputs.chosen.embedding,
            chosen=inputs.chosen,
            left_out=table.left_out,
            missing=_missing(inputs),
            sparse=inputs.is_sparse,
            steps=[" ".join(repr(step).split()) for step in self.recipe.steps],
            resampling=self.scheme._words(),
            groups=_group_count(inputs),
            random=self.random,
            random_preprocessing=pipeline_traits.random_preprocessing,
            scaled=self.recipe.for_share(self.share)[1],
            criterion=pipeline_traits.criterion,
            warnings=self.warnings(inputs),
            cautions=[*data_cautions(pipeline_traits, inputs), *skew_caution(self.recipe, inputs)],
            rescales=pipeline_traits.rescales,
            family=pipeline_traits.family,
            libraries=[name for name, used in libraries.items() if used],
            searchable=self.usual_search != "off",
            discrete=discrete_names(inputs),
            kinds={
                n: "ordinal" if each.ordered else "nominal" for n, each in inputs.levels.items()
            },
            fit_arguments=[
                f"{name}={value!r}" if len(repr(value)) < 60 else name
                for name, value in (self.study.fit_arguments or {}).items()
            ],
            resampling_note=self.scheme._note,
        )

    def warnings(self, inputs: Inputs) -> list[str]:
        """What the user should hear before the fitting starts."""
        said = [*mistakes(inputs.table), *rare_levels(self.recipe.traits, inputs)]
        if inputs.warning is not None:
            said.append(inputs.warning)
        if self.scheme._repeats and self.recipe.traits.misled_by_repeats:
            said.append(
                "A bootstrap repeats rows, which this method takes for dense spots, so it will "
                "find clusters that are not there; use a subsample."
            )
        if self.scheme._repeats and self.study.reselect:
            said.append(
                "A bootstrap repeats rows, which makes larger models win more often than they "
                "would on new cases; a subsample does not have that bias."
            )
        if inputs.given is not None and inputs.given.missing:
            said.append(inputs.given.warning)
        if 0 < _group_count(inputs) < FEW_GROUPS:
            said.append(
                f"With {_group_count(inputs)} groups there are few different samples, and more "
                "resamples cannot make up for that."
            )
        strata = inputs.frame.strata
        if strata is not None:
            units = np.arange(len(strata)) if inputs.frame.groups is None else inputs.frame.groups
            of_unit = strata[np.unique(units, return_index=True)[1]]
            alone = int((np.bincount(of_unit) == 1).sum())
            if alone:
                said.append(
                    f"Strata with a single {'case' if inputs.frame.groups is None else 'group'} "
                    f"are the same in every sample, which hides their wobble: {alone:,}."
                )
        return said


def _usual_search(pipeline_traits: Traits, own_labels: bool) -> str:
    """Adopt a better solution for jostle's estimators, unless the user gave labels or a start."""
    ours = pipeline_traits.compiled or pipeline_traits.criterion or pipeline_traits.latent
    return "adopt" if ours and not (own_labels or pipeline_traits.own_start) else "check"


def _search_obstacle(recipe: Recipe, scheme: Resampling, inputs: Inputs) -> str | None:
    """Why there can be no search for better optima, or None if there can be one."""
    if not recipe.traits.models:
        return "only Gaussian mixtures, latent classes and k-means can be started from a solution"
    if recipe.traits.latent and (
        not recipe.traits.keeps_codes or getattr(scheme, "features", None)
    ):
        return "latent classes are searched only on the table's own features, all of them"
    if recipe.fit_arguments:
        return "it cannot allow for your arguments to fit"
    if recipe.vary_preprocessing:
        return "each start has other preprocessing, so their objectives cannot be compared"
    if inputs.is_sparse and not (recipe.traits.compiled or recipe.traits.criterion):
        return (
            "it needs dense values, which jostle's estimators get from a step such as TruncatedSVD"
        )
    if inputs.given is not None and recipe.traits.criterion:
        return "your own labels select no model to search"
    return None


def _types(inputs: Inputs) -> dict[str, Any]:
    """What turns the stored floats back into the user's columns."""
    table = inputs.table
    own = {n: table.content[n].as_given().dtype for n in table.features} if table.typed else {}
    others = {name: kind for name, kind in own.items() if kind != np.float64}
    return others | {name: each.values for name, each in inputs.levels.items()}


def _fit_arguments(study: Study, inputs: Inputs, steps: list[Estimator]) -> dict[str, Any]:
    """The arguments for `fit`, with each column's name replaced by its values.

    Cases that were dropped are cut from the arguments, and in place from the steps' parameters.
    """
    table = inputs.table
    whole = inputs.whole[ORIGINAL]
    arguments = dict(study.fit_arguments or {})
    if table.kept is not None:
        shape = (len(whole), len(table.features))
        arguments |= on_rows(arguments, table.kept, shape)
        for step in steps:
            parameters_on_rows(step, table.kept, shape)
    for name, value in arguments.items():
        if isinstance(value, str) and table.content.find(value):
            arguments[name] = np.array(inputs.cases.complete_column(value, name).tolist())
    if inputs.chosen.weights == "survey":
        arguments[ARGUMENT] = effective(arguments[ARGUMENT])
    return arguments


def _imputing(study: Study, by_name: bool) -> Study:
    """The study with a first step that fills in missing values with the sample's medians."""
    # A sample may draw no value of a feature, and later steps still expect its column.
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    if by_name:
        imputer.set_output(transform="pandas")
    steps = named_steps(study.estimator) or [("model", study.estimator)]
    return replace(study, estimator=Pipeline([("missing values", imputer), *steps]))


def _missing(inputs: Inputs) -> dict[str, Any] | None:
    """What was done about missing values, and how many each set has; None if no set has any."""
    sets = {}
    for name, table in inputs.whole.items():
        cases, features = table.missing
        if len(cases):
            counts = np.bincount(features)
            cells = {table.features[at]: int(counts[at]) for at in np.flatnonzero(counts)}
            sets[name] = {"cases": len(np.unique(cases)), "of": len(table), "cells": cells}
    return {"rule": inputs.missing or "pipeline", "sets": sets} if sets else None


def _group_count(inputs: Inputs) -> int:
    return 0 if inputs.frame.groups is None else int(inputs.frame.groups.max()) + 1


def check_model(model: Estimator, values: Values) -> None:
    """Refuse what would make every fit fail."""
    model_traits = traits([model])
    if model_traits.compiled and not any(map(np.ndim, model.get_params().values())):
        check_parameters(model, values.shape[1])
    check_cluster_count(max(model_traits.sizes, default=0), "The model that you ask for")
    wanted = min(model_traits.sizes, default=None)
    # The first rows nearly always settle it, and sorting a large table is slow.
    if wanted is None or distinct_cases(values[: 20 * wanted + 100]) >= wanted:
        return
    distinct = distinct_cases(values)
    if distinct < wanted:
        raise InputError(
            f"K = {wanted:,} is more than the {distinct:,} distinct cases in the table; "
            "ask for fewer clusters."
        )
