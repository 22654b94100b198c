"""Cut a study into blocks, and see that it fits before it starts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from jostle.errors import InputError
from jostle.storage.store import ORIGINAL, Layout, Store, cut
from jostle.storage.wording import count
from jostle.tasks.engines.snapshots import most_numbers
from jostle.tasks.sampling.null import MOST_PAIRED
from jostle.tasks.statistics.summaries.feature_means import MAX_FEATURES

# A chunk costs milliseconds to write, so small fits share one.
BLOCK_LABELS = 2**18
# A block waits in its worker's memory until it is written.
BLOCK_BYTES = 192 * 2**20
FEWEST_BLOCKS = 32
BLOCKS_PER_WORKER = 4
URL_COST = 8
TASK_CASES = 20_000

LANES = (8, 512)
LANE_LABELS = 2**22
LANE_FITS = 32  # A lane's sums weigh about as much as the labels of so many fits.
LARGE_SET = 2**22
"""With more cases, one task makes all the summaries, since each lane would hold gigabytes."""

_INTERPRETER_BYTES = 450e6  # With a first run's compiling.
# However small, a file or a folder takes a block of the disk.
_FILE_BYTES = 4096
_STORE_FILES = 800
_SETTING_FILES = 100
_BLOCK_FILES = 24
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


def lanes(samples: int, starts: int, cases: int) -> list[range]:
    """The samples that each task of the summaries takes. No worker count may enter into it.

    >>> [len(lanes(*each)) for each in ((100, 8, 200), (1000, 8, 10**6), (100, 8, 10**7))]
    [8, 250, 1]
    """
    if cases > LARGE_SET:
        return [range(samples)]
    fits = samples * starts
    wanted = min(fits * cases // LANE_LABELS, fits // LANE_FITS, LANES[1])
    return cut(range(samples), ceil(samples / max(LANES[0], wanted)))


def block_cost(store: Store, settings: int) -> int:
    return settings * (URL_COST if isinstance(store.location, str) else 1)


def tasks_per_worker(store: Store, on_disk: int) -> int:
    """Of those that write no block. At a URL, each one's mark takes three requests."""
    return max(1, on_disk // block_cost(store, 1))


def make_layout(
    samples: int,
    starts: int,
    cases: Mapping[str, int],
    components: int,
    choices: bool,
    workers: float,
    set_up: float,
    compiled: bool = True,
    cost: int = 1,
) -> Layout:
    """With some blocks for each of the `workers`, if there are fits enough.

    `set_up` is the work that a sample's starts share, in fits. `cost` is how many times as much a
    block costs to write as one store's on a disk.
    """
    # Other estimators are slower, so a worker left alone with the last block wastes more.
    fewest = FEWEST_BLOCKS if compiled else 2 * FEWEST_BLOCKS
    blocks = max(fewest // cost, ceil(BLOCKS_PER_WORKER * workers))
    total = sum(cases.values())
    largest = block_shape(samples, starts, total, components, blocks)
    # A task and its chunks take about as long as a compiled fit to TASK_CASES cases.
    task = cost * (TASK_CASES / total if compiled else 0.05)
    shape = evenly_shared(samples, starts, largest, workers, set_up, task)
    return Layout(samples, starts, *shape, cases, components, choices)


def evenly_shared(
    samples: int, starts: int, largest: tuple[int, int], workers: float, set_up: float, task: float
) -> tuple[int, int]:
    """A smaller block than the `largest`, if that spares the workers a tenth of their time.

    >>> evenly_shared(100, 8, (2, 8), 2, 0.05, 0.05), evenly_shared(12, 8, (1, 8), 24, 0.05, 0.05)
    ((2, 8), (1, 4))
    """

    def lasts(shape: tuple[int, int]) -> float:
        height, width = shape
        tasks = ceil(samples / height) * ceil(starts / width)
        return ceil(tasks / workers) * (height * (width + set_up) + task)

    heights = {ceil(largest[0] / parts) for parts in range(1, 9)}
    widths = {ceil(largest[1] / parts) for parts in range(1, largest[1] + 1)}
    shapes = [*((each, largest[1]) for each in heights), *((1, each) for each in widths)]
    best = min(sorted(shapes, reverse=True), key=lasts)
    return best if lasts(best) < 0.9 * lasts(largest) else largest


class Room(NamedTuple):
    """Bytes of memory that some processes share, with some threads in each."""

    size: float
    processes: int
    threads: int
    whose: str


class Burden(NamedTuple):
    """What one stage adds to a worker's memory, and what would make it less."""

    size: float
    remedy: str
    once: bool = False  # Only one task at a time has it.


@dataclass(frozen=True)
class Needs:
    """Sizes in bytes. `benchmarks.plans` holds the factors against measured peaks."""

    layout: Layout
    features: int
    clusters: int
    fitted_clusters: int
    pairwise: int  # Bytes that the estimator holds for each ordered pair of cases.
    matrices: int  # Covariance matrices in one model.
    held_models: int  # By a search.
    consensus: int  # Cases in the consensus matrix.
    null: bool
    filled: float  # The size of the values, as a share of what a dense array takes.
    distances: bool = False
    most_pairwise: int | None = None  # The cases whose distances a fit holds.
    links: int = 0  # Bytes that a graph takes for each case.
    parameters: bool = False  # Whether each fit's are stored.
    settings: tuple["Needs", ...] = ()  # Of the other stores that a sweep adds.
    alone: bool = True  # False if other runs search for their references at the same time.

    @property
    def posteriors(self) -> float:
        layout = self.layout
        own = 4.0 * layout.samples * layout.starts * sum(layout.cases.values()) * layout.components
        return own + sum(each.posteriors for each in self.settings)

    @property
    def disk(self) -> float:
        """Labels and draws compress to under a byte each; posteriors may not compress at all."""
        layout = self.layout
        cases = sum(self.layout.cases.values())
        per_case = layout.samples * (layout.starts + 1) + 8 * (self._width + 2 * self.clusters + 8)
        rest = cases * per_case + self._per_fit_summaries + 4.0 * self.consensus**2
        numbers = (
            self.features * (2 * self.fitted_clusters + self.matrices * self.features / 2) + 50
        )
        if self.parameters and not self.distances and numbers <= 2 * most_numbers(cases):
            rest += 9 * numbers * layout.samples * layout.starts
        blocks = ceil(layout.samples / layout.block_samples) * ceil(
            layout.starts / layout.block_starts
        )
        rest += _FILE_BYTES * (_BLOCK_FILES * blocks + _STORE_FILES)
        packed = _FILE_BYTES * (_STORE_FILES - _SETTING_FILES)
        others = sum(each.disk - each.posteriors - packed for each in self.settings)
        return self.posteriors + rest + others

    @property
    def memory(self) -> float:
        """For one worker, in its costliest stage."""
        return self._shared + max(burden.size for burden in self._burdens())

    @property
    def _shared(self) -> float:
        """The interpreter with its libraries, and the table as read and as loaded."""
        return _INTERPRETER_BYTES + 8.0 * sum(self.layout.cases.values()) * 3 * self._width

    def _burdens(self) -> Iterator[Burden]:
        layout = self.layout
        cases = sum(self.layout.cases.values())
        table = 8.0 * cases * self._width
        model = 8.0 * self.matrices * self.features**2
        block = 4.0 * layout.block_samples * layout.block_starts * cases * (1 + layout.components)
        fitting = 3 * table + 3 * block
        yield Burden(fitting, "fewer features")
        paired = min(layout.cases[ORIGINAL], self.most_pairwise or cases)
        distances = self.pairwise * float(paired) ** 2 + 2 * self.links * cases
        yield Burden(fitting + distances, "a method that needs no table of all distances")
        simpler = "fewer features or clusters, or --covariance diag"
        yield Burden(fitting + model * (2 * layout.block_starts + 10), simpler)
        searching = fitting + model * (2 * self.held_models + 10)
        yield Burden(searching, f"--search off, {simpler}", self.alone)
        if self.null:
            correlations = 8.0 * min(self.features, max(cases, MOST_PAIRED)) ** 2
            yield Burden(fitting + 6 * table + 4 * correlations, "no --null")
        largest = max(layout.cases.values())
        clusters = self.clusters
        summing = largest * (8.0 * (5 * clusters + 16) + 24 * layout.starts)
        summing += 8.0 * clusters * (16 * clusters + 8 * self.fitted_clusters)
        alone = largest > LARGE_SET and not self.settings
        yield Burden(table + summing + 5 * self._per_fit_summaries, "fewer clusters", alone)
        yield Burden(8.0 * self.consensus**2, "fewer cases in the consensus", True)
        for each in self.settings:
            yield from each._burdens()

    @property
    def _width(self) -> float:
        return self.features * self.filled

    @property
    def _per_fit_summaries(self) -> float:
        means = self.features if self.features <= MAX_FEATURES and not self.distances else 0
        return 8.0 * self.layout.samples * self.layout.starts * (self.clusters * (means + 3) + 8)

    def check_room(self, free: float, share_left: float, where: str) -> None:
        """Refuse a store that would outgrow its disk, or memory if it has no disk."""
        wanted = self.disk * share_left
        if wanted <= free:
            return
        remedy = _REMEDY
        if self.posteriors:
            rest = size_in_words((self.disk - self.posteriors) * share_left)
            remedy = f"--no-posteriors (posteriors=False), which needs {rest}, or {remedy}"
        raise InputError(
            f"The store needs up to {size_in_words(wanted)} and {where} has "
            f"{size_in_words(free)} free; put it somewhere larger, or use {remedy}."
        )

    def check_memory(self, room: Room) -> None:
        """Refuse workers that would run out."""
        workers = room.processes * room.threads

        def wanted(tasks: int) -> float:
            sizes = (each.size * (1 if each.once else tasks) for each in self._burdens())
            return self._shared * min(tasks, room.processes) + max(sizes)

        if wanted(workers) <= room.size:
            return
        fit = sum(wanted(tasks) <= room.size for tasks in range(1, workers))
        if fit:
            remedy = f"use --workers {fit} (workers={fit}), or as few threads in each Dask worker"
        else:
            heaviest = max(self._burdens(), key=lambda each: each.size)
            remedy = "find more memory"
            if self._shared < room.size:
                remedy += f", or use fewer cases or {heaviest.remedy}"
        raise InputError(
            f"The study needs about {size_in_words(wanted(workers))} of memory with "
            f"{count(workers, 'worker')}, and {room.whose} has {size_in_words(room.size)}; "
            f"{remedy}."
        )


def size_in_words(size: float) -> str:
    """Bytes in a readable unit.

    >>> size_in_words(31_400_000_000), size_in_words(2e5)
    ('31.4 GB', '0.2 MB')
    """
    unit, name = (1e12, "TB") if size >= 1e12 else (1e9, "GB") if size >= 1e9 else (1e6, "MB")
    return f"{size / unit:,.1f} {name}"
