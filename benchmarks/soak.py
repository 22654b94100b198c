"""Kill workers, the client and the scheduler at random, and compare the store with a quiet run.

python -m benchmarks.soak
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pandas as pd

import jostle
from benchmarks import data

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from helpers import assert_same_run
from services import Services, fits_done

STARTS = 4


class Soak:
    """One study on a scheduler with two workers. Whatever is killed is started again."""

    def __init__(self, services, store, samples):
        self.services, self.store, self.samples = services, store, samples
        self.start_cluster()
        self.start_client()

    def start_cluster(self):
        self.scheduler = self.services.scheduler()
        self.workers = [self.services.worker(self.scheduler, "--no-nanny") for _ in range(2)]

    def start_client(self):
        flags = "-k", 8, "--no-scale", "--resamples", self.samples, "--starts", STARTS
        where = "--out", self.store, "--scheduler", self.scheduler.address, "--no-report"
        self.client = self.services.start("jostle", "run", "table.parquet", *flags, *where)

    def kill(self, victim):
        if victim == "worker":
            self.services.kill(self.workers.pop(0))
            self.workers.append(self.services.worker(self.scheduler, "--no-nanny"))
            return
        if victim == "scheduler":
            for process in (self.scheduler, *self.workers):
                self.services.kill(process)
            self.start_cluster()
        self.services.kill(self.client)
        self.start_client()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, kills, runs = random.Random(options.seed), Counter(), 1
    table = pd.DataFrame(data.groups(20_000, 10)).add_prefix("x")
    quiet = jostle.run(
        jostle.Study(jostle.GaussianMixture(8), resamples=options.samples, starts=STARTS), table
    )
    with tempfile.TemporaryDirectory() as folder, Services(folder) as services:
        table.to_parquet(Path(folder, "table.parquet"))
        soak = Soak(services, Path(folder, "1.zarr"), options.samples)

        def finish():
            assert soak.client.wait(900) == 0, soak.client.log.read_text()
            assert_same_run(jostle.open_result(soak.store), quiet)
            assert services.start("jostle", "verify", soak.store).wait() == 0

        while kills.total() < options.kills:
            time.sleep(rng.uniform(1, 12))
            if soak.client.poll() is not None:  # Only kills of a run in progress count.
                finish()
                runs += 1
                soak.store = Path(folder, f"{runs}.zarr")
                soak.start_client()
                continue
            (victim,) = rng.choices(["worker", "client", "scheduler"], [14, 5, 1])
            soak.kill(victim)
            kills[victim] += 1
            print(
                f"{kills.total():3} killed a {victim} in run {runs}, at "
                f"{fits_done(soak.store)} fits",
                flush=True,
            )
        finish()
    print(
        f"{runs} runs survived {kills.total()} kills ({dict(kills)}), each bit for bit the "
        "quiet run."
    )


if __name__ == "__main__":
    main()
