"""Record a stage as done in a store's root, or undo it."""

from collections.abc import Mapping, Sequence
from typing import Any

from jostle.storage.store.root import StageRecord
from jostle.storage.store.store import Store
from jostle.storage.store.variables import CHALLENGERS, RESUMED, groups_for, variables_of


def record(
    store: Store, stage: str, version: int, needs: Sequence[str], inputs: Any, **fields: Any
) -> None:
    """Say that a stage is done, and set the fields that describe its result, in one write."""
    variables = _variables_by_group(store, stage)
    done = StageRecord(version=version, needs=list(needs), inputs=inputs, variables=variables)
    store.update(stages={**store.root().stages, stage: done}, **fields)


def replace_in_finished(
    store: Store, stage: str, version: int, needs: Sequence[str], groups: Mapping[str, Any]
) -> None:
    """Give a finished store the result of a stage that is run apart. It stays complete."""
    others = {name: each for name, each in store.root().stages.items() if name != stage}
    if stage in store.root().stages:
        store.finish(stages=others)
    for group in groups:
        store.drop(group)
    store.save_groups(groups)
    variables = _variables_by_group(store, stage)
    done = StageRecord(version=version, needs=list(needs), inputs={}, variables=variables)
    store.finish(stages=others | {stage: done})


def forget(store: Store, stage: str, **fields: Any) -> None:
    """Undo a stage and all that need it: first in the root, and then their variables."""
    root = store.root()
    changes = root.without(stage) | fields
    if root.complete or any(getattr(root, name) != value for name, value in changes.items()):
        store.update(**changes)
    # The stage itself may have no record, and yet have left variables when it was killed.
    undone = {stage, *root.stages} - {*changes["stages"], *RESUMED}
    for each in undone:
        for group, names in _variables_by_group(store, each).items():
            if all(variable.stage == each for variable in variables_of(group).values()):
                store.drop(group)
                continue
            for name in names:
                store.drop(group, name)


def _variables_by_group(store: Store, stage: str) -> dict[str, list[str]]:
    """Those of a stage that the store holds itself."""
    root = store.root()
    found = {}
    for group in groups_for(root.sets):
        own = [name for name, each in variables_of(group).items() if each.stage == stage]
        if own and (root.challenged or not group.startswith(CHALLENGERS)):
            present = store.entries(group)
            found[group] = [name for name in own if name in present and store.owns(group, name)]
    return {group: names for group, names in found.items() if names}
