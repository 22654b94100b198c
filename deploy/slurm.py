"""Run `jostle run` with its workers in Slurm jobs. Needs the slurm extra.

    python deploy/slurm.py --interface ib0 --jobs 8 -- cohort.parquet -k 4 --out /shared/run.zarr

The store must be on a file system that the compute nodes share, or at a URL.
"""

import argparse
import ipaddress
import subprocess
import sys

from dask_jobqueue import SLURMCluster
from distributed.utils import get_ip_interface


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--interface", required=True, help="the private network, such as ib0")
    parser.add_argument("--jobs", type=int, default=4, help="Slurm jobs to submit (4)")
    parser.add_argument("--cores", type=int, default=8, help="workers in each job (8)")
    parser.add_argument("--memory", default="16GiB", help="memory of each job (16GiB)")
    parser.add_argument("--walltime", default="04:00:00", help="time limit of each job (04:00:00)")
    parser.add_argument("--queue", help="the partition")
    parser.add_argument("--account", help="the account to charge")
    parser.add_argument("run", nargs="+", help="after --, the arguments of jostle run")
    options = parser.parse_args(arguments)
    try:
        address = get_ip_interface(options.interface)
    except ValueError as error:
        parser.error(str(error))
    # Whoever reaches a scheduler can run code as you.
    if ipaddress.ip_address(address).is_global:
        parser.error(f"{options.interface} has the public address {address}; name a private one")
    return options


def make_cluster(options: argparse.Namespace) -> SLURMCluster:
    return SLURMCluster(
        job_name="jostle",
        cores=options.cores,
        processes=options.cores,  # One thread a worker, so that a crash takes only its own fit.
        memory=options.memory,
        walltime=options.walltime,
        queue=options.queue,
        account=options.account,
        interface=options.interface,
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )


def main() -> int:
    options = parse()
    with make_cluster(options) as cluster:
        cluster.scale(jobs=options.jobs)
        where = [
            "--scheduler",
            cluster.scheduler_address,
            "--workers",
            str(options.jobs * options.cores),
        ]
        return subprocess.run(
            [sys.executable, "-m", "jostle", "run", *options.run, *where]
        ).returncode


if __name__ == "__main__":
    sys.exit(main())
