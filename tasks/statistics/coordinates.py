"""A few coordinates for each case, from many features or from distances, in linear time."""

import numpy as np
from sklearn.decomposition import PCA

from jostle.tasks.arrays import Floats, Values, as_dense

MOST_COORDINATES = 50
LANDMARKS = 500
MOST_NEGATIVE = 0.1
"""Distances whose negative eigenvalues add up to more than this share are far from Euclidean."""


def principal_components(values: Values) -> Floats:
    """The values themselves, if they are few enough."""
    if values.shape[1] <= MOST_COORDINATES:
        return as_dense(values)
    size = min(MOST_COORDINATES, values.shape[0] - 1)
    with np.errstate(invalid="ignore"):
        return np.asarray(PCA(size, random_state=0).fit_transform(values))


def principal_coordinates(distances: Floats) -> Floats:
    """From (case, landmark), where the landmarks are the first cases (de Silva and Tenenbaum 2004).

    Distances that are far from Euclidean are replaced by their roots, which mostly are.
    """
    landmarks = distances.shape[1]
    for squares in (distances**2, distances):
        centred = squares - squares[:landmarks].mean(axis=0)
        centred = (centred.mean(axis=1, keepdims=True) - centred) / 2
        variances, axes = np.linalg.eigh(centred[:landmarks])
        if -variances.clip(max=0).sum() <= MOST_NEGATIVE * variances.clip(0).sum():
            break
    kept = np.flatnonzero(variances > 1e-9 * variances[-1])[::-1][:MOST_COORDINATES]
    return np.asarray(centred @ axes[:, kept] / np.sqrt(variances[kept]))
