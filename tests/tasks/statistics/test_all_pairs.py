"""The comparison of fits with each other, where the small brute-force cubes do not reach."""

from itertools import permutations

import naive
import numpy as np
import pytest
from helpers import close, in_full
from hypothesis import given, settings
from hypothesis import strategies as st

import jostle
from jostle.tasks.statistics.overlap import encode
from jostle.tasks.statistics.variance import all_pairs, disagreement
from jostle.tasks.statistics.variance.best_of import starts_worth_running
from jostle.tasks.statistics.variance.disagreement import Profiles


@given(st.integers(0, 10**6), st.sampled_from([1, 3, 40, 10**9]))
@settings(max_examples=30)
def test_disagreement_with_any_number_of_clusters(seed, clusters):
    rng = np.random.default_rng(seed)
    labels = rng.choice(rng.integers(-1, clusters, 50), size=(3, 60)).astype(np.int32)
    reference = rng.integers(0, 4, 60).astype(np.int32)
    pairs = np.array([[0, 1], [0, 2], [1, 2]])
    counts, cases, blocks = Profiles.of(encode(labels)[0], reference).disagreements(pairs, 3)
    differ = np.array([naive.together(labels[f]) != naive.together(labels[g]) for f, g in pairs])
    differ &= ~np.eye(60, dtype=bool)
    close(counts, differ.sum(axis=(1, 2)) / 2)
    close(cases, differ.sum(axis=(0, 2)))
    member = (reference[:, None] == [1, 2, 3]).astype(int)
    close(blocks, member.T @ differ.sum(axis=0) @ member / (1 + np.eye(3)))


@pytest.mark.parametrize("at_once", [1, 7, 199])
def test_profiles_are_the_same_however_many_cases_are_taken_at_once(monkeypatch, at_once):
    rng = np.random.default_rng(0)
    codes, reference = rng.integers(3, size=(3, 200)), rng.integers(2, size=200, dtype=np.int32)
    monkeypatch.setattr(disagreement, "CASES_AT_ONCE", at_once)
    found = Profiles.of(codes.astype(np.int8), reference)
    kinds, sizes = np.unique(np.vstack([reference, codes]), axis=1, return_counts=True)
    own = np.vstack([found.reference, found.codes])
    order = np.lexsort(own[::-1])
    assert (own[:, order].tolist(), found.sizes[order].tolist()) == (kinds.tolist(), sizes.tolist())
    assert (own[:, found.of_case] == np.vstack([reference, codes])).all()
    assert (np.diff(found.reference) >= 0).all()


def decompose(cube, order):
    usable = (~cube.failed).sum(axis=1)[order]
    ranking = np.array([cube.ranked(b) for b in order])
    ring = all_pairs.Ring.of(usable, ranking, True, 16)
    reference = (cube.reference + 1).astype(np.int32)

    def codes_of(place):
        return encode(cube.labels[order[place], ranking[place]])[0]

    sums = all_pairs.compare_fits(ring, range(len(order)), codes_of, reference, 3)
    return all_pairs.summarise_pairs(ring, sums, np.bincount(reference)[1:])


def test_partners_are_unbiased(monkeypatch):
    """Averaged over every order of the samples, the shortcut gives the exact answer."""
    cube = naive.random_cube(5, samples=5, failures=False)
    exact = decompose(cube, list(range(5)))
    monkeypatch.setattr(all_pairs, "EXACT_BUDGET", 0)
    monkeypatch.setattr(all_pairs, "PARTNERS", 2)
    short = [decompose(cube, [0, *order]) for order in permutations(range(1, 5))]
    assert (exact["partners"], short[0]["partners"]) == (4, 2)
    assert np.std([each["pair_variance"][0] for each in short]) > 1e-4
    for name in ("pair_variance", "case_variance", "cluster_variance", "best_of_total"):
        close(np.mean([each[name] for each in short], axis=0), exact[name])


def test_partners_with_failed_fits_are_recorded_and_near_the_exact_answer(monkeypatch):
    cube = naive.random_cube(6, samples=60)
    exact = jostle.from_labels(*cube.arguments)["original"]
    monkeypatch.setattr(all_pairs, "EXACT_BUDGET", 0)
    result = jostle.from_labels(*cube.arguments)
    short = result["original"]
    assert short.partners == 8
    assert "compared with 8 others" in in_full(result)
    close(short.pair_variance[1], exact.pair_variance[1])
    assert float(short.pair_total) == pytest.approx(float(exact.pair_total), rel=0.02)
    close(short.case_variance.mean("case"), short.pair_variance)


@pytest.mark.parametrize(
    ("total", "margin", "worth"),
    [
        ([1, 0.5, 0.31, 0.3], 0.01, 3),
        ([1, 0.97, 0.95, 0.94], 0.01, 1),
        ([1, 0.8, 0.7, 0.6], 0.5, 1),
        ([1, 0.8, 0.6, 0.4], 0.01, 4),
        ([0, 0], 0, 1),
    ],
)
def test_advice_on_starts_follows_the_total(total, margin, worth):
    assert starts_worth_running(np.array(total, float), np.full(len(total), margin)) == worth
