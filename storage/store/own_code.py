"""Fingerprint the user's own functions and classes, and every value that they read."""

import dis
import inspect
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from numbers import Number
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from jostle.storage.store.provenance import fingerprint

Names = tuple[set[str], set[str]]
"""The globals that some code loads, and the attributes."""
_INSTALLED = ("site-packages", "dist-packages", sysconfig.get_path("stdlib"))


def short_name(value: Any) -> str:
    """The package and the name, without the private modules between them, which move."""
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{str(getattr(named, '__module__', '')).split('.')[0]}.{named.__qualname__}"


def is_library(value: Any) -> bool:
    """Installed code goes by its name. Its version is recorded apart."""
    package = str(value.__name__ if inspect.ismodule(value) else value.__module__).split(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    known = package == "jostle" or package in sys.builtin_module_names
    return package != "__main__" and (known or is_installed(file))


def is_installed(file: str) -> bool:
    return any(folder in file for folder in _INSTALLED)


class OwnCode:
    """A fingerprint for each name, so that a refusal can say what changed."""

    def __init__(self) -> None:
        self._noted: dict[str, list[str]] = defaultdict(list)
        self._counters: set[str] = set()
        self.holders: set[str] = set()  # Dicts and objects, of which the code may read only a part.
        self._seen: dict[int, tuple[Any, str]] = {}

    def digests(self) -> dict[str, str]:
        """A function's name ends in (). What a class counts or collects as it runs is left out."""
        kept = (name for name in self._noted if name.partition(".")[2] not in self._counters)
        return {name: fingerprint(self._noted[name]) for name in kept}

    def note(self, name: str, value: Any) -> None:
        digest = self.digest(value)
        name = f"{name}()" if isinstance(value, FunctionType) else name
        if digest not in self._noted[name]:
            self._noted[name].append(digest)

    def digest(self, value: Any) -> str:
        """What the value reads by name is noted under that name, and is no part of this."""
        if value is None or isinstance(value, str | bytes | Number):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"  # Holding the value keeps its id taken.
            self._seen[id(value)] = value, fingerprint(self._content(value))
        return self._seen[id(value)][1]

    def _content(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return self._instructions(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if inspect.ismodule(value):
            return value.__name__
        if isinstance(value, set | frozenset | Mapping):
            return sorted(map(self.digest, value.items() if isinstance(value, Mapping) else value))
        if isinstance(value, list | tuple):
            return list(map(self.digest, value))
        if hasattr(value, "__array__"):
            return fingerprint(np.asarray(value)), self.digest(getattr(value, "axes", []))
        if inspect.ismethod(value):
            return self.digest((value.__func__, value.__self__))
        if isinstance(value, property):
            return self.digest(value.fget)
        if hasattr(value, "__wrapped__") and is_library(type(value)):  # A cache, or a compiler.
            return self.digest(value.__wrapped__)
        with suppress(Exception):  # A lock or an open file has no state that can be told.
            state = value.__reduce_ex__(2)
            return self.digest(state if isinstance(state, str) else state[:3])
        return short_name(value)

    def _instructions(self, code: CodeType) -> Any:
        """Constants by value and not by place, which leaves out the docstring."""
        for before, each in pairwise(dis.get_instructions(code)):
            counts = (before.opname, each.opname) == ("SWAP", "STORE_ATTR")  # As in a.calls += 1.
            if counts or (before.opname, each.argval) == ("LOAD_ATTR", "append"):
                self._counters.add(each.argval if counts else before.argval)
            elif each.opname == "IMPORT_NAME":
                with suppress(Exception):  # The fits will tell.
                    module = import_module(each.argval)
                    if not is_library(module):
                        self._note_names(vars(module), _names_in(code), {id(module)})
        steps = [
            (each.opname, self.digest(code.co_consts[each.arg or 0]))
            if each.opcode in dis.hasconst
            else (each.opname, each.argrepr or each.arg)
            for each in dis.get_instructions(code)
        ]
        return code.co_varnames, code.co_exceptiontable.hex(), steps

    def _function(self, function: FunctionType) -> Any:
        name = short_name(function)
        code = function.__code__
        for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The cell is empty.
                self.note(f"{variable} in {name}", cell.cell_contents)
        if not is_library(function):
            self._note_names(function.__globals__, _names_in(code), set())
        return self.digest((code, function.__defaults__, function.__kwdefaults__, vars(function)))

    def _note_names(self, scope: Mapping[str, Any], names: Names, entered: set[int]) -> None:
        """A module of the user's is searched for each attribute that the code reads anywhere."""
        for name in sorted(names[bool(entered)] & scope.keys() - {"__doc__", "__file__"}):
            value = scope[name]
            library = isinstance(value, FunctionType) and is_library(value)
            if isinstance(value, Mapping) or (hasattr(value, "__dict__") and not callable(value)):
                self.holders.add(name)
            self.note(name, short_name(value) if library else value)
            if inspect.ismodule(value) and not is_library(value) and id(value) not in entered:
                self._note_names(vars(value), names, entered | {id(value)})

    def _class(self, kind: type) -> str:
        for base in (each for each in kind.__mro__ if not is_library(each)):
            for name, member in vars(base).items():
                # Python and scikit-learn keep notes of their own in a class.
                hidden = name.startswith(("__", "_abc_", "_sklearn_")) or name.endswith("_request")
                if not hidden or isinstance(member, FunctionType):
                    self.note(f"{base.__qualname__}.{name}", member)
        return short_name(kind)


def _names_in(code: CodeType) -> Names:
    loads = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    return loads.union(*(n[0] for n in inner)), set(code.co_names).union(*(n[1] for n in inner))
