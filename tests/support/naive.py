"""Every statistic, straight from its definition: sets, loops and all pairs. No jostle here."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations, permutations
from math import log

import numpy as np
from scipy import optimize, stats
from sklearn.metrics import adjusted_rand_score, mutual_info_score


@dataclass
class Cube:
    labels: np.ndarray
    reference: np.ndarray
    draws: np.ndarray
    objective: np.ndarray | None
    failed: np.ndarray
    degenerate: np.ndarray | None = None

    @property
    def arguments(self):
        return self.labels, self.reference, self.draws, self.objective, self.failed

    @property
    def clusters(self):
        return list(groups(self.reference).values())

    def ranked(self, b):
        def key(r):
            degenerate = self.degenerate is not None and self.degenerate[b, r]
            return (
                self.failed[b, r],
                degenerate,
                0 if self.failed[b, r] else -self.objective[b, r],
                r,
            )

        return sorted(range(self.labels.shape[1]), key=key)

    @property
    def headline(self):
        if self.objective is None:
            return list(np.ndindex(self.failed.shape))
        return [(b, self.ranked(b)[0]) for b in range(len(self.labels))]

    @property
    def successful(self):
        return [fit for fit in self.headline if not self.failed[fit]]

    def drawn(self, b):
        return set(np.flatnonzero(self.draws[b]))

    def each_fit(self, function):
        """(sample, start, ...) of function(labels), NaN for failed fits."""
        rows = np.array([[function(fit) for fit in sample] for sample in self.labels], dtype=float)
        rows[self.failed] = np.nan
        return rows


def random_cube(seed, samples=6, starts=4, objective=True, failures=True):
    """Sixteen cases with noise, a two-case cluster, splits, merges and failed fits."""
    rng = np.random.default_rng(seed)
    reference = rng.permutation([0] * 7 + [1] * 5 + [2] * 2 + [-1] * 2)
    labels = np.empty((samples, starts, len(reference)), dtype=int)
    for b in range(samples):
        base = np.where(rng.random(16) < 0.15, rng.integers(-1, 4, 16), reference)
        for r in range(starts):
            fit = np.where(rng.random(16) < 0.12, rng.integers(-1, 4, 16), base)
            if rng.random() < 0.2:
                fit[fit == 1] = 0
            elif rng.random() < 0.2:
                fit[np.flatnonzero(fit == 0)[::2]] = 4
            labels[b, r] = np.append(rng.permutation(9), -1)[fit]
    draws = rng.multinomial(16, np.full(16, 1 / 16), size=samples)
    failed = rng.random((samples, starts)) < 0.2 * failures
    if failures:
        labels[0, 0], failed[0] = -1, False
        failed[1] = True
        draws[2, reference == 2] = 0
    scores = rng.integers(0, 6, (samples, starts)).astype(float) if objective else None
    return Cube(labels, reference, draws, scores, failed)


def groups(labels, among=None):
    found = {}
    for case, label in enumerate(labels):
        if label >= 0 and (among is None or case in among):
            found.setdefault(int(label), set()).add(case)
    return dict(sorted(found.items()))


def merged_reference(reference, merges):
    """Labels from 0 by falling size, and then by the first label that each holds."""
    members = groups(reference)
    named = [label for merge in merges for label in merge]
    parts = [sorted(merge) for merge in merges] + [[c] for c in members if c not in named]
    parts.sort(key=lambda part: (-sum(len(members[c]) for c in part), part))
    number = {label: at for at, part in enumerate(parts) for label in part}
    return np.array([number.get(label, -1) for label in reference])


def joined(labels, merged, drawn, others=None):
    """A fit's labels, or those that it gave `others`, by the merged cluster with most of each."""
    count = max(merged) + 1
    number = {}
    for label, members in groups(labels).items():
        votes = Counter(merged[case] for case in members & drawn or members)
        best = max(range(count), key=lambda group: (votes[group], -group))
        if votes[best] >= votes[-1]:
            number[label] = best
    given = labels if others is None else others
    return np.array([c if c < 0 else number.get(c, count + c) for c in given])


