"""Keep a fit that crashes or hangs from taking other fits with it.

A task leaves a mark in the store while it fits. One that finds its own mark knows that its last
attempt died, and fits one start at a time in a child process. If the fit was to blame, it now
kills only the child and is recorded as failed. If not, it gives the same numbers as ever.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager

from jostle.pipeline.execution.isolation import CrashedError, KilledError, call_isolated
from jostle.pipeline.execution.job import Job
from jostle.storage.store import SCRATCH
from jostle.tasks.arrays import Values
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.refit import Fit, Fitter, fit_sample
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.status import FAILED

TIMED_OUT = "a run past the time limit"

_CRASHES = "crashes"
"""Once a fit has crashed, this mark has every task isolate its fits from the start."""


@contextmanager
def attempt(job: Job, name: str, fitter: Fitter | None = None) -> Iterator[Fitter]:
    """Yields what the task of that name should use in place of `fitter`, or of `fit_sample`."""
    store = job.home
    plain = fitter or fit_sample
    name = f"{job.name}-{name}" if job.name else name
    marks = () if store.location is None else store.entries(SCRATCH)
    isolated = job.time_limit is not None or name in marks or _CRASHES in marks

    def fit(
        recipe: Recipe, sample: Sample, sets: Sequence[Values], number: int, starts: Sequence[int]
    ) -> list[Fit]:
        if job.abandoned:
            raise CancelledError
        if isolated:
            return [
                _fit_apart(job, plain, recipe, sample, sets, number, [start]) for start in starts
            ]
        return plain(recipe, sample, sets, number, starts)

    if isolated or store.location is None:
        yield fit
        return
    store.write_file(f"{SCRATCH}/{name}", b"")
    try:
        yield fit
    finally:
        store.delete_file(f"{SCRATCH}/{name}")


def _fit_apart(job: Job, fitter: Fitter, *arguments: object) -> Fit:
    for again in (False, True):  # One death may be no fault of the fit.
        try:
            fit: Fit = call_isolated(fitter, *arguments, limit=job.time_limit, fresh=again)[0]
        except TimeoutError:
            return Fit(FAILED, message=f"{TIMED_OUT} of {job.time_limit:g} s")
        except KilledError:
            if again:
                raise
        except CrashedError as crash:
            cause = crash
        else:
            return fit
    job.home.write_file(f"{SCRATCH}/{_CRASHES}", b"")
    return Fit(FAILED, message=f"a crash of its process ({cause})")
