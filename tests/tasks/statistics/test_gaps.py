"""The gap test on populations whose truth is known, and its parts against brute force."""

import numpy as np
import pytest
from helpers import close
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_circles, make_moons

from jostle.tasks.statistics import valley
from jostle.tasks.statistics.coordinates import principal_coordinates
from jostle.tasks.statistics.gaps import Neighbours, gap_scores, graded
from jostle.tasks.statistics.independence import independent_rows, without_copies
from jostle.tasks.statistics.linking import components, splits
from jostle.tasks.statistics.marks import CLEARLY_APART, LIKELY_APART, NO_GAP, UNTESTED
from jostle.tasks.statistics.untying import tied_columns, untied


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def evidence(values, labels):
    return graded(gap_scores(Neighbours.of(values), labels, labels.max() + 1))


def groups(values, labels):
    return components(evidence(values, labels) == NO_GAP).tolist()


def sliced(values, k):
    return KMeans(k, n_init=3, random_state=0).fit_predict(values)


def test_cells_of_a_large_uniform_table_are_one_group_though_each_pair_has_a_waist(rng):
    values = rng.uniform(-1.3, 1.3, (20_000, 2))
    turns = np.arange(6) * np.pi / 3
    centres = np.vstack([[0, 0], np.column_stack([np.cos(turns), np.sin(turns)])])
    assert groups(values, cdist(values, centres).argmin(axis=1)) == [0] * 7


def test_the_ends_of_a_continuum_are_joined_by_the_cluster_between(rng):
    values = rng.normal(size=(900, 2)) * [5, 1]
    assert groups(values, np.digitize(values[:, 0], [-3, 3])) == [0, 0, 0]


@pytest.mark.parametrize("turn", [1.5, 2])
@pytest.mark.parametrize("k", [2, 3, 6])
def test_a_horseshoe_or_a_loop_is_one_group(rng, turn, k):
    angles = rng.uniform(0, turn * np.pi, 1000)
    values = np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.1, (1000, 2))
    assert groups(values, sliced(values, k)) == [0] * k


def test_a_direction_that_fits_the_noise_of_many_features_opens_no_gap(rng):
    values = rng.normal(size=(80, 50))
    assert groups(values, sliced(values, 2)) == [0, 0]
    values[:40, :10] += 3
    assert groups(values, sliced(values, 2)) == [0, 1]


def test_two_halves_are_one_group_beside_another(rng):
    values = rng.normal(size=(600, 2))
    values[400:, 0] += 9
    assert groups(values, np.digitize(values[:, 0], [0, 4.5])) == [0, 0, 1]


@pytest.mark.parametrize("kind", ["a small group beside a large", "side by side along a size"])
def test_gaps_that_are_easy_to_miss(rng, kind):
    labels = (np.arange(600) < (20 if "small" in kind else 300)).astype(int)
    values = rng.normal(size=(600, 4)) + np.outer(labels, [8, 0, 0, 0])
    if "size" in kind:
        values += 60 * rng.normal(size=(600, 1)) + 40 * labels[:, None]
    assert evidence(values, labels)[0, 1] == CLEARLY_APART


def test_groups_that_wind_round_each_other_have_a_gap():
    rings = make_circles(400, noise=0.06, factor=0.4, random_state=0)
    for values, labels in (rings, make_moons(400, noise=0.08, random_state=0)):
        assert evidence(values, labels)[0, 1] == CLEARLY_APART


def test_a_small_cluster_between_two_groups_does_not_join_them(rng):
    centres = np.repeat([0, 8, 4], [200, 200, 6])
    values = rng.normal(size=(406, 2)) + np.outer(centres, [1, 0])
    first, second, small = groups(values, np.repeat([0, 1, 2], [200, 200, 6]))
    assert first != second
    assert small in (first, second)


def test_noise_between_two_clusters_leaves_no_gap(rng):
    values = rng.random((900, 2)) * [3, 1]
    assert groups(values, np.array([0, -1, 1])[values[:, 0].astype(int)]) == [0, 0]


