"""Outcomes and markers that were asked of a finished run, kept in its store for the report.

Each is a small file, named for the clusters and the fits that it is about. It is not found once
those have changed. A store that cannot be written keeps none.
"""

import json
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL, Store, fingerprint

FOLDER = "asked"
_FIGURES = ("estimate", "low", "high", "assigned")


class KeptOutcome(NamedTuple):
    table: pd.DataFrame  # As `Result.outcome` gives it.
    about: str
    cases: int
    by_design: bool
    obstacle: str


def keep_outcome(run: Stored, question: Any, outcome: KeptOutcome) -> None:
    """It replaces an earlier answer to the same `question`."""
    names = pd.Index(run.evaluation(ORIGINAL).clusters)
    places = names.get_indexer(pd.Index(outcome.table["cluster"]))
    table = _as_lists(outcome.table.assign(cluster=places))
    _keep(run, f"outcome-{fingerprint(question)[:16]}", outcome._asdict() | {"table": table})


def kept_outcomes(run: Stored) -> list[KeptOutcome]:
    found = []
    for kept in _kept(run, "outcome"):
        with suppress(LookupError, TypeError, ValueError):
            table = pd.DataFrame(kept["table"])
            figures = [name for name in table if str(name).startswith(_FIGURES)]
            table = table.astype(dict.fromkeys(figures, float))
            table["cluster"] = run.evaluation(ORIGINAL).clusters[table["cluster"]]
            found.append(KeptOutcome(**kept | {"table": table}))
    return sorted(found, key=lambda each: each.about)


def keep_markers(run: Stored, markers: pd.DataFrame) -> None:
    _keep(run, "markers", _as_lists(markers))


def kept_markers(run: Stored) -> pd.DataFrame | None:
    for kept in _kept(run, "markers"):
        with suppress(LookupError, TypeError, ValueError):
            return pd.DataFrame(kept)[["place", "feature", "cases"]]
    return None


def _as_lists(table: pd.DataFrame) -> Any:
    return table.astype(object).where(table.notna(), None).to_dict("list")


def _home(run: Stored) -> Store:
    """A setting's, and a merged result's, are kept with the study."""
    return run.store.parent or run.store


def _prefix(run: Stored) -> str:
    root = run.root
    labels = fingerprint(run.evaluation(ORIGINAL)["reference"])
    return fingerprint([labels, root.fingerprints.as_json(), root.basis])[:16]


def _keep(run: Stored, name: str, content: Any) -> None:
    with suppress(OSError, InputError):
        _home(run).write_file(f"{FOLDER}/{_prefix(run)}-{name}.json", json.dumps(content).encode())


def _kept(run: Stored, kind: str) -> list[Any]:
    """A file that is damaged, or cannot be listed, counts as never written."""
    home = _home(run)
    prefix = f"{_prefix(run)}-{kind}"
    found = []
    with suppress(OSError):
        for name in sorted(home.entries(FOLDER)):
            if name.startswith(prefix) and name.endswith(".json"):
                with suppress(ValueError):
                    found.append(json.loads(home.read_file(f"{FOLDER}/{name}") or b""))
    return found
