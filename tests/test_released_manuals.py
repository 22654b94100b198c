"""A program that follows a release's manual keeps working.

Each page's code runs on made-up tables, with few resamples. What needs a cluster or a bucket, or
leaves a part for the reader to fill in, goes through the real parsers and signatures.
"""

import ast
import fnmatch
import inspect
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
import warnings
from contextlib import chdir
from functools import cache, partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, blobs, release
from released import REFRESH, command
from scipy.spatial.distance import cdist
from typer.main import get_command

import jostle
from jostle.pipeline.cli.commands import app
from jostle.pipeline.cli.flags import given
from jostle.pipeline.settings.setup import Setup

MANUALS = {
    path.stem: tomllib.loads(path.read_text())
    for path in sorted((ROOT / "tests" / "stores").glob("manual-*.toml"))
}
REMOVED = ["deploy/slurm.py"]
"""What a manual shows, and CHANGELOG.md lists under "Removed"."""
REPLACED_COLUMNS = {"cluster_pairs gap_p"}
"""CHANGELOG.md says what to read instead."""

ONLY_CHECKED = {"examples/digits_umap.py": "UMAP", "examples/figures.py": "Chromium"}
"""Examples that are not run, and what they would need."""
ELSEWHERE = re.compile(r"s3://|/shared/")
"""In a command for a bucket or a cluster."""
SMALL = {"resamples": 3, "starts": 2, "reference_starts": 2}
NUMBERS = ("B", "K", "LINE", "N", "R", "S", "SECONDS", "X")
FILLED_IN = dict.fromkeys(NUMBERS, "1") | {"A,B-C": "2,3-4"}
"""Values for the manual's placeholders. The others serve as they are."""
COMMANDS = get_command(app).commands

# The made-up tables are small, and jostle says so.
pytestmark = pytest.mark.filterwarnings("ignore::jostle.JostleWarning")


def named(kind):
    """What any release's manual names of that kind."""
    return sorted({each for manual in MANUALS.values() for each in manual["named"][kind]})


def pages():
    """Each page's blocks, once if releases share them."""
    seen = []
    for title, manual in MANUALS.items():
        for page, blocks in manual["pages"].items():
            if blocks not in seen:
                seen.append(blocks)
                yield pytest.param(manual, page, id=f"{title}/{page}")


def faults(check, items):
    """The error for each item that fails the check, so that a test shows them all at once."""
    found = {}
    for item in items:
        try:
            check(item)
        except Exception as error:
            found[item] = repr(error)
    return found


# Checking without running


def flags_of(name):
    return {flag: each for each in COMMANDS[name].params for flag in each.opts}


def parse(name, words):
    """The settings that a command line gives, through the command's parser and their checks."""
    values = COMMANDS[name].make_context(name, list(words)).params
    options = {k: v for k, v in values.items() if "__" in k or k in ("evaluate", "steps")}
    return Setup(given(options) | {"data.path": "table.csv"})


def check_fragment(name, words):
    """A part of a command line. Its arguments and its last flag's value may be missing."""
    words = [FILLED_IN.get(word, word) for word in words]
    flags = flags_of(name)
    assert [word for word in words if word.startswith("-") and word not in flags] == []
    if words and words[-1].startswith("-") and not flags[words[-1]].is_flag:
        words.pop()
    has_arguments = bool(words) and not words[0].startswith("-")
    arguments = [each.name for each in COMMANDS[name].params if each.param_type_name == "argument"]
    required = [f"{flag}=file" for flag, each in flags.items() if each.required and flag[0] == "-"]
    parse(name, required + (words if has_arguments else arguments + words))


def check_flags(text):
    """Flags of whichever command has the first, with each of the choices that the last lists."""
    *words, last = text.split()
    first = text.split()[0]
    names = [name for name in ("run", *COMMANDS) if first in flags_of(name)]
    assert names, "No command has this flag."
    for choice in last.split("|"):
        check_fragment(names[0], [*words, choice])


def check_usage(text):
    name, *words = re.sub(r"[\[\]]", "", text).split()
    check_fragment(name, words)


