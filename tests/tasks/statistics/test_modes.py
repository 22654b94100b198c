"""Refits that fall into distinct solutions are told from one cloud, and from a continuum."""

import numpy as np
import pytest
from helpers import close, in_full
from sklearn.metrics import rand_score

import jostle
from jostle.tasks.statistics.summaries.modes import modes

POINTS = np.random.default_rng(0).normal(size=(300, 2))
KINDS = [np.arange(300) % 3, np.arange(300) // 100, np.arange(300) // 5 % 3]


def cut(angle):
    return (POINTS @ [np.cos(angle), np.sin(angle)] > 0).astype(np.int32)


def blurred(labels, share, rng):
    return np.where(rng.random(300) < share, rng.integers(3, size=300), labels).astype(np.int32)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: cut(rng.uniform(0, np.pi)),
        lambda rng: cut(rng.uniform(0, 1)),
        lambda rng: cut(0.1 * rng.standard_t(2)),
        lambda rng: blurred(KINDS[0], rng.exponential(0.05), rng),
    ],
    ids=["circle", "arc", "heavy tails", "cloud"],
)
def test_one_kind_is_seldom_taken_for_several(draw):
    rng = np.random.default_rng(1)
    runs = [modes(np.array([draw(rng) for _ in range(size)])) for size in (12, 25, 100) * 10]
    assert sum(len(each) > 0 for each in runs) <= 1


@pytest.mark.parametrize("counts", [(7, 3), (60, 40), (50, 35, 15)])
def test_each_solution_is_told_with_its_share(counts):
    rng = np.random.default_rng(2)
    kinds = rng.permutation(np.repeat(range(len(counts)), counts))
    labels = np.array([[rng.permutation(3)[blurred(KINDS[k], 0.01, rng)]] for k in kinds])
    result = jostle.from_labels(labels, KINDS[0])
    table = result.table("refit_solutions")
    close(table.share, np.divide(counts, sum(counts)))
    close(table.disagreement, [1 - rand_score(KINDS[0], k) for k in KINDS[: len(counts)]], 0.02)
    assert f"fall into {len(counts)} distinct solutions" in in_full(result)
    assert (
        f"{table.share[1]:.0%} centre on a fit that disagrees with the reference on 4"
        in in_full(result)
    )


def test_fits_that_differ_in_a_case_or_two_are_one_solution():
    labels = np.tile(KINDS[0], (40, 1, 1))
    labels[::2, 0, :2] = 2
    assert "distinct solutions" not in in_full(jostle.from_labels(labels, KINDS[0]))
