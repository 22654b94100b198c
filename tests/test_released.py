"""What users stored with a release opens whole and goes on."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import released
import xarray as xr
from helpers import ROOT, assert_same_run, iris_frame, release
from pages import Page
from released import COMMANDS, command

import jostle
from jostle.pipeline.settings.setup import Setup

STORES = ROOT / "tests" / "stores"

# Continuing under other library versions warns, as it should.
pytestmark = pytest.mark.filterwarnings("default::jostle.JostleWarning")


@pytest.fixture(scope="module", params=sorted(STORES.glob("runs-*.zip")), ids=lambda p: p.stem)
def unpacked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released") / request.param.stem.removeprefix("runs-")
    shutil.unpack_archive(request.param, folder)
    return folder


def skip_if_later(unpacked, name):
    if released.SINCE.get(name, 1) > int(unpacked.name):
        pytest.skip("that release had no such method")


@pytest.fixture
def stored(unpacked, tmp_path, monkeypatch):
    """Copies the named stores, and every loose file, into the working directory."""
    monkeypatch.chdir(tmp_path)

    def copy(*names):
        for path in unpacked.iterdir():
            if path.is_file() or path.name in names:
                (shutil.copy if path.is_file() else shutil.copytree)(path, tmp_path / path.name)

    return copy


@pytest.mark.parametrize("name", [*COMMANDS, "labels", "function"])
def test_a_stored_run_opens_and_verifies(unpacked, name):
    skip_if_later(unpacked, name)
    for line in ("verify {}", "show {} --full", "show {} --json"):
        assert command(line.format(f"'{unpacked}/{name}.zarr'"))[0] == 0


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("selected", "2 data sets drawn from one Gaussian"),
        ("ward", "Each case was labelled at its jittered values."),
        ("given", "components with full covariances"),
    ],
)
def test_it_gets_its_report(unpacked, stored, name, words):
    if unpacked.name != "1":  # The default null model is another since.
        words = words.replace("one Gaussian", "a t copula")
    stored(f"{name}.zarr")
    assert command(f"report {name}.zarr") == (0, f"{name}.html\n")
    text = Page(Path(f"{name}.html")).text
    assert words in text
    assert ("after standardisation" in text) == ("--no-scale" not in COMMANDS[name])


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.slow
def test_it_grows_under_its_old_command(unpacked, stored, name):
    skip_if_later(unpacked, name)
    stored(store := f"{name}.zarr")
    before = jostle.open_result(store)["original"].load()
    before = before.drop_vars("gap_p", errors="ignore")  # Today's gap test takes its place.
    assert command(f"{COMMANDS[name]} --out {store} --no-report")[0] == 0
    again = jostle.open_result(store)["original"]
    if "--score" in COMMANDS[name]:  # It is summarised anew, with today's intervals.
        before = before.drop_vars([key for key in before if key.endswith("_interval")])
        again = again.assign_coords(before.coords)
    assert "apart" in again
    xr.testing.assert_identical(again.drop_vars(set(again) - set(before)), before)

    Path("study.toml").write_text(released.STUDY.replace("resamples = 3", "resamples = 4"))
    larger = COMMANDS[name].replace("--resamples 3", "--resamples 4")
    assert command(f"{larger} --out {store} --no-report")[0] == command(f"verify {store}")[0] == 0
    after = jostle.open_result(store)["original"]
    assert after.sizes["sample"] == 4
    xr.testing.assert_equal(after.labels[:3], before.labels)
    xr.testing.assert_equal(after.reference, before.reference)


def test_a_study_with_the_users_own_function_grows(stored):
    stored("function.zarr")
    grown = jostle.run(released.own_function(resamples=4), iris_frame(), store="function.zarr")
    assert grown.fits.sizes["sample"] == 4


def test_a_history_does_not_tell_again_of_a_release_that_it_refused(stored):
    stored("refresh-releases")
    assert command("refresh refresh.toml --quiet") == (0, "")
    release("enlarged").to_csv("dr3.csv")
    code, out = command("refresh refresh.toml")
    assert (code, "Every cluster is kept." in out) == (0, True)


@pytest.mark.parametrize(
    ("scheme", "key", "meant", "fingerprint"),
    [
        ("jitter", "fraction", jostle.Jitter(0.1), "bc9a6df66d06125e"),
        ("jitter", "quantile", jostle.Jitter(0.1), "0861f83d2f921ce9"),
        ("noise", "fraction", jostle.Noise(0.1), "875b773ede65d052"),
    ],
)
def test_a_study_file_keeps_its_meaning_and_fingerprint(tmp_path, scheme, key, meant, fingerprint):
    """The fingerprints are those that the second release gave."""
    file = tmp_path / "study.toml"
    file.write_text(
        'data = { path = "iris.csv" }\nmethod = { k = 2 }\n'
        f'resampling = {{ scheme = "{scheme}", {key} = 0.1 }}\n'
    )
    setup = Setup({}, str(file))
    assert setup.study.resampling == meant
    assert setup.fingerprint[:16] == fingerprint


def test_all_that_users_hold_can_be_pickled():
    held, frame = pickle.loads(pickle.dumps(released.picklable())), iris_frame()
    values = frame.iloc[:, :4].to_numpy()
    for study in held["studies"]:
        assert jostle.run(study, frame).summary()["size"].sum() == 150
    for model in held["models"]:
        assert type(model) is getattr(jostle, type(model).__name__)
        assert len(set(model.predict(values[:50]))) == 1
    for model in held["labelled"]:
        assert len(model.labels_) == 150
    assert "the 75 other cases" in str(held["replication"])
    first, second = held["results"]
    assert "150 cases" in str(first)
    assert_same_run(pickle.loads(pickle.dumps(first)), first)
    assert str(held["comparison"]) == str(jostle.compare(first, second))
    dense, sparse = held["tables"]
    np.testing.assert_array_equal(dense.values, sparse.values.toarray())
    assert (dense.column("site")[0], dense.ids[0], len(dense)) == ("north", "f000", 150)
    assert jostle.run(held["studies"][1], dense).complete
    assert isinstance(held["error"], jostle.FitError)
