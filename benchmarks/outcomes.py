"""How often the intervals of `outcome` cover, and how often the likelihood-ratio test errs.

python -m benchmarks.outcomes [--tables N] [--seed S] [--lrt]
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy.special import expit

import jostle

TRUTH = {"mean difference": 0.6, "odds ratio": np.exp(1.0), "hazard ratio": np.exp(0.7)}
LEAST_ENTROPY = 0.75
"""For latent classes, whose correction is promised from here on."""


def gaussian(rng, classes):
    apart = rng.uniform(2.1, 3.6) / np.sqrt(3)
    return rng.normal(size=(len(classes), 3)) + apart * classes[:, None], jostle.GaussianMixture(2)


def skewed(rng, classes):
    """Each class is lognormal, with a skewness of 1.3 to 2.9."""
    tails = rng.lognormal(0, rng.uniform(0.4, 0.7), (len(classes), 3))
    apart = rng.uniform(2.1, 3.6) / np.sqrt(3)
    return tails / tails.std() + apart * classes[:, None], jostle.GaussianMixture(2)


def latent(rng, classes):
    agree = rng.uniform(0.72, 0.82) + rng.uniform(-0.04, 0.04, 7)
    chances = np.where(classes[:, None] == 1, agree, 1 - agree)
    return 1.0 * (rng.random(chances.shape) < chances), jostle.LatentClass(2)


def outcomes(rng, classes):
    """Age goes with the class, and bears on the number."""
    cases = len(classes)
    age = rng.normal(size=cases) + 0.5 * classes
    end = rng.exponential(np.exp(-0.7 * classes))
    lost = rng.exponential(2.0, cases)
    columns = {
        "age": age,
        "plain": 0.6 * classes + rng.normal(size=cases),
        "number": 0.6 * classes + 0.5 * age + rng.normal(size=cases),
        "yes": 1 * (rng.random(cases) < expit(classes - 0.7)),
        "time": np.minimum(end, lost),
        "event": 1 * (end < lost),
    }
    return pd.DataFrame(columns)


def trial(job):
    design, seed = job
    rng = np.random.default_rng(seed)
    classes = 1 * (rng.random(rng.choice([300, 1_000])) < 0.4)
    table, model = design(rng, classes)
    study = jostle.Study(model, resamples=60, starts=2, reference_starts=5, search="off")
    result = jostle.run(study, table, scheduler="sync")
    labels = result["original"].reference.values
    against = int((labels == classes).mean() < 0.5)
    given = {"table": outcomes(rng, classes), "against": against}
    rows = {
        "mean difference": result.outcome("plain", **given),
        "the same, adjusted": result.outcome("number", adjust=["age"], **given),
        "odds ratio": result.outcome("yes", **given),
        "hazard ratio": result.outcome(time="time", event="event", **given),
    }
    found = pd.concat(rows).droplevel(1)
    truth = found["measure"].map(TRUTH)
    return pd.DataFrame(
        {
            "design": design.__name__,
            "model": found.index,
            "entropy": result.table("models")["entropy"].item(),
            "claimed": found["low"].notna(),
            "corrected": truth.between(found["low"], found["high"]).where(found["low"].notna()),
            "assigned": truth.between(found["assigned_low"], found["assigned_high"]),
        }
    )


def coverage(pool, tables, seed):
    for at, design in enumerate((gaussian, latent, skewed)):
        jobs = [(design, [seed, at, each]) for each in range(tables)]
        found = pd.concat(pool.map(trial, jobs), ignore_index=True)
        found = found[(found["design"] != "latent") | (found["entropy"] >= LEAST_ENTROPY)]
        shares = found.astype({"corrected": float}).groupby("model", sort=False)
        low, high = found["entropy"].quantile([0.05, 0.95])
        print(f"\n{design.__name__}: {len(found) // 4} tables, entropy {low:.2f} to {high:.2f}")
        print(shares[["claimed", "corrected", "assigned"]].mean().round(3), flush=True)


def ratio_trial(job):
    """The p-value of one class more than the table has."""
    design, k, seed = job
    rng = np.random.default_rng(seed)
    table, model = design(rng, rng.integers(0, k, 200))
    model.set_params(n_components=k + 1)
    # With one seed, every trial would simulate from the same random numbers.
    own_seed = int(rng.integers(2**31))
    study = jostle.Study(model, resamples=1, starts=1, reference_starts=4, seed=own_seed)
    return jostle.run(study, table, lrt=19, scheduler="sync").table("models")["lrt_p"].iloc[-1]


def errors(pool, tables, seed):
    for at, (design, k) in enumerate([(gaussian, 1), (gaussian, 2), (latent, 1), (latent, 2)]):
        jobs = [(design, k, [seed, at, each]) for each in range(tables)]
        wrong = sum(p <= 0.05 for p in pool.map(ratio_trial, jobs))
        print(f"{design.__name__}, {k + 1} against a true {k}: {wrong} of {tables}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="Of each design.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lrt", action="store_true", help="The likelihood-ratio test instead.")
    asked = parser.parse_args()
    with ProcessPoolExecutor(initializer=warnings.simplefilter, initargs=["ignore"]) as workers:
        (errors if asked.lrt else coverage)(workers, asked.tables, asked.seed)
