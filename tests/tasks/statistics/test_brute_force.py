"""Each reduction against its definition, on cubes with noise, failures and a two-case cluster."""

from itertools import combinations

import naive
import numpy as np
import pytest
from helpers import close
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

import jostle

PAIRS = [(0, 1), (2, 9), (15, 4)]
BATCH = np.arange(16) % 3
KNOWN = np.array([*"aabbbcabca", None, *"bbca", None], dtype=object)


def largest(reference, labels):
    return max(map(len, naive.groups(labels).values()), default=0) - (reference == 0).sum()


@pytest.fixture(
    scope="module", params=[(0, True, True), (1, False, True), (2, True, False), (3, True, True)]
)
def case(request):
    seed, objective, failures = request.param
    cube = naive.random_cube(seed, samples=6 + seed % 2, objective=objective, failures=failures)
    asked = {"pairs": PAIRS, "batch": BATCH, "purity": KNOWN, "scores": {"largest": largest}}
    result = jostle.from_labels(*cube.arguments, consensus=True, **asked)
    return cube, result["original"].load(), result


def at(values, fits):
    return np.array([values[fit] for fit in fits])


def test_headline_fits(case):
    cube, _, result = case
    assert sorted(map(tuple, np.argwhere(result.fits.headline.values))) == cube.headline


def test_recurrence_and_what_is_quoted_with_it(case):
    cube, found, _ = case
    best = naive.best_jaccard(cube)
    close(found.best_jaccard, best)
    for g in range(3):
        values = [v for v in at(best, cube.headline)[:, g] if not np.isnan(v)]
        means = [
            naive.mean(best[f][g] for f in cube.headline if f[0] == b) for b in range(len(best))
        ]
        means = [m for m in means if not np.isnan(m)]
        close(found.recurrence[g], np.mean(values))
        close(found.recurrence_band[g], np.percentile(values, [5, 95]))
        close(found.recurrence_error[g], np.std(means, ddof=1) / np.sqrt(len(means)))
        close(found.recurrence_without_failures[g], naive.mean(at(best, cube.successful)[:, g]))
        close(found.dissolved[g], np.mean([v <= 0.5 for v in values]))
        close(found.recovered[g], np.mean([v > 0.75 for v in values]))
        assert found.fits_counted[g] == len(values)
        assert found["size"][g] == len(cube.clusters[g])


def chosen_matchings(cube, found):
    """For each usable fit, the best matchings that give the stored Jaccard indexes."""
    chosen = {}
    for fit in map(tuple, np.argwhere(~cube.failed)):
        chosen[fit] = [
            matched
            for matched in naive.best_matchings(cube.clusters, cube.labels[fit])
            if np.allclose(
                [
                    naive.jaccard(g, c) if c else 0
                    for g, c in zip(cube.clusters, matched, strict=True)
                ],
                found.matched_jaccard.values[fit],
            )
        ]
    return chosen


def test_matching(case):
    cube, found, _ = case
    chosen = chosen_matchings(cube, found)
    assert all(chosen.values())
    assert np.isnan(found.matched_jaccard.values[cube.failed]).all()
    for fit, (matched, *_) in chosen.items():
        assert found.unmatched[fit] == len(naive.groups(cube.labels[fit])) - sum(map(bool, matched))
    sizes = [[len(c or ()) for c in chosen[fit][0]] for fit in cube.successful]
    jaccards = at(found.matched_jaccard.values, cube.successful)
    for stored, values in ((found.size_summary, sizes), (found.jaccard_summary, jaccards)):
        expected = (
            np.mean(values, 0),
            np.std(values, 0, ddof=1),
            np.min(values, 0),
            np.max(values, 0),
        )
        close(stored.T, expected)


def test_membership_lies_between_the_tied_matchings(case):
    cube, found, _ = case
    chosen = chosen_matchings(cube, found)
    options = [
        np.array(
            [[[i in (c or ()) for c in matched] for i in range(16)] for matched in chosen[fit]]
        )
        for fit in cube.successful
    ]
    low, high = (np.mean([pick(o, axis=0) for o in options], axis=0) for pick in (np.min, np.max))
    assert (low == high).mean() > 0.7
    assert (low - 1e-12 <= found.membership).all()
    assert (found.membership <= high + 1e-12).all()


def test_scores_and_their_components(case):
    cube, found, _ = case
    scores = cube.each_fit(
        lambda fit: [*naive.scores(cube.reference, fit).values(), largest(cube.reference, fit)]
    )
    assert list(found.score.values) == [*naive.scores(cube.reference, cube.reference), "largest"]
    close(found.scores.transpose("sample", "start", "score"), scores)
    close(found.score_summary.sel(statistic="mean"), at(scores, cube.successful).mean(axis=0))
    for prefix, values in (("score", scores), ("jaccard", found.matched_jaccard.values)):
        expected = naive.anova_each(values)
        close(found[f"{prefix}_variance"], expected[:, :2])
        close(found[f"{prefix}_total"], expected[:, 2])
    bounds = naive.jackknife(naive.anova, scores[..., 0], most=0.25)
    close(found.score_variance_interval[0], bounds[:2])
    close(found.score_total_interval[0], bounds[2])
    low, high = np.percentile(at(scores, cube.successful)[:, 5], [5, 95])
    close(found.count_interval, [np.floor(low), np.ceil(high)])


def test_fates(case):
    cube, found, _ = case
    names = list(found.outcome.values)
    expected = cube.each_fit(
        lambda fit: [names.index(naive.fate(g, cube.clusters, fit)) for g in cube.clusters]
    )
    close(found.fate, np.nan_to_num(expected, nan=-1))
    close(found.fate_share, (at(expected, cube.successful)[..., None] == np.arange(5)).mean(axis=0))
    assert len(np.unique(expected[~cube.failed])) >= 4


