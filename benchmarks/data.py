"""The tables that the benchmarks run on."""

import numpy as np

import jostle


def apogee(path):
    return jostle.read_table(path, id="source_id").values


def groups(cases, features, clusters=8, apart=4.0):
    """Correlated Gaussian groups that overlap, with centres about `apart` deviations apart."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(clusters, features)) * apart / np.sqrt(2 * features)
    shapes = np.eye(features) + rng.normal(size=(clusters, features, features)) * 0.3 / np.sqrt(
        features
    )
    member = rng.choice(clusters, cases, p=rng.dirichlet(np.full(clusters, 20)))
    table = rng.normal(size=(cases, features))
    for k in range(clusters):
        table[member == k] = centres[k] + table[member == k] @ shapes[k]
    return table
