"""Each package says what it is for, and each thing has one name and one place."""

import ast
from collections import Counter
from pathlib import Path

from helpers import ROOT

from jostle.storage.store.variables import STATISTICS
from jostle.tasks.statistics import summaries

FILES = [path for top in ("tasks", "storage", "pipeline") for path in (ROOT / top).rglob("*.py")]


def test_a_package_says_what_it_is_for():
    for folder in {path.parent for path in FILES}:
        assert ast.get_docstring(ast.parse((folder / "__init__.py").read_text(encoding="utf-8")))


def test_no_class_name_is_used_twice():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in FILES)
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []


def test_every_statistic_has_its_file_and_its_row():
    files = {path.stem for path in Path(summaries.__file__).parent.glob("[a-z]*.py")}
    assert files == set(STATISTICS)
