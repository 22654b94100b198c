"""What a study comes to for its estimator and its table: the defaults, settled."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from jostle.errors import InputError
from jostle.pipeline.study.awkward import data_cautions, distinct_cases
from jostle.pipeline.study.columns import check_cluster_count
from jostle.pipeline.study.inputs import Inputs
from jostle.pipeline.study.study import Study
from jostle.storage.store.cube import ORIGINAL
from jostle.storage.store.provenance import describe
from jostle.tasks.arrays import Values
from jostle.tasks.engines.batch import check_parameters
from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.selection import MixtureSearch
from jostle.tasks.fitting import estimators
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.sampling.resampling import Bootstrap, Resampling, Subsample

FEW_GROUPS = 10


def scheme_of(study: Study) -> Resampling:
    """The study's resampling, or the default that suits its estimator."""
    if study.resampling is not None:
        return study.resampling
    dense = estimators.is_density_method(estimators.steps_of(study.estimator))
    return Subsample(0.8) if dense else Bootstrap()


@dataclass(frozen=True)
class Design:
    """`recipe` is for all cases, as in the reference fit; `refit_recipe` is for samples."""

    study: Study
    scheme: Resampling
    recipe: Recipe
    random: bool
    """Whether anything changes between starts."""
    share: float
    """What parameters that count cases are multiplied by."""

    @classmethod
    def of(cls, study: Study, inputs: Inputs, posteriors: bool) -> "Design":
        table, parts = inputs.table, estimators.parts_of(estimators.steps_of(study.estimator))
        by_name = table.origin == "frame" or any(isinstance(p, ColumnTransformer) for p in parts)
        if inputs.missing == "impute":
            study = _imputing(study, by_name and not inputs.is_sparse)
        steps, scheme = estimators.steps_of(clone(study.estimator)), scheme_of(study)
        model = steps[-1]
        check_model(model, inputs.values[ORIGINAL])
        rule: str = study.assignment
        if rule == "auto":
            rule = "predict" if hasattr(model, "predict") else "nearest"
        soft = posteriors and rule == "predict" and hasattr(model, "predict_proba")
        vary = study.vary == "pipeline" and any(map(estimators.seed_parameters, steps[:-1]))
        recipe = Recipe(
            steps,
            study.seed,
            vary_preprocessing=vary,
            rule=rule,
            neighbours=study.neighbours,
            components=(estimators.most_clusters(model) or 0) if soft else 0,
            columns=table.features if by_name else None,
        )
        share = 1.0
        if isinstance(scheme, Subsample) and scheme.scale_counts:
            common = 0.0 if inputs.frame.common is None else float(inputs.frame.common.mean())
            share = common + (1 - common) * scheme.fraction
        if isinstance(model, MixtureSearch) and inputs.given is not None and not study.reselect:
            raise InputError(
                "With your own reference labels there is no reference fit to select a model; "
                "give one K with -k, or select in every sample with --reselect (reselect=True)."
            )
        return cls(study, scheme, recipe, vary or estimators.is_random(model), share)

    @property
    def starts(self) -> int:
        return self.study.starts if self.random else 1

    @property
    def reference_starts(self) -> int:
        return self.study.reference_starts if self.random else 1

    @property
    def refit_recipe(self) -> Recipe:
        steps, _ = estimators.scale_case_counts(self.recipe.steps, self.share)
        return replace(self.recipe, steps=steps)

    def holding(self, choice: dict[str, Any] | None) -> "Design":
        """The design with a model search replaced by what it chose."""
        search = self.recipe.model
        if choice is None:
            return self
        shared = {key: getattr(search, key) for key in ("tol", "reg_covar", "max_iter", "n_init")}
        model = GaussianMixture(choice["k"], covariance_type=choice["family"], **shared)
        components = choice["k"] if self.recipe.components else 0
        steps = [*self.recipe.steps[:-1], model]
        return replace(self, recipe=replace(self.recipe, steps=steps, components=components))

    def identity(self) -> dict[str, Any]:
        """What must be the same for a store to be continued. Its size may grow."""
        return {
            "steps": describe(self.recipe.steps),
            "resampling": describe(self.scheme),
            "seed": self.study.seed,
            "reference_starts": self.reference_starts,
            "vary": self.study.vary,
            "assignment": self.recipe.rule,
            "neighbours": self.study.neighbours if self.recipe.rule == "knn" else None,
            "reselect": bool(self.study.reselect),
            "posteriors": self.recipe.components > 0,
        }

    def account(self, inputs: Inputs) -> dict[str, Any]:
        """The facts from which the account of what ran is written."""
        table, steps, model = inputs.table, self.recipe.steps, self.recipe.model
        return {
            "source": table.source if table.origin == "file" else None,
            "id": table.id_column,
            "features": list(table.features),
            "left_out": table.left_out,
            "missing": _missing(inputs),
            "sparse": inputs.is_sparse,
            "steps": [" ".join(repr(step).split()) for step in steps],
            "resampling": self.scheme._words(),
            "groups": _group_count(inputs),
            "random": self.random,
            "random_preprocessing": any(map(estimators.seed_parameters, steps[:-1])),
            "scaled": estimators.scale_case_counts(steps, self.share)[1],
            "criterion": model.criterion if isinstance(model, MixtureSearch) else None,
            "warnings": self.warnings(inputs),
            "cautions": data_cautions(steps, inputs),
        }

    def warnings(self, inputs: Inputs) -> list[str]:
        """What the user should hear before the fitting starts."""
        found = []
        repeats = isinstance(self.scheme, Bootstrap) and self.scheme.repeats
        if repeats and estimators.is_density_method(self.recipe.steps):
            found.append(
                "A bootstrap repeats rows, which this method takes for dense spots, so it will "
                "find clusters that are not there; use a subsample."
            )
        if repeats and self.study.reselect:
            found.append(
                "A bootstrap repeats rows, which makes larger models win more often than they "
                "would on new cases; a subsample does not have that bias."
            )
        if inputs.given is not None and inputs.given.missing:
            found.append(inputs.given.warning)
        if 0 < _group_count(inputs) < FEW_GROUPS:
            found.append(
                f"With {_group_count(inputs)} groups there are few different samples, and more "
                "resamples cannot make up for that."
            )
        if (strata := inputs.frame.strata) is not None:
            units = np.arange(len(strata)) if inputs.frame.groups is None else inputs.frame.groups
            of_unit = strata[np.unique(units, return_index=True)[1]]
            if alone := int((np.bincount(of_unit) == 1).sum()):
                found.append(
                    f"Strata with a single {'case' if inputs.frame.groups is None else 'group'} "
                    f"are the same in every sample, which hides their wobble: {alone:,}."
                )
        return found


