"""Simulate studies whose components are known, and report bias and the intervals' coverage.

python -m benchmarks.intervals
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np

from jostle.tasks.statistics.overlap import encode
from jostle.tasks.statistics.variance.all_pairs import PARTNERS, Ring, compare_fits, summarise_pairs
from jostle.tasks.statistics.variance.components import decompose

STARTS = 8
SIZES = np.array([16, 12, 8, 4])
REFERENCE = np.repeat(np.arange(4), SIZES)
# The chances that a case moves to a random cluster, and that two clusters merge.
MOVE, SAMPLE_MERGE, START_MERGE = 0.05, 0.2, 0.3


def gaussian(sampling, missing=0.0):
    def draw(rng, shape):
        scores = np.sqrt(sampling) * rng.normal(size=(shape[0], 1, shape[2])) + rng.normal(
            size=shape
        )
        return np.where(rng.random(shape) < missing, np.nan, scores)

    return draw, (sampling, 1.0)


def yes_or_no(a=4, b=1):
    """Each sample has its own chance, from a beta distribution."""
    spread = a * b / ((a + b) ** 2 * (a + b + 1))

    def draw(rng, shape):
        return 1.0 * (rng.random(shape) < rng.beta(a, b, (shape[0], 1, shape[2])))

    return draw, (spread, a * b / (a + b) ** 2 - spread)


def rare_jumps(in_samples, chance=0.02, size=10):
    """Gaussian scores, with a few samples or starts far out."""
    base, _ = gaussian(1.0)

    def draw(rng, shape):
        where = (shape[0], 1, shape[2]) if in_samples else shape
        return base(rng, shape) + size * (rng.random(where) < chance)

    wide = 1 + size**2 * chance * (1 - chance)
    return draw, (wide, 1.0) if in_samples else (1.0, wide)


SCORES = {
    "Gaussian, equal components": gaussian(1.0),
    "Gaussian, sampling 5% of algorithmic": gaussian(0.05),
    "Gaussian, 20% of runs missing": gaussian(1.0, missing=0.2),
    "Yes or no": yes_or_no(),
    "2% of starts far out": rare_jumps(in_samples=False),
    "2% of samples far out": rare_jumps(in_samples=True),
}


def label_cube(rng, samples):
    """Samples move cases and may merge clusters 0 and 1; starts do so too, with 2 and 3."""

    def jostled(labels, chance, pair):
        moved = np.where(
            rng.random(labels.shape) < MOVE, rng.integers(4, size=labels.shape), labels
        )
        merges = rng.random((*labels.shape[:-1], 1)) < chance
        return np.where(merges & (moved == pair[1]), pair[0], moved)

    by_sample = jostled(np.tile(REFERENCE, (samples, 1)), SAMPLE_MERGE, (0, 1))
    return jostled(np.repeat(by_sample[:, None], STARTS, axis=1), START_MERGE, (2, 3))


def true_pair_components():
    """Exactly, by listing the states that a pair of cases can be in."""

    def step(chance, pair):
        """(a, b, c, d): the chance that a pair in clusters (a, b) goes to (c, d)."""
        move = (1 - MOVE) * np.eye(4) + MOVE / 4
        merged = move @ np.eye(4)[np.where(np.arange(4) == pair[1], pair[0], np.arange(4))]
        both = [np.einsum("ac,bd->abcd", each, each) for each in (move, merged)]
        return (1 - chance) * both[0] + chance * both[1]

    state = step(SAMPLE_MERGE, (0, 1))
    joined = np.einsum("abcc->ab", step(START_MERGE, (2, 3)))
    first, second = (np.einsum("abcd,cd->ab", state, joined**power) for power in (1, 2))
    pairs = np.outer(SIZES, SIZES) - np.diag(SIZES)
    return np.average(second - first**2, weights=pairs), np.average(first - second, weights=pairs)


def all_pairs(rng, samples, exact):
    codes = encode(label_cube(rng, samples).reshape(-1, len(REFERENCE)).astype(np.int32))[0]
    ranking = np.tile(np.arange(STARTS), (samples, 1))
    ring = Ring.of(np.full(samples, STARTS), ranking, False, len(REFERENCE))
    ring = ring if exact else replace(ring, reach=PARTNERS // 2)
    by_sample = codes.reshape(samples, STARTS, -1)
    sums = compare_fits(
        ring, range(samples), by_sample.__getitem__, (REFERENCE + 1).astype(np.int32), 4
    )
    found = summarise_pairs(ring, sums, SIZES)
    return found["pair_variance"], found["pair_variance_interval"]


def row(title, samples, estimates, bounds, truth):
    """From (study, source) estimates and (study, source, bound) intervals."""
    relative = estimates / truth
    errors = relative.std(axis=0, ddof=1) / np.sqrt(len(relative))
    covered = ((bounds[..., 0] <= truth) & (truth <= bounds[..., 1])).mean(axis=0)
    cells = [
        f"{relative[:, i].mean():.3f} ± {errors[i]:.3f} | {relative[:, i].std():.2f} | "
        f"{covered[i]:.0%}"
        for i in range(2)
    ]
    print(f"| {title} | {samples} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--studies", type=int, default=4000, help="for scores; a tenth for all pairs"
    )
    studies, rng = parser.parse_args().studies, np.random.default_rng(0)
    print("| Scores | B | Sampling / truth | sd | Covered | Algorithmic / truth | sd | Covered |")
    print("|---" * 8 + "|")
    for (title, (draw, truth)), samples in product(SCORES.items(), (50, 100)):
        whole, bounds = decompose(draw(rng, (samples, STARTS, studies)))
        row(title, samples, whole.by_source(), bounds[:, :2], np.array(truth))
    for exact, samples in product((True, False), (50, 100)):
        found = [all_pairs(rng, samples, exact) for _ in range(studies // 10)]
        title = "All pairs, exact" if exact else f"All pairs, {PARTNERS} partners"
        row(
            title,
            samples,
            *map(np.array, zip(*found, strict=True)),
            np.array(true_pair_components()),
        )


if __name__ == "__main__":
    main()
