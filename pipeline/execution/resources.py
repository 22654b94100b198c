"""Refuse a run that would not fit, before it starts."""

from jostle.pipeline.execution.memory import room_here
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.study.plan import Needs
from jostle.storage.store import Store


def check_resources(needs: Needs, store: Store, scheduler: Scheduler, share_left: float) -> None:
    """`share_left` is the share of the fits that the store does not hold yet."""
    needs.check_room(store.free_bytes(), share_left, "its disk")
    needs.check_memory(scheduler.room())
    if store.location is None:
        needs.check_room(room_here(1, 1).size - needs.memory, share_left, "memory")
