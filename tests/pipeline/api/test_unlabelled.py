"""Fits from elsewhere that label only the cases which they drew."""

from itertools import combinations

import naive
import numpy as np
import pytest
from helpers import assert_same_run, close, in_full

import jostle

REFERENCE = np.repeat([0, 1, 2], [12, 10, 8])
DRAWS = np.random.default_rng(0).multinomial(30, np.full(30, 1 / 30), 6)


def with_holes(labels, hole):
    return np.where(DRAWS[:, None] > 0, labels, hole)


def test_undrawn_cases_are_no_disagreement_however_they_are_marked():
    labels = np.tile(REFERENCE, (6, 2, 1))
    result = jostle.from_labels(with_holes(labels, -1), REFERENCE, DRAWS, pairs=[(0, 1)])
    overall, clusters = result.table("overall").iloc[0], result.summary()
    assert (overall.total, result.table("pairs").together.item()) == (0, 1)
    assert (clusters[["recurrence", "matched_jaccard", "fate_kept"]] == 1).all(axis=None)
    assert clusters.out_of_bag.isna().all()
    close(result.table("scores")["mean"], [0, 1, 1, 0, 0, 3])
    close(result["original"].membership, np.eye(3)[REFERENCE])
    assert "Undrawn cases have no labels" in in_full(result)
    masked = np.ma.masked_array(labels, with_holes(labels, -1) < 0)
    for marked in (*(with_holes(labels, hole) for hole in (np.nan, -2, -(2**31))), masked):
        assert_same_run(jostle.from_labels(marked, REFERENCE, DRAWS, pairs=[(0, 1)]), result)


def test_two_fits_are_compared_on_the_cases_that_both_label():
    rng = np.random.default_rng(1)
    labels = np.where(rng.random((6, 2, 30)) < 0.2, rng.integers(-1, 3, (6, 2, 30)), REFERENCE)
    result = jostle.from_labels(with_holes(labels, np.nan), REFERENCE)
    assert (result.fits.draws.values == (DRAWS > 0)).all()

    def apart(b, r, c, s):
        both = (DRAWS[b] > 0) & (DRAWS[c] > 0)
        return naive.distance(labels[b, r, both], labels[c, s, both])

    between = [apart(b, r, c, s) for b, c in combinations(range(6), 2) for r, s in np.ndindex(2, 2)]
    overall = result.table("overall").iloc[0]
    close(2 * overall.total, np.mean(between))
    close(2 * overall.algorithmic, np.mean([apart(b, 0, b, 1) for b in range(6)]))
    close(result["original"].case_total.mean(), overall.total)


def test_noise_among_undrawn_cases_that_have_labels_is_still_noise():
    labels = np.tile(REFERENCE, (6, 1, 1))
    labels[0, 0, DRAWS[0] == 0] = -1
    assert jostle.from_labels(labels, REFERENCE, DRAWS).table("overall").total.item() > 0


def test_a_drawn_case_without_a_label_is_refused():
    labels = with_holes(np.tile(REFERENCE, (6, 1, 1)), np.nan)
    labels[2, 0, DRAWS[2].argmax()] = np.nan
    with pytest.raises(jostle.InputError, match=rf"none at \(2, 0, {DRAWS[2].argmax()}\), though"):
        jostle.from_labels(labels, REFERENCE, DRAWS)
