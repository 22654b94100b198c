"""How time and memory grow with the cases, the samples and the workers."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import jostle
from benchmarks import data
from benchmarks.memory import peak_bytes
from benchmarks.studies import run_ours


def study(cases, samples, workers):
    seconds, fits = run_ours(
        jostle.GaussianMixture(8),
        data.groups(cases, 10),
        samples,
        4,
        workers=workers,
        keep=["n_iter"],
    )
    return seconds, peak_bytes(), float(fits.n_iter.mean())


def measured(cases, samples, workers=2):
    """In a process of its own, so that the peak is this study's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds, peak, iterations = pool.submit(study, cases, samples, workers).result()
    print(
        f"| {cases:,} | {samples:,} x 4 | {workers} | {seconds:.1f} | {peak / 1e9:.2f} | "
        f"{iterations:.0f} |",
        flush=True,
    )
    return seconds, peak


def report():
    print(
        "| Cases (10 features, K = 8) | B x R | Workers | Seconds | Peak GB | Iterations |\n"
        + "|---" * 6
        + "|"
    )
    one, two, million = measured(100_000, 30, 1), measured(100_000, 30), measured(1_000_000, 30)
    few, many = measured(10_000, 100), measured(10_000, 1000)
    print(f"\nTwo workers are {one[0] / two[0]:.2f} times as fast as one (at least 1.7).")
    print(f"Ten times the cases take {million[0] / two[0]:.1f} times as long (at most 13).")
    print(
        f"Ten times the samples take {many[0] / few[0]:.1f} times as long (at most 13), and "
        f"{many[1] / few[1]:.2f} times the memory."
    )
