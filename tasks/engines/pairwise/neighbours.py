"""Exact nearest neighbours among some cases of a table, from one search of the whole."""

import threading
import weakref

import numpy as np
from sklearn.neighbors import NearestNeighbors

from jostle.tasks.arrays import Floats, Ints

WIDTH = 48
"""With so many, nearly every case of an 80% subsample finds its 15 among them."""

_DOUBTFUL = 1e-5
"""As a share of a row's length. An expanded distance is wrong by about 1e-8 of that."""

_lock = threading.Lock()
_searched: dict[tuple[int, str, int], tuple[Floats, Ints]] = {}


def search(known: Floats, queries: Floats, k: int, metric: str) -> tuple[Floats, Ints]:
    """(query, k) twice: the distances and the positions among `known`, nearest first."""
    if metric == "euclidean":  # Squared distances are expanded, which loses digits far from 0.
        centre = known.mean(axis=0)
        known, queries = known - centre, queries - centre
    model = NearestNeighbors(n_neighbors=k, metric=metric).fit(known)
    distances, places = model.kneighbors(queries)
    # A graph scales its weights by each case's least distance above 0, so 0 must be exact.
    if metric == "euclidean":
        _measure_closest(known, queries, distances, places)
    elif metric in ("cosine", "correlation"):
        distances[distances < 4 * known.shape[1] * np.finfo(float).eps] = 0
    return distances, places.astype(np.int32)


def _measure_closest(known: Floats, queries: Floats, distances: Floats, places: Ints) -> None:
    """Replace the distances that are mostly rounding error by those of the rows' differences."""
    lengths = np.sqrt(np.einsum("ij,ij->i", queries, queries))
    close = distances <= _DOUBTFUL * lengths[:, None]
    for rank in np.flatnonzero(close.any(axis=0)):
        rows = np.flatnonzero(close[:, rank])
        distances[rows, rank] = np.linalg.norm(queries[rows] - known[places[rows, rank]], axis=1)
    rows = np.flatnonzero(close[:, 1:].any(axis=1))
    order = np.argsort(distances[rows], axis=1, kind="stable")
    distances[rows] = np.take_along_axis(distances[rows], order, 1)
    places[rows] = np.take_along_axis(places[rows], order, 1)


def search_within(
    table: Floats, rows: Ints, queries: Ints, k: int, metric: str
) -> tuple[Floats, Ints]:
    """As `search`, for different rows of a table. The whole is searched once while it lives."""
    width = min(len(table), max(WIDTH, 3 * k))
    with _lock:
        if (key := (id(table), metric, width)) not in _searched:
            _searched[key] = search(table, table, width, metric)
            weakref.finalize(table, _searched.pop, key, None)
        distances, others = _searched[key][0][queries], _searched[key][1][queries]
    place = np.full(len(table), -1, dtype=np.int32)
    place[rows] = np.arange(len(rows))
    first = np.argsort((others := place[others]) < 0, axis=1, kind="stable")[:, :k]
    distances, others = (
        np.take_along_axis(distances, first, 1),
        np.take_along_axis(others, first, 1),
    )
    if len(short := np.flatnonzero(others[:, -1] < 0)):
        distances[short], others[short] = search(table[rows], table[queries[short]], k, metric)
    return distances, others
