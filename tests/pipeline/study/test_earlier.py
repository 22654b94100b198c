"""Latent classes that were stored without polishing go on without it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, release
from released import COMMANDS

import jostle

VALUES = np.random.default_rng(0).integers(2, size=(150, 5))
ANSWERS = jostle.read_table(pd.DataFrame(VALUES, columns=list("abcde")), categorical=["*"])


def study(model, resamples=2):
    return jostle.Study(model, resamples=resamples, starts=2, reference_starts=2, search="off")


@pytest.mark.filterwarnings("ignore:The finished fits were made with another version")
@pytest.mark.slow
def test_a_released_store_grows_by_the_fits_that_it_would_have_made(cli):
    shutil.unpack_archive(ROOT / "tests" / "stores" / "runs-2.zip", ".")
    before = jostle.open_result("lca.zarr").fits.n_iter.values
    larger = COMMANDS["lca"].replace("--resamples 3", "--resamples 5")
    for rest in ("--out lca.zarr", "--set polish=false --out plain.zarr", "--out new.zarr"):
        assert cli(f"{larger} {rest}")[0] == 0
    grown, plain, new = (jostle.open_result(f"{name}.zarr") for name in ("lca", "plain", "new"))
    assert grown.fits.n_iter.values.tolist() == plain.fits.n_iter.values.tolist()
    assert grown.fits.n_iter.values[:3].tolist() == before.tolist()
    assert grown.fits.n_iter.values[3:].tolist() != new.fits.n_iter.values[3:].tolist()
    assert (grown.model[-1].polish, new.model[-1].polish) == (False, True)
    assert "polish was True" in cli(f"{larger} --set polish=false --out new.zarr")[2]


@pytest.mark.parametrize("own", ["lca", "kmeans"])
def test_a_sweep_keeps_its_stores(tmp_path, own):
    def stores(name, **options):
        model = jostle.LatentClass(2, **options)
        sweep = {"method": {"lca": model, "kmeans": jostle.KMeans(2)}, "k": [2, 3]}
        jostle.run(study(sweep["method"][own]), ANSWERS, sweep=sweep, store=tmp_path / name)
        return jostle.open_result(tmp_path / name)._read().root.sweep.stores

    plain = stores("old", polish=False)
    assert stores("old") == plain
    polished = stores("new")
    assert stores("new") == polished != plain


def test_a_history_goes_on_and_is_mended_without_polishing(cli, monkeypatch):
    Path("study.toml").write_text("""
        data = { path = "dr*.csv", id = "case" }
        steps = [{ class = "jostle.LatentClass", parameters = { n_components = 3 } }]
        design = { resamples = 2, starts = 2, reference_starts = 2, search = "off" }
        output = { report = false }
        thresholds = { settle_seconds = 0 }
    """)
    release("first").to_csv("dr1.csv")
    with monkeypatch.context() as earlier:
        earlier.setitem(jostle.LatentClass.__init__.__kwdefaults__, "polish", False)
        assert cli("refresh study.toml")[0] == 0
    (first,) = Path("study-releases").glob("dr1*/*.zarr")
    shutil.rmtree(first)
    release("enlarged").to_csv("dr2.csv")
    cli("refresh study.toml")
    stores = sorted(Path("study-releases").glob("dr*/*.zarr"))
    assert [jostle.open_result(each).model[-1].polish for each in stores] == [False, False]
