"""What one call asks for, and how much of it a store already holds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jostle.pipeline.study.design import Design
from jostle.pipeline.study.earlier import as_recorded
from jostle.pipeline.study.inputs import Inputs
from jostle.pipeline.study.others import OtherColumns
from jostle.pipeline.study.plan import Needs, make_layout
from jostle.pipeline.study.questions import Questions
from jostle.pipeline.study.sweep import Setting, SettingGrid, Sweep
from jostle.storage.store import ORIGINAL, Layout, fingerprint
from jostle.storage.store.root import KEPT, Choice, Fingerprints, Root, TableRecord
from jostle.storage.tables.conventions import value_labels
from jostle.tasks.fitting.findings import MOST_CHALLENGERS
from jostle.tasks.fitting.search import ROUNDS


@dataclass(frozen=True)
class Request:
    """Everything that one call asks for, checked."""

    design: Design
    inputs: Inputs
    questions: Questions
    sweep: Sweep | None
    time_limit: float | None
    null_model: str
    null_named: bool
    held: tuple[str, ...] = ()  # Columns without a role that an older store goes on holding.
    proven: bool = False  # Whether its own code was shown to give the store's fits.

    @cached_property
    def fingerprints(self) -> Fingerprints:
        identity = self.design.identity
        study = fingerprint([identity.json, identity.code] if identity.code else identity.json)
        return Fingerprints(study=study, data=self.inputs.fingerprints())

    @cached_property
    def others(self) -> OtherColumns:
        return OtherColumns(self.inputs.table, self.questions, self.held)

    @cached_property
    def table_record(self) -> TableRecord:
        table = self.inputs.table
        return TableRecord(
            location=table.content.location,
            reading=dict(table.content.reading or {}),
            value_labels=value_labels(table),
        )

    @property
    def size(self) -> dict[str, Any]:
        return {"resamples": self.design.study.resamples, "starts": self.design.starts}

    def refit_design(self, choice: Choice | None) -> Design:
        return self.design if self.design.study.reselect else self.design.holding(choice)

    def layout(self, workers: int, choice: Choice | None = None, cost: int = 1) -> Layout:
        study, recipe = self.design.study, self.refit_design(choice).recipe
        cases = {name: len(ids) for name, (ids, _) in self.inputs.sets().items()}
        size = study.resamples, self.design.starts
        return make_layout(
            *size,
            cases,
            recipe.components,
            study.reselect,
            workers,
            recipe.traits.compiled,
            cost,
        )

    def needs(self, layout: Layout, clusters: int | None = None) -> Needs:
        """Before the reference is known, a method that finds its own K is taken to find ten."""
        traits, features = self.design.recipe.traits, len(self.inputs.table.features)
        fitted = max(traits.sizes, default=10)
        if clusters is None:
            given = self.inputs.given
            clusters = fitted if given is None else len(np.unique(given.labels))
        chosen = 0 if self.questions.consensus is None else len(self.questions.consensus)
        values = self.inputs.values[ORIGINAL]
        # A sparse cell takes 12 bytes with its index, where a dense one takes 8.
        filled = 1.5 * values.nnz / (values.shape[0] * features) if self.inputs.is_sparse else 1.0
        challengers = 0 if self.design.search == "off" else MOST_CHALLENGERS
        layout = replace(layout, starts=layout.starts + challengers)
        searched = min(len(traits.models), ROUNDS[0][1]) if challengers else 0
        return Needs(
            layout,
            features,
            clusters,
            fitted_clusters=fitted if traits.sizes else clusters,
            pairwise=traits.pairwise_bytes,
            matrices=fitted if traits.covariance_matrices and traits.keeps_width else 0,
            held_models=ROUNDS[-1][0] + 2 * searched if searched else 0,
            consensus=chosen,
            null=bool(self.sweep and self.sweep.nulls),
            filled=filled,
            distances=self.inputs.table.distances,
            most_pairwise=None if traits.precomputed else traits.most_pairwise,
            parameters=traits.keeps_parameters,
            links=100 * self.design.recipe.model.n_neighbors if traits.on_graph else 0,
        )

    def grid(self, choice: Choice | None) -> SettingGrid | None:
        if self.sweep is None:
            return None
        if choice is None and self.design.recipe.traits.criterion:
            return self.sweep.planned(self.design)
        asked = fingerprint([self.questions.record().as_json(), self.design.search])
        return self.sweep.grid(self.design.holding(choice), asked)

    def at(self, setting: Setting) -> "Request":
        """One setting alone, which fits a reference of its own."""
        inputs = replace(self.inputs, given=None)
        return replace(self, design=setting.design, inputs=inputs, sweep=None, proven=False)

    def whole_needs(self, workers: int, choice: Choice | None = None) -> Needs:
        """With those of every setting."""
        grid = self.grid(choice)
        apart = zip(grid.settings, grid.record.stores, strict=True) if grid else ()
        others = [self.at(setting) for setting, key in apart if key]
        own, *theirs = (
            each.needs(each.layout(workers, None if at else choice, 1 + len(others)))
            for at, each in enumerate([self, *others])
        )
        return replace(own, settings=tuple(theirs))

    def noting(self, **chosen: Any) -> "Request":
        """With more of what was settled for the user, for the store to record."""
        inputs = replace(self.inputs, chosen=self.inputs.chosen.model_copy(update=chosen))
        return replace(self, inputs=inputs)

    def continuing(self, root: Root) -> "Request":
        """A new default does not apply to a study that was recorded without it."""
        request = self if self.null_named else self._with_null(root.null_model)
        design, sweep = as_recorded(request.design, request.sweep, root)
        if design is not request.design or sweep is not request.sweep:
            request = replace(request, design=design, sweep=sweep)
        study = design.study._continuing(root.study.as_json() if root.study else {})
        design = replace(design, study=study)
        if study._later_options(search=design.search) == self.design.study._later_options(
            search=self.design.search
        ):
            return request
        return replace(request, design=design)

    def _with_null(self, null_model: str) -> "Request":
        if null_model == self.null_model:
            return self
        sweep = self.sweep and replace(self.sweep, null_model=null_model)
        return replace(self, null_model=null_model, sweep=sweep)

    def root(self) -> Root:
        """The root of a new store."""
        identity = self.design.identity
        return Root(
            study=identity.json,
            non_default=identity.non_default,
            code=identity.code,
            **self.size,
            sets=list(self.inputs.sets()),
            fingerprints=self.fingerprints,
            design=self.design.account(self.inputs),
            table=self.table_record,
            null_model=self.null_model,
            parameters=self.design.recipe.traits.keeps_parameters,
        )

    def is_summarised(self, root: Root) -> bool:
        """Whether a store of this study already has this size and answers these questions."""
        if root.search_mode != self.design.search:
            return False
        same_size = not self.outgrows(root)
        # There is no telling whether the user's score functions are the same as last time.
        answered = root.questions == self.questions.record() and not self.questions.scores
        return bool(root.complete and same_size and answered and not self.has_more_time(root))

    def outgrows(self, root: Root) -> bool:
        return any(getattr(root, name) != size for name, size in self.size.items())

    def has_more_time(self, root: Root) -> bool:
        """Whether fits that ran out of time get another go."""
        return bool(self.time_limit and root.time_limit and self.time_limit > root.time_limit)

    def has_columns(self, root: Root) -> bool:
        """Whether a store has the table's other columns as they are now, and knows of the table."""
        ours, theirs = self.table_record, root.table
        if theirs == TableRecord():  # An older store is not rewritten for the table's place alone.
            ours = ours.model_copy(update={"location": None})
        kept = [name for name, role in self.inputs.table.roles.items() if role == KEPT]
        if ours != theirs or not all(map(root.shows, kept)):
            return False
        return root.columns == self.others.fingerprint or not (root.columns or kept)

    def is_done(self, root: Root) -> bool:
        if not self.is_summarised(root):
            return False
        unchecked = self.inputs.given is not None and root.reproduction is None
        if unchecked or not self.has_columns(root):
            return False
        grid = self.grid(root.choice)
        return grid is None or bool(root.sweep and root.sweep.holds(grid.record))
