"""Rules that label the cases that a fit did not see. Drawn cases keep their fitted labels."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

from jostle.tasks.arrays import NOISE, Floats, Ints, Labels, Values, is_dense
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import Space


class Assigner:
    """Applies one rule in one sample's space. All starts share its search for neighbours."""

    def __init__(self, space: Space, rule: str, neighbours: int, model: Estimator) -> None:
        self.space = space
        self.rule = rule
        self.neighbours = min(neighbours if rule == "knn" else 1, len(space.drawn))
        self.metric = _metric_of(model)
        self.undrawn = np.delete(np.arange(len(space.weights)), space.drawn)

    def __call__(self, fitted: Labels) -> list[Labels]:
        """The labels of the drawn cases -> the labels of every evaluation set."""
        if self.rule == "centroid":
            others = self._by_centroid(fitted)
        else:
            others = [vote(fitted[nearest]) for nearest in self._nearest]
        original = np.empty(len(self.space.weights), dtype=np.int32)
        original[self.space.drawn] = fitted
        original[self.undrawn] = others[0]
        return [original, *others[1:]]

    @cached_property
    def _points(self) -> tuple[Values, list[Values]]:
        """The drawn cases, and the cases to label in each set."""
        known = self.space.training[self.space.drawn]
        unknown = [self.space.sets[0][self.undrawn], *self.space.sets[1:]]
        if self.metric["metric"] != "euclidean" or not is_dense(known):
            return known, unknown
        # scikit-learn expands squared distances, which loses digits far from the origin.
        centre = known.mean(axis=0)
        return known - centre, [points - centre for points in unknown]

    @cached_property
    def _nearest(self) -> list[Ints]:
        """For each set, (case, neighbour): positions among the drawn cases, nearest first."""
        known, unknown = self._points
        none = np.empty((0, self.neighbours), dtype=np.int64)
        if not any(points.shape[0] for points in unknown):
            return [none for _ in unknown]
        search = NearestNeighbors(n_neighbors=self.neighbours, **self.metric).fit(known)
        return [
            search.kneighbors(x, return_distance=False) if x.shape[0] else none for x in unknown
        ]

    def _by_centroid(self, fitted: Labels) -> list[Labels]:
        known, unknown = self._points
        clustered = fitted != NOISE
        _, first = np.unique(fitted[clustered], return_index=True)
        ids = fitted[clustered][np.sort(first)]  # So that ties do not depend on the numbering.
        if not len(ids):
            return [np.full(points.shape[0], NOISE, dtype=np.int32) for points in unknown]
        weights = self.space.weights[self.space.drawn]
        centres = np.array([_centre(known[fitted == k], weights[fitted == k]) for k in ids])
        named = {"metric": self.metric["metric"], "metric_kwargs": self._metric_arguments()}
        return [
            ids[pairwise_distances_argmin(points, centres, **named)] if points.shape[0] else ids[:0]
            for points in unknown
        ]

    def _metric_arguments(self) -> dict[str, Any]:
        power = {"p": self.metric["p"]} if "p" in self.metric else {}
        return {**power, **(self.metric["metric_params"] or {})}


def _centre(points: Values, weights: Labels) -> Floats:
    mean = np.average(points, 0, weights) if is_dense(points) else weights @ points / weights.sum()
    return np.asarray(mean)


def vote(labels: Labels) -> Labels:
    """(case, neighbour) -> the commonest label, noise included. Ties go to the nearest."""
    votes = np.stack([(labels == column[:, None]).sum(axis=1) for column in labels.T], axis=1)
    return np.asarray(labels[np.arange(len(labels)), votes.argmax(axis=1)])


def _metric_of(model: Estimator) -> dict[str, Any]:
    """The model's own idea of distance, as arguments for a neighbour search."""
    metric = getattr(model, "metric", None) or "euclidean"
    extra = dict(getattr(model, "metric_params", None) or {})
    if metric == "minkowski":
        power = extra.pop("p", getattr(model, "p", None) or 2)
        if power != 2 or extra:
            return {"metric": metric, "p": power, "metric_params": extra or None}
        metric = "euclidean"
    return {"metric": metric, "metric_params": extra or None}
