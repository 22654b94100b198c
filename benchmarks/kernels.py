"""The rate of the EM kernel on one thread, as a share of dgemm's in the same run."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from jostle.tasks.engines.batch import fit_starts
from jostle.tasks.engines.mixture import GaussianMixture

# Cases, features and components.
SHAPES = {
    "wine": (178, 13, 3),
    "APOGEE": (9_242, 8, 4),
    "tall": (200_000, 10, 8),
    "wide": (20_000, 50, 8),
}
_FLOPS_PER_TIMING = 5e9
_REPEATS = 5


def measure() -> dict:
    """Return ``{"dgemm_gflops": rate, "shapes": {name: {...}}}``.

    Each shape has "cases", "features", "components", "seconds_per_pass", "gflops" and "share".
    """
    with threadpool_limits(1):
        matrix = np.random.default_rng(0).normal(size=(1500, 1500))
        dgemm = 2 * 1500**3 / _best_time(lambda: matrix @ matrix) / 1e9
        shapes = {name: _em_rate(*shape) for name, shape in SHAPES.items()}
    for rate in shapes.values():
        rate["share"] = rate["gflops"] / dgemm
    return {"dgemm_gflops": dgemm, "shapes": shapes}


def _em_rate(n: int, d: int, k: int) -> dict:
    """Time full-covariance passes, M-step included, as the difference of two lengths of fit."""
    # Two triangular products and the vector work around them; exp and log count for nothing.
    flops = n * k * (2 * d * (d + 1) + 5 * d)
    passes = max(10, round(_FLOPS_PER_TIMING / flops))
    X = np.random.default_rng(0).normal(size=(n, d))

    def seconds(max_iter: int) -> float:
        # A large ridge keeps the components alike, so that no tile is skipped.
        model = GaussianMixture(k, tol=0, max_iter=max_iter, reg_covar=10, init="random")
        return _best_time(partial(fit_starts, model, X, np.ones(n), [0], [], False))

    per_pass = (seconds(1 + passes) - seconds(1)) / passes
    sizes = {"cases": n, "features": d, "components": k}
    return sizes | {"seconds_per_pass": per_pass, "gflops": flops / per_pass / 1e9}


def _best_time(work: Callable[[], object]) -> float:
    """Return the least time of several calls, so that compiling and neighbours do not count."""
    times = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def report() -> None:
    found = measure()
    print(f"| Shape | EM kernel, GFLOP/s | Share of dgemm's {found['dgemm_gflops']:.0f} |")
    print("|---" * 3 + "|")
    for name, rate in found["shapes"].items():
        shape = f"{rate['cases']:,} x {rate['features']}, K = {rate['components']}"
        print(f"| {name}: {shape} | {rate['gflops']:.0f} | {rate['share']:.0%} |")
