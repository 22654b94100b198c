"""Roughly how long a study will take, from the time of single fits."""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from jostle.pipeline.execution.threads import one_thread
from jostle.pipeline.study.run import Run
from jostle.storage.store import ORIGINAL
from jostle.storage.store.blocks import finished_fits
from jostle.storage.wording import count
from jostle.tasks.arrays import rows_of
from jostle.tasks.fitting.findings import MOST_CHALLENGERS
from jostle.tasks.fitting.recipe import REFERENCE
from jostle.tasks.fitting.refit import fit_sample
from jostle.tasks.fitting.traits.structure import class_name
from jostle.tasks.sampling.resampling import Sample
from jostle.tasks.status import FAILED

LONG = 60.0
_SAMPLE_SHARE = 0.7  # A sample has fewer distinct cases than the table.
_SEARCH_FITS = 40
_LABEL_SECONDS = 3e-7  # To store one label, and to take it through the summaries.
_FIRST_CASES = 250
_TRIAL_SECONDS = 0.5
_MOST_OPERATIONS = 1e8


def seconds_left(runs: Sequence[Run], per_fit: Callable[[Run], float], workers: int) -> float:
    """For a study and its settings. `per_fit` is the mean time of a start on all cases."""
    total = 0.0
    for run in runs:
        design = run.design
        searches = design.search != "off"
        fits = design.study.resamples * (design.starts + MOST_CHALLENGERS * searches)
        opening = design.reference_starts * (design.starts > 1) + _SEARCH_FITS * searches
        root = run.store.root_if_any()
        own = fits - finished_fits(run.store) if root and root.reference else fits + opening
        nulls = run.main.sweep.nulls if run.main.sweep else 0
        each = _SAMPLE_SHARE * per_fit(run) + _LABEL_SECONDS * len(run.inputs.table)
        total += (own + nulls * (fits + opening)) * each
    return total / workers


def seconds_by_trial(run: Run, workers: int) -> float:
    """Before any fit. One setting of each method is tried, here: the middle one."""
    runs = [run, *run.settings_for(None)]
    by_method = defaultdict(list)
    for each in runs:
        by_method[class_name(each.design.recipe.model)].append(each)
    tried = {kind: tried_fit(own[len(own) // 2]) for kind, own in by_method.items()}
    return seconds_left(runs, lambda each: tried[class_name(each.design.recipe.model)], workers)


def tried_fit(run: Run) -> float:
    """From fits to ever more cases, until they take half a second. NaN if there is no telling."""
    values = run.inputs.values[ORIGINAL]
    cases = values.shape[0]
    recipe = run.design.recipe
    traits = recipe.traits
    matrices = max(traits.sizes) if traits.covariance_matrices and traits.keeps_width else 0
    # Such a fit may never end, or takes long however few the cases are.
    if run.main.time_limit is not None or matrices * values.shape[1] ** 3 > _MOST_OPERATIONS:
        return np.nan
    if traits.criterion and not run.design.study.reselect:
        recipe = recipe.holding(traits.models[len(traits.models) // 2])
    order = np.random.default_rng(0).permutation(cases)

    def timed(size: int, starts: int) -> float:
        rows = np.sort(order[:size])
        part = values[np.ix_(rows, rows)] if recipe.distances else rows_of(values, rows)
        began = time.perf_counter()
        with one_thread(), warnings.catch_warnings(action="ignore"):
            fits = fit_sample(recipe, Sample.whole(part), [part], REFERENCE, range(starts))
        failed = all(fit.status == FAILED for fit in fits)
        return np.nan if failed else (time.perf_counter() - began) / starts

    size = min(cases, max(_FIRST_CASES, 3 * max(traits.sizes, default=0)))
    timed(size, 1)  # It loads and compiles.
    starts = min(run.design.starts, 4)
    times = [timed(size, starts)]
    while size < cases and times[-1] * starts < _TRIAL_SECONDS:
        size = min(cases, 2 * size)
        times.append(timed(size, starts))
    growth = np.log2(times[-1] / times[-2]) if len(times) > 1 else 1
    return float(times[-1] * (cases / size) ** np.clip(growth, 1, 2))


def in_words(seconds: float) -> str:
    """
    >>> [in_words(each) for each in (20, 130, 1000, 30_000)]
    ['under a minute', 'about 2 minutes', 'about 20 minutes', 'about 8 hours']
    """
    if seconds < LONG:
        return "under a minute"
    units = ((86_400 * 2, 86_400, "day"), (5_400, 3_600, "hour"), (0, 60, "minute"))
    length, unit = next((length, unit) for least, length, unit in units if seconds >= least)
    return f"about {count(int(float(f'{seconds / length:.1g}')), unit)}"
