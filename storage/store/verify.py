"""Read every chunk of a store to find the lost and the corrupt, and mark them to be redone."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.store.cube import STATUS, Key, fit_variables, set_group
from jostle.storage.store.store import Store
from jostle.storage.store.variables import variables_of

_DRAWS = ("fits", "draws")


@dataclass(frozen=True)
class Fault:
    """A bad chunk; with no `chunk`, a variable that will not open; with no `name`, a group."""

    group: str
    name: str
    chunk: tuple[int, ...] | None
    problem: str

    @property
    def key(self) -> str:
        end = ["zarr.json"] if self.chunk is None else ["c", *map(str, self.chunk)]
        return "/".join(filter(None, [self.group, self.name, *end]))


class Inspection:
    """The faults of a store, and the blocks of fits that they spoil."""

    def __init__(self, store: Store) -> None:
        self.store, self.root = store, store.root()
        study = self.root.study
        kept = (study.posteriors, study.reselect) if study else (False, False)
        self.cube = [_DRAWS, *fit_variables(self.root.sets, *kept)]
        self.block = self.root.block or (1, 1)
        self.faults: list[Fault] = []
        self.done = np.zeros((self.root.resamples, self.root.starts), dtype=bool)
        # The done marks come first, since they say which other chunks must exist.
        variables = self._variables()
        for key in sorted(variables, key=lambda key: (key != STATUS, key)):
            self.faults += self._faults(*key)
        groups = {part for path, _ in variables for part in (path, path.split("/")[0])}
        for group in sorted(groups):
            if not store.is_group(group):
                self.faults.append(Fault(group, "", None, "missing or unreadable"))

    def _variables(self) -> set[Key]:
        """What the store should hold at the stage that it has reached."""
        root = self.root
        holds: dict[str, Any] = {"consensus": root.complete, "sweep": root.sweep}
        holds |= dict.fromkeys(
            ["fits", "inputs", "reference", *map(set_group, root.sets)], root.reference
        )
        groups = [group for group, held in holds.items() if held]
        keys = {(group, name) for group in groups for name in self.store.names(group)}
        listed = (
            json.loads(self.store.read_file("zarr.json") or "{}").get("consolidated_metadata") or {}
        )
        for path, entry in listed.get("metadata", {}).items():
            group, _, name = path.rpartition("/")
            if entry["node_type"] == "array" and group in groups and name in variables_of(group):
                keys.add((group, name))
        if not root.complete:  # The next run drops these anyway.
            keys = {(g, name) for g, name in keys if variables_of(g)[name].role != "summary"}
        return keys | set(self.cube) if root.block else keys - set(self.cube)

    def _faults(self, group: str, name: str) -> Iterator[Fault]:
        try:
            array = self.store.array(group, name)
        except InputError:
            yield Fault(group, name, None, "missing or unreadable")
            return
        for chunk in np.ndindex(array.cdata_shape if array.ndim else ()):
            index = _index(chunk, array.chunks)
            due = self._due((group, name), index)
            try:
                values = self.store.peek(group, name, index, strict=due is None or bool(due.any()))
            except InputError as error:
                yield Fault(group, name, chunk, "corrupt" if error.__cause__ else "missing")
                continue
            if (group, name) == STATUS:
                self.done[index][tuple(map(slice, values.shape))] = values != ""
            due = None if due is None else due[tuple(map(slice, values.shape[: due.ndim]))]
            if variables_of(group)[name].lacks(values if due is None else values[due]):
                yield Fault(group, name, chunk, "partly unwritten")

    def _due(self, key: Key, index: tuple[slice, ...]) -> NDArray[np.bool_] | None:
        """Which fits or samples of the chunk must be there, or None for all of it."""
        if key == ("sweep", "n_clusters") and self.root.sweep and not self.root.sweep.finished:
            return np.zeros(self.store.array(*key).shape, dtype=bool)
        if key not in self.cube or self.root.complete:
            return None
        return self.done[index[0], 0] if key == _DRAWS else self.done[index[:2]]

    def spoiled(self) -> NDArray[np.bool_]:
        """(sample, start): the fits of every block that has a fault."""
        spoiled = np.zeros(self.done.shape, dtype=bool)
        for fault in self.faults:
            if (key := (fault.group, fault.name)) not in self.cube:
                continue
            if fault.chunk is None:
                return ~np.zeros_like(spoiled)
            rows, columns, *_ = _index(fault.chunk, self.store.array(*key).chunks)
            width = self.block[1]
            first = 0 if key == _DRAWS else columns.start // width * width
            spoiled[rows, first : first + width] = True
        return spoiled

    def repair(self) -> None:
        """Mark what is damaged as not done, so that the same study computes it again."""
        store, root = self.store, self.root
        if root.study is None:
            raise InputError(
                f"{store} was made from labels; call from_labels again, into a new store."
            )
        changes: dict[str, Any] = {"complete": False}
        faults = [fault for fault in self.faults if fault.name]
        for fault in faults:
            if fault.group == "sweep":
                changes["sweep"] = None
            elif variables_of(fault.group)[fault.name].role == "input":
                changes["reference"] = None
            elif fault.chunk is None and (fault.group, fault.name) in self.cube:
                changes["block"] = None
        spoiled = self.spoiled()
        store.update(**changes)
        if spoiled.any():
            height, width = self.block
            for row, column in np.argwhere(spoiled[::height, ::width]):
                store.delete_file(Fault(*STATUS, (row, column), "").key)
        for fault in self.faults:
            if not fault.name:
                store.write_file(fault.key, b'{"zarr_format": 3, "node_type": "group"}')
            elif fault.chunk is None:
                store.drop(fault.group, fault.name)
            else:
                store.delete_file(fault.key)


def _index(chunk: tuple[int, ...], sizes: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(at * size, (at + 1) * size) for at, size in zip(chunk, sizes, strict=True))
