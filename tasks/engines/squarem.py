"""SQUAREM (Varadhan and Roland 2008): a leap along the path that three EM states trace.

A state is flat: weights (K,), means (K, d), scatter (K, m, d), then anything that does not leap.
With r and v the first and second differences of the states, a leap of length a lands on
first + 2 a r + a^2 v. That is the third state if a is 1, and about 2 a steps on otherwise.
"""

import numpy as np

from jostle.tasks.arrays import Floats
from jostle.tasks.engines.compiling import helper


@helper
def remember(state: Floats, history: Floats) -> None:
    """Append state (n,) to history (3, n), dropping the oldest."""
    for i in range(len(state)):
        history[0, i], history[1, i], history[2, i] = history[1, i], history[2, i], state[i]


@helper
def leap_length(history: Floats, covariances: Floats) -> float:
    """Return |r| / |v|, each entry scaled by about its standard error so that units cancel."""
    n_components, m, d = covariances.shape
    first = second = 0.0
    for k in range(n_components):
        weight = history[2, k]
        if weight == 0:
            continue
        first, second = _add_squares(history, k, 1 / weight, first, second)
        for j in range(d):
            precision = weight / covariances[k, min(j, m - 1), j]
            place = n_components + k * d + j
            first, second = _add_squares(history, place, precision, first, second)
            for i in range(m):
                place = n_components * (1 + d) + (k * m + i) * d + j
                scale = precision / (2 * covariances[k, i, i if m > 1 else j])
                first, second = _add_squares(history, place, scale, first, second)
    return float(np.sqrt(first / second))


@helper
def leap(history: Floats, length: float, out: Floats) -> None:
    """Set out, the part of a state that leaps, to where a leap of this length lands."""
    for i in range(len(out)):
        r = history[1, i] - history[0, i]
        v = history[2, i] - history[1, i] - r
        out[i] = history[0, i] + length * (2 * r + length * v)


@helper
def _add_squares(
    history: Floats, place: int, scale: float, first: float, second: float
) -> tuple[float, float]:
    """Add one entry's scaled, squared differences to the running sums."""
    r = history[1, place] - history[0, place]
    v = history[2, place] - history[1, place] - r
    return first + scale * r * r, second + scale * v * v
