"""How good a sweep's answer is, beside the silhouette and BIC. docs/accuracy.md has the tables.

    python -m benchmarks.groups [--only labelled continua gaussians] [--sets FILE.npz] [--tables 30]

The file has NAME_X, NAME_y and NAME_method for each labelled set. Without it, they are left out.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.cluster import SpectralClustering
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import jostle
from benchmarks.continua import FAMILIES

TRIANGLE = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
# Centres, in standard deviations within a group, and shares.
GAUSSIANS = {
    "Three, 6 sd apart": (6 * TRIANGLE, None),
    "Two pairs, 6 and 18 sd apart": ([[0, 0], [0, 6], [18, 0], [18, 6]], None),
    "Four in a row, 6 sd apart": ([[6 * at, 0] for at in range(4)], None),
    "Three of 60%, 28% and 12%, 6 sd apart": (6 * TRIANGLE, [0.6, 0.28, 0.12]),
    "Two of 85% and 15%, 5 sd apart": ([[0, 0], [5, 0]], [0.85, 0.15]),
    "Two, 4 sd apart": ([[0, 0], [4, 0]], None),
    "Three, 3 sd apart": (3 * TRIANGLE, None),
}
CASES = (400, 90)


def swept(values, sizes, own=None):
    """A sweep of k-means, the mixture and any method that suits the set."""
    warnings.simplefilter("ignore")
    methods = {"kmeans": "kmeans", "gmm": "gmm"}
    sweep = {"method": methods, "k": sizes}
    if own in ("single", "average", "ward"):
        methods[own] = jostle.Hierarchical(2, own)
    elif own == "spectral":
        methods[own] = SpectralClustering(2, affinity="nearest_neighbors", n_init=2)
    elif own == "leiden":
        methods[own] = "leiden"
        sweep["resolution"] = [0.1, 0.3, 0.6, 1, 1.5, 2]
    study = jostle.Study(jostle.KMeans(sizes[0]), resamples=20, starts=2, search="off")
    with threadpool_limits(1):
        return jostle.run(study, values, sweep=sweep, posteriors=False, scheduler="sync")


def labels_of(result):
    return result.table("cases")["cluster"]


def setting(result, row):
    swept = {name: row[name] for name in ("method", "k", "resolution") if name in row}
    return result.at(**{name: value for name, value in swept.items() if not pd.isna(value)})


def choices(result):
    """The labels that jostle names, whether it shows structure, and those of the other rules."""
    table = result.table("sweep")
    found = result.recommended
    named = found or setting(result, table[table["recommended"]].iloc[0])
    by_silhouette = setting(result, table.loc[table["silhouette"].idxmax()])
    by_bic = setting(result, table.loc[table["bic"].idxmin()])
    return found is not None, *map(labels_of, (named, by_silhouette, by_bic))


def of_labelled(file, name):
    with np.load(file) as sets:
        values, truth, own = (sets[f"{name}_{part}"] for part in ("X", "y", "method"))
    k = len(np.unique(truth))
    result = swept(values, range(2, max(6, k + 2) + 1) if k <= 8 else range(k - 3, k + 4), str(own))
    shown, *chosen = choices(result)
    table = result.table("sweep")
    every = [labels_of(setting(result, row)) for _, row in table[table["message"] == ""].iterrows()]
    named, by_silhouette, by_bic, *each = (adjusted_rand_score(truth, c) for c in chosen + every)
    return {
        "groups": k,
        "named": chosen[0].nunique(),
        "jostle": named,
        "jostle, 0 without structure": named * shown,
        "silhouette": by_silhouette,
        "BIC": by_bic,
        "best setting": max(each),
    }


def labelled(pool, options):
    if options.sets is None:
        print("The labelled sets were left out; give --sets.")
        return
    with np.load(options.sets) as sets:
        names = [key.removesuffix("_X") for key in sets if key.endswith("_X")]
    table = pd.DataFrame(pool.map(partial(of_labelled, options.sets), names), names)
    print(table.round(2).to_string(), table.iloc[:, 2:].mean().round(3).to_string(), sep="\n")


def of_continuum(family, number):
    rng = np.random.default_rng([number, FAMILIES.index(family)])
    values = family(rng, rng.choice([150, 300, 600, 1200]), rng.choice([2, 4, 10]))
    values = scale(values) if number % 2 else values
    result = swept(values, range(1, 7))
    table = result.table("sweep")
    return result.recommended is not None, table["n_clusters"][table["bic"].idxmin()] > 1


def continua(pool, options):
    numbers = range(options.first, options.first + options.tables)
    print("| Family | jostle finds groups | BIC does |")
    shares = []
    for family in FAMILIES:
        shares.append(np.mean(list(pool.map(partial(of_continuum, family), numbers)), axis=0))
        print(f"| {family.__name__} | {shares[-1][0]:.0%} | {shares[-1][1]:.0%} |", flush=True)
    print("| All | {:.1%} | {:.1%} |".format(*np.mean(shares, axis=0)))


def of_gaussians(design, cases, number, features=4):
    centres, shares = GAUSSIANS[design]
    rng = np.random.default_rng([number, list(GAUSSIANS).index(design)])
    own = np.asarray(centres)[rng.choice(len(centres), cases, p=shares)]
    values = rng.normal(size=(cases, features)) + np.pad(own, ((0, 0), (0, features - 2)))
    shown, *chosen = choices(swept(values, range(1, 7)))
    named, *others = (labels.nunique() == len(centres) for labels in chosen)
    return named and shown, named, *others


def gaussians(pool, options):
    numbers = range(options.first, options.first + options.tables)
    print("| Population | Cases | Right, as groups | Right, at any grade | Silhouette | BIC |")
    for cases, design in product(CASES, GAUSSIANS):
        shares = np.mean(list(pool.map(partial(of_gaussians, design, cases), numbers)), axis=0)
        cells = " | ".join(f"{each:.0%}" for each in shares)
        print(f"| {design} | {cases} | {cells} |", flush=True)


def main():
    parts = {each.__name__: each for each in (labelled, continua, gaussians)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sets", metavar="FILE.npz")
    parser.add_argument("--tables", type=int, default=30, help="of each population")
    parser.add_argument("--first", type=int, default=1000, help="the first table's seed")
    options = parser.parse_args()
    with ProcessPoolExecutor(2) as pool:
        for name in options.only:
            parts[name](pool, options)


if __name__ == "__main__":
    main()
