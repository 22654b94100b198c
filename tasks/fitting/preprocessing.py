"""Fit the preprocessing on one sample, and carry every case into its space."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from jostle.tasks.arrays import (
    Floats,
    Ints,
    Labels,
    Values,
    columns_of,
    is_dense,
    rows_of,
    stored_cells,
)
from jostle.tasks.fitting.arguments import parameters_on_rows
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.recipe import REFERENCE, Recipe
from jostle.tasks.fitting.scaling import centre_and_scale, standardised
from jostle.tasks.fitting.traits.steps import can_fit_transform, can_transform
from jostle.tasks.sampling.resampling import Sample

# UMAP's parallel kernels can abort the process if two threads enter them.
_UMAP_LOCK = threading.Lock()
_NOT_FINITE = "preprocessing gave values that are not finite"


@dataclass(frozen=True)
class Space:
    """One sample after preprocessing."""

    training: Values  # (case, coordinate). Rows of weight 0 are to be ignored.
    weights: Labels  # How many times each row of `training` counts in the fit.
    drawn: Ints  # The cases whose labels come from the fit itself, and not from a rule.
    sets: list[Values]  # Each evaluation set's (case, coordinate), with the input table first.
    table: tuple[int, int]  # The table's shape before preprocessing.
    pairwise: bool = False  # Whether the coordinates are the distances to each case of the table.
    whole: Floats | None = None  # The table, if its coordinates are the same in every sample.
    memo: dict[Any, Any] = field(default_factory=dict)  # For the work that fits share.

    def seen_from(self, points: Values, rows: Ints) -> Values:
        """The points as input for a model fitted on `rows`. Distances are cut to those rows."""
        return points.take(rows, axis=1) if self.pairwise else points


class CaseError(ValueError):
    """A fit is impossible because of a few rows, which `rows` lists if they are known."""

    def __init__(self, cause: str, rows: Ints) -> None:
        super().__init__(cause)
        self.rows = rows


def on_features(
    recipe: Recipe, sample: Sample, sets: Sequence[Values]
) -> tuple[Recipe, Sample, Sequence[Values]]:
    """The recipe, the sample and the sets, each cut to the features that the sample drew."""
    kept = sample.features
    if kept is None:
        return recipe, sample, sets
    narrow = [columns_of(each, kept) for each in sets]
    return recipe.on_features(kept), replace(sample, values=narrow[0]), narrow


def preprocess(
    recipe: Recipe, sample: Sample, sets: Sequence[Values], number: int, start: int
) -> Space:
    """Fit the steps on the rows of sample `number`, repeats included, and transform all others."""
    if sample.spaces is None:
        return _preprocess(recipe, sample, sets, number, start)
    # The settings of a sweep that have the same preprocessing share its result.
    if start not in sample.spaces:
        sample.spaces[start] = _preprocess(recipe, sample, sets, number, start)
    return sample.spaces[start]  # type: ignore[no-any-return]


def _preprocess(
    recipe: Recipe, sample: Sample, sets: Sequence[Values], number: int, start: int
) -> Space:
    if recipe.traits.only_standardises and not recipe.takes_missing:
        return _standardise(sample, sets)
    drawn = np.flatnonzero(sample.draws)
    table = sets[0].shape
    if len(recipe.steps) == 1 and (recipe.distances or _keeps_table(recipe, sample, sets)):
        whole = None if recipe.distances else sets[0]
        return Space(sets[0], sample.weights, drawn, list(sets), table, recipe.distances, whole)
    steps = recipe.fresh_preprocessing(number, start)
    with _UMAP_LOCK if recipe.traits.uses_umap else nullcontext():
        rows = np.repeat(np.arange(len(sample.weights)), sample.weights)
        steps = [parameters_on_rows(step, rows, table) for step in steps]
        if recipe.distances:
            sets = [each.take(rows, axis=1) for each in sets]
            sample = replace(sample, values=sets[0])
        fitted = _through(recipe, steps, "fit_transform", rows_of(sample.values, rows))
        # Each case takes the coordinates of its first copy among the repeated rows. A case of
        # weight 0 has no copy and gets those of another row, which the fit ignores.
        first_copy = np.minimum(np.cumsum(sample.weights) - sample.weights, len(rows) - 1)
        training = rows_of(fitted, first_copy)
        # Where the undrawn cases are those of weight 0, one array serves for the fit and the table.
        original = training if sample.weights is sample.draws else training.copy()
        undrawn = np.flatnonzero(sample.draws == 0)
        if len(undrawn):
            transformed = _through(recipe, steps, "transform", rows_of(sets[0], undrawn))
            original = _with_rows(original, undrawn, transformed)
        added = [_through(recipe, steps, "transform", values.copy()) for values in sets[1:]]
    return Space(training, sample.weights, drawn, [original, *added], table)


def _keeps_table(recipe: Recipe, sample: Sample, sets: Sequence[Values]) -> bool:
    """Whether a graph's neighbours can be found once for all samples."""
    fixed = recipe.traits.on_graph and sample.features is None and is_dense(sets[0])
    return fixed and sample.values is sets[0] and sample.weights.max() == 1


