"""`Transform` and `TopFeatures` by themselves, against NumPy and SciPy."""

import numpy as np
import pandas as pd
import pytest
from helpers import close
from scipy import sparse, stats

import jostle
from jostle.tasks.statistics.blocks import correlated_blocks
from jostle.tasks.statistics.skew import remedies

RNG = np.random.default_rng(0)
AMOUNTS = RNG.lognormal(size=(200, 4))
COUNTS = RNG.poisson(0.6, (60, 9)) + np.eye(60, 9)[np.arange(60) % 9]
ORACLES = {
    "log": np.log,
    "log1p": lambda x: np.log(1 + x),
    "sqrt": lambda x: x**0.5,
    "rank": lambda x: (stats.rankdata(x, axis=0) - 1) / (len(x) - 1),
    "share": lambda x: x / x.sum(axis=1)[:, None],
    "clr": lambda x: np.log(x / stats.gmean(x, axis=1)[:, None]),
    "clip": lambda x: x.clip(*np.percentile(x, [1, 99], axis=0)),
}


@pytest.mark.parametrize("kind", ORACLES)
def test_a_transform_changes_its_columns_and_no_others(kind):
    before = AMOUNTS.copy()
    close(jostle.Transform(kind).fit_transform(AMOUNTS), ORACLES[kind](AMOUNTS), 1e-7)
    expected = AMOUNTS.copy()
    expected[:, [1, 3]] = ORACLES[kind](AMOUNTS[:, [1, 3]])
    frame = pd.DataFrame(AMOUNTS, columns=list("abcd"))
    close(jostle.Transform(kind, ["d", "b"]).fit_transform(frame), expected, 1e-7)
    close(jostle.Transform(kind, [1, 3]).fit_transform(AMOUNTS), expected, 1e-7)
    close(AMOUNTS, before, 0)


@pytest.mark.parametrize("columns", [None, [0, 2, 5]])
@pytest.mark.parametrize("kind", ["log1p", "sqrt", "rank", "share", "clip"])
def test_sparse_counts_stay_sparse_and_give_the_same(kind, columns):
    counts = COUNTS + np.eye(9)[0]
    step = jostle.Transform(kind, columns)
    made = step.fit_transform(sparse.csr_matrix(counts))
    assert made.nnz <= np.count_nonzero(counts)
    close(made.toarray(), step.fit_transform(counts), 1e-7)


def test_new_cases_are_ranked_among_the_fitted_ones():
    step = jostle.Transform("rank").fit([[0], [10], [30]])
    close(step.transform([[5], [20], [99]]), [[0.25], [0.75], [1]])


@pytest.mark.parametrize(
    ("kind", "value"), [("log", 0), ("log1p", -0.5), ("sqrt", -1), ("share", -1), ("clr", 0)]
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_value_outside_the_domain_is_found(kind, value, form):
    values = AMOUNTS.copy()
    values[7, 2] = value
    with pytest.raises(jostle.InputError, match=f"{kind} takes values .*, not {value}") as refusal:
        jostle.Transform(kind, [1, 2]).fit(form(values))
    assert (refusal.value.case, refusal.value.feature) == (7, 2)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_top_features_are_those_of_the_highest_variance(form):
    kept = jostle.TopFeatures(3).fit_transform(form(COUNTS))
    assert sparse.issparse(kept) == (form is not np.asarray)
    expected = COUNTS[:, np.sort(np.argsort(-COUNTS.var(axis=0))[:3])]
    close(sparse.csr_matrix(kept).toarray(), expected)
    assert (
        jostle.TopFeatures(99, dense=True).fit_transform(form(COUNTS)).tolist() == COUNTS.tolist()
    )


def test_skew_gets_its_remedy_and_a_far_group_gets_none():
    rng = np.random.default_rng(1)
    tail = rng.lognormal(size=500)
    columns = {
        "log": tail,
        "log1p": np.floor(3 * tail),
        "rank": tail - 5,
        "bell": rng.normal(10, 1, 500),
        "a far 3%": rng.normal(5, 1, 500) + 30 * (np.arange(500) < 15),
        "a far 10%": rng.normal(5, 1, 500) + 30 * (np.arange(500) < 50),
        "constant": np.ones(500),
    }
    found = remedies(np.column_stack(list(columns.values())), 2)
    assert found.tolist() == ["log", "log1p", "rank", "", "", "", ""]


@pytest.mark.parametrize("features", [30, 900])
def test_blocks_hold_the_features_of_one_factor_whatever_their_signs(features):
    rng = np.random.default_rng(2)
    factor = rng.integers(0, 3, features)
    values = rng.normal(size=(100, 3))[:, factor] * rng.choice([-1, 1], features)
    values += 0.5 * rng.normal(size=values.shape)
    blocks = correlated_blocks(values, values.var(axis=0), 3)
    assert sorted(map(sorted, blocks)) == sorted(
        list(np.flatnonzero(factor == f)) for f in range(3)
    )
