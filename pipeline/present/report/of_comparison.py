"""The page that compares two runs."""

from collections.abc import Iterator

from jostle.pipeline.present.report.figures import changes as change_figures
from jostle.pipeline.present.report.layout import Item, Page, Panel, Part, cluster_colours
from jostle.pipeline.present.report.pictures import captioned
from jostle.pipeline.present.report.writing.methods import LIMITS
from jostle.pipeline.present.verdict.changes import AlarmRule, changes, doubts
from jostle.pipeline.present.verdict.design import what_ran
from jostle.pipeline.present.verdict.page import named, percent
from jostle.pipeline.results.comparison import Changes
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count
from jostle.tasks.statistics.marks import FATES

MOST_MOVED = 5_000


def page(comparison: Changes, rule: AlarmRule | None, title: str | None) -> Page:
    sections = [
        Panel(section.title, section.items, most_rows=MOST_MOVED)
        for section in changes(comparison, rule, MOST_MOVED)
    ]
    alarms = 0 if rule is None else 1
    runs = {"The old run": comparison._old.run, "The new run": comparison._new.run}
    accounts = [Panel(name, what_ran(run).items) for name, run in runs.items()]
    parts = [
        Part(
            "verdict",
            "Verdict",
            [Panel("", list(_summary(comparison)), "verdict"), *sections[:alarms]],
        ),
        Part("flow", "Flow", [Panel("", _pictures(comparison))]),
        Part("changes", "Changes", sections[alarms:]),
        Part("runs", "What ran", [*accounts, Panel("What stability does not show", [LIMITS])]),
    ]
    subtitle = (
        f"{count(len(comparison.clusters), 'cluster')} in the old run and "
        f"{len(comparison.new_clusters):,} in the new, with "
        f"{count(int(comparison.overlap.to_numpy().sum()), 'case')} in both"
    )
    heading = f"Two runs compared: {title}" if title else "Two runs compared"
    return Page(heading, subtitle, parts, cluster_colours(comparison._old.run.evaluation(ORIGINAL)))


def _summary(comparison: Changes) -> Iterator[tuple[str, str]]:
    old = comparison.clusters
    new = comparison.new_clusters
    names = {fate: old.index[old["fate"] == fate] for fate in FATES}
    kept = f"The new run keeps {len(names.pop('kept')):,} of {count(len(old), 'old cluster')}."
    lists = [f"The old {named(each)} {fate}." for fate, each in names.items() if len(each)]
    fresh = new.index[new["origin"] == "new"]
    if len(fresh):
        lists.append(f"No old cluster is much like the new {named(fresh)}.")
    yield "Clusters", " ".join([kept, *lists])
    yield (
        "Cases",
        f"{len(comparison.added):,} added, {len(comparison.removed):,} removed and "
        f"{len(comparison.changed):,} with changed values. Of the shared cases, "
        f"{len(comparison.moved):,} moved.",
    )
    yield (
        "The change",
        f"The two references disagree on {percent(comparison.disagreement)} of the pairs of shared "
        f"cases, which is {'more' if comparison.beyond_refits else 'no more'} than the old run's "
        "own refits do.",
    )
    yield from (("Caution", each) for each in doubts(comparison))
    if comparison.differences:
        yield "Caution", "The studies differ too, so the data may not be the cause."


def _pictures(comparison: Changes) -> list[Item]:
    flow = captioned("Where the cases went", change_figures.flow, comparison)
    change = captioned("Before and after", change_figures.change, comparison, comparison._score)
    return [*flow, *change]
