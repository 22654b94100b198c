"""The reference's model, and new cases' labels, against what the run itself gave."""

import json
import pickle
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, Halves, blobs, close, of_headline_fits, said
from sklearn import cluster, mixture
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler

import jostle
from jostle.tasks.engines import plans
from jostle.tasks.engines.mixed.classes import Packed
from jostle.tasks.engines.pairwise import hierarchical, medoids

# An added set's cases have each other for companions, and new cases have the study's.
OF_NEW_CASES = ["outside", "own_support", "forecast", "sureness"]
SMALL = {"resamples": 4, "starts": 2, "reference_starts": 3}


def table(seed, mixed=False):
    frame = pd.DataFrame(blobs(seed, apart=5) * [1, 30] + [0, 100], columns=["a", "b"])
    frame.index = pd.Index([f"{seed}-{at}" for at in range(len(frame))], name="patient")
    kind = np.where(frame.a + np.random.default_rng(seed).normal(size=len(frame)) > 2, "up", "down")
    return frame.assign(kind=kind) if mixed else frame


def scaled(model):
    return make_pipeline(StandardScaler(), model)


ENCODER = make_column_transformer((StandardScaler(), ["a", "b"]), (OneHotEncoder(), ["kind"]))
STUDIES = {
    "mixture": (scaled(jostle.GaussianMixture(3)), {}),
    "diagonal": (scaled(jostle.GaussianMixture(3, covariance_type="diag")), {}),
    "tied": (scaled(jostle.GaussianMixture(3, covariance_type="tied")), {}),
    "selected": (scaled(jostle.MixtureSearch([2, 3], covariance_types=["EII"])), {}),
    "reselected": (
        scaled(jostle.MixtureSearch([2, 3], covariance_types=["VVI"])),
        {"reselect": True, "resampling": jostle.Subsample(0.8)},
    ),
    "k-means": (make_pipeline(MinMaxScaler((0, 2)), PCA(2), jostle.KMeans(3)), {}),
    "jitter": (scaled(jostle.KMeans(3)), {"resampling": jostle.Jitter()}),
    "medoids": (jostle.KMedoids(3), {}),
    "classes": (jostle.LatentClass(3), {}),
    "tree": (scaled(jostle.Hierarchical(3, "ward")), {"assignment": "knn"}),
    "their mixture": (scaled(mixture.GaussianMixture(3)), {"search": "adopt"}),
    "their birch": (scaled(cluster.Birch(n_clusters=3)), {}),
    "their density": (scaled(cluster.HDBSCAN(10, copy=True)), {}),
    "their encoder": (make_pipeline(ENCODER, cluster.KMeans(3)), {}),
}


@pytest.mark.parametrize("name", STUDIES)
def test_new_cases_get_what_an_evaluation_set_would_have(name, tmp_path, monkeypatch):
    (model, options), mixed = STUDIES[name], name in ("medoids", "classes", "their encoder")
    old, new = table(0, mixed), table(1, mixed)
    data = jostle.read_table(old, categorical=["kind"]) if name in ("medoids", "classes") else old
    study = jostle.Study(model, **SMALL | options)
    jostle.run(study, data, evaluate={"new": new}, store=tmp_path / "run")
    if "their" not in name:
        for holder, fitting in (
            *((plan, "fit") for plan in (plans.MixturePlan, plans.KMeansPlan)),
            *((medoids, "_swap"), (Packed, "climb"), (hierarchical, "linkage")),
        ):
            monkeypatch.setattr(holder, fitting, lambda *_: pytest.fail("A fit was repeated."))
    result = jostle.open_result(tmp_path / "run")
    wanted, given = result.table("cases", "new"), result.assign(new.iloc[:, ::-1])
    columns = given.columns.drop(OF_NEW_CASES)
    pd.testing.assert_frame_equal(given[columns], wanted[columns], atol=1e-6, check_dtype=False)
    alone = result.assign(new.iloc[[7]])
    pd.testing.assert_frame_equal(alone, given.iloc[[7]].reset_index(drop=True), atol=1e-6)
    monkeypatch.undo()
    fitted = pickle.loads(pickle.dumps(result.model))
    if hasattr(fitted, "predict"):
        assert (fitted.predict(new) == wanted.cluster).all()
        assert (fitted.predict(old) == result["original"].reference).all()
    else:
        assert (fitted[-1].labels_ == result["original"].reference).all()


def test_a_mixture_in_its_own_units_is_the_one_fitted_to_them():
    frame = table(0)
    study = jostle.Study(scaled(jostle.GaussianMixture(3, reg_covar=0, tol=1e-10)), resamples=40)
    result = jostle.run(study, frame)
    own, labels = result.mixture().set_index(["parameter", "cluster"]), result["original"].reference
    theirs = mixture.GaussianMixture(3, reg_covar=0, tol=1e-12, max_iter=999)
    theirs.set_params(means_init=frame.groupby(labels.values).mean().to_numpy()).fit(frame)
    close(own.estimate["weight"], theirs.weights_, atol=1e-4)
    np.testing.assert_allclose(own.estimate["mean"], theirs.means_.ravel(), atol=2e-3)
    upper = theirs.covariances_[:, *np.triu_indices(2)].ravel()
    np.testing.assert_allclose(own.estimate["covariance"], upper, rtol=2e-3, atol=2e-3)
    close(result.model[-1].weights_, theirs.weights_, atol=1e-4)
    # At an optimum, a mean is that of the drawn cases, weighted by their posteriors.
    shares, refits = of_headline_fits(result, "posteriors"), []
    for posteriors, draws in zip(shares, result.fits.draws.values, strict=True):
        order = [np.bincount(posteriors.argmax(axis=1)[labels == k]).argmax() for k in range(3)]
        weights = (posteriors * draws[:, None])[:, order]
        refits.append((weights.T @ frame.to_numpy() / weights.sum(axis=0)[:, None]).ravel())
    bands = own.loc["mean", ["band_low", "band_high"]]
    np.testing.assert_allclose(bands, np.quantile(refits, [0.05, 0.95], axis=0).T, atol=0.01)
    warped = make_pipeline(FunctionTransformer(np.arcsinh), jostle.GaussianMixture(2))
    with pytest.raises(jostle.InputError, match="not linear"):
        jostle.run(jostle.Study(warped, **SMALL), frame).mixture()


