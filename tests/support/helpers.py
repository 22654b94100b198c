"""Data, estimators and comparisons that several test files use."""

import json
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.datasets import load_iris

import jostle
from jostle.pipeline.present.verdict import verdict
from jostle.pipeline.present.verdict.page import as_text

ROOT = Path(__file__).parents[2]
TRICKS = [
    "<script>x()</script>",
    "$a_{1$ & <b>",
    '"><img src=x>',
    "{{ 7*7 }}",
    "</svg><!--",
    "日本",
]
"""Names that HTML, SVG, Jinja or matplotlib would take for more than text."""


def oracle(name):
    return json.loads((ROOT / "tests" / "oracles" / f"{name}.json").read_text())


def close(actual, expected, atol=1e-12):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(expected, float), 0, atol)


def iris_frame():
    """Iris with text ids, a site, a subject of two rows, and the species."""
    iris = load_iris()
    frame = pd.DataFrame(iris.data, columns=["sl", "sw", "pl", "pw"])
    frame["species"] = iris.target_names[iris.target]
    frame["site"] = np.array(["north", "south", "west"])[np.arange(150) // 2 % 3]
    frame["subject"] = [f"s{i // 2}" for i in range(150)]
    return frame.set_index(pd.Index([f"f{i:03}" for i in range(150)], name="flower"))


def blobs(seed=0, size=40, apart=6.0):
    rng = np.random.default_rng(seed)
    centres = apart * np.array([[0, 0], [1, 0], [0, 1]])
    return np.repeat(centres, [size, size - 5, size - 10], axis=0) + rng.normal(
        size=(3 * size - 15, 2)
    )


def groups_of(result):
    """Each group that the store holds, whichever they are, and those of its settings."""
    store = result._store
    own = _groups(store)
    groups = {path: group for path, group in own.items() if not path.startswith("/settings/")}
    for key in {path.split("/")[2] for path in own.keys() - groups.keys()}:
        setting = _groups(store.setting(key))  # Plain xarray would not see into its zip file.
        groups |= {f"/settings/{key}{path}": group for path, group in setting.items()}
    return groups


def _groups(store):
    tree = xr.open_datatree(store._reader(strict=True), engine="zarr", consolidated=False)
    return {node.path: node.to_dataset(inherit=False) for node in tree.subtree if node.parent}


def assert_same_run(first, second, but=()):
    """Every variable of every group, bit for bit."""
    assert first.sets == second.sets
    first, second = groups_of(first), groups_of(second)
    assert sorted(first) == sorted(second)
    for path, group in first.items():
        if path[1:] not in but:
            xr.testing.assert_equal(group, second[path])


def of_headline_fits(result, variable, name="original"):
    """A variable over (sample, start, ...) for the fit that stands for each sample."""
    groups = groups_of(result)
    values = groups[f"/sets/{name}"][variable].transpose("sample", "start", ...).values
    rows = list(values[result.fits.headline.values])
    if "/challengers/fits" in groups:
        theirs = groups[f"/challengers/sets/{name}"][variable].transpose("sample", "start", ...)
        for sample, challenger in np.argwhere(groups["/challengers/fits"].headline.values):
            rows[sample] = theirs.values[sample, challenger]
    return np.array(rows)


def said(result_or_text):
    """The text on one line, so that a test does not depend on where it wraps."""
    return " ".join(str(result_or_text).split())


def files_in(folder):
    return {path: path.read_bytes() for path in sorted(Path(folder).rglob("*")) if path.is_file()}


class Halves(ClusterMixin, BaseEstimator):
    """Cuts the first feature near its median, and raises for a share of its seeds."""

    fitted = 0

    def __init__(self, failing=0.0, random_state=None):
        self.failing = failing
        self.random_state = random_state

    def fit(self, X, y=None):
        type(self).fitted += 1
        rng = np.random.default_rng(self.random_state)
        if rng.random() < self.failing:
            raise RuntimeError("no luck")
        self.cut_ = np.median(X[:, 0]) + rng.normal(0, 0.2)
        self.labels_ = self.predict(X)
        self.inertia_ = abs(self.cut_ - np.median(X[:, 0]))
        return self

    def predict(self, X):
        return (X[:, 0] > self.cut_).astype(int)


class Unlucky(Halves):
    """For a share of its seeds, it raises, hangs, crashes, or is killed."""

    def __init__(self, failing=0.0, random_state=None, way="raise"):
        super().__init__(failing, random_state)
        self.way = way

    def fit(self, X, y=None):
        try:
            return super().fit(X)
        except RuntimeError:
            print("an estimator's last words")
            if self.way == "hang":
                time.sleep(600)
            elif self.way in ("crash", "killed"):
                # To this thread: sent to the process, it could let the fit run on meanwhile.
                signal.raise_signal(signal.SIGSEGV if self.way == "crash" else signal.SIGKILL)
            raise


def assert_same_labels(first, second):
    """The same fits, and the same failures whatever their messages."""
    xr.testing.assert_equal(first.fits.drop_vars("message"), second.fits.drop_vars("message"))
    xr.testing.assert_equal(first["original"], second["original"])


def release(kind):
    """Three clear groups of 70, 60 and 50 cases, as first published or after one change."""

    def cases(seed, prefix, sizes=(70, 60, 50), centres=((0, 0), (12, 0), (0, 12))):
        values = np.repeat(centres, sizes, axis=0) + np.random.default_rng(seed).normal(
            size=(sum(sizes), 2)
        )
        return pd.DataFrame(values, [f"{prefix}{i}" for i in range(len(values))], ["a", "b"])

    table = cases(0, "c")
    if kind == "shuffled":
        table = table.sample(frac=1, random_state=0)
    elif kind == "enlarged":
        table = pd.concat([cases(1, "d"), table, cases(2, "e")])
    elif kind == "merged":
        table.iloc[130:] += [12, -12]
    elif kind == "split":
        table.iloc[:34] -= 12
    elif kind == "new group":
        table = pd.concat([table, cases(3, "n", [40], [(12, 12)])])
    return table.rename_axis("case")


def made_up(reference, samples=4, starts=2, **more):
    """A result from labels, in which each fit gives a twentieth of the cases another's label."""
    rng, codes = np.random.default_rng(0), pd.factorize(np.asarray(reference))[0]
    shape = samples, starts, len(codes)
    labels = np.where(rng.random(shape) < 0.05, rng.choice(codes, shape), codes)
    return jostle.from_labels(labels, reference, **more)


def in_full(result):
    """The verdict as `--full` prints it, on one line."""
    return said(as_text(verdict(result._read(), full=True)))
