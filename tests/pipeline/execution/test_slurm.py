"""On a real Slurm of one node, which listens only on loopback."""

import os
import signal
import socket
import subprocess
import time
from types import SimpleNamespace

import pytest
from helpers import assert_same_run, iris_frame
from services import FETCHED, Services, ended, free_port, tls_settings, wait_for

import jostle

pytestmark = pytest.mark.services

CONFIGURATION = """
ClusterName=t
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket={own}/munge.sock
PluginDir={libraries}/slurm-wlm
StateSaveLocation={own}/state
SlurmdSpoolDir={own}/spool
SlurmctldPidFile={own}/ctld.pid
SlurmdPidFile={own}/d.pid
SlurmctldLogFile={own}/ctld.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=p Nodes=ALL Default=YES MaxTime=1-0 State=UP
"""
SLOW = """
import os, time, jostle

class Mixture(jostle.GaussianMixture):
    def fit(self, X, y=None, sample_weight=None):
        time.sleep(2 * os.path.exists("slow"))
        return super().fit(X, y, sample_weight)
"""
JOBS = "--interface=lo", "--jobs=1", "--cores=1", "--memory=2GiB"
STUDY = "iris.csv", "--id=flower", "-k3", "--no-scale", "--resamples=4", "--no-report"


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    root, own = FETCHED / "slurm/usr", tmp_path_factory.mktemp("slurm")
    host = socket.gethostname().partition(".")[0]
    if not (root / "sbin/slurmctld-wlm").exists():
        pytest.skip("Slurm is not there; run .ci/fetch FOLDER and set JOSTLE_SERVICES to it")
    if os.geteuid():
        pytest.skip("slurmd needs root")
    if not socket.gethostbyname(host).startswith("127."):
        pytest.skip(f"Slurm would listen at the address of {host}, which is not loopback")
    (libraries,) = root.glob("lib/*-linux-gnu")
    ports = free_port(), free_port()
    (own / "slurm.conf").write_text(CONFIGURATION.format(**locals()))
    (own / "key").write_bytes(os.urandom(1024))
    (own / "key").chmod(0o400)
    (own / "spool").mkdir()
    environment = {
        "SLURM_CONF": str(own / "slurm.conf"),
        "LD_LIBRARY_PATH": f"{libraries}:{libraries}/slurm-wlm",
        "PATH": f"{root}/bin:{root}/sbin:{os.environ['PATH']}",
    }

    def ask(*command):
        return subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True
        ).stdout

    with Services(own, **environment) as daemons:
        files = "key-file=key", "socket=munge.sock", "pid-file=m.pid", "seed-file=seed"
        daemons.program("munged", "-F", "-f", *(f"--{e.replace('=', f'={own}/')}" for e in files))
        try:
            wait_for((own / "munge.sock").exists, 90)
            daemons.program("slurmctld-wlm", "-D")
            daemons.program("slurmd-wlm", "-D", "-d", root / "sbin/slurmstepd-wlm")
            wait_for(lambda: "idle" in ask("sinfo", "-h"), 180, 0.5)
        except AssertionError:
            pytest.fail(
                f"Slurm did not start: {[p.log.read_text()[-300:] for p in daemons.started]}"
            )
        yield SimpleNamespace(
            environment=environment,
            queued=lambda: ask("squeue", "-h", "-t", "PENDING,RUNNING", "-o", "%T").split(),
            timeouts=lambda: (own / "ctld.log").read_text().count("Time limit exhausted"),
        )
        ask("scancel", "--user=root")
        wait_for(lambda: not ask("squeue", "-h"), pause=0.5)


@pytest.fixture
def login(slurm, tmp_path):
    iris_frame().to_csv(tmp_path / "iris.csv")
    with Services(tmp_path, **slurm.environment) as services:
        services.run = lambda *flags, **environment: services.start(
            "jostle", "run", *STUDY, "--out=run", "--scheduler=slurm", *JOBS, *flags, **environment
        )
        yield services


def test_a_study_outlives_two_wall_times_and_ends_as_on_threads(slurm, login, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/mine.py").write_text(SLOW)
    (tmp_path / "own/s.toml").write_text("""
        data = { path = "../iris.csv", id = "flower" }
        steps = [{ class = "mine.Mixture", parameters = { n_components = 4 } }]
        design = { resamples = 64, starts = 2, reference_starts = 2 }
        output.report = false
    """)
    (tmp_path / "slow").touch()
    flags = "--scheduler=slurm", *JOBS, "--walltime=1"
    client = login.start("jostle", "run", "own/s.toml", "--out=slurm.zarr", *flags)
    wait_for(lambda: slurm.timeouts() >= 2 or client.poll() is not None, 300, 1)
    (tmp_path / "slow").unlink()
    assert ended(client, seconds=240).count("has ended; submitting another") >= 2
    assert slurm.queued() == []
    ended(login.start("jostle", "run", "own/s.toml", "--out=threads.zarr"))
    assert_same_run(*(jostle.open_result(tmp_path / f"{n}.zarr") for n in ("slurm", "threads")))


def test_it_runs_under_tls(slurm, login, tmp_path):
    # A filter of the user's would hide the running job, which would then be submitted again.
    said = ended(login.run(**tls_settings(tmp_path), SQUEUE_NAMES="other"))
    assert "has ended" not in said
    assert "tls://127.0.0.1" in next(tmp_path.glob("slurm-*.out")).read_text()
    expected = jostle.run(jostle.Study(jostle.GaussianMixture(3), resamples=4), iris_frame())
    assert_same_run(jostle.open_result(tmp_path / "run"), expected)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--queue=none"], "invalid partition"),
        (["--queue=none", "--dry-run"], "invalid partition"),
        (["--walltime=9-0"], "will never start job"),
        (["--memory=200MB"], "(--memory over --cores)"),
    ],
)
def test_jobs_that_cannot_run_end_the_command_with_the_cause(slurm, login, tmp_path, flags, words):
    assert words in ended(login.run(*flags), 2)
    assert slurm.queued() == []
    assert not (tmp_path / "run").exists()


def test_jobs_that_keep_failing_end_it_with_their_last_words(slurm, login):
    prologue = "['echo no such module; exit 1']"
    client = login.run(DASK_JOBQUEUE__SLURM__JOB_SCRIPT_PROLOGUE=prologue)
    assert "says: no such module" in ended(client, 1)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_job_in_the_queue(slurm, login, number):
    before = signal.signal(number, signal.SIG_DFL)  # The tests may be under nohup.
    client = login.run("--jobs=4", "--resamples=10000")
    signal.signal(number, before)
    wait_for(lambda: len(slurm.queued()) == 4, pause=0.2)
    time.sleep(1)
    client.send_signal(number)
    ended(client, 128 + number)
    assert slurm.queued() == []
