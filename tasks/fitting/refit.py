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
from jostle.tasks.fitting.arguments import is_per_case, on_rows, parameters_on_rows, taken_by
from jostle.tasks.fitting.assignment import Assigner
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import CaseError, Space, on_features, preprocess
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.traits import Traits
from jostle.tasks.sampling.resampling import Sample

MESSAGE_LENGTH = 500


@dataclass(frozen=True)
class Selection:
    """What a model search chose, and its (K, family) table."""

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
    parameters: str = ""  # Of jostle's own engines.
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
            space = preprocess(
                recipe, sample, sets, number, batch[0] if recipe.vary_preprocessing else 0
            )
            fits += _fit_models(recipe, space, [recipe.model_seed(number, r) for r in batch])
        except Exception as error:
            fits += [failure(error)] * len(batch)
    return fits


def failure(error: Exception) -> Fit:
    raise_if_accident(error)
    if isinstance(error, CaseError):
        return Fit(status.FAILED, message=f"ValueError: {error}", blamed=tuple(error.rows.tolist()))
    message = f"{type(error).__name__}: {error}"[:MESSAGE_LENGTH]
    refused = isinstance(error, InvalidParameterError | InputError)
    return Fit(status.FAILED, message=message.encode(errors="replace").decode(), refused=refused)


def fit_failure(what: str, message: str, refused: bool) -> InputError:
    """The error for fits that stop a run. A parameter that the estimator refuses is bad input."""
    error = (InputError if refused else FitError)(f"{what} {message.rstrip('.')}.")
    error._of_fit = message
    return error


def assigner(recipe: Recipe, space: Space) -> Assigner | None:
    if recipe.rule == "predict":
        return None
    parts = ("metric", "metric_params", "p", "categorical")
    measure = [getattr(recipe.model, name, None) for name in parts]
    key = repr([recipe.rule, recipe.neighbours, recipe.traits.own_metric, *measure])
    if measure[1] or key not in space.memo:  # Arrays among its parameters have no sure repr.
        space.memo[key] = Assigner(replace(space, memo={}), recipe.rule, recipe)  # No cycle.
    return space.memo[key]  # type: ignore[no-any-return]


def _fit_models(recipe: Recipe, space: Space, seeds: Sequence[int]) -> list[Fit]:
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
    """All starts in one call to the compiled engine."""
    weights, asked = space.weights.astype(np.float64), recipe.traits.sizes[0]
    sets = space.sets if space.sets[0] is space.training else [*space.sets, space.training]
    starts = fit_starts(model, space.training, weights, seeds, sets, recipe.components > 0)
    seen = starts.labels[0 if sets is space.sets else -1].compress(space.weights > 0, axis=1)
    states = starts.objective, starts.n_iter, starts.converged, starts.degenerate
    kept = snapshots.as_texts([np.array(states).T, *starts.snapshots], len(weights))
    own_sets, shares = (
        starts.labels[: len(space.sets)],
        (starts.posteriors or [])[: len(space.sets)],
    )
    fits = []
    for r, (objective, n_iter, *marks) in enumerate(
        zip(*(s.tolist() for s in states), strict=True)
    ):
        if message := starts.messages[r]:
            fits.append(Fit(status.FAILED, message=message))
            continue
        labels, posteriors = [each[r] for each in own_sets], [each[r] for each in shares]
        word, why = _verdict(
            marks[0], marks[1], int(np.count_nonzero(np.bincount(seen[r]))) < asked
        )
        labels = assign(labels[0][space.drawn]) if assign else labels
        fits.append(Fit(word, objective, n_iter, why, labels, posteriors, parameters=kept[r]))
    return fits


def fit_one(
    model: Estimator, recipe: Recipe, space: Space, assign: Assigner | None, parameters: str = ""
) -> Fit:
    """One start of any estimator, by scikit-learn's protocol, or from its stored `parameters`."""
    rows = np.flatnonzero(space.weights)
    weighted = space.weights.max() > 1 and recipe.traits.takes_weights
    rows = rows if weighted else np.repeat(rows, space.weights[rows])
    options = {**recipe.fit_arguments, **on_rows(recipe.fit_arguments, rows, space.table)}
    if weighted:
        options["sample_weight"] = space.weights[rows] * options.get("sample_weight", 1.0)
    model = parameters_on_rows(model, rows, space.table)
    points = _points(model, recipe, space, rows)
    _check_metric(model, points, rows)
    if parameters:
        head, *arrays = snapshots.from_text(parameters)
        state = Fits(head[:1], head[1:2].astype(int), head[2:3] > 0, head[3:] > 0, tuple(arrays))
        model._restore(state, points, **options)
    if assign is None:
        if not parameters:
            model.fit(points, **options)
        again = {
            k: v for k, v in recipe.fit_arguments.items() if not is_per_case(k, v, space.table)
        }
        answers = [
            _predict(model, space.seen_from(each, rows), recipe, again) for each in space.sets
        ]
        labels, posteriors = [a[0] for a in answers], [a[1] for a in answers if a[1] is not None]
        shared = space.sets[0] is space.training
        seen = labels[0][rows] if shared else _predict(model, points, recipe, again)[0]
    else:
        own = model.predict(points) if parameters else _fitted_labels(model, points, options)
        seen = _checked(own, len(rows))
        labels, posteriors = assign(seen[np.searchsorted(rows, space.drawn)]), []
    n_iter = int(np.max(getattr(model, "n_iter_", 0) or 0))
    clusters = len(np.unique(seen[seen != NOISE]))
    selection = _selection(model) if recipe.traits.criterion else None
    asked = selection.k if selection else max(recipe.traits.sizes, default=0)
    short = recipe.traits.keeps_size and clusters < asked
    word, why = _verdict(_converged(model, n_iter), _collapsed(model, recipe.traits), short)
    kept = _snapshot(model, len(space.weights)) if recipe.traits.keeps_parameters else ""
    return Fit(word, _objective(model, selection), n_iter, why, labels, posteriors, selection, kept)


