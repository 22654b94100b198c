"""Weighted expectation-maximisation, for several starts on one sample."""

from typing import NamedTuple

import numpy as np

from jostle.tasks.arrays import Floats, Ints, Labels, Mask
from jostle.tasks.engines.kernels.covariances import Rules, constrain
from jostle.tasks.engines.kernels.factors import LIFTED, SOUND, factorise, has_collapsed
from jostle.tasks.engines.kernels.passes import Workspace, group_cases, make_workspace, sweep_cases
from jostle.tasks.engines.vectors import compiling

# A study measures how much starts disagree, so leaps must keep to the path of plain EM. A start
# chooses its optimum while its steps are large, and its stopping point once they near the
# tolerance; leaps come only between. A leap of length 3 and the step after it shrink every error
# that EM shrinks. From length 4 on they do not, and starts measurably disagree more.
_PLAIN_PASSES = 20
_MOST_GAIN = 1e-3
_LEAST_TOLERANCES = 10.0
_LEAP = 3.0


class _Mixture(NamedTuple):
    """A mixture while it is being fitted."""

    state: Floats  # Flat; the next four are views of it.
    weights: Floats  # (K,)
    means: Floats  # (K, d)
    scatter: Floats  # (K, m, d): the covariances before the ridge and the family are imposed
    axes: Floats  # (K, m, d)
    covariances: Floats  # (K, m, d)
    factors: Floats  # (K, m, d)
    room: Floats  # (m + 2 K + 2, max(K, d)), for the M-step to work in
    rules: Rules
    ridge: float


@compiling.engine_kernel
def run_em(
    tiles: Floats,
    case_weights: Floats,
    labels: Labels,
    given: tuple[Floats, Floats, Floats],
    rules: Rules,
    ridge: float,
    tol: float,
    max_iter: int,
    out: tuple[Floats, Floats, Floats, Floats],
) -> tuple[Floats, Ints, Mask, Mask]:
    """Fit a mixture from each row of labels (R, size).

    given holds flat weights, means and covariances, which replace those of the labels unless
    they are empty. out receives weights (R, K), means (R, K, d), covariances and factors
    (R, K, m, d). Return each start's mean log-likelihood (NaN if it failed), its number of
    passes, whether it converged, and whether it is degenerate.
    """
    weights, means, covariances, factors = out
    n_starts, n_components, m, d = covariances.shape
    bounds, n_iter = np.empty(n_starts), np.empty(n_starts, np.int64)
    converged, degenerate = np.empty(n_starts, np.bool_), np.empty(n_starts, np.bool_)
    work = make_workspace(len(tiles), n_components, m, d)
    mixture = _make_mixture(n_components, m, d, rules, ridge)
    history = np.empty((3, len(mixture.state)))
    least_weight = _half_a_case(case_weights)
    for r in range(n_starts):
        group_cases(tiles, case_weights, labels[r], work, mixture.means)
        bounds[r], n_iter[r], converged[r] = np.nan, 0, False
        if _begin(work, mixture, given):
            bounds[r], n_iter[r], converged[r] = _climb(work, mixture, history, tol, max_iter)
        degenerate[r] = not np.isnan(bounds[r]) and _is_degenerate(mixture, history, least_weight)
        _copy(mixture.weights, weights[r])
        _copy(mixture.means, means[r])
        _copy(mixture.covariances, covariances[r])
        _copy(mixture.factors, factors[r])
    return bounds, n_iter, converged, degenerate


@compiling.allocating_helper
def _make_mixture(n_components: int, m: int, d: int, rules: Rules, ridge: float) -> _Mixture:
    """Allocate for covariances of shape (n_components, m, d)."""
    shape, size, first = (n_components, m, d), n_components * m * d, n_components * (1 + d)
    state = np.empty(first + 2 * size)
    return _Mixture(
        state,
        state[:n_components],
        state[n_components:first].reshape(n_components, d),
        state[first : first + size].reshape(n_components, m, d),
        state[first + size :].reshape(n_components, m, d),
        np.empty(shape),
        np.empty(shape),
        np.empty((m + 2 * n_components + 2, max(n_components, d))),
        rules,
        ridge,
    )


@compiling.inlined_helper
def _begin(work: Workspace, mixture: _Mixture, given: tuple[Floats, Floats, Floats]) -> bool:
    """Make the starting mixture from the labels and what is given; say whether it is usable."""
    mixture.axes.fill(0.0)
    sweep_cases(work, True, mixture.weights, mixture.means, mixture.factors, mixture.scatter)
    if given[2].size:
        _copy(given[2], mixture.covariances)
    else:
        _impose_family(mixture)
    _copy(given[0], mixture.weights)
    _copy(given[1], mixture.means)
    return _factorise(mixture)


