"""A store takes only its own study, and then only the work that it lacks."""

import json
import pickle
import shutil

import numpy as np
import pytest
import xarray as xr
from helpers import Halves, assert_same_run, files_in, iris_frame, said
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import jostle
from jostle.pipeline.execution import attempts
from jostle.pipeline.identity import REPLAYED
from jostle.pipeline.stages import refits
from jostle.pipeline.study import plan
from jostle.storage.store import Store, blocks

FRAME = iris_frame()


def study(model=None, **settings):
    defaults = {"resamples": 5, "starts": 3, "reference_starts": 2}
    return jostle.Study(
        make_pipeline(StandardScaler(), model or jostle.GaussianMixture(3)), **defaults | settings
    )


@pytest.fixture
def store(tmp_path):
    return tmp_path / "run.zarr"


def test_a_finished_store_is_left_as_it_is(store):
    jostle.run(study(Halves()), FRAME, store=store)
    before, fitted = files_in(store), Halves.fitted
    jostle.run(study(Halves(random_state=3)), FRAME, store=store, workers=1)
    assert (files_in(store), Halves.fitted) == (before, fitted + REPLAYED)


def test_a_step_whose_file_has_changed_cannot_reuse_or_grow_the_store(store, tmp_path):
    path = str(tmp_path / "weights.txt")
    weigh = FunctionTransformer(lambda values: values * np.loadtxt(path))

    def run(weights, resamples):
        np.savetxt(path, weights)
        pipeline = make_pipeline(weigh, jostle.KMeans(2))
        return jostle.run(jostle.Study(pipeline, resamples=resamples, starts=1), FRAME, store=store)

    run([1, 0, 0, 0], 3)
    before = files_in(store)
    for resamples in (3, 4):
        with pytest.raises(jostle.InputError, match="now gives other fits"):
            run([0, 1, 0, 0], resamples)
    assert files_in(store) == before
    assert run([1, 0, 0, 0], 4).fits.sizes["sample"] == 4


def test_new_questions_need_no_refit(store):
    jostle.run(study(Halves()), FRAME, store=store, pairs=[("f000", "f149")])
    fitted = Halves.fitted
    later = jostle.run(study(Halves()), FRAME, store=store, purity="species", batch="site")
    assert Halves.fitted == fitted + REPLAYED
    assert_same_run(later, jostle.run(study(Halves()), FRAME, purity="species", batch="site"))