def _snapshot(model: Estimator, cases: int) -> str:
    own: Any = getattr(model, "best_estimator_", model)
    state = _objective(own, None), own.n_iter_, own.converged_, getattr(own, "degenerate_", False)
    return snapshots.as_text([state, *own._snapshot()], cases)


def _points(model: Estimator, recipe: Recipe, space: Space, rows: Ints) -> Values:
    """The rows to fit. jostle's estimators leave them as they are, and share work on them."""

    def take() -> Values:
        return space.seen_from(space.training[rows], rows)

    if not recipe.traits.shares_work:
        return take()
    if (key := rows.tobytes()) not in space.memo:
        within = None if space.whole is None else (space.whole, rows)
        space.memo[key] = {"points": take(), "rows": within}
    model._memo = space.memo[key]
    return space.memo[key]["points"]


def _check_metric(model: Estimator, points: Values, rows: Ints) -> None:
    """Libraries only say that some distance is not finite."""
    correlates = str(getattr(model, "metric", "")) in ("correlation", "pearson", "spearman")
    if correlates and is_dense(points) and (flat := np.ptp(points, axis=1) == 0).any():
        raise CaseError("a case whose features are all equal has no correlation", rows[flat])


def _fitted_labels(model: Estimator, points: Values, options: dict[str, Any]) -> Any:
    if hasattr(model, "fit_predict"):
        return model.fit_predict(points, **options)
    model.fit(points, **options)
    return model.labels_ if hasattr(model, "labels_") else model.predict(points)


def _checked(answer: Any, cases: int) -> Labels:
    """An estimator's labels as int32, with every negative one as noise."""
    labels = np.asarray(answer)
    if labels.shape != (cases,):
        raise ValueError(f"the estimator gave labels of shape {labels.shape} for {cases} cases")
    whole = labels.dtype.kind in "biu" or (labels.dtype.kind == "f" and (labels % 1 == 0).all())
    if not whole or labels.max() > np.iinfo(np.int32).max:
        raise ValueError("the estimator gave labels that are not whole numbers below 2**31")
    return np.maximum(labels.astype(np.int64), NOISE).astype(np.int32)


def _predict(
    model: Estimator, points: Values, recipe: Recipe, arguments: dict[str, Any]
) -> tuple[Labels, Array | None]:
    """Labels, and posteriors padded to the recipe's width if there are to be any."""
    cases, components = points.shape[0], recipe.components
    predict = partial(model.predict, points, **taken_by(model.predict, arguments))
    if not components:
        return _checked(predict(), cases), None
    given = model.predict_proba(points, **taken_by(model.predict_proba, arguments))
    if not np.isfinite(given).all():
        raise ValueError("the estimator gave posteriors that are not finite")
    padded = np.zeros((cases, components), dtype=np.float32)
    padded[:, : given.shape[1]] = given
    known = recipe.traits.predicts_likeliest  # Which saves a pass over the cases.
    return _checked(given.argmax(axis=1) if known else predict(), cases), padded


def _objective(model: Estimator, selection: Selection | None) -> float:
    """The training objective, higher is better, or NaN if the estimator has none."""
    if selection is not None:
        value = -model.criterion_  # Likelihoods of different models cannot be compared.
    elif hasattr(model, "lower_bound_"):
        value = model.lower_bound_
    elif hasattr(model, "modularity_"):
        value = model.modularity_
    elif hasattr(model, "inertia_"):
        value = -model.inertia_
    else:
        return np.nan
    if not np.isfinite(value):
        raise ValueError("the estimator's objective is not finite")
    return float(value)


def _converged(model: Estimator, n_iter: int) -> bool:
    """Read from attributes, since warnings cannot be traced to a fit across threads."""
    limit = getattr(model, "max_iter", None)
    return bool(getattr(model, "converged_", not limit or n_iter < limit))


def _collapsed(model: Estimator, traits: Traits) -> bool:
    if not traits.bare_covariances:
        return bool(getattr(model, "degenerate_", False))
    spread = model.covariances_
    if model.covariance_type in ("full", "tied"):
        spread = np.linalg.eigvalsh(spread)
    # In some direction, the data add next to nothing to the regularisation.
    return bool(spread.min() <= 1.001 * model.reg_covar)


def _selection(model: Estimator) -> Selection:
    k, family = model.best_params_["n_components"], model.best_params_.get("covariance_type")
    return Selection(k, family or status.LATENT, model.criteria_, model.degenerate_candidates_)


def _verdict(converged: bool, collapsed: bool, too_few: bool) -> tuple[str, str]:
    """The status of a fit that has labels, and why."""
    if too_few:
        return status.DEGENERATE, "fewer clusters came out than were asked for"
    if collapsed:
        return status.DEGENERATE, status.COLLAPSED
    if not converged:
        return status.UNCONVERGED, "stopped at the iteration limit"
    return status.OK, ""
