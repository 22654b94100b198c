"""What must not matter: the numbering of clusters, the blocks, the workers and the scheduler."""

import os
from weakref import WeakValueDictionary

import naive
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from helpers import assert_same_run, iris_frame
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info

import jostle
from jostle.pipeline.stages import consensus, starts, summaries
from jostle.pipeline.study import plan
from jostle.storage.store import blocks, chunks
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.statistics import tally
from jostle.tasks.statistics.variance import all_pairs

FRAME = iris_frame()
seeds = st.integers(0, 2**31)


def run(seed=0, model=None, **options):
    pipeline = make_pipeline(StandardScaler(), model or jostle.GaussianMixture(4))
    study = jostle.Study(pipeline, resamples=7, starts=3, reference_starts=5, seed=seed)
    return jostle.run(study, FRAME, batch="site", consensus=True, **options)


@given(seeds)
@settings(max_examples=4)
@pytest.mark.slow
def test_renumbering_clusters_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    made = naive.random_cube(seed)
    made.labels[3:] = rng.integers(-1, 4, made.labels[3:].shape)  # Many tied matchings.
    before = jostle.from_labels(*made.arguments)["original"].drop_vars("labels")
    for fit in np.ndindex(made.failed.shape):
        names = rng.choice(10 ** rng.integers(1, 10), 9, replace=False)
        made.labels[fit] = np.append(names, -1)[made.labels[fit]]
    after = jostle.from_labels(*made.arguments)["original"].drop_vars("labels")
    xr.testing.assert_equal(before, after)

    names = rng.choice(50, 3, replace=False)
    made.reference = np.append(names, -1)[made.reference]
    renamed = jostle.from_labels(*made.arguments)["original"].sel(cluster=names, other=names)
    renamed = renamed.assign_coords(cluster=before.cluster.values, other=before.other.values)
    assert_near(before.drop_vars("reference"), renamed)


def assert_near(first, second):
    for name, values in first.data_vars.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(values, second[name], rtol=1e-9, atol=1e-12, err_msg=name)
        else:
            np.testing.assert_array_equal(values, second[name], err_msg=name)


@given(seeds, st.integers(1, 4), st.integers(1, 3), st.integers(1, 5))
@settings(max_examples=4)
@pytest.mark.slow
def test_block_size_changes_nothing(seed, samples, starts, lanes):
    plain = run(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "block_shape", lambda *_: (samples, starts))
        patch.setattr(chunks, "CASES_PER_CHUNK", 64)
        patch.setattr(blocks, "_POSTERIORS_APART", 1000 * (lanes % 2))
        patch.setattr(plan, "LANES", (lanes, lanes))
        patch.setattr(summaries, "SLAB_LABELS", 1000)
        patch.setattr(tally, "_TABLE_CELLS", 150)
        patch.setattr(all_pairs, "_LINKS_AT_ONCE", 20)
        patch.setattr(consensus, "BLOCK_CELLS", 7000)
        other = run(seed)
    assert other["original"].labels.encoding["chunks"] == (samples, starts, 64)
    xr.testing.assert_equal(plain.fits, other.fits)
    xr.testing.assert_equal(plain.consensus, other.consensus)
    for name in ("labels", "posteriors"):
        xr.testing.assert_equal(plain["original"][name], other["original"][name])
    assert_near(plain["original"], other["original"])


@given(seeds, st.integers(2, 5), st.sampled_from([None, KMeans(5)]))
@settings(max_examples=4)
@pytest.mark.slow
def test_worker_count_changes_nothing(seed, workers, model):
    assert_same_run(run(seed, model, scheduler="sync"), run(seed, model, workers=workers))


def test_the_seed_does_matter():
    assert not run(1).fits.draws.equals(run(2).fits.draws)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as local,
        Client(local, set_as_default=False) as connected,
    ):
        yield connected


@pytest.mark.services
@given(seeds, st.sampled_from([None, KMeans(5)]))
@settings(max_examples=3)
def test_a_client_gives_the_same_bits(client, seed, model):
    options = {
        "evaluate": {"half": FRAME[::2]},
        "scores": {"zeros": lambda _, fit: (fit == 0).sum()},
        "null": 1,
    }
    here, there = run(seed, model, **options), run(seed, model, scheduler=client, **options)
    assert_same_run(here, there)
    xr.testing.assert_equal(here.consensus, there.consensus)
    xr.testing.assert_equal(here.sweep, there.sweep)


@pytest.mark.services
def test_an_address_gives_the_same_bits_and_the_workers_do_the_fitting(client, tmp_path):
    def refits(dask_scheduler):
        finished = [step.key for step in dask_scheduler.transition_log if step.finish == "memory"]
        return sum(name.startswith("refit-block") for name, _ in finished)

    client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.transition_log.clear())
    assert_same_run(run(), run(scheduler=client.scheduler.address, store=tmp_path / "run.zarr"))
    assert client.run_on_scheduler(refits) == 7  # A sample's task fits its challengers too.


@pytest.mark.services
def test_processes_give_the_same_bits_and_leave_this_process_as_it_was(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    threaded = run()
    before = dict(os.environ), threadpool_info()
    assert_same_run(threaded, run(scheduler="processes", workers=2))
    assert (dict(os.environ), threadpool_info()) == before


def test_lanes_merged_in_a_tree_give_what_one_lane_gives(monkeypatch):
    monkeypatch.setattr(plan, "LANES", (1, 1))
    one = run()
    monkeypatch.setattr(plan, "LANES", (7, 7))
    monkeypatch.setattr(summaries, "MERGED_AT_ONCE", 2)
    assert_near(one["original"], run()["original"])


def test_a_large_set_is_summed_by_one_task_to_the_same_figures(monkeypatch):
    usual = run()
    monkeypatch.setattr(plan, "LARGE_SET", 10)
    monkeypatch.setattr(summaries, "merge", lambda *_: pytest.fail("There were lanes."))
    assert_near(usual["original"], run()["original"])


@pytest.mark.slow
def test_the_references_starts_do_not_depend_on_who_shares_the_table(monkeypatch):
    # Another test's run that raised keeps its entry until its traceback is collected.
    monkeypatch.setattr(starts, "_in_use", WeakValueDictionary())
    shared = run(workers=4)
    assert not starts._in_use
    monkeypatch.setattr(starts, "all_cases", lambda job, _, sets: Sample.whole(sets[0]))
    assert_same_run(shared, run(workers=4))
