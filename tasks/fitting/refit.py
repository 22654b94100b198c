"""Fit the starts of one sample. An error is a failed fit, unless it is the machine's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils._param_validation import InvalidParameterError

from jostle.errors import FitError, InputError, raise_if_accident
from jostle.tasks import status
from jostle.tasks.arrays import NOISE, Array, Floats, Ints, Labels, Mask, Values, is_dense
from jostle.tasks.engines import snapshots
from jostle.tasks.engines.batch import fit_starts
from jostle.tasks.engines.fits import Fits
from jostle.tasks.fitting.arguments import is_per_case, on_rows, parameters_on_rows
from jostle.tasks.fitting.assignment import Assigner
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import CaseError, Space, on_features, preprocess
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.traits.fitted import (
    has_collapsed,
    has_converged,
    iterations_of,
    keeps_labels,
    objective_of,
    says_degenerate,
    selected_model,
)
from jostle.tasks.fitting.traits.steps import (
    can_fit_predict,
    distance_parameters,
    stated_metric,
    taken_by,
)
from jostle.tasks.sampling.resampling import Sample

MESSAGE_LENGTH = 500


@dataclass(frozen=True)
class Selection:
    """What a model selection chose. `criteria` and `degenerate` are (K, family) tables."""

    k: int
    family: str
    criteria: Floats
    degenerate: Mask


@dataclass(frozen=True)
class Fit:
    """One start. `labels` and `posteriors` have an entry for each evaluation set, or none."""

    status: str
    objective: float = np.nan
    n_iter: int = 0
    message: str = ""
    labels: list[Labels] = field(default_factory=list)
    posteriors: list[Array] = field(default_factory=list)
    selection: Selection | None = None
    parameters: str = ""  # The fitted parameters as text, if the model is one of jostle's own.
    refused: bool = False  # Whether it failed because the estimator refuses its parameters.
    blamed: tuple[int, ...] = ()  # The rows of the sample that made it fail, if that is known.


Fitter = Callable[[Recipe, Sample, Sequence[Values], int, Sequence[int]], list[Fit]]
"""`fit_sample`, or something that gives the same fits."""


def fit_sample(
    recipe: Recipe, sample: Sample, sets: Sequence[Values], number: int, starts: Sequence[int]
) -> list[Fit]:
    """Fit some starts of sample `number`, and label `sets`, of which the table is the first."""
    recipe, sample, sets = on_features(recipe, sample, sets)
    batches = [[start] for start in starts] if recipe.vary_preprocessing else [starts]
    fits = []
    for batch in batches:
        try:
            preprocessing_start = batch[0] if recipe.vary_preprocessing else 0
            space = preprocess(recipe, sample, sets, number, preprocessing_start)
            seeds = [recipe.model_seed(number, start) for start in batch]
            fits += _fit_models(recipe, space, seeds)
        except Exception as error:
            fits += [failure(error)] * len(batch)
    return fits


def failure(error: Exception) -> Fit:
    """The failed fit that an error stands for. A fault of the machine is raised instead."""
    raise_if_accident(error)
    if isinstance(error, CaseError):
        return Fit(status.FAILED, message=f"ValueError: {error}", blamed=tuple(error.rows.tolist()))
    message = f"{type(error).__name__}: {error}"[:MESSAGE_LENGTH]
    refused = isinstance(error, InvalidParameterError | InputError)
    # A message may hold characters that UTF-8, and so the store, cannot.
    message = message.encode(errors="replace").decode()
    return Fit(status.FAILED, message=message, refused=refused)


def fit_failure(what: str, message: str, refused: bool) -> InputError:
    """The error for fits that stop a run. A parameter that the estimator refuses is bad input."""
    kind = InputError if refused else FitError
    return kind(f"{what} {message.rstrip('.')}.")


def assigner(recipe: Recipe, space: Space) -> Assigner | None:
    """What labels the undrawn cases, or None if the model's `predict` does.

    Models that measure distances alike share one, and with it the search for neighbours.
    """
    if recipe.rule == "predict":
        return None
    distance = distance_parameters(recipe.model)
    key = repr([recipe.rule, recipe.neighbours, recipe.traits.own_metric, *distance.values()])
    # metric_params may hold arrays, whose repr is cut short and so cannot tell them apart.
    if distance["metric_params"] or key not in space.memo:
        # The assigner's space has an empty memo, or the two would keep each other in memory.
        space.memo[key] = Assigner(replace(space, memo={}), recipe.rule, recipe)
    return space.memo[key]  # type: ignore[no-any-return]


def _fit_models(recipe: Recipe, space: Space, seeds: Sequence[int]) -> list[Fit]:
    """One fit of the model for each seed, on a sample that is already preprocessed."""
    assign = assigner(recipe, space)
    if recipe.batched:
        return fit_batch(recipe.model, recipe, space, seeds, assign)
    fits = []
    for seed in seeds:
        try:
            fits.append(fit_one(recipe.fresh_model(seed), recipe, space, assign))
        except Exception as error:
            fits.append(failure(error))
    return fits


def fit_batch(
    model: Estimator, recipe: Recipe, space: Space, seeds: Sequence[int], assign: Assigner | None
) -> list[Fit]:
    """Fit all starts in one call to the compiled engine."""
    weights = space.weights.astype(np.float64)
    # A fit's clusters are counted on the rows that it was fitted on, so those need labels too.
    table_is_training = space.sets[0] is space.training
    sets = space.sets if table_is_training else [*space.sets, space.training]
    starts = fit_starts(model, space.training, weights, seeds, sets, recipe.components > 0)
    training_labels = starts.labels[0 if table_is_training else -1]
    seen = training_labels.compress(space.weights > 0, axis=1)
    set_labels = starts.labels[: len(space.sets)]
    set_posteriors = (starts.posteriors or [])[: len(space.sets)]

    states = (starts.objective, starts.n_iter, starts.converged, starts.degenerate)
    stored = snapshots.as_texts([np.array(states).T, *starts.snapshots], len(weights))
    by_start = zip(*(each.tolist() for each in states), strict=True)
    asked = recipe.traits.sizes[0]
    fits = []
    for at, (objective, n_iter, converged, collapsed) in enumerate(by_start):
        if starts.messages[at]:
            fits.append(Fit(status.FAILED, message=starts.messages[at]))
            continue
        labels = [each[at] for each in set_labels]
        posteriors = [each[at] for each in set_posteriors]
        clusters = int(np.count_nonzero(np.bincount(seen[at])))
        outcome, why = _status_of(converged, collapsed, too_few=clusters < asked)
        if assign:
            labels = assign(labels[0][space.drawn])
        fits.append(Fit(outcome, objective, n_iter, why, labels, posteriors, parameters=stored[at]))
    return fits


def fit_one(
    model: Estimator, recipe: Recipe, space: Space, assign: Assigner | None, parameters: str = ""
) -> Fit:
    """Fit one start of any estimator by scikit-learn's protocol, and label every set.

    Given the stored `parameters` of an earlier fit, the model is restored and not fitted.
    """
    rows, arguments = _rows_and_arguments(recipe, space)
    model = parameters_on_rows(model, rows, space.table)
    points = _points(model, recipe, space, rows)
    _check_metric(model, points, rows)
    if parameters:
        model._restore(_stored_fit(parameters), points, **arguments)

    # `seen` holds the labels of the rows that the model was fitted on.
    if assign is None:
        if not parameters:
            model.fit(points, **arguments)
        seen, labels, posteriors = _predict_sets(model, recipe, space, points, rows)
    else:
        answer = model.predict(points) if parameters else _fitted_labels(model, points, arguments)
        seen = _checked(answer, len(rows))
        labels = assign(seen[np.searchsorted(rows, space.drawn)])
        posteriors = []

    n_iter = iterations_of(model)
    clusters = len(np.unique(seen[seen != NOISE]))
    selection = _selection(model) if recipe.traits.criterion else None
    asked = selection.k if selection else max(recipe.traits.sizes, default=0)
    too_few = recipe.traits.keeps_size and clusters < asked
    converged = has_converged(model, n_iter)
    outcome, why = _status_of(converged, has_collapsed(model, recipe.traits), too_few)
    stored = _snapshot(model, len(space.weights)) if recipe.traits.keeps_parameters else ""
    objective = _objective(model, selection)
    return Fit(outcome, objective, n_iter, why, labels, posteriors, selection, stored)


def _rows_and_arguments(recipe: Recipe, space: Space) -> tuple[Ints, dict[str, Any]]:
    """The rows to fit, and the arguments of `fit` for them.

    A case that was drawn several times gets a weight if the model takes weights, and otherwise
    its row is repeated.
    """
    rows = np.flatnonzero(space.weights)
    weighted = space.weights.max() > 1 and recipe.traits.takes_weights
    if not weighted:
        rows = np.repeat(rows, space.weights[rows])
    arguments = {**recipe.fit_arguments, **on_rows(recipe.fit_arguments, rows, space.table)}
    if weighted:
        arguments["sample_weight"] = space.weights[rows] * arguments.get("sample_weight", 1.0)
    return rows, arguments


def _snapshot(model: Estimator, cases: int) -> str:
    """A fit of one of jostle's own models as text: how it ended, and then its parameters."""
    model = selected_model(model)
    state = (_objective(model, None), model.n_iter_, model.converged_, says_degenerate(model))
    return snapshots.as_text([state, *model._snapshot()], cases)


