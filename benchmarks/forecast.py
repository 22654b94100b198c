"""Hold the forecast against independent studies. docs/accuracy.md has the tables.

    python -m benchmarks.forecast [--real FILE ...] [--designs 26] [--first 2000] [--save FILE]

A design is a population, a number of cases, a method and a K. Half of the populations are real:
those of the files, or else the ones that the forecast was fitted on. Each is cut into 12 studies.
A cluster's truth is its mean best Jaccard index in the others, and a case's is the share of them
that put it in the matching cluster.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import HDBSCAN, AgglomerativeClustering
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import jostle
from benchmarks import populations
from benchmarks.search_truth import best_jaccard

METHODS = {
    "gmm": lambda rng, k: jostle.GaussianMixture(k),
    "kmeans": lambda rng, k: jostle.KMeans(k),
    "ward": lambda rng, k: AgglomerativeClustering(k),
    "pam": lambda rng, k: jostle.KMedoids(k),
    "hierarchical": lambda rng, k: jostle.Hierarchical(k, rng.choice(["average", "complete"])),
    "lca": lambda rng, k: jostle.LatentClass(min(k, 4)),
    "hdbscan": lambda rng, k: HDBSCAN(rng.choice([5, 10, 20]), copy=True),
    "leiden": lambda rng, k: jostle.Leiden(resolution=rng.choice([0.1, 0.3, 1])),
}
# These take k-means, the mixture and Ward by turns.
VARIANTS = ("whole subjects", "merged")
WITHOUT_REPEATS = ("hdbscan", "leiden")
VISITS = 4
STUDIES = 12
HOLDING = ("stable", "highly stable")


def studies_of(rng, population, kind):
    cases = rng.choice([100, 200, 300, 300, 500])
    values = population(rng, cases * STUDIES)
    values = values[: len(values) // STUDIES * STUDIES]
    if kind == "lca" and rng.random() < 0.7:  # Answers with three levels.
        values = sum(values > cut for cut in np.quantile(values, [0.35, 0.7], axis=0)) * 1.0
    parts = np.split(values, STUDIES)
    if kind == "whole subjects":
        parts = [each[: len(each) // 2].repeat(VISITS, axis=0) for each in parts]
        parts = [each + 0.3 * values.std(axis=0) * rng.normal(size=each.shape) for each in parts]
    return parts


def scheme_of(kind, fraction, cases):
    """Without a fraction it is the method's default."""
    groups = np.arange(cases) // VISITS if kind == "whole subjects" else False
    if fraction is None and kind not in WITHOUT_REPEATS:
        return jostle.Bootstrap(groups=groups)
    return jostle.Subsample(fraction or 0.8, groups=groups)


def matches(reference, labels):
    """The label that stands for each of the reference's clusters, one to one; -2 for none."""
    shared = np.zeros((reference.max() + 2, max(labels.max(), 0) + 2))
    np.add.at(shared, (reference + 1, labels + 1), 1)
    clusters, theirs = linear_sum_assignment(shared[1:, 1:], maximize=True)
    found = np.full(reference.max() + 2, -2)
    found[clusters] = theirs
    return found


def labels_given(result, reference, own, others):
    """The reference's labels for other cases: by its model, or else by the nearest of its own."""
    model = result.model
    if not hasattr(model, "predict"):
        nearest = make_pipeline(StandardScaler(), KNeighborsClassifier(1))
        return nearest.fit(own, reference).predict(others)
    fitted = model.predict(own)
    names = np.full(fitted.max() + 20, -1)
    names[fitted] = reference
    return names[model.predict(others)]


def result_of(kind, study, values):
    result = jostle.run(study, values, posteriors=False, scheduler="sync")
    if kind == "merged" and 1 < len(result.table("groups")) < len(result.summary()):
        return result.merged(), result
    return result, result