def test_support(case):
    cube, found, _ = case
    expected = naive.support(cube)
    close(found.support, expected[:, :3])
    close(found.unresolved, expected[:, 3])
    close(
        found.own_support,
        [expected[i, g] if g >= 0 else np.nan for i, g in enumerate(cube.reference)],
    )
    close(
        found.cluster_support,
        [[naive.mean(expected[list(g), h]) for h in range(3)] for g in cube.clusters],
    )


def test_pooled_coassociation(case):
    cube, found, _ = case
    pooled = np.zeros((2, 3, 3))
    counts = np.array(naive.pair_counts(cube))
    for i, j in combinations(np.flatnonzero(cube.reference >= 0), 2):
        for block in {
            (cube.reference[i], cube.reference[j]),
            (cube.reference[j], cube.reference[i]),
        }:
            pooled[:, *block] += counts[:, i, j]
    with np.errstate(invalid="ignore"):
        close(found.coassociation, pooled[0] / pooled[1])
    own = np.eye(3, dtype=bool)
    within, between = (pooled[0][part].sum() / pooled[1][part].sum() for part in (own, ~own))
    close([found.within, found.between, found.contrast], [within, between, within - between])


def test_consensus(case):
    cube, _, result = case
    joined, counted = naive.pair_counts(cube)
    with np.errstate(invalid="ignore"):
        matrix = joined / counted
    close(result.consensus.coassociation, matrix, atol=1e-7)
    shares = [v for v in matrix[np.triu_indices(16, 1)] if not np.isnan(v)]
    close(result.consensus.ambiguous, np.mean([0.1 < v < 0.9 for v in shares]))
    votes = [
        [cube.labels[fit][i] >= 0 for fit in cube.successful if cube.draws[fit[0], i]]
        for i in range(16)
    ]
    kept = np.array([2 * sum(each) > len(each) for each in votes])
    distances = 1 - np.nan_to_num(matrix[np.ix_(kept, kept)]).astype(np.float32)
    expected = np.full(16, -1)
    expected[kept] = fcluster(linkage(squareform(distances), "average"), 3, "maxclust")
    assert (naive.together(result.consensus.partition) == naive.together(expected)).all()


def test_all_pairs_overall_by_case_and_by_cluster(case):
    cube, found, _ = case
    indicators = cube.each_fit(naive.together)
    each = naive.anova_each(indicators)
    others = ~np.eye(16, dtype=bool)
    close(found.pair_variance, each[others].mean(axis=0)[:2])
    close(found.pair_total, each[others].mean(axis=0)[2])
    close(found.case_variance, [each[i, others[i], :2].mean(axis=0) for i in range(16)])
    close(found.case_total, [each[i, others[i], 2].mean() for i in range(16)])
    for g, h in np.ndindex(3, 3):
        block = np.outer(cube.reference == g, cube.reference == h) & others
        close(found.cluster_variance[g, h], each[block].mean(axis=0)[:2])
        close(found.cluster_total[g, h], each[block].mean(axis=0)[2])
    upper = indicators[..., *np.triu_indices(16, 1)]
    bounds = naive.jackknife(lambda values: naive.anova_each(values).mean(axis=0), upper, most=0.25)
    close(found.pair_variance_interval, bounds[:2])
    close(found.pair_total_interval, bounds[2])


def test_best_of_m(case):
    cube, found, _ = case
    if cube.objective is None:
        assert "best_of_total" not in found
        return
    total, algorithmic = np.array([naive.best_of(cube, m) for m in (1, 2, 3, 4)]).T
    close(found.best_of_total, total)
    close(found.best_of_variance.T, [total - algorithmic, algorithmic])


def test_named_pairs(case):
    cube, found, _ = case
    indicators = cube.each_fit(lambda fit: [naive.together(fit)[pair] for pair in PAIRS])
    close(found.together, indicators)
    close(found.together_variance, naive.anova_each(indicators)[:, :2])
    joined, counted = naive.pair_counts(cube)
    close(
        found.pair_coassociation, [joined[p] / counted[p] if counted[p] else np.nan for p in PAIRS]
    )


def test_batches(case):
    cube, found, _ = case
    for level in range(3):
        inside = level == BATCH
        alone = naive.Cube(
            cube.labels, cube.reference, cube.draws * inside, cube.objective, cube.failed
        )
        best = at(naive.best_jaccard(alone), cube.headline)
        close(found.batch_recurrence[level], [naive.mean(column) for column in best.T])
        close(found.batch_variance[level], found.case_variance.values[inside].mean(axis=0))
        close(found.batch_size[level], [inside[list(g)].sum() for g in cube.clusters])


def test_purity(case):
    cube, found, _ = case
    for g, members in enumerate(cube.clusters):
        known = sorted(KNOWN[i] for i in members if KNOWN[i] is not None)
        commonest = max(known, key=known.count, default="")
        assert found.purity_label[g] == commonest
        close(found.purity[g], known.count(commonest) / len(known) if known else np.nan)


def test_out_of_bag(case):
    cube, found, _ = case

    def score(members, b, r):
        if not (own := members - cube.drawn(b)):
            return np.nan
        others = [] if cube.failed[b, r] else naive.groups(cube.labels[b, r]).values()
        undrawn = [each - cube.drawn(b) for each in others]
        return max((len(own & each) / len(own | each) for each in undrawn), default=0)

    expected = [naive.mean(score(g, *fit) for fit in cube.headline) for g in cube.clusters]
    close(found.out_of_bag, expected)
