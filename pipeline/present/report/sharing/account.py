"""What ran, without the words that can quote the table."""

import re
from typing import Any

from jostle.pipeline.present.report.sharing.counts import FEW, FEWEST_SHOWN, is_few
from jostle.storage.store.root import Account
from jostle.storage.wording import count

# A store holds its warnings as finished sentences. Only those that are known to name no more than
# columns are shown, so that a new one is left out until it is listed here.
_HARMLESS = (
    "A bootstrap repeats rows",
    "A start that has more than",
    "Among the features",
    "Cases that repeat another",
    "Cases without a reference label",
    "Constant features",
    "Identical features",
    "Rows with the same",
    "Strata with a single",
    "Strong skew",
    "The features are not scaled",
    "There are more features",
    "There are no feature means",
    "Undrawn cases have no labels",
)
_FEW_GROUPS = re.compile(r"With \d+ groups there are few")
_SMALL_COUNT = re.compile(rf"(?<=: )[1-{FEWEST_SHOWN - 1}](?=\.(\s|$))")


def shared_account(account: Account, sets: list[str]) -> Account:
    """`sets` are those that the page shows."""
    changes: dict[str, Any] = {
        "warnings": _sentences(account.warnings, "warning"),
        "cautions": _sentences(account.cautions, "caution"),
        "left_out": {},  # In a table that was transposed, these are cases.
    }
    if account.missing:
        own = account.missing["sets"]
        shown = {name: _missing(own[name]) for name in sets if name in own}
        changes["missing"] = account.missing | {"sets": shown} if shown else None
    return account.model_copy(update=changes)


def _sentences(said: list[str], noun: str) -> list[str]:
    kept = [each for each in said if each.startswith(_HARMLESS) or _FEW_GROUPS.match(each)]
    told = [_SMALL_COUNT.sub(str(FEW), each) for each in kept]
    if len(kept) < len(said):
        others = count(len(said) - len(kept), noun)
        told.append(f"The full report has {others} about the table that this page leaves out.")
    return told


def _missing(counts: dict[str, Any]) -> dict[str, Any]:
    cells = {name: FEW if is_few(n) else n for name, n in counts["cells"].items()}
    return counts | {"cases": FEW if is_few(counts["cases"]) else counts["cases"], "cells": cells}
