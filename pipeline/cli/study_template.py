"""`jostle init`: write a commented study file that runs as it is."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from jostle.errors import InputError
from jostle.pipeline.cli.printing import print_sections
from jostle.pipeline.present.verdict.design import left_out
from jostle.pipeline.present.verdict.page import Section, printable
from jostle.pipeline.settings.options import Option, options
from jostle.pipeline.settings.setup import Setup
from jostle.pipeline.study.checks.mistakes import mistakes
from jostle.pipeline.study.defaults.scaling import is_embedding
from jostle.pipeline.study.defaults.subjects import with_subjects
from jostle.pipeline.study.inputs import usable_cases
from jostle.pipeline.study.others import with_kept
from jostle.storage.files import write_whole
from jostle.storage.locations import is_url, without_secrets
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.matrix import is_sparse
from jostle.tasks.sampling.resampling import Bootstrap

_HEAD = """\
# A jostle study. Paths are relative to this file. It names code to run, so treat it as code.

# Any scikit-learn steps. The last one clusters.
{steps}

[evaluate]
# holdout = "holdout.csv"

[data]
# Left out: {left_out}
path = {path}  # For jostle refresh this may be a pattern, such as "releases/dr*.csv".
"""
_FOUND = """\
# With neither steps nor a name below, jostle finds the method that reproduces data.reference.
[method]
# name = "kmeans\""""
_SCALED = 'class = "sklearn.preprocessing.StandardScaler"'
_REDUCED = """\
class = "sklearn.decomposition.TruncatedSVD"  # takes the sparse matrix as it is
parameters = {{ n_components = {components} }}"""
_FIXED = 'class = "jostle.GaussianMixture"\nparameters = {{ n_components = {k} }}'
_MEDOIDS = 'class = "jostle.KMedoids"\nparameters = {{ n_clusters = {k} }}'
_SELECTED = """\
class = "jostle.MixtureSearch"  # selects K by BIC; jostle.GaussianMixture takes one K
parameters = { n_components = [1, 2, 3, 4, 5, 6, 7, 8, 9] }"""


def write_study(data: str, target: Path, k: int | None, flags: dict[str, Any]) -> None:
    if is_url(data) and without_secrets(data) != data:
        raise InputError(
            "That URL holds a secret, which init will not write down; give a plain one."
        )
    table = Setup(flags | {"data.path": data}).read_data()
    missing = flags.get("data.missing")
    if table.id_column is None and (guess := _likely_id(table)):
        table = Setup(flags | {"data.path": data, "data.id": guess}).read_data()
    table = _with_roles(table, flags)
    if missing is None and not table.levels:
        table.refuse_missing()
    if len(usable_cases(table, missing, fewest=2)) < (k or 2):
        raise InputError(f"{table.source} has too few cases to cluster; give a row for each case.")
    relative = Path(os.path.relpath(Path(data).expanduser(), target.parent)).as_posix()
    ids = table.naming.columns
    whole = table.distances or (table.content.matrix is not None and table.asked is None)
    own_steps = table.distances or table.levels
    reduced = _REDUCED.format(components=min(20, len(table.features)))
    steps = (
        [_MEDOIDS.format(k=k or 3)]
        if own_steps
        else [_SELECTED if k is None else _FIXED.format(k=k)]
    )
    if not (own_steps or is_embedding(table)):
        steps.insert(0, reduced if whole and is_sparse(table.numbers) else _SCALED)
    method = "\n\n".join(f"[[steps]]\n{step}" for step in steps)
    if "data.reference" in flags and not is_sparse(table.numbers):
        method = _FOUND + ("" if k is None else f"\nk = {k}")
    head = _HEAD.format(
        path=_toml(data if is_url(data) else relative),
        left_out=printable(left_out(table.left_out)) or "nothing",
        steps=method,
    )
    chosen = flags | {
        "data.id": ids[0] if len(ids) == 1 else ids,
        "data.features": None if whole else table.features,
        "output.store": f"{target.stem}.zarr",
        "output.releases": f"{target.stem}-releases",
        "thresholds.max_drop": None,
    }
    if os.path.lexists(target):
        raise InputError(f"Cannot write {target} (File exists); name a new file with -o.")
    write_whole({target: (head + "".join(_lines(chosen))).encode()}, "name another file with -o")
    named = f"the ids are {table.id_column}" if table.id_column else "it found no column of ids"
    advice = f"Check its {len(table.features):,} features; {named}. Then: jostle run {target}"
    print_sections([Section(f"Wrote {target}", [*mistakes(table), advice])])


def _with_roles(table: Cohort, flags: dict[str, Any]) -> Cohort:
    """The file lists the features by name, which would overrule every role that a run gives."""
    keys = ("reference", "weights", "counts")
    roles = {flags[f"data.{key}"]: key for key in keys if f"data.{key}" in flags}
    table = with_kept(table.reserve(roles), flags.get("data.keep"))
    with suppress(InputError):  # The run will ask.
        subjects = with_subjects(Bootstrap(), table, None).column
        if subjects:
            return table.reserve({subjects: "groups"})
    return table


def _lines(chosen: dict[str, Any]) -> Iterator[str]:
    """Every option: set if it was chosen or has a default, and otherwise as a comment."""
    listed = (each for each in options().values() if each.table not in ("", "method"))
    for table, group in groupby(listed, lambda each: each.table):
        yield "" if table == "data" else f"\n[{table}]\n"
        for option in group:
            value = chosen.get(option.name, option.field.default)
            line = f"{option.key} = {_toml(value)}"
            if value in (None, "", (), [], {}):
                line = f"# {option.key} = {_example(option)}"
            yield f"{line}  # {option.about.help}\n"


def _example(option: Option) -> str:
    if option.about.example == "..." and str in option.kinds:
        return _toml(option.about.takes)
    return "false" if option.turns_off else option.about.example


def _likely_id(table: Cohort) -> str | None:
    """The first column that is no measurement and tells every case apart."""
    for name, reason in table.left_out.items():
        if reason not in ("looks like an id", "text") or table.content[name].rounded:
            continue
        column = table.column(name)
        if column.notna().all() and column.is_unique:
            return name
    return None


def _toml(value: Any) -> str:
    """JSON's strings and lists are TOML's too, but for the delete character."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml(key)} = {_toml(each)}' for key, each in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
