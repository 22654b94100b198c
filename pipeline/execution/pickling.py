"""Send the user's own code with the work, so that no other machine needs its files.

A scheduler then imports nothing of it, and a worker cannot run an older copy that it once imported.
"""

import pickle
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from jostle.errors import InputError
from jostle.storage.store.own_code import is_installed, is_library


class Parcel:
    """A value that stays packed until a task needs it."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.content,)  # Without the cached value.

    @cached_property
    def value(self) -> Any:
        try:
            return pickle.loads(self.content)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"A worker on {socket.gethostname()} cannot load the study ({error}); install the "
                "same packages there."
            ) from None


def packed(values: dict[Any, Any]) -> dict[Any, Parcel]:
    """Pickle each value, with the code of the user's modules in place of their names."""
    with suppress(TypeError, pickle.PicklingError), ExitStack() as registered:
        for module in _own_modules():
            cloudpickle.register_pickle_by_value(module)
            registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return {key: Parcel(cloudpickle.dumps(value)) for key, value in values.items()}
    # That code holds something like a lock or an open file, so workers must import it.
    return {key: Parcel(cloudpickle.dumps(value)) for key, value in values.items()}


def _own_modules() -> Iterator[ModuleType]:
    """The imported modules that are the user's own files, and not an installed package's."""
    for name, module in list(sys.modules.items()):
        parent = sys.modules.get(name.rpartition(".")[0])
        if _file(parent):  # Registering a package covers its modules, unless it has no __init__.py.
            continue
        file = _file(module)
        if not file.endswith(".py") or module.__name__ != name:  # Compiled, or an alias.
            continue
        folder = Path(file.removesuffix("__init__.py")).parent
        if is_library(module) or is_installed(file) or any(folder.glob("*.dist-info")):
            continue
        if name not in cloudpickle.list_registry_pickle_by_value():
            yield module


def _file(module: object) -> str:
    """The module's file, or "" if it has none."""
    if not isinstance(module, ModuleType):
        return ""
    return vars(module).get("__file__") or ""  # getattr could make a lazy module load.
