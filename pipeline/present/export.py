"""Write a run's tables as files, and its summary as JSON."""

import io
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.present.verdict.choice import subject_words
from jostle.pipeline.present.verdict.design import what_ran
from jostle.pipeline.results import catalogue
from jostle.pipeline.results.choice import place_of
from jostle.pipeline.results.stored import Stored
from jostle.storage.files import write_whole
from jostle.storage.store import ORIGINAL

LARGEST_MATRIX = 2_000
"""A consensus matrix of more cases is better read from the store than from a table."""
MOST_ALIGNED = 20_000_000
"""And more aligned labels from `Result.aligned_labels`."""

_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])(?![+-]?\d+(?:\.\d+)?$)"
_TOO_LONG_FOR_JSON = ("cases", "fits", "challengers", "consensus", "consensus_cdf")


def all_tables(run: Stored, leave_out: tuple[str, ...] = ()) -> Iterator[tuple[str, pd.DataFrame]]:
    """Every table that the run has, with the evaluation sets stacked under a `set` column."""
    for kind, of_set in catalogue.OF_SET.items():
        by_set = {name: None if kind in leave_out else of_set(run, name) for name in run.root.sets}
        parts = [table.assign(set=name) for name, table in by_set.items() if table is not None]
        if parts:
            # Stacking signed, unsigned and text ids would round them, or not fit in one column.
            if "case" in parts[0] and len({part["case"].dtype for part in parts}) > 1:
                parts = [part.astype({"case": str}) for part in parts]
            yield kind, pd.concat(parts, ignore_index=True)
    for kind, of_run in catalogue.OF_RUN.items():
        if kind not in leave_out and (table := of_run(run)) is not None:
            yield kind, table


def export(run: Stored, folder: Path, suffix: str, overwrite: bool) -> list[Path]:
    """Write every table, or none if that would replace a different file."""
    from jostle.pipeline.results.aligned import aligned_labels  # `show` needs no kernel.

    run.check_complete()
    frames = dict(all_tables(run))
    account = list(what_ran(run).items)
    if run.swept.sweep_record and run.swept.grid.parameter:
        account.append(("Swept", run.swept.grid.parameter))
    if run.among:
        account.append(("Setting", subject_words(run)))
    frames["design"] = pd.DataFrame(account, columns=["part", "account"])
    if "partition" in run.consensus and len(ids := run.consensus["case"]) <= LARGEST_MATRIX:
        matrix = pd.DataFrame(
            run.consensus["coassociation"], columns=[f"with_{each}" for each in ids]
        )
        frames["consensus_matrix"] = pd.concat([pd.DataFrame({"case": ids}), matrix], axis=1)
    if len(run.evaluation(ORIGINAL)["case"]) * run.headline.sum() <= MOST_ALIGNED:
        frames["aligned_labels"] = aligned_labels(run).reset_index()
    files = {folder / f"{kind}.{suffix}": as_bytes(table, suffix) for kind, table in frames.items()}
    for path, content in files.items():
        if not overwrite and os.path.isfile(path) and path.read_bytes() != content:  # noqa: PTH113  Path's can raise.
            raise InputError(f"{path} exists and differs; choose another folder, or --overwrite.")
    write_whole(files, "choose another folder")
    return list(files)


def as_bytes(table: pd.DataFrame, suffix: str) -> bytes:
    content = io.BytesIO()
    if suffix == "parquet":
        table.to_parquet(content, index=False)
    else:
        text = [name for name in table if pd.api.types.is_string_dtype(table[name].dtype)]
        safe = table.assign(**{str(name): _as_text(table[name]) for name in text})
        safe.columns = pd.Index(_as_text(pd.Series(safe.columns)))
        # With both line-end characters, the writer quotes a cell that holds either.
        safe.to_csv(content, index=False, lineterminator="\r\n")
    return content.getvalue()


def _as_text(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return cells.astype("string[python]").str.replace(_FORMULA, "'", regex=True)


def as_json(run: Stored) -> dict[str, Any]:
    """What ran, and every table but those with a row for each case or fit."""
    kept = ("complete", "resamples", "starts", "sets", "study", "design", "reference", "versions")
    root = run.root.as_json()
    summary = (
        {key: root[key] for key in kept} | {"search": root.get("search")} | {"fits": run.counts}
    )
    if run.among:
        summary["setting"] = run.swept.grid.settings[place_of(run)]
    if run.root.merged:
        summary["merged"] = run.root.merged.names
    if run.root.complete:
        for kind, table in all_tables(run, _TOO_LONG_FOR_JSON):
            summary[kind] = records(table)
    return summary


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows, as JSON can hold them."""
    rows = table.to_dict("records")
    return [{str(key): _plain(key, value) for key, value in row.items()} for row in rows]


def _plain(column: Any, value: Any) -> Any:
    if column in ("case", "first", "second"):  # Most JSON readers would round a long id.
        return str(value)
    if isinstance(value, list):
        return value
    return None if pd.isna(value) or (isinstance(value, float) and math.isinf(value)) else value
