"""A run as its tasks see it, and how a worker gets the data: from the store, once."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from jostle.errors import InputError
from jostle.pipeline.study.inputs import load_frame
from jostle.pipeline.study.run import Run
from jostle.pipeline.study.values import load_values
from jostle.storage.store import Store, set_group
from jostle.storage.store.provenance import build
from jostle.tasks.arrays import Values, columns_of, is_dense
from jostle.tasks.sampling.null import gaussian_like, unimodal_like
from jostle.tasks.sampling.resampling import Frame, Resampling, Sample, Sampler
from jostle.tasks.seeds import Purpose, generator

_loading = threading.Lock()
_ended: set[str] = set()
_lent: dict[str, dict[str, Values]] = {}


@dataclass(frozen=True)
class WorkerData:
    """The values of the sets that fits label, and the means to draw samples of the first."""

    sets: list[Values]
    frame: Frame
    sampler: Sampler
    seed: int

    def sample(self, number: int) -> Sample:
        return self.sampler(generator(self.seed, Purpose.DRAW, number))

    def without(self, features: tuple[int, ...]) -> "WorkerData":
        """The same table and the same samples, less those features."""
        table = self.sets[0]
        kept = np.delete(np.arange(table.shape[1]), features)
        narrow = columns_of(table, kept)

        def sampler(rng: np.random.Generator) -> Sample:
            sample = self.sampler(rng)
            values = narrow if sample.values is table else columns_of(sample.values, kept)
            if sample.features is None:
                return replace(sample, values=values)
            drawn = np.flatnonzero(np.isin(kept, sample.features))
            return replace(sample, values=values, features=drawn if len(drawn) else None)

        return replace(self, sets=[narrow], sampler=sampler)


@dataclass(frozen=True)
class Job:
    """A `Run` holds the table, so tasks get this in its place.

    The jobs of one call are equal, by their token, and so share what a worker has loaded.
    """

    token: str
    store: Store = field(compare=False)  # For the results.
    home: Store = field(compare=False)  # The user's store, for the inputs and for `attempt`.
    name: str = field(compare=False)
    sets: tuple[str, ...] = field(compare=False)
    scheme: Resampling = field(compare=False)
    seed: int
    time_limit: float | None
    null_table: int = field(compare=False)
    null_model: str
    coded: tuple[int, ...] = field(compare=False)  # The features that are categories.
    left_out: tuple[int, ...] = field(compare=False)
    build: str = field(default_factory=build)
    drawn: WorkerData | None = field(default=None, compare=False)

    @classmethod
    def of(cls, run: Run) -> "Job":
        main = run.main
        return cls(
            main.token,
            store=run.store,
            home=main.store,
            name=run.name,
            sets=tuple(main.inputs.tables),
            scheme=main.design.scheme,
            seed=main.design.study.seed,
            time_limit=main.time_limit,
            null_table=run.null_table,
            null_model=main.null_model,
            coded=run.design.recipe.coded,
            left_out=run.left_out,
        )

    def data(self) -> WorkerData:
        """The user's sets, or a null table in their place."""
        if self.drawn is not None:
            return self.drawn
        with _loading:
            data = _load(self)
        if self.null_table:
            return _null_data(self, self.null_table)
        return data.without(self.left_out) if self.left_out else data

    def holding_data(self) -> "Job":
        """For a task that asks for the data many times."""
        return replace(self, drawn=self.data())

    @property
    def abandoned(self) -> bool:
        """Whether the run has ended in this process, so that threads still at work should stop."""
        return self.token in _ended


@contextmanager
def lending(run: Run) -> Iterator[None]:
    """While the run lasts, this process's threads use its dense sets, and not a second copy."""
    _lent[run.token] = {name: each for name, each in run.inputs.values.items() if is_dense(each)}
    try:
        yield
    finally:
        _ended.add(run.token)
        del _lent[run.token]
        _load.cache_clear()
        _null_data.cache_clear()


@lru_cache(maxsize=2)
def _load(job: Job) -> WorkerData:
    # A worker that joined late has missed the check before the run.
    problem = worker_problem(job.build, job.home)
    if problem:
        raise InputError(f"A worker on {socket.gethostname()} {problem}.")
    lent = _lent.get(job.token, {})
    sets = [lent[n] if n in lent else load_values(job.home, set_group(n)) for n in job.sets]
    frame = load_frame(job.home)
    return WorkerData(sets, frame, job.scheme._sampler(sets[0], frame), job.seed)


@lru_cache(maxsize=2)
def _null_data(job: Job, number: int) -> WorkerData:
    """A wide table takes longer to draw than to fit, so the tasks of one table share it."""
    data = _load(job)
    rng = generator(job.seed, Purpose.NULL_DATA, number)
    if job.null_model == "gaussian":
        values = gaussian_like(data.sets[0], rng)
    else:
        values = unimodal_like(data.sets[0], rng, job.coded)
    return replace(data, sets=[values], sampler=job.scheme._sampler(values, data.frame))


def worker_problem(wanted: str, store: Store) -> str:
    """What keeps this process from working for a client with that build and store, if anything."""
    if build() != wanted:
        return f"has jostle {build()} and the client {wanted}; install the same one on both"
    try:
        store.root()
    except (InputError, OSError) as error:
        return (
            f"cannot see the store ({str(error).split(';')[0].rstrip('.')}); use a shared file "
            "system, or a URL for which the worker has credentials"
        )
    return ""
