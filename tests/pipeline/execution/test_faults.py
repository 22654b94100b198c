"""Scripted faults: damaged chunks, I/O errors, hangs and leases."""

import errno
import json
import shutil
import threading
from collections import Counter

import pytest
import xarray as xr
from helpers import Unlucky, assert_same_labels, assert_same_run, files_in, iris_frame, said
from zarr.storage import LocalStore

import jostle
from jostle.pipeline.cli.verifying import verify
from jostle.pipeline.execution import attempts, isolation
from jostle.pipeline.study import plan
from jostle.storage.store import backend, blocks, lease, objects
from jostle.storage.store.store import SCRATCH, Store

FRAME = iris_frame()
STUDY = jostle.Study(
    jostle.GaussianMixture(3),
    resampling=jostle.Bootstrap(strata="site"),
    resamples=5,
    starts=3,
    reference_starts=2,
)
ASKED = {"null": 1, "consensus": True}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / "run.zarr"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "block_shape", lambda *_: (2, 2))
        patch.setattr(blocks, "_POSTERIORS_APART", 0)
        jostle.run(STUDY, FRAME, store=path, **ASKED)
    return path


@pytest.fixture
def store(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "run.zarr")


@pytest.fixture
def refitted(monkeypatch):
    """The (sample, start) of every refit from now on."""
    fits, fit_sample = [], attempts.fit_sample

    def noting(recipe, sample, sets, number, starts):
        fits.extend((number, start) for start in starts if number >= 0 and recipe.components)
        return fit_sample(recipe, sample, sets, number, starts)

    monkeypatch.setattr(attempts, "fit_sample", noting)
    return fits


@pytest.mark.parametrize(
    ("key", "lost", "redone"),
    [
        ("sets/original/labels/c/1/0/0", True, 4),
        ("sets/original/posteriors/c/0/1/0/0", False, 4),
        ("fits/message/c/2/1", True, 1),
        ("fits/status/c/0/1", True, 2),
        ("fits/status/c/0/0", False, 4),
        ("fits/draws/c/2/0", False, 2),
        ("fits/n_iter/zarr.json", False, 15),
        ("sets/original/values/c/0/0", False, 0),
        ("sets/original/case/c/0", True, 0),
        ("sets/original/zarr.json", False, 0),
        ("inputs/strata/c/0", True, 0),
        ("sets/original/recurrence/c/0", True, 0),
        ("sets/original/within", True, 0),
        ("consensus/coassociation/c/0/0", False, 0),
        ("sweep/recurrence/c/0/0", True, 0),
    ],
)
@pytest.mark.slow
def test_damage_is_found_marked_and_computed_again(
    sound, store, refitted, capsys, key, lost, redone
):
    if (store / key).is_dir():
        shutil.rmtree(store / key)
    elif lost:
        (store / key).unlink()
    else:
        first, *rest = (store / key).read_bytes()
        (store / key).write_bytes(bytes([first ^ 1, *rest]))
    before = files_in(store)
    assert not verify(Store(store), repair=False)
    report = said(capsys.readouterr().out)
    assert f"1 fault object problem {key}" in report
    assert f"costs {redone} fit" in report
    assert files_in(store) == before

    assert verify(Store(store), repair=True)
    assert verify(Store(store), repair=False)
    assert "not finished" in said(jostle.open_result(store))
    mended = jostle.run(STUDY, FRAME, store=store, **ASKED)
    assert len(refitted) == redone
    assert_same_run(mended, original := jostle.open_result(sound))
    xr.testing.assert_equal(mended.sweep, original.sweep)
    assert verify(Store(store), repair=False)


def test_a_lost_summary_is_never_read_as_blank(store):
    (store / "sets/original/size/c/0").unlink()
    result = jostle.open_result(store)
    for read in (result.summary, lambda: result["original"]["size"].values):
        with pytest.raises(jostle.InputError, match="size/c/0 is missing"):
            read()


@pytest.mark.slow
def test_growth_does_not_paper_over_a_lost_chunk(store):
    (store / "sets/original/labels/c/2/1/0").unlink()
    larger = jostle.Study(
        STUDY.estimator, resampling=STUDY.resampling, resamples=6, starts=4, reference_starts=2
    )
    with pytest.raises(jostle.InputError, match="is damaged"):
        jostle.run(larger, FRAME, store=store, null=1)
    assert verify(Store(store), repair=True)
    assert_same_run(
        jostle.run(larger, FRAME, store=store, null=1), jostle.run(larger, FRAME, null=1)
    )


def failing(monkeypatch, method, fault):
    """Make the local store raise the errno that `fault(key)` gives, if any."""
    original = getattr(LocalStore, method)

    async def faulty(self, key, *arguments, **options):
        if number := fault(key):
            raise OSError(number, "scripted")
        return await original(self, key, *arguments, **options)

    direct = getattr(objects, name := "read_file" if method == "get" else "write_file")

    def faulty_at_once(path, *arguments):
        if number := fault(path):
            raise OSError(number, "scripted")
        return direct(path, *arguments)

    monkeypatch.setattr(objects, name, faulty_at_once)
    monkeypatch.setattr(LocalStore, method, faulty)
    monkeypatch.setattr(backend, "RETRY_SECONDS", (0, 0))


