"""How time and memory grow with the cases, the samples and the workers."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import jostle
from benchmarks import data
from benchmarks.memory import peak_bytes
from benchmarks.studies import run_ours


def study(cases, samples, workers, search):
    seconds, fits = run_ours(
        jostle.GaussianMixture(8),
        data.groups(cases, 10),
        samples,
        4,
        workers=workers,
        keep=["n_iter"],
        search=search,
    )
    return seconds, peak_bytes(), float(fits.n_iter.mean())


def measured(cases, samples, workers=2, search="off"):
    """In a process of its own, so that the peak is this study's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds, peak, iterations = pool.submit(study, cases, samples, workers, search).result()
    print(
        f"| {cases:,} | {samples:,} x 4 | {search} | {workers} | {seconds:.1f} | "
        f"{peak / 1e9:.2f} | {iterations:.0f} |",
        flush=True,
    )
    return seconds, peak


def searched():
    """Few samples, so that the search is most of the work."""
    small, large = (measured(cases, 4, search="adopt") for cases in (100_000, 1_000_000))
    return f"With the search, ten times the cases take {large[0] / small[0]:.1f} times as long."


def report():
    print(
        "| Cases (10 features, K = 8) | B x R | Search | Workers | Seconds | Peak GB | Passes |\n"
        + "|---" * 7
        + "|"
    )
    one, two, million = measured(100_000, 30, 1), measured(100_000, 30), measured(1_000_000, 30)
    few, many = measured(10_000, 100), measured(10_000, 1000)
    print(f"\n{searched()}")
    print(f"Two workers are {one[0] / two[0]:.2f} times as fast as one (at least 1.7).")
    print(f"Ten times the cases take {million[0] / two[0]:.1f} times as long (at most 13).")
    print(
        f"Ten times the samples take {many[0] / few[0]:.1f} times as long (at most 13), and "
        f"{many[1] / few[1]:.2f} times the memory."
    )
