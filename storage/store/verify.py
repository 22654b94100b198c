"""Read every chunk of a store to find the lost and the corrupt, and mark them to be redone."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.store import migrate, records
from jostle.storage.store.blocks import DRAWS, STATUS, Key, fit_variables
from jostle.storage.store.store import SETTINGS, Store
from jostle.storage.store.variables import CHALLENGERS, groups_for, variables_of

BY_ACCIDENT = "a fit failed for a fault of the machine"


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
        store.refresh()
        self.store = store
        self.root = store.root()
        study = self.root.study
        kept = (study.posteriors, study.reselect) if study else (False, False)
        widths = {"": self.root.starts}
        if self.root.challenged and self.root.search:
            widths[CHALLENGERS] = self.root.search.challengers
        # The variables that tasks write, each with CHALLENGERS or "" for whose fits it has.
        self.cube = {DRAWS: ""}
        for prefix in widths:
            keys = fit_variables(self.root.sets, *kept, self.root.parameters, prefix)
            self.cube |= dict.fromkeys(keys, prefix)
        self.block = self.root.block or (1, 1)
        self.faults: list[Fault] = []
        self.done = {p: np.zeros((self.root.resamples, n), dtype=bool) for p, n in widths.items()}
        # The done marks come first, since they say which other chunks must exist.
        variables = self._variables()
        for key in sorted(variables, key=lambda key: (key[1] != STATUS[1], key)):
            self.faults += self._faults(*key)
        groups = {path.rsplit("/", up)[0] for path, _ in variables for up in range(3)}
        for group in sorted(groups):
            if not store.is_group(group):
                self.faults.append(Fault(group, "", None, "missing or unreadable"))
        self.settings = dict(self._settings())

    def _settings(self) -> Iterator[tuple[str, "Inspection | None"]]:
        """The sweep's other stores. One whose root is lost cannot be inspected."""
        record = self.root.sweep
        failed: list[Any] = []
        with suppress(InputError):
            failed = list(self.store.peek("sweep", "message", strict=True)[:, 0])
        recorded = zip(record.stores if record else (), failed, strict=False)
        due = {key for key, message in recorded if key and not message}
        # While a sweep grows the root does not list its settings, and the next run reads them.
        for key in sorted(due | set(self.store.setting_keys())):
            try:
                yield key, Inspection(self.store.setting(key))
            except InputError:
                yield key, None

    def every_fault(self) -> dict[str, str]:
        """What is wrong with each object, here and in the sweep's other stores."""
        faults = {fault.key: fault.problem for fault in self.faults}
        for key, inner in self.settings.items():
            own = inner.every_fault() if inner else {"zarr.json": "missing or unreadable"}
            faults |= {f"{SETTINGS}/{key}/{path}": problem for path, problem in own.items()}
        return faults

    def _variables(self) -> set[Key]:
        """What the store must hold: the variables of each stage that is done, or will go on."""
        root = self.root
        keys = {
            (group, name)
            for record in root.stages.values()
            for group, names in record.variables.items()
            for name in names
        }
        live = {*root.stages, *["refits"] * bool(root.block), *["sweep"] * bool(root.sweep)}
        for group in groups_for(root.sets):
            if root.challenged or not group.startswith(CHALLENGERS):
                variables = variables_of(group)
                names = self.store.names(group)
                keys |= {(group, name) for name in names if variables[name].stage in live}
        if root.block:
            keys |= set(self.cube)
        return {key for key in keys if self.store.owns(*key)}

    def _faults(self, group: str, name: str) -> Iterator[Fault]:
        try:
            array = self.store.array(group, name)
        except InputError:
            yield Fault(group, name, None, "missing or unreadable")
            return
        for chunk in np.ndindex(array.grid):
            index = _index(chunk, array.chunks)
            due = self._due((group, name), index)
            try:
                values = self.store.peek(group, name, index, strict=due is None or bool(due.any()))
            except InputError as error:
                yield Fault(group, name, chunk, "corrupt" if error.__cause__ else "missing")
                continue
            if (group, name) in self.cube and name == STATUS[1]:
                done = self.done[self.cube[group, name]]
                done[index][tuple(map(slice, values.shape))] = values != ""
            due = None if due is None else due[tuple(map(slice, values.shape[: due.ndim]))]
            if variables_of(group)[name].lacks(values if due is None else values[due]):
                yield Fault(group, name, chunk, "partly unwritten")
            elif name == "message" and (group, name) in self.cube and _tells_of_accident(values):
                yield Fault(group, name, chunk, BY_ACCIDENT)

    def _due(self, key: Key, index: tuple[slice, ...]) -> NDArray[np.bool_] | None:
        """Which fits or samples of the chunk must be there, or None for all of it."""
        if key == ("sweep", "n_clusters") and self.root.sweep and not self.root.sweep.finished:
            return np.zeros(self.store.array(*key).shape, dtype=bool)
        if key not in self.cube or "refits" in self.root.stages:
            return None
        done = self.done[self.cube[key]]
        return done[index[0], 0] if key == DRAWS else done[index[:2]]

    def spoiled(self) -> int:
        """How many starts and challengers are in a block that has a fault."""
        whole = self.root.resamples * self.root.starts
        theirs = sum(each.spoiled() if each else whole for each in self.settings.values())
        return theirs + sum(int(self._spoiled(prefix).sum()) for prefix in self.done)

    def _spoiled(self, prefix: str) -> NDArray[np.bool_]:
        spoiled = np.zeros(self.done[prefix].shape, dtype=bool)
        width = self._width(prefix)
        for fault in self.faults:
            key = fault.group, fault.name
            if self.cube.get(key) != prefix:
                continue
            if fault.chunk is None:
                return ~np.zeros_like(spoiled)
            rows, columns, *_ = _index(fault.chunk, self.store.array(*key).chunks)
            first = 0 if key == DRAWS else columns.start // width * width
            spoiled[rows, first : first + width] = True
        return spoiled

    def _width(self, prefix: str) -> int:
        """The starts in a block."""
        if not prefix:
            return self.block[1]
        with suppress(InputError):
            return int(self.store.array(prefix + STATUS[0], STATUS[1]).chunks[1])
        return self.done[prefix].shape[1]

    def repair(self) -> None:
        """Undo each stage that has a fault, so that the same study computes it again."""
        store = self.store
        if self.root.study is None:
            raise InputError(
                f"{store} was made from labels; call from_labels again, into a new store."
            )
        spoiled = {prefix: self._spoiled(prefix) for prefix in self.done}
        widths = {prefix: self._width(prefix) for prefix in self.done}
        hurt = {key: each for key, each in self.settings.items() if not each or each.faults}
        if hurt and self.root.sweep:
            records.forget(
                store, "sweep", sweep=self.root.sweep.model_copy(update={"finished": False})
            )
        for key, inner in hurt.items():
            if inner is None:
                store.drop(SETTINGS, key)
            else:
                inner.repair()
        for stage, fields in self._faulty_stages().items():
            records.forget(store, stage, **fields)
        store.update()  # Even if only a group was lost, the run is to be finished again.
        # A block without its done marks is fitted again.
        for prefix, fits in spoiled.items():
            for row, column in np.argwhere(fits[:: self.block[0], :: widths[prefix]]):
                store.delete_file(Fault(prefix + STATUS[0], STATUS[1], (row, column), "").key)
        for fault in self.faults:
            if not fault.name:
                store.write_group(fault.group, {})
            elif fault.chunk is None:
                store.drop(fault.group, fault.name)
            else:
                store.delete_file(fault.key)
        store.flush()

    def _faulty_stages(self) -> dict[str, dict[str, Any]]:
        """Each with the fields that keep it from going on from what it has stored."""
        stages: dict[str, dict[str, Any]] = {}
        for fault in (each for each in self.faults if each.name):
            fields = stages.setdefault(variables_of(fault.group)[fault.name].stage, {})
            key = fault.group, fault.name
            if fault.group == "sweep":
                fields["sweep"] = None
            elif fault.chunk is None and key in self.cube:
                fields["challenged"] = False
                if not self.cube[key]:
                    fields["block"] = None
        return stages


def _tells_of_accident(messages: NDArray[Any]) -> bool:
    return any(map(migrate.ACCIDENT.search, messages.ravel().tolist()))


def _index(chunk: tuple[int, ...], sizes: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(at * size, (at + 1) * size) for at, size in zip(chunk, sizes, strict=True))
