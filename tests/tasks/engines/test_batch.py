"""The batch route equals plain fits, and its kernels are safe to call from threads."""

import importlib
import pkgutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.extending import is_jitted
from numpy.testing import assert_array_equal
from sklearn.base import clone

from jostle import KMedoids, LatentClass, Leiden
from jostle.errors import InputError
from jostle.tasks import engines
from jostle.tasks.engines.batch import check_parameters, fit_starts
from jostle.tasks.engines.kernels.em import run_em
from jostle.tasks.engines.kernels.families import CODES, family_rules
from jostle.tasks.engines.kernels.seeding import deal_labels
from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.vectors.tiles import distinct_cases
from jostle.tasks.fitting.preprocessing import Space
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.refit import fit_batch, fit_one

SEEDS = [7, 0, 2**32 - 1, 12345]


def shifted(X, n_bytes):
    """Copy X to an address that many bytes past an allocation."""
    copy = np.empty(X.nbytes + n_bytes, np.uint8)[n_bytes:].view(np.float64).reshape(X.shape)
    copy[...] = X
    return copy


@pytest.mark.parametrize(
    "estimator",
    [
        *(GaussianMixture(4, covariance_type=name) for name in (*CODES, "tied", "spherical")),
        GaussianMixture(4, n_init=3, init="random"),
        GaussianMixture(2, init=np.arange(500) % 2),
        KMeans(6),
        KMeans(6, init="random"),
    ],
    ids=lambda estimator: repr(estimator)[:50],
)
def test_each_start_equals_a_plain_fit_bit_for_bit(blobs, draws, estimator):
    X, weights = blobs(500, 6, spread=0.8)[0], draws(500).astype(float)
    sets, before = [X, X[:131] + 1], dict(vars(estimator))
    starts = fit_starts(estimator, X, weights, SEEDS, sets, posteriors=True)
    assert vars(estimator).keys() == before.keys()
    assert all(vars(estimator)[name] is value for name, value in before.items())
    assert starts.messages == [""] * 4
    assert (starts.posteriors is None) == isinstance(estimator, KMeans)
    for r, seed in enumerate(SEEDS):
        model = clone(estimator).set_params(random_state=seed).fit(X, sample_weight=weights)
        objective = -model.inertia_ if isinstance(model, KMeans) else model.lower_bound_
        assert (starts.objective[r], starts.n_iter[r]) == (objective, model.n_iter_)
        assert (starts.converged[r], starts.degenerate[r]) == (model.converged_, model.degenerate_)
        for i, cases in enumerate(sets):
            assert_array_equal(starts.labels[i][r], model.predict(cases), strict=True)
            if starts.posteriors:
                expected = model.predict_proba(cases).astype(np.float32)
                assert_array_equal(starts.posteriors[i][r], expected, strict=True)


@pytest.mark.parametrize("columns", [slice(6), slice(8), slice(6, 8)], ids=str)
@pytest.mark.parametrize(
    "model", [LatentClass(3), LatentClass(5, n_init=2, polish=False)], ids=repr
)
def test_a_study_stores_the_same_latent_classes_by_either_route(draws, model, columns):
    rng = np.random.default_rng(0)
    whole = np.c_[rng.integers(3, size=(300, 6)), rng.normal(size=(300, 2))]
    X = np.where(rng.random(whole.shape) < 0.1, np.nan, whole)[:, columns].copy()
    weights = draws(300).astype(np.int32)
    space = Space(X, weights, np.flatnonzero(weights), [X, X[:50] + 1], X.shape)
    recipe = Recipe([model], 0, False, "predict", 1, model.n_components, None)
    assert recipe.batched
    for seed, fit in zip(SEEDS, fit_batch(model, recipe, space, SEEDS, None), strict=True):
        plain = fit_one(recipe.fresh_model(seed), recipe, space, None)
        np.testing.assert_equal(vars(fit), vars(plain))


@pytest.mark.parametrize("estimator", [GaussianMixture(4), KMeans(4)], ids=repr)
def test_threads_alignment_and_other_seeds_change_nothing(blobs, draws, estimator):
    X, weights = blobs(700, 7, spread=0.8)[0], draws(700).astype(float)

    def run(offset):
        cases, seeds = shifted(X, offset), [*range(offset % 5), 99]
        starts = fit_starts(estimator, cases, shifted(weights, offset), seeds, [cases], True)
        shares = starts.posteriors[0][-1].tobytes() if starts.posteriors else None
        return starts.objective[-1], starts.labels[0][-1].tobytes(), shares

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(run, [3, *range(8, 72, 8)])) == {run(0)}


