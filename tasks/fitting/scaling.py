"""What scikit-learn's StandardScaler does to a sample, from its weights and without the GIL.

It is the default preprocessing, and on a small table its input checks cost more than the fits.
"""

import numpy as np

from jostle.tasks.arrays import Floats, Labels
from jostle.tasks.compiled import kernel

_EPSILON = float(np.finfo(np.float64).eps)


@kernel()
def centre_and_scale(values: Floats, weights: Labels) -> tuple[Floats, Floats]:
    """Each feature's weighted mean and standard deviation, which is 1 for a constant feature."""
    total, features = 0, values.shape[1]
    mean, drift, squares = np.zeros(features), np.zeros(features), np.zeros(features)
    for case in range(len(values)):
        total += weights[case]
        for feature in range(features):
            mean[feature] += weights[case] * values[case, feature]
    for feature in range(features):
        mean[feature] /= total
    for case in range(len(values)):
        for feature in range(features):
            offset = values[case, feature] - mean[feature]
            drift[feature] += weights[case] * offset
            squares[feature] += weights[case] * offset * offset
    scale = np.zeros(features)
    for feature in range(features):
        scale[feature] = 1.0
        variance = (squares[feature] - drift[feature] ** 2 / total) / total
        # As in scikit-learn, a variance that rounding alone could have made counts as none.
        if not variance <= total * _EPSILON * variance + (total * _EPSILON * mean[feature]) ** 2:
            scale[feature] = np.sqrt(variance)
    return mean, scale


@kernel()
def standardised(values: Floats, centre: Floats, scale: Floats) -> Floats:
    out = np.empty_like(values)
    for case in range(len(values)):
        for feature in range(len(centre)):
            out[case, feature] = (values[case, feature] - centre[feature]) / scale[feature]
    return out
