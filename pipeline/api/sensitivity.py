"""`Result.sensitivity`: try the analyst's choices on a finished run, and keep the outcome."""

import warnings
from collections.abc import Iterable, Mapping
from math import ceil
from typing import Any

from jostle.errors import InputError, JostleWarning, whole_number
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.resources import check_resources
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.new_data.fits import StoredFits
from jostle.pipeline.new_data.reopening import reopened
from jostle.pipeline.results.sensitivity import CHOICES, UNCHANGED, Tried, choices_of, tried_in
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.voided import method_differs
from jostle.pipeline.runner import working_on
from jostle.pipeline.study.choices import Alternative, Choices
from jostle.pipeline.study.run import Run
from jostle.pipeline.study.sizing import needs_together
from jostle.pipeline.study.study import Study
from jostle.pipeline.sweeps.alternatives import (
    VERSION,
    are_settled,
    fit_alternatives,
    is_whole,
    run_for,
    save_comparison,
)
from jostle.storage.store import ORIGINAL

SHARE_OF_SAMPLES = 1 / 16
"""Each of about 16 alternatives is refitted on so many, which together cost one more study."""
FEWEST_SAMPLES = 3


def try_choices(
    subject: Stored,
    study: Study | None,
    asked: Any,
    resamples: int | None,
    scheduler: Any,
    workers: int | None,
    progress: bool | None,
) -> None:
    """Make the store of the subject, or that of its unmerged run, hold the analyst's choices."""
    run = subject.unmerged
    _check(run)
    samples = _samples(run, resamples)
    if not asked and _holds(run, samples):
        return
    main = reopened(StoredFits(run, study))
    choices = Choices(main.design, main.inputs)
    own = _own(choices, asked)
    alternatives = {each.name: each for each in (*choices.usual(), *own)}
    if not alternatives and not tried_in(run):
        raise InputError("No other analysis suits this study; name one with --try (choices=).")
    if run.origin.given or (main.design.usual_search != "off" and run.root.search_mode != "adopt"):
        alternatives[UNCHANGED] = Alternative(UNCHANGED, main.design)

    main = main.into(run.store.parent or run.store)
    with working_on(main, scheduler, workers, Progress(progress)) as (held, opened):
        opened.check_workers(held.store)
        store = held.store.setting(run.store.key) if run.store.parent else held.store
        _complete(held, Stored(store), alternatives, {e.name for e in own}, samples, opened)
    run.store.refresh()


def _complete(
    main: Run,
    subject: Stored,
    alternatives: Mapping[str, Alternative],
    asked: set[str],
    samples: int,
    scheduler: Scheduler,
) -> None:
    subject.check_complete()  # Another client may have written until now.
    lead = subject.evaluation(ORIGINAL)["reference"]
    named = {name: run_for(main, each, samples, lead) for name, each in alternatives.items()}
    runs = {run.name: run for run in named.values()}  # Two names may mean one analysis.
    if runs:
        needs = needs_together(list(runs.values()), scheduler.workers)
        check_resources(needs, main.store, scheduler, 1)
    fit_alternatives(list(runs.values()), scheduler)

    # What the user named in an earlier call stays.
    earlier = [each for each in tried_in(subject) if each.asked and is_whole(main.store, each)]
    asked = asked | {each.name for each in earlier}
    tried = [
        Tried(name, run.name, name in asked, runs[run.name].failure or "", run.left_out)
        for name, run in named.items()
    ]
    tried += [each for each in earlier if each.name not in named]
    for each in (each for each in tried if each.message and each.name != UNCHANGED):
        said = f"The choice {each.name} is left out, since its fit failed with {each.message}"
        warnings.warn(said, JostleWarning, stacklevel=4)
    save_comparison(subject.store, tried, scheduler)


def _check(run: Stored) -> None:
    run.check_complete()
    if run.root.study is None:
        raise InputError("This run was made from labels, so it has no analysis to vary.")
    if len(run.evaluation(ORIGINAL).clusters) < 2:
        raise InputError("This run has fewer than two clusters, so no choice can move them.")
    if method_differs(run):
        raise InputError(
            "The run's method does not give your labels, so changing it would say nothing of "
            "them; run the method that made them."
        )


def _samples(run: Stored, resamples: int | None) -> int:
    every = run.root.resamples
    if resamples is not None:
        return whole_number("resamples", resamples, 1, every)
    return min(every, max(FEWEST_SAMPLES, ceil(every * SHARE_OF_SAMPLES)))


def _holds(run: Stored, samples: int) -> bool:
    stored = choices_of(run)
    if stored is None or run.root.stages[CHOICES].version != VERSION:
        return False
    enough = (stored["samples"] >= samples) | (stored["message"] != "") | stored["asked"]
    return bool(enough.all()) and are_settled(run.store, tried_in(run))


def _own(choices: Choices, asked: Any) -> list[Alternative]:
    """`asked` is text, a list of texts, or a mapping of names to estimators."""
    if not isinstance(asked, Iterable | None):
        raise InputError('Give choices as text, as in ["scale=range"], or as {"name": estimator}.')
    made = []
    for name in [asked] if isinstance(asked, str) else asked or ():
        try:
            if isinstance(asked, Mapping) and name != UNCHANGED:
                made.append(choices.given(str(name), asked[name]))
            else:
                made.append(choices.named(name))
        except InputError as error:
            raise InputError(f"With the choice {name!r}: {error}") from None
    return made
