"""Latent classes, against StepMix and the likelihood written out."""

import numpy as np
import pandas as pd
import pytest
from helpers import close
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.metrics import adjusted_rand_score
from stepmix import StepMix

from jostle import LatentClass

RNG = np.random.default_rng(0)
CLASS = RNG.integers(3, size=400)
BINARY = (RNG.random((400, 9)) < RNG.choice([0.15, 0.85], (3, 9))[CLASS]) * 1.0
LEVELS = np.where(RNG.random((400, 2)) < 0.6, CLASS[:, None], RNG.integers(3, size=(400, 2)))
NUMBERS = (RNG.normal(size=(400, 2)) + 1.5 * CLASS[:, None]) * [1, 100]
WHOLE = np.hstack([BINARY, LEVELS, NUMBERS])
X = np.where(RNG.random(WHOLE.shape) < 0.1, np.nan, WHOLE)
WEIGHTS = RNG.integers(4, size=400)
PARTS = {"binary_nan": 9, "categorical_nan": 2, "continuous_nan": 2}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("parts", [1, 3])
def test_every_step_is_stepmixs_from_the_same_start(parts):
    kinds = dict(list(PARTS.items())[:parts])
    cases, weights = X[:, : sum(kinds.values())], WEIGHTS + 1.0

    def theirs(steps):
        described = {name: {"model": name, "n_columns": n} for name, n in kinds.items()}
        model = StepMix(3, measurement=described, max_iter=steps, abs_tol=0, random_state=0)
        return model.set_params(progress_bar=0).fit(cases, sample_weight=weights)

    ours = LatentClass(3, init=theirs(3).predict_proba(cases), max_iter=7, tol=0, reg_covar=0)
    ours.fit(cases, sample_weight=weights)
    np.testing.assert_allclose(
        ours.predict_proba(cases), theirs(10).predict_proba(cases), atol=2e-4
    )
    assert ours.lower_bound_ == pytest.approx(
        theirs(10).score(cases, sample_weight=weights), abs=1e-5
    )
    assert ours.n_parameters_ == theirs(1).n_parameters


def test_the_attributes_give_the_likelihood_and_the_criteria():
    model = LatentClass(3, random_state=0).fit(X, sample_weight=WEIGHTS)
    logs = np.tile(np.log(model.weights_), (400, 1))
    for column, levels, chances in zip(X.T, model.levels_, model.probabilities_, strict=False):
        logs += (column[:, None] == levels) @ np.log(chances).T
    logs += np.nansum(norm.logpdf(X[:, None, -2:], model.means_, np.sqrt(model.variances_)), axis=2)
    densities = logsumexp(logs, axis=1)
    bic = (3 * (9 + 4 + 4) + 2) * np.log(WEIGHTS.sum()) - 2 * WEIGHTS @ densities
    assert model.bic(X, WEIGHTS) == pytest.approx(bic) == model.criterion_
    assert model.icl(X, WEIGHTS) == pytest.approx(
        bic - 2 * WEIGHTS @ (logs.max(axis=1) - densities)
    )


@pytest.mark.parametrize("columns", [9, 13])
def test_a_weight_is_a_repeated_row(columns):
    rows, cases = np.repeat(np.arange(400), WEIGHTS), X[:, :columns]
    weighted = LatentClass(3, init=CLASS).fit(cases, sample_weight=WEIGHTS)
    repeated = LatentClass(3, init=CLASS[rows]).fit(cases[rows])
    np.testing.assert_allclose(
        weighted.predict_proba(cases), repeated.predict_proba(cases), atol=1e-8
    )


@pytest.mark.parametrize("criterion", ["bic", "icl"])
def test_selection_finds_three_classes_and_none_in_noise(criterion):
    model = LatentClass(range(1, 6), criterion=criterion, n_init=3, random_state=0)
    assert adjusted_rand_score(model.fit_predict(X), CLASS) > 0.85
    assert len(model.weights_) == 3
    assert len(model.fit(np.random.default_rng(1).permuted(X, axis=0)).weights_) == 1


def test_text_and_new_levels():
    frame = pd.DataFrame(X[:, :9]).map({0: "no", 1: "yes"}.get).add_prefix("q")
    text, codes = (LatentClass(3, random_state=0).fit(each) for each in (frame, X[:, :9]))
    assert (text.lower_bound_, text.levels_[0].tolist()) == (codes.lower_bound_, ["no", "yes"])
    new, gap = (text.predict_proba(frame.assign(q0=value)) for value in ("perhaps", None))
    np.testing.assert_array_equal(new, gap)


def test_a_gaussian_feature_with_few_values_collapses():
    assert LatentClass(3, categorical=[], init=CLASS).fit(np.c_[CLASS == 0, NUMBERS]).degenerate_


