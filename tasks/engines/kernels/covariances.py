"""The M-step for covariances: the likeliest members of a family, given each component's scatter.

Every family is a rule for the variances along some axes: the features, axes that the components
share, or each component's own. The rules are those of Celeux and Govaert (1995). Axes are found
by plane rotations, which keep their accuracy when features differ widely in scale, and each
M-step carries on from the axes of the last.
"""

import numpy as np

from jostle.tasks.arrays import Floats
from jostle.tasks.engines.kernels.families import EQUAL, IDENTITY, VARIABLE
from jostle.tasks.engines.vectors.compiling import cached_helper, helper, inlined_helper

Rules = tuple[int, int, int]

_MAX_ROUNDS = 50  # For each inner iteration. One that is cut short still raises the likelihood.
_WARM_SWEEPS = 5  # For shared axes, which the next M-step turns further.
_SETTLED = 1e-12
_ALIGNED = 1e-9  # Looser, since sweeps are dear and every M-step makes at least one more.


@cached_helper
def constrain(
    weights: Floats,
    scatter: Floats,
    ridge: float,
    rules: Rules,
    axes: Floats,
    room: Floats,
    out: Floats,
) -> None:
    """Fit the family to scatter (K, m, d) plus a ridge, under weights (K,) that add up to 1.

    axes (K, m, d) holds an axis in each row, and is all zero before the first call. room
    (m + 2 K + 2, max(K, d)) is for working in.
    """
    volume, shape, orientation = rules
    n_components, m, d = scatter.shape
    for k in range(n_components):
        for i in range(m):
            for j in range(d):
                out[k, i, j] = scatter[k, i, j] + (ridge if i == j or m == 1 else 0.0)
    if volume == shape == orientation == EQUAL or (volume == EQUAL and d == 1):
        _pool(weights, out.reshape(n_components, m * d))
    elif orientation == IDENTITY:
        _constrain_variances(weights, volume, shape, out.reshape(n_components, d), room)
    elif d > 1 and not volume == shape == orientation:
        _constrain_along_axes(weights, ridge, rules, axes, room, out)


@helper
def _pool(weights: Floats, values: Floats) -> None:
    """Replace each row of values (K, n) by the weighted mean of the rows."""
    for j in range(values.shape[1]):
        mean = 0.0
        for k in range(len(values)):
            mean += weights[k] * values[k, j]
        for k in range(len(values)):
            values[k, j] = mean


@helper
def _constrain_variances(
    weights: Floats, volume: int, shape: int, variances: Floats, room: Floats
) -> None:
    """Impose the rules for volume and shape on variances (K, d), in place."""
    n_components, d = variances.shape
    if shape == IDENTITY:
        for k in range(n_components):
            total = 0.0
            for j in range(d):
                total += variances[k, j]
            for j in range(d):
                variances[k, j] = total / d
    if volume == EQUAL and shape == VARIABLE:
        _share_volume(weights, variances, room[0])
    elif volume == EQUAL:
        _pool(weights, variances)
    elif shape == EQUAL:
        _share_shape(weights, variances, room[0], room[1])


@helper
def _share_volume(weights: Floats, variances: Floats, volumes: Floats) -> None:
    """Scale the rows of variances (K, d) to the weighted mean of their geometric means."""
    n_components, d = variances.shape
    shared = 0.0
    for k in range(n_components):
        logs = 0.0
        for j in range(d):
            logs += np.log(variances[k, j])
        volumes[k] = np.exp(logs / d)
        shared += weights[k] * volumes[k]
    for k in range(n_components):
        for j in range(d):
            variances[k, j] *= shared / volumes[k]


@helper
def _share_shape(weights: Floats, variances: Floats, volumes: Floats, shape: Floats) -> None:
    """Make variances (K, d) volumes times one shape, fitting the two in turn."""
    n_components, d = variances.shape
    volumes.fill(1.0)
    for _ in range(_MAX_ROUNDS):
        shape.fill(0.0)
        for k in range(n_components):
            for j in range(d):
                shape[j] += weights[k] * variances[k, j] / volumes[k]
        settled = True
        for k in range(n_components):
            total = 0.0
            for j in range(d):
                total += variances[k, j] / shape[j]
            settled &= abs(total / d - volumes[k]) <= _SETTLED * volumes[k]
            volumes[k] = total / d
        if settled:
            break
    for k in range(n_components):
        for j in range(d):
            variances[k, j] = volumes[k] * shape[j]


