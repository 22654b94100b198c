"""A sweep runs the settings that were asked for, and records which values the user fixed."""

import numpy as np
import pytest
from helpers import blobs, files_in
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import jostle
from jostle.pipeline.api.preparing import prepare
from jostle.pipeline.settings.setup import Setup
from jostle.storage.store import Store
from jostle.storage.store.root import Choice
from jostle.storage.tables.reading import as_cohort

DATA = np.abs(blobs())
K = {"k": [3, 2]}
METHODS = {"method": ["gmm", "kmeans"]}
WARD = {"method.name": "ward", "method.k": 2}
LINKAGE = {"linkage": ["average"]}


def from_flags(flags, sweep, recorded=None):
    setup = Setup({"data.path": "", "questions.sweep": sweep} | flags)
    return setup.run_after(as_cohort(DATA), recorded)


def grid(run):
    record = run.grid(None).record
    return record.settings, record.own, record.fixed


def steps(**parameters):
    return {"steps": [{"class": "jostle.KMeans", "parameters": parameters}]}


@pytest.mark.parametrize(
    ("flags", "sweep", "settings", "own", "fixed"),
    [
        ({}, K, ["2", "3"], "3", {}),
        ({"method.name": "lca"}, K, ["2", "3"], "3", {}),
        ({"method.k": 5}, K, ["2", "3", "5"], "5", {"k": "5"}),
        ({"method.name": "kmeans", "method.k": 8}, K, ["2", "3", "8"], "8", {"k": "8"}),
        ({"method.name": "leiden"}, {"resolution": [0.2, 2]}, ["0.2", "2.0"], "0.2", {}),
        ({"method.k": 2}, {"covariance_type": ["diag", "tied"]}, ["diag", "tied"], "diag", {}),
        ({"method.k": 2}, {"tol": [0.1]}, ["0.1"], "0.1", {}),
        (
            {"method.k": 2, "method.set": {"tol": 0.5}},
            {"gaussianmixture__tol": [0.1]},
            ["0.1", "0.5"],
            "0.5",
            {"gaussianmixture__tol": "0.5"},
        ),
        (WARD, LINKAGE, ["average", "ward"], "ward", {"linkage": "ward"}),
        (steps(), K, ["2", "3"], "3", {}),
        (steps(n_clusters=8), K, ["2", "3", "8"], "8", {"k": "8"}),
    ],
)
def test_flags_run_only_what_they_ask_for(flags, sweep, settings, own, fixed):
    assert grid(from_flags(flags, sweep)) == (settings, own, fixed)


@pytest.mark.parametrize(
    ("flags", "sweep", "fixed"),
    [
        ({}, METHODS | K, {}),
        ({"method.k": 3}, METHODS | K, {"k": "3"}),
        ({"method.name": "kmeans"}, METHODS | K, {"method": "kmeans"}),
        ({"method.k": 3}, {"method": ["hdbscan", "kmeans"]} | K, {"k": "3"}),
        (steps(), METHODS | K, {"method": "kmeans"}),
    ],
)
def test_a_grid_records_each_value_that_was_given(flags, sweep, fixed):
    settings, _, found = grid(from_flags(flags, sweep))
    assert len(settings) == (3 if "hdbscan" in sweep["method"] else 4)
    assert found == fixed


def test_the_first_metric_gets_the_scaling_that_suits_it():
    flags = {"method.name": "hierarchical", "method.k": 2}
    for metrics in (["braycurtis", "cityblock"], ["cityblock", "braycurtis"]):
        settings = from_flags(flags, {"metric": metrics}).grid(None).settings
        lengths = {each.values["metric"]: len(each.design.recipe.steps) for each in settings}
        assert lengths == {"braycurtis": 1, "cityblock": 2}


