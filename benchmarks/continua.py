"""Populations without groups. Each takes a generator and numbers of cases and features."""

import numpy as np
from scipy.stats import norm, special_ortho_group
from sklearn.decomposition import PCA


def embedded(rng, shape, features, noise):
    """A shape of a few dimensions, turned at random in a noisy space."""
    padded = np.pad(shape, ((0, 0), (0, features - shape.shape[1])))
    turn = special_ortho_group.rvs(features, random_state=rng)
    return (padded + rng.normal(0, noise, padded.shape)) @ turn


def evenly_along(rng, curve, cases):
    lengths = np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum()
    return curve[np.searchsorted(lengths, rng.uniform(0, lengths[-1], cases))]


def one_factor(rng, cases, features, loading):
    noise = np.sqrt(1 - loading**2) * rng.normal(size=(cases, features))
    return loading * rng.normal(size=(cases, 1)) + noise


def gaussian(rng, cases, features):
    return rng.normal(size=(cases, features)) * np.maximum(1, 4 / 2 ** np.arange(features))


def heavy_tails(rng, cases, features):
    scales = rng.chisquare(5, (cases, rng.choice([1, features]))) / 5
    return rng.normal(size=(cases, features)) / np.sqrt(scales)


def lognormal(rng, cases, features):
    return np.exp(rng.uniform(0.6, 1) * one_factor(rng, cases, features, rng.choice([0, 0.7])))


def cube(rng, cases, features):
    return rng.random((cases, features))


def box(rng, cases, features):
    return embedded(rng, rng.random((cases, 2)) * [rng.integers(1, 4), 1], features, 0.03)


def line(rng, cases, features):
    return embedded(rng, rng.random((cases, 1)), features, rng.choice([0.001, 0.03]))


def parabola(rng, cases, features):
    along = rng.normal(size=cases)
    return embedded(rng, np.column_stack([along, along**2 / 2]), features, 0.25)


def arc(rng, cases, features, noises=(0.05, 0.15)):
    angles = rng.uniform(0, rng.uniform(1, 1.5) * np.pi, cases)
    return embedded(
        rng, np.column_stack([np.cos(angles), np.sin(angles)]), features, rng.choice(noises)
    )


def broad_arc(rng, cases, features):
    return arc(rng, cases, features, noises=[0.3])


def loop(rng, cases, features):
    angles = np.linspace(0, 2 * np.pi, 5000)
    ellipse = np.column_stack([rng.uniform(1, 1.5) * np.cos(angles), np.sin(angles)])
    return embedded(rng, evenly_along(rng, ellipse, cases), features, rng.choice([0.05, 0.15]))


def trajectory(rng, cases, features):
    time = np.linspace(0, 1, 5000)
    waves = [
        rng.uniform(0.3, 0.8) * np.cos(np.pi * turns * time + rng.uniform(0, 2 * np.pi))
        for turns in range(2, min(features, 4) + 1)
    ]
    curve = np.column_stack([2 * time, *waves])
    return embedded(rng, evenly_along(rng, curve, cases), features, rng.choice([0.05, 0.12]))


def counts(rng, cases, features, genes=200):
    """The principal components of log counts, from cells on one gradient."""
    gradient = np.outer(rng.uniform(-1.7, 1.7, cases), rng.normal(0, 0.5, genes))
    means = np.exp(rng.normal(-0.3, 1.2, genes) + gradient + rng.normal(0, 0.4, (cases, 1)))
    found = rng.negative_binomial(2, 2 / (2 + means))
    depths = found.sum(axis=1, keepdims=True)
    return PCA(features).fit_transform(np.log1p(found / depths * np.median(depths)))


def few_counts(rng, cases, features):
    return rng.poisson(np.exp(rng.uniform(0, 1.5) + one_factor(rng, cases, features, 0.8))) * 1.0


def likert(rng, cases, features):
    """Five or seven points, often with a ceiling."""
    traits = one_factor(rng, cases, features + 1, rng.uniform(0.6, 0.9)) + rng.uniform(0, 1)
    points = rng.choice([5, 7])
    return np.digitize(traits, norm.ppf(np.arange(1, points) / points)) + 1.0


def imputed_likert(rng, cases, features):
    """With a twentieth of the answers filled in by regression on the others."""
    answers = likert(rng, cases, features)
    filled = answers.copy()
    for item in range(answers.shape[1]):
        others = np.column_stack([np.ones(cases), np.delete(answers, item, axis=1)])
        fitted = others @ np.linalg.lstsq(others, answers[:, item])[0]
        filled[:, item] = np.where(rng.random(cases) < 0.05, fitted, answers[:, item])
    return filled


def floored(rng, cases, features):
    values = one_factor(rng, cases, features, rng.uniform(0.5, 0.9))
    return np.maximum(values, rng.uniform(-1, 0, features))


FAMILIES = (
    *(gaussian, heavy_tails, lognormal, cube, box, line, parabola, arc, broad_arc, loop),
    *(trajectory, counts, few_counts, likert, imputed_likert, floored),
)