def _stored_fit(text: str) -> Fits:
    """The fit that `_snapshot` or `fit_batch` wrote as text."""
    state, *arrays = snapshots.from_text(text)
    return Fits(
        objective=state[:1],
        n_iter=state[1:2].astype(int),
        converged=state[2:3] > 0,
        degenerate=state[3:] > 0,
        parameters=tuple(arrays),
    )


def _points(model: Estimator, recipe: Recipe, space: Space, rows: Ints) -> Values:
    """The points to fit. A model that shares work is also given the memo of fits to these rows."""

    def take() -> Values:
        return space.seen_from(space.training[rows], rows)

    if not recipe.traits.shares_work:
        return take()  # A copy for each fit, since other libraries' estimators may overwrite it.
    key = rows.tobytes()
    if key not in space.memo:
        within = None if space.whole is None else (space.whole, rows)
        space.memo[key] = {"points": take(), "rows": within}
    model._memo = space.memo[key]
    return space.memo[key]["points"]


def _check_metric(model: Estimator, points: Values, rows: Ints) -> None:
    """Name the cases that have no correlation. Libraries only say that a distance is not finite."""
    correlates = str(stated_metric(model)) in ("correlation", "pearson", "spearman")
    if not (correlates and is_dense(points)):
        return
    flat = np.ptp(points, axis=1) == 0
    if flat.any():
        raise CaseError("a case whose features are all equal has no correlation", rows[flat])


