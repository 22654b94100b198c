"""A fault of the machine is never a result, and a plan knows the machine's limits."""

import errno
import importlib.util
import os
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import Halves, assert_same_run, blobs, iris_frame, said
from numba.core.caching import IndexDataCacheFile
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.pipeline.cli.verifying import verify
from jostle.pipeline.execution import isolation, memory, progress
from jostle.pipeline.stages import evidence
from jostle.storage.store import Store
from jostle.tasks import compiled
from jostle.tasks.fitting import refit
from jostle.tasks.sampling.null import gaussian_like, unimodal_like

PIPELINE = make_pipeline(StandardScaler(), jostle.KMeans(3))
STUDY = jostle.Study(PIPELINE, resamples=4, starts=2, reference_starts=1, search="off")
FULL = OSError(errno.ENOSPC, "No space left on device")


def wrapped(error):
    (outer := RuntimeError("a library's own words")).__context__ = error
    return outer


def fail_once(patch, module, name, error, at):
    original, calls = getattr(module, name), []

    def faulty(*arguments):
        calls.append(None)
        if len(calls) == at:
            raise error
        return original(*arguments)

    patch.setattr(module, name, faulty)


@pytest.mark.parametrize(
    ("module", "name", "at", "error"),
    [
        (refit, "fit_starts", 1, FULL),
        (refit, "fit_starts", 2, MemoryError()),
        (refit, "fit_starts", 4, wrapped(FULL)),
        (evidence, "straight_space", 1, FULL),
    ],
)
def test_it_stops_the_run_and_the_same_call_then_gives_the_true_result(
    tmp_path, monkeypatch, module, name, at, error
):
    with monkeypatch.context() as patch:
        fail_once(patch, module, name, error, at)
        with pytest.raises(OSError, match="fault of the machine"):
            jostle.run(STUDY, blobs(), store=tmp_path / "s", workers=1)
    assert_same_run(jostle.run(STUDY, blobs(), store=tmp_path / "s"), jostle.run(STUDY, blobs()))


def test_an_estimators_own_time_limit_is_still_a_result():
    assert refit.failure(TimeoutError("too slow")).status == "failed"


def test_verify_reopens_fits_that_were_recorded_as_failed_for_one(tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(refit, "raise_if_accident", lambda _: None)
        fail_once(patch, refit, "fit_starts", FULL, 3)
        assert "failed" in jostle.run(STUDY, blobs(), store=tmp_path / "s", workers=1).fits.status
    assert not verify(Store(tmp_path / "s"), repair=False)
    assert "a fault of the machine" in said(capsys.readouterr().out)
    verify(Store(tmp_path / "s"), repair=True)
    assert_same_run(jostle.run(STUDY, blobs(), store=tmp_path / "s"), jostle.run(STUDY, blobs()))


def test_a_kernel_runs_whatever_becomes_of_its_cache(tmp_path, monkeypatch):
    def twice(number):
        spec = importlib.util.spec_from_file_location("twice", tmp_path / "twice.py")
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return compiled.kernel()(module.twice)(number)

    (tmp_path / "twice.py").write_text("def twice(x): return 2 * x")
    with monkeypatch.context() as patch:
        fail_once(patch, IndexDataCacheFile, "_save_data", FULL, 1)
        assert twice(1) == 2
    assert twice(2) == 4
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(index.read_bytes()[:40])
    assert twice(3) == 6
    monkeypatch.setattr(compiled, "host_cpu", lambda: "another")
    assert (twice(4), len(list(tmp_path.rglob("*.nbi")))) == (8, 2)


@pytest.mark.slow
def test_a_child_reads_no_pipe_as_its_standard_input():
    def look():
        return "scipy.linalg" in sys.modules, os.path.samestat(os.fstat(0), os.stat(os.devnull))  # noqa: PTH116

    assert isolation.call_isolated(look, limit=None, fresh=True) == (True, True)
    isolation.close_idle()


class Sleepy(Halves):
    def fit(self, X, y=None):
        time.sleep(0.3)
        return super().fit(X)


def test_a_stall_is_told_even_without_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "STALL_SECONDS", 0.1)
    jostle.run(jostle.Study(Sleepy(), resamples=1, starts=1, reference_starts=1), blobs())
    told = said(capsys.readouterr().err)
    assert "Refits: nothing has finished for" in told
    assert "set --time-limit" in told


@pytest.mark.parametrize(
    ("own", "file"),
    [("0::/a/job/step", "a/job/memory.max"), ("4:memory:/a/job", "memory/a/memory.limit_in_bytes")],
)
def test_a_limit_on_a_group_above_counts(tmp_path, monkeypatch, own, file):
    (tmp_path / "own").write_text(f"3:cpu:/\n{own}\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("300000000\n")
    (tmp_path / "memory.max").write_text("max\n")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    with pytest.raises(jostle.InputError, match=r"its cgroup\) has 300\.0 MB"):
        jostle.run(STUDY, blobs())


@pytest.mark.services
def test_a_dry_run_knows_the_ulimit(tmp_path):
    np.save(tmp_path / "t.npy", np.random.default_rng(0).normal(size=(22_000, 2)))
    line = f"ulimit -v 4000000; {sys.executable} -m jostle run t.npy --method ward -k2 --dry-run"
    done = subprocess.run(["bash", "-c", line], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "its ulimit" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("shape", "flags", "least"),
    [
        ((10_000, 3), "--method kmeans -k 3 --reference x0", 4),
        ((700, 600), "-k 40", 1.3),
        ((10_000, 3), "--method kmeans -k 3 --consensus", 1.1),
    ],
)
def test_a_plan_counts_what_grows_faster_than_the_table(cli, shape, flags, least):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=shape)).add_prefix("x")
    table.assign(x0=np.arange(len(table)) % 5_000).to_parquet("t.parquet")
    size, unit, *_ = (
        said(cli(f"run t.parquet {flags} --dry-run")[1]).split("Memory about ")[1].split()
    )
    assert (unit, float(size) >= least) == ("GB", True)


@pytest.mark.parametrize("draw", [gaussian_like, unimodal_like])
@pytest.mark.slow
def test_null_data_for_a_wide_table_with_gaps_need_no_table_of_correlations(draw):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 2_100)) + 2 * rng.normal(size=(40, 1))
    values[rng.random(values.shape) < 0.05] = np.nan
    tracemalloc.start()
    drawn = draw(values, rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2_100**2
    assert (np.isnan(drawn) == np.isnan(values)).all()
    assert 0.6 < np.nanvar(np.nanmean(drawn, axis=1)) / np.nanvar(drawn) < 0.9  # It was 0.8.


def test_a_dry_run_tries_the_place(cli, tmp_path):
    iris_frame().to_csv("iris.csv")
    code, _, err = cli("run iris.csv -k 3 --dry-run --out iris.csv/run.zarr")
    assert (code, "choose another place" in err) == (2, True)
