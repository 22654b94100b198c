"""The part of a run's page about its cases: the map, the look-up, and the least certain."""

from jostle.pipeline.present.report.explorer import MOST_FOUND, explorer
from jostle.pipeline.present.report.figures import cases as case_figures
from jostle.pipeline.present.report.figures import style
from jostle.pipeline.present.report.figures.projection import ShownCases
from jostle.pipeline.present.report.layout import Item, Panel, Part
from jostle.pipeline.present.report.pictures import picture
from jostle.pipeline.present.report.writing.terms import explained
from jostle.pipeline.present.verdict import details
from jostle.pipeline.results.forecast import has_forecast
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.statistics.marks import SURENESS

MOST_LISTED = 20


def cases_part(run: Stored, cases: ShownCases) -> Part:
    stored = cases.stored
    where = cases.telling_map
    items: list[Item] = []
    if where is not None:
        caption = " ".join([where.about, *_what_is_mapped(cases, len(where.rows))])
        items += picture("The cases", caption, case_figures.by_cluster, stored, where)
    total = len(stored["reference"])
    if total > MOST_FOUND:
        items.append(
            f"This page holds {MOST_FOUND:,} of the {total:,} cases: those on the map, and those "
            "that are least sure. jostle export has them all."
        )
    terms = _FORECAST if has_forecast(run) else _OWN_SUPPORT
    panels = [Panel("", [*items, explorer(run, cases, where), terms], "explore")]
    least = details.least_certain(run, ORIGINAL, MOST_LISTED)
    listed = Panel(least.title, least.items, "folded", printed=False)
    more = [explained(listed, forecast=""), explained(Panel.of(details.pairs(run)))]
    return Part("cases", "Cases", [*panels, *more])


def _what_is_mapped(cases: ShownCases, shown: int) -> list[str]:
    said = []
    reference = cases.stored["reference"]
    if (reference < 0).any():
        said.append("Noise is grey.")
    if shown < len(reference):
        said.append(f"It shows {shown:,} of the {len(reference):,} cases, chosen at random.")
    if len(cases.stored.clusters) > style.MOST_CLUSTERS:
        said.append(f"The {style.MOST_CLUSTERS} largest clusters are named.")
    return said


_FORECAST = (
    "A case's forecast is the chance that a new study of this size would put it in the cluster "
    f"that matches its own. It is sure from {SURENESS['sure']}, and fairly sure from "
    f"{SURENESS['fairly sure']}."
)
_OWN_SUPPORT = (
    "Own support is the share of a case's companions in the refits that come from its own cluster; "
    "it is no probability."
)
