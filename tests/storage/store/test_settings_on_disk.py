"""A sweep's settings share their study's inputs and draws, and take few files."""

import shutil

import numpy as np
import pytest
import xarray as xr
from helpers import ROOT, assert_same_run, blobs, files_in, said
from zarr.storage import ZipStore

import jostle
from jostle.storage.store import Store
from jostle.storage.store.setting_objects import PACK

DATA = blobs()


def run(store, resamples=4, sweep=(2,)):
    study = jostle.Study(jostle.KMeans(3), resamples=resamples, starts=2, reference_starts=2)
    return jostle.run(study, DATA, sweep=sweep and {"k": sweep}, store=store)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return run(tmp_path_factory.mktemp("sound") / "run.zarr")


@pytest.fixture
def setting(sound, tmp_path):
    """The folder of the setting in a copy, which is tmp_path / "run.zarr"."""
    shutil.copytree(sound._store.location, tmp_path / "run.zarr")
    return tmp_path / "run.zarr" / "settings" / sound.at(k=2)._store.location.name


@pytest.mark.slow
def test_twenty_settings_on_200_cases_take_under_1500_files(tmp_path):
    sweep = {"k": range(1, 11), "covariance_type": ["diag", "spherical"]}
    study = jostle.Study(jostle.GaussianMixture(3, covariance_type="diag"), resamples=32, starts=2)
    result = jostle.run(study, blobs(size=72)[:200], sweep=sweep, store=tmp_path, workers=2)
    assert len(result.table("sweep")) == 20
    assert len(files_in(tmp_path)) < 1500


def test_plain_xarray_opens_the_study_a_settings_cube_and_its_zip_file(sound):
    folder, ours = sound.at(k=2)._store.location, sound.at(k=2)["original"]
    study = xr.open_datatree(sound._store.location, engine="zarr", consolidated=False)
    np.testing.assert_array_equal(study["fits"].draws, sound.at(k=2).fits.draws)
    cube = xr.open_datatree(folder, engine="zarr")
    np.testing.assert_array_equal(cube["sets/original"].labels, ours.labels)
    assert "values" not in cube["sets/original"]
    assert "draws" not in cube["fits"]
    with ZipStore(folder / PACK) as packed:
        small = xr.open_zarr(packed, group="sets/original", consolidated=False)
        xr.testing.assert_equal(small.recurrence, ours.recurrence)


def test_a_setting_opens_by_its_path_even_after_its_study_has_grown(sound, setting):
    with pytest.warns(jostle.JostleWarning, match="smaller study"):
        run(setting.parents[1], resamples=7, sweep=None)
    assert_same_run(jostle.open_result(setting), sound.at(k=2))
    with pytest.raises(jostle.InputError, match="is a setting of a sweep"):
        run(setting)


@pytest.mark.parametrize("damage", ["lost", "cut", "flipped"])
def test_damage_to_the_zip_file_is_found_and_mended(cli, sound, setting, damage):
    content = (setting / PACK).read_bytes()
    at = content.index(b"sets/original/recurrence/c/0") + 32
    flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
    (setting / PACK).unlink()
    if damage != "lost":
        (setting / PACK).write_bytes(content[:-99] if damage == "cut" else flipped)
    assert "is damaged" in said(cli("show run.zarr --at k=2")[2])
    code, out, _ = cli("verify run.zarr")
    assert code != 0
    assert ("1 fault" in out and "costs 0 fits" in out) == (damage == "flipped")
    cli("verify run.zarr --repair")
    assert_same_run(run("run.zarr").at(k=2), sound.at(k=2))
    assert cli("verify run.zarr")[0] == 0


def test_a_setting_that_is_copied_out_of_its_study_says_so(setting, tmp_path):
    shutil.copytree(setting, tmp_path / "alone.zarr")
    with pytest.raises(jostle.InputError, match="one setting of a sweep"):
        jostle.open_result(tmp_path / "alone.zarr")


@pytest.mark.slow
def test_a_released_setting_loses_its_copy_of_the_columns_when_they_change(cli, tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "stores" / "format-2b.zip", tmp_path)
    copies = list(tmp_path.glob("run.zarr/settings/*/columns"))
    before = jostle.open_result("run.zarr").at(k=3).summary()
    line = (
        "run iris.csv --id flower -k 2-3 --reselect --resampling subsample --strata site --groups "
        "subject --common 0.2 --evaluate again=iris.csv --resamples 3 --starts 2 --out run.zarr"
    )
    text = (tmp_path / "iris.csv").read_text()
    (tmp_path / "iris.csv").write_text(text.replace("setosa", "bristly"))
    assert cli(line)[0] == 0
    assert [each.exists() for each in copies] == [False, False]
    after = jostle.open_result("run.zarr").at(k=3)
    assert after.summary().equals(before)
    assert "bristly" in set(after.describe("species").level)
    assert cli("verify run.zarr")[0] == 0
    assert Store("run.zarr").root().jostle_format == 3
