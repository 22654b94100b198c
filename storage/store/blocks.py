"""The cube as tasks write it: a block at a time, with the challengers in arrays of their own."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle.storage.store.backend import damage
from jostle.storage.store.store import Store
from jostle.storage.store.variables import CHALLENGERS, variables_of

ORIGINAL = "original"
COMMON = "common"

Key = tuple[str, str]
STATUS: Key = ("fits", "status")
DRAWS: Key = ("fits", "draws")

# Summaries read only the headline fit's posteriors, so large ones get a chunk to themselves.
_POSTERIORS_APART = 2**18


def set_group(name: str) -> str:
    return f"sets/{name}"


@dataclass(frozen=True)
class Block:
    """The fits whose chunks one task owns."""

    samples: range
    starts: range

    @property
    def index(self) -> tuple[slice, slice]:
        rows = slice(self.samples.start, self.samples.stop)
        return rows, slice(self.starts.start, self.starts.stop)


@dataclass(frozen=True)
class Layout:
    """The cube's shape, and how it is cut into blocks."""

    samples: int
    starts: int
    block_samples: int
    block_starts: int
    cases: Mapping[str, int]  # The size of each evaluation set.
    components: int
    choices: bool  # Whether each fit records the model that it selected.
    prefix: str = ""  # CHALLENGERS, or nothing for the starts.
    parameters: bool = False
    scored: int | None = None
    """If a fit is kept only as its Jaccard index with each reference cluster, their number."""

    @property
    def status(self) -> Key:
        return self.prefix + STATUS[0], STATUS[1]

    def of_challengers(self, number: int) -> "Layout":
        width = min(number, self.block_starts) if self.block_starts < self.starts else number
        return replace(self, starts=number, block_starts=width, prefix=CHALLENGERS)

    def groups(self) -> list[str]:
        return [self.prefix + group for group in ("fits", *map(set_group, self.cases))]

    def blocks(self) -> Iterator[Block]:
        for samples in cut(range(self.samples), self.block_samples):
            for starts in cut(range(self.starts), self.block_starts):
                yield Block(samples, starts)

    def bytes_of(self, block: Block) -> int:
        fits = len(block.samples) * len(block.starts)
        if self.scored is not None:
            return 8 * fits * self.scored
        return 4 * fits * sum(self.cases.values()) * (1 + self.components)

    def variables(self) -> list[Key]:
        if self.scored is not None:
            keys = [(set_group(ORIGINAL), "best_jaccard"), ("fits", "objective"), STATUS]
            return [(self.prefix + group, name) for group, name in keys]
        return fit_variables(
            self.cases, self.components > 0, self.choices, self.parameters, self.prefix
        )

    def own_variables(self, store: Store) -> list[Key]:
        """With the draws, which are stored once for a study and all its settings."""
        has_draws = not self.prefix and self.scored is None and store.owns(*DRAWS)
        return [DRAWS, *self.variables()] if has_draws else self.variables()

    def sizes(self, group: str) -> dict[str, int]:
        group = group.removeprefix(self.prefix)
        cases = self.cases[group.removeprefix("sets/") if group != "fits" else ORIGINAL]
        return {
            "sample": self.samples,
            "start": self.starts,
            "case": cases,
            "component": self.components,
            "cluster": self.scored or 0,
        }


def fit_variables(
    sets: Iterable[str], posteriors: bool, choices: bool, parameters: bool, prefix: str
) -> list[Key]:
    """The variables over (sample, start, ...), with the done mark last."""
    of_sets = ["labels"] + (["posteriors"] if posteriors else [])
    of_fits = ["objective", "n_iter", "message"] + (
        ["chosen_k", "chosen_family"] if choices else []
    )
    of_fits += ["parameters"] if parameters else []
    keys = [(set_group(name), variable) for name in sets for variable in of_sets]
    keys += [*(("fits", variable) for variable in of_fits), STATUS]
    return [(prefix + group, variable) for group, variable in keys]


def cut(whole: range, size: int) -> list[range]:
    """Consecutive pieces of at most `size`."""
    return [whole[first : first + size] for first in range(0, len(whole), size)]


def allocate(store: Store, layout: Layout) -> None:
    """Create the empty cube."""
    groups: dict[str, dict[str, dict[str, int]]] = {}
    for group, name in layout.own_variables(store):
        sizes = layout.sizes(group)
        chunks = {"sample": layout.block_samples, "start": layout.block_starts}
        if name == "posteriors" and sizes["case"] * layout.components > _POSTERIORS_APART:
            chunks["start"] = 1
        groups.setdefault(group, {})[name] = chunks
    for group, variables in groups.items():
        store.allocate_several(group, layout.sizes(group), variables)
    _number(store, layout)


def grow(store: Store, layout: Layout) -> None:
    """Make room for more samples or starts. What is written stays where it is."""
    for group, name in layout.own_variables(store):
        store.resize(group, name, layout.sizes(group))
    _number(store, layout)


def _number(store: Store, layout: Layout) -> None:
    numbers = {"sample": np.arange(layout.samples), "start": np.arange(layout.starts)}
    for group in layout.groups() if layout.scored is None else ():
        store.save_variables(group, numbers)


def finished_fits(store: Store) -> int:
    return int((store.peek(*STATUS) != "").sum()) if store.root().block else 0


def reopen(store: Store, layout: Layout, message: str) -> None:
    """Mark the fits whose message starts so as not done."""
    again = np.strings.startswith(store.peek(layout.status[0], "message"), message)
    store.write_region(*layout.status, ..., np.where(again, "", store.peek(*layout.status)))


def unfinished(store: Store, layout: Layout) -> dict[Block, int]:
    """Each block that has fits left to do, and how many."""
    missing = store.peek(*layout.status) == ""
    left = {block: int(missing[block.index].sum()) for block in layout.blocks()}
    return {block: fits for block, fits in left.items() if fits}


def load_block(store: Store, layout: Layout, block: Block) -> dict[Key, NDArray[Any]]:
    """The block's arrays, holding its finished fits and room for the others."""
    done = store.peek(*layout.status, block.index) != ""
    if done.any():
        return {key: _finished_part(store, key, block, done) for key in layout.variables()}
    own = {"sample": len(block.samples), "start": len(block.starts)}
    return {
        (group, name): variables_of(group)[name].blank(layout.sizes(group) | own)
        for group, name in layout.variables()
    }


def _finished_part(store: Store, key: Key, block: Block, done: NDArray[Any]) -> NDArray[Any]:
    """Writing a block again must not turn a lost chunk into one that looks sound."""
    variable = variables_of(key[0])[key[1]]
    values = store.peek(*key, block.index, strict=variable.unwritten is None)
    if variable.lacks(values[done]):
        raise damage(store, f"part of {'/'.join(key)} is unwritten")
    return values


def save_block(
    store: Store, block: Block, arrays: Mapping[Key, NDArray[Any]], draws: NDArray[Any] | None
) -> None:
    """Write the data, then the done mark. A sample's draws belong to its first start's block."""
    regions: list[Any] = [(*key, block.index, values) for key, values in arrays.items()]
    if draws is not None and block.starts.start == 0 and STATUS in arrays and store.owns(*DRAWS):
        regions.append((*DRAWS, block.index[0], draws))
    for last in (False, True):
        store.write_regions(each for each in regions if (each[1] == STATUS[1]) == last)
