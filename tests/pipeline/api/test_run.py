"""Whole runs, against the loop that a user would write with scikit-learn."""

import naive
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import Halves, blobs, close, in_full, iris_frame, said
from scipy.spatial.distance import cdist
from sklearn import cluster, mixture
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import jostle

X = iris_frame().iloc[:, :4].to_numpy()
HOLDOUT = X[::7] + 0.05
SMALL = {"resamples": 4, "starts": 3, "reference_starts": 4}


def seed_of(purpose, sample, start, seed=0):
    return int(
        np.random.SeedSequence(seed, spawn_key=(purpose, sample, start)).generate_state(1)[0]
    )


@pytest.mark.parametrize(
    "model",
    [jostle.GaussianMixture(3), mixture.GaussianMixture(3), jostle.KMeans(3), cluster.KMeans(3)],
    ids=str,
)
@pytest.mark.slow
def test_the_cube_is_that_of_a_plain_loop(model):
    study = jostle.Study(make_pipeline(StandardScaler(), model), seed=5, **SMALL)
    result = jostle.run(study, X, evaluate={"holdout": HOLDOUT})
    for b, draws in enumerate(result.fits.draws.values):
        scaler = StandardScaler().fit(np.repeat(X, draws, axis=0))
        for r in range(3):
            fit = clone(model).set_params(random_state=seed_of(2, b, r, seed=5))
            if isinstance(fit, mixture.GaussianMixture):
                fit.fit(scaler.transform(np.repeat(X, draws, axis=0)))
            else:
                fit.fit(scaler.transform(X[draws > 0]), sample_weight=draws[draws > 0])
            soft = hasattr(fit, "predict_proba")
            close(
                result.fits.objective[b, r], fit.lower_bound_ if soft else -fit.inertia_, atol=1e-9
            )
            assert result.fits.n_iter[b, r] == fit.n_iter_
            for name, points in (("original", X), ("holdout", HOLDOUT)):
                close(result[name].labels[b, r], fit.predict(scaler.transform(points)))
                assert ("posteriors" in result[name]) == soft
                if soft:
                    expected = fit.predict_proba(scaler.transform(points))
                    close(result[name].posteriors[b, r], expected, atol=1e-6)


@pytest.fixture(scope="module")
def mixture_run():
    study = jostle.Study(jostle.GaussianMixture(4), resamples=6, starts=3, search="check")
    return jostle.run(study, X, evaluate={"holdout": HOLDOUT})


def as_cube(result, name="original"):
    found, fits = result[name], result.fits
    draws = (
        fits.draws.values
        if name == "original"
        else np.ones((fits.sizes["sample"], found.sizes["case"]))
    )
    failed, degenerate = (fits.status.values == word for word in ("failed", "degenerate"))
    return naive.Cube(
        found.labels.values,
        found.reference.values,
        draws,
        fits.objective.values,
        failed,
        degenerate,
    )


def test_the_reference_is_the_best_of_its_starts_numbered_by_size(mixture_run):
    fits = [jostle.GaussianMixture(4, random_state=seed_of(4, 0, r)).fit(X) for r in range(20)]
    best = max(fits, key=lambda fit: (not fit.degenerate_, fit.lower_bound_))
    assert len({round(fit.lower_bound_, 4) for fit in fits}) > 1
    labels = np.concatenate([mixture_run[name].reference for name in ("original", "holdout")])
    assert (naive.together(labels) == naive.together(best.predict(np.vstack([X, HOLDOUT])))).all()
    assert mixture_run.summary()["size"].is_monotonic_decreasing


def test_all_cases_of_an_added_set_count_as_drawn(mixture_run):
    close(mixture_run["holdout"].best_jaccard, naive.best_jaccard(as_cube(mixture_run, "holdout")))


def test_membership_and_feature_means_follow_the_matching(mixture_run):
    cube, found = as_cube(mixture_run), mixture_run["original"]
    means = np.full((6, 3, 4, 4), np.nan)
    membership = np.zeros((150, 4))
    for fit in np.ndindex(6, 3):
        (matched,) = naive.best_matchings(cube.clusters, cube.labels[fit])
        for g, members in enumerate(matched):
            if members:
                means[fit][g] = X[list(members)].mean(axis=0)
                if fit in cube.headline:
                    membership[:, g] += found.posteriors.values[fit][
                        :, cube.labels[fit][min(members)]
                    ]
    best = np.array([means[fit] for fit in cube.headline])
    close(found.membership, membership / 6)
    close(found.feature_means, means)
    close(found.feature_mean, np.nanmean(best, axis=0))
    close(found.feature_band, np.moveaxis(np.nanpercentile(best, [5, 95], axis=0), 0, 2))
    close(found.feature_variance, naive.anova_each(means)[..., :2])
    close(found.feature_reference, [X[list(g)].mean(axis=0) for g in cube.clusters])