def jaccard(a, b):
    return len(a & b) / len(a | b)


def mean(values):
    known = [value for value in values if not np.isnan(value)]
    return sum(known) / len(known) if known else np.nan


def best_jaccard(cube):
    out = np.full((*cube.failed.shape, len(cube.clusters)), np.nan)
    for b, r in np.ndindex(cube.failed.shape):
        drawn = cube.drawn(b)
        found = [] if cube.failed[b, r] else groups(cube.labels[b, r], drawn).values()
        for g, members in enumerate(cube.clusters):
            if members & drawn:
                out[b, r, g] = max((jaccard(members & drawn, c) for c in found), default=0)
    return out


def best_matchings(clusters, labels):
    """Every one-to-one matching with the most overlap, then the most Jaccard, as sets or None."""
    found = list(groups(labels).values())
    options = set(permutations([*range(len(found)), *[None] * len(clusters)], len(clusters)))
    merits = {}
    for option in options:
        picked = [
            None if k is None or not g & found[k] else k
            for g, k in zip(clusters, option, strict=True)
        ]
        met = [(g, found[k]) for g, k in zip(clusters, picked, strict=True) if k is not None]
        merits[tuple(picked)] = (
            sum(len(g & c) for g, c in met),
            round(sum(jaccard(g, c) for g, c in met), 10),
        )
    top = max(merits.values())
    return [
        [None if k is None else found[k] for k in picked]
        for picked, merit in merits.items()
        if merit == top
    ]


def together(labels):
    labels = np.asarray(labels)
    return (labels[:, None] == labels) & (labels >= 0)


def distance(first, second):
    a, b = together(first), together(second)
    return mean(float(a[i, j] != b[i, j]) for i, j in combinations(range(len(first)), 2))


def singletons(labels):
    return [label if label >= 0 else -1 - case for case, label in enumerate(labels)]


def scores(reference, labels):
    clusters = list(groups(reference).values())
    matched = best_matchings(clusters, labels)[0]
    agreeing = sum(len(g & c) for g, c in zip(clusters, matched, strict=True) if c)
    agreeing += ((reference < 0) & (labels < 0)).sum()
    a, b = singletons(reference), singletons(labels)
    entropy = sum(-n / len(a) * log(n / len(a)) for side in (a, b) for n in Counter(side).values())
    return {
        "pair_disagreement": distance(reference, labels),
        "matched_agreement": agreeing / len(a),
        "ari": adjusted_rand_score(a, b),
        "variation_of_information": entropy - 2 * mutual_info_score(a, b),
        "noise_fraction": np.mean(labels < 0),
        "n_clusters": len(groups(labels)),
    }


def fate(members, clusters, labels):
    found = list(groups(labels).values())
    best = max((jaccard(members, c) for c in found), default=0)
    if best > 0.75:
        return "kept"
    for c in found:
        if len(c & members) >= 0.75 * len(members) and any(
            other != members and len(c & other) > len(other) / 2 for other in clusters
        ):
            return "merged"
    inside = [c & members for c in found if len(c & members) > len(c) / 2]
    if len(inside) >= 2 and sum(map(len, inside)) >= 0.75 * len(members):
        return "split"
    return "dissolved" if best <= 0.5 else "shifted"


def support(cube):
    """(case, cluster + 1), with unresolved last."""
    out = np.full((len(cube.reference), len(cube.clusters) + 1), np.nan)
    noise = set(np.flatnonzero(cube.reference < 0))
    for case in range(len(out)):
        rows = []
        for b, r in cube.headline:
            if case not in cube.drawn(b):
                continue
            if cube.failed[b, r] or cube.labels[b, r, case] < 0:
                rows.append([0] * len(cube.clusters) + [1])
            else:
                company = groups(cube.labels[b, r], cube.drawn(b))[cube.labels[b, r, case]]
                rows.append([len(company & g) / len(company) for g in (*cube.clusters, noise)])
        if rows:
            out[case] = np.mean(rows, axis=0)
    return out


