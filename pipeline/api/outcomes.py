"""The arguments of `Result.outcome`, turned into its models."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.new_data import joining, outcomes
from jostle.pipeline.new_data.class_weights import ClassWeights
from jostle.pipeline.new_data.fits import StoredFits
from jostle.pipeline.new_data.outcome_columns import Columns, Term
from jostle.pipeline.present.outcomes import subject
from jostle.pipeline.results.asked import KeptOutcome, keep_outcome
from jostle.pipeline.results.stored import Stored
from jostle.storage.tables.cohort import Cohort


class Outcomes:
    def __init__(
        self, run: Stored, own: Cohort | None, table: Any, fits: Callable[[], StoredFits]
    ) -> None:
        run.check_complete()
        self.run = run
        self.columns = Columns(run, own, None if table is None else joining.read_beside(run, table))
        self.weights = ClassWeights(run, fits)

    def _censored(self, time: Any, event: Any) -> list[Term]:
        if time is None or event is None:
            raise InputError("A censored time needs both --time and --event (time= and event=).")
        term = self.columns.term
        return [term(time).checked().as_time(), term(event).checked().as_event()]

    def effects(
        self, column: Any, time: Any, event: Any, adjust: Any, predictors: Any, against: Any
    ) -> outcomes.Answer:
        kinds = [column is not None, time is not None or event is not None, bool(predictors)]
        if sum(kinds) != 1:
            raise InputError("Name one outcome: a column, or --time with --event, or --predictors.")
        order = outcomes.class_order(self.run, against)
        others = self.columns.terms(adjust)
        if predictors:
            terms = [each.checked() for each in (*self.columns.terms(predictors), *others)]
            question = outcomes.effect_of(self.run, order, terms)
        else:
            own = (
                self._censored(time, event)
                if column is None
                else [self.columns.term(column).checked()]
            )
            question = outcomes.effect_on(self.run, order, own, others)
        made = outcomes.answer(self.run, question, order, self.weights)
        about = subject(event if column is None else column, [each.name for each in others])
        asked = [about, time, int(order[0]), sorted(set(made.table.get("variable", ())))]
        facts = made.cases, made.by_design, made.obstacle
        keep_outcome(self.run, asked, KeptOutcome(made.table, about, *facts))
        return made

    def survival(self, time: Any, event: Any) -> pd.DataFrame:
        own_time, own_event = self._censored(time, event)
        return outcomes.survival(self.run, own_time, own_event, self.weights.of_cases)