def _fitted_labels(model: Estimator, points: Values, arguments: dict[str, Any]) -> Any:
    """Fit the model, and return its labels for the same points in whichever way it gives them."""
    if can_fit_predict(model):
        return model.fit_predict(points, **arguments)
    model.fit(points, **arguments)
    return model.labels_ if keeps_labels(model) else model.predict(points)


def _checked(answer: Any, cases: int) -> Labels:
    """An estimator's labels as int32, with every negative one as noise."""
    labels = np.asarray(answer)
    if labels.shape != (cases,):
        raise ValueError(f"the estimator gave labels of shape {labels.shape} for {cases} cases")
    whole = labels.dtype.kind in "biu" or (labels.dtype.kind == "f" and (labels % 1 == 0).all())
    if not whole or labels.max() > np.iinfo(np.int32).max:
        raise ValueError("the estimator gave labels that are not whole numbers below 2**31")
    return np.maximum(labels.astype(np.int64), NOISE).astype(np.int32)


def _predict_sets(
    model: Estimator, recipe: Recipe, space: Space, points: Values, rows: Ints
) -> tuple[Labels, list[Labels], list[Array]]:
    """A fitted model's labels for its own `points`, and each set's labels and any posteriors."""
    # Some estimators must be told again in `predict` what they were told in `fit`.
    arguments = {
        name: value
        for name, value in recipe.fit_arguments.items()
        if not is_per_case(name, value, space.table)
    }
    labels = []
    posteriors = []
    for cases in space.sets:
        predicted, probabilities = _predict(model, space.seen_from(cases, rows), recipe, arguments)
        labels.append(predicted)
        if probabilities is not None:
            posteriors.append(probabilities)
    if space.sets[0] is space.training:
        seen = labels[0][rows]
    else:
        seen, _ = _predict(model, points, recipe, arguments)
    return seen, labels, posteriors


def _predict(
    model: Estimator, points: Values, recipe: Recipe, arguments: dict[str, Any]
) -> tuple[Labels, Array | None]:
    """Labels, and posteriors padded to the recipe's width if there are to be any."""
    cases = points.shape[0]
    predict = partial(model.predict, points, **taken_by(model.predict, arguments))
    if not recipe.components:
        return _checked(predict(), cases), None
    given = model.predict_proba(points, **taken_by(model.predict_proba, arguments))
    if not np.isfinite(given).all():
        raise ValueError("the estimator gave posteriors that are not finite")
    padded = np.zeros((cases, recipe.components), dtype=np.float32)
    padded[:, : given.shape[1]] = given
    # Labels that follow from the posteriors need no second pass over the cases.
    labels = given.argmax(axis=1) if recipe.traits.predicts_likeliest else predict()
    return _checked(labels, cases), padded


def _objective(model: Estimator, selection: Selection | None) -> float:
    """The training objective, higher is better, or NaN if the estimator has none."""
    # Likelihoods of different models cannot be compared, so a selection goes by its criterion.
    value = objective_of(model) if selection is None else float(-model.criterion_)
    if value is None:
        return np.nan
    if not np.isfinite(value):
        raise ValueError("the estimator's objective is not finite")
    return value


def _selection(model: Estimator) -> Selection:
    """What a fitted `MixtureSearch` or `LatentClass` chose."""
    k = model.best_params_["n_components"]
    family = model.best_params_.get("covariance_type") or status.LATENT
    return Selection(k, family, model.criteria_, model.degenerate_candidates_)


def _status_of(converged: bool, collapsed: bool, too_few: bool) -> tuple[str, str]:
    """The status of a fit that has labels, and why."""
    if too_few:
        return status.DEGENERATE, "fewer clusters came out than were asked for"
    if collapsed:
        return status.DEGENERATE, status.COLLAPSED
    if not converged:
        return status.UNCONVERGED, "stopped at the iteration limit"
    return status.OK, ""
