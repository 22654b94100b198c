"""The 14 covariance families: their names, their sizes, and the shapes of their arrays.

A code gives the volume, shape and orientation of the components as Equal, Variable or that of
the Identity. Kernels hold covariances as (K, d, d), or as (K, 1, d) where they are diagonal.
"""

import numpy as np

from jostle.errors import InputError
from jostle.tasks.arrays import Floats

CODES = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
    *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
WORDS = {"spherical": "VII", "diag": "VVI", "tied": "EEE", "full": "VVV"}
ONE_FEATURE = {"E": "EII", "V": "VII"}
IDENTITY, EQUAL, VARIABLE = range(3)


def family_code(name: object) -> str:
    """Return the three-letter code for a word or a code."""
    if isinstance(name, str) and (code := (WORDS | ONE_FEATURE).get(name, name)) in CODES:
        return code
    known = ", ".join((*WORDS, *CODES, *ONE_FEATURE))
    raise InputError(f"There is no covariance family {name!r}. Use one of {known}.")


def family_rules(name: str) -> tuple[int, int, int]:
    """Return the volume, shape and orientation, each as IDENTITY, EQUAL or VARIABLE."""
    volume, shape, orientation = ("IEV".index(letter) for letter in family_code(name))
    return volume, shape, orientation


def count_parameters(name: str, n_components: int, d: int) -> int:
    """Count the free weights, means and covariance parameters."""
    volumes, shapes, orientations = ((0, 1, n_components)[rule] for rule in family_rules(name))
    covariances = volumes + shapes * (d - 1) + orientations * d * (d - 1) // 2
    return n_components - 1 + n_components * d + covariances


def kernel_shape(name: str, n_components: int, d: int) -> tuple[int, int, int]:
    """Return the shape in which kernels hold covariances."""
    return n_components, 1 if family_code(name).endswith("I") else d, d


def public_shape(name: str, n_components: int, d: int) -> tuple[int, ...]:
    """Return the shape of `covariances_`: scikit-learn's for its words, (K, d, d) for a code."""
    shapes = {"spherical": (n_components,), "diag": (n_components, d), "tied": (d, d)}
    return shapes.get(name, (n_components, d, d))


def to_public(name: str, matrices: Floats) -> Floats:
    """Convert matrices from `kernel_shape` to `public_shape`."""
    if name == "spherical":
        return matrices[:, 0, 0].copy()
    if name == "diag":
        return matrices[:, 0].copy()
    if name == "tied":
        return np.array(matrices[0], order="C")
    if family_code(name).endswith("I"):
        return matrices * np.eye(matrices.shape[2])
    return np.array(matrices, order="C")


def from_public(name: str, matrices: Floats, n_components: int, d: int) -> Floats:
    """Convert matrices from `public_shape` to `kernel_shape`."""
    if name in {"spherical", "diag"}:
        matrices = matrices.reshape(n_components, 1, -1)
    elif family_code(name).endswith("I"):
        matrices = np.diagonal(matrices, axis1=1, axis2=2)[:, None]
    return np.array(np.broadcast_to(matrices, kernel_shape(name, n_components, d)), order="C")
