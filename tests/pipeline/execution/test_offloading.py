"""The scheduler `auto`: which fits leave the threads, and that their numbers do not change."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import assert_same_run, iris_frame
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.pipeline.execution import offloading
from jostle.pipeline.execution.graph import Graph


class Signing(GaussianMixture):
    """Leaves its process's id in a folder. Where that holds `fatal`, a child dies of it."""

    def fit(self, X, y=None):
        folder = Path(os.environ["SIGNATURES"])
        (folder / str(os.getpid())).touch()
        if (folder.parent / "fatal").exists() and str(os.getpid()) != os.environ["CLIENT"]:
            signal.raise_signal(signal.SIGKILL)
        return super().fit(X)


@pytest.fixture
def signers(tmp_path, monkeypatch):
    (folder := tmp_path / "signatures").mkdir()
    monkeypatch.setenv("SIGNATURES", str(folder))
    monkeypatch.setenv("CLIENT", str(os.getpid()))
    return lambda: {int(each.name) for each in folder.iterdir()}


def run(model, **where):
    pipeline = make_pipeline(StandardScaler(), model)
    study = jostle.Study(pipeline, resamples=8, starts=2, reference_starts=2, search="off")
    return jostle.run(study, iris_frame(), workers=2, **where)


@pytest.mark.slow
@pytest.mark.parametrize("fatal", [False, True])
def test_a_long_stage_uses_a_child_and_gives_the_same_run(tmp_path, monkeypatch, signers, fatal):
    monkeypatch.setattr(offloading, "WORTH_SECONDS", 0.0)
    plain = run(Signing(3), store=tmp_path / "threads.zarr", scheduler="threads")
    assert signers() == {os.getpid()}
    if fatal:
        (tmp_path / "fatal").touch()
        # Its mark would send the block to children for good, where these fits cannot live.
        monkeypatch.setattr(
            "jostle.pipeline.execution.attempts.call_isolated", lambda f, *a, **_: f(*a)
        )
    helped = run(Signing(3), store=tmp_path / "auto.zarr", scheduler="auto")
    assert len(signers()) >= 2
    assert (helped.fits.status == "ok").all()
    assert_same_run(plain, helped)


UNGUARDED = """
import os

import jostle
from jostle.pipeline.execution import offloading
from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture

print(os.getpid())
offloading.WORTH_SECONDS = 0.0


class Own(GaussianMixture):
    def fit(self, X, y=None):
        open(os.path.join(os.environ["SIGNATURES"], str(os.getpid())), "w").close()
        return super().fit(X)


study = jostle.Study(Own(3), resamples=8, starts=2, reference_starts=2, search="off")
jostle.run(study, load_iris().data, store="default.zarr", workers=2)
jostle.run(study, load_iris().data, store="threads.zarr", workers=2, scheduler="threads")
"""


@pytest.mark.slow
def test_by_default_a_script_without_a_guard_sends_its_own_class_to_a_child(tmp_path, signers):
    (tmp_path / "script.py").write_text(UNGUARDED)
    printed = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    (script,) = (printed.stdout + printed.stderr).split()  # No child ran the script again.
    assert signers() > {int(script)}
    default = jostle.open_result(tmp_path / "default.zarr")
    assert (default.fits.status == "ok").all()
    assert_same_run(default, jostle.open_result(tmp_path / "threads.zarr"))


@pytest.mark.slow
def test_fits_stay_here_if_a_library_is_patched_in_this_process(tmp_path, monkeypatch):
    monkeypatch.setattr(offloading, "WORTH_SECONDS", 0.0)
    monkeypatch.setattr(GaussianMixture, "predict", lambda _, X: (X[:, 0] > 0).astype(int))
    usual = GaussianMixture.fit_predict

    def fit_predict(model, X, y=None):
        usual(model, X)
        return model.predict(X)

    monkeypatch.setattr(GaussianMixture, "fit_predict", fit_predict)
    patched = run(GaussianMixture(3), store=tmp_path / "auto.zarr", posteriors=False)
    assert np.unique(patched["original"].labels).tolist() == [0, 1]


def test_a_short_study_starts_no_process(tmp_path, monkeypatch, signers):
    monkeypatch.setattr(offloading, "WORTH_SECONDS", 1e4)
    run(Signing(3), store=tmp_path / "auto.zarr", scheduler="auto")
    assert signers() == {os.getpid()}


def test_a_child_works_to_the_end_of_its_stage(monkeypatch):
    graph, sent = Graph(), []
    for number in range(4):
        graph.add(abs, -number, work=1, fits=True, then=id)
    left = iter([0, 30, 5, 1])
    monkeypatch.setattr(offloading.Offloader, "_seconds_left", lambda _: next(left))
    monkeypatch.setattr(offloading, "call_isolated", lambda f, *a, **_: sent.append(f(*a)))
    for task in (
        offloading.Offloader(graph, 2, SimpleNamespace(worth=10, fit_alike=True)).tasks().values()
    ):
        task()
    assert sent == [1, 2, 3]


@pytest.mark.parametrize(
    ("flags", "sent"),
    [
        ("--step sklearn.mixture.GaussianMixture --set n_components=3", True),
        (
            "--step sklearn.mixture.GaussianMixture --set n_components=3 --scheduler threads",
            False,
        ),
        ("-k 3", False),
    ],
)
def test_the_command_line_sends_only_what_holds_the_lock(cli, monkeypatch, flags, sent):
    calls = []
    monkeypatch.setattr(offloading, "WORTH_SECONDS", 0.0)
    monkeypatch.setattr(offloading, "call_isolated", lambda f, *a, **_: calls.append(f) or f(*a))
    np.save("iris.npy", iris_frame().iloc[:, :4].to_numpy())
    size = "--resamples 4 --starts 2 --reference-starts 2 --search off --workers 2 --no-report"
    assert cli(f"run iris.npy {flags} {size} --out run.zarr")[0] == 0
    assert bool(calls) == sent