def is_on(node, names):
    """Whether it is one of those names, with only attributes and items after it."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return isinstance(node, ast.Name) and node.id in names


def check_python(code, **names):
    """Each attribute of jostle and of these names exists, and each call fits its signature."""
    names |= {"jostle": jostle}
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Attribute | ast.Subscript) and is_on(node, names):
            eval(ast.unparse(node), names)
        elif isinstance(node, ast.Call) and is_on(node.func, names):
            places = [each for each in node.args if ast.unparse(each) != "..."]
            keywords = {each.arg: each for each in node.keywords if each.arg}
            function = eval(ast.unparse(node.func), names)
            inspect.signature(function).bind_partial(*places, **keywords)


def check_signature(code):
    """Its arguments are enough, and those that it gives by place have kept their names."""
    name = code.partition("(")[0]
    function = eval(name, {"jostle": jostle})
    if name == code:
        return
    call = ast.parse(code, mode="eval").body
    places = [each.id for each in call.args]
    keywords = {each.arg: each.arg for each in call.keywords}
    signature = inspect.signature(function)
    signature.bind(*places, **keywords)
    assert list(signature.parameters)[: len(places)] == places


def test_the_commands_parse():
    assert faults(check_usage, named("commands")) == {}


def test_the_flags_parse():
    assert faults(check_flags, named("flags")) == {}
    for manual in MANUALS.values():
        for name, flags in manual["flags"].items():
            assert set(flags) - set(flags_of(name)) == set(), name


def test_a_study_file_has_the_keys(tmp_path):
    file = tmp_path / "study.toml"
    keys = {key for manual in MANUALS.values() for key in manual["named"].get("keys", ())}
    assert keys
    for key in sorted(keys):
        # No key takes a date, so the loader refuses the value of each key that it knows.
        file.write_text(f'data.path = "table.csv"\n{key} = 2000-01-01\n')
        with pytest.raises(jostle.InputError, match=f"{key} cannot be"):
            Setup({}, str(file))


def test_the_python_names_take_their_arguments():
    assert faults(check_signature, named("signatures")) == {}


def test_the_extras_and_the_files_for_deploying_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(named("extras")) <= set(project["optional-dependencies"])
    files = [f"deploy/{name}" for name in named("deploy")]
    assert [file for file in files if not (ROOT / file).exists()] == REMOVED


def test_the_changelog_lists_what_was_removed():
    text = (ROOT / "CHANGELOG.md").read_text()
    removed = "".join(re.findall(r"^### Removed\n(.*?)(?=^#|\Z)", text, re.DOTALL | re.MULTILINE))
    assert [each for each in REMOVED if f"`{each}`" not in removed] == []


# Made-up files for the pages


def cohort(prefix="s", seed=0):
    """Three clear groups, with the columns that the manuals imagine."""
    values = blobs(seed, size=30)
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(values, columns=["age", "bmi"])
    table[["c", "d", "e"]] = rng.normal(size=(len(table), 3)) + values[:, :1]
    for name, levels in {"site": "north south", "sex": "f m", "stage": "low mid high"}.items():
        table[name] = rng.choice(levels.split(), len(table))
    return table.set_index(pd.Index([f"{prefix}{at}" for at in table.index], name="subject"))


def write_cells(table):
    import anndata

    obs = pd.DataFrame(index=table.index.astype(object))
    obs["donor"] = pd.Categorical([f"d{at % 15}" for at in range(len(table))])
    obs["cell_type"] = pd.Categorical(np.where(table["age"] > 3, "T", "B"))
    points = table.select_dtypes("number").to_numpy()
    anndata.AnnData(obs=obs, obsm={"X_pca": points}).write_h5ad("cells.h5ad")


def write_tables():
    table = cohort()
    table.to_csv("cohort.csv")
    cohort("n", 1).to_csv("new.csv")
    cohort("t", 2).to_csv("second.csv")
    # anndata cannot always write pandas' newer text.
    with warnings.catch_warnings(action="ignore"), pd.option_context("future.infer_string", False):
        write_cells(table)
    points = table[["age", "bmi"]]
    pd.DataFrame(cdist(points, points), table.index, table.index).to_csv("distances.csv")
    labels = pd.DataFrame(dict.fromkeys(["mine", "X1", "X2", "X3"], 1 + (table["age"] > 3)))
    labels.rename_axis("state").to_csv("labels.csv")
    Path("releases").mkdir()
    table.to_csv("releases/dr9.csv")
    os.utime("releases/dr9.csv", (0, 0))  # Refresh waits for a fresh file to settle.
    rng = np.random.default_rng(0)
    liver = np.exp(table.select_dtypes("number").to_numpy() / 4)
    liver = pd.DataFrame(liver, columns=["age", "albumin", "platelet", "bili", "protime"])
    liver["time"] = rng.exponential(1000, len(liver))
    liver["status"] = rng.choice([0, 2], len(liver))
    liver.to_csv("pbc.csv", index_label="id")


@pytest.fixture(scope="module")
def imagined(tmp_path_factory):
    """A folder with the files that the pages take for granted."""
    folder = tmp_path_factory.mktemp("imagined")
    with chdir(folder):
        write_tables()
        run_line("jostle run cohort.csv --id subject -k 3 --out run.zarr")
    return folder


# Running


def shrink_study_file(path):
    text = path.read_text()
    for table, keys in {"[design]": SMALL, "[output]": {"report": "false"}}.items():
        text += "" if table in text else f"\n{table}\n"
        for key, value in keys.items():
            text = re.sub(rf"^{key} = .*\n", "", text, flags=re.MULTILINE)
            text = text.replace(table, f"{table}\n{key} = {value}")
    path.write_text(text)


def shrunk(words):
    """Of a flag that is given twice, the last counts."""
    if words[0] != "run" or words[1].endswith(".toml"):
        return words
    sizes = [f"--{key.replace('_', '-')}={value}" for key, value in SMALL.items()]
    nulls = ["--null=1"] if "--null" in words else []
    search = ["--search=off"] if "--sweep" in words else []
    return [*words, *sizes, *nulls, *search, "--no-report"]


@cache
def demo():
    """Its exit code. It cannot be made smaller, so it runs once for all pages."""
    return command("demo")[0]


def run_line(line):
    """Run the commands in it that are jostle's, and none that install or start something."""
    for part in line.split("&&"):
        program, *words = shlex.split(part, comments=True)
        if Path(program).name != "jostle":
            continue
        if words == ["demo"]:
            assert demo() == 0
            continue
        if ELSEWHERE.search(part):
            setup = parse(words[0], words[1:])
            assert setup.store in words
            assert setup.study is not None
            assert setup.scheduler is not None
            continue
        if words[0] == "run" and "--out" in words:  # A page may use one name for several studies.
            shutil.rmtree(words[words.index("--out") + 1], ignore_errors=True)
        if "-o" in words:  # Another page may take a file of that name for granted.
            Path(words[words.index("-o") + 1]).unlink(missing_ok=True)
        assert command(shlex.join(shrunk(words)))[0] == 0, part
        if words[0] == "init":
            shrink_study_file(Path("study.toml"))


