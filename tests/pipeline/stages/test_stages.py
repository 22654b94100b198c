"""Resuming, new analyses and the dry run follow from the list of stages."""

import re
import shutil
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import xarray as xr
from helpers import ROOT, assert_same_run, blobs, close, files_in, said
from sklearn.cluster import DBSCAN

import jostle
from jostle.pipeline import runner
from jostle.pipeline.execution import attempts
from jostle.pipeline.stages import evidence
from jostle.pipeline.stages.stage import Stage
from jostle.storage.store import Store, objects, variables
from jostle.storage.store.verify import Inspection

DATA = blobs(size=25)


@pytest.fixture
def fitted(monkeypatch):
    """An entry for each fit from now on."""
    fits, fit_sample = [], attempts.fit_sample
    monkeypatch.setattr(attempts, "fit_sample", lambda *a: fits.extend(a[-1]) or fit_sample(*a))
    return fits


def test_the_manuals_new_analysis_reaches_a_finished_sweep_without_a_fit(
    tmp_path, monkeypatch, fitted
):
    def run():
        study = jostle.Study(DBSCAN(1.0), resamples=5)
        return jostle.run(study, DATA, sweep={"eps": [0.8]}, null=1, store=tmp_path / "s")

    before = run().sweep.load()
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    section = page.partition("## Adding an analysis")[2].partition("\n## ")[0]
    stage, variable, place = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    names = dict(vars(runner))
    exec(stage + place, names)
    monkeypatch.setattr(runner, "TOGETHER", names["TOGETHER"])
    monkeypatch.setitem(variables.SET, "noise_share", None)  # So that it is taken out again.
    exec(variable, dict(vars(variables)))

    fitted.clear()
    result = run()
    assert fitted == []
    xr.testing.assert_equal(result.sweep, before)
    for eps in (0.8, 1.0):
        stored = result.at(eps=eps)["original"]
        assert stored.noise_share.max() > 0
        close(stored.noise_share, (stored.labels == -1).mean(["sample", "start"]))

    shutil.rmtree(tmp_path / "s/sets/original/noise_share")
    Inspection(Store(tmp_path / "s")).repair()
    assert set(Store(tmp_path / "s").root().stages) >= {"refits", "summaries", "sweep"}
    assert "noise_share" in run()["original"]
    assert fitted == []


def test_a_new_version_runs_that_stage_again_and_no_other(cli, monkeypatch, fitted):
    np.save("cases.npy", DATA)
    line = "run cases.npy --method kmeans -k 3 --sweep k=2 --resamples 4 --starts 2 --out s"
    every = "inputs, reference, refits, evidence, summaries, sweep, columns"
    assert f"Stages {every} Fits" in said(cli(f"{line} --dry-run")[1])
    cli(line)
    assert "Stages none are left" in said(cli(f"{line} --dry-run")[1])
    larger = said(cli(f"{line} --starts 3 --dry-run")[1])
    assert "Stages refits, summaries, sweep Fits" in larger

    newer = replace(evidence.EVIDENCE, version=evidence.EVIDENCE.version + 1)
    stages = tuple(newer if each.name == "evidence" else each for each in runner.TOGETHER)
    monkeypatch.setattr(runner, "TOGETHER", stages)
    monkeypatch.setattr(evidence, "EVIDENCE", newer)
    monkeypatch.setattr(evidence.gaps, "gap_scores", lambda _, __, k: np.full((k, k), 0.25))
    assert "Stages evidence, sweep Fits" in said(cli(f"{line} --dry-run")[1])
    fitted.clear()
    assert cli(line)[0] == 0
    assert fitted == []
    for k in (2, 3):
        assert (jostle.open_result("s").at(k=k)["original"].gap[0, 1] == 0.25).all()
    assert "already holds" in cli(line)[2]


