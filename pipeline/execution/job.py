"""What a fitting task is given, and how a worker gets the data: from the store, once."""

import socket
import threading
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from jostle.errors import InputError
from jostle.pipeline.study.inputs import load_frame
from jostle.pipeline.study.values import load_values
from jostle.storage.store import Store, set_group
from jostle.storage.store.provenance import build
from jostle.tasks.arrays import Values, is_dense
from jostle.tasks.sampling.resampling import Frame, Resampling, Sample, Sampler
from jostle.tasks.seeds import Purpose, generator

_loading = threading.Lock()
_abandoned: set[str] = set()
_at_hand: dict[str, dict[str, Values]] = {}


@dataclass(frozen=True)
class WorkerData:
    """The values of the sets that fits label, and the means to draw samples of the first."""

    sets: list[Values]
    frame: Frame
    sampler: Sampler
    seed: int

    def sample(self, number: int) -> Sample:
        return self.sampler(generator(self.seed, Purpose.DRAW, number))


@dataclass(frozen=True)
class Job:
    """Small enough to travel in a graph. Copies of one job are equal, by their token."""

    store: Store = field(compare=False)
    sets: tuple[str, ...] = field(compare=False)
    scheme: Resampling = field(compare=False)
    seed: int
    time_limit: float | None
    build: str = field(default_factory=build)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def lend(self, values: Mapping[str, Values]) -> None:
        """Let this process's threads use the client's dense sets, and not a second copy."""
        _at_hand[self.token] = {name: each for name, each in values.items() if is_dense(each)}

    def data(self) -> WorkerData:
        with _loading:
            return _load(self)

    @property
    def abandoned(self) -> bool:
        """Whether the run has ended in this process, so that threads still at work should stop."""
        return self.token in _abandoned

    def end(self) -> None:
        _abandoned.add(self.token)
        _at_hand.pop(self.token, None)
        _load.cache_clear()


@lru_cache(maxsize=2)
def _load(job: Job) -> WorkerData:
    # A worker that joined late has missed the check before the run.
    if problem := worker_problem(job.build, job.store):
        raise InputError(f"A worker on {socket.gethostname()} {problem}.")
    lent = _at_hand.get(job.token, {})
    sets = [lent[n] if n in lent else load_values(job.store, set_group(n)) for n in job.sets]
    frame = load_frame(job.store)
    return WorkerData(sets, frame, job.scheme._sampler(sets[0], frame), job.seed)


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
