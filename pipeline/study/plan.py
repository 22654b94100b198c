"""Cut a study into blocks, and see that it fits before it starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil

from jostle.errors import InputError
from jostle.storage.store import ORIGINAL, Layout
from jostle.tasks.statistics.summaries.feature_means import MAX_FEATURES

# A chunk costs milliseconds to write, so small fits share one.
BLOCK_LABELS = 2**18
# A block waits in its worker's memory until it is written.
BLOCK_BYTES = 192 * 2**20
FEWEST_BLOCKS = 32
BLOCKS_PER_WORKER = 4

_INTERPRETER_BYTES = 350e6
_REMEDY = "fewer samples or starts"


def block_shape(
    samples: int, starts: int, cases: int, components: int, blocks: int
) -> tuple[int, int]:
    """Samples and starts in a block. Starts are split only if they would not fit in memory."""
    fitting = max(1, BLOCK_BYTES // (4 * cases * (1 + components)))
    if fitting < starts:
        return 1, ceil(starts / ceil(starts / fitting))
    spread = ceil(samples / blocks)
    return max(1, min(spread, BLOCK_LABELS // (starts * cases), fitting // starts)), starts


def make_layout(
    samples: int,
    starts: int,
    cases: Mapping[str, int],
    components: int,
    choices: bool,
    workers: int,
    compiled: bool = True,
) -> Layout:
    # Other estimators are slower, so a worker left alone with the last block wastes more.
    blocks = max(FEWEST_BLOCKS if compiled else 2 * FEWEST_BLOCKS, BLOCKS_PER_WORKER * workers)
    shape = block_shape(samples, starts, sum(cases.values()), components, blocks)
    return Layout(samples, starts, *shape, cases, components, choices)


@dataclass(frozen=True)
class Needs:
    """Rough sizes in bytes, on the safe side."""

    layout: Layout
    features: int
    clusters: int
    pairwise: int  # Bytes that the estimator holds for each ordered pair of cases.
    consensus: int  # Cases in the consensus matrix.
    filled: float = 1.0  # The size of the values, as a share of what a dense array takes.

    @property
    def posteriors(self) -> float:
        layout = self.layout
        return 4.0 * layout.samples * layout.starts * sum(layout.cases.values()) * layout.components

    @property
    def disk(self) -> float:
        """Labels and draws compress to under a byte each; posteriors may not compress at all."""
        layout, cases = self.layout, sum(self.layout.cases.values())
        per_case = layout.samples * (layout.starts + 1) + 8 * (self._width + 2 * self.clusters + 8)
        return (
            self.posteriors + cases * per_case + self._per_fit_summaries + 4.0 * self.consensus**2
        )

    @property
    def memory(self) -> float:
        """For one worker, in the costlier of fitting and summarising."""
        layout, cases = self.layout, sum(self.layout.cases.values())
        block = 4.0 * layout.block_samples * layout.block_starts * cases * (1 + layout.components)
        fitting = 8.0 * cases * 6 * self._width + 3 * block
        fitting += self.pairwise * float(layout.cases[ORIGINAL]) ** 2
        largest = max(layout.cases.values())
        summing = largest * (8.0 * (self._width + 6 * self.clusters + 16) + 48 * layout.starts)
        return _INTERPRETER_BYTES + max(fitting, summing + 5 * self._per_fit_summaries)

    @property
    def _width(self) -> float:
        return self.features * self.filled

    @property
    def _per_fit_summaries(self) -> float:
        means = self.features if self.features <= MAX_FEATURES else 0
        return 8.0 * self.layout.samples * self.layout.starts * (self.clusters * (means + 3) + 8)

    def check_room(self, free: float, share_left: float, where: str) -> None:
        """Refuse a store that would outgrow its disk, or memory if it has no disk."""
        if (wanted := self.disk * share_left) <= free:
            return
        remedy = _REMEDY
        if self.posteriors:
            rest = size_in_words((self.disk - self.posteriors) * share_left)
            remedy = f"--no-posteriors (posteriors=False), which needs {rest}, or {remedy}"
        raise InputError(
            f"The store needs up to {size_in_words(wanted)} and {where} has "
            f"{size_in_words(free)} free; put it somewhere larger, or use {remedy}."
        )

    def check_memory(self, available: float, workers: int) -> None:
        """Refuse if `workers` that share `available` bytes would run out."""
        each = self.memory - _INTERPRETER_BYTES
        if (tree := 8.0 * self.consensus**2) > available - _INTERPRETER_BYTES:
            raise InputError(
                f"The consensus partition needs {size_in_words(tree)} of memory on one worker, "
                f"which has {size_in_words(available)}; choose fewer cases."
            )
        if _INTERPRETER_BYTES + each * workers <= available:
            return
        fit = int((available - _INTERPRETER_BYTES) // each)
        remedy = f"use --workers {fit} (workers={fit})"
        if fit < 1:
            simpler = (
                "a method that needs no table of all distances"
                if self.pairwise
                else "fewer features"
            )
            remedy = f"use a larger machine, fewer cases, or {simpler}"
        raise InputError(
            f"Each worker needs about {size_in_words(self.memory)} of memory, and there is "
            f"{size_in_words(available)} for {workers}; {remedy}."
        )


def size_in_words(size: float) -> str:
    """Bytes in a readable unit.

    >>> size_in_words(31_400_000_000), size_in_words(2e5)
    ('31.4 GB', '0.2 MB')
    """
    unit, name = (1e12, "TB") if size >= 1e12 else (1e9, "GB") if size >= 1e9 else (1e6, "MB")
    return f"{size / unit:,.1f} {name}"
