"""What a release offers to programs, and runs that users may have stored with it.

`python tests/support/released.py N` records both for release N, with the jostle that is installed.
"""

import inspect
import json
import shlex
import sys
import tempfile
import zipfile
from contextlib import chdir, redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import ROOT, iris_frame, release
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from typer.main import get_command

import jostle
from jostle.pipeline.cli import main
from jostle.pipeline.cli.commands import app
from jostle.pipeline.settings.options import Settings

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


def python_names():
    """Every public name and member, and each parameter's place, kind and default."""
    named = {name: getattr(jostle, name) for name in jostle.__all__}
    named |= {f"plot.{name}": getattr(jostle.plot, name) for name in jostle.plot.__all__}
    for name, kind in list(named.items()):
        if inspect.isclass(kind) and not issubclass(kind, Exception):
            members = {each for each in dir(kind) if each[0] != "_"} - set(dir(BaseEstimator))
            own = (each for each in members if not each.endswith("_request"))
            named |= {f"{name}.{each}": getattr(kind, each) for each in own}
    facts = set(named)
    for name, each in named.items():
        # These are returned to users, who never call them.
        if callable(each) and name not in ("Table", "Result", "Comparison", "Replication"):
            with suppress(ValueError):
                facts |= set(_parameters(name, inspect.signature(each)))
    return facts


def _parameters(name, signature):
    for place, each in enumerate(signature.parameters.values()):
        where = "keyword" if each.kind == each.KEYWORD_ONLY else place
        default = "" if each.default is each.empty else f"={each.default!r}"
        yield f"{name}({where}: {each.name}{default})"


def flags():
    group = get_command(app)
    for name, each in {"": group, **group.commands}.items():
        for place, parameter in enumerate(each.params):
            if parameter.param_type_name == "argument":
                yield f"{name} argument {place}"
                continue
            takes = "" if parameter.is_flag else " VALUE..." if parameter.multiple else " VALUE"
            yield from (f"{name} {flag}{takes}" for flag in parameter.opts)


def study_file_keys():
    schema = Settings.model_json_schema()
    for table, entry in schema["properties"].items():
        yield table
        if link := entry.get("items", entry).get("$ref"):
            keys = schema["$defs"][link.rpartition("/")[2]]["properties"]
            yield from (f"{table}.{key}" for key in keys)


def json_keys(value, path):
    yield path
    if isinstance(value, list):
        yield from (key for each in value for key in json_keys(each, f"{path}[]"))
    elif isinstance(value, dict):
        yield from (
            key for name, each in value.items() for key in json_keys(each, f"{path}.{name}")
        )


def outputs():
    """The columns and JSON keys that come of the runs in the working directory."""
    facts = set()
    for name in [*COMMANDS, "labels"]:
        shown = json.loads(command(f"show {name}.zarr --json")[1])
        shown["versions"] = {key: shown["versions"][key] for key in ("python", "jostle")}
        for step in (shown["study"] or {}).get("steps", []):
            for key in list(step) if not step["class"].startswith("jostle") else []:
                step.pop(key)  # Other libraries' parameters are theirs to keep.
        facts |= set(json_keys(shown, "show"))
        with tempfile.TemporaryDirectory() as folder:
            command(f"export {name}.zarr '{folder}'")
            for path in Path(folder).iterdir():
                columns = [c for c in pd.read_csv(path) if not c.startswith("with_f")]
                facts |= {path.name, *(f"{path.name} {column}" for column in columns)}
    changes = command("compare selected.zarr kmeans.zarr --json --max-drop 0.1")[1]
    facts |= set(json_keys(json.loads(changes), "compare"))
    folder = Path("refresh-releases")
    facts |= set(json_keys(json.loads((folder / "status.json").read_text()), "status"))
    return facts | {f"history.csv {column}" for column in pd.read_csv(folder / "history.csv")}


def offered():
    return {
        "python": sorted(python_names()),
        "flags": sorted(flags()),
        "study file": sorted(study_file_keys()),
        "outputs": sorted(outputs()),
    }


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
        facts = offered()
        with zipfile.ZipFile(
            ROOT / f"tests/stores/runs-{number}.zip", "x", zipfile.ZIP_DEFLATED
        ) as out:
            for path in sorted(each for each in Path().rglob("*") if each.is_file()):
                out.write(path)
    (ROOT / f"tests/stores/offered-{number}.json").write_text(json.dumps(facts, indent=0) + "\n")


if __name__ == "__main__":
    from released import record  # So that `power` is recorded under the name that tests give it.

    record(sys.argv[1])
