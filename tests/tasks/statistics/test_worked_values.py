"""The worked values of docs/statistics.md, and answers recorded from R."""

import numpy as np
import pytest
from helpers import close, in_full, oracle

import jostle


def test_jaccard_of_four_cases():
    # Cases a b c d e x y z. Each fit has one cluster, and the rest is noise.
    reference = [0, 0, 0, 0, -1, -1, -1, -1]
    fits = [
        [0, 0, 0, 0, -1, -1, -1, -1],
        [0, 0, 0, -1, 0, -1, -1, -1],
        [-1, -1, -1, 0, -1, 0, 0, 0],
    ]
    found = jostle.from_labels(np.array(fits)[:, None], reference)["original"]
    close(found.best_jaccard[:, 0, 0], [1, 3 / 5, 1 / 7])


def test_mean_of_matched_agreements():
    reference = np.repeat([0, 1], 10)
    fits = [np.where(np.arange(20) < wrong, 1, reference) for wrong in (2, 3, 4, 1)]
    result = jostle.from_labels(np.array(fits)[:, None], reference)
    close(result["original"].scores.sel(score="matched_agreement")[:, 0], [0.9, 0.85, 0.8, 0.95])
    close(result.table("scores").set_index("score").loc["matched_agreement", "mean"], 0.875)


def test_within_between_and_contrast():
    fits = [[[0, 0, 1, 1]]] * 3 + [[[0, 0, 0, 1]]]
    found = jostle.from_labels(fits, [0, 0, 1, 1])["original"]
    close([found.within, found.between, found.contrast], [0.875, 0.125, 0.75])


@pytest.mark.parametrize(
    ("scores", "ms_a", "ms_s", "sampling"),
    [
        ([[1, 1, 0], [1, 1, 1], [0, 0, 1], [0, 0, 0]], 1 / 6, 5 / 9, 7 / 54),
        ([[0.1, 0.3], [0.5, 0.7], [0.2, 0.4]], 0.02, 13 / 150, 1 / 30),
        ([[0.1, 0.5], [0.2, 0.6], [0.3, 0.7]], 0.08, 0.02, -0.03),
    ],
)
def test_variance_components(scores, ms_a, ms_s, sampling):
    found = jostle.variance_components(scores)
    close([found.ms_algorithmic, found.ms_sampling, found.sampling], [ms_a, ms_s, sampling])
    close([found.algorithmic, found.total, found["mean"]], [ms_a, sampling + ms_a, np.mean(scores)])


def test_all_pairs_sees_movement_that_one_score_hides():
    reference = np.repeat([0, 1, 2], 4)
    merges = [np.where(reference == a, b, reference) for a, b in ((0, 1), (1, 2), (0, 2))]
    result = jostle.from_labels([merges] * 3, reference)
    found = result["original"].sel(source="algorithmic")
    assert found.score_variance.sel(score="pair_disagreement") == 0
    close(2 * found.pair_variance, 32 / 66)
    assert "no clear evidence of a sampling component" in in_full(result)


@pytest.mark.parametrize("case", oracle("clusterboot")["cases"], ids=lambda case: case["name"])
def test_recurrence_equals_clusterboot(case):
    result = jostle.from_labels(np.array(case["labels"])[:, None], case["reference"], case["draws"])
    close(result["original"].best_jaccard[:, 0], case["jaccard"])
    summary = result.summary()
    close(summary.recurrence, case["mean"])
    close(summary.dissolved * 25, case["dissolved"])
    close(summary.recovered * 25, case["recovered"])


@pytest.mark.parametrize("table", oracle("reml")["tables"])
def test_reml_equals_lme4(table):
    found = jostle.variance_components(table["scores"], method="reml")
    names = ("sampling", "algorithmic", "mean")
    total = table["sampling"] + table["algorithmic"]
    close([found[name] for name in names], [table[name] for name in names], atol=1e-4 * total)
