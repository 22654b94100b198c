"""The manual's examples run, and its table of variables is the code's."""

import re
import runpy
import shlex
import tomllib
import warnings
from pathlib import Path

import manual
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from columns import TABLES
from helpers import ROOT, iris_frame
from typer.main import get_command

import jostle
from jostle.pipeline.cli import main
from jostle.pipeline.cli.commands import app
from jostle.pipeline.results import catalogue


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def command(line):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(shlex.split(line)[1:])


def assert_quoted(page, printed):
    quoted = "".join(blocks(page, "text")).splitlines()
    assert quoted
    assert [line for line in quoted if line not in printed.splitlines()] == []


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    iris_frame().drop(columns="subject").to_csv("cohort.csv", index_label="subject")


@pytest.mark.parametrize("page", ["README.md", "docs/methods.md"])
def test_the_python_examples(page, cohort, capsys):
    (code,) = blocks(page, "python")
    exec(code, {})
    assert "100 samples x 8 starts" in capsys.readouterr().out


def test_the_readmes_commands(cohort, tmp_path):
    *lines, grid = blocks("README.md", "sh")[2].splitlines()
    for line in (*lines, f"{grid} --resamples 4 --no-report"):
        command(line)
    assert (tmp_path / "tables" / "clusters.csv").exists()
    assert (tmp_path / "run.html").exists()
    exec(*blocks("docs/report.md", "python"), {})
    assert (tmp_path / "stability.pdf").read_bytes().startswith(b"%PDF")


def test_the_readme_quotes_the_demo(capsys):
    command("jostle demo")
    assert_quoted("README.md", capsys.readouterr().out)


GUIDES = {
    "tutorial": None,
    "guides/my-clusters": "crabs",
    "guides/choosing": "penguins",
    "guides/latent-classes": "opinions",
    "guides/cohort": "pbc",
    "guides/expression": "nci60",
    "guides/cells": "cells",
    "guides/timer": "pbc",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("default:Left out for missing values:jostle.JostleWarning")
@pytest.mark.parametrize("page", GUIDES)
def test_a_guide_runs_and_prints_what_it_quotes(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if GUIDES[page]:
        with warnings.catch_warnings(action="ignore"):  # Those of the packages with the tables.
            runpy.run_path(ROOT / "examples/real_data.py")["TABLES"][GUIDES[page]]()
    for line in "".join(blocks(f"docs/{page}.md", "sh")).splitlines():
        command(line)
    assert_quoted(f"docs/{page}.md", capsys.readouterr().out)
    if page != "guides/timer":  # Its files are inside the folder of releases.
        text = (ROOT / f"docs/{page}.md").read_text()
        assert all(map(Path.exists, map(Path, re.findall(r"`([\w/]+\.(?:html|csv))`", text))))


def test_every_guide_is_checked():
    pages = {f"guides/{path.stem}" for path in (ROOT / "docs" / "guides").glob("*.md")}
    assert pages - GUIDES.keys() == {"guides/cluster"}


def test_the_commands_for_a_cluster_have_flags_that_exist():
    commands = get_command(app).commands
    lines = "".join(blocks("docs/guides/cluster.md", "sh")).splitlines()
    ours = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("jostle ")]
    assert ours
    for name, *words in ours:
        commands[name].make_context(name, words)


@pytest.mark.slow
def test_every_exported_column_is_listed(cohort, tmp_path):
    line = (
        "jostle run cohort.csv --id subject -k 2-3 --reselect --resampling subsample --resamples 5 "
        "--purity species --batch site --pair f000,f149 --consensus --sweep k=2-3 --null 1"
    )
    command(f"{line} --out run.zarr --no-report")
    command("jostle sensitivity run.zarr --no-report")
    command("jostle export run.zarr tables")
    source = "(jaccard_)?((share_|reml_)?(sampling|algorithmic)|total)(_low|_high|_sd)?"
    for path in (tmp_path / "tables").iterdir():
        _, components, meanings = TABLES[path.stem]
        known = [*", ".join(meanings).replace("*", ".+").split(", "), "set", "k"]
        pattern = "|".join([*known, source] if components else known)
        assert [each for each in pd.read_csv(path) if not re.fullmatch(pattern, each)] == []
    assert {*catalogue.OF_SET, *catalogue.OF_RUN} <= set(TABLES)


def test_the_consensus_example():
    exec(*blocks("docs/from-r.md", "python"), names := {})
    assert names["result"].consensus.coassociation.shape == (178, 178)


@pytest.mark.parametrize(
    "page",
    [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))],
    ids=lambda page: page.name,
)
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", manual.PAGES)
def test_the_generated_parts_are_current(page):
    assert (ROOT / page).read_text() == manual.current(page)


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(jostle, name).__doc__ for name in jostle.__all__)


def test_the_citation_and_the_changelog_have_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
