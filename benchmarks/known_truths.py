"""Hold what jostle says against tables whose truth is known.

    python -m benchmarks.known_truths [--only null alarms]

Tables have 300 cases and 4 standardised features, and studies have K = 3 and 30 samples x 4 starts,
unless a row says otherwise. It takes under an hour on two cores.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.cluster import AgglomerativeClustering
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from benchmarks.search_truth import groups
from jostle.pipeline.api.preparing import prepare
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.sweeps.nulls import fitted_nulls
from jostle.pipeline.sweeps.table import cells as row_of

METHODS = {
    "mixture": jostle.GaussianMixture,
    "k-means": jostle.KMeans,
    "Ward": AgglomerativeClustering,
}
NULLS = 19


def study(model, seed, **more):
    pipeline = make_pipeline(StandardScaler(), model)
    return jostle.Study(pipeline, **{"resamples": 30, "starts": 4, "seed": seed} | more)


run = partial(jostle.run, scheduler="sync", posteriors=False)


def print_table(titles, rows):
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|", flush=True)
    for cells in rows:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


# The null


def correlated(rng):
    return rng.normal(size=(300, 4)) @ (np.eye(4) + rng.normal(size=(4, 4)) / 2)


def turned(rng, features):
    return rng.random((300, features)) @ np.linalg.qr(rng.normal(size=(features, features)))[0]


POPULATIONS = {
    "Gaussian": (correlated, 3),
    "t5": (lambda rng: correlated(rng) / np.sqrt(rng.chisquare(5, (300, 1)) / 5), 3),
    "Lognormal": (lambda rng: np.exp(0.6 * correlated(rng)), 3),
    "Uniform": (lambda rng: rng.random((300, 4)), 3),
    "Rotated uniform": (partial(turned, features=4), 3),
    "Rotated uniform square, K = 4": (partial(turned, features=2), 4),
    "Three groups 3 sd apart": (lambda rng: groups(rng, 3)[0], 3),
    "Three groups 4.5 sd apart": (lambda rng: groups(rng, 4.5)[0], 3),
}
_CHIEF = ("Gaussian", "t5", "Lognormal", "Uniform")


def beats_null(asked, values, result):
    """As `null=19` would answer, but it stops at the first null data set that does as well."""
    main = prepare(asked, values, posteriors=False, null=NULLS).into(result._store)
    observed = row_of(main)["recurrence"]
    scheduler = Scheduler(1, Progress(False), threads=False)
    for table in range(1, NULLS + 1):
        ([(_, null)],) = fitted_nulls(main, [main.design], [(0, table)], scheduler)
        if row_of(null)["recurrence"] >= observed:
            return False
    return True


def null_of(population, method, number):
    draw, k = POPULATIONS[population]
    values, asked = draw(np.random.default_rng([1, number])), study(METHODS[method](k), number)
    beats = beats_null(asked, values, run(asked, values))
    if number == 0:
        assert beats == (run(asked, values, null=NULLS).table("sweep")["p_value"].item() <= 0.05)
    return beats


def null(pool, tables):
    def row(population, method):
        number = tables if population in _CHIEF else tables * 2 // 5
        outcomes = list(pool.map(partial(null_of, population, method), range(number)))
        return population, method, number, f"{np.mean(outcomes):.0%}"

    titles = "Population", "Method", "Tables", "Beat the null"
    print_table(titles, (row(*each) for each in product(POPULATIONS, METHODS)))


# Alarms

SCHEMES = {"Bootstrap": jostle.Bootstrap(), "80% subsample": jostle.Subsample(0.8)}


def alarms_of(method, scheme, apart, number):
    """Whether each rule alarms on an enlargement, then on a merge and a split of stable groups."""
    rng = np.random.default_rng([3, number])
    values, member = groups(rng, apart, cases=450)
    asked = study(METHODS[method](3), number, resampling=SCHEMES[scheme])

    def released(table):
        return run(asked, pd.DataFrame(table, columns=list("abcd")).rename(index="c{}".format))

    old, centres = released(values[:300]), [values[member == each].mean(0) for each in range(3)]
    enlarged = jostle.compare(old, released(values))
    outcome = [bool(enlarged.alarms(0.1)), bool(enlarged.alarms())]
    if not old.summary()["verdict"].isin(["stable", "highly stable"]).all():
        return [*outcome, np.nan, np.nan]
    away = np.linalg.svd(centres - centres[0])[2][-1] * 2 * apart
    merged = values + np.outer(member == 1, centres[2] - centres[1])
    split = values + np.outer((member == 0) & (rng.random(450) < 0.5), away)
    return outcome + [bool(jostle.compare(old, released(x)).alarms()) for x in (merged, split)]


def alarms(pool, tables):
    def row(method, scheme, apart):
        one = partial(alarms_of, method, scheme, apart)
        outcomes = pd.DataFrame(list(pool.map(one, range(tables * 2 // 5))), dtype=float)
        shares = [f"{each:.0%}" if each == each else "-" for each in outcomes.mean()]
        return method, scheme, apart, len(outcomes), *shares[:2], outcomes[2].count(), *shares[2:]

    designs = [("Bootstrap", 2.5), ("Bootstrap", 3.5), ("80% subsample", 3.5)]
    titles = "Method", "Scheme", "Sd apart", "Tables", "Enlarged, `--max-drop 0.1`"
    titles += "Enlarged, beyond the wobble", "Tables with stable clusters", "Merge", "Split"
    print_table(titles, (row(method, *each) for method, each in product(METHODS, designs)))


def main():
    parts = {each.__name__: each for each in (null, alarms)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tables", type=int, default=100, help="in each row that has the most")
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        for name in options.only:
            parts[name](pool, options.tables)


if __name__ == "__main__":
    main()
