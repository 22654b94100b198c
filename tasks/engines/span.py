"""The space that a few points span. In it, all their Euclidean distances are what they were.

With far more features than cases, a method that goes by distances and means needs only as many
coordinates as there are cases.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from jostle.tasks.arrays import Floats, Ints, Labels

_FEWEST_FEATURES = 200
_RESOLVED = 1e-8
"""The least squared distance, as a share of the largest squared length, that keeps eight digits."""


def is_wide(cases: int, features: int) -> bool:
    """Whether the span saves more than it costs."""
    return features >= max(_FEWEST_FEATURES, 2 * cases)


@dataclass(frozen=True)
class Span:
    coordinates: Floats  # (point, axis)
    centre: Floats
    offsets: Floats  # (point, feature), from the centre
    pivots: Ints  # (axis,): the points whose offsets give the axes, one after another

    @classmethod
    def of(cls, points: Floats, cases: int | None = None) -> "Span | None":
        """None if rounding would blur the distances between the first `cases` of the points."""
        with np.errstate(all="ignore"):
            centre = points[:cases].mean(axis=0)
            offsets = points - centre
            products = offsets @ offsets.T
            lengths = products.diagonal()
            squares = (lengths[:, None] + lengths - 2 * products)[:cases, :cases]
            np.fill_diagonal(squares, np.inf)
            if not (np.isfinite(lengths.max()) and squares.min() > _RESOLVED * lengths.max() > 0):
                return None
        factor, order, rank, _ = lapack.dpstrf(products, lower=1)
        coordinates = np.empty((len(points), rank))
        coordinates[order - 1] = np.tril(factor)[:, :rank]
        return cls(coordinates, centre, offsets, order[:rank] - 1)

    def lifted(self, points: Floats) -> Floats:
        """(point, axis) -> (point, feature)."""
        triangle = self.coordinates[self.pivots]
        shares = np.zeros((len(points), len(self.offsets)))
        shares[:, self.pivots] = solve_triangular(triangle, points.T, trans="T", lower=True).T
        return np.asarray(shares @ self.offsets + self.centre)


def nearest_by_products(X: Floats, centres: Floats) -> Labels:
    """Label X (n, d) by each set of centres (R, K, d), in one product of matrices."""
    middle = centres[0].mean(axis=0)
    flat = centres.reshape(-1, X.shape[1]) - middle
    closeness = 2 * flat @ (X - middle).T - np.einsum("ij,ij->i", flat, flat)[:, None]
    return np.asarray(closeness.reshape(*centres.shape[:2], -1).argmax(axis=1), np.int32)
