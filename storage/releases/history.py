"""The release history: one JSON file, replaced whole, so that a kill leaves the old one."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import count, product
from string import ascii_uppercase
from typing import Any

from jostle.errors import InputError
from jostle.storage.releases.sources import natural_order
from jostle.storage.store import SCRATCH, Store, migrate

HISTORY_FORMAT = 1
_FILE = "history.json"
_DIGESTS = "fetched.json"
"""It only saves downloads, and may be deleted."""


@dataclass
class Release:
    """One content of one file: run, or with an `error` refused.

    A rollback to earlier content shares that release's folder.
    """

    name: str
    sha256: str
    settings: str
    """A fingerprint of the study file, since a refusal holds only while that is the same."""
    seen: str
    error: str | None = None
    folder: str | None = None
    previous: str | None = None  # The folder of the release that it was compared with.
    ends_a_line: bool = False
    clusters: list[dict[str, Any]] = field(default_factory=list)
    alarms: list[str] = field(default_factory=list)
    reported: bool = False
    """False until a refresh has told of it, so that a kill cannot swallow an alarm."""


class History:
    def __init__(self, place: Store) -> None:
        self.place = place
        content = place.read_file(_FILE)
        if content is None:
            if any(name != SCRATCH and not name.endswith(".partial") for name in place.entries("")):
                raise InputError(
                    f"{place} holds something else; name another folder in output.releases."
                )
            self.releases: list[Release] = []
            return
        try:
            stored = json.loads(content)
            if stored["jostle_history"] > HISTORY_FORMAT:
                raise InputError(f"{place} was written by a newer jostle; upgrade jostle.")
            self.releases = [Release(**entry) for entry in stored["releases"]]
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{place}/{_FILE} is not a jostle history; restore it, or name another folder."
            ) from None

    def save(self) -> None:
        whole = {"jostle_history": HISTORY_FORMAT, "releases": list(map(asdict, self.releases))}
        self.place.write_file(_FILE, json.dumps(whole, indent=1).encode())

    @cached_property
    def _digests(self) -> dict[str, list[str]]:
        with suppress(ValueError, TypeError):
            return dict(json.loads(self.place.read_file(_DIGESTS) or "{}"))
        return {}

    def digest(self, name: str, tag: str | None) -> str | None:
        """The SHA-256 of an object that has not changed since it was last fetched."""
        known = self._digests.get(name)
        return known[1] if known and tag and known[0] == tag else None

    def note_digest(self, name: str, tag: str, sha256: str) -> None:
        self._digests[name] = [tag, sha256]
        self.place.write_file(_DIGESTS, json.dumps(self._digests, indent=1).encode())

    def known(self, sha256: str, settings: str) -> Release | None:
        """That content's run, or else its refusal if that still holds."""
        same = [r for r in self.releases if r.sha256 == sha256]
        refused = (
            r for r in same if r.settings == settings and not migrate.was_blameless(r.error or "")
        )
        return next((r for r in same if r.error is None), None) or next(refused, None)

    def original(self, release: Release) -> Release:
        """The release itself, or if it is a rollback the one that it brought back."""
        return next(r for r in self.releases if r.folder == release.folder)

    @property
    def sound(self) -> list[Release]:
        """The releases that were run, in natural order and then in the order of their coming."""
        return sorted(
            (r for r in self.releases if r.error is None), key=lambda r: natural_order(r.name)
        )

    def before(self, name: str) -> Release | None:
        earlier = [r for r in self.sound if natural_order(r.name) <= natural_order(name)]
        return earlier[-1] if earlier else None

    def fresh_names(self, wishes: list[str | None]) -> list[str]:
        """Names that no cluster has had: the user's own label if it is free, or A, B, ... AA."""
        taken = {cluster["name"] for release in self.releases for cluster in release.clusters}
        letters = (
            "".join(each) for size in count(1) for each in product(ascii_uppercase, repeat=size)
        )
        free = (name for name in letters if name not in taken and name not in wishes)
        return [wish if wish is not None and wish not in taken else next(free) for wish in wishes]