def tables_of(design):
    """Rows for the clusters and for the cases of the studies that are resampled."""
    kind, number, name, population = design
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    rng = np.random.default_rng([number, [*METHODS, *VARIANTS].index(kind)])
    parts = studies_of(rng, population, kind)
    method = kind if kind in METHODS else list(METHODS)[number % 3]
    model = METHODS[method](rng, int(rng.integers(2, 7) + 2 * (kind == "merged")))
    model = model if kind == "lca" else make_pipeline(StandardScaler(), model)
    fractions = [None, None, None, rng.choice([0.5, 0.65, 0.8, 0.9])]
    labels, given, results = {}, {}, {}
    for at, part in enumerate(parts):
        is_resampled = at < len(fractions)
        resampling = scheme_of(kind, fractions[at] if is_resampled else None, len(part))
        samples = 40 if is_resampled else 1
        starts = 8 if is_resampled and kind != "leiden" else 2
        study = jostle.Study(
            model, resampling=resampling, resamples=samples, starts=starts, seed=at
        )
        try:
            result, fitted = result_of(kind, study, part)
            own = result.table("cases")["cluster"].to_numpy()
            given[at] = labels_given(fitted, own, part, np.vstack(parts)).reshape(STUDIES, -1)
        except (jostle.InputError, jostle.FitError):
            continue
        labels[at] = own
        if is_resampled and own.max() > 0 and (kind != "merged" or result is not fitted):
            results[at] = result

    def of_cases(at, table, part):
        others = (other for other in labels if other not in (at, part))
        hits = [
            matches(labels[at], given[other][at])[table["cluster"].clip(-1, labels[at].max())]
            == given[other][part]
            for other in others
        ]
        return table[["own_support", "forecast", "sureness"]].assign(truth=np.mean(hits, axis=0))

    clusters, cases = [], []
    for at, result in results.items() if len(labels) > STUDIES / 2 else ():
        about = {"kind": kind, "design": number, "population": name, "fraction": fractions[at] or 0}
        table = result.summary()
        others = [other for other in labels if other != at]
        truth = [
            np.mean([best_jaccard(given[at][other] == each, labels[other]) for other in others])
            for each in table.index
        ]
        missed = result.table("overall")["missed"].item()
        clusters.append(table.assign(truth=truth, missed=missed, **about))
        cases.append(of_cases(at, result.table("cases"), at).assign(new=False, **about))
        if at == 0:
            assigned = of_cases(at, result.assign(parts[-1]), STUDIES - 1)
            cases.append(assigned.assign(new=True, **about))
    return clusters, cases


def measure(files, designs, first):
    real = list(populations.real(files).items())
    made_up = [(each.__name__, each) for each in (populations.groups, populations.continuum)]
    jobs = []
    for number, (at, kind) in product(
        range(first, first + designs), enumerate([*METHODS, *VARIANTS])
    ):
        choices = real if number % 2 else made_up[: 1 if kind == "merged" else 2]
        jobs.append((kind, number, *choices[(number // 2 + 5 * at) % len(choices)]))
    with ProcessPoolExecutor(2) as pool:
        found = list(pool.map(tables_of, jobs))
    tables = (pd.concat([table for each in found for table in each[at]]) for at in (0, 1))
    return [
        each.dropna(subset="forecast").assign(real=lambda t: ~t["population"].isin(dict(made_up)))
        for each in tables
    ]


def scores(rows):
    error = rows["forecast"] - rows["truth"]
    real = rows[rows["real"]]
    called = real[real["verdict"].isin(HOLDING)]
    high = rows[rows["truth"] > 0.85]
    return {
        "clusters": len(rows),
        "bias": f"{error.mean():+.3f}",
        "RMSE": f"{np.sqrt((error**2).mean()):.3f}",
        "wrong": f"{(called['truth'] < 0.75).mean():.0%} of {len(called)}",
        "missed": f"{1 - high['verdict'].isin(HOLDING).mean():.0%} of {len(high)}",
        "bound holds": f"{(rows['truth'] >= rows['forecast_low']).mean():.0%}",
    }


def show(title, groups):
    table = pd.DataFrame({name: scores(rows) for name, rows in groups}).T
    print(f"\n{title}\n{table.to_string()}")


def report(clusters, cases):
    usual = clusters[clusters["fraction"] == 0]
    # Recurrence, under clusterboot's mark.
    words = np.where(usual["recurrence"] >= 0.75, "stable", "")
    recurrence = usual.assign(forecast=usual["recurrence"], verdict=words)
    show("Default schemes", [*usual.groupby("kind"), ("all", usual), ("recurrence", recurrence)])
    show("By population", usual.groupby("population"))
    show("Subsamples", clusters[clusters["fraction"] > 0].groupby("fraction"))
    reached = usual.assign(reached=usual["truth"] >= 0.75)
    print(reached.groupby("verdict")["reached"].agg(["size", "mean"]).round(2))
    figures = ["own_support", "forecast", "truth"]
    for by in (["new", "sureness"], ["new"], ["kind"]):
        print(cases.groupby(by)[figures].mean().round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--real", nargs="+", default=[], help="Parquet, or npz with several tables")
    parser.add_argument("--designs", type=int, default=26, help="for each method")
    parser.add_argument("--first", type=int, default=2000, help="the first design's seed")
    parser.add_argument("--save", help="a CSV file for every cluster's row, to fit a curve to")
    options = parser.parse_args()
    clusters, cases = measure(options.real, options.designs, options.first)
    if options.save:
        clusters.to_csv(options.save)
    report(clusters, cases)
