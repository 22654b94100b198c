"""The page that compares two runs."""

from collections.abc import Iterator

from jostle.pipeline.api.compare import Comparison
from jostle.pipeline.present.report.figures import changes as change_figures
from jostle.pipeline.present.report.layout import Block, Item, Page, Part, cluster_colours
from jostle.pipeline.present.report.methods import LIMITS
from jostle.pipeline.present.report.pictures import picture
from jostle.pipeline.present.verdict.changes import changes
from jostle.pipeline.present.verdict.design import what_ran
from jostle.pipeline.present.verdict.page import percent
from jostle.storage.wording import count, some
from jostle.tasks.statistics.marks import FATES


def page(found: Comparison, max_drop: float | None, title: str | None) -> Page:
    sections = [Block.of(section) for section in changes(found, max_drop)]
    alarms = 0 if max_drop is None else 1
    runs = {"The old run": found._old.run, "The new run": found._new.run}
    accounts = [Block(name, what_ran(run).items) for name, run in runs.items()]
    parts = [
        Part(
            "verdict", "Verdict", [Block("", list(_summary(found)), "verdict"), *sections[:alarms]]
        ),
        Part("flow", "Flow", [Block("", _pictures(found))]),
        Part("changes", "Changes", sections[alarms:]),
        Part("runs", "What ran", [*accounts, Block("What stability does not show", [LIMITS])]),
    ]
    subtitle = (
        f"{count(len(found.clusters), 'cluster')} in the old run and {len(found.new_clusters):,} "
        f"in the new, with {count(int(found.overlap.to_numpy().sum()), 'case')} in both"
    )
    heading = f"Two runs compared: {title}" if title else "Two runs compared"
    return Page(heading, subtitle, parts, cluster_colours(found.clusters.index))


def _summary(found: Comparison) -> Iterator[tuple[str, str]]:
    old, new = found.clusters, found.new_clusters
    names = {fate.capitalize(): old.index[old["fate"] == fate] for fate in FATES}
    names["New groups in the new run"] = new.index[new["origin"] == "new"]
    kept = f"The new run keeps {len(names.pop('Kept')):,} of {count(len(old), 'old cluster')}."
    lists = [f"{word}: {some(each, 12)}." for word, each in names.items() if len(each)]
    yield "Clusters", " ".join([kept, *lists])
    yield (
        "Cases",
        f"{len(found.added):,} added, {len(found.removed):,} removed and {len(found.changed):,} "
        f"with changed values. Of the shared cases, {len(found.moved):,} moved.",
    )
    yield (
        "The change",
        f"The two references disagree on {percent(found.disagreement)} of the pairs of shared "
        f"cases, which is {'beyond' if found.beyond_refits else 'within'} the old run's own "
        "wobble.",
    )
    if found.differences:
        yield "Caution", "The studies differ too, so the data may not be the cause."


def _pictures(found: Comparison) -> list[Item]:
    flow = picture(
        "Where the cases went",
        "Each bar is a cluster, and a ribbon is as wide as the cases that it carries. A cluster "
        "that was kept keeps its old colour here, whatever the new run calls it.",
        change_figures.flow,
        found,
    )
    recurrence = picture(
        "Recurrence before and after",
        "Each old cluster and its match in the new run, with its fate. A ring alone has no match.",
        change_figures.recurrence_change,
        found,
    )
    return [*flow, *recurrence]
