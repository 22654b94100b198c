"""The partition that a run recommends, and what a store is about when nothing else is named."""

from jostle._collecting import importing
from jostle.pipeline.results import choice, groups
from jostle.pipeline.results.stored import Stored


def subject_of(run: Stored) -> Stored:
    """The choice of its sweep if the user left that open, and otherwise the run itself."""
    if not choice.follows_choice(run):
        return run
    setting = named_setting(run)
    assert setting is not None
    return Stored(as_offered(setting).store, among=run)


def named_setting(run: Stored) -> Stored | None:
    """None if no setting of its sweep has two clusters."""
    best = choice.recommendation(run).best
    return None if best is None else run.settings[best]


def as_offered(run: Stored) -> Stored:
    """With the clusters of each group merged, if it has several groups."""
    if choice.offer(run).contender.parts == len(choice.offer(run).parts):
        return run
    with importing():  # Most commands need no kernel.
        from jostle.pipeline.api.merging import merged_run

    return merged_run(run, groups.groups_of(run))
