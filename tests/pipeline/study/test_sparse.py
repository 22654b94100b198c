"""Sparse input stays sparse from the user to the estimator, and gives the dense result."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import Halves, close, said
from scipy import sparse
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

import jostle
from jostle.pipeline.api.preparing import prepare
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.study import values as stored_values
from jostle.storage.store.store import Store
from jostle.storage.store.verify import Inspection
from jostle.tasks.fitting.refit import fit_sample
from jostle.tasks.sampling.resampling import Sample

SMALL = {"resamples": 3, "starts": 2, "reference_starts": 2}
RNG = np.random.default_rng(0)
GROUP = np.repeat([0, 1, 2], [25, 20, 15])
DENSE = (GROUP[:, None] == np.arange(12) // 4) * RNG.uniform(3, 4, (60, 12))
DENSE[RNG.random(DENSE.shape) < 0.1] += 0.5
SPARSE = sparse.csr_array(DENSE)


class OnlySparse(KMeans):
    def fit(self, X, y=None, sample_weight=None):
        assert sparse.issparse(X)
        return super().fit(X, sample_weight=sample_weight)

    def predict(self, X):
        assert sparse.issparse(X)
        return super().predict(X)


@pytest.mark.parametrize(
    ("estimator", "rule"),
    [
        (make_pipeline(MaxAbsScaler(), DBSCAN(0.6, min_samples=4)), "nearest"),
        (make_pipeline(MaxAbsScaler(), DBSCAN(0.6, min_samples=4)), "centroid"),
        (make_pipeline(TruncatedSVD(3), jostle.KMeans(3)), "predict"),
    ],
)
def test_the_fits_are_those_of_the_dense_table(estimator, rule):
    draws, labels = np.tile(np.int32([1, 0, 2]), 20), []
    for table, added in ((SPARSE, DENSE), (DENSE, SPARSE)):
        study = jostle.Study(estimator, assignment=rule)
        request = prepare(study, table, evaluate={"new": added[::7]})
        sets = list(request.inputs.values.values())
        assert [sparse.issparse(each) for each in sets] == [table is SPARSE] * 2
        (fit,) = fit_sample(request.design.recipe, Sample(draws, sets[0], draws), sets, 0, [0])
        labels.append(np.concatenate(fit.labels))
    close(*labels)
    assert pd.factorize(labels[0])[0].tolist() == [*GROUP, *GROUP[::7]]


@pytest.mark.slow
def test_a_matrix_that_would_take_a_gigabyte_is_never_made_dense():
    cases, features = 20_000, 6_000
    columns = np.column_stack([np.arange(cases) % 2, RNG.integers(2, features, cases)]).ravel()
    cells = np.tile([9.0, 1.0], cases), (np.arange(cases).repeat(2), columns)
    study = jostle.Study(OnlySparse(2), resamples=1, starts=1, reference_starts=1)
    tracemalloc.start()
    try:
        result = jostle.run(study, sparse.coo_array(cells, (cases, features)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * cases * features / 20
    assert result["original"].reference.values.tolist() == [0, 1] * (cases // 2)
    assert "no feature means for over 5,000 features" in said(result)


def test_the_store_holds_it_for_xarray_verify_and_compare(tmp_path, monkeypatch):
    monkeypatch.setattr(stored_values, "ENTRIES_PER_CHUNK", 100)
    names, newer = pd.DataFrame(index=[f"c{i}" for i in range(60)]), DENSE.copy()
    newer[5, 11], newer[9, 0] = 0.25, np.nan
    study = jostle.Study(OnlySparse(3), **SMALL)
    old, new = (
        jostle.run(study, anndata.AnnData(sparse.csr_matrix(x), names), missing="impute", store=at)
        for x, at in ((DENSE, None), (newer, tmp_path / "new"))
    )
    assert jostle.compare(old, new).changed.tolist() == ["c5", "c9"]
    close(new["original"].feature_reference, pd.DataFrame(newer).groupby(GROUP).mean())
    kept = xr.open_datatree(tmp_path / "new", engine="zarr")["sets/original"]
    rebuilt = np.zeros(DENSE.shape)
    rebuilt[np.arange(60).repeat(kept.sparse_counts), kept.sparse_features] = kept.sparse_values
    close(rebuilt, newer)
    store = Store(tmp_path / "new")
    close(Stored(store).evaluation("original").feature_values(np.array([9, 2])), newer[[9, 2]])
    (tmp_path / "new/sets/original/sparse_values/c/1").unlink()
    assert [fault.name for fault in Inspection(store).faults] == ["sparse_values"]


@pytest.mark.parametrize(
    ("estimator", "scheme", "null", "words"),
    [
        (jostle.KMeans(3), None, 0, "KMeans needs dense ones.*TruncatedSVD.*--features"),
        (make_pipeline(StandardScaler(), KMeans(3)), None, 0, "StandardScaler needs dense"),
        (make_pipeline(MaxAbsScaler(), AgglomerativeClustering()), None, 0, "Agglom.* needs dense"),
        (Halves(), None, 0, "Halves needs dense"),
        (KMeans(3), jostle.Noise(), 0, "change every cell"),
        (KMeans(3), None, 3, "omit the null"),
    ],
)
def test_what_needs_dense_values_says_so_and_gets_them_for_named_features(
    estimator, scheme, null, words
):
    study = jostle.Study(estimator, resampling=scheme)
    with pytest.raises(jostle.InputError, match=words):
        jostle.run(study, SPARSE, null=null)
    request = prepare(study, jostle.read_table(SPARSE, features=["x7", "x2"]), null=null)
    close(request.inputs.values["original"], DENSE[:, [7, 2]])


def test_a_common_set_stays_sparse():
    study = jostle.Study(KMeans(3), resampling=jostle.Bootstrap(common=GROUP == 1))
    close(prepare(study, SPARSE).inputs.sets()["common"][1].toarray(), DENSE[GROUP == 1])


def test_k_above_the_distinct_cases():
    with pytest.raises(jostle.InputError, match="K = 4 is more than the 3 distinct cases"):
        jostle.run(jostle.Study(KMeans(4)), SPARSE[[0, 30, 59] * 5])


@pytest.mark.slow
def test_the_messages_lead_from_a_h5ad_file_to_a_study_that_runs(cli, tmp_path):
    names, genes = (pd.Index([f"n{i}" for i in range(n)], dtype=object) for n in DENSE.shape)
    obs = pd.DataFrame({"kind": pd.Categorical(GROUP)}, names)
    data = anndata.AnnData(sparse.csr_matrix(DENSE), obs, pd.DataFrame(index=genes))
    data.obsm["X_pca"] = DENSE[:, ::4]
    data.write_h5ad("cells.h5ad")
    assert "--matrix" in cli("run cells.h5ad --dry-run")[2]
    code, out, _ = cli("run cells.h5ad --matrix X_pca --strata kind --dry-run")
    assert (code, "3 features (X_pca_1, X_pca_2, X_pca_3)" in said(out)) == (0, True)
    code, _, message = cli("run cells.h5ad --matrix X --method gmm --dry-run")
    assert (code, "jostle init" in message) == (2, True)
    code, out, _ = cli("run cells.h5ad --matrix X --resamples 2 --starts 1 --search off")
    assert (code, "TruncatedSVD" in out, "for a sparse table" in said(out)) == (0, True, True)
    assert cli("init cells.h5ad --matrix X -k 3")[0] == 0
    code, out, _ = cli("run study.toml --dry-run")
    assert (code, "sparse" in out, "PCA(" in out) == (0, True, True)
