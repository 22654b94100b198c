"""`jostle init`: write a commented study file that runs as it is."""

import json
import os
from pathlib import Path
from typing import Any

from jostle.errors import InputError
from jostle.pipeline.cli.printing import print_sections
from jostle.pipeline.present.verdict.design import left_out
from jostle.pipeline.present.verdict.page import Section, printable
from jostle.pipeline.study.inputs import usable_cases
from jostle.storage.locations import is_url, without_secrets
from jostle.storage.tables.matrix import is_sparse
from jostle.storage.tables.reading import OPTIONS, read_table
from jostle.storage.tables.table import Table

_TEMPLATE = """\
# A jostle study. Paths are relative to this file. It names code to run, so treat it as code.

[data]
# For jostle refresh this may be a pattern, such as "releases/dr*.csv".
path = {path}
{id}
{features}
# Left out: {left_out}
# reference = "column"  # your own labels, in place of the reference fit
{options}
# Any scikit-learn steps. The last one clusters.
[[steps]]
{first}

[[steps]]
{model}

[resampling]
# scheme = "bootstrap"  # or subsample, errors, jitter, noise; the default suits the method
# strata = "column"
# groups = "column"  # resample whole subjects or sites

[design]
resamples = 100
starts = 8
seed = 0

[evaluate]
# holdout = "holdout.csv"

[questions]
# purity = "column"  # known labels to check the clusters against
# batch = "column"
# null = 19

[run]
scheduler = "threads"  # or "processes", or a Dask scheduler's address or file

[output]
store = {store}  # for jostle run
releases = {releases}  # for jostle refresh
# report = false  # write no HTML pages

[thresholds]  # for jostle refresh
max_drop = 0.1  # alarm if a cluster is not kept, or its recurrence falls by more
max_removed = 0.2  # refuse a release that has lost a larger share of the cases
"""
_SCALED = 'class = "sklearn.preprocessing.StandardScaler"'
_REDUCED = """\
class = "sklearn.decomposition.TruncatedSVD"  # takes the sparse matrix as it is
parameters = {{ n_components = {components} }}"""
_FIXED = 'class = "jostle.GaussianMixture"\nparameters = {{ n_components = {k} }}'
_SELECTED = """\
class = "jostle.MixtureSearch"  # selects K by BIC; jostle.GaussianMixture takes one K
parameters = { n_components = [1, 2, 3, 4, 5, 6, 7, 8, 9] }"""


def write_study(
    data: str, target: Path, k: int | None, reading: dict[str, Any], missing: str | None
) -> None:
    if is_url(data) and without_secrets(data) != data:
        raise InputError(
            "That URL holds a secret, which init will not write down; give a plain one."
        )
    table = read_table(data, **reading)
    if table.id_column is None and (guess := _likely_id(table)):
        table = read_table(data, **{**reading, "id": guess})
    if missing is None:
        table._refuse_missing()
    if len(usable_cases(table, missing, fewest=2)) < (k or 2):
        raise InputError(f"{table.source} has too few cases to cluster; give a row for each case.")
    options = {"missing": missing, **{key: reading[key] for key in OPTIONS}}
    relative = Path(os.path.relpath(Path(data).expanduser(), target.parent)).as_posix()
    text = _TEMPLATE.format(
        path=_toml(data if is_url(data) else relative),
        **_columns(table),
        options="".join(f"{key} = {_toml(value)}\n" for key, value in options.items() if value),
        first=_first_step(table),
        model=_SELECTED if k is None else _FIXED.format(k=k),
        store=_toml(f"{target.stem}.zarr"),
        releases=_toml(f"{target.stem}-releases"),
    )
    try:
        with target.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(
            f"Cannot write {target} ({error.strerror}); name a new file with -o."
        ) from None
    ids = f"the ids are {table.id_column}" if table.id_column else "it found no column of ids"
    advice = f"Check its {len(table.features):,} features; {ids}. Then: jostle run {target}"
    print_sections([Section(f"Wrote {target}", [advice])])


def _columns(table: Table) -> dict[str, str]:
    """The lines on the ids and the features."""
    ids, listed = table._ids.columns, f"features = {_toml(table.features)}"
    if table._content.matrix is not None and table._asked is None:
        listed = f"# features = {_toml(table.features[:2])}  # by default, the whole matrix"
    named = f"id = {_toml(ids[0] if len(ids) == 1 else ids)}"
    return {
        "id": named if ids else '# id = "column"  # releases are compared by id',
        "features": listed,
        "left_out": printable(left_out(table.left_out)) or "nothing",
    }


def _first_step(table: Table) -> str:
    if not is_sparse(table._numbers) or table._asked is not None:
        return _SCALED
    return _REDUCED.format(components=min(20, len(table.features)))


def _likely_id(table: Table) -> str | None:
    """The first column that is no measurement and tells every case apart."""
    for name, reason in table.left_out.items():
        if reason not in ("looks like an id", "text") or table._content[name].rounded:
            continue
        if (column := table.column(name)).notna().all() and column.is_unique:
            return name
    return None


def _toml(value: Any) -> str:
    """JSON's strings and lists are TOML's too, but for the delete character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
