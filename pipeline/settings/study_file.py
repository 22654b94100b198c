"""A study file: everything that the flags say, and any pipeline. It names code to run."""

import inspect
import tomllib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline

from jostle.errors import InputError
from jostle.pipeline.api.run import prepare
from jostle.pipeline.settings.study_schema import Settings, check_settings, nearest
from jostle.pipeline.settings.user_code import load, load_scores, with_consensus
from jostle.pipeline.stages.request import Request
from jostle.pipeline.study.design import scheme_of
from jostle.pipeline.study.study import Study
from jostle.storage.locations import is_url
from jostle.storage.tables.reading import OPTIONS, read_added, read_table
from jostle.storage.tables.table import Table
from jostle.tasks.sampling.perturbation import Jitter, MeasurementError, Noise
from jostle.tasks.sampling.resampling import Bootstrap, Resampling, Subsample

_SCHEMES: dict[str, type[Resampling]] = {
    "bootstrap": Bootstrap,
    "subsample": Subsample,
    "errors": MeasurementError,
    "jitter": Jitter,
    "noise": Noise,
}


@dataclass(frozen=True)
class StudyFile:
    path: Path
    settings: Settings

    @classmethod
    def read(cls, name: str) -> "StudyFile":
        path = Path(name).expanduser().absolute()
        try:
            given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"Cannot read {name} ({error.strerror}); check its name.") from None
        except ValueError as error:
            raise InputError(f"{name} is not TOML in UTF-8: {error}.") from None
        return cls(path, check_settings(given, path.name))

    def locate(self, location: str) -> str:
        """A path in the file is relative to the file."""
        return location if is_url(location) else str(self.path.parent / Path(location).expanduser())

    @property
    def store(self) -> str:
        return self.locate(self.settings.output.store or f"{self.path.stem}.zarr")

    @property
    def releases(self) -> str:
        return self.locate(self.settings.output.releases or f"{self.path.stem}-releases")

    @property
    def scheduler(self) -> str:
        named = self.settings.run.scheduler
        return self.locate(named) if named.endswith(".json") else named

    @cached_property
    def study(self) -> Study:
        steps = [
            self._build(step.name, step.parameters, f"steps[{number}]")
            for number, step in enumerate(self.settings.steps, 1)
        ]
        study = Study(make_pipeline(*steps), **self.settings.design.model_dump(exclude_none=True))
        return replace(study, resampling=self._scheme(scheme_of(study)))

    def read_data(self, location: str) -> Table:
        options = self.settings.data.model_dump(include={"id", "features", *OPTIONS})
        return read_table(location, **options)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The arguments of `prepare` that are the same for every table."""
        settings = self.settings
        options = settings.data.model_dump(include=set(OPTIONS))
        added = {
            name: read_added(self.locate(path), options) for name, path in settings.evaluate.items()
        }
        return {
            "study": self.study,
            "evaluate": added,
            "reference": settings.data.reference,
            "missing": settings.data.missing,
            "time_limit": settings.run.time_limit,
            "posteriors": settings.output.posteriors,
            "scores": load_scores(settings.questions.scores, self.path.parent),
            **settings.questions.model_dump(include={"purity", "batch", "pairs", "sweep", "null"}),
        }

    def request(self, table: Table) -> Request:
        asked = self.settings.questions
        return prepare(
            **self.arguments, **with_consensus(table, asked.consensus, asked.consensus_cases)
        )

    def _build(self, name: str, parameters: dict[str, Any], key: str) -> Any:
        module, _, short = name.rpartition(".")
        try:
            kind = load(module, short, self.path.parent)
            known = inspect.signature(kind).parameters
        except Exception as error:
            close = (
                f"the nearest is {nearest(short, dir(error.obj))}"
                if isinstance(error, AttributeError)
                else "give its full name, as in sklearn.decomposition.PCA, and install its package"
            )
            raise InputError(
                f"In {self.path.name}, {key}.class cannot be {name!r} ({error}); {close}."
            ) from None
        values = {
            each: self._value(value, f"{key}.parameters.{each}")
            for each, value in parameters.items()
        }
        try:
            return kind(**values)
        except TypeError as error:
            unknown = [each for each in values if each not in known]
            problem = f"{key} cannot be made: {error}"
            if unknown:
                problem = (
                    f"{key}.parameters.{unknown[0]} is unknown; the nearest valid key is "
                    f"{nearest(unknown[0], known)}"
                )
            raise InputError(f"In {self.path.name}, {problem}.") from None

    def _value(self, value: Any, key: str) -> Any:
        """A parameter may be an estimator itself. TOML has no None, so a word stands for it."""
        if isinstance(value, dict) and "class" in value and value.keys() <= {"class", "parameters"}:
            return self._build(str(value["class"]), value.get("parameters", {}), key)
        if isinstance(value, list):
            return [self._value(each, key) for each in value]
        return None if value == "None" else value

    def _scheme(self, default: Resampling) -> Resampling:
        given = self.settings.resampling.model_dump(exclude_none=True)
        name = given.pop(
            "scheme", "errors" if "errors" in given else type(default).__name__.lower()
        )
        known = inspect.signature(_SCHEMES[name]).parameters
        for key in given.keys() - known.keys():
            raise InputError(
                f"In {self.path.name}, resampling.{key} has no meaning for the scheme {name!r}, "
                f"which takes {', '.join(known)}."
            )
        if name == "errors" and not given:
            raise InputError(f"{self.path.name} lacks the key resampling.errors; add it.")
        return _SCHEMES[name](**given)