@compiling.inlined_helper
def _climb(
    work: Workspace, mixture: _Mixture, history: Floats, tol: float, max_iter: int
) -> tuple[float, int, bool]:
    """Iterate; return the mean log-likelihood, the number of passes, and whether it converged.

    Only a plain EM step can meet the tolerance, so leaps do not loosen the stopping rule.
    """
    bound, passes, remembered = -np.inf, 0, 0
    while passes < max_iter:
        latest = _step(work, mixture)
        bound, gain, passes = latest, latest - bound, passes + 1
        if not abs(gain) >= tol:
            return bound, passes, abs(gain) < tol
        if tol == 0 or passes < _PLAIN_PASSES - 2:
            continue
        _remember(mixture.state, history)
        remembered += 1
        if remembered < 3 or passes == max_iter or not _LEAST_TOLERANCES * tol < gain < _MOST_GAIN:
            continue
        latest, cost = _try_leap(work, mixture, history)
        passes, remembered = passes + cost, 1
        if latest >= bound:
            bound = latest
            _remember(mixture.state, history)
        else:
            _copy(history[2], mixture.state)
            _settle(mixture)
    return bound, passes, False


@compiling.helper
def _remember(state: Floats, history: Floats) -> None:
    """Append state (n,) to history (3, n), dropping the oldest."""
    for i in range(len(state)):
        history[0, i], history[1, i], history[2, i] = history[1, i], history[2, i], state[i]


@compiling.inlined_helper
def _try_leap(work: Workspace, mixture: _Mixture, history: Floats) -> tuple[float, int]:
    """Leap, and take an EM step from there; return the likelihood (or NaN) and the passes made.

    This is SQUAREM (Varadhan and Roland 2008) at a fixed length. It extrapolates three states to
    about 2 * _LEAP steps past the first. The scatter leaps, not the covariances, which so stay in
    their family.
    """
    state = mixture.state
    for i in range(len(state) - mixture.axes.size):
        first = history[1, i] - history[0, i]
        second = history[2, i] - history[1, i] - first
        state[i] = history[0, i] + _LEAP * (2 * first + _LEAP * second)
    for weight in mixture.weights:
        if weight < 0:
            return np.nan, 0
    _impose_family(mixture)
    if factorise(mixture.covariances, mixture.factors) != SOUND:
        return np.nan, 0
    return _step(work, mixture), 1


@compiling.inlined_helper
def _step(work: Workspace, mixture: _Mixture) -> float:
    """Take an EM step; return the mean log-likelihood before it, or NaN if it failed."""
    weights, means = mixture.weights, mixture.means
    before = sweep_cases(work, False, weights, means, mixture.factors, mixture.scatter)
    return before if abs(before) < np.inf and _settle(mixture) else np.nan


@compiling.inlined_helper
def _settle(mixture: _Mixture) -> bool:
    """Work out the covariances and factors of the state; say whether they are usable."""
    _impose_family(mixture)
    return _factorise(mixture)


@compiling.inlined_helper
def _impose_family(mixture: _Mixture) -> None:
    """Set the covariances from the scatter."""
    _, weights, _, scatter, axes, covariances, _, room, rules, ridge = mixture
    constrain(weights, scatter, ridge, rules, axes, room, covariances)


@compiling.inlined_helper
def _factorise(mixture: _Mixture) -> bool:
    """Set the factors from the covariances. Only a ridge makes a singular one usable."""
    state = factorise(mixture.covariances, mixture.factors)
    return state == SOUND or (state == LIFTED and mixture.ridge > 0)


@compiling.inlined_helper
def _is_degenerate(mixture: _Mixture, history: Floats, least_weight: float) -> bool:
    """Say whether a component emptied or collapsed; the history is used as room to work in."""
    for weight in mixture.weights:
        if weight < least_weight:
            return True
    weights, scatter = mixture.weights, mixture.scatter
    bare = history[0][: scatter.size].reshape(scatter.shape)
    factors = history[1][: scatter.size].reshape(scatter.shape)
    constrain(weights, scatter, 0.0, mixture.rules, mixture.axes, mixture.room, bare)
    return has_collapsed(weights, mixture.means, bare, factors)


@compiling.helper
def _half_a_case(case_weights: Floats) -> float:
    """Return half of the lightest case's share of case_weights (n_tiles, TILE)."""
    lightest, total = np.inf, 0.0
    for weight in case_weights.flat:
        total += weight
        if 0 < weight < lightest:
            lightest = weight
    return lightest / total / 2


@compiling.helper
def _copy(source: Floats, target: Floats) -> None:
    """Copy all of source over the start of target, whatever their shapes."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]
