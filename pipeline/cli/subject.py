"""Which result of a store a command is about: a setting of its sweep, and any merges."""

import re
import shlex
import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jostle._collecting import importing
from jostle.errors import InputError
from jostle.pipeline.settings.declaring import by_name

if TYPE_CHECKING:
    from jostle.pipeline.results.stored import Stored

LONGEST_MERGES = 60
"""In a file's name."""


@dataclass(frozen=True)
class Which:
    """--at, --merged and --merge, as the user typed them."""

    at: list[str] | None = None
    merged: bool = False
    merge: list[str] | None = None

    def of(self, store: str) -> "Stored":
        from jostle.pipeline.api.subject import subject_of
        from jostle.pipeline.results import sweeps
        from jostle.pipeline.results.stored import Stored
        from jostle.storage.store import Store

        if self.merged and self.merge:
            raise InputError("Give only one of --merged and --merge.")
        try:
            wanted = by_name(str)(self.at or [])
        except ValueError as error:
            raise InputError(f"--at takes NAME=VALUE{error}, as in --at k=4.") from None
        run = Stored(Store(store))
        run = sweeps.at(run, wanted) if wanted else subject_of(run)
        # In a history, the names to merge by are those that `show` prints.
        return self._merged(run.as_known()) if self.merged or self.merge else run

    def _merged(self, run: "Stored") -> "Stored":
        from jostle.pipeline.results.merges import groups_to_merge, read_merges

        merges = read_merges(run, ",".join(self.merge)) if self.merge else None
        groups = groups_to_merge(run, merges)
        with importing():
            from jostle.pipeline.api.merging import merged_run

        return (
            Stored(merged_run(run, groups).store, run.among)
            if run.among
            else merged_run(run, groups)
        )

    @property
    def flags(self) -> str:
        """To put after another command."""
        words = [f" --at {shlex.quote(each)}" for each in self.at or ()]
        words += [f" --merge {shlex.quote(each)}" for each in self.merge or ()]
        return "".join(words) + (" --merged" if self.merged else "")

    @property
    def suffix(self) -> str:
        """To put after the store's name in a file's."""
        suffix = "".join(re.sub(r"[^\w.]+", "-", f"-{each}") for each in self.at or ())
        if not self.merge:
            return suffix + ("-merged" if self.merged else "")
        merges = re.sub(r"[^\w.+]+", "-", ",".join(self.merge))
        if len(merges.encode()) > LONGEST_MERGES:
            merges = f"{zlib.crc32(merges.encode()):08x}"
        return f"{suffix}-merge-{merges}"


UNNAMED = Which()
