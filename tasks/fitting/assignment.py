"""Rules that label the cases that a fit did not see. Drawn cases keep their fitted labels."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

from jostle.tasks.arrays import NOISE, Floats, Ints, Labels, Values, is_dense
from jostle.tasks.engines.pairwise.metrics import Metric, feature_kinds
from jostle.tasks.engines.pairwise.neighbours import search_within
from jostle.tasks.fitting.estimators import Estimator
from jostle.tasks.fitting.preprocessing import Space
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.traits.steps import distance_parameters, metric_of


class Assigner:
    """Applies one rule in one sample's space. All starts share its search for neighbours."""

    def __init__(self, space: Space, rule: str, recipe: Recipe) -> None:
        self.space = space
        self.rule = rule
        self.neighbours = min(recipe.neighbours if rule == "knn" else 1, len(space.drawn))
        self.metric = _neighbour_arguments(recipe.model)
        self.own_metric = _own_metric(space, recipe)
        self.undrawn = np.delete(np.arange(len(space.weights)), space.drawn)

    def __call__(self, fitted: Labels) -> list[Labels]:
        """Label every evaluation set, given the fitted labels of the drawn cases."""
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
        known = space.seen_from(space.training[space.drawn], space.drawn)
        to_label = [space.sets[0][self.undrawn], *space.sets[1:]]
        unknown = [space.seen_from(points, space.drawn) for points in to_label]
        if self.own_metric or self.metric["metric"] != "euclidean" or not is_dense(known):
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
        if self.own_metric:
            return [self.own_metric.nearest(points, known, self.neighbours) for points in unknown]
        nearest = []
        if self.space.whole is not None:
            # The table is the same in every sample, so they all share one search of it.
            _, in_table = search_within(
                self.space.whole,
                self.space.drawn,
                self.undrawn,
                self.neighbours,
                self.metric["metric"],
            )
            nearest.append(in_table)
            unknown = unknown[1:]
        search = NearestNeighbors(n_neighbors=self.neighbours, **self.metric).fit(known)
        for points in unknown:
            found = search.kneighbors(points, return_distance=False) if points.shape[0] else none
            nearest.append(found)
        return nearest

    def _by_centroid(self, fitted: Labels) -> list[Labels]:
        """For each set, the cluster whose mean or medoid is nearest to each case."""
        known, unknown = self._points
        clustered = fitted != NOISE
        # Clusters go in the order of their first cases, so ties do not depend on the numbering.
        _, first = np.unique(fitted[clustered], return_index=True)
        ids = fitted[clustered][np.sort(first)]
        if not len(ids):
            return [np.full(points.shape[0], NOISE, dtype=np.int32) for points in unknown]
        weights = self.space.weights[self.space.drawn]
        metric = self.own_metric
        if metric:  # Categories and given distances have no mean.
            medoids = [_medoid(metric, known, np.flatnonzero(fitted == k), weights) for k in ids]
            if self.space.pairwise:
                unknown = [points[:, medoids] for points in unknown]
            return [ids[metric.nearest(points, known[medoids], 1)[:, 0]] for points in unknown]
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
    """The metric, if jostle measures the distances or was given them. None if scikit-learn does."""
    model = recipe.model
    if space.pairwise:
        return Metric("precomputed")
    if not recipe.traits.own_metric or model.metric == "euclidean":
        return None
    kinds = feature_kinds(model, space.training.shape[1])
    return Metric.of(model.metric, space.training[space.drawn], kinds, space.weights[space.drawn])


def _medoid(metric: Metric, known: Floats, members: Ints, weights: Labels) -> int:
    """The member with the least weighted sum of distances to the other members."""
    points = known[np.ix_(members, members)] if metric.name == "precomputed" else known[members]
    return int(members[(metric.among(points) @ weights[members]).argmin()])


def _centre(points: Values, weights: Labels) -> Floats:
    """The weighted mean of dense or sparse points."""
    if is_dense(points):
        return np.asarray(np.average(points, axis=0, weights=weights))
    return np.asarray(weights @ points / weights.sum())


def vote(labels: Labels) -> Labels:
    """Each case's commonest label in (case, neighbour), noise included. Ties go to the nearest."""
    votes = np.stack([(labels == column[:, None]).sum(axis=1) for column in labels.T], axis=1)
    return np.asarray(labels[np.arange(len(labels)), votes.argmax(axis=1)])


def _neighbour_arguments(model: Estimator) -> dict[str, Any]:
    """The model's metric, as arguments for scikit-learn's `NearestNeighbors`."""
    metric = metric_of(model)
    parameters = distance_parameters(model)
    extra = dict(parameters["metric_params"] or {})
    if metric == "minkowski":
        power = extra.pop("p", parameters["p"] or 2)
        if power != 2 or extra:
            return {"metric": metric, "p": power, "metric_params": extra or None}
        metric = "euclidean"
    return {"metric": metric, "metric_params": extra or None}
