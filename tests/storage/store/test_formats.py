"""A store of every released format opens whole, and its study can be continued."""

import shlex
import shutil

import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT

import jostle
from jostle.pipeline.cli import main
from jostle.storage.store.root import FORMAT

COMMAND = (
    "run iris.csv --id flower -k 2-3 --reselect --resampling subsample --strata site --groups "
    "subject --common 0.2 --evaluate again=iris.csv --purity species --pair f000,f149 --consensus "
    "--sweep k=2-3 --null 2 --resamples 3 --starts 2 --out run.zarr"
)

# Continuing under other library versions warns, as it should.
pytestmark = pytest.mark.filterwarnings("default::jostle.JostleWarning")


@pytest.fixture(params=[*range(1, FORMAT + 1), "2b"])
def folder(request, tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests" / "stores" / f"format-{request.param}.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


# Words that are worked out on reading, by rules that have changed; see CHANGELOG.md.
REWORDED = ["verdict", "weakest_verdict", "cause"]
TABLES = {1: 15, 2: 17, 3: 23, "2b": 21}


def succeeds(line):
    with pytest.raises(SystemExit) as exit:
        main(shlex.split(line))
    return exit.value.code == 0


def test_it_opens_whole(folder, request):
    for line in ("verify run.zarr", "show run.zarr --full", "export run.zarr now --format parquet"):
        assert succeeds(line)
    tables = list((folder / "tables").iterdir())
    assert len(tables) == TABLES[request.node.callspec.params["folder"]]
    for path in (each for each in tables if each.stem != "design"):  # Its wording may change.
        then = pd.read_parquet(path)
        if path.stem == "sweep" and request.node.callspec.params["folder"] == "2b":
            then["recommended"] = [True, False]  # That release named no setting here.
        if request.node.callspec.params["folder"] != FORMAT:
            then = then.drop(columns=REWORDED, errors="ignore")
        pd.testing.assert_frame_equal(
            pd.read_parquet(folder / "now" / path.name)[then.columns], then
        )
    clusters = pd.read_parquet(folder / "now" / "clusters.parquet")
    assert set(clusters.verdict[clusters["set"] == "again"]) == {"only labelled"}
    assert clusters.forecast[clusters["set"] == "original"].between(0.5, 1).all()
    result, tree = jostle.open_result("run.zarr"), xr.open_datatree("run.zarr", engine="zarr")
    opened = {"fits": result.fits, "sweep": result.sweep, "consensus": result.consensus}
    for group, found in (opened | {f"sets/{name}": result[name] for name in result.sets}).items():
        for name, stored in tree[group].data_vars.items():
            xr.testing.assert_equal(found[name], stored)


def test_it_can_grow(folder):
    before = jostle.open_result("run.zarr")["original"].labels.load()
    assert succeeds(f"{COMMAND} --resamples 4 --starts 3 --no-report")
    after = jostle.open_result("run.zarr")["original"].labels
    assert after.shape == (4, 3, 150)
    xr.testing.assert_equal(after[:3, :2], before)


@pytest.mark.slow
def test_its_choices_can_be_tried(folder):
    before = jostle.open_result("run.zarr").summary()
    assert jostle.open_result("run.zarr").sensitivity()["survives"].all()
    pd.testing.assert_frame_equal(jostle.open_result("run.zarr").summary(), before)
    assert succeeds("verify run.zarr")
