"""The study as a user would write it with scikit-learn and joblib."""

import time
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler


@dataclass
class Loop:
    seconds: float
    fits: int
    objective: np.ndarray
    """(sample, start): mean log-likelihood, or negative inertia."""
    iterations: float


def fit(model, table, draws, seed):
    """One start on one sample, and its labels for all cases."""
    rows = np.repeat(table, draws, axis=0)
    scaler = StandardScaler().fit(rows)
    fitted = clone(model).set_params(random_state=seed).fit(scaler.transform(rows))
    objective = fitted.lower_bound_ if hasattr(fitted, "lower_bound_") else -fitted.inertia_
    return objective, fitted.n_iter_, fitted.predict(scaler.transform(table))


def best_jaccard(reference, labels):
    shared = np.zeros((reference.max() + 1, labels.max() + 1))
    np.add.at(shared, (reference, labels), 1)
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return (shared / np.maximum(either, 1)).max(axis=1)


def run_loop(model, table, draws, starts, reference_starts, workers):
    """A reference, the refits on these samples, and their Jaccard indexes. Nothing is stored."""
    everyone = np.ones(len(table), dtype=int)
    jobs = [everyone] * reference_starts + [sample for sample in draws for _ in range(starts)]
    with Parallel(workers) as parallel:
        quick = clone(model).set_params(tol=1e9)
        parallel(delayed(fit)(quick, table[:500], everyone[:500], i) for i in range(4 * workers))
        began = time.perf_counter()
        fits = parallel(delayed(fit)(model, table, job, seed) for seed, job in enumerate(jobs))
        reference = max(fits[:reference_starts], key=lambda each: each[0])[2]
        for job, (_, _, labels) in zip(
            jobs[reference_starts:], fits[reference_starts:], strict=True
        ):
            best_jaccard(reference[job > 0], labels[job > 0])
        seconds = time.perf_counter() - began
    objective, iterations, _ = zip(*fits[reference_starts:], strict=True)
    return Loop(seconds, len(jobs), np.reshape(objective, (-1, starts)), np.mean(iterations))
