"""Which clusters a gap sets apart, and which are slices of one group.

Each pair gets a score, from the graph of nearest neighbours or from the valley between the two,
whichever shows more. It needs the reference's labels and no refit.

The score is infinite for two clusters that do not touch in the graph of each case's ceil(log2 n) +
3 nearest neighbours. The cut says how far the edges between the two fall short of those that
halving either would cut, which finds rings and crescents.

- Noise goes to the nearest cluster. Left out, it would leave a gap.
- A cluster under 20 cases and a tenth of the table is tested as part of its closest, unless it is
  distinct. It shows little, and must not join two groups that it lies between.
"""

from dataclasses import dataclass
from math import ceil, log2

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from jostle.tasks.arrays import Floats, Ints, Labels, Mask
from jostle.tasks.statistics.linking import components
from jostle.tasks.statistics.marks import (
    CLEARLY_APART,
    DISTINCT_GAP,
    FEWEST_CASES,
    LIKELY_APART,
    LIKELY_GAP,
    NO_GAP,
    UNTESTED,
)
from jostle.tasks.statistics.valley import NO_VALLEY, Cloud, valley_score

SMALL = 20
SMALL_SHARE = 0.1
"""A cluster under both shows little. It may lie between two groups, but must not join them."""
CUT_WEIGHT = 8.0
"""It puts the graph's score on the scale of the valley's, in tables without groups."""


@dataclass(frozen=True)
class Neighbours:
    """The cases, with an edge from each to its nearest."""

    points: Floats
    sources: Ints
    targets: Ints
    each: int  # The edges from one case.

    @classmethod
    def of(cls, points: Floats) -> "Neighbours":
        cases = len(points)
        each = min(ceil(log2(cases)) + 3, cases - 1)
        points = points - points.mean(axis=0)  # Expanded distances lose digits far from 0.
        return cls(points, np.repeat(np.arange(cases), each), _nearest(points, each).ravel(), each)

    def between(self, places: Ints, clusters: int) -> Ints:
        """(cluster, other): the edges that join the two, in either direction."""
        pairs = places[self.sources] * clusters + places[self.targets]
        edges = np.bincount(pairs, minlength=clusters**2).reshape(clusters, clusters)
        return np.asarray((edges + edges.T) * (1 - np.eye(clusters, dtype=int)))


def _nearest(points: Floats, each: int) -> Ints:
    """(case, neighbour). A tree is the quicker search in few dimensions."""
    if points.shape[1] > 8:
        search = NearestNeighbors(n_neighbors=each, algorithm="brute").fit(points)
        return np.asarray(search.kneighbors(return_distance=False))
    found = np.asarray(KDTree(points, 64, balanced_tree=False).query(points, each + 1)[1])
    is_itself = found == np.arange(len(points))[:, None]  # A twin may come before it.
    return np.take_along_axis(found, is_itself.argsort(axis=1, kind="stable")[:, :each], axis=1)


def gap_scores(graph: Neighbours, labels: Labels, clusters: int) -> Floats:
    """(cluster, other), from labels that count from 0 and have -1 for noise.

    A score is infinite if the two do not touch, and NaN if one of them has too few cases.
    """
    places = _without_noise(graph.points, labels)
    sizes = np.bincount(places, minlength=clusters)
    scores = _pair_scores(graph, places, clusters)
    weak = np.asarray(~(scores >= DISTINCT_GAP)[:, sizes >= FEWEST_CASES].all(axis=1))
    hosts = _hosts(graph.between(places, clusters), sizes, weak)
    if (hosts != np.arange(clusters)).any():
        with_host = scores[np.arange(clusters), hosts]
        scores = _pair_scores(graph, hosts[places], clusters)[np.ix_(hosts, hosts)]
        # Those that were tested as one are one group.
        lent = np.fmin(np.minimum.outer(with_host, with_host), 0)
        scores = np.where(hosts[:, None] == hosts, lent, scores)
    np.fill_diagonal(scores, np.inf)
    return scores


