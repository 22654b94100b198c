"""Each kind of awkward data gets the right answer, or words that name the trouble."""

import numpy as np
import pandas as pd
import pytest
from helpers import Halves, blobs, close, in_full, said
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import DBSCAN
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.pipeline.api.preparing import prepare

SMALL = {"resamples": 4, "starts": 2, "reference_starts": 4}
BLOBS = blobs(apart=12.0)
TRUTH = np.repeat([0, 1, 2], [40, 35, 30])
FRAME = pd.DataFrame(BLOBS, columns=["a", "b"])


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def cautions(estimator, data):
    request = prepare(jostle.Study(estimator), data)
    return " ".join(request.design.account(request.inputs).cautions)


def test_constant_and_identical_columns_are_named_and_the_clusters_found():
    study = jostle.Study(scaled(jostle.GaussianMixture(3)), **SMALL)
    result = jostle.run(study, FRAME.assign(same=0.1, twin=FRAME.a))
    assert result["original"].reference.values.tolist() == TRUTH.tolist()
    assert (result.fits.status == "degenerate").all()
    assert "they make full covariances collapse; leave out same." in said(result)
    assert "leave out twin (same as a)." in said(result)


def test_columns_that_only_start_alike_and_ordinary_tables_get_no_caution():
    almost = FRAME.assign(near=np.r_[FRAME.a[:-1], 0.5])
    assert cautions(jostle.GaussianMixture(3), almost) == ""
    assert cautions(DBSCAN(), FRAME) == ""


def test_units_that_differ_a_thousandfold_are_named_unless_scaled():
    frame = pd.DataFrame({"grams": 1000 * BLOBS[::-1, 0], "kilos": BLOBS[:, 0]})
    assert "grams spreads 1,000 times as far as kilos" in cautions(jostle.KMeans(3), frame)
    assert cautions(scaled(jostle.KMeans(3)), frame) == ""


def test_standardised_principal_components_are_pointed_out():
    frame = FRAME.set_axis(["X_pca_1", "X_pca_2"], axis=1)
    lead = str(jostle.run(jostle.Study(scaled(jostle.KMeans(3)), **SMALL), frame)).split("\n\n")[0]
    assert lead.startswith("Read this first")
    assert "--no-scale" in lead
    assert "--no-scale" not in str(jostle.run(jostle.Study(jostle.KMeans(3), **SMALL), frame))


def test_a_running_number_in_an_array_is_pointed_out():
    array = np.column_stack([BLOBS, np.arange(len(BLOBS))])
    assert "x2 looks like a row number" in cautions(scaled(jostle.KMeans(3)), array)


def test_more_features_than_cases():
    truth = np.repeat([0, 1], [12, 8])
    wide = np.random.default_rng(0).normal(size=(20, 300)) + 3 * truth[:, None]
    result = jostle.run(jostle.Study(jostle.KMeans(2), **SMALL), wide)
    assert result["original"].reference.values.tolist() == truth.tolist()
    assert "more features (300) than cases (20)" in said(result)
    for model in (jostle.GaussianMixture(2), jostle.MixtureSearch()):
        with pytest.raises(jostle.InputError, match=r"300 features .* full covariances.*diag"):
            jostle.run(jostle.Study(scaled(model)), wide)
    assert cautions(make_pipeline(PCA(3), jostle.GaussianMixture(2)), wide) == ""
    assert "more features" in cautions(jostle.GaussianMixture(2, covariance_type="VVI"), wide)


def test_a_five_case_cluster_in_ten_dimensions_collapses_and_the_run_goes_on():
    truth = np.repeat([0, 1], [100, 5])
    data = np.random.default_rng(0).normal(size=(105, 10)) + 20 * truth[:, None]
    result = jostle.run(jostle.Study(jostle.GaussianMixture(2), **SMALL), data)
    assert result["original"].reference.values.tolist() == truth.tolist()
    assert "0 ok, 0 unconverged, 8 degenerate, 0 failed" in in_full(result)
    assert "degenerate (a covariance collapsed), and so are 8 of the 8 refits" in said(result)


def test_every_start_of_a_sample_sees_tied_rows_in_the_same_order():
    seen = []

    class Witness(Halves):
        def fit(self, X, y=None):
            seen.append(X.tobytes())
            return super().fit(X)

    binary = np.random.default_rng(0).integers(0, 2, (60, 3)).astype(float)
    study = jostle.Study(Witness(), resamples=3, starts=3, reference_starts=1)
    draws = jostle.run(study, binary, scheduler="sync").fits.draws.values
    expected = [binary.repeat(each, axis=0).tobytes() for each in draws]
    assert sorted(seen) == sorted([binary.tobytes(), *expected * 3])


