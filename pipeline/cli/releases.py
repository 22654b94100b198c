"""Carry out `jostle compare` and `jostle refresh`."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from jostle.errors import InputError
from jostle.pipeline.api.compare import compare
from jostle.pipeline.cli.printing import print_sections
from jostle.pipeline.cli.stopping import stoppable
from jostle.pipeline.present.report import comparison_page
from jostle.pipeline.present.report.saving import check_target, save
from jostle.pipeline.present.verdict.changes import AlarmRule, changes, changes_as_json
from jostle.pipeline.present.verdict.page import Section, named
from jostle.pipeline.releases.refresh import Refresh, now
from jostle.pipeline.settings.setup import Setup
from jostle.storage.releases.history import History, Release
from jostle.storage.store import Store
from jostle.storage.store.lease import InUseError, Lease
from jostle.storage.wording import plural

BAD_INPUT = 2
ALARM = 3


def compare_stores(
    old: str, new: str, as_json: bool, max_drop: float | None, beyond_wobble: bool, page: str | None
) -> int:
    rule = AlarmRule(max_drop) if beyond_wobble or max_drop is not None else None
    if page is not None:
        check_target(page)
    comparison = compare(old, new)
    if page is not None:
        save(comparison_page(comparison, rule), page)
    if as_json:
        print(json.dumps(changes_as_json(comparison, rule), indent=2, allow_nan=False))
    else:
        print_sections(changes(comparison, rule))
    return ALARM if rule and comparison.alarms(max_drop) else 0


def refresh(name: str, flags: dict[str, Any], quiet: bool) -> int:
    setup = Setup(flags, name)
    place = Store(setup.releases)
    History(place)  # Refuses somebody else's folder before a lease is written into it.
    try:
        with stoppable(resumable=True), Lease(place):
            return _refresh(Refresh(setup, place, progress=not quiet), quiet)
    except InUseError as error:
        if not quiet:
            print(f"Another refresh is at work: {str(error).split(';')[0]}.", file=sys.stderr)
        return 0


def _refresh(work: Refresh, quiet: bool) -> int:
    try:
        work.take_in()
    except (InputError, OSError) as error:
        with suppress(OSError):
            work.write_json("status.json", _status(work, [], "failed") | {"error": str(error)})
        raise
    news = [release for release in work.history.releases if not release.reported]
    code = ALARM if any(r.alarms for r in news) else BAD_INPUT if any(r.error for r in news) else 0
    calm = "waiting" if work.waiting else "updated" if news else "unchanged"
    work.write_json(
        "status.json",
        _status(work, news, {ALARM: "alarm", BAD_INPUT: "bad release"}.get(code, calm)),
    )
    sections = [
        _news(work, release) for release in news if not quiet or release.alarms or release.error
    ]
    if any(release.error is None for release in news):
        work.write_history_table()
        sections += [work.history_section()] if sections else []
    if work.waiting and not quiet:
        sections.append(
            Section(work.waiting, ["It is still changing, so it waits for the next refresh."])
        )
    if sections or not quiet:
        print_sections(sections or [Section("Nothing new", ["Every release is in the history."])])
    for release in news:
        release.reported = True
    work.history.save()
    return code


def _status(work: Refresh, news: list[Release], state: str) -> dict[str, Any]:
    def entry(release: Release) -> dict[str, Any]:
        private = ("settings", "ends_a_line", "reported")
        return {key: value for key, value in asdict(release).items() if key not in private}

    sound = work.history.sound
    return {
        "checked": now(),
        "state": state,
        "new": list(map(entry, news)),
        "waiting": work.waiting,
        "latest": entry(sound[-1]) if sound else None,
    }


def _news(work: Refresh, release: Release) -> Section:
    if release.error is not None:
        return Section(f"{release.name}: refused", [release.error])
    fresh = [c["name"] for c in release.clusters if c["origin"] == "new"]
    said = release.alarms or [_calm(work, release)]
    if fresh and release.previous:
        said = [*said, f"New: {plural(len(fresh), 'cluster')} {', '.join(fresh)}."]
    title = release.name + (": alarm" if release.alarms else "")
    compared = release.previous and work.history.original(release).previous == release.previous
    page = "/comparison.html" if compared else "/report.html"
    where = f"{work.place}/{release.folder}{page * work.setup.settings.output.report}"
    return Section(title, [*said, f"See {where}"])


def _calm(work: Refresh, release: Release) -> str:
    if release.previous is None:
        return "The first release."
    first = work.history.original(release)
    if first is not release:
        return (
            f"It is the same as {first.name} of {first.seen[:10]}, whose clusters the next release "
            "will be compared with."
        )
    before = next(each for each in work.history.sound if each.folder == release.previous)
    kept = {cluster["name"] for cluster in release.clusters}
    gone = [cluster["name"] for cluster in before.clusters if cluster["name"] not in kept]
    if gone:
        return (
            f"{named(gone, capital=True)} changed, but no more than in the refits of {before.name}."
        )
    return "Every cluster is kept."