def straight_space(recipe: Recipe, values: Values) -> tuple[Values, bool]:
    """All cases, preprocessed up to the first step that warps the space, such as UMAP.

    Also returns whether another seed changes the result of the whole preprocessing.
    """
    straight = recipe.traits.straight_steps

    def space(start: int) -> Values:
        steps = recipe.fresh_preprocessing(REFERENCE, start)[:straight]
        return _through(recipe, steps, "fit_transform", values.copy())

    first = space(0)
    if not recipe.traits.random_preprocessing or straight < len(recipe.steps) - 1:
        return first, recipe.traits.random_preprocessing
    # Some steps have a random state that makes no difference, as PCA has with an exact solver.
    one = stored_cells(first)
    other = stored_cells(space(1))
    same = one.shape == other.shape and np.allclose(
        one, other, rtol=0, atol=1e-6 * np.nanstd(one), equal_nan=True
    )
    return first, not same


def fitted_steps(recipe: Recipe, values: Values, start: int) -> list[Estimator]:
    """The steps before the model, fitted on all cases as they are for the reference."""
    steps = recipe.fresh_preprocessing(REFERENCE, start)
    if steps:
        _through(recipe, steps, "fit_transform", values.copy())
    return steps


def _standardise(sample: Sample, sets: Sequence[Floats]) -> Space:
    """The space that a lone `StandardScaler` gives, by the faster kernels of `scaling`."""
    centre, scale = centre_and_scale(sample.values, sample.weights)
    training = standardised(sample.values, centre, scale)
    added = [standardised(each, centre, scale) for each in sets[1:]]
    original = training
    if sample.weights is not sample.draws:
        original = standardised(sets[0], centre, scale)
    for values in (scale, training, *added):
        _check_finite(values)
    drawn = np.flatnonzero(sample.draws)
    return Space(training, sample.weights, drawn, [original, *added], sets[0].shape)


def _with_rows(values: Values, rows: Ints, new: Values) -> Values:
    """`values` with some rows replaced: in place, if it is an array."""
    if is_dense(values):
        values[rows] = new
        return values
    order = np.arange(values.shape[0])
    order[rows] = len(order) + np.arange(len(rows))
    return sparse.csr_matrix(sparse.vstack([values, new]))[order]


def first_input(recipe: Recipe, values: Values) -> Any:
    """The values as the first step of the preprocessing is given them."""
    if recipe.columns is None or len(recipe.steps) == 1 or not is_dense(values):
        return values
    return as_frame(values, recipe.columns, recipe.types)


def as_frame(values: Floats, columns: Sequence[str], types: Mapping[str, Any]) -> pd.DataFrame:
    """The floats as a frame, with the columns in `types` turned back into the user's types."""
    frame = pd.DataFrame(values, columns=list(columns), copy=False)
    for name, kind in types.items():
        frame[name] = _typed(frame[name].to_numpy(), kind)
    return frame


def _typed(cells: Floats, kind: Any) -> Any:
    """One column in the user's type. `kind` is a dtype, or the values for which codes stand."""
    if isinstance(kind, pd.Series):
        levels = kind.to_numpy() if isinstance(kind.dtype, np.dtype) else kind.array
        codes = np.nan_to_num(cells, nan=-1).astype(np.intp)
        taken = pd.api.extensions.take(levels, codes, allow_fill=True)
        return pd.Series(taken, dtype=taken.dtype)
    # Null data and jitter are not whole, and NumPy's integers cannot be missing.
    must_be_whole = cells if isinstance(kind, np.dtype) else cells[~np.isnan(cells)]
    if kind.kind == "f" or (must_be_whole % 1 == 0).all():
        return pd.Series(cells).astype(kind)
    return cells


def apply_step(step: Estimator, method: str, data: Any) -> Any:
    """Call "transform" or "fit_transform". A step that lacks it is fitted and then applied."""
    if method == "transform" and can_transform(step):
        return step.transform(data)
    if method == "fit_transform" and can_fit_transform(step):
        return step.fit_transform(data)
    return step.fit(data).transform(data)


def _through(recipe: Recipe, steps: Sequence[Estimator], method: str, values: Values) -> Values:
    """Pass `values`, which the steps may overwrite, through one method of each."""
    data = first_input(recipe, values)
    for step in steps:
        data = apply_step(step, method, data)
    out: Values
    if not hasattr(data, "toarray"):
        out = np.ascontiguousarray(data, dtype=np.float64)
    elif is_dense(values) or recipe.traits.compiled:
        # A step such as an encoder made a dense table sparse, or the engine needs dense values.
        out = np.ascontiguousarray(data.toarray(), dtype=np.float64)
    else:
        out = sparse.csr_matrix(data, dtype=np.float64)
    cells = stored_cells(out)
    bad = np.isinf(cells) if recipe.takes_missing else ~np.isfinite(cells)
    if bad.any():
        alone = ", as UMAP does for a case with no neighbour" if recipe.traits.uses_umap else ""
        # Rows are blamed only if they are those of the sample.
        known = method == "fit_transform" and is_dense(out)
        raise CaseError(_NOT_FINITE + alone, np.flatnonzero(bad.any(axis=1) if known else []))
    return out


def _check_finite(values: Floats) -> None:
    if not np.isfinite(values).all():
        raise ValueError(_NOT_FINITE)