def _imputing(study: Study, by_name: bool) -> Study:
    """The study with a first step that fills each gap with its feature's median in the sample."""
    # A sample may draw no value of a feature, and later steps still expect its column.
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    if by_name:
        imputer.set_output(transform="pandas")
    own = getattr(study.estimator, "steps", [("model", study.estimator)])
    return replace(study, estimator=Pipeline([("missing values", imputer), *own]))


def _missing(inputs: Inputs) -> dict[str, Any] | None:
    """What was done about missing values, and how many each set has; None if no set has any."""
    sets = {}
    for name, table in inputs.whole.items():
        cases, features = table._missing
        if len(cases):
            counts = np.bincount(features)
            cells = {table.features[at]: int(counts[at]) for at in np.flatnonzero(counts)}
            sets[name] = {"cases": len(np.unique(cases)), "of": len(table), "cells": cells}
    return {"rule": inputs.missing or "pipeline", "sets": sets} if sets else None


def _group_count(inputs: Inputs) -> int:
    return 0 if inputs.frame.groups is None else int(inputs.frame.groups.max()) + 1


def check_model(model: Estimator, values: Values) -> None:
    """Refuse what would make every fit fail."""
    if isinstance(model, GaussianMixture | KMeans) and not any(
        map(np.ndim, model.get_params().values())
    ):
        check_parameters(model, values.shape[1])
    check_cluster_count(estimators.most_clusters(model) or 0, "The model that you ask for")
    wanted = (
        min(model._candidates()[0])
        if isinstance(model, MixtureSearch)
        else estimators.most_clusters(model)
    )
    # The first rows nearly always settle it, and sorting a large table is slow.
    if wanted is None or distinct_cases(values[: 20 * wanted + 100]) >= wanted:
        return
    if (distinct := distinct_cases(values)) < wanted:
        raise InputError(
            f"K = {wanted:,} is more than the {distinct:,} distinct cases in the table; "
            "ask for fewer clusters."
        )