def test_a_selection_is_among_the_swept_values():
    by_set = {"method.set": {"covariance_types": "all"}}
    for flags in ({"method.covariance": "all"}, {"method.criterion": "icl"}, by_set):
        assert sorted(from_flags(flags, K).design.recipe.traits.sizes) == [2, 3]
    run = from_flags({}, {"covariance_type": ["diag", "tied"]})
    assert run.design.recipe.model.covariance_types == ("diag",)
    assert run.grid(Choice(k=3, family="diag")).record.settings == ["diag", "tied"]


@pytest.mark.parametrize(
    ("model", "sweep", "settings", "fixed"),
    [
        (jostle.KMeans(), {"k": iter([2, 3])}, ["2", "3"], {}),
        (jostle.KMeans(5), K, ["2", "3", "5"], {"k": "5"}),
        (jostle.MixtureSearch(), K, ["2", "3"], {}),
        (jostle.KMeans(2), METHODS, ["gmm", "kmeans"], {"method": "kmeans"}),
    ],
)
def test_in_python_a_default_is_not_given(model, sweep, settings, fixed):
    before = model.get_params()
    assert grid(prepare(jostle.Study(model), DATA, sweep=sweep))[::2] == (settings, fixed)
    assert model.get_params() == before


def test_labels_and_reselection_fix_the_study():
    labelled = prepare(jostle.Study(jostle.KMeans()), DATA, sweep=K, reference=DATA[:, 0] > 3)
    assert grid(labelled) == (["2", "3", "8"], "8", None)
    again = from_flags({"design.reselect": True}, K)
    assert again.design.recipe.traits.sizes == list(range(1, 10))
    assert grid(again)[2] is None


@pytest.mark.parametrize(
    ("flags", "sweep"),
    [({"method.name": "gmm"}, K), ({"method.name": "leiden"}, {"resolution": [0.2]}), (steps(), K)],
)
def test_a_store_keeps_the_setting_that_it_began_with(flags, sweep):
    """A release ran the study as it would be without its sweep."""
    then = from_flags(flags, None)
    assert from_flags(flags, sweep, then.new_root()).fingerprints == then.fingerprints
    fresh = from_flags(flags, sweep)
    assert fresh.fingerprints != then.fingerprints
    other = {title: [7] for title in sweep}
    assert from_flags(flags, other, fresh.new_root()).fingerprints == fresh.fingerprints


def test_a_nested_parameter_keeps_its_value_too():
    columns = ColumnTransformer([("numbers", StandardScaler(), [0, 1])])
    study = jostle.Study(make_pipeline(columns, jostle.KMeans(2)))
    first = prepare(study, DATA, sweep={"numbers__with_std": [False]})
    assert grid(first) == (["False"], "False", {})
    more = {"numbers__with_std": [True, False]}
    assert grid(prepare(study, DATA, sweep=more, recorded=first.new_root()))[1] == "False"


def test_a_result_has_the_model_of_a_swept_function(tmp_path):
    study = jostle.Study(make_pipeline(FunctionTransformer(), jostle.KMeans(3)), resamples=2)
    result = jostle.run(study, DATA, sweep={"func": [np.sqrt]}, store=tmp_path / "run.zarr")
    assert result.model[1].func is np.sqrt
    assert Store(tmp_path / "run.zarr").root().sweep.fixed == {}


def test_a_sweep_that_did_not_record_what_was_fixed_is_still_current(tmp_path):
    study = jostle.Study(jostle.Hierarchical(3), resamples=2)
    jostle.run(study, DATA, sweep=K, store=tmp_path)
    store = Store(tmp_path)
    root = store.root()
    assert root.sweep.fixed == {"k": "3"}
    del root.stages["sweep"].inputs["fixed"]
    store.finish(sweep=root.sweep.model_copy(update={"fixed": None}), stages=root.stages)
    before = files_in(tmp_path)
    jostle.run(study, DATA, sweep=K, store=tmp_path)
    assert files_in(tmp_path) == before
    assert Store(tmp_path).root().sweep.fixed is None
