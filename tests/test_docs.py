"""The manual's examples run, and its table of variables is the code's."""

import re
import shlex

import pytest
from helpers import ROOT, iris_frame

import jostle
from jostle.pipeline.cli import main
from jostle.storage.variables import as_markdown


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    iris_frame().drop(columns="subject").to_csv("cohort.csv", index_label="subject")


@pytest.mark.parametrize("page", ["README.md", "docs/designs.md"])
def test_the_python_examples(page, cohort, capsys):
    (code,) = blocks(page, "python")
    exec(code, {})
    assert "100 samples x 8 starts" in capsys.readouterr().out


def test_the_readmes_commands(cohort, tmp_path):
    for line in blocks("README.md", "sh")[2].splitlines():
        with pytest.raises(SystemExit, match="0"):
            main(shlex.split(line)[1:])
    assert (tmp_path / "tables" / "clusters.csv").exists()


def test_the_store_page_lists_every_variable():
    assert (ROOT / "docs/store.md").read_text().endswith(as_markdown())


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(jostle, name).__doc__ for name in jostle.__all__)