def fitted_and_distances(result, model, b, points, metric="euclidean"):
    draws = result.fits.draws.values[b]
    rows = np.repeat(np.arange(len(draws)), draws)
    fitted = dict(zip(rows[::-1], clone(model).fit_predict(BLOBS[rows])[::-1], strict=True))
    drawn = np.flatnonzero(draws)
    return drawn, np.array([fitted[i] for i in drawn]), cdist(points, BLOBS[drawn], metric)


BLOBS, NEW = blobs(apart=4), blobs(seed=1, apart=4)[::3]


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("rule", ["auto", "knn", "centroid"])
def test_assignment_rules(rule, metric):
    model = cluster.HDBSCAN(min_cluster_size=8, metric=metric, copy=True)
    scheme = jostle.Subsample(0.7, scale_counts=False)
    study = jostle.Study(model, resampling=scheme, assignment=rule, neighbours=4, resamples=3)
    result = jostle.run(study, BLOBS, evaluate={"new": NEW})
    for name, points in (("original", BLOBS), ("new", NEW)):
        for b in range(3):
            drawn, fitted, distances = fitted_and_distances(result, model, b, points, metric)
            assert -1 in fitted
            nearest = [list(fitted[order[:4]]) for order in distances.argsort(axis=1)]
            if rule == "centroid":
                centres = [BLOBS[drawn][fitted == k].mean(axis=0) for k in range(fitted.max() + 1)]
                expected = cdist(points, centres, metric).argmin(axis=1)
            else:
                expected = np.array(
                    [max(n, key=n.count) if rule == "knn" else n[0] for n in nearest]
                )
            if name == "original":
                expected[drawn] = fitted
            close(result[name].labels[b, 0], expected)


def test_ward_has_one_start_and_is_not_probed():
    model = cluster.AgglomerativeClustering(3)
    result = jostle.run(jostle.Study(model, resamples=3), BLOBS + 1e8)
    for b in range(3):
        _, fitted, distances = fitted_and_distances(result, model, b, BLOBS)
        assert (
            naive.together(result["original"].labels[b, 0])
            == naive.together(fitted[distances.argmin(1)])
        ).all()
    assert result.fits.sizes["start"] == 1
    assert np.isnan(result["original"].pair_variance).all()
    assert result["original"].pair_total > 0
    close(result.table("cases").variance_total.mean(), result["original"].pair_total)
    assert "algorithmic (between starts) not probed" in in_full(result)
    assert "the nearest drawn case" in in_full(result)


def test_density_methods_get_a_subsample_with_scaled_counts():
    study = jostle.Study(
        cluster.HDBSCAN(min_cluster_size=14, min_samples=11, copy=True), resamples=3
    )
    result = jostle.run(study, BLOBS)
    for b in range(3):
        drawn, fitted, _ = fitted_and_distances(result, cluster.HDBSCAN(11, 9, copy=True), b, BLOBS)
        assert len(drawn) == 84
        close(result["original"].labels.values[b, 0, drawn], fitted)
    assert (
        naive.together(result["original"].reference)
        == naive.together(clone(study.estimator).fit_predict(BLOBS))
    ).all()
    assert "min_cluster_size 14 to 11, min_samples 11 to 9" in said(result)


def test_a_density_method_warns_under_a_bootstrap():
    study = jostle.Study(cluster.DBSCAN(), resampling=jostle.Bootstrap(), resamples=2)
    with pytest.warns(jostle.JostleWarning, match="repeats rows"):
        result = jostle.run(study, BLOBS)
    assert "repeats rows" in said(result)


class Recorder(TransformerMixin, BaseEstimator):
    seen = None

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y=None):
        self.seen.append((self.random_state, X.copy()))
        return self

    def transform(self, X):
        return X


