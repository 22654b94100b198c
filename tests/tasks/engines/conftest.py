"""Data for the engines' tests."""

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale


@pytest.fixture(scope="session")
def wine():
    X = np.ascontiguousarray(scale(load_wine().data))
    X.flags.writeable = False
    return X


@pytest.fixture(scope="session")
def blobs():
    """Make overlapping, tilted clusters, and give their labels."""

    def make(n, d, k=3, spread=1.5, seed=0):
        rng = np.random.default_rng(seed)
        labels = rng.permutation(n) % k
        tilts = np.eye(d) + 0.4 * rng.normal(size=(k, d, d)) / np.sqrt(d)
        noise = np.einsum("nij,nj->ni", tilts[labels], rng.normal(size=(n, d)))
        return spread * rng.normal(size=(k, d))[labels] + noise, labels

    return make


@pytest.fixture(scope="session")
def draws():
    """Make the multiplicities of a bootstrap sample."""

    def make(n, seed=0):
        return np.bincount(np.random.default_rng(seed).integers(n, size=n), minlength=n)

    return make
