"""The report that a command leaves beside its store, on disk or in object storage."""

import warnings
import zlib
from itertools import count
from pathlib import Path

from jostle.errors import InputError, JostleWarning
from jostle.pipeline.api.page import report_of
from jostle.pipeline.cli.subject import UNNAMED, Which
from jostle.pipeline.present.report.saving import is_same_study, was_edited
from jostle.storage.store import Store


def report_beside(store: Store, which: Which = UNNAMED, share: bool = False) -> str:
    """Write run.html for run.zarr, or run-2.html unless that is this study's report, unedited."""
    where = store.location
    if isinstance(where, Path):
        where = where.resolve() if where.name == ".." else where
        folder = Store(where.parent)
        name = where.name
        shown = Path(store.given).parent if Path(store.given).name == name else where.parent
        prefix = "" if shown == Path() else f"{shown}/"
    else:
        parent, _, name = str(where).rpartition("/")
        if parent.endswith(":/"):
            raise InputError(f"Nothing can lie beside {where}; use jostle report -o FILE.")
        folder = Store(parent)
        prefix = f"{parent}/"
    page = report_of(which.of(store.given), share=share).encode()
    stem = name[:-5] if name.lower().endswith(".zarr") else name
    stem += which.suffix
    stem += "-shared" if share else ""
    for number in count(1):
        key = f"{stem}.html" if number == 1 else f"{stem}-{number}.html"
        if isinstance(where, Path) and _is_other_than_a_file(where.parent / key):
            continue
        existing = folder.read_file(key)
        if existing is None or (is_same_study(existing, page) and not was_edited(existing)):
            break
    if existing and was_edited(existing) is None:  # It may have been, so it is kept.
        folder.write_file(f"{key.removesuffix('.html')}-{zlib.crc32(existing):08x}.html", existing)
    if existing != page:
        folder.write_file(key, page)
    if number > 1:
        said = (
            f"{prefix}{stem}.html is another file, or was edited, so the report is {prefix}{key}."
        )
        warnings.warn(said, JostleWarning, stacklevel=1)
    return prefix + key


def _is_other_than_a_file(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not path.is_file())
