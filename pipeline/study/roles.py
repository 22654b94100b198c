"""What each fit of a finished cube counts as."""

from dataclasses import dataclass

import numpy as np

from jostle.storage.store import Cube
from jostle.tasks import status
from jostle.tasks.arrays import Array, Floats, Mask

MOST_EXAMINED = 200


@dataclass(frozen=True)
class Roles:
    """Every array is over the cube's (sample, start)."""

    status: Array
    objective: Floats
    best_start: Mask  # Every start, if they have no objective to be ranked by.
    best_known: Mask  # The best start, unless a challenger clearly beats it.
    headline: Mask  # The fits that stand for their samples: one of the two above.

    @classmethod
    def of(cls, cube: Cube) -> "Roles":
        root = cube.store.root()
        words = cube.read("fits", "status")
        objective = cube.read("fits", "objective")
        starts = np.s_[:, : cube.starts]
        ranked = bool(cube.challengers) or status.has_objective(objective)
        best_start = np.zeros(words.shape, dtype=bool)
        best_start[starts] = status.headline_fits(words[starts], objective[starts], ranked)
        best_known = best_start
        if root.search and cube.challengers:
            best_known = status.best_known_fits(words, objective, cube.starts, root.search.margin)
        headline = best_known if root.search_mode == "adopt" else best_start
        return cls(words, objective, best_start, best_known, headline)

    @property
    def usable(self) -> Mask:
        return np.asarray(self.status != status.FAILED)

    @property
    def counted(self) -> Mask:
        """The headline fits that have labels."""
        return self.headline & self.usable

    @property
    def examined(self) -> Mask:
        """Some of those, at random, for the statistics that compare every pair of fits."""
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(self.counted))
        marks = np.zeros(self.headline.shape, dtype=bool)
        marks.flat[chosen[:MOST_EXAMINED]] = True
        return marks
