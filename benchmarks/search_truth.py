"""Hold adopted recurrence, and the cause that jostle names, against new tables of known truth.

    python -m benchmarks.search_truth

Each table of a population is studied with the search and without. A cluster's true recurrence is
its best Jaccard index in each other table's own reference, which had its own full search. It takes
about ten minutes on two cores.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle


def groups(rng, apart, cases=300, features=4):
    """Three Gaussians, each `apart` deviations from the others, turned at random but alike."""
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(features, features)))[0]
    member = rng.choice(3, cases, p=[0.4, 0.33, 0.27])
    return (
        np.eye(3, features)[member] * apart / 2**0.5 + rng.normal(size=(cases, features))
    ) @ turn, member


def stretched(rng):
    return rng.normal(size=(300, 4)) @ np.triu(np.ones((4, 4))), np.zeros(300, dtype=int)


def hidden(rng, apart=7.0):
    """Three groups side by side, along a size that dwarfs them and that every feature shares."""
    values, member = groups(rng, apart)
    return values + 15 * rng.normal(size=(len(values), 1)), member


def touching(rng):
    """Two groups that touch. Two clusters have one optimum, and only its border moves."""
    member = rng.integers(2, size=300)
    return 1.5 * member[:, None] + rng.normal(size=(300, 3)), member


MIXTURE, KMEANS = jostle.GaussianMixture(3), jostle.KMeans(3)
DESIGNS = {
    "Separated, mixture": (partial(groups, apart=5), MIXTURE),
    "Separated, k-means": (partial(groups, apart=5), KMEANS),
    "Overlapping, mixture": (partial(groups, apart=3), MIXTURE),
    "Overlapping, k-means": (partial(groups, apart=3), KMEANS),
    "Few cases a parameter, mixture": (partial(groups, apart=5, cases=180, features=13), MIXTURE),
    "Barely ahead of other optima, mixture": (partial(hidden, apart=4.5), MIXTURE),
    "No clusters, mixture": (stretched, MIXTURE),
    "No clusters, k-means": (stretched, KMEANS),
    "Planted: the optimiser, mixture": (hidden, MIXTURE),
    "Planted: the data, k-means": (touching, jostle.KMeans(2)),
    "Planted: both, mixture": (hidden, jostle.GaussianMixture(4)),
}


def studied(title, number, tables, resamples):
    draw, model = DESIGNS[title]
    every = [draw(np.random.default_rng([7, each])) for each in range(tables)]
    values, member = every[number]
    pool, outcome = {"pool": np.vstack([each[0] for each in every])}, {}
    for search in ("adopt", "off"):
        pipeline = make_pipeline(StandardScaler(), model)
        study = jostle.Study(pipeline, resamples=resamples, seed=number, search=search)
        result = jostle.run(study, values, scheduler="sync", posteriors=False)
        once = replace(study, resamples=1, starts=1)
        labelled = jostle.run(once, values, evaluate=pool, scheduler="sync", posteriors=False)
        outcome[search] = {
            "recurrence": result.summary()["recurrence"].to_numpy(),
            "labels": labelled["pool"].reference.values.reshape(tables, -1),
            "ari": adjusted_rand_score(member, result["original"].reference),
            "cause": result.table("overall")["cause"].item(),
        }
    return outcome


def best_jaccard(inside, labels):
    others = (labels == k for k in set(labels) - {-1})
    return max(((inside & each).sum() / (inside | each).sum() for each in others), default=0)


def bias(outcomes):
    """The truth, and the mean and standard error over tables of the estimate less the truth."""
    truths, errors = [], []
    for i, own in enumerate(outcomes):
        others = [
            (own["labels"][j], each["labels"][j]) for j, each in enumerate(outcomes) if j != i
        ]
        clusters = range(len(own["recurrence"]))
        truths.append(np.mean([best_jaccard(a == c, b) for a, b in others for c in clusters]))
        errors.append(own["recurrence"].mean() - truths[-1])
    return np.mean(truths), np.mean(errors), np.std(errors, ddof=1) / len(errors) ** 0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20)
    parser.add_argument("--resamples", type=int, default=50)
    parser.add_argument("--design", default="", help="only those whose title has this text")
    options = parser.parse_args()
    print("| Population | True recurrence | Bias | Bias, search off | ARI | Its gain | Cause |")
    print("|---" * 7 + "|")
    with ProcessPoolExecutor() as pool:
        for title in (each for each in DESIGNS if options.design in each):
            one = partial(studied, title, tables=options.tables, resamples=options.resamples)
            outcomes = list(pool.map(one, range(options.tables)))
            adopted, plain = ([each[mode] for each in outcomes] for mode in ("adopt", "off"))
            (truth, error, se), (_, off, off_se) = bias(adopted), bias(plain)
            gains = [
                first["ari"] - second["ari"] for first, second in zip(adopted, plain, strict=True)
            ]
            aris = [
                f"{np.mean([each['ari'] for each in adopted]):.2f}",
                f"{np.mean(gains):+.3f} ± {np.std(gains, ddof=1) / len(gains) ** 0.5:.3f}",
            ]
            causes = Counter(each["cause"] for each in adopted).most_common()
            cells = [
                f"{truth:.2f}",
                f"{error:+.3f} ± {se:.3f}",
                f"{off:+.3f} ± {off_se:.3f}",
                *aris,
            ]
            named = ", ".join(f"{cause} {times}" for cause, times in causes)
            print(f"| {title} | {' | '.join(cells)} | {named} |", flush=True)


if __name__ == "__main__":
    main()
