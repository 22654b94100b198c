"""How often the default command reaches the best optimum known, beside scikit-learn and mclust.

    python -m benchmarks.optima --data FOLDER

FOLDER holds crabs.csv, quakes.csv, penguins_raw.csv and apogee_dr19.parquet; a table that is not
there is left out, and so is mclust without Rscript. The best known is the highest that any run here
reaches, suspects included, or a recorded value if that is higher.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn import cluster, datasets, mixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import jostle
from benchmarks.data import groups

PENGUINS = ["Culmen Length (mm)", "Culmen Depth (mm)", "Flipper Length (mm)", "Body Mass (g)"]
RECORDED = {
    ("crabs", 4, "VVV"): 264.5,
    ("quakes", 5, "VVV"): -3551.6,
    ("APOGEE", 4, "VVV"): -15773.9,
    ("APOGEE", 6, "VVV"): -7440.3,
}
OTHERS = [
    ("crabs", 4, "EEE"),
    ("crabs", 4, "EEV"),
    ("quakes", 4, "VVV"),
    ("quakes", 7, "VVI"),
    ("quakes", 6, "VEV"),
    ("APOGEE", 5, "VVV"),
    ("penguins", 5, "EEE"),
    ("breast cancer", 4, "VVI"),
    ("digits, 10 components", 10, "VVV"),
    ("simulated", 8, "VVV"),
    ("digits, 10 components", 10, None),
    ("quakes", 12, None),
]
WORDS = {"VVV": "full", "VVI": "diag", "EEE": "tied"}
MCLUST = """suppressMessages(library(mclust)); a <- commandArgs(TRUE); set.seed(1)
fit <- Mclust(read.csv(a[1], header = FALSE), as.integer(a[2]), a[3], verbose = FALSE)
cat(if (is.null(fit)) NaN else format(fit$loglik, digits = 12))"""


def tables(folder):
    digits = datasets.load_digits().data
    centred = digits - digits.mean(axis=0)
    every = {
        "breast cancer": datasets.load_breast_cancer().data,
        "digits, 10 components": centred @ np.linalg.svd(centred, full_matrices=False)[2][:10].T,
        "simulated": groups(5_000, 6),
    }
    files = {"crabs": "crabs.csv", "quakes": "quakes.csv", "APOGEE": "apogee_dr19.parquet"}
    for name, file in (files | {"penguins": "penguins_raw.csv"}).items():
        if folder is None or not (folder / file).exists():
            print(f"{name} was left out: give the folder of {file} with --data.")
        elif name == "penguins":
            table = jostle.read_table(folder / file)
            values = np.column_stack([table.column(c).astype(float) for c in PENGUINS])
            every[name] = values[~np.isnan(values).any(axis=1)]
        else:
            every[name] = jostle.read_table(folder / file).values
    return every


def total(objective, values, family):
    """The log-likelihood; for k-means, that of equal spheres up to a constant."""
    return objective * len(values) if family else -values.size / 2 * np.log(-objective)


def ours(values, k, family, seed):
    """The search does not depend on the number of samples, so one serves."""
    model = jostle.GaussianMixture(k, covariance_type=family) if family else jostle.KMeans(k)
    study = jostle.Study(make_pipeline(StandardScaler(), model), resamples=1, starts=1, seed=seed)
    table = jostle.run(study, values).table("solutions")
    objectives = table.objective[0], table.objective[table.plain].item(), table.objective.max()
    return [total(each, values, family) for each in objectives]


def scikit_learn(values, k, family, seed):
    """The best of 20 starts, at jostle's tolerance."""
    X, options = scale(values), {"n_init": 20, "random_state": seed}
    if family is None:
        return total(-cluster.KMeans(k, **options).fit(X).inertia_, values, None)
    if family not in WORDS:
        return np.nan
    model = mixture.GaussianMixture(k, covariance_type=WORDS[family], tol=1e-6, max_iter=1000)
    return total(model.set_params(**options).fit(X).score(X), values, family)


def mclust(values, k, family):
    if family is None or shutil.which("Rscript") is None:
        return np.nan
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        np.savetxt(file.name, scale(values), delimiter=",")
        command = ["Rscript", "-e", MCLUST, file.name, str(k), family]
        return float(subprocess.run(command, capture_output=True, text=True).stdout or "nan")


def cost(values):
    """Seconds for the default study with the search and without, twice each."""
    times = {"auto": [], "off": []}
    for search in [*times] * 2:
        pipeline = make_pipeline(StandardScaler(), jostle.GaussianMixture(4))
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            str(jostle.run(jostle.Study(pipeline, search=search), values, store=folder))
            times[search].append(time.perf_counter() - began)
    on, off = (min(each) for each in times.values())
    print(
        f"\nAPOGEE, K = 4: {on:.1f} s with the search, {off:.1f} s without: {on / off:.2f} times."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    every = tables(options.data)
    print(
        "| Table | K | Model | Best known | Seeds within 2 | Worst | Plain starts | "
        "scikit-learn | mclust |"
    )
    print("|---" * 9 + "|")
    for name, k, family in (each for each in [*RECORDED, *OTHERS] if each[0] in every):
        values = every[name]
        adopted, plain, highest = np.transpose(
            [ours(values, k, family, s) for s in range(options.seeds)]
        )
        peers = [scikit_learn(values, k, family, 0), mclust(values, k, family)]
        best = np.nanmax([*highest, *peers, RECORDED.get((name, k, family), -np.inf)])
        short = [best - each for each in (adopted.min(), np.median(plain), *peers)]
        cells = [name, k, family or "k-means", f"{best:,.1f}", (adopted > best - 2).sum()]
        cells += ["" if np.isnan(each) else f"{each:,.0f}" for each in short]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    if "APOGEE" in every:
        cost(every["APOGEE"])


if __name__ == "__main__":
    main()
