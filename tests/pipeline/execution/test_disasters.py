"""With real processes: after each disaster, the store equals that of a quiet threaded run."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import dask
import pandas as pd
import pytest
from distributed import Client
from helpers import Halves, Unlucky, assert_same_labels, assert_same_run, blobs, said
from services import (
    SECRET,
    Services,
    ended,
    fits_done,
    free_port,
    registered,
    root_of,
    tls_settings,
    wait_for,
)

import jostle
from jostle.pipeline.execution import remote
from jostle.storage.store.store import Store

pytestmark = pytest.mark.services

TABLE = pd.DataFrame(blobs(size=1200, apart=2), columns=["a", "b"])
FITS = 60 * 3


def study(resamples=60, starts=3):
    return jostle.Study(jostle.GaussianMixture(5), resamples=resamples, starts=starts)


@pytest.fixture(scope="module")
def quiet():
    return jostle.run(study(), TABLE)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """An object store with a bucket, a scheduler and two workers."""
    import boto3

    folder = tmp_path_factory.mktemp("site")
    TABLE.to_parquet(folder / "table.parquet")
    with Services(folder) as services, pytest.MonkeyPatch.context() as patch:
        for name, value in services.object_store().items():
            patch.setenv(name, value)
        s3 = boto3.client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
        s3.create_bucket(Bucket="runs")
        s3.upload_file(str(folder / "table.parquet"), "runs", "table.parquet")
        scheduler = services.scheduler()
        workers = [services.worker(scheduler) for _ in range(2)]
        registered(*workers)

        def command(store, *more, table="table.parquet", report=False):
            flags = ["-k", 5, "--no-scale", "--resamples", 60, "--starts", 3]
            flags += ["--no-report"] * (not report)
            return services.start("jostle", "run", table, *flags, "--out", store, *more)

        yield SimpleNamespace(
            services=services, scheduler=scheduler, workers=workers, command=command, s3=s3
        )
        s3.close()


def test_a_worker_is_killed_and_another_joins(site, quiet, tmp_path):
    store = tmp_path / "run.zarr"
    client = site.command(store, "--scheduler", site.scheduler.file)
    wait_for(lambda: fits_done(store) > 10)
    site.services.kill(site.workers.pop())
    assert fits_done(store) < FITS
    site.workers.append(site.services.worker(site.scheduler))
    ended(client)
    assert_same_run(jostle.open_result(store), quiet)
    registered(*site.workers)


def test_the_client_is_killed_at_every_stage_and_resumed(site, quiet, tmp_path):
    store = tmp_path / "run.zarr"
    moments = [
        lambda: root_of(store),
        lambda: root_of(store)["reference"],
        lambda: fits_done(store) > 40,
        lambda: fits_done(store) == FITS,
    ]
    for moment in moments:
        client = site.command(store, "--scheduler", site.scheduler.address)
        wait_for(moment)
        site.services.kill(client)
        assert not root_of(store)["complete"]
        assert "not finished" in said(jostle.open_result(store))
    assert_same_run(
        jostle.run(study(), TABLE, store=store, scheduler=site.scheduler.address), quiet
    )


def test_the_scheduler_is_killed_and_threads_finish_the_run(site, quiet, tmp_path):
    store, scheduler = tmp_path / "run.zarr", site.services.scheduler()
    worker = site.services.worker(scheduler)
    client = site.command(store, "--scheduler", scheduler.address)
    wait_for(lambda: fits_done(store) > 10)
    site.services.kill(scheduler)
    assert "scheduler went away or cancelled the work. Give the same command again" in ended(
        client, 1
    )
    site.services.kill(worker)
    assert "Continuing:" in ended(site.command(store))
    assert_same_run(jostle.open_result(store), quiet)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_live_store_refuses_a_second_client_and_a_signal_stops_the_first(
    site, quiet, tmp_path, number
):
    store = tmp_path / "run.zarr"
    client = site.command(store, "--workers", 1)
    wait_for(lambda: fits_done(store) > 0)
    with pytest.raises(jostle.InputError, match=f"in use by process {client.pid}"):
        jostle.run(study(), TABLE, store=store)
    client.send_signal(number)
    assert "Stopped. Give the same command again to continue." in ended(client, 128 + number)
    assert fits_done(store) < FITS
    assert_same_run(jostle.run(study(), TABLE, store=store), quiet)


def test_an_object_store_through_growth_a_kill_and_repair(site):
    url, address = "s3://runs/run.zarr", site.scheduler.address
    quiet, flags = jostle.run(study(14), TABLE), ("--scheduler", address, "--resamples", 14)
    jostle.run(study(3, 2), TABLE, store=url, scheduler=address)
    signed = site.s3.generate_presigned_url(
        "get_object", {"Bucket": "runs", "Key": "table.parquet"}
    )
    first = site.command(url, *flags, table=signed)
    wait_for(lambda: fits_done(url) > 12, pause=0.2)
    site.services.kill(first)
    assert not root_of(url)["complete"]
    ended(site.command(url, *flags, table="s3://runs/table.parquet", report=True))
    assert b"3,585 cases" in site.s3.get_object(Bucket="runs", Key="run.html")["Body"].read()
    assert_same_run(jostle.open_result(url), quiet)

    site.s3.delete_object(Bucket="runs", Key="run.zarr/sets/original/labels/c/3/0/0")
    site.s3.put_object(Bucket="runs", Key="run.zarr/fits/objective/c/9/1", Body=b"rot")
    assert "Damaged: 2 faults" in ended(site.services.start("jostle", "verify", url, "--repair"))
    assert_same_run(jostle.run(study(14), TABLE, store=url, scheduler=address), quiet)

    Store(url).copy_to(Store(copy := site.services.folder / "copy"))
    written = [path.read_bytes() for path in copy.rglob("zarr.json")]
    written += [process.log.read_bytes() for process in site.services.started[1:]]
    for secret in (SECRET, "Signature="):
        assert not any(secret.encode() in content for content in written)


def test_a_missing_bucket_or_table_is_bad_input(site):
    with pytest.raises(jostle.InputError, match="s3://absent/run"):
        jostle.run(study(), TABLE, store="s3://absent/run")
    with pytest.raises(
        jostle.InputError, match=r"Cannot fetch http://127\S+/runs/absent.csv \("
    ) as refusal:
        jostle.read_table(f"{os.environ['AWS_ENDPOINT_URL']}/runs/absent.csv?Signature={SECRET}")
    assert SECRET not in str(refusal.value)


def test_a_fit_that_kills_its_worker_is_recorded_and_its_neighbours_are_unharmed(site, tmp_path):
    def unlucky(way):
        return jostle.Study(
            Unlucky(0.1, way=way), resamples=6, starts=3, reference_starts=1, seed=1
        )

    def allow(deaths):
        client.run_on_scheduler(
            lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", deaths)
        )

    with Client(site.scheduler.address, set_as_default=False) as client:
        allow(0)  # The scheduler gives the task up, as it would after four unlucky deaths.
        result = jostle.run(unlucky("crash"), TABLE, store=tmp_path / "s", scheduler=client)
        allow(3)
    assert_same_labels(result, jostle.run(unlucky("raise"), TABLE))
    assert set(result.fits.message.values.ravel()) == {
        "",
        "a crash of its process (Segmentation fault)",
    }


def test_a_worker_that_cannot_do_the_work_is_named(site, tmp_path):
    scheduler = site.services.scheduler()
    worker = site.services.worker(
        scheduler,
        "--no-nanny",
        AWS_ACCESS_KEY_ID="",
        AWS_SECRET_ACCESS_KEY="",
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    )
    registered(worker)
    with Client(scheduler.address, set_as_default=False) as client:
        (name,) = client.nthreads()
        with pytest.raises(jostle.InputError, match=f"Worker {name} cannot see the store"):
            jostle.run(study(), TABLE, store="s3://runs/unseen", scheduler=client)
        assert Store("s3://runs/unseen").is_vacant()
        client.run(
            lambda: setattr(sys.modules["jostle.pipeline.execution.job"], "build", lambda: "0.0")
        )
        with pytest.raises(jostle.InputError, match=f"Worker {name} has jostle 0.0 and"):
            jostle.run(study(), TABLE, store=tmp_path / "s", scheduler=client)
    site.services.kill(worker)


def test_an_address_that_does_not_answer(site, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "2s")
    client = site.command(tmp_path / "s", "--scheduler", f"tcp://127.0.0.1:{free_port()}")
    assert "Cannot reach a Dask scheduler" in ended(client, 2)
    assert not list(tmp_path.iterdir())


def test_tls_comes_from_dasks_own_configuration(site, quiet, tmp_path):
    with Services(tmp_path, **tls_settings(tmp_path)) as secure:
        scheduler = secure.scheduler("--protocol", "tls")
        secure.worker(scheduler, "--no-nanny", "--protocol", "tls")
        assert scheduler.address.startswith("tls://")
        flags = "-k5", "--no-scale", "--resamples=2", "--starts=3", "--no-report"
        flags += (f"--scheduler={scheduler.address}",)
        ended(
            secure.start(
                "jostle", "run", site.services.folder / "table.parquet", *flags, "--out", "s"
            )
        )
    labels = jostle.open_result(tmp_path / "s")["original"].labels
    assert labels.equals(quiet["original"].labels[:2])


def test_a_write_that_the_system_refuses_gives_a_clear_error_and_a_store_that_resumes(
    quiet, tmp_path
):
    """A limit on file size stands in for a full disk, which only root could arrange."""
    TABLE.to_parquet(tmp_path / "table.parquet")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    command = [sys.executable, "-c", f"{limit}; from jostle.pipeline.cli import main; main()"]
    flags = ["run", "table.parquet", "-k5", "--no-scale", "--resamples=60", "--starts=3", "--out=s"]
    failed = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True)
    assert failed.returncode == 1
    assert failed.stderr.endswith(
        "is full; free some space. Give the same command again to continue.\n"
    )
    assert_same_run(jostle.run(study(), TABLE, store=tmp_path / "s"), quiet)


def test_a_refresh_from_an_object_store_is_killed_and_overlapped(site, quiet, tmp_path):
    named = TABLE.rename(index="c{}".format).rename_axis("case")
    site.s3.put_object(Bucket="runs", Key="dr9.csv", Body=named.to_csv().encode())
    (file := tmp_path / "study.toml").write_text("""
        data = { path = "s3://runs/dr*.csv", id = "case" }
        steps = [{ class = "jostle.GaussianMixture", parameters = { n_components = 5 } }]
        design = { resamples = 60, starts = 3 }
        output = { report = false }
    """)
    first = site.services.start("jostle", "refresh", file)
    (store,) = wait_for(lambda: list(tmp_path.glob("study-releases/*/run.zarr")))
    wait_for(lambda: fits_done(store) > 0)
    first.send_signal(signal.SIGSTOP)
    assert "Another refresh is at work" in ended(site.services.start("jostle", "refresh", file))
    site.services.kill(first)
    assert "Continuing:" in ended(site.services.start("jostle", "refresh", file))
    assert (
        jostle.open_result(store)["original"].labels.values == quiet["original"].labels.values
    ).all()


def test_a_scheduler_that_comes_late_is_waited_for(site, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "120s")
    port = free_port()
    client = site.command(tmp_path / "s", "--scheduler", f"tcp://127.0.0.1:{port}", "--dry-run")
    time.sleep(20)
    scheduler = site.services.scheduler("--port", port)
    assert "What would run" in ended(client)
    site.services.kill(scheduler)


def test_a_module_beside_the_study_file_reaches_workers_as_it_is_now(site, tmp_path):
    (tmp_path / "s.toml").write_text(f"""
        data.path = "{site.services.folder}/table.parquet"
        steps = [{{ class = "mine.Cut" }}]
        design.resamples = 3
        questions.scores = ["mine:score"]
        output.report = false
    """)
    (tmp_path / "mine.py").write_text(
        "from sklearn.base import BaseEstimator\nimport beside\n"
        "def score(a, b): return beside.AT\n"
        "class Cut(BaseEstimator):\n"
        "    def fit(self, X): return self\n"
        "    def predict(self, X): return 1 * (X[:, 0] > beside.AT)\n"
    )
    for at in (1, 2.5):
        (tmp_path / "beside.py").write_text(f"AT = {at}")
        store = tmp_path / f"at-{at}"
        flags = "--scheduler", site.scheduler.address, "--out", store
        ended(site.services.start("jostle", "run", tmp_path / "s.toml", *flags))
        result = jostle.open_result(store)
        assert result.summary()["size"].min() == min((TABLE.a > at).sum(), (TABLE.a <= at).sum())
        assert result["original"].scores.sel(score="score").mean() == at


class Hoarder(Halves):
    def fit(self, X, y=None):
        vars(sys).setdefault("hoard", b"x" * 800_000_000)
        time.sleep(1)
        return super().fit(X)


def test_a_small_worker_is_refused_and_a_paused_one_is_named(site, tmp_path, monkeypatch, capsys):
    scheduler, hoarding = site.services.scheduler(), jostle.Study(Hoarder(), resamples=3)
    worker = site.services.worker(scheduler, "--no-nanny", "--memory-limit=1GB")
    monkeypatch.setattr(remote, "MOST_PAUSED_SECONDS", 3)
    where = {"scheduler": scheduler.address, "store": tmp_path / "s"}
    with (
        dask.config.set({"distributed.worker.memory.pause": 0.2}),
        pytest.raises(jostle.InputError, match=r"pauses at 20% of its limit, has 200\.0 MB"),
    ):
        jostle.run(hoarding, TABLE, **where)
    with pytest.raises(OSError, match=r"paused worker tcp.* of its 1\.0 GB .* Nothing runs"):
        jostle.run(hoarding, TABLE, **where)
    assert "Dask has paused worker" in capsys.readouterr().err
    for process in (worker, scheduler):
        site.services.kill(process)


def test_a_fit_that_is_killed_from_outside_is_no_result(tmp_path):
    killed = jostle.Study(Unlucky(0.1, way="killed"), resamples=6, reference_starts=1, seed=1)
    with pytest.raises(OSError, match="as for memory: Killed"):
        jostle.run(killed, TABLE, store=tmp_path / "s", time_limit=60, workers=1)
    assert "failed" not in Store(tmp_path / "s").peek("fits", "status")


def test_wrong_keys_are_not_taken_for_a_missing_file(site, tmp_path):
    for at, path in enumerate(("table.parquet", "table*.parquet")):
        (file := tmp_path / f"{at}.toml").write_text(f'data.path = "s3://runs/{path}"')
        client = site.services.start("jostle", "refresh", file, AWS_SECRET_ACCESS_KEY="wrong")
        assert "the credentials were refused" in ended(client, 1)


def test_a_public_bucket_needs_no_keys(site, tmp_path):
    site.s3.create_bucket(Bucket="open")
    allowed = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"]}
    allowed["Resource"] = ["arn:aws:s3:::open", "arn:aws:s3:::open/*"]
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
    site.s3.put_bucket_policy(Bucket="open", Policy=policy)
    site.s3.put_object(Bucket="open", Key="t.csv", Body=TABLE.to_csv(index=False).encode())
    jostle.run(study(2, 1), TABLE, store="s3://open/run.zarr")

    def without_keys(*words):
        files = dict.fromkeys(["AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"], os.devnull)
        keys = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "")
        return site.services.start("jostle", *words, **files, **keys)

    assert "3,585 cases" in ended(without_keys("show", "s3://open/run.zarr"))
    plan = without_keys("run", "s3://open/t.csv", "-k2", "--dry-run", "--out=s3://open/new")
    assert "3,585 cases" in (text := ended(plan, 2))
    assert "no credentials were found" in text


def test_a_dry_run_finds_a_missing_bucket(site):
    assert "bucket does not exist" in ended(site.command("s3://absent/run", "--dry-run"), 2)


def test_brackets_in_a_stores_name_are_no_pattern(site):
    site.s3.put_object(Bucket="runs", Key="a1/sweep/zarr.json", Body=b"a neighbour's")
    jostle.run(study(2, 1), TABLE, store="s3://runs/a[1]", null=1)
    with pytest.warns(jostle.JostleWarning, match="dropped"):
        grown = jostle.run(study(3, 1), TABLE, store="s3://runs/a[1]")
    assert_same_run(grown, jostle.run(study(3, 1), TABLE))
    assert not {"sweep", ".jostle-running"} & set(Store("s3://runs/a[1]").entries(""))
    assert Store("s3://runs/a1").read_file("sweep/zarr.json") == b"a neighbour's"


@pytest.fixture
def requests(monkeypatch):
    """Each call that this process makes to the object store, with its key."""
    from aiobotocore.client import AioBaseClient

    made, call = [], AioBaseClient._make_api_call

    def noting(client, operation, arguments):
        made.append((operation, arguments.get("Key", arguments.get("Prefix"))))
        return call(client, operation, arguments)

    monkeypatch.setattr(AioBaseClient, "_make_api_call", noting)
    return made


def test_a_run_in_object_storage_takes_few_requests(site, cli, requests):
    cli("demo --save-table wine.csv")
    assert cli("run wine.csv -k 3 --out s3://runs/wine.zarr")[0] == 0
    assert len(requests) < 800
    requests.clear()
    assert cli("show s3://runs/wine.zarr")[0] == 0
    assert len(requests) < 60


def test_a_refresh_fetches_only_what_has_changed(site, cli, requests):
    def fetched():
        requests.clear()
        cli("refresh s.toml")
        return sorted({key for operation, key in requests if operation == "GetObject"})

    def put(name, seed):
        table = pd.DataFrame(blobs(seed), columns=["a", "b"]).to_csv(index_label="id")
        site.s3.put_object(Bucket="runs", Key=f"drops/{name}", Body=table.encode())

    Path("s.toml").write_text(
        '[data]\npath = "s3://runs/drops/*.csv"\nid = "id"\n[method]\nk = 3\n'
        "[design]\nresamples = 2\n[output]\nreport = false\n"
    )
    put("r1.csv", 0), put("r2.csv", 1)
    assert (fetched(), fetched()) == (["drops/r1.csv", "drops/r2.csv"], [])
    put("r2.csv", 2)
    assert fetched() == ["drops/r2.csv"]
    assert len(json.loads(Path("s-releases/history.json").read_text())["releases"]) == 3