@pytest.mark.parametrize(("k", "features"), [(1, 9), (3, 9), (4, 9), (7, 30), (3, 1500)])
def test_posteriors_follow_from_the_probabilities_even_where_their_product_underflows(k, features):
    X = np.random.default_rng(0).integers(2, size=(60, features))
    model = LatentClass(k, random_state=0).fit(X)
    logs = np.log(model.weights_) + sum(
        np.log(own.T[column]) for own, column in zip(model.probabilities_, X.T, strict=True)
    )
    density = np.logaddexp.reduce(logs, axis=1)
    close(model.predict_proba(X), np.exp(logs - density[:, None]), 1e-9)
    close(model.score(X), density.mean(), 1e-8)


# McCutcheon's (1987) four items of the 1982 General Social Survey: each pattern, and its count.
SURVEY = """
1111 419 1112 35 1113 2 1121 71 1122 25 1123 5 1211 270 1212 25 1213 4 1221 42 1222 16 1223 5
2111 23 2112 4 2113 1 2121 6 2122 2 2211 43 2212 9 2213 2 2221 9 2222 3 2223 2 3111 26 3112 3
3121 1 3122 2 3211 85 3212 23 3213 6 3221 13 3222 12 3223 8
"""
ANSWERS = np.repeat(
    [list(map(int, each)) for each in SURVEY.split()[::2]], list(map(int, SURVEY.split()[1::2])), 0
)


def test_starts_that_are_bound_for_one_optimum_reach_polcas():
    def totals(**options):
        models = [LatentClass(3, random_state=seed, **options).fit(ANSWERS) for seed in range(12)]
        assert all(model.converged_ for model in models)
        return np.array([model.lower_bound_ * len(ANSWERS) for model in models])

    polished, plain = totals(), totals(polish=False)
    best = polished[polished > -2755]
    assert len(best) >= 4
    close(best, np.full(len(best), -2754.5454), 1e-4)
    assert plain.max() < best.min() - 0.01


@pytest.mark.parametrize(("cases", "k"), [(ANSWERS, 4), (X, 5)])
def test_plain_em_finds_nothing_beyond_the_end_of_a_start(cases, k):
    for seed in range(4):
        model = LatentClass(k, random_state=seed).fit(cases)
        further = LatentClass(k, init=model.predict_proba(cases), tol=0, max_iter=2000).fit(cases)
        assert further.lower_bound_ - model.lower_bound_ < 1e-8
        assert further.predict(cases).tolist() == model.predict(cases).tolist()


def test_max_iter_counts_every_pass_and_the_objective_is_that_of_the_parameters():
    whole = LatentClass(4, random_state=0).fit(ANSWERS)
    limits = [1, 2, *range(3, whole.n_iter_, 7)]
    models = [LatentClass(4, max_iter=n, random_state=0).fit(ANSWERS) for n in limits]
    assert [model.n_iter_ for model in models] == limits
    close(
        [model.lower_bound_ for model in models], [model.score(ANSWERS) for model in models], 1e-12
    )
    assert np.diff([model.lower_bound_ for model in models]).min() > -1e-10
    assert not models[2].converged_


def test_a_loose_tol_stops_plain_em():
    one, other = (LatentClass(3, tol=1e-3, polish=p, random_state=0) for p in (True, False))
    assert one.fit(ANSWERS).n_iter_ == other.fit(ANSWERS).n_iter_ < 30
    assert one.lower_bound_ == other.lower_bound_


@pytest.mark.parametrize("k", [1, 4, 5, 8, 9])
@pytest.mark.parametrize("features", [3, 6, 9, 12, 20])
def test_a_step_is_the_textbooks_for_any_number_of_classes_and_groups_of_features(k, features):
    rng = np.random.default_rng([k, features])
    cases = rng.choice([-1.5, 0, 7, np.nan], (301, features))
    weights, posteriors = rng.integers(1, 4, 301), rng.dirichlet(np.ones(k), 301)
    model = LatentClass(k, init=posteriors, max_iter=2, tol=0).fit(cases, sample_weight=weights)
    marks = cases[:, :, None] == [-1.5, 0, 7]
    for _ in range(2):
        masses = weights[:, None] * posteriors
        counts = np.einsum("ic,ifl->fcl", masses, marks)
        chances = counts / counts.sum(axis=2, keepdims=True)
        shares = masses.sum(axis=0) / weights.sum()
        logs = np.log(shares) + np.einsum("ifl,fcl->ic", marks, np.log(chances))
        densities = logsumexp(logs, axis=1)
        posteriors = np.exp(logs - densities[:, None])
    np.testing.assert_allclose(model.probabilities_, chances, rtol=1e-10)
    np.testing.assert_allclose(model.predict_proba(cases), posteriors, rtol=1e-10)
    assert model.lower_bound_ == pytest.approx(np.average(densities, weights=weights), abs=1e-12)