def test_an_interrupted_run_shows_its_state_and_resumes(store, monkeypatch):
    save = blocks.save_block
    saved = []

    def save_two(*arguments):
        if len(saved) == 2:
            raise KeyboardInterrupt
        saved.append(save(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(blocks, "save_block", save_two)
        with pytest.raises(KeyboardInterrupt):
            jostle.run(study(Halves()), FRAME, store=store, scheduler="sync")
    partial = jostle.open_result(store)
    assert not partial.complete
    assert "6 of 15 fits are done" in said(partial)
    with pytest.raises(jostle.InputError, match="not finished"):
        partial.summary()
    fitted = Halves.fitted
    jostle.run(study(Halves()), FRAME, store=store)
    assert Halves.fitted - fitted == 9 + REPLAYED
    assert_same_run(partial, jostle.run(study(Halves()), FRAME))


@pytest.mark.parametrize("block", [(2, 3), (1, 2)])
@pytest.mark.slow
def test_growth_keeps_the_finished_fits_and_equals_a_fresh_run(store, block, monkeypatch):
    fitted = []
    fit_sample = attempts.fit_sample
    with monkeypatch.context() as patch:
        patch.setattr(plan, "block_shape", lambda *_: block)
        jostle.run(study(), FRAME, store=store, null=1)
    with monkeypatch.context() as patch:
        patch.setattr(attempts, "fit_sample", lambda *a: fitted.extend(a[-1]) or fit_sample(*a))
        with pytest.warns(jostle.JostleWarning, match="sweep or null was for the smaller study"):
            grown = jostle.run(study(resamples=8, starts=4), FRAME, store=store)
    assert len(fitted) == 8 * 4 - 5 * 3
    assert grown.sweep is None
    assert_same_run(grown, jostle.run(study(resamples=8, starts=4), FRAME))
    assert xr.open_datatree(store, engine="zarr")["fits"].sizes["sample"] == 8


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    path = tmp_path_factory.mktemp("finished") / "run.zarr"
    jostle.run(study(), FRAME, store=path)
    return path


@pytest.mark.parametrize(
    ("other", "data", "options", "words"),
    [
        (study(jostle.GaussianMixture(4)), FRAME, {}, "n_components was 3 and is now 4"),
        (study(jostle.KMeans(3)), FRAME, {}, "was jostle.GaussianMixture and is now jostle.KMeans"),
        (study(seed=1), FRAME, {}, "seed was 0 and is now 1"),
        (study(resampling=jostle.Bootstrap(strata="site")), FRAME, {}, "strata was None"),
        (study(resamples=4), FRAME, {}, "can only grow"),
        (study(), FRAME.assign(sl=FRAME.sl + 1e-9), {}, "the values of the table changed"),
        (study(), FRAME.rename(index={"f000": "x"}), {}, "the ids of the table changed"),
        (study(), FRAME, {"reference": "species"}, "the reference labels changed"),
        (study(), FRAME, {"evaluate": {"more": FRAME}}, "evaluation set more"),
        (study(), FRAME, {"posteriors": False}, "posteriors was True"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_study_is_refused_by_name(finished, other, data, options, words):
    before = files_in(finished)
    with pytest.raises(jostle.InputError, match=words):
        jostle.run(other, data, store=finished, **options)
    assert files_in(finished) == before


def test_two_lambdas_are_two_studies(store):
    def transformed(function):
        return jostle.Study(make_pipeline(FunctionTransformer(function), Halves()), resamples=2)

    jostle.run(transformed(lambda x: x + 1), FRAME, store=store)
    assert jostle.run(transformed(lambda x: x + 1), FRAME, store=store).complete
    with pytest.raises(jostle.InputError, match="another study"):
        jostle.run(transformed(lambda x: x + 2), FRAME, store=store)


@pytest.mark.parametrize("kind", ["file", "folder", "zarr", "broken zarr"])
def test_what_is_not_a_store_is_never_touched(store, kind):
    if kind == "file":
        store.write_text("thesis")
    elif kind == "zarr":
        xr.Dataset({"a": ("x", [1])}).to_zarr(store, consolidated=False)
    else:
        store.mkdir()
        (store / ("notes.txt" if kind == "folder" else "zarr.json")).write_text("[thesis")
    before = files_in(store.parent)
    with pytest.raises(jostle.InputError, match="not a jostle store"):
        jostle.run(study(), FRAME, store=store)
    with pytest.raises(jostle.InputError, match="already exists"):
        jostle.from_labels([[[0, 1]]], [0, 1], store=store)
    assert files_in(store.parent) == before


def test_a_newer_format_is_refused(store):
    jostle.from_labels([[[0, 1]]], [0, 1], store=store)
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["jostle_format"] += 1
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(jostle.InputError, match="upgrade jostle"):
        jostle.open_result(store)


@pytest.mark.parametrize(
    "chunk",
    [
        "sets/original/labels/c/1/0/0",
        "sets/original/posteriors/c/1/0/0/0",
        "fits/draws/c/1/0",
        "fits/objective/c/1/0",
    ],
)
@pytest.mark.parametrize("lost", [True, False])
def test_no_summary_is_made_from_a_damaged_chunk(finished, store, chunk, lost):
    for path, content in files_in(finished).items():
        (copy := store / path.relative_to(finished)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
    content = bytearray((store / chunk).read_bytes())
    content[len(content) // 2] ^= 1
    (store / chunk).unlink() if lost else (store / chunk).write_bytes(content)
    with pytest.raises(jostle.InputError, match="is damaged"):
        jostle.run(study(), FRAME, store=store, purity="species")


def test_plain_xarray_opens_the_store_with_exact_ids(store):
    ids = 6917528997577384320 + np.arange(150)
    jostle.run(
        study(),
        FRAME.set_index(ids),
        store=store,
        evaluate={"few": FRAME[:9]},
        consensus=True,
        null=1,
    )
    tree = xr.open_datatree(store, engine="zarr")
    assert (
        tree["sets/original"].case.values.tolist()
        == tree["fits"].case.values.tolist()
        == ids.tolist()
    )
    assert tree["sets/few"].case.values.tolist() == FRAME.index[:9].tolist()
    assert tree["sets/original"].labels.dims == ("sample", "start", "case")
    assert tree["sets/original"].labels.dtype == np.int32
    assert tree["sets/original"].scores.dims == ("score", "sample", "start")
    assert set(tree["fits"].status.values.ravel()) <= {"ok", "degenerate"}
    assert tree.attrs["complete"]
    assert tree.attrs["versions"]["jostle"] == jostle.__version__


def test_a_task_that_outlives_its_store_does_not_write_into_the_next(store, monkeypatch):
    tasks, refit_blocks = [], refits.refit_blocks
    with monkeypatch.context() as patch:
        patch.setattr(refits, "refit_blocks", lambda *a: tasks.append(a) or refit_blocks(*a))
        jostle.run(study(), FRAME, store=store)
    shutil.rmtree(store)
    jostle.run(study(seed=1), FRAME, store=store)
    before, (own, *targets) = files_in(store), tasks[0]
    monkeypatch.setattr(type(targets[0].job), "abandoned", False)  # As on a worker.
    refit_blocks(own, *pickle.loads(pickle.dumps(targets)))
    assert files_in(store) == before


def test_a_parameter_that_a_later_version_adds_does_not_make_another_study(store):
    jostle.run(study(), FRAME, store=store)
    root = json.loads((store / "zarr.json").read_text())
    del root["attributes"]["study"]["steps"][0]["with_std"]
    (store / "zarr.json").write_text(json.dumps(root))
    assert jostle.run(study(resamples=6), FRAME, store=store).fits.sizes["sample"] == 6


def test_a_result_in_memory_can_be_pickled_and_asked_for_its_sets():
    result = jostle.from_labels([[[0, 1, 1]]], [0, 1, 1])
    assert_same_run(pickle.loads(pickle.dumps(result)), result)
    assert ("original" in result, "holdout" in result) == (True, False)


def test_a_run_is_not_complete_before_it_is_consolidated(store, monkeypatch):
    write = Store.write_group

    def stop_at_the_last_write(self, group, attributes, **more):
        if more:
            raise KeyboardInterrupt
        write(self, group, attributes)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "write_group", stop_at_the_last_write)
        with pytest.raises(KeyboardInterrupt):
            jostle.run(study(jostle.KMeans(2)), FRAME, store=store)
    assert not jostle.open_result(store).complete
    jostle.run(study(jostle.KMeans(2)), FRAME, store=store)
    assert "sets" in xr.open_datatree(store, engine="zarr", consolidated=True)
