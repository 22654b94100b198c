"""The one translator: from `Settings`, whether typed as flags or kept in a file, to a run."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from jostle.errors import InputError
from jostle.pipeline.api.preparing import prepare, recorded_root
from jostle.pipeline.settings import finding, user_code
from jostle.pipeline.settings.faults import check_settings
from jostle.pipeline.settings.fingerprints import fingerprint_of
from jostle.pipeline.settings.methods import MethodKeys, TableKind
from jostle.pipeline.settings.options import options
from jostle.pipeline.settings.pipelines import Pipelines
from jostle.pipeline.settings.upgrading import upgraded
from jostle.pipeline.study.defaults.scaling import named_as_axes
from jostle.pipeline.study.defaults.scheme import needs_subsample, scheme_of
from jostle.pipeline.study.methods import METHODS, Idle
from jostle.pipeline.study.run import Run
from jostle.pipeline.study.spelling import literal
from jostle.pipeline.study.study import SlurmJobs, Study
from jostle.storage.locations import is_url
from jostle.storage.store import Root, Store
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.options import OPTIONS
from jostle.storage.tables.reading import as_cohort, read_added

_OF_THE_RUN = ("reference", "missing", "keep", "weights", "counts")
"""The other keys of [data] are for `read_table`."""


class Setup:
    def __init__(
        self, flags: Mapping[str, Any], file: str | None = None, components: int = 0
    ) -> None:
        """`flags` are values by option, which take the place of those in the study `file`.

        With `components`, a named method begins by reducing a sparse table to that many.
        """
        self.flags = flags
        self.components = components
        self.file = Path(file).expanduser().absolute() if file else None
        self.folder = self.file.parent if self.file else Path.cwd()
        try:
            tables = tomllib.loads(self.file.read_text(encoding="utf-8-sig")) if self.file else {}
        except OSError as error:
            raise InputError(f"Cannot read {file} ({error.strerror}); check its name.") from None
        except ValueError as error:
            raise InputError(f"{file} is not TOML in UTF-8: {error}.") from None
        for name, value in flags.items():
            table, _, key = name.rpartition(".")
            holder = tables.setdefault(table, {}) if table else tables
            if isinstance(holder, dict):
                holder[key] = value
        settings = check_settings(tables, self.file.name if self.file else "", self.spell)
        self.settings = upgraded(settings) if self.file else settings

    def spell(self, key: str) -> str:
        """An option as the user wrote it, to begin a message."""
        if self.file and key not in self.flags:
            return f"In {self.file.name}, {key}"
        return options()[key.partition("[")[0]].flag

    def locate(self, key: str, location: str) -> str:
        """A path in a study file is relative to the file."""
        as_it_is = key in self.flags or is_url(location)
        return location if as_it_is else str(self.folder / Path(location).expanduser())

    @property
    def store(self) -> str | None:
        named = self.settings.output.store or (self.file and f"{self.file.stem}.zarr")
        return self.locate("output.store", named) if named else None

    @property
    def releases(self) -> str:
        named = self.settings.output.releases or f"{self.file and self.file.stem}-releases"
        return self.locate("output.releases", named)

    @property
    def scheduler(self) -> str | SlurmJobs:
        named = self.settings.run.scheduler
        if named == "slurm":
            return SlurmJobs(**self.settings.slurm.model_dump())
        for key in (each for each in self.flags if each.startswith("slurm.")):
            raise InputError(f"{self.spell(key)} needs --scheduler slurm.")
        return self.locate("run.scheduler", named) if named.endswith(".json") else named

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint_of(self.settings)

    @cached_property
    def study(self) -> Study:
        """As far as it is known before the table is read, and so without a default scaler."""
        kind = self._kind._replace(embedding=True)  # Only so that no scaler is added.
        if not self._goes_by_labels:
            return self._study(self._method(None), kind, None)
        errors = []
        for keys in (*finding.candidates(self.settings.method, self.rivals, 2), self._method(None)):
            try:
                return self._study(keys, kind, None)
            except InputError as error:
                errors.append(error)
        raise errors[0]

    @property
    def _kind(self) -> TableKind:
        data = self.settings.data
        mixed = bool(data.categorical or data.ordinal)
        return TableKind(data.distances, mixed, components=self.components)

    @property
    def _goes_by_labels(self) -> bool:
        """Whether the user's labels settle what the settings leave open about a named method."""
        selects = self.settings.design.reselect or len(self.settings.method.wanted.sizes) > 1
        return bool(self.settings.data.reference) and not (self.settings.steps or selects)

    @cached_property
    def rivals(self) -> list[str]:
        """The named methods of a sweep."""
        names = (self.settings.questions.sweep or {}).get("method", [])
        known = all(isinstance(name, str) and name in METHODS for name in names)
        return names if known and not self.settings.steps else []

    @cached_property
    def recorded(self) -> Root | None:
        return recorded_root(Store(self.store)) if self.store else None

    @property
    def _is_fixed(self) -> bool:
        """Whether the study is what it is, whatever is swept beside it."""
        return bool(self.settings.data.reference) or self.settings.design.reselect

    def _selects_k(self, recorded: Root | None) -> bool:
        """Whether the method selects a model although K is swept."""
        method = self.settings.method
        if self.rivals or "criterion" not in METHODS[method.name].takes:
            return False
        set_names = {title.rpartition("__")[2] for title in method.set}
        sets_selection = set_names & {"n_components", "covariance_types", "criterion"}
        if self._is_fixed or method.criterion or method.wanted.selects_family or sets_selection:
            return True
        return recorded is not None and (recorded.study is None or bool(recorded.design.criterion))

    def _method(self, recorded: Root | None) -> MethodKeys:
        """What a sweep varies need not be given too: its first value stands in, or the store's."""
        method = self.settings.method
        sweep = self.settings.questions.sweep or {}
        if self.settings.steps or not sweep:
            return method
        first = {title: values[0] for title, values in sweep.items() if values}
        record = self.recorded and self.recorded.sweep
        if record and record.values:
            own = record.values[record.settings.index(record.own)]
            first |= {title: literal(own[title]) for title in first if title in own}
        stand_ins = {"name": first["method"]} if self.rivals else {}
        if type(first.get("k")) is int and first["k"] > 0 and not self._selects_k(recorded):
            stand_ins["k"] = first["k"]
        given = method.model_dump(exclude_unset=True)
        if not self.rivals and "k" not in METHODS[method.name].takes:
            return method
        return MethodKeys(**stand_ins | given)

    def _study(self, keys: MethodKeys, kind: TableKind, recorded: Root | None) -> Study:
        table = "method"
        try:
            pipeline = self._pipelines(keys, kind, recorded).of(keys.name)
            study = Study(pipeline, **self.settings.design.model_dump())
            table = "resampling"
            chosen = recorded.design.chosen if recorded else None
            resampling = self.settings.resampling
            misled = needs_subsample(study, {"method": self.rivals}, chosen)
            default = scheme_of(study, misled and resampling.repeats is None)
            return replace(study, resampling=resampling.build(default))
        except Idle as idle:
            key = self.spell(f"{table}.{idle.args[0]}")
            beside = idle.args[1]
            raise InputError(f"{key} has no meaning with {beside}; drop one of them.") from None

    def _pipelines(self, keys: MethodKeys, kind: TableKind, recorded: Root | None) -> Pipelines:
        as_written = Pipelines(self.settings, keys, kind, self.rivals, self.spell, self.folder)
        if self._is_fixed or not self.settings.questions.sweep:
            return as_written
        return replace(as_written, given=as_written.given_by_user(), recorded=recorded)

    def read_data(self, location: str | None = None) -> Cohort:
        """The table at `location`, or else the one that the settings name."""
        path = location or self.locate("data.path", self.settings.data.path)
        return as_cohort(path, **self.reading)

    @property
    def reading(self) -> dict[str, Any]:
        """The arguments of `read_table` that were given."""
        return self.settings.data.model_dump(exclude={"path", *_OF_THE_RUN}, exclude_unset=True)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The arguments of `prepare` that are the same for every table."""
        settings = self.settings
        reading = settings.data.model_dump(include=set(OPTIONS))
        return {
            "evaluate": {
                name: read_added(self.locate("evaluate", path), reading, settings.data.exclude)
                for name, path in settings.evaluate.items()
            },
            **settings.data.model_dump(include={*_OF_THE_RUN}),
            **settings.questions.model_dump(exclude={"consensus_cases"}),
            "scores": user_code.load_scores(settings.questions.scores, self.folder),
            "time_limit": settings.run.time_limit,
            "posteriors": settings.output.posteriors,
        }

    def run_on(self, table: Cohort) -> Run:
        """For the store that the settings name."""
        return self.run_after(table, self.recorded)

    def run_after(self, table: Cohort, recorded: Root | None) -> Run:
        """With the defaults of the run that has that root."""
        table, arguments = self._with_consensus_cases(table)

        def run_for(keys: MethodKeys, **changes: Any) -> Run:
            return self._prepare(keys, table, recorded, arguments | changes)

        method = self._method(recorded)
        if not self._goes_by_labels:
            return run_for(method)
        if recorded and recorded.design.chosen.by_names and method.k is not None:
            return run_for(method)
        keys, found = finding.method_for_labels(
            self.settings, self.rivals, table, recorded, run_for
        )
        return run_for(keys).noting(method=found)

    def _prepare(
        self, keys: MethodKeys, table: Cohort, recorded: Root | None, arguments: dict[str, Any]
    ) -> Run:
        def prepared(kind: TableKind) -> Run:
            kind = kind._replace(sparse=table.stays_sparse)
            study = self._study(keys, kind, recorded)
            pipelines = self._pipelines(keys, kind, recorded)
            sweep = arguments["sweep"]
            if self.rivals and sweep:
                sweep = sweep | {"method": {name: pipelines.of(name) for name in self.rivals}}
            asked: dict[str, Any] = arguments | {"sweep": sweep, "rescale": pipelines.rescaled}
            return prepare(study, table, recorded=recorded, given=pipelines.given, **asked)

        if recorded and recorded.design.chosen.by_names:
            embedding = named_as_axes(list(table.chosen))
            return prepared(self._kind._replace(embedding=embedding, by_names=True))
        # Only a run knows the features, since columns with a role are none.
        run = prepared(self._kind)
        if not run.inputs.chosen.embedding or self.settings.steps or keys.scale is not None:
            return run  # The usual case.
        unscaled = prepared(self._kind._replace(embedding=True))
        usually, now = (each.design.recipe.traits.standardises for each in (run, unscaled))
        return unscaled.noting(unscaled=usually and not now)

    def _with_consensus_cases(self, table: Cohort) -> tuple[Cohort, dict[str, Any]]:
        name = self.settings.questions.consensus_cases
        if name is None:
            return table, self.arguments
        column = table.column(name).dropna()
        if not column.isin([True, False, 0, 1]).all():
            raise InputError(
                f"The consensus cases need a column of true or false, unlike {name!r}."
            )
        marked = column.astype(bool).reindex(range(len(table)), fill_value=False).to_numpy()
        return table.reserve({name: "consensus cases"}), self.arguments | {"consensus": marked}
