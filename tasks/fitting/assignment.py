"""Rules that label the cases that a fit did not see. Drawn cases keep their fitted labels."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

from jostle.tasks.arrays import NOISE, Floats, Ints, Labels, Values, is_dense
from jostle.tasks.engines.pairwise.metrics import Metric
from jostle.tasks.engines.pairwise.neighbours import search_within
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import Space
from jostle.tasks.fitting.recipe import Recipe


class Assigner:
    """Applies one rule in one sample's space. All starts share its search for neighbours."""

    def __init__(self, space: Space, rule: str, recipe: Recipe) -> None:
        self.space = space
        self.rule = rule
        self.neighbours = min(recipe.neighbours if rule == "knn" else 1, len(space.drawn))
        self.metric = _metric_of(recipe.model)
        self.own = _own_metric(space, recipe)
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
        space = self.space
        every = space.training[space.drawn], space.sets[0][self.undrawn], *space.sets[1:]
        known, *unknown = (space.seen_from(points, space.drawn) for points in every)
        if self.own or self.metric["metric"] != "euclidean" or not is_dense(known):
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
        if self.own:
            return [self.own.nearest(points, known, self.neighbours) for points in unknown]
        first = []
        if (whole := self.space.whole) is not None:
            asked = self.space.drawn, self.undrawn, self.neighbours, self.metric["metric"]
            first, unknown = [search_within(whole, *asked)[1]], unknown[1:]
        search = NearestNeighbors(n_neighbors=self.neighbours, **self.metric).fit(known)
        return first + [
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
        if self.own:  # Categories and given distances have no mean.
            medoids = [_medoid(self.own, known, np.flatnonzero(fitted == k), weights) for k in ids]
            given = self.space.pairwise
            nearest = (
                self.own.nearest(x[:, medoids] if given else x, known[medoids], 1) for x in unknown
            )
            return [ids[each[:, 0]] for each in nearest]
        centres = np.array([_centre(known[fitted == k], weights[fitted == k]) for k in ids])
        named = {"metric": self.metric["metric"], "metric_kwargs": self._metric_arguments()}
        return [
            ids[pairwise_distances_argmin(points, centres, **named)] if points.shape[0] else ids[:0]
            for points in unknown
        ]

    def _metric_arguments(self) -> dict[str, Any]:
        power = {"p": self.metric["p"]} if "p" in self.metric else {}
        return {**power, **(self.metric["metric_params"] or {})}


def _own_metric(space: Space, recipe: Recipe) -> Metric | None:
    """Where jostle measures the distances itself, or was given them."""
    model = recipe.model
    if space.pairwise:
        return Metric("precomputed")
    if not recipe.traits.own_metric or model.metric == "euclidean":
        return None
    nominal = np.isin(np.arange(space.training.shape[1]), model.categorical or ())
    return Metric.of(model.metric, space.training[space.drawn], nominal, space.weights[space.drawn])


def _medoid(metric: Metric, known: Floats, members: Ints, weights: Labels) -> int:
    own = known[np.ix_(members, members)] if metric.name == "precomputed" else known[members]
    return int(members[(metric.among(own) @ weights[members]).argmin()])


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
