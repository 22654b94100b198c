"""What a fitting task is given, and how a worker gets the data: from the store, once."""

import threading
import uuid
from dataclasses import dataclass, field
from functools import lru_cache

from jostle.pipeline.inputs import load_frame
from jostle.storage.cube import set_group
from jostle.storage.store import Store
from jostle.tasks.arrays import Floats
from jostle.tasks.resampling import Frame, Resampling, Sample, Sampler
from jostle.tasks.seeds import Purpose, generator

_loading = threading.Lock()


@dataclass(frozen=True)
class Data:
    """The values of the sets that fits label, and the means to draw samples of the first."""

    sets: list[Floats]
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
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def data(self) -> Data:
        with _loading:
            return _load(self)


@lru_cache(maxsize=2)
def _load(job: Job) -> Data:
    sets = [job.store.read(set_group(name), "values") for name in job.sets]
    frame = load_frame(job.store)
    return Data(sets, frame, job.scheme._sampler(sets[0], frame), job.seed)


def forget_data() -> None:
    """Free this process's copy once the fitting is over."""
    _load.cache_clear()
