"""What a batch of starts gives back, and the choice among each start's `n_init` attempts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jostle.tasks.arrays import Array, Floats, Ints, Mask


@dataclass(frozen=True)
class Fits:
    """Fitted models. Every array has a row for each start."""

    objective: Floats  # Higher is better; NaN if the start failed.
    n_iter: Ints
    converged: Mask
    degenerate: Mask
    parameters: tuple[Any, ...]

    def arrays(self) -> tuple[Array, ...]:
        """Return all the arrays."""
        return self.objective, self.n_iter, self.converged, self.degenerate, *self.parameters

    def rank(self) -> Ints:
        """Return 2 for a sound start, 1 for a degenerate one and 0 for one that failed."""
        return np.where(np.isnan(self.objective), 0, 2 - self.degenerate)


def best_attempts(attempt: Callable[[Array], Fits], seeds: Sequence[int], n_init: int) -> Fits:
    """Call `attempt` with n_init streams for each seed, and keep each seed's first best fit."""
    streams = np.array(seeds, dtype=np.uint64)
    best = attempt(streams)
    for number in range(1, n_init):
        other = attempt(streams + np.uint64(number << 32))
        lead = other.rank() - best.rank()
        better = (lead > 0) | ((lead == 0) & (other.objective > best.objective))
        for kept, new in zip(best.arrays(), other.arrays(), strict=True):
            kept[better] = new[better]
    return best
