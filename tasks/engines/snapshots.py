"""A fitted engine's numbers as text for the store, which holds no pickles.

An engine's `_snapshot` gives arrays, and its `_restore` takes them with the training cases.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints


def most_numbers(cases: int) -> int:
    """A larger model would outweigh its labels many times, and is not kept."""
    return 2_000 + 10 * cases


def as_text(arrays: Sequence[Any], cases: int) -> str:
    """Base64 of little-endian float64: for each array its dimensions, its shape and its cells."""
    return as_texts([np.asarray(each)[None] for each in arrays], cases)[0]


def as_texts(arrays: Sequence[Array], cases: int) -> list[str]:
    """The same for several fits, which lie along each array's first axis."""
    fits = len(arrays[0])
    if (numbers := sum(each.size for each in arrays) // fits) > most_numbers(cases):
        return [""] * fits
    flat, at = np.empty((fits, numbers + sum(each.ndim for each in arrays)), "<f8"), 0
    for each in arrays:
        first, cells = at + each.ndim, each.reshape(fits, -1)
        flat[:, at:first] = each.ndim - 1, *each.shape[1:]
        flat[:, first : (at := first + cells.shape[1])] = cells
    return [b64encode(row.data).decode() for row in flat]


def from_text(text: str) -> list[Floats]:
    """The arrays again.

    >>> from_text(as_text([[1, 2], np.eye(2)], cases=5))[1].tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    flat, arrays = np.frombuffer(b64decode(text), "<f8"), []
    while len(flat):
        first = 1 + int(flat[0])
        shape = flat[1:first].astype(int).tolist()
        arrays.append(flat[first : first + prod(shape)].reshape(shape).copy())
        flat = flat[first + prod(shape) :]
    return arrays


def lower_halves(factors: Floats) -> Floats:
    """(..., d, d) lower triangles without their zeros. Diagonals, (..., 1, d), lose the 1."""
    return factors.reshape(*factors.shape[:-2], -1).take(_lower(*factors.shape[-2:]), axis=-1)


@lru_cache(maxsize=8)
def _lower(height: int, width: int) -> Ints:
    return np.flatnonzero(np.tri(height, width, dtype=np.bool_) | (height == 1))
