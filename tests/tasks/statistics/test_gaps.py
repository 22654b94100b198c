"""The dip against another program, and the gap test on populations whose truth is known."""

import numpy as np
import pytest
from helpers import close, oracle

from jostle.tasks.statistics.dip import dip, dip_p
from jostle.tasks.statistics.gaps import Parted, gap_p


def test_the_dip_and_its_p_value_are_diptests():
    for case in oracle("diptest")["cases"]:
        values = np.array(case["values"])
        close(dip(values), case["dip"])
        close(dip_p(values), case["p"], atol=0.004 + 0.15 * case["p"])


def p_between(values, labels, groups=None):
    """With the labels that a faultless method would give in every sample."""
    rng, codes = np.random.default_rng(0), (labels + 1).astype(np.int32)
    drawn = rng.random((21, len(values) if groups is None else groups.max() + 1)) < 0.63
    drawn = drawn if groups is None else drawn[:, groups]
    k = labels.max() + 1
    p = gap_p(values, (Parted.of(codes - 1, each, codes, k, groups) for each in drawn), k)
    return p[np.triu_indices(k, 1)]


def test_cells_of_a_large_uniform_table_have_no_gaps_though_each_pair_has_a_waist():
    values = np.random.default_rng(0).uniform(-1.3, 1.3, (20_000, 2))
    turns = np.arange(6) * np.pi / 3
    centres = np.vstack([[0, 0], np.column_stack([np.cos(turns), np.sin(turns)])])
    labels = np.linalg.norm(values[:, None] - centres, axis=2).argmin(axis=1)
    level = 0.05 / 21  # Over the 21 pairs.
    assert dip_p(values[labels < 2, 0]) < level < p_between(values, labels).min()


def test_the_ends_of_a_continuum_have_no_gap_though_another_cluster_lies_between():
    values = np.random.default_rng(0).normal(size=(900, 2)) * [5, 1]
    assert p_between(values, np.digitize(values[:, 0], [-3, 3])).min() > 0.2


def test_a_gap_to_a_third_cluster_is_none_between_two_halves():
    values = np.random.default_rng(0).normal(size=(600, 2))
    values[400:, 0] += 9
    p = p_between(values, np.digitize(values[:, 0], [0, 4.5]))
    assert (p <= 0.05).tolist() == [False, True, True]


@pytest.mark.parametrize("kind", ["a small group beside a large", "side by side along a size"])
def test_gaps_that_are_easy_to_miss(kind):
    rng = np.random.default_rng(0)
    labels = (np.arange(600) < (20 if "small" in kind else 300)).astype(int)
    values = rng.normal(size=(600, 4)) + np.outer(labels, [8, 0, 0, 0])
    if "size" in kind:
        values += 60 * rng.normal(size=(600, 1)) + 40 * labels[:, None]
    assert p_between(values, labels).item() < 0.01


def test_the_rows_of_one_subject_count_once():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 30)
    values = rng.random((40, 1))[groups] + rng.normal(0, 0.002, (1200, 1))
    labels = (values[:, 0] > 0.5).astype(int)
    assert p_between(values, labels).item() < 0.01
    assert p_between(values, labels, groups).item() > 0.05


def test_too_few_cases_leave_it_unknown():
    labels = np.arange(10) % 2
    values = np.random.default_rng(0).normal(size=(10, 2)) + 50 * labels[:, None]
    assert np.isnan(p_between(values, labels)).all()
