"""How often `sensitivity` finds what a split hangs on, how often it blames wrongly, and its cost.

python -m benchmarks.choices [--tables N] [--seed S] [--cost | --fidelity]
"""

import argparse
import tempfile
import time
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle

METHODS = {
    "kmeans": jostle.KMeans,
    "gmm": jostle.GaussianMixture,
    "ward": AgglomerativeClustering,
    "pam": lambda k: jostle.KMedoids(k, metric="euclidean"),
}
FOUND = 0.8
"""A table counts only if the study itself finds its groups, at this adjusted Rand index."""


def groups(rng, k, cases):
    shares = rng.dirichlet(np.full(k, 4.0)) * 0.8 + 0.2 / k
    return rng.choice(k, cases, p=shares)


def one_feature(rng):
    """Two groups that differ in x0 alone. Blamed: "without x0"."""
    truth = groups(rng, 2, rng.integers(150, 500))
    table = rng.normal(size=(len(truth), rng.integers(3, 7)))
    table[:, 0] += rng.uniform(6, 10) * truth
    return table, truth, False, "without x0"


def one_block(rng):
    """Two groups that differ in 15 of 300 features. Blamed: the block that has x0."""
    truth = groups(rng, 2, rng.integers(80, 200))
    table = rng.normal(size=(len(truth), 300))
    table[:, :15] += rng.uniform(2.5, 3.5) * truth[:, None]
    return table, truth, True, "without x"


def raw_units(rng):
    """The split is in two wide features, and another in six narrow ones. Blamed: the scaling."""
    truth = groups(rng, 2, rng.integers(150, 500))
    table = rng.normal(size=(len(truth), 8))
    table[:, :2] = 20 * (table[:, :2] + rng.uniform(4, 6) * truth[:, None])
    table[:, 2:] += rng.uniform(3, 5) * groups(rng, 2, len(truth))[:, None]
    return table, truth, False, "scale="


def standard_units(rng):
    """The split is in four narrow features, beside two wide ones. Blamed: the scaling."""
    truth = groups(rng, 2, rng.integers(150, 500))
    table = rng.normal(size=(len(truth), 6))
    table[:, :4] += rng.uniform(3, 5) * truth[:, None]
    table[:, 4:] *= rng.uniform(20, 100)
    return table, truth, True, "scale="


def separated(rng):
    """Two to five groups, at least 7 sd apart in random directions. Nothing is to be blamed."""
    k = rng.integers(2, 6)
    truth = groups(rng, k, rng.integers(150, 600))
    centres = rng.normal(size=(k, rng.integers(6, 13)))
    nearest = min(np.linalg.norm(a - b) for at, a in enumerate(centres) for b in centres[:at])
    spreads = rng.uniform(0.7, 1.2, k)
    noise = rng.normal(size=(len(truth), centres.shape[1])) * spreads[truth, None]
    return centres[truth] * rng.uniform(7, 10) / nearest + noise, truth, True, None


DESIGNS = {
    one_feature: list(METHODS),
    one_block: ["kmeans", "ward"],
    raw_units: ["kmeans", "ward", "pam"],
    standard_units: ["kmeans", "ward", "pam"],
    separated: list(METHODS),
}


def trial(design, method, rng):
    """None if the study misses the groups. Otherwise the hits, and the chances."""
    table, truth, scaled, culprit = design(rng)
    steps = [StandardScaler()] * scaled + [METHODS[method](int(truth.max()) + 1)]
    result = jostle.run(jostle.Study(make_pipeline(*steps), resamples=30, starts=4), table)
    if adjusted_rand_score(truth, result["original"].reference) < FOUND:
        return None
    tried = result.sensitivity()
    lost = tried[~tried["survives"]]
    if culprit is None:
        return lost["cluster"].nunique(), tried["cluster"].nunique()
    if design is one_block:
        own = result.table("dependence").query("feature == 'x0'")
        return int(own["depends"].any()), 1
    return int(lost["choice"].str.startswith(culprit).any()), 1


def truths(tables, seed):
    for at, (design, methods) in enumerate(DESIGNS.items()):
        rng = np.random.default_rng([seed, at])
        trials = [trial(design, methods[each % len(methods)], rng) for each in range(tables)]
        hits, chances = np.sum([each for each in trials if each], axis=0)
        what = "clusters blamed" if design is separated else "tables found"
        print(f"{design.__name__:15} {hits} of {chances} {what}", flush=True)


def fidelity():
    """Whether an alternative's brief search ends where a whole study of that choice does."""
    tables = {
        "wine": load_wine().data,
        "breast cancer": load_breast_cancer().data[:, :10],
        "diabetes": load_diabetes(scaled=False).data[:, [0, *range(2, 10)]],
    }
    for method in ("kmeans", "gmm"):
        verdicts = []
        for table, k in product(tables.values(), (2, 4)):
            pipeline = make_pipeline(StandardScaler(), METHODS[method](k))
            result = jostle.run(jostle.Study(pipeline, resamples=40), table)
            tried = result.sensitivity().set_index("choice")
            own = result["original"].reference.values
            floor = np.minimum(0.75, result.summary()["band_low"].to_numpy())
            for at in range(0, table.shape[1], 2):
                whole = jostle.run(jostle.Study(pipeline, resamples=1), np.delete(table, at, 1))
                shared = pd.crosstab(own, whole["original"].reference.values).to_numpy()
                best = (shared / (shared.sum(0) + shared.sum(1)[:, None] - shared)).max(axis=1)
                verdicts += zip(tried["survives"][f"without x{at}"], best >= floor, strict=True)
        brief, whole = np.transpose(verdicts)
        print(
            f"{method}: of {len(brief)} verdicts, {(~brief & whole).sum()} blame a choice that the "
            f"whole study does not; {(brief & ~whole).sum()} of its {(~whole).sum()} are missed"
        )


def seconds(function):
    began = time.perf_counter()
    value = function()
    return time.perf_counter() - began, value


def cost():
    """The choices' time over the study's, both with every default and a store on disk."""
    rng = np.random.default_rng(0)
    large = rng.normal(size=(5_000, 12)) + 1.5 * rng.normal(size=(4, 12))[rng.integers(0, 4, 5_000)]
    tables = {
        "wine": (load_wine().data[:, :12], 3),
        "breast cancer": (load_breast_cancer().data[:, :12], 2),
        "5,000 made-up": (large, 4),
    }
    rows = {}
    for name, (table, k) in [("warming", tables["wine"]), *tables.items()]:
        for method in list(METHODS)[: 2 if table is large else None]:
            study = jostle.Study(make_pipeline(StandardScaler(), METHODS[method](k)))
            with tempfile.TemporaryDirectory() as folder:
                own, result = seconds(partial(jostle.run, study, table, store=f"{folder}/s"))
                more, tried = seconds(result.sensitivity)
            rows[name, method] = own, tried["choice"].nunique(), more / own
    table = pd.DataFrame(rows, index=["study (s)", "choices", "ratio"]).T
    print(table.iloc[len(METHODS) :].round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=60, help="Of each design.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cost", action="store_true", help="Time it instead.")
    parser.add_argument("--fidelity", action="store_true", help="Hold it against whole studies.")
    asked = parser.parse_args()
    warnings.simplefilter("ignore", jostle.JostleWarning)
    if asked.cost:
        cost()
    elif asked.fidelity:
        fidelity()
    else:
        truths(asked.tables, asked.seed)