@pytest.fixture(scope="module")
def mixed():
    data = jostle.read_table(table(0, True), categorical=["kind"])
    return jostle.run(jostle.Study(jostle.KMedoids(3), **SMALL), data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: new.drop(columns="b"), "lacks 1 feature of the training data, 'b'"),
        (lambda new: new.assign(kind="sideways"), "'kind' has 'sideways'.*never saw"),
        (lambda new: new.iloc[[0, 1, 1]], "1-1"),
    ],
)
@pytest.mark.parametrize("call", [jostle.Result.assign, jostle.replicate])
def test_new_data_that_do_not_fit_are_refused(mixed, call, change, message):
    with pytest.raises(jostle.InputError, match=message):
        call(mixed, change(table(1, True)))


def test_a_case_unlike_any_is_flagged_even_within_each_features_range(mixed):
    result = jostle.run(jostle.Study(scaled(jostle.KMeans(3)), **SMALL), table(0))
    new = pd.concat([table(1), pd.DataFrame({"a": [6.5], "b": [290]}, index=["corner"])])
    flags = result.assign(new).set_index("case").outside
    assert (flags["corner"], flags.mean() < 0.05) == (True, True)
    far = mixed.assign(table(1, True).iloc[:2].assign(a=[0, 40])).outside
    assert far.tolist() == [False, True]


def test_gaps_are_treated_as_the_study_treated_them():
    old, new, study = table(0), table(1), jostle.Study(scaled(jostle.KMeans(3)), **SMALL)
    new.iloc[3, 0] = np.nan
    with pytest.raises(jostle.InputError, match=r"Missing values in 1 of.*takes none"):
        jostle.run(study, old).assign(new)
    old.iloc[5, 1] = np.nan
    filled = jostle.run(study, old, missing="impute", evaluate={"new": new})
    assert (filled.assign(new).cluster == filled["new"].reference).all()
    with pytest.warns(jostle.JostleWarning, match=r"Left out for missing values.*\(1-3\)"):
        assert len(jostle.run(study, old, missing="drop").assign(new)) == len(new) - 1


def test_a_store_imports_nothing_that_it_names(tmp_path):
    study, store = jostle.Study(Halves(), **SMALL), tmp_path / "run"
    wanted = jostle.run(study, table(0), store=store).assign(table(1))
    with pytest.raises(jostle.InputError, match=r"helpers.Halves.*open_result\(store, study="):
        jostle.open_result(store).assign(table(1))
    pd.testing.assert_frame_equal(jostle.open_result(store, study=study).assign(table(1)), wanted)
    root = json.loads((store / "zarr.json").read_text(encoding="utf-8"))
    for name in ("this.Zen", "sklearn.datasets", "jostle.run"):
        root["attributes"]["study"]["steps"][0]["class"] = name
        (store / "zarr.json").write_text(json.dumps(root), encoding="utf-8")
        with pytest.raises(jostle.InputError, match="does not import"):
            jostle.open_result(store).assign(table(1))
    assert "this" not in sys.modules


def test_code_that_now_gives_other_fits_is_refused(tmp_path):
    def study(function):
        return jostle.Study(make_pipeline(FunctionTransformer(function), jostle.KMeans(3)), **SMALL)

    jostle.run(study(lambda x: x / [1, 30]), table(0), store=tmp_path / "run")
    with pytest.raises(jostle.InputError, match="does not give its stored labels"):
        jostle.open_result(tmp_path / "run", study=study(lambda x: x * [9, 1])).assign(table(1))


def test_a_store_of_the_first_release_labels_its_own_evaluation_set_again(cli, tmp_path):
    shutil.unpack_archive(ROOT / "tests/stores/format-1.zip", tmp_path)
    code, out, _ = cli("assign run.zarr iris.csv -o new.csv")
    assert (code, "150 cases: " in said(out)) == (0, True)
    given, wanted = pd.read_csv("new.csv"), jostle.open_result("run.zarr").table("cases", "again")
    columns = given.columns.drop(OF_NEW_CASES)
    pd.testing.assert_frame_equal(given[columns], wanted[columns], atol=1e-5, check_dtype=False)
    assert "exists and differs" in cli("describe run.zarr -o new.csv")[2]


def test_distances_and_ones_own_labels():
    old, new = table(0) / [1, 30], table(1) / [1, 30]
    apart = [
        pd.DataFrame(
            np.hypot(*(each.to_numpy()[:, None] - old.to_numpy()).T).T, each.index, old.index
        )
        for each in (old, new)
    ]
    on_features = jostle.run(jostle.Study(jostle.KMedoids(3, "euclidean"), **SMALL), old)
    on_distances = jostle.run(jostle.Study(jostle.KMedoids(3, "precomputed"), **SMALL), apart[0])
    pd.testing.assert_frame_equal(on_distances.assign(apart[1]), on_features.assign(new))
    names, study = np.where(old.a > 2.5, "right", "left"), jostle.Study(jostle.KMeans(2), **SMALL)
    own = jostle.run(study, old, reference=names, evaluate={"new": new})
    assert own.assign(new).cluster.tolist() == own.table("cases", "new").cluster.tolist()
