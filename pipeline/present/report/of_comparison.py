"""The page that compares two runs."""

from jostle.pipeline.present.report.figures import changes as change_figures
from jostle.pipeline.present.report.layout import Item, Page, Panel, Part, cluster_colours
from jostle.pipeline.present.report.pictures import captioned
from jostle.pipeline.present.report.writing.methods import LIMITS
from jostle.pipeline.present.verdict.changes import AlarmRule, changes, run_names
from jostle.pipeline.present.verdict.design import what_ran
from jostle.pipeline.results.comparison import Changes
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count

MOST_MOVED = 5_000


def page(comparison: Changes, rule: AlarmRule | None, title: str | None) -> Page:
    summary, *sections = (
        Panel(section.title, section.items, most_rows=MOST_MOVED)
        for section in changes(comparison, rule, MOST_MOVED)
    )
    alarms = 0 if rule is None else 1
    runs = {"The old run": comparison._old.run, "The new run": comparison._new.run}
    accounts = [Panel(name, what_ran(run).items) for name, run in runs.items()]
    parts = [
        Part(
            "verdict",
            "Verdict",
            [Panel("", summary.items, "verdict"), *sections[:alarms]],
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
    title = title or " and ".join(filter(None, run_names(comparison)))
    heading = f"Two runs compared: {title}" if title else "Two runs compared"
    return Page(heading, subtitle, parts, cluster_colours(comparison._old.run.evaluation(ORIGINAL)))


def _pictures(comparison: Changes) -> list[Item]:
    flow = captioned("Where the cases went", change_figures.flow, comparison)
    change = captioned("Before and after", change_figures.change, comparison, comparison._score)
    return [*flow, *change]
