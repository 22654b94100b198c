"""A run: a study, a data set and a place for the results."""

import uuid
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import nan
from typing import Any

from jostle.pipeline.study.design import Design
from jostle.pipeline.study.earlier import as_recorded
from jostle.pipeline.study.inputs import LABELS, Inputs
from jostle.pipeline.study.others import OtherColumns
from jostle.pipeline.study.questions import Questions
from jostle.pipeline.study.roles import Roles
from jostle.pipeline.study.sweep import SettingGrid, Sweep
from jostle.storage.store import ORIGINAL, Cube, Store, fingerprint, migrate
from jostle.storage.store.root import Account, Choice, Fingerprints, Root, TableRecord, sweep_basis
from jostle.storage.tables.conventions import value_labels
from jostle.tasks.arrays import Labels


@dataclass(eq=False)
class Run:
    """What the user asked for is one. So is each setting, null table and alternative.

    Those others have the user's run as their `parent`, and take its inputs and draws.
    """

    design: Design
    inputs: Inputs
    questions: Questions
    sweep: Sweep | None
    time_limit: float | None
    null_model: str
    null_named: bool  # Whether the user chose the null model.
    store: Store = field(default_factory=Store)
    token: str = ""  # It tells the tasks of one call from those of any other.
    held: tuple[str, ...] = ()  # Columns without a role that its store goes on holding.
    proven: bool = False  # Whether the user's own code was shown to give the store's fits.

    parent: "Run | None" = None
    name: str = ""  # Unique among the runs of a parent. A setting's is its key.
    null_table: int = 0  # Which one takes the place of the user's table, from 1.
    lead: Labels | None = None  # Of an alternative: the study's reference, where its search begins.
    left_out: tuple[int, ...] = ()  # The features that an alternative does not see.
    failure: str | None = None  # Why it could not be fitted. The user's run raises instead.
    fit_seconds: float = nan  # What a start of its reference took, if this call fitted that.
    settings: list["Run"] = field(default_factory=list)  # Those that the runner has opened.

    @property
    def main(self) -> "Run":
        """The user's run."""
        return self.parent or self

    @property
    def root(self) -> Root:
        return self.store.root()

    @property
    def size(self) -> dict[str, Any]:
        return {"resamples": self.design.study.resamples, "starts": self.design.starts}

    @cached_property
    def cube(self) -> Cube:
        """For the stages after the refits."""
        return Cube(self.store)

    @cached_property
    def roles(self) -> Roles:
        """For the stages after the refits."""
        return Roles.of(self.cube)

    @cached_property
    def fingerprints(self) -> Fingerprints:
        identity = self.design.identity
        study = fingerprint([identity.json, identity.code] if identity.code else identity.json)
        # A setting fits a reference of its own, so the user's labels are no part of its data.
        data = self.parent.fingerprints.data if self.parent else self.inputs.fingerprints()
        if self.inputs.given is None:
            data = {part: each for part, each in data.items() if part != LABELS}
        return Fingerprints(study=study, data=data)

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

    def into(self, store: Store) -> "Run":
        return replace(self, store=store, token=uuid.uuid4().hex, settings=[])

    def noting(self, **chosen: Any) -> "Run":
        """With more of what was settled for the user, for the store to record."""
        inputs = replace(self.inputs, chosen=self.inputs.chosen.model_copy(update=chosen))
        return replace(self, inputs=inputs)

    def refit_design(self, choice: Choice | None) -> Design:
        """`choice` is the model that the reference selected."""
        return self.design if self.design.study.reselect else self.design.holding(choice)

    def new_root(self) -> Root:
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
            processors=self.parent.root.processors if self.parent else [],
        )

    def bare_root(self) -> Root:
        """For a run that is only ever read for its fits to the table."""
        return Root(
            study=self.design.identity.json,
            **self.size,
            sets=[ORIGINAL],
            fingerprints=Fingerprints(study=None, data={}),
            design=Account(),
        )

    # Its sweep

    def grid(self, choice: Choice | None) -> SettingGrid | None:
        """Without the `choice` of a study that selects its model, it is only good for planning."""
        if self.sweep is None:
            return None
        if choice not in self._grids:
            self._grids[choice] = self._grid(self.sweep, choice)
        return self._grids[choice]

    @cached_property
    def _grids(self) -> dict[Choice | None, SettingGrid]:
        return {}

    def _grid(self, sweep: Sweep, choice: Choice | None) -> SettingGrid:
        if choice is None and self.design.recipe.traits.criterion:
            return sweep.planned(self.design)
        grid = sweep.grid(self.design.holding(choice))
        search = self.design.search
        about = {
            "asked": fingerprint([self.questions.record().as_json(), search]),
            "basis": sweep_basis(**self.size, search=search),
        }
        return replace(grid, record=grid.record.model_copy(update=about))

    def settings_for(self, choice: Choice | None) -> list["Run"]:
        """A run for each setting that is not this run itself."""
        grid = self.grid(choice)
        keyed = zip(grid.record.stores, grid.settings, strict=True) if grid else ()
        return [self.child(key, each.design, self.store.setting(key)) for key, each in keyed if key]

    def child(self, name: str, design: Design, store: Store, null_table: int = 0) -> "Run":
        """Another design on the same samples, which fits a reference of its own."""
        return replace(
            self,
            design=design,
            inputs=replace(self.inputs, given=None),
            sweep=None,
            store=store,
            proven=False,
            parent=self,
            name=name,
            null_table=null_table,
            settings=[],
        )

    # Going on from a store

    def continuing(self, root: Root) -> "Run":
        """A default that came after the study was recorded does not apply to it."""
        run = self
        if not self.null_named and root.null_model != self.null_model:
            sweep = self.sweep and replace(self.sweep, null_model=root.null_model)
            run = replace(run, null_model=root.null_model, sweep=sweep)
        design, sweep = as_recorded(run.design, run.sweep, root)
        study = design.study._continuing(root.study.as_json() if root.study else {})
        continued = replace(design, study=study)
        if _later_options(continued) != _later_options(design):
            design = continued
        # A run that needs no change is kept, with the fingerprints that it has worked out.
        same = design is run.design and sweep is run.sweep
        return run if same else replace(run, design=design, sweep=sweep)

    def without_standing_sweep(self) -> "Run":
        """Without its sweep, if the store holds that finished from before settings were kept."""
        grid = self.grid(self.root.choice) if self.root.sweep else None
        stands = grid is not None and migrate.sweep_stands(self.root.sweep, grid.record)
        return replace(self, sweep=None) if stands else self


def _later_options(design: Design) -> dict[str, Any]:
    return design.study._later_options(search=design.search)
