"""The first screen of a run's page: the answer, one picture of it, and what to do."""

import pandas as pd

from jostle.pipeline.present.report.figures.overview import overview, title_of
from jostle.pipeline.present.report.figures.projection import Map
from jostle.pipeline.present.report.layout import Item, Panel, Part
from jostle.pipeline.present.report.pictures import picture
from jostle.pipeline.present.report.sharing.run import NOTE
from jostle.pipeline.present.report.writing import summary
from jostle.pipeline.present.report.writing.setting import among_settings
from jostle.pipeline.present.verdict import choice, models
from jostle.pipeline.present.verdict.answer import answer, on_forecast, verbs
from jostle.pipeline.present.verdict.merging import merging
from jostle.pipeline.results import forecast, groups
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.voided import method_differs
from jostle.tasks.statistics.marks import MARKS, STABLE
from jostle.tasks.status import OK


def answer_part(run: Stored, table: pd.DataFrame, where: Map | None) -> Part:
    is_usual = run.counts[OK] == run.root.resamples * run.root.starts and run.origin.status == OK
    is_judged = not method_differs(run)  # Otherwise every figure is about another clustering.
    rest = {
        "What to do": summary.what_to_do(run, table),
        "Merged": merging(run) if is_judged else (),
        "The setting": choice.advice_on_settings(run) if is_judged else (),
        "Null": models.on_null(run) if is_judged else (),
        "Fits": () if is_usual else summary.on_fits(run),
        "Caution": run.root.design.warnings,
    }
    panels = [Panel("", summary.led({"First": summary.first(run, table)}), "first")]
    if is_judged:
        sentence, *more = answer(run, table)
        drawn = picture(title_of(run), _caption(run, where), overview, run, where)
        said: list[Item] = [sentence, *([" ".join(more)] if more else [])]
        panels += [
            Panel("", list(filter(None, [among_settings(run)])), "setting"),
            Panel("", said, "answer"),
            Panel("", drawn, "overview"),
        ]
    panels += [
        Panel("", summary.led(rest), "verdict"),
        Panel("", [NOTE] if run.fewest_shown else [], "note"),
    ]
    return Part("verdict", "Verdict", panels, "opening")


def _caption(run: Stored, where: Map | None) -> str:
    said = [
        on_forecast(run),
        f"A cluster {verbs(run)[1]} if that is {MARKS[STABLE]} or more.",
    ]
    if forecast.has_forecast(run):
        said.append("Its lower bound holds about nine times in ten.")
    if groups.is_tested(run):
        said.append(
            "Clusters with no gap between them form a group, which is distinct or, with weaker "
            "gaps around it, likely."
        )
    if where and where.about:
        said.append(f"The map: {where.about[0].lower()}{where.about[1:]}")
    return " ".join(said)