@pytest.fixture
def small(imagined, tmp_path, monkeypatch):
    """Works in a copy of the imagined files, where Python's studies have few resamples."""
    shutil.copytree(imagined, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    study = jostle.Study
    run = jostle.run

    def small_study(*arguments, **keywords):
        return study(*arguments, **keywords | SMALL)

    def small_run(*arguments, **keywords):
        if "store" in keywords:
            shutil.rmtree(keywords["store"], ignore_errors=True)
        return run(*arguments, **keywords | ({"null": 1} if "null" in keywords else {}))

    small_study.__signature__ = inspect.signature(study)
    small_run.__signature__ = inspect.signature(run)
    monkeypatch.setattr(jostle, "Study", small_study)
    monkeypatch.setattr(jostle, "run", small_run)
    yield
    plt.close("all")


def run_example(manual, page, monkeypatch, *arguments):
    """Run it as a script, beside the other examples of its release."""
    for name, blocks in manual["pages"].items():
        if name.startswith("examples/"):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(*blocks[0].values())
    shrink_study_file(Path("examples/releases/study.toml"))
    monkeypatch.setattr(sys, "argv", [page, *arguments])
    runpy.run_path(page, run_name="__main__")


def run_publishing(manual, page, monkeypatch):
    """The example starts `python -m jostle`, and shows the exit codes without checking them."""
    codes = []

    def in_this_process(words):
        assert words[1:3] == ["-m", "jostle"]
        codes.append(command(shlex.join(map(str, words[3:])))[0])
        return subprocess.CompletedProcess(words, codes[-1])

    monkeypatch.setattr(subprocess, "run", in_this_process)
    run_example(manual, page, monkeypatch, "digits")
    assert codes == [0, 0, 0]


def run_block(block, names):
    for line in block.get("sh", "").splitlines():
        run_line(line)
    exec(block.get("python", ""), names)
    if "toml" in block:
        Path("shown.toml").write_text(block["toml"])
        shrink_study_file(Path("shown.toml"))
        run_line("jostle run shown.toml")


@pytest.mark.slow
@pytest.mark.usefixtures("small")
@pytest.mark.parametrize(("manual", "page"), list(pages()))
def test_a_page_runs(manual, page, monkeypatch):
    blocks = manual["pages"][page]
    for block in blocks:
        check_python(block.get("python", ""))
    if page in ONLY_CHECKED:
        return
    if page == "examples/releases/study.toml":  # publish.py runs it.
        Path("study.toml").write_text(blocks[0]["toml"])
        assert Setup({}, "study.toml").study.resamples == 100
    elif page == "examples/releases/publish.py":
        run_publishing(manual, page, monkeypatch)
    elif page == "examples/outcome_sensitivity.py":
        pytest.importorskip("statsmodels")
        run_example(manual, page, monkeypatch, "pbc.csv")
    elif page.startswith("examples/"):
        run_example(manual, page, monkeypatch)
    else:
        if page.startswith("docs/guides/"):
            run_example(manual, "examples/made_up.py", monkeypatch)
        names = {"jostle": jostle, "X": blobs(), "draws": np.ones(len(blobs()))}
        for block in blocks:
            run_block(block, names)


# What comes out


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The folder of a history with two releases."""
    folder = tmp_path_factory.mktemp("history")
    with chdir(folder):
        Path("study.toml").write_text(REFRESH)
        release("first").to_csv("dr1.csv")
        release("enlarged").to_csv("dr2.csv")
        assert command("refresh study.toml")[0] == 0
    return folder / "study-releases"


@pytest.fixture(scope="module")
def stores(tmp_path_factory, history):
    """Runs that have every table and column between them."""
    folder = tmp_path_factory.mktemp("stores")
    lines = [
        "-k 3 --sweep k=2-3 --null 2 --purity sex --batch site --pair s0,s1 --consensus",
        "-k 3 --method kmeans --categorical sex",
        "-k 2-3 --reselect",
    ]
    with chdir(folder):
        cohort().to_csv("cohort.csv")
        for at, flags in enumerate(lines):
            run_line(f"jostle run cohort.csv --id subject {flags} --out {at}.zarr")
    # Half of these refits divide the cases one way, and half another.
    ways = [np.arange(60) // 30, np.arange(60) % 2]
    jostle.from_labels([[way] for way in ways * 15], ways[0], store=folder / "two ways.zarr")
    return [*sorted(folder.glob("*.zarr")), *history.glob("dr2*/run.zarr")]


@pytest.mark.slow
def test_the_exports_have_the_columns(stores, tmp_path):
    exported = set()
    for at, store in enumerate(stores):
        assert command(f"export '{store}' '{tmp_path}/{at}'")[0] == 0
    for path in tmp_path.glob("*/*.csv"):
        exported |= {f"{path.stem} {column}" for column in pd.read_csv(path)}
    tables = [each for manual in MANUALS.values() for each in manual["columns"].items()]
    shown = [f"{table} {column}" for table, columns in tables for column in columns]
    assert shown
    assert {each for each in shown if not fnmatch.filter(exported, each)} == REPLACED_COLUMNS


@pytest.mark.slow
def test_the_python_in_the_prose_fits_a_result(stores):
    check = partial(check_python, result=jostle.open_result(stores[0]), name="original")
    assert faults(check, named("python")) == {}


@pytest.mark.slow
def test_a_history_has_the_files_and_a_comparison_the_keys(history):
    (old,) = history.glob("dr1*/run.zarr")
    (new,) = history.glob("dr2*/run.zarr")
    files = set(named("history")) - {"NAME-KEY/", "fetched.json"}  # The last is for buckets.
    assert files <= {path.name for path in history.iterdir()}
    assert {"state", "new", "latest"} <= set(json.loads((history / "status.json").read_text()))
    keys = set(named("comparison"))
    assert keys <= set(json.loads(command(f"compare '{old}' '{new}' --json")[1]))
    assert keys <= set(json.loads(new.with_name("comparison.json").read_text()))
    assert keys - {"causes", "cautions"} <= set(dir(jostle.compare(old, new)))
