"""The user's own labels are judged by the method that made them, or not at all."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import said
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn import cluster, mixture
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import jostle
from jostle.pipeline.present.report.writing.methods import methods
from jostle.pipeline.settings.setup import Setup
from jostle.storage.tables.reading import as_cohort

WINE = load_wine(as_frame=True).data.iloc[:, :6]
SCALED = scale(WINE)
RUN = "run t.csv --reference mine --resamples 4 --starts 2 --scheduler threads --out s.zarr"


def found_for(labels, **flags):
    flags = {name.replace("__", "."): value for name, value in flags.items()}
    setup = Setup({"data.path": "", "data.reference": "mine"} | flags)
    return setup.run_on(as_cohort(WINE.assign(mine=labels)))


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        (cluster.KMeans(5, n_init=1, random_state=1).fit_predict(SCALED), {"name": "kmeans"}),
        (
            cluster.KMeans(4, n_init=1, random_state=1).fit_predict(WINE),
            {"name": "kmeans", "scale": "none"},
        ),
        (cluster.AgglomerativeClustering(4).fit_predict(SCALED), {"name": "ward"}),
        (
            mixture.GaussianMixture(3, random_state=0, tol=1e-6).fit_predict(SCALED),
            {"name": "gmm"},
        ),
        (
            fcluster(linkage(SCALED, "complete"), 4, "maxclust"),
            {"name": "hierarchical", "linkage": "complete"},
        ),
    ],
    ids=["k-means", "unscaled", "Ward", "mixture", "complete linkage"],
)
def test_the_method_that_made_the_labels_is_found(labels, keys):
    request = found_for(labels)
    assert request.inputs.chosen.method == keys
    assert request.design.recipe.traits.sizes == [len(set(labels))]


def test_what_the_user_gives_narrows_the_search():
    labels = cluster.KMeans(4, n_init=1, random_state=1).fit_predict(SCALED)
    named = found_for(labels, method__name="ward")
    assert (named.inputs.chosen.method, named.design.recipe.traits.sizes) == ({}, [4])
    assert found_for(labels, method__covariance="diag").inputs.chosen.method["name"] == "gmm"


def test_k_means_labels_get_the_verdict_of_k_means(cli):
    labels = cluster.KMeans(3, n_init=10, random_state=0).fit_predict(SCALED)
    WINE.assign(mine=np.array(["x", "y", "z"])[labels]).to_csv("t.csv", index=False)
    code, out, _ = cli(RUN)
    assert code == 0
    assert "--method kmeans, which was found to reproduce your labels" in said(out)
    assert cli(f"{RUN} --method kmeans -k 3 --out named.zarr")[0] == 0
    found, named = map(jostle.open_result, ("s.zarr", "named.zarr"))
    pd.testing.assert_frame_equal(found.summary(), named.summary())
    assert "void" not in set(found.summary()["verdict"])
    assert "We clustered" not in methods(found._read())
    assert "already holds" in cli(RUN)[2]
    assert cli(f"{RUN} --resamples 5")[0] == 0


@pytest.mark.parametrize(
    ("flags", "lead"),
    [
        ("--method kmeans", "The method does not reproduce your labels."),
        pytest.param("", "None of the methods that jostle tried", marks=pytest.mark.slow),
    ],
)
def test_labels_that_the_method_does_not_give_get_no_verdict(cli, flags, lead):
    by_one_feature = pd.qcut(WINE["ash"], 4, labels=False)
    WINE.assign(mine=by_one_feature).to_csv("t.csv", index=False)
    code, out, _ = cli(f"{RUN} {flags}")
    assert code == 0
    assert said(out).startswith(f"Read this first {lead}")
    assert not any(words in said(out) for words in ("Do not report", "unstable", "doubtful"))
    assert set(jostle.open_result("s.zarr").summary()["verdict"]) == {"void"}


def test_a_cluster_that_the_method_never_gives_is_not_judged_by_it():
    rng = np.random.default_rng(0)
    values = np.repeat(20 * np.eye(3), [200, 200, 10], axis=0) + rng.normal(size=(410, 3))
    labels = np.repeat([0, 1, 2], [200, 200, 10])
    labels[:6] = 3
    study = jostle.Study(cluster.DBSCAN(eps=4, min_samples=3), resamples=4)
    verdicts = jostle.run(study, values, reference=labels).summary()["verdict"]
    assert verdicts.str.removeprefix("highly ").tolist() == ["stable"] * 3 + ["void"]


def test_a_model_that_would_stay_at_any_labels_does_not_reproduce_them():
    values = np.random.default_rng(0).normal(size=(120, 20))
    study = jostle.Study(jostle.GaussianMixture(3), resamples=2, starts=1, search="off")
    result = jostle.run(study, values, reference=[0, 1, 2] * 40)
    assert "does not reproduce your labels" in said(result)


def test_missing_values_are_refused_and_not_blamed_on_the_labels(cli):
    table = WINE.assign(mine=cluster.AgglomerativeClustering(4).fit_predict(SCALED))
    table.iloc[0, 0] = np.nan
    table.to_csv("t.csv", index=False)
    code, _, err = cli(RUN)
    assert code == 2
    assert "--missing drop" in err
    assert not Path("s.zarr").exists()


def test_labels_with_noise_are_not_given_to_a_method_that_has_none():
    rng = np.random.default_rng(0)
    tight = np.repeat([[0, 0], [6, 0], [0, 6]], 60, axis=0) + 0.2 * rng.normal(size=(180, 2))
    values = np.vstack([tight, rng.uniform(-4, 10, (120, 2))])
    labels = cluster.HDBSCAN(min_cluster_size=30, copy=True).fit_predict(scale(values))
    table = as_cohort(pd.DataFrame(values, columns=["a", "b"]).assign(mine=labels))
    for flags in ({}, {"method.set": {"min_cluster_size": 30}}):
        setup = Setup({"data.path": "", "data.reference": "mine"} | flags)
        assert setup.study is not None
        model = setup.run_on(table).design.recipe.model
        assert (type(model), model.min_cluster_size) == (cluster.HDBSCAN, 30)
    by_k_means = jostle.run(jostle.Study(jostle.KMeans(3), resamples=2), values, reference=labels)
    assert set(by_k_means.summary()["verdict"]) == {"void"}


def test_labels_of_answers_go_to_latent_classes_before_k_means():
    rng = np.random.default_rng(0)
    answers = (rng.random((100, 7)) < np.repeat([[0.1], [0.9]], 50, axis=0)).astype(int)
    table = pd.DataFrame(answers).add_prefix("q").assign(mine=answers.sum(axis=1) > 3)
    setup = Setup({"data.path": "", "data.reference": "mine"})
    assert setup.run_on(as_cohort(table)).inputs.chosen.method == {"name": "lca"}


def test_another_k_does_not_reproduce_them_and_a_comparison_says_so():
    values = (
        np.random.default_rng(0).normal(size=(330, 2))
        + np.repeat([[0, 0], [20, 0], [0, 20]], [150, 150, 30], axis=0) * 1.0
    )
    values[-15:] += 6
    labels = np.repeat([0, 1, 2], [150, 150, 30])
    right, wrong = (
        jostle.run(jostle.Study(jostle.KMeans(k), resamples=3), values, reference=labels)
        for k in (3, 4)
    )
    assert "void" not in set(right.summary()["verdict"])
    assert set(wrong.summary()["verdict"]) == {"void"}
    assert "It has K = 4 where they have 3" in said(wrong)
    with pytest.warns(jostle.JostleWarning):
        assert "old run's verdict on clusters 0, 1 and 2 is void" in said(
            jostle.compare(wrong, right)
        )


def test_init_makes_no_feature_of_a_column_with_a_role(cli):
    labels = cluster.AgglomerativeClustering(4).fit_predict(SCALED)
    WINE.assign(mine=labels, price=np.linspace(1, 9, 178)).to_csv("t.csv", index=False)
    assert cli("init t.csv --reference mine --keep price")[0] == 0
    setup = Setup({}, "study.toml")
    request = setup.run_on(setup.read_data())
    assert request.inputs.table.features == tuple(WINE)
    assert request.inputs.chosen.method == {"name": "ward"}
