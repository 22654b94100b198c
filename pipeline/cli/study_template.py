"""`jostle init`: write the flags of `run` as a study file that runs as it is."""

import json
import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from jostle.errors import InputError
from jostle.pipeline.cli.printing import print_sections
from jostle.pipeline.present.verdict.design import left_out
from jostle.pipeline.present.verdict.page import Section, printable
from jostle.pipeline.settings.default_sweep import COMPONENTS, default_run, wants_default
from jostle.pipeline.settings.options import options
from jostle.pipeline.settings.setup import Setup
from jostle.pipeline.study.checks.mistakes import mistakes
from jostle.storage.files import write_whole
from jostle.storage.locations import is_url, without_secrets
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.columns import words_of
from jostle.storage.tables.options import as_list

Flags = dict[str, Any]
_HEAD = """\
# A jostle study. Paths are relative to this file. It can name code to run, so treat it as code.
# Every flag of jostle run is a key, as the manual's list of options has it.
# Left out: {left_out}
"""


def write_study(data: str, target: Path, flags: Flags) -> None:
    if os.path.lexists(target):
        raise InputError(f"Cannot write {target} (File exists); name a new file with -o.")
    flags = flags | {"data.path": data}
    paths = _from_folder(flags, target.parent)
    table = Setup(flags).read_data()
    guess = None if table.id_column else _likely_id(table, flags)
    if guess is not None:
        flags["data.id"] = guess
        table = Setup(flags).read_data()
    setup = Setup(flags | _method_for(table, flags))
    # A study file is given no sweep by default, so the one that the flags would get is written.
    run = default_run(setup, table) if wants_default(setup) else setup.run_on(table)
    keys = dict(setup.flags) | paths
    swept = run.inputs.chosen.sweep
    if swept is not None:
        keys["questions.sweep"] = keys.get("questions.sweep", {}) | {"k": swept.k}
    if len(as_list(keys.get("method.k"))) == 1:
        keys["method.k"] = as_list(keys["method.k"])[0]
    table = run.inputs.table
    if not (table.distances or table.content.matrix is not None):
        keys["data.features"] = table.features  # So that a column of a later release is none.
    head = _HEAD.format(left_out=printable(left_out(table.left_out)) or "nothing")
    write_whole({target: (head + "".join(_lines(keys))).encode()}, "name another file with -o")
    named = f"the ids are {table.id_column}" if table.id_column else "it found no column of ids"
    advice = f"Check its {len(table.features):,} features; {named}. Then: jostle run {target}"
    print_sections([Section(f"Wrote {target}", [*mistakes(table), advice])])


def _method_for(table: Cohort, flags: Flags) -> Flags:
    """One method, unless the flags settle it: `refresh` follows the same one in every release."""
    sweep = flags.get("questions.sweep", {})
    if flags.keys() & {"method.name", "steps"} or "method" in sweep:
        return {}
    if table.stays_sparse and not flags.keys() & {"method.pca", "method.top_features"}:
        return {"method.name": "gmm", "method.pca": min(COMPONENTS, len(table.features) - 1)}
    if "data.reference" in flags:
        return {}
    if table.distances or table.levels:
        return {"method.name": "pam"} | (
            {} if "k" in sweep else {"method.k": flags.get("method.k", 3)}
        )
    return {"method.name": "gmm"}


def _from_folder(flags: Flags, folder: Path) -> Flags:
    """The flags that are paths, as the file must give them."""

    def relative(path: str) -> str:
        if not is_url(path):
            return Path(os.path.relpath(Path(path).expanduser(), folder)).as_posix()
        if without_secrets(path) != path:
            raise InputError(
                "That URL holds a secret, which init will not write; give a plain one."
            )
        return path

    names = ["data.path", "output.store", "output.releases"]
    names += ["run.scheduler"] if flags.get("run.scheduler", "").endswith(".json") else []
    paths: Flags = {name: relative(flags[name]) for name in names if name in flags}
    if "evaluate" in flags:
        paths["evaluate"] = {name: relative(path) for name, path in flags["evaluate"].items()}
    return paths


def _lines(keys: Flags) -> Iterator[str]:
    order = {name: at for at, name in enumerate(["data.path", *options()])}
    # TOML has the keys that are in no table first.
    names = sorted(keys, key=lambda name: ("." in name, order[name]))
    for table, group in groupby(names, lambda name: name.rpartition(".")[0]):
        yield f"\n[{table}]\n" if table else "\n"
        yield from (f"{name.rpartition('.')[2]} = {_toml(keys[name])}\n" for name in group)


def _likely_id(table: Cohort, flags: Flags) -> str | None:
    """The first column that is no measurement and tells every case apart."""
    for name, reason in table.left_out.items():
        counts = reason == "looks like a row number" and words_of(name).split()[-1:] == ["id"]
        if not (counts or reason in ("looks like an id", "text")) or name in flags.values():
            continue
        if name not in table.content or table.content[name].rounded:
            continue
        column = table.column(name)
        if column.notna().all() and column.is_unique:
            return name
    return None


def _toml(value: Any) -> str:
    """JSON's strings and numbers are TOML's too, but for the delete character."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml(key)} = {_toml(each)}' for key, each in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps("None" if value is None else value, ensure_ascii=False).replace(
        "\x7f", "\\u007f"
    )