def test_a_stage_that_is_no_longer_asked_for_goes(tmp_path):
    study = jostle.Study(jostle.KMeans(2), resamples=3, starts=1)
    jostle.run(study, DATA, consensus=True, store=tmp_path / "s")
    assert_same_run(jostle.run(study, DATA, store=tmp_path / "s"), jostle.run(study, DATA))


@pytest.mark.parametrize("fixture", ["format-2b", "format-3"])
@pytest.mark.slow
def test_a_store_that_has_every_stage_is_not_written_to(cli, tmp_path, fixture):
    shutil.unpack_archive(ROOT / "tests" / "stores" / f"{fixture}.zip", tmp_path)
    line = (
        "run iris.csv -k 2-3 --reselect --resampling subsample --strata site --groups subject "
        "--common 0.2 --evaluate again=iris.csv --purity species --pair f000,f149 --consensus "
        "--sweep k=2-3 --null 2 --resamples 3 --starts 2 --id flower --out run.zarr"
    )
    # Format 3 records where its table was, and format 2 has an older gap test and no fit table.
    left = {"format-2b": "evidence, models, sweep", "format-3": "columns"}[fixture]
    assert f"Stages {left} Fits" in said(cli(f"{line} --dry-run")[1])
    cli(line)
    before = files_in(tmp_path)
    assert "already holds" in cli(line)[2]
    assert files_in(tmp_path) == before


@pytest.mark.slow
@pytest.mark.parametrize("grown", [False, True])
def test_a_kill_around_any_write_of_a_root_resumes_bit_for_bit(tmp_path, monkeypatch, grown):
    """It is killed at one such write after another, just before it and just after by turns."""

    def run(store, resamples=3):
        study = jostle.Study(jostle.KMeans(3), resamples=resamples, starts=2, reference_starts=2)
        asked = {"sweep": {"k": [2]}, "null": 1, "consensus": True, "scheduler": "sync"}
        return jostle.run(study, DATA, store=store, **asked)

    whole = run(tmp_path / "whole")
    if grown:
        run(tmp_path / "small", resamples=2)
    write = objects.write_file
    killed_without = set()
    for fatal in count():
        store = tmp_path / str(fatal)
        if grown:
            shutil.copytree(tmp_path / "small", store)
        writes = count()

        def dying(path, content, store=store, fatal=fatal, writes=writes):
            is_root = re.fullmatch(rf"{store}(/settings/\w+)?/zarr\.json", path)
            dies = is_root and next(writes) == fatal
            if not dies or fatal % 2 != grown:
                write(path, content)
            if dies:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(objects, "write_file", dying)
            try:
                run(store)
                break
            except KeyboardInterrupt:
                pass
        if Store(store).root_if_any():
            assert Inspection(Store(store)).every_fault() == {}
            assert said(jostle.open_result(store))
            killed_without |= set(whole._store.root().stages) - set(Store(store).root().stages)
        resumed = run(store)
        assert contents(resumed) == contents(whole)
    assert killed_without >= {"refits", "summaries", "consensus", "sweep"}
    assert ("evidence" in killed_without) != grown  # More samples do not change it.
    assert_same_run(resumed.at(k=2), whole.at(k=2))


def contents(result):
    """Every variable of the run and its setting, read without xarray, which is slow."""
    return {
        (k, group, name): str(store.read(group, name).tolist())
        for k, store in ((3, result._store), (2, result.at(k=2)._store))
        for group in variables.groups_for(["original"])
        for name in store.names(group)
    }


def test_a_stage_waits_for_a_neighbour_that_it_needs(monkeypatch):
    read = []

    def add_tasks(graph, runs, scheduler):
        read.append(runs[0].store.read("sets/original", "recurrence"))

    later = Stage("later", "Summaries", ("summaries",), 1, add_tasks)
    monkeypatch.setattr(runner, "TOGETHER", (*runner.TOGETHER, later))
    result = jostle.run(jostle.Study(jostle.KMeans(2), resamples=3, starts=1), DATA)
    close(read[0], result.summary().recurrence)
