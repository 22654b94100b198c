"""Real processes on loopback: Dask schedulers and workers, an S3 server, and jostle itself."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil

from jostle.errors import InputError
from jostle.storage.store.blocks import finished_fits
from jostle.storage.store.store import Store

FETCHED = Path(os.environ.get("JOSTLE_SERVICES", "/nonexistent"))
SECRET = "dummy-secret-that-must-not-leak"
# Dask's profiler and its check of the event loop would keep idle processes busy.
RESTFUL = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=90, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


def _answers(url):
    with suppress(OSError), build_opener(ProxyHandler({})).open(url, timeout=5):
        return True
    return False


def root_of(location):
    """The store's root attributes, or nothing while there are none."""
    with suppress(InputError):
        return Store(location).root().model_dump()
    return {}


def fits_done(location):
    return finished_fits(Store(location)) if root_of(location).get("block") else 0


class Services:
    """Starts processes, each with a log in `folder`, and at the end kills those alone."""

    def __init__(self, folder, **environment):
        self.folder, self.environment, self.started = Path(folder), environment, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            self.kill(process)

    def start(self, *arguments, **environment):
        return self.program(sys.executable, "-m", *arguments, **environment)

    def program(self, *command, **environment):
        log = self.folder / f"process-{len(self.started)}.log"
        own = {"PYTHONPATH": str(Path(__file__).parent), **self.environment, **environment}
        with log.open("w") as stream:
            process = subprocess.Popen(
                [*map(str, command)],
                stdout=stream,
                stderr=stream,
                env=os.environ | RESTFUL | own,
                cwd=self.folder,
            )
        process.log = log
        self.started.append(process)
        return process

    def kill(self, process):
        """SIGKILL a process and its children."""
        if process.poll() is None:
            for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()

    def scheduler(self, *options):
        """The process, with its `address` and its scheduler `file`."""
        file = self.folder / f"scheduler-{len(self.started)}.json"
        where = (
            "--host",
            "127.0.0.1",
            "--port",
            0,
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        )
        process = self.start("dask", "scheduler", *where, "--scheduler-file", file, *options)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        process.address, process.file = json.loads(file.read_text())["address"], file
        return process

    def worker(self, scheduler, *options, **environment):
        where = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        arguments = "dask", "worker", scheduler.address, "--nthreads", 1, *where, *options
        return self.start(*arguments, **environment)

    def object_store(self):
        """Start MinIO, and give the environment that points a client at it."""
        minio = shutil.which("minio") or FETCHED / "minio/bin/minio"
        assert Path(minio).exists(), "run .ci/fetch FOLDER, and set JOSTLE_SERVICES to the folder"
        port, keys = free_port(), {"MINIO_ROOT_USER": "dummy", "MINIO_ROOT_PASSWORD": SECRET}
        where = f"--address=127.0.0.1:{port}", f"--certs-dir={self.folder}/certs", "objects"
        self.program(
            minio, "server", "--quiet", *where, MINIO_UPDATE="off", MINIO_BROWSER="off", **keys
        )
        wait_for(lambda: _answers(f"http://127.0.0.1:{port}/minio/health/cluster"))
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def registered(*workers):
    wait_for(lambda: all("Registered to" in worker.log.read_text() for worker in workers))


def ended(process, code=0, seconds=120):
    """What it printed, on one line."""
    with suppress(subprocess.TimeoutExpired):  # What it has printed tells where it stands.
        process.wait(seconds)
    assert process.poll() == code, process.log.read_text()
    assert "Traceback" not in process.log.read_text()
    return " ".join(process.log.read_text().split())


def tls_settings(folder):
    """The environment under which Dask requires TLS."""
    from distributed import Security

    security, prefix = Security.temporary(), "DASK_DISTRIBUTED__COMM__"
    (pem := folder / "tls.pem").write_text(security.tls_client_key + security.tls_client_cert)
    files = [f"TLS__{role}__CERT" for role in ("CLIENT", "SCHEDULER", "WORKER")] + ["TLS__CA_FILE"]
    return {prefix + key: str(pem) for key in files} | {f"{prefix}REQUIRE_ENCRYPTION": "True"}