def test_a_failed_start_has_a_message_and_spares_the_others(wine):
    X, model = np.ascontiguousarray(wine[:, :8]), GaussianMixture(6, reg_covar=0)
    starts = fit_starts(model, X, np.ones(178), range(30), [X], True)
    failed = np.isnan(starts.objective)
    assert 0 < failed.sum() < 30
    assert ["reg_covar" in message for message in starts.messages] == failed.tolist()
    for seed in np.flatnonzero(~failed):
        assert model.set_params(random_state=seed).fit(X).lower_bound_ == starts.objective[seed]


def test_an_unconverged_start_does_not_warn_and_posteriors_are_optional(wine):
    starts = fit_starts(GaussianMixture(3, max_iter=1), wine, np.ones(178), [0], [wine], False)
    assert not starts.converged[0]
    assert starts.posteriors is None


@pytest.mark.parametrize("estimator", [GaussianMixture, KMeans])
def test_what_would_fail_every_start_is_refused(wine, estimator):
    with pytest.raises(InputError, match="max_iter"):
        check_parameters(estimator(3, max_iter=-1), 13)
    for n_drawn in (0, 2):
        with pytest.raises(InputError, match=f"more than the {n_drawn} "):
            fit_starts(estimator(3), wine, 1.0 * (np.arange(178) < n_drawn), [0], [], False)
    with pytest.raises(InputError, match="sets of 13 features"):
        fit_starts(estimator(3), wine, np.ones(178), [0], [wine[:, :2]], False)


def test_every_kernel_has_one_signature_and_releases_the_gil(wine):
    forms = [wine, wine.copy(), wine.T.copy().T, wine[::2], wine[:, :1], shifted(wine, 1)]
    for X in [*forms, wine.astype(np.float32), (wine * 9).astype(int)]:
        ones = np.ones(2 * len(X), np.int8)[::2]
        for model in (
            GaussianMixture(np.int32(2), reg_covar=1, tol=1, covariance_type="diag"),
            GaussianMixture(2, init="random", means_init=X[:2], random_state=0),
            GaussianMixture(2, init=np.arange(len(X)) % 2, weights_init=(0, 1)),
            KMeans(2, tol=0),
            KMeans(2, init=X[:2]),
        ):
            model.fit(X, sample_weight=ones).score(X)
            fit_starts(model, X, ones, np.array(SEEDS, np.uint32), [X, X[:1], X[:0]], True)
        for model in (LatentClass(2), KMedoids(2), KMedoids(2, "euclidean"), Leiden()):
            model.fit(X)
        LatentClass(2, init=np.arange(len(X)) % 2).fit(X).predict(X)
    kernels = {
        value
        for module in pkgutil.walk_packages(engines.__path__, f"{engines.__name__}.")
        for value in vars(importlib.import_module(module.name)).values()
        if is_jitted(value) and value.targetoptions.get("inline") != "always"
    }
    # Helpers that only kernels call are not loaded when those come from the cache.
    kernels = {each for each in kernels if not each.targetoptions.get("no_cpython_wrapper")}
    assert len(kernels) == 16
    assert {each.__name__: each.signatures for each in kernels if len(each.signatures) != 1} == {}
    assert all(each.targetoptions["nogil"] for each in kernels)


def test_python_runs_while_em_does(blobs):
    sample = distinct_cases(blobs(5000, 4)[0], np.ones(5000))
    labels = deal_labels(sample.size, np.arange(100, dtype=np.uint64), 3)
    out = tuple(np.zeros((100, 3, *shape)) for shape in [(), (4,), (4, 4), (4, 4)])
    settings = (np.empty(0),) * 3, family_rules("full"), 1e-6, 0.0, 100
    seen = set()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(run_em, sample.tiles, sample.weights, labels, *settings, out)
        while not call.done():
            seen.add(sum(weight > 0 for weight in out[0][:, 0].tolist()))
        call.result()
    # Under the GIL this thread could see no start finished, or all, but nothing between.
    assert seen - {0, 100}
