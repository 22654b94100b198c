"""The scikit-learn pipeline for a study's settings: a named method, or the user's own steps."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline

from jostle.errors import InputError
from jostle.pipeline.settings import user_code
from jostle.pipeline.settings.methods import MethodKeys, TableKind
from jostle.pipeline.settings.options import Settings
from jostle.pipeline.study.methods import METHODS, Idle
from jostle.pipeline.study.own_setting import at_own_setting, places_of
from jostle.pipeline.study.preprocessing import OPTIONS, for_sparse, place_for
from jostle.storage.store import Root
from jostle.tasks.fitting.estimators import locate_parameter
from jostle.tasks.fitting.traits.steps import option_of


@dataclass(frozen=True)
class Pipelines:
    """Builds the pipeline of the study's method, and those of a sweep's other methods."""

    settings: Settings
    keys: MethodKeys
    kind: TableKind
    rivals: list[str]  # The named methods of a sweep.
    spell: Callable[[str], str]  # Gives a key as the user wrote it, for messages.
    folder: Path  # Where the user's own modules are.
    given: Collection[str] | None = None  # The swept parameters that the user fixed; None for all.
    recorded: Root | None = None  # The root from which the study goes on.

    def of(self, name: str, swept: Mapping[str, Any] | None = None) -> Any:
        """The pipeline of one method, with these values of swept parameters."""
        keys = self._keys_for(name)
        steps = [
            user_code.build(step.name, step.parameters, self.spell(f"steps[{at}]"), self.folder)
            for at, step in enumerate(self.settings.steps, 1)
        ]
        pipeline = make_pipeline(*(steps or keys.steps(self.kind)))
        for title, value in keys.set.items():
            place = self._place_of(title, pipeline)
            if place is not None:
                step, parameter = place
                value = user_code.value_of(value, self.spell("method.set"), self.folder)
                pipeline[step].set_params(**{parameter: value})
        sweep = self.settings.questions.sweep
        # This comes before the scaler is settled, which goes by the metric.
        if sweep and self.given is not None and name == self.keys.name:
            pipeline = at_own_setting(pipeline, sweep, self.given, self.recorded)
        for title, value in (swept or {}).items():
            step, parameter = locate_parameter(title, pipeline, list(pipeline))
            pipeline[step].set_params(**{parameter: value})
        if steps:
            return pipeline
        kept = list(pipeline)
        # Unless it is named, the scaler is jostle's, and the parameters may speak against it.
        at = place_for(kept, "top_features")
        is_default = option_of(kept[at]) == "scale" and not self._sets_scaler(pipeline, at)
        after_top = keys.top_features is not None or "top_features" in (sweep or {})
        if is_default and not keys.wants_scaler(kept[at + 1 :], self.kind, after_top):
            del kept[at]
        return make_pipeline(*(for_sparse(kept) if self.kind.sparse else kept))

    def given_by_user(self) -> set[str]:
        """The swept parameters to which a key or a step gives a value, even the default."""
        sweep = self.settings.questions.sweep or {}
        written = self.settings.method
        steps = self.settings.steps
        # The user's own steps say all that they mean.
        given = {t for t in sweep if t in OPTIONS and (steps or t in written.model_fields_set)}
        if steps:
            names_method = "method" not in places_of(sweep, self.of(self.keys.name))
        else:
            names_method = "name" in written.model_fields_set
        if "method" in sweep and names_method:
            given.add("method")
        for name in dict.fromkeys([self.keys.name, *self.rivals]):
            pipeline = self.of(name)
            titles = written.for_method(name).parameters
            taken = set(places_of(titles, pipeline).values())
            taken |= {(at, key) for at, step in enumerate(steps) for key in step.parameters}
            given |= {title for title, at in places_of(sweep, pipeline).items() if at in taken}
        return given

    def rescaled(self, name: str, swept: dict[str, Any]) -> Any:
        """The pipeline with those values, if they add its scaler or take it away."""
        name = name or self.keys.name
        if self.settings.steps or name not in METHODS:
            return None
        pipeline = self.of(name, swept)
        return None if len(pipeline) == len(self.of(name)) else pipeline

    def _keys_for(self, name: str) -> MethodKeys:
        """The keys that apply to one method. A key that no method would use is refused."""
        keys = self.keys
        if self.rivals:
            taken = {key for each in (*self.rivals, keys.name) for key in METHODS[each].takes}
            special = {key for each in METHODS.values() for key in each.takes}
            unused = keys.model_fields_set & (special - taken)
            if unused:
                raise Idle(min(unused), "the methods of the sweep")
            keys = keys.for_method(name)
        given = keys.model_fields_set - {"set"}
        if self.settings.steps and given:
            raise Idle(min(given), "steps of your own")
        return keys

    def _sets_scaler(self, pipeline: Any, at: int) -> bool:
        """Whether the user sets or sweeps it or one of its parameters, and so means to have it."""
        sweep = self.settings.questions.sweep or {}
        for title in (*self.keys.set, *sweep):
            with suppress(InputError):
                if locate_parameter(title, pipeline, list(pipeline))[0] == at:
                    return True
        return "scale" in sweep and self.given is not None and "scale" not in self.given

    def _place_of(self, title: str, pipeline: Any) -> tuple[int, str] | None:
        """The step and parameter of that title, or None if only other swept methods have it."""
        try:
            return locate_parameter(title, pipeline, list(pipeline))
        except InputError:
            for name in self.rivals:
                with suppress(InputError):
                    other = make_pipeline(*self.keys.for_method(name).steps(self.kind))
                    locate_parameter(title, other, list(other))
                    return None
            raise
