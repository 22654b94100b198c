"""The rule that names a setting, on settings made by hand."""

import numpy as np
from helpers import close
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from jostle.tasks.statistics.choosing import Contender, adjusted_rand, recommend

CASES = np.arange(120)


def setting(splits, recurrence):
    parts = len(splits) + 1 if splits else len(recurrence)
    return Contender(parts, np.array(splits, float), np.array(recurrence), min(recurrence) >= 0.75)


def chosen(*every):
    """Each setting cuts a row of cases into equal parts."""

    def shared(*places):
        return contingency_matrix(*(CASES * every[at].parts // 120 for at in places))

    return recommend(every, shared)


def test_the_most_groups_win_and_needless_clusters_cost():
    made = chosen(setting([9], [1, 1]), setting([9, 4], [0.9] * 3), setting([9, 4], [0.7] * 5))
    assert (made.best, made.shows_structure) == (1, True)


def test_any_gap_beats_any_recurrence():
    assert chosen(setting([], [1, 1]), setting([3], [0.3] * 6)).best == 1


def test_without_a_gap_the_weakest_cluster_decides():
    made = chosen(setting([], [1]), setting([], [0.99, 0.8]), setting([], [0.85] * 3))
    assert (made.best, made.shows_structure) == (2, False)
    assert chosen(setting([], [1])).best is None


def test_levels_must_nest_and_come_back():
    made = chosen(
        setting([9], [1] * 2),
        setting([9, 9], [1] * 3),  # Thirds cut across quarters.
        setting([9, 9, 9], [1] * 4),
        setting([], [0.8] * 8),
        setting([], [0.6] * 12),
    )
    assert (made.best, made.coarser, made.finer) == (2, [0], [3])


def test_the_adjusted_rand_index_is_scikit_learns():
    rng = np.random.default_rng(0)
    for _ in range(10):
        first = rng.integers(0, 4, 50)
        second = np.where(rng.random(50) < 0.6, first, rng.integers(0, 6, 50))
        shared = contingency_matrix(first, second).astype(float)
        close(adjusted_rand(shared), adjusted_rand_score(first, second))
