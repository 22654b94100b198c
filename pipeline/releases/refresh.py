"""Run each new release of a study's table, and compare it with the one before."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from jostle.errors import FitError, InputError, raise_if_accident
from jostle.pipeline.api.page import report_of
from jostle.pipeline.api.preparing import recorded_root
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.present.export import as_bytes, records
from jostle.pipeline.present.report import comparison_page
from jostle.pipeline.present.verdict.changes import AlarmRule, changes_as_json
from jostle.pipeline.present.verdict.page import Grid, Section, number
from jostle.pipeline.results.comparison import Changes
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.runner import carry_out
from jostle.pipeline.settings.setup import Setup
from jostle.pipeline.study.earlier import as_before
from jostle.pipeline.study.run import Run
from jostle.storage.releases.history import History, Release
from jostle.storage.releases.sources import Copy, ReleaseFile, find_releases
from jostle.storage.store import ORIGINAL, Store, fingerprint
from jostle.storage.store.root import Chosen
from jostle.storage.store.verify import BY_ACCIDENT, Inspection
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.content import uncommented
from jostle.storage.wording import some

LATEST_SHOWN = 8


class Refresh:
    """One pass over the releases. The caller holds the lease on `place`."""

    def __init__(self, setup: Setup, place: Store, progress: bool) -> None:
        self.setup = setup
        self.place = place
        self.progress = progress
        self.thresholds = setup.settings.thresholds
        given = self.thresholds.model_fields_set
        strict = "max_drop" in given or self.thresholds.beyond_wobble is False
        self.rule = AlarmRule(self.thresholds.max_drop if strict else None)
        self.history = History(place)
        self.waiting: str | None = None

    def take_in(self) -> None:
        """Releases after one that is still being copied wait for it, to keep their order."""
        self.history.save()  # From now on the folder is known for ours.
        rollback = None  # It waits, since known files after it may lead back to where we were.
        for source in self._sources():
            digest = self.history.digest(source.name, tag := source.tag())
            if digest and (known := self.history.known(digest, self.setup.fingerprint)):
                rollback = self._rollback(source, known) if known.error is None else rollback
                continue
            with source.copy(self.thresholds.settle_seconds) as copy:
                if copy is None:
                    self.waiting = source.name
                    break
                if tag and tag == source.tag():
                    self.history.note_digest(source.name, tag, copy.sha256)
                known = self.history.known(copy.sha256, self.setup.fingerprint)
                if known is None:
                    self._record(rollback)
                    rollback = None
                    self._record(self._release(source, copy))
                elif known.error is None:
                    rollback = self._rollback(source, known)
        self._record(rollback)

    def _sources(self) -> list[ReleaseFile]:
        return find_releases(self.setup.folder, self.setup.settings.data.path)

    def _record(self, release: Release | None) -> None:
        if release is not None:
            self.history.releases.append(release)
            self.history.save()

    def _rollback(self, source: ReleaseFile, known: Release) -> Release | None:
        """Earlier content that follows another is the baseline again, under its old names."""
        previous = self.history.before(source.name)
        if previous is None or previous.folder == known.folder:
            return None
        return replace(
            known,
            name=source.name,
            seen=now(),
            previous=previous.folder,
            clusters=[cluster | {"origin": "restored"} for cluster in known.clusters],
            alarms=known.alarms if known.previous == previous.folder else [],
            reported=False,
        )

    def _release(self, source: ReleaseFile, copy: Copy) -> Release:
        release = Release(
            source.name, copy.sha256, self.setup.fingerprint, now(), ends_a_line=copy.ends_a_line()
        )
        _ = self.setup.study, self.setup.arguments  # A fault in the file is not the release's.
        previous = self.history.before(source.name)
        if previous and not self._is_whole(previous):
            self._rebuild(previous, source.name)
        recorded = None if previous is None else self._stored(previous).root
        try:
            run = self.setup.run_after(self._read(source, copy), recorded)
            self._check(run, release, previous)
        except InputError as error:
            raise_if_accident(error)
            if isinstance(error.__context__, ImportError):  # An extra is missing.
                raise
            release.error = str(error).replace(str(copy.path), source.name)
            return release
        if recorded is not None:
            run = run.continuing(recorded)
        folder = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', source.name)[:60]}-{_key(copy, run)}"
        try:
            self._carry_out(run, folder, f"Running {source.name}.")
        except FitError as error:
            release.error = str(error)
            return release
        release.folder = folder
        release.previous = previous.folder if previous else None
        self._describe(release, previous)
        return release

    def _read(self, source: ReleaseFile, copy: Copy) -> Cohort:
        table = self.setup.read_data(str(copy.path))
        return replace(table, content=replace(table.content, location=source.location))

    def _carry_out(self, run: Run, folder: str | None, news: str) -> None:
        Progress(self.progress).say(news)
        where = self.setup.scheduler, self.setup.settings.run.workers
        carry_out(run, self._store(folder), *where, self.progress)

    def _is_whole(self, release: Release) -> bool:
        try:
            inspection = Inspection(self._store(release.folder))
        except InputError:
            return False
        return inspection.root.complete and all(f.problem == BY_ACCIDENT for f in inspection.faults)

    def _rebuild(self, release: Release, waiting: str) -> None:
        """Run a release again, if its file is still there and the study is the same."""
        store = self._store(release.folder)
        for source in self._sources():
            with source.copy(0) as copy, suppress(InputError):
                if copy is None or copy.sha256 != release.sha256:
                    continue
                runs = self._runs_again(release, self._read(source, copy))
                folder = str(release.folder)
                run = next((r for r in runs if folder.endswith(_key(copy, r))), None)
                if run is None:
                    break
                if not store.is_vacant():
                    Inspection(store).repair()
                self._carry_out(run, release.folder, f"Mending the store of {release.name}.")
                return
        raise OSError(
            f"{waiting} waits, since the store of {release.name} before it is missing or damaged. "
            f"Restore or repair {store}, or put that release's file and study back, or begin a new "
            "history in output.releases."
        )

    def _runs_again(self, release: Release, table: Cohort) -> Iterator[Run]:
        """What the release's run may have been, with the defaults of its time."""
        for folder in filter(None, (release.folder, release.previous)):
            root = recorded_root(self._store(folder))
            if root is not None:
                yield self.setup.run_after(table, root).continuing(root)
        run = self.setup.run_after(table, None)
        yield run
        root = run.noting(**Chosen(by_names=True).model_dump()).new_root()
        # Without a recorded study, no swept value takes the place of the study's own.
        run = self.setup.run_after(table, root.model_copy(update={"study": None}))
        design, sweep = as_before(run.design, run.sweep)
        yield replace(run, design=design, sweep=sweep)

    def _check(self, run: Run, release: Release, previous: Release | None) -> None:
        """Refuse a file that reads well, and yet is not whole."""
        table = run.inputs.table
        if table.id_column is None:
            raise InputError("Releases are compared by id; name the column in data.id.")
        if previous is None:
            return
        old = self._stored(previous).evaluation(ORIGINAL)
        if (
            self.setup.settings.data.features is None
            and "feature" in old
            and (odd := set(map(uncommented, old["feature"])) ^ set(table.features))
        ):
            raise InputError(
                f"Its features differ from those of {previous.name} in {some(sorted(odd))}; mend "
                "the file, or list the ones to use in data.features."
            )
        gone = ~pd.Index(old["case"].astype(str)).isin(table.ids.astype(str))
        if gone.mean() > self.thresholds.max_removed or (~gone).sum() < 2:
            raise InputError(
                f"It lacks {gone.sum():,} of the {len(gone):,} cases of {previous.name}, so it "
                "may be cut short; if it is whole, raise thresholds.max_removed."
            )
        if (
            previous.ends_a_line
            and table.source.lower().endswith(previous.name[-4:].lower())
            and not release.ends_a_line
        ):
            raise InputError(
                f"Unlike {previous.name}, it stops in the middle of a line, so it may be cut "
                "short; if it is whole, end its last line."
            )

    def _describe(self, release: Release, previous: Release | None) -> None:
        """Name the clusters, and write the release's reports."""
        run = self._stored(release)
        stored = run.evaluation(ORIGINAL)
        inherited: dict[Any, str] = {}
        comparison = None if previous is None else Changes(self._stored(previous), run)
        old_names = [] if previous is None else [cluster["name"] for cluster in previous.clusters]
        if comparison is not None:
            old = comparison.clusters.assign(name=old_names)
            inherited = dict(old[old["fate"] == "kept"][["match", "name"]].to_numpy())
        labels = stored.clusters.tolist()
        wishes = [label if "name" in stored else None for label in labels if label not in inherited]
        fresh = iter(self.history.fresh_names(wishes))
        names = [inherited[label] if label in inherited else next(fresh) for label in labels]
        columns = {
            "name": names,
            "cluster": labels,
            "size": stored["size"],
            "recurrence": stored["recurrence"],
        }
        table = pd.DataFrame(columns).assign(
            recurrence_error=stored["recurrence_error"], origin="new"
        )
        known = [cluster["name"] for each in self.history.sound for cluster in each.clusters]
        inks = {name: ink for ink, name in enumerate(dict.fromkeys([*known, *old_names, *names]))}
        run.store.finish(lasting=(lasting := [(name, inks[name]) for name in names]))
        if comparison is not None:
            comparison._call([(name, inks[name]) for name in old_names], lasting)
            table["origin"] = comparison.new_clusters["origin"].to_numpy()
            release.alarms = comparison.alarms(self.rule.max_drop)
            self.write_json(
                f"{release.folder}/comparison.json",
                changes_as_json(comparison, self.rule),
            )
        release.clusters = records(table)
        if self.setup.settings.output.report:
            pages = {"report": report_of(self._stored(release), release.name)}
            if comparison is not None and previous is not None:
                title = f"{previous.name} and {release.name}"
                pages["comparison"] = comparison_page(comparison, self.rule, title)
            for name, page in pages.items():
                self.place.write_file(f"{release.folder}/{name}.html", page.encode())

    def _store(self, folder: str | None) -> Store:
        return Store(f"{self.place}/{folder}/run.zarr")

    def _stored(self, release: Release) -> Stored:
        return Stored(self._store(release.folder))

    def write_json(self, key: str, content: Any) -> None:
        self.place.write_file(key, json.dumps(content, indent=1, allow_nan=False).encode())

    def write_history_table(self) -> None:
        rows = [
            {"release": r.name, "seen": r.seen, **cluster}
            for r in self.history.sound
            for cluster in r.clusters
        ]
        self.place.write_file("history.csv", as_bytes(pd.DataFrame(rows), "csv"))

    def history_section(self) -> Section:
        """Each cluster's size and recurrence in the latest releases."""
        releases = self.history.sound[-LATEST_SHOWN:]
        names = list(dict.fromkeys(cluster["name"] for r in releases for cluster in r.clusters))
        columns = {"cluster": names}
        for release in releases:
            cells = {
                c["name"]: f"{c['size']:,} ({number(c['recurrence'])})" for c in release.clusters
            }
            twice = sum(other.name == release.name for other in releases) > 1
            title = f"{release.seen[:10]} {release.sha256[:4]}" if twice else release.name
            while title in columns:
                title += " again"
            columns[title] = [cells.get(name, "-") for name in names]
        return Section("History: size (recurrence)", [Grid(columns, words=("cluster",))])


def _key(copy: Copy, run: Run) -> str:
    return fingerprint([copy.sha256, run.fingerprints.as_json(), run.size])[:10]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
