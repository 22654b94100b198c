"""How time and memory grow with the cases, the samples and the workers."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import jostle
from benchmarks import data
from benchmarks.memory import peak_bytes
from benchmarks.studies import run_ours


def study(table, samples, starts, workers, search):
    cases, features, clusters, apart = table
    seconds, fits = run_ours(
        jostle.GaussianMixture(clusters),
        data.groups(cases, features, clusters, apart),
        samples,
        starts,
        workers=workers,
        keep=["n_iter"],
        search=search,
    )
    return seconds, peak_bytes(), float(fits.n_iter.mean())


def measured(cases, samples, starts, workers=2, search="off", features=10, clusters=8, apart=4):
    """In a process of its own, so that the peak is that of this study and its table."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        size = (cases, features, clusters, apart), samples, starts
        seconds, peak, iterations = pool.submit(study, *size, workers, search).result()
    print(
        f"| {cases:,} x {features} | {samples:,} x {starts:,} | {search} | {workers} | "
        f"{seconds:.1f} | {peak / 1e9:.2f} | {iterations:.0f} |",
        flush=True,
    )
    return seconds, peak


def heading():
    print("| Table | B x R | Search | Workers | Seconds | Peak GB | Passes |\n" + "|---" * 7 + "|")


def report():
    heading()
    one, two = measured(100_000, 30, 4, workers=1), measured(100_000, 30, 4)
    few, many = measured(10_000, 100, 4), measured(10_000, 1000, 4)
    narrow, wide = (measured(200, 4, starts, features=4, clusters=3) for starts in (300, 1000))
    small, large = (measured(cases, 10, 2, search="adopt") for cases in (100_000, 1_000_000))
    print(f"\nTwo workers are {one[0] / two[0]:.2f} times as fast as one (at least 1.7).")
    print(
        f"Ten times the samples take {many[0] / few[0]:.1f} times as long (at most 13), and "
        f"{many[1] / few[1]:.2f} times the memory."
    )
    print(f"1,000 starts take {wide[0] / narrow[0]:.1f} times as long as 300 (at most 11.1).")
    print(f"Ten times the cases, searched, take {large[0] / small[0]:.1f} times (at most 13).")


def largest():
    """Every default but the number of samples. Groups that lie further apart take fewer passes."""
    heading()
    sizes = 1_000_000, 10_000_000
    million, ten = (measured(cases, 10, 8, search="auto", apart=8) for cases in sizes)
    print(
        f"\nTen million cases take {ten[0] / million[0]:.1f} times as long as a million (at most "
        f"13), and {ten[1] / 1e9:.2f} GB (under 8)."
    )