def test_passing_errors_are_retried(sound, tmp_path, monkeypatch):
    calls = Counter()

    def two_in_three(key):
        calls[key] += 1
        return errno.EIO if "/c/" in key and calls[key] <= 2 else 0

    for method in ("get", "set"):
        failing(monkeypatch, method, two_in_three)
    jostle.run(STUDY, FRAME, store=tmp_path / "s", **ASKED)
    calls.clear()
    assert_same_run(jostle.open_result(tmp_path / "s"), jostle.open_result(sound))


@pytest.mark.parametrize(
    ("number", "where", "words"),
    [
        (errno.ENOSPC, "labels/c/3", "is full"),
        (errno.ENOSPC, "support", "is full"),
        (errno.EIO, "values", "scripted"),
    ],
)
def test_lasting_errors_stop_the_run_and_fail_no_fit(
    sound, tmp_path, monkeypatch, number, where, words
):
    with monkeypatch.context() as patch:
        failing(patch, "set", lambda key: number * (where in key))
        with pytest.raises(OSError, match=words):
            jostle.run(STUDY, FRAME, store=tmp_path / "s", **ASKED)
    assert_same_run(
        jostle.run(STUDY, FRAME, store=tmp_path / "s", **ASKED), jostle.open_result(sound)
    )


@pytest.mark.services
def test_a_fit_past_the_time_limit_is_recorded_and_its_neighbours_are_unharmed():
    def unlucky(way):
        return jostle.Study(
            Unlucky(0.1, way=way), resamples=6, starts=3, reference_starts=1, seed=1
        )

    result = jostle.run(unlucky("hang"), FRAME, time_limit=2)
    assert_same_labels(result, jostle.run(unlucky("raise"), FRAME))
    assert set(result.fits.message.values.ravel()) == {"", "a run past the time limit of 2 s"}


@pytest.mark.slow
def test_a_longer_time_limit_gives_those_fits_another_go(tmp_path, monkeypatch):
    def call(function, *arguments, limit, fresh):
        if limit < 5 and arguments[3] == 1:
            raise TimeoutError
        return function(*arguments)

    monkeypatch.setattr(attempts, "call_isolated", call)
    for limit, failed in ((1, 3), (None, 3), (9, 0)):
        result = jostle.run(STUDY, FRAME, store=tmp_path / "s", time_limit=limit)
        assert (result.fits.status == "failed").sum() == failed
    assert_same_run(result, jostle.run(STUDY, FRAME))


@pytest.mark.slow
def test_children_that_have_gone_idle_and_left_are_not_taken_for_crashes():
    children = [isolation._Child() for _ in range(2)]
    for child in children:
        child.process.kill()
        child.process.wait()
    isolation._idle.extend(children)
    assert isolation.call_isolated(abs, -2, limit=None, fresh=False) == 2
    isolation.close_idle()


@pytest.mark.services
def test_fits_in_a_child_process_give_the_same_bits(sound):
    assert_same_run(
        jostle.run(STUDY, FRAME, time_limit=600, workers=1, **ASKED), jostle.open_result(sound)
    )


@pytest.fixture
def quick_beats(monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.1)


def test_one_client_at_a_time(store):
    with lease.Lease(Store(store)), pytest.raises(jostle.InputError, match="in use by process"):
        jostle.run(STUDY, FRAME, store=store, purity="species")
    assert not (store / SCRATCH).exists()


def test_a_lease_from_another_machine_holds_only_while_it_beats(store, quick_beats):
    def beat(number):
        Store(store).write_file(
            f"{SCRATCH}/lease", json.dumps({"host": "far", "pid": 1, "beat": number}).encode()
        )

    stop = threading.Event()
    beats = iter(range(1, 10**6))
    heart = threading.Thread(
        target=lambda: [beat(next(beats)) for _ in iter(lambda: stop.wait(0.02), True)]
    )
    beat(0)
    heart.start()
    try:
        with pytest.raises(jostle.InputError, match="process 1 on far"):
            jostle.run(STUDY, FRAME, store=store, purity="species")
    finally:
        stop.set()
        heart.join()
    assert "purity" in jostle.run(STUDY, FRAME, store=store, purity="species").summary()


def test_a_client_that_was_taken_for_dead_stops_and_leaves_the_new_lease(store, quick_beats):
    key = f"{SCRATCH}/lease"
    with lease.Lease(Store(store)) as held:
        while held._heart.is_alive():
            Store(store).write_file(key, b'{"token": "other"}')
            held._heart.join(0.15)
        with pytest.raises(OSError, match="taken over"):
            held.check()
    assert (store / key).exists()


@pytest.mark.parametrize("url", ["s3://key:hush@bucket/run", "s3://bucket/run?token=hush"])
def test_a_store_url_with_a_secret_is_refused_without_repeating_it(url):
    with pytest.raises(jostle.InputError, match="credentials in the environment") as refusal:
        jostle.open_result(url)
    assert "hush" not in str(refusal.value)
