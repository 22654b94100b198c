"""How work is cut for many workers, and what real clusters do to a run."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_run, blobs
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import HDBSCAN, KMeans
from threadpoolctl import threadpool_info

import jostle
from jostle.pipeline.api.preparing import prepare
from jostle.pipeline.execution import duration, slurm
from jostle.pipeline.execution.threads import one_thread
from jostle.pipeline.study.sizing import whole_needs
from jostle.storage.store import Store, objects


class Halves(ClusterMixin, BaseEstimator):
    """Random, and without an objective."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y=None):
        self.labels_ = (X[:, 0] > np.random.default_rng(self.random_state).choice(X[:, 0])) * 1
        return self


@pytest.mark.filterwarnings("ignore::jostle.JostleWarning")
@pytest.mark.parametrize("model", [KMeans(4, n_init=1, init="random"), Halves()])
def test_idle_workers_take_a_samples_starts_and_change_no_bit(model):
    study = jostle.Study(model, resamples=3, starts=4, reference_starts=5)
    few, many = (jostle.run(study, blobs(), workers=workers) for workers in (1, 12))
    assert [each._read().root.block[1] for each in (few, many)] == [4, 1]
    assert_same_run(few, many)


def test_the_limit_on_blas_is_lifted_by_another_thread_than_set_it():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with one_thread():  # It loads the libraries.
        pass
    before = threads()
    blocks = [one_thread(), one_thread()]
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for pool, block in zip((first, second), blocks, strict=True):
            pool.submit(block.__enter__).result()
        first.submit(blocks[0].__exit__, None, None, None).result()
        assert second.submit(threads).result() == {1}
        second.submit(blocks[1].__exit__, None, None, None).result()
        assert threads() == before


def test_a_chunk_that_nfs_remembers_as_absent_is_found(tmp_path, monkeypatch):
    jostle.run(jostle.Study(jostle.KMeans(2), resamples=2), blobs(), store=tmp_path / "run")
    stale = {tmp_path / "run/fits/status/c"}  # Its names, until the client writes in it.
    read = objects.read_file
    write = objects.write_file

    def writing(path, content):
        stale.discard(Path(path).parent)
        write(path, content)

    def reading(path):
        return None if stale & set(Path(path).parents) else read(path)

    monkeypatch.setattr(objects, "read_file", reading)
    monkeypatch.setattr(objects, "write_file", writing)
    assert (Store(tmp_path / "run").read("fits", "status") == "ok").all()
    assert not list(tmp_path.rglob("probe*"))


def test_the_users_filters_do_not_reach_slurms_commands(monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    monkeypatch.setenv("SLURM_CONF", "kept")
    names = [line.partition("=")[0] for line in slurm._call("env").stdout.splitlines()]
    assert ("SQUEUE_PARTITION" in names, "SLURM_CONF" in names) == (False, True)


def test_a_stores_url_may_have_an_at_in_its_path():
    assert "run@v2.zarr" in str(Store("memory://bucket/run@v2.zarr"))


@pytest.mark.parametrize(
    ("sweep", "words"),
    [
        ({"resolution": range(1, 201), "n_neighbors": range(2, 101)}, "15,840,000 fits"),
        ({"resolution": range(1, 101), "n_neighbors": range(2, 23)}, "2,100 settings"),
    ],
)
def test_a_sweep_beyond_a_limit_is_refused_before_any_setting_is_made(sweep, words, monkeypatch):
    monkeypatch.delattr("jostle.pipeline.study.sweep.Sweep.grid")
    with pytest.raises(jostle.InputError, match=words):
        prepare(jostle.Study(jostle.Leiden()), blobs(), sweep=sweep)


def test_the_plan_counts_hdbscans_distances_where_it_has_no_tree():
    table = np.random.default_rng(0).normal(size=(3_000, 3))
    tree, every = (
        whole_needs(prepare(jostle.Study(HDBSCAN(metric=metric, copy=True)), table), 1).memory
        for metric in ("euclidean", "cosine")
    )
    assert every - tree > 2 * 8 * len(table) ** 2


def test_the_plan_covers_the_disk_that_a_small_sweep_takes(tmp_path):
    study = jostle.Study(jostle.KMeans(2), resamples=5, starts=2, search="off")
    planned = whole_needs(prepare(study, blobs(), sweep={"k": [2, 3, 4]}), 1).disk
    jostle.run(study, blobs(), sweep={"k": [2, 3, 4]}, store=tmp_path, workers=1)
    blocks = sum(
        -(-path.stat().st_size // 4096) if path.is_file() else 1 for path in tmp_path.rglob("*")
    )
    assert planned / 3 < 4096 * blocks < planned


def test_a_long_run_and_its_plan_say_how_long_and_a_short_one_does_not(cli, monkeypatch):
    np.savetxt("t.csv", blobs(), delimiter=",", header="a,b", comments="")
    line = "run t.csv --method kmeans -k 3 --search off --resamples 2 --no-report --workers 1"
    assert "will take" not in cli(f"{line} --out short")[2]
    monkeypatch.setattr(duration, "tried_fit", lambda run: 30.0)
    assert "about 10 minutes" in cli(f"{line} --dry-run")[1]  # 36 fits, at 70% of 30 s.
    monkeypatch.setattr(duration, "_LABEL_SECONDS", 1.0)
    assert "The rest will take about 30 minutes." in cli(line)[2]  # 16 fits of 105 cases.
