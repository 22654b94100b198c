"""Real processes on loopback: Dask schedulers and workers, an S3 server, and jostle itself."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from jostle.errors import InputError
from jostle.storage.store.cube import finished_fits
from jostle.storage.store.store import Store

SECRET = "dummy-secret-that-must-not-leak"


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


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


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
        log = self.folder / f"process-{len(self.started)}.log"
        own = {"PYTHONPATH": str(Path(__file__).parent), **self.environment, **environment}
        with log.open("w") as stream:
            command = [sys.executable, "-m", *map(str, arguments)]
            process = subprocess.Popen(
                command, stdout=stream, stderr=stream, env=os.environ | own, cwd=self.folder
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
        """Start moto's S3 server, and give the environment that points a client at it."""
        port = free_port()
        self.start("moto.server", "-H", "127.0.0.1", "-p", port)
        wait_for(lambda: listening(port))
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def registered(*workers):
    wait_for(lambda: all("Registered to" in worker.log.read_text() for worker in workers))