def test_repeated_rows_under_a_density_method_are_counted():
    repeated = jostle.read_table(np.vstack([BLOBS, np.tile([50.0, 50.0], (7, 1))]), as_written="*")
    assert "repeat another in every feature: 6." in cautions(DBSCAN(), repeated)
    assert cautions(jostle.KMeans(3), repeated) == ""


class Wayward(ClusterMixin, BaseEstimator):
    """Finds halves among all 2,000 cases, and among fewer what it is told to."""

    def __init__(self, clusters=1):
        self.clusters = clusters

    def fit(self, X, y=None):
        clusters = 2 if len(X) == 2000 else self.clusters
        self.labels_ = (X[:, 0] * clusters).astype(int) if clusters else np.full(len(X), -1)
        return self


@pytest.mark.parametrize("clusters", [0, 1, 4, 2000])
def test_refits_with_another_number_of_clusters(clusters):
    line = (np.arange(2000) + 0.5)[:, None] / 2000
    study = jostle.Study(Wayward(clusters), resampling=jostle.Subsample(0.8), resamples=2)
    result = jostle.run(study, line)
    expected = []
    for drawn in result.fits.draws.values > 0:
        points = line[drawn, 0]
        found = (points * clusters).astype(int)
        for half in (points < 0.5, points > 0.5):
            shares = [(half & (found == k)).sum() / (half | (found == k)).sum() for k in set(found)]
            expected.append(max(shares) if clusters else 0)
    close(result["original"].recurrence, np.reshape(expected, (2, 2)).mean(axis=0))
    assert result["original"].count_interval.values.tolist() == [min(clusters, 1600)] * 2
    assert f"Clusters found: {min(clusters, 1600)}." in in_full(result).replace(",", "")


def test_a_reference_of_only_noise():
    result = jostle.run(jostle.Study(DBSCAN(1e-6), resamples=2), BLOBS)
    assert result.summary().empty
    assert (result["original"].labels == -1).all()
    assert "no cluster" in said(result)


def test_one_sample_one_start_a_stratum_of_one_and_cases_never_drawn():
    scheme = jostle.Bootstrap(strata=["alone"] + ["rest"] * 104)
    study = jostle.Study(jostle.KMeans(3), resampling=scheme, resamples=1, starts=1)
    with pytest.warns(jostle.JostleWarning, match="Strata with a single case"):
        result = jostle.run(study, BLOBS)
    draws, found = result.fits.draws.values[0], result["original"]
    assert draws[0] == 1
    assert found.recurrence.values.tolist() == [1, 1, 1]
    assert found.recurrence_error.isnull().all()
    assert found.pair_variance.isnull().all()
    assert found.own_support.isnull().values.tolist() == (draws == 0).tolist()
    assert f"No sample drew {(draws == 0).sum()} cases" in said(result)


def test_reference_labels_as_text_with_gaps_and_with_missing_entries(tmp_path):
    (tmp_path / "t.csv").write_text("x,word,code\n0.5,b,10\n1.5,NA,\n2.7,a,3\n3.1,b,-1\n")
    study = jostle.Study(Halves())
    text, codes = (prepare(study, tmp_path / "t.csv", reference=c).inputs for c in ("word", "code"))
    assert (text.given.labels.tolist(), text.given.names) == ([1, -1, 0, 1], ["a", "b"])
    assert (codes.given.labels.tolist(), codes.given.missing) == ([10, -1, 3, -1], 1)


def test_too_many_fits_or_clusters_are_refused_before_any_fit():
    with pytest.raises(jostle.InputError, match=r"20,000,000 fits.*at most 10,000,000"):
        jostle.Study(Halves(), resamples=100_000, starts=200)
    with pytest.raises(jostle.InputError, match=r"fits.*fewer null data sets"):
        jostle.run(jostle.Study(Halves(), resamples=1000), BLOBS, null=10_000)
    line = np.arange(6000.0)[:, None]
    for model, reference in ((jostle.KMeans(5001), None), (Halves(), np.arange(6000))):
        with pytest.raises(jostle.InputError, match="clusters, and jostle compares at most 5,000"):
            jostle.run(jostle.Study(model), line, reference=reference)
