"""Runs that users may have stored with a release.

`python tests/support/released.py N` records them for release N, with the jostle that is installed.
"""

import shlex
import sys
import tempfile
import zipfile
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
from helpers import ROOT, iris_frame, release
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import jostle
from jostle.pipeline.cli import main

SMALL = "--resamples 3 --starts 2"
COMMANDS = {
    "selected": "run iris.csv --id flower -k 2-4 --covariance full,VEI --reference-starts 3"
    f" {SMALL} --sweep k=2-3 --null 2 --purity species --batch site --pair f000,f149 --consensus"
    " --score sklearn.metrics:rand_score",
    "kmeans": f"run iris.csv --id flower --method kmeans -k 3 --errors sl=0.2 --null 1 {SMALL}",
    "hdbscan": f"run iris.csv --method hdbscan --set min_cluster_size=12 {SMALL}",
    "ward": f"run iris.csv --method ward -k 3 --no-scale --resampling jitter {SMALL}",
    "given": f"run iris.csv --id flower -k 3 --reference species --resampling noise {SMALL}",
    "file": "run study.toml",
    "pam": f"run iris.csv --id flower --method pam -k 3 --metric manhattan {SMALL}",
    "tree": f"run iris.csv --id flower --method hierarchical -k 3 --linkage average {SMALL}",
    "lca": f"run iris.csv --id flower --method lca -k 3 --reference-starts 2 {SMALL}",
    "leiden": f"run iris.csv --id flower --method leiden --resolution 0.3 {SMALL}",
}
"""Each is given `--out NAME.zarr`."""
SINCE = dict.fromkeys(["pam", "tree", "lca", "leiden"], 2)
"""The release that brought a command, if not the first."""

STUDY = """
[data]
path = "iris.csv"
id = "flower"
features = ["sl", "sw", "pl", "pw"]
missing = "impute"
delimiter = ","
decimal = "."
encoding = "utf-8"
header_row = 1
[[steps]]
class = "sklearn.decomposition.PCA"
parameters = { n_components = 3 }
[[steps]]
class = "sklearn.mixture.GaussianMixture"
parameters = { n_components = 3 }
[resampling]
scheme = "subsample"
fraction = 0.7
strata = "site"
groups = "subject"
scale_counts = false
[design]
resamples = 3
starts = 2
seed = 5
reference_starts = 2
vary = "pipeline"
assignment = "knn"
neighbours = 3
reselect = false
[run]
scheduler = "sync"
workers = 1
[output]
posteriors = false
report = false
"""

REFRESH = """
data = { path = "dr*.csv", id = "case" }
steps = [{ class = "jostle.KMeans", parameters = { n_clusters = 3 } }]
design = { resamples = 3, starts = 2 }
output = { report = false }
thresholds = { settle_seconds = 0 }
"""


def power(values, *, p=1):
    """A user's own step."""
    return values**p


def own_function(function=power, resamples=3):
    steps = FunctionTransformer(function), jostle.KMeans(3)
    return jostle.Study(make_pipeline(*steps), resamples=resamples, starts=2, reference_starts=2)


def command(line):
    """Its exit code and output."""
    with redirect_stdout(out := StringIO()):
        try:
            main(shlex.split(line))
        except SystemExit as exit:
            return exit.code, out.getvalue()


def make_runs():
    """Fill the working directory."""
    iris_frame().to_csv("iris.csv")
    Path("study.toml").write_text(STUDY)
    for name, line in COMMANDS.items():
        assert command(f"{line} --out {name}.zarr --no-report")[0] == 0
    jostle.from_labels([[[0, 0, 1, 1]], [[0, 1, 1, 1]]], [0, 0, 1, 1], store="labels.zarr")
    jostle.run(own_function(), iris_frame(), store="function.zarr")
    Path("refresh.toml").write_text(REFRESH)
    release("first").to_csv("dr1.csv")
    release("first").drop(columns="b").to_csv("dr2.csv")
    assert command("refresh refresh.toml")[0] == 2


def picklable():
    """One of everything that a user can hold."""
    frame = iris_frame()
    values = frame.iloc[:, :4].to_numpy()
    schemes = [
        jostle.Bootstrap(strata=frame.site),
        jostle.Subsample(0.5, groups="subject"),
        jostle.MeasurementError({"sl": 0.1}),
        jostle.Jitter(),
        jostle.Noise(),
    ]
    pipeline = make_pipeline(StandardScaler(), jostle.KMeans(3))
    studies = [jostle.Study(pipeline, resampling=each, resamples=2, starts=2) for each in schemes]
    models = jostle.KMeans(3), jostle.GaussianMixture(3), jostle.MixtureSearch((2, 3))
    models += jostle.KMedoids(3), jostle.LatentClass(3)
    results = [jostle.run(studies[1], frame[:rows]) for rows in (150, 120)]
    tables = [jostle.read_table(each) for each in (frame, sparse.csr_matrix(values))]
    assert all(np.isfinite(each.values.sum()) for each in tables)
    return {
        "studies": studies,
        "models": [each.set_params(random_state=0).fit(values) for each in models],
        "results": results,
        "comparison": jostle.compare(*results),
        "tables": tables,
        "labelled": [each.fit(values) for each in (jostle.Hierarchical(3), jostle.Leiden())],
        "replication": jostle.replicate(jostle.run(studies[1], frame[::2]), frame[1::2]),
        "error": jostle.FitError("no"),
    }


def record(number):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        make_runs()
        with zipfile.ZipFile(
            ROOT / f"tests/stores/runs-{number}.zip", "x", zipfile.ZIP_DEFLATED
        ) as out:
            for path in sorted(each for each in Path().rglob("*") if each.is_file()):
                out.write(path)


if __name__ == "__main__":
    from released import record  # So that `power` is recorded under the name that tests give it.

    record(sys.argv[1])