def pair_counts(cube):
    """(case, case) twice: headline fits that put the two together, and that count them."""
    joined, counted = np.zeros((2, len(cube.reference), len(cube.reference)))
    for b, r in cube.successful:
        seen = (cube.draws[b] > 0) & (cube.labels[b, r] >= 0)
        counted += np.outer(seen, seen)
        joined += np.outer(seen, seen) & together(cube.labels[b, r])
    return joined, counted


def anova(table):
    """(sampling, algorithmic, total) of one (sample, start) table."""
    rows = [row[~np.isnan(row)] for row in table if not np.isnan(row).all()]
    fits, samples = sum(map(len, rows)), len(rows)
    if not fits:
        return np.nan, np.nan, np.nan
    grand = np.concatenate(rows).mean()
    within = sum(((row - row.mean()) ** 2).sum() for row in rows)
    ms_a = within / (fits - samples) if fits > samples else np.nan
    if samples < 2:
        return np.nan, ms_a, np.nan
    ms_s = sum(len(row) * (row.mean() - grand) ** 2 for row in rows) / (samples - 1)
    n0 = (fits - sum(len(row) ** 2 for row in rows) / fits) / (samples - 1)
    return (ms_s - ms_a) / n0, ms_a, ms_s if fits == samples else (ms_s - ms_a) / n0 + ms_a


def anova_each(values):
    """(sample, start, ...) -> (..., 3)."""
    flat = values.reshape(*values.shape[:2], -1)
    return np.reshape([anova(flat[..., i]) for i in range(flat.shape[2])], (*values.shape[2:], 3))


def jackknife(estimate, values, most=np.inf):
    """(3, bound) for an estimate of (sampling, algorithmic, total) from (sample, start, ...)."""
    values = values[[not np.isnan(sample).all() for sample in values]]
    whole = np.array(estimate(values))
    without = np.array([estimate(np.delete(values, b, axis=0)) for b in range(len(values))])
    whole[1], without[:, 1] = np.log(whole[1]), np.log(without[:, 1])
    margin = stats.t.ppf(0.975, len(values) - 1) * np.sqrt((len(values) - 1) * without.var(axis=0))
    bounds = np.column_stack([whole - margin, whole + margin])
    bounds[1] = np.exp(bounds[1])
    for source in (0, 2):
        bounds[source] = hall(whole[source], without[:, source])
    bounds = bounds.clip(0, most)
    return np.where(bounds[:, 1:] > bounds[:, :1], bounds, np.nan)


def hall(estimate, without):
    """Solves Hall's (1992) equation for t, with the pseudo-values as the sample."""
    n = len(without)
    pseudo = n * estimate - (n - 1) * without
    sd = pseudo.std(ddof=1)
    skew = ((pseudo - pseudo.mean()) ** 3).mean() / sd**3 / n**0.5

    def missed(t, quantile):
        return t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6 - quantile

    quantiles = stats.t.ppf([0.975, 0.025], n - 1)
    roots = [optimize.brentq(missed, -1e4, 1e4, args=q, xtol=1e-14) for q in quantiles]
    return estimate - np.array(roots) * sd / n**0.5


def best_of(cube, m):
    """(total, algorithmic), by listing every set of m starts."""
    starts = range(cube.labels.shape[1])

    def winner(b, chosen):
        best = next(r for r in cube.ranked(b) if r in chosen)
        return None if cube.failed[b, best] else best

    def between(b, r, c, s):
        return np.nan if r is None or s is None else distance(cube.labels[b, r], cube.labels[c, s])

    sets = list(combinations(starts, m))
    samples = range(len(cube.labels))
    total = mean(
        mean(between(b, winner(b, x), c, winner(c, y)) for x in sets for y in sets)
        for b, c in combinations(samples, 2)
    )
    algorithmic = mean(
        mean(
            between(b, winner(b, x), b, winner(b, y)) for x in sets for y in sets if not {*x} & {*y}
        )
        for b in samples
    )
    return total / 2, algorithmic / 2