def test_a_weak_gap_counts_only_beside_a_clear_one():
    scores = np.array([[np.inf, 2, 2], [2, np.inf, 2], [2, 2, np.inf]])
    assert graded(scores)[0, 1:].tolist() == [NO_GAP, NO_GAP]
    scores[2, :2] = scores[:2, 2] = 3
    assert graded(scores)[0, 1:].tolist() == [LIKELY_APART, CLEARLY_APART]
    scores[2, :2] = scores[:2, 2] = np.nan  # A cluster that is untested is no clear gap.
    assert graded(scores)[0, 1:].tolist() == [NO_GAP, UNTESTED]


def test_each_case_is_placed_along_a_direction_found_without_it(rng):
    values = rng.normal(size=(30, 6))
    is_first = np.arange(30) < 12
    first, second = (valley.Cloud.of(values, each) for each in (is_first, ~is_first))
    ridge = 2 * np.eye(6)
    inverse = np.linalg.inv(first.scatter + second.scatter + ridge)
    expected = []
    for case in range(12):
        rest = np.delete(values[:12], case, axis=0)
        step = second.centre - rest.mean(axis=0)
        direction = np.linalg.solve(10 * np.cov(rest.T) + second.scatter + ridge, step)
        expected.append((values[case] - rest.mean(axis=0)) @ direction / (step @ direction))
    close(valley._left_out(values, first, second.centre - first.centre, inverse), expected)


def test_the_splits_count_the_groups_at_every_mark(rng):
    for _ in range(20):
        scores = rng.normal(size=(7, 7))
        scores += scores.T
        for mark in (-3, -2, -1, 0):
            count, numbers = connected_components(scores < mark)
            assert components(scores < mark).tolist() == numbers.tolist()
            assert (splits(scores) >= mark).sum() + 1 == count


def test_coordinates_from_a_few_landmarks_give_every_distance(rng):
    values = rng.normal(size=(100, 4))
    close(pdist(principal_coordinates(cdist(values, values[:10]))), pdist(values), atol=1e-6)


def test_a_subjects_rows_count_once_if_they_keep_to_one_cluster(rng):
    subjects = np.repeat(np.arange(40), 30)
    assert independent_rows(subjects, subjects % 2).tolist() == list(range(0, 1200, 30))
    assert len(independent_rows(subjects, rng.integers(0, 2, 1200))) == 1200


def test_copies_count_once_unless_rounding_made_them(rng):
    values = rng.normal(size=(200, 3))
    assert without_copies(np.tile(values, (3, 1)), rng).tolist() == list(range(200))
    assert len(without_copies(values.round(), rng)) == 200


def test_scales_floors_and_imputed_means_are_tied_and_fine_rounding_is_not(rng):
    trait = rng.normal(size=500)
    imputed = np.where(rng.random(500) < 0.1, 0, trait)
    columns = trait.round(), trait.clip(-0.5), imputed, trait.round(1), trait
    assert tied_columns(np.column_stack(columns)).tolist() == [True] * 3 + [False] * 2


def test_untying_closes_the_gaps_of_a_scale_and_keeps_those_that_many_items_show(rng):
    def scale(traits):
        return (
            (traits + rng.normal(0, 0.4, (600, 1 if traits.std() < 1 else 6))).round().clip(-2, 2)
        )

    one_item = np.column_stack([scale(rng.normal(0, 0.6, (600, 1))), rng.normal(0, 0.2, 600)])
    labels = (one_item[:, 0] > 0).astype(int)
    assert groups(one_item, labels) == [0, 1]
    assert groups(untied(one_item, rng), labels) == [0, 0]
    labels = np.arange(600) % 2
    assert groups(untied(scale(2.4 * labels[:, None] - 1.2), rng), labels) == [0, 1]


@pytest.mark.parametrize("width", [2, 8, 9])
def test_the_neighbours_are_the_nearest_other_cases_even_among_twins(rng, width):
    points = rng.normal(size=(60, width))[rng.integers(60, size=150)]
    points[:20] = points[0]
    graph = Neighbours.of(points)
    distances = cdist(points, points) + np.diag(np.full(150, np.inf))
    found = distances[graph.sources, graph.targets].reshape(150, graph.each)
    np.testing.assert_allclose(found, np.sort(distances)[:, : graph.each], atol=1e-6)
    assert len(set(zip(graph.sources, graph.targets, strict=True))) == found.size
