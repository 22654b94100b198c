"""The cube as analyses read it: every fit of a run, over (sample, start)."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle.storage.store.blocks import DRAWS, ORIGINAL, cut, set_group
from jostle.storage.store.store import Store
from jostle.storage.store.variables import CHALLENGERS, variables_of

Array = NDArray[Any]
EVERY = slice(None)


class Cube:
    """Along `start` come the starts, and then any challengers. It is small enough for a task.

    The store keeps the two in separate arrays, so that more starts can be added later.
    """

    def __init__(self, store: Store) -> None:
        root = store.root()
        self.store = store
        self.samples = root.resamples
        self.starts = root.starts
        self.challengers = root.search.challengers if root.search and root.challenged else 0
        self.block_samples = root.block[0] if root.block else 1

    @property
    def width(self) -> int:
        """The fits of one sample."""
        return self.starts + self.challengers

    def read(self, group: str, name: str, samples: slice = EVERY) -> Array:
        """A variable with the dimension `start`. `samples` picks along its first dimension."""
        own = self.store.read(group, name, samples)
        if not self.challengers:
            return own
        theirs = self.store.read(CHALLENGERS + group, name, samples)
        return np.concatenate([own, theirs], axis=variables_of(group)[name].dims.index("start"))

    def labels(self, samples: slice, name: str = ORIGINAL, with_challengers: bool = True) -> Array:
        """(sample, start, case) for one evaluation set."""
        read = self.read if with_challengers else self.store.read
        return read(set_group(name), "labels", samples)

    def drawn(self, samples: slice) -> Array:
        """(sample, case): whether the sample drew the case."""
        return self.store.read(*DRAWS, samples) > 0

    def blocks(self) -> Iterator[slice]:
        """Runs of samples that share their chunks, for going through a cube that is too large."""
        for part in cut(range(self.samples), self.block_samples):
            yield slice(part.start, part.stop)

    def place(self, group: str, start: int) -> tuple[str, int]:
        """The group in which the store keeps a fit, and its `start` there."""
        if start < self.starts:
            return group, start
        return CHALLENGERS + group, start - self.starts

    def headline(self) -> Array:
        """(sample, start): the fits that stand for their samples, as the summaries marked them."""
        marks = self.read("fits", "headline")
        # The store marks each sample's best start even where a challenger overrules it.
        marks[marks[:, self.starts :].any(axis=1), : self.starts] = False
        return marks

    def by_group(self, group: str, variables: Mapping[str, Array]) -> dict[str, dict[str, Array]]:
        """Variables as the store keeps them, with the challengers' part of each set apart."""
        own = dict(variables)
        theirs = {}
        for name, values in variables.items():
            dims = variables_of(group)[name].dims
            if "start" in dims and values.shape[dims.index("start")] > self.starts:
                own[name], theirs[name] = np.split(values, [self.starts], dims.index("start"))
        return {group: own, CHALLENGERS + group: theirs} if theirs else {group: own}