def graded(scores: Floats) -> Ints:
    """The evidence that each score is.

    Weaker gaps are common by chance. They count only if clear ones divide the table somewhere.
    """
    clear = scores >= DISTINCT_GAP
    is_divided = components(~clear).any()
    likely = is_divided & (scores >= LIKELY_GAP)
    grades = np.select(
        [np.isnan(scores), clear, likely], [UNTESTED, CLEARLY_APART, LIKELY_APART], NO_GAP
    )
    return grades.astype(np.int8)


def _without_noise(points: Floats, labels: Labels) -> Ints:
    """Noise goes to the nearest cluster. Left out, it would leave a gap where there is none."""
    places = labels.astype(np.intp)
    noise = labels < 0
    if noise.any():
        search = NearestNeighbors(n_neighbors=1).fit(points[~noise])
        places[noise] = places[~noise][search.kneighbors(points[noise])[1][:, 0]]
    return places


def _hosts(edges: Ints, sizes: Ints, weak: Mask) -> Ints:
    """The cluster with which each is tested: its closest if it is small and weak, or itself."""
    edges = edges.copy()
    sizes = sizes.copy()
    hosts = np.arange(len(sizes))
    enough = np.clip(SMALL_SHARE * sizes.sum(), FEWEST_CASES, SMALL)
    for small in sorted(np.flatnonzero(weak), key=sizes.__getitem__):
        if sizes[small] >= enough or not edges[small].any():
            continue
        host = edges[small].argmax()
        hosts[hosts == small] = host
        sizes[host] += sizes[small]
        edges[host] += edges[small]
        edges[:, host] += edges[:, small]
        edges[small] = edges[:, small] = edges[host, host] = 0
    return hosts


def _pair_scores(graph: Neighbours, places: Ints, clusters: int) -> Floats:
    points = graph.points
    edges = graph.between(places, clusters)
    sizes = np.bincount(places, minlength=clusters)
    tested = sizes >= FEWEST_CASES
    clouds = {at: Cloud.of(points, places == at) for at in np.flatnonzero(tested).tolist()}
    halvings = _edges_cut_by_halving(graph, places, clouds)
    crossing = places[graph.sources] != places[graph.targets]
    ends = np.column_stack([graph.sources[crossing], graph.targets[crossing]])

    scores = np.where(np.outer(tested, tested), np.inf, np.nan)
    for pair in np.argwhere(np.triu(edges * np.outer(tested, tested))).tolist():
        first, second = pair
        contact = np.zeros(len(points), dtype=bool)
        contact[ends[np.isin(places[ends], pair).all(axis=1)]] = True
        nearby = np.flatnonzero(edges[pair].any(axis=0) & tested).tolist()
        others = [clouds[at].centre for at in nearby if at not in pair]
        valley = valley_score(points, clouds[first], clouds[second], others, contact)
        # A straight line cannot part clusters that wind round each other, but few edges join them.
        usual = min(halvings[first], halvings[second])
        cut = CUT_WEIGHT * (np.sqrt(usual / 2) - np.sqrt(edges[first, second])) / graph.each
        scores[first, second] = scores[second, first] = np.fmax(valley, max(cut, NO_VALLEY))
    return scores


def _edges_cut_by_halving(graph: Neighbours, places: Ints, clouds: dict[int, Cloud]) -> Ints:
    """For each cluster, cut across its longest axis: how many edges a cut without a gap takes."""
    side = np.zeros(len(places), dtype=bool)
    for cloud in clouds.values():
        along = graph.points[cloud.members] @ np.linalg.eigh(cloud.scatter)[1][:, -1]
        side[cloud.members] = along > np.median(along)
    within = places[graph.sources] == places[graph.targets]
    cut = within & (side[graph.sources] != side[graph.targets])
    return np.bincount(places[graph.sources[cut]], minlength=places.max() + 1)