@inlined_helper
def _constrain_along_axes(
    weights: Floats, ridge: float, rules: Rules, axes: Floats, room: Floats, matrices: Floats
) -> None:
    """Fit a family that turns its axes to matrices (K, d, d), in place."""
    volume, shape, orientation = rules
    n_components, d, _ = matrices.shape
    spare = room[2:].reshape(-1)[: 2 * n_components * d].reshape(2, n_components, d)
    variances, pulls = spare[0], spare[1]
    fresh = _change_basis(axes, matrices, room)
    for k in range(n_components):
        for j in range(d):
            # Any pulls that rise along the axes lead to eigenvectors, the longest first.
            pulls[k, j] = j * (weights[k] if orientation == EQUAL else 1.0)
    if fresh or orientation == VARIABLE:
        together = n_components if orientation == EQUAL else 1
        for k in range(0, n_components, together):
            group = slice(k, k + together)
            for _ in range(_MAX_ROUNDS):
                if _sweep(pulls[group], axes[group], matrices[group]) <= _SETTLED**2:
                    break
    gain = np.inf if orientation == EQUAL else 0.0
    # Without a ridge, as when collapse is judged, an axis must get right into a null space.
    n_sweeps = _MAX_ROUNDS if fresh or ridge == 0 else _WARM_SWEEPS
    for sweep in range(n_sweeps + 1):
        for k in range(n_components):
            for j in range(d):
                variances[k, j] = max(matrices[k, j, j], ridge)
        _constrain_variances(weights, volume, shape, variances, room)
        if not gain > _ALIGNED or sweep == n_sweeps:
            break
        for k in range(n_components):
            for j in range(d):
                pulls[k, j] = weights[k] / variances[k, j]
        gain = _sweep(pulls, axes, matrices)
    _compose(axes, variances, matrices)


@helper
def _change_basis(axes: Floats, matrices: Floats, half: Floats) -> bool:
    """Express matrices (K, d, d) along axes; if those are unset, use the features and say so."""
    n_components, d, _ = matrices.shape
    length = 0.0
    for j in range(d):
        length += abs(axes[0, 0, j])
    for k in range(n_components):
        if length == 0:
            for j in range(d):
                axes[k, j, j] = 1.0
        half.fill(0.0)
        for i in range(d):
            for c in range(d):
                for j in range(d):
                    half[i, j] += axes[k, i, c] * matrices[k, c, j]
        for i in range(d):
            for j in range(i + 1):
                total = 0.0
                for c in range(d):
                    total += half[i, c] * axes[k, j, c]
                matrices[k, i, j] = matrices[k, j, i] = total
    return length == 0


@helper
def _sweep(pulls: Floats, axes: Floats, matrices: Floats) -> float:
    """Turn each pair of axes to lessen the sum of pulls (K, d) times the matrices' diagonals.

    Return the largest share by which one turn lessened that pair's terms.
    """
    n_components, d, _ = matrices.shape
    largest = 0.0
    for i in range(d):
        for j in range(i + 1, d):
            # After a turn by t, the pair's terms are level - p cos(2t) - q sin(2t).
            level, p, q = 0.0, 0.0, 0.0
            for k in range(n_components):
                a, b, gap = matrices[k, i, i], matrices[k, j, j], pulls[k, j] - pulls[k, i]
                level += abs(pulls[k, i] * a) + abs(pulls[k, j] * b)
                p += gap * (a - b) / 2
                q += gap * matrices[k, i, j]
            radius = np.hypot(p, q)
            gain = (q * (q / (radius + p)) if p > 0 else radius - p) / level
            if gain > _SETTLED**2:
                largest = max(largest, gain)
                angle = np.arctan2(q, p) / 2
                _turn(i, j, np.cos(angle), np.sin(angle), axes, matrices)
    return largest


@helper
def _turn(i: int, j: int, cos: float, sin: float, axes: Floats, matrices: Floats) -> None:
    """Rotate axes i and j of every component, and matrices (K, d, d) with them."""
    for k in range(len(matrices)):
        for c in range(matrices.shape[1]):
            a, b = axes[k, i, c], axes[k, j, c]
            axes[k, i, c], axes[k, j, c] = cos * a + sin * b, cos * b - sin * a
            a, b = matrices[k, i, c], matrices[k, j, c]
            matrices[k, i, c], matrices[k, j, c] = cos * a + sin * b, cos * b - sin * a
        for c in range(matrices.shape[1]):
            a, b = matrices[k, c, i], matrices[k, c, j]
            matrices[k, c, i], matrices[k, c, j] = cos * a + sin * b, cos * b - sin * a


@helper
def _compose(axes: Floats, variances: Floats, out: Floats) -> None:
    """Set out (K, d, d) to the covariances that have these variances (K, d) along these axes."""
    n_components, d = variances.shape
    for k in range(n_components):
        for i in range(d):
            for j in range(i + 1):
                total = 0.0
                for c in range(d):
                    total += variances[k, c] * axes[k, c, i] * axes[k, c, j]
                out[k, i, j] = out[k, j, i] = total
