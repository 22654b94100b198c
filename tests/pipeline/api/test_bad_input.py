"""What the user can mend is refused before any fitting, in words that name the cause."""

import numpy as np
import pytest
from helpers import Halves, iris_frame
from sklearn.cluster import DBSCAN, AgglomerativeClustering, SpectralClustering
from sklearn.manifold import TSNE
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.storage.store.store import Store

FRAME = iris_frame()


@pytest.mark.parametrize(
    ("estimator", "settings", "words"),
    [
        ("kmeans", {}, "must be an instance"),
        (jostle.KMeans, {}, "must be an instance"),
        (StandardScaler(), {}, "gives no labels"),
        (make_pipeline(TSNE(), Halves()), {}, "TSNE cannot transform"),
        (SpectralClustering(affinity="precomputed"), {}, "precomputed"),
        (DBSCAN(), {"assignment": "predict"}, "has no predict"),
        (Halves(), {"resamples": 0}, "resamples must be a whole number"),
        (Halves(), {"starts": 2.5}, "starts must be a whole number"),
        (Halves(), {"seed": -1}, "seed must be"),
        (Halves(), {"vary": "all"}, "model, pipeline"),
        (Halves(), {"resampling": "bootstrap"}, "must be a scheme"),
        (Halves(), {"reselect": True}, "no selection to repeat"),
    ],
)
def test_bad_studies(estimator, settings, words):
    with pytest.raises(jostle.InputError, match=words):
        jostle.Study(estimator, **settings)


def test_a_study_is_frozen():
    with pytest.raises(AttributeError):
        jostle.Study(Halves()).seed = 1


@pytest.mark.parametrize(
    ("scheme", "options", "words"),
    [
        (jostle.Bootstrap(strata="sites"), {}, "no column 'sites'"),
        (jostle.Bootstrap(strata=[1, 2]), {}, "each of the 150 cases"),
        (jostle.Bootstrap(strata=[None] + [1] * 149), {}, "missing for case f000"),
        (jostle.Bootstrap(strata="subject", groups="site"), {}, "wholly in one stratum"),
        (jostle.Bootstrap(strata="site", groups="site"), {}, "Every sample would be the same"),
        (jostle.Subsample(0.9, groups="site"), {}, "Every sample would be the same"),
        (jostle.Bootstrap(common="site"), {}, "true or false"),
        (jostle.Bootstrap(groups="site", common=np.arange(150) < 9), {}, "common set"),
        (jostle.MeasurementError({"sl": -1}), {}, "'sl' are missing, infinite or negative"),
        (jostle.MeasurementError({"sl": "site"}), {}, "must be numbers"),
        (jostle.MeasurementError({"site": 1}), {}, "not among the features"),
        (jostle.Bootstrap(strata=FRAME.site[::-1]), {}, "ids in another order"),
        (jostle.MeasurementError(FRAME[["sl"]][::-1]), {}, "ids in another order"),
        (None, {"reference": FRAME.species[::-1]}, "ids in another order"),
        (None, {"reference": [0, 1]}, "each of the 150 cases"),
        (None, {"evaluate": {"new": FRAME.drop(columns="pl")}}, "'new'.*lacks.*'pl'"),
        (None, {"evaluate": {"new": FRAME.assign(pl=np.inf)}}, "'new'.*Infinite"),
        (None, {"evaluate": {"../up": FRAME}}, "cannot be named"),
        (None, {"evaluate": {"Original": FRAME}}, "is taken"),
        (None, {"evaluate": FRAME}, "must map names"),
        (None, {"pairs": [("f000", "nobody")]}, "no case 'nobody'"),
        (None, {"pairs": ("f000", "f001")}, "list of pairs"),
        (None, {"pairs": [("f000", "f000")]}, "with itself"),
        (None, {"scores": {"ari": max}}, "cannot be named"),
        (None, {"scores": {"mine": lambda one: 0}}, "'mine' raised TypeError"),
        (None, {"batch": "flower"}, "150 levels"),
        (None, {"sweep": {"faling": [0]}}, "the nearest is failing"),
        (None, {"sweep": {"failing": []}}, "each parameter its values"),
        (None, {"null": -1}, "null must be"),
        (None, {"scheduler": "thread"}, "must be auto, threads"),
        (None, {"workers": 0}, "workers must be"),
    ],
)
def test_bad_runs(scheme, options, words, tmp_path):
    fitted = Halves.fitted
    with pytest.raises(jostle.InputError, match=words):
        jostle.run(
            jostle.Study(Halves(), resampling=scheme), FRAME, store=tmp_path / "s", **options
        )
    assert Halves.fitted == fitted
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "model",
    [jostle.GaussianMixture(4), AgglomerativeClustering(4), jostle.MixtureSearch([4, 5])],
    ids=str,
)
def test_k_above_the_distinct_cases(model):
    with pytest.raises(jostle.InputError, match="K = 4 is more than the 3 distinct cases"):
        jostle.run(jostle.Study(model), np.tile([[0.0, 1], [1, 1], [2, 5]], (200, 1)))


def test_a_consensus_matrix_that_is_too_large_is_refused_with_its_size():
    data = np.random.default_rng(0).normal(size=(30_000, 2))
    with pytest.raises(jostle.InputError, match=r"30,000 cases would take 3\.6 GB"):
        jostle.run(jostle.Study(Halves()), data, consensus=True)


def test_a_store_that_cannot_fit_is_refused_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(Store, "free_bytes", lambda _: 10e6)
    study = jostle.Study(jostle.GaussianMixture(3))
    with pytest.raises(jostle.InputError, match=r"10\.0 MB free.*--no-posteriors"):
        jostle.run(study, FRAME, store=tmp_path / "s")
    assert not list(tmp_path.iterdir())
    result = jostle.run(study, FRAME, store=tmp_path / "s", posteriors=False)
    assert "posteriors" not in result["original"]
    assert sum(4096 * -(-path.stat().st_size // 4096) for path in tmp_path.rglob("*")) < 10e6


def test_a_method_that_cannot_fit_in_memory_is_refused():
    data = np.random.default_rng(0).normal(size=(2_000_000, 1))
    with pytest.raises(jostle.InputError, match="no table of all distances"):
        jostle.run(jostle.Study(AgglomerativeClustering(2)), data)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"labels": [[0, 1, 1]]}, r"shape \(sample, start, case\)"),
        ({"labels": [[[0, 1.5, 1]]]}, r"that at \(0, 0, 1\) is 1.5"),
        ({"labels": [[[0, -3, 1]]]}, "whole numbers from -2"),
        ({"labels": [[[0, 2**32, 1]]]}, "whole numbers from -2"),
        ({"labels": [[["a", "b", "b"]]]}, "array of numbers"),
        ({"reference": [0, 1]}, "each of the 3 cases"),
        ({"draws": [[1, 1]]}, r"\(1, 3\), not \(1, 2\)"),
        ({"draws": [[1, -1, 1]]}, "whole numbers from 0"),
        ({"objective": [[np.inf]]}, "mark those as failed"),
        ({"failed": [[True]]}, "Every fit is marked as failed"),
    ],
)
def test_bad_labels(arguments, words):
    with pytest.raises(jostle.InputError, match=words):
        jostle.from_labels(**{"labels": [[[0, 1, 1]]], "reference": [0, 1, 1]} | arguments)