@pytest.mark.parametrize(("vary", "each"), [("model", 1), ("pipeline", 3)])
def test_preprocessing_is_fitted_on_the_drawn_cases(vary, each, monkeypatch):
    monkeypatch.setattr(Recorder, "seen", [])
    study = jostle.Study(
        make_pipeline(Recorder(), jostle.KMeans(3)), vary=vary, search="off", **SMALL
    )
    result = jostle.run(study, X, reference=np.arange(150) // 50)
    # Those on all cases check the labels, and give the space of the gap test.
    whole = np.sort(X, axis=0)
    on_samples = [each for each in Recorder.seen if (np.sort(each[1], axis=0) != whole).any()]
    seen = dict(on_samples)
    assert len(on_samples) == len(seen) == 4 * each
    assert len(Recorder.seen) - len(on_samples) == 2 + {"model": 3, "pipeline": 5}[vary]
    for b, r in np.ndindex(4, each):
        close(seen[seed_of(1, b, r)], np.repeat(X, result.fits.draws.values[b], axis=0))


def test_vary_pipeline_probes_a_random_embedding():
    pipeline = make_pipeline(
        PCA(1, svd_solver="randomized", n_oversamples=1, iterated_power=0),
        cluster.AgglomerativeClustering(3),
    )
    fixed, varied = (
        jostle.run(jostle.Study(pipeline, vary=vary, **SMALL), X) for vary in ("model", "pipeline")
    )
    assert (fixed.fits.sizes["start"], varied.fits.sizes["start"]) == (1, 3)
    assert "The preprocessing's seed has a part in that" in said(fixed)
    assert "includes the preprocessing's seed" in in_full(fixed)
    assert varied["original"].pair_variance.sel(source="algorithmic") > 0
    assert varied.fits.headline.all()


@pytest.mark.parametrize(
    "model",
    [
        cluster.AffinityPropagation(damping=0.8),
        cluster.Birch(n_clusters=3),
        cluster.BisectingKMeans(3),
        cluster.DBSCAN(eps=1.5),
        cluster.MeanShift(bandwidth=3, bin_seeding=True),
        cluster.MiniBatchKMeans(3, n_init=3),
        cluster.OPTICS(cluster_method="dbscan", eps=1.5),
        cluster.SpectralClustering(3),
        mixture.BayesianGaussianMixture(n_components=3),
        make_pipeline(StandardScaler(), "passthrough", make_pipeline(PCA(), jostle.KMeans(3))),
        jostle.GaussianMixture(3, init=np.repeat([0, 1, 2], [40, 35, 30])),
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_clusterer_recovers_clear_groups(model):
    result = jostle.run(
        jostle.Study(model, resamples=2, starts=2, reference_starts=2), blobs(apart=12)
    )
    assert (result.fits.status != "failed").all()
    assert len(result.summary()) == 3
    assert (result.summary().recurrence > 0.85).all()


def test_a_pipeline_may_pick_columns_by_name_and_go_sparse(tmp_path):
    frame = iris_frame().assign(wide=lambda f: 1.0 * (f.pw > 0.8))
    frame.to_csv(tmp_path / "iris.csv")
    parts = [("size", StandardScaler(), ["pl"]), ("kind", OneHotEncoder(), ["wide"])]
    study = jostle.Study(
        make_pipeline(ColumnTransformer(parts, sparse_threshold=1), jostle.KMeans(2)), **SMALL
    )
    assert jostle.run(study, tmp_path / "iris.csv").summary()["size"].tolist() == [100, 50]


def test_a_fit_that_raises_is_recorded_and_the_run_goes_on():
    result = jostle.run(jostle.Study(Halves(failing=0.5), resamples=12, starts=2), X)
    lost = np.array(
        [
            [np.random.default_rng(seed_of(2, b, r)).random() < 0.5 for r in range(2)]
            for b in range(12)
        ]
    )
    assert lost.all(axis=1).any()
    close(result.fits.status == "failed", lost)
    assert set(result.fits.message.values[lost]) == {"RuntimeError: no luck"}
    assert (result["original"].labels.values[lost] == -2).all()
    close(result["original"].best_jaccard, naive.best_jaccard(as_cube(result)))
    for words in (
        f"{lost.sum()} failed: RuntimeError: no luck",
        "biased if failing",
    ):
        assert words in said(result)
    assert "without failed fits" in in_full(result)


def test_a_failed_reference_stops_the_run_and_leaves_no_store(tmp_path):
    with pytest.raises(jostle.FitError, match="reference fit failed with RuntimeError: no luck"):
        jostle.run(jostle.Study(Halves(failing=1), **SMALL), X, store=tmp_path / "run.zarr")
    assert not list(tmp_path.iterdir())


def test_the_run_stops_if_every_refit_fails():
    class Fussy(cluster.AgglomerativeClustering):
        def fit(self, values, y=None):
            if not np.array_equal(values, X):
                raise RuntimeError("no luck")
            return super().fit(values)

    with pytest.raises(jostle.FitError, match=r"Every refit failed.*no luck"):
        jostle.run(jostle.Study(Fussy(), **SMALL), X)
    with pytest.raises(jostle.FitError, match=r"fit on all cases failed.*no luck"):
        jostle.run(jostle.Study(Halves(failing=1), **SMALL), X, reference=np.arange(150) // 50)


@pytest.mark.parametrize("package", [jostle, mixture])
def test_the_iteration_limit_gives_unconverged(package):
    result = jostle.run(jostle.Study(package.GaussianMixture(2, max_iter=2, tol=0), **SMALL), X)
    assert (result.fits.status == "unconverged").all()


@pytest.mark.parametrize("package", [jostle, mixture])
def test_collapsed_fits_are_degenerate_and_still_counted(package):
    rng = np.random.default_rng(0)
    data = np.vstack([rng.normal(size=(80, 10)), rng.normal(size=(8, 10)) + 30])
    result = jostle.run(jostle.Study(package.GaussianMixture(2), **SMALL), data)
    assert (result.fits.status == "degenerate").all()
    close(result.summary().recurrence, [1, 1])


def test_too_few_clusters_is_degenerate():
    class Lumps(Halves):
        n_clusters = 3

    assert (jostle.run(jostle.Study(Lumps(), **SMALL), X).fits.status == "degenerate").all()


def test_text_reference_labels_keep_their_names_and_reach_added_sets():
    frame = iris_frame()
    frame.loc["f000", "species"] = None
    with pytest.warns(jostle.JostleWarning, match="count as noise: 1"):
        result = jostle.run(
            jostle.Study(jostle.KMeans(3), **SMALL),
            frame,
            reference="species",
            evaluate={"some": frame.iloc[40:60, ::-1]},
        )
    assert result.summary()["size"].to_dict() == {"setosa": 49, "versicolor": 50, "virginica": 50}
    assert result.summary("some")["size"].tolist() == [10, 10, 0]
    assert result.summary("some").verdict["virginica"] == "not measured"
    assert pd.isna(result.table("cases").cluster[0])


def test_numeric_reference_labels_keep_their_gaps_and_are_no_feature():
    frame = iris_frame().assign(mine=np.repeat([7.0, 2.0, -1.0], 50))
    result = jostle.run(jostle.Study(jostle.KMeans(3), **SMALL), frame, reference="mine")
    assert list(result["original"].feature.values) == ["sl", "sw", "pl", "pw"]
    assert result.summary().index.tolist() == [2, 7]
    close(result["original"].reference, frame.mine)


def test_groups_strata_and_the_common_set_reach_the_draws():
    frame = iris_frame()
    scheme = jostle.Bootstrap(strata="site", groups="subject", common=0.2)
    result = jostle.run(jostle.Study(jostle.GaussianMixture(3), resampling=scheme, **SMALL), frame)
    draws, common = result.fits.draws, result["common"]
    assert common.sizes["case"] == 30
    assert (draws.sel(case=common.case) == 1).all()
    close(draws[:, ::2], draws[:, 1::2])
    assert (draws.to_pandas().T.groupby(frame.site.to_numpy()).sum() == 50).all(axis=None)
    for name in ("labels", "posteriors", "reference"):
        xr.testing.assert_equal(common[name], result["original"][name].sel(case=common.case))
    assert result.table("batches").batch.tolist() == ["north", "south", "west"]


def test_cases_are_labelled_at_their_redrawn_values():
    frame = pd.DataFrame(blobs(apart=12), columns=["a", "b"]).assign(error=0.0)
    frame.loc[0, "error"] = 20.0
    scheme = jostle.MeasurementError({"a": "error", "b": 0.01})
    result = jostle.run(jostle.Study(jostle.KMeans(3), resampling=scheme, resamples=30), frame)
    found = result["original"]
    assert list(found.feature.values) == ["a", "b"]
    assert found.own_support[0] < 0.9 < found.own_support[1:].min()


@pytest.mark.parametrize(
    "model", [jostle.KMeans(3), cluster.KMeans(3), cluster.AgglomerativeClustering(3)], ids=str
)
def test_replaced_cases_are_fitted_as_noise_and_labelled_as_themselves(model):
    data = blobs(apart=12)
    study = jostle.Study(model, resampling=jostle.Noise(0.2, 1.0), resamples=4)
    result = jostle.run(study, data)
    assert 0.1 < (result.fits.draws == 0).mean() < 0.3
    close(result.summary().matched_jaccard, [1, 1, 1])
    if hasattr(model, "predict"):
        assert (
            result.fits.objective < -1.5 * clone(model).set_params(n_init=5).fit(data).inertia_
        ).all()
