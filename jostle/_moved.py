"""Where classes were in earlier releases, so that what users pickled then still loads."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MOVED = {
    "pipeline.compare": "pipeline.api.compare",
    "pipeline.result": "pipeline.api.result",
    "pipeline.stored": "pipeline.results.stored",
    "storage.backend": "storage.store.backend",
    "storage.columns": "storage.tables.columns",
    "storage.content": "storage.tables.content",
    "storage.ids": "storage.tables.ids",
    "storage.matrix": "storage.tables.matrix",
    "storage.table": "storage.tables.table",
    "tasks.engines.search": "tasks.engines.selection",
    "tasks.perturbation": "tasks.sampling.perturbation",
    "tasks.resampling": "tasks.sampling.resampling",
    "tasks.succession": "tasks.statistics.succession",
}


def forward(home: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module whose classes are now in `home`."""

    def find(name: str) -> Any:
        if not name.lstrip("_")[:1].isupper():
            raise AttributeError(name)
        return getattr(import_module(f"jostle.{home}"), name)

    return find


class _Finder:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        known = name.startswith("jostle.") and name.removeprefix("jostle.") in _MOVED
        return ModuleSpec(name, self) if known else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary module will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = forward(_MOVED[module.__name__.removeprefix("jostle.")])


sys.meta_path.append(_Finder())
