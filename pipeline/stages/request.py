"""What one call asks for, and whether a store and a machine can take it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jostle.errors import InputError
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.sweep import Sweep
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.inputs import Inputs
from jostle.pipeline.study.plan import Needs, make_layout
from jostle.pipeline.study.questions import Questions
from jostle.storage.store.backend import StoreError
from jostle.storage.store.cube import ORIGINAL, Layout
from jostle.storage.store.provenance import differences, fingerprint
from jostle.storage.store.store import Store
from jostle.tasks.fitting import estimators

# Asking how much memory there is costs a slow import, and any machine has this much.
_SURELY_AVAILABLE = 1e9


@dataclass(frozen=True)
class Request:
    """Everything that one call asks for, checked."""

    design: Design
    inputs: Inputs
    questions: Questions
    sweep: Sweep | None
    time_limit: float | None

    @cached_property
    def fingerprints(self) -> dict[str, Any]:
        return {"study": fingerprint(self.design.identity()), "data": self.inputs.fingerprints()}

    @property
    def size(self) -> dict[str, int]:
        return {"resamples": self.design.study.resamples, "starts": self.design.starts}

    def refit_design(self, choice: dict[str, Any] | None) -> Design:
        return self.design if self.design.study.reselect else self.design.holding(choice)

    def layout(self, workers: int, choice: dict[str, Any] | None = None) -> Layout:
        study, recipe = self.design.study, self.refit_design(choice).recipe
        cases = {name: len(ids) for name, (ids, _) in self.inputs.sets().items()}
        size = study.resamples, self.design.starts
        return make_layout(
            *size, cases, recipe.components, study.reselect, workers, recipe.compiled
        )

    def needs(self, layout: Layout, clusters: int | None = None) -> Needs:
        """Before the reference is known, a method that finds its own K is taken to find ten."""
        model, features = self.design.recipe.model, len(self.inputs.table.features)
        clusters = (estimators.most_clusters(model) or 10) if clusters is None else clusters
        chosen = 0 if self.questions.consensus is None else len(self.questions.consensus)
        values = self.inputs.values[ORIGINAL]
        # A sparse cell takes 12 bytes with its index, where a dense one takes 8.
        filled = 1.5 * values.nnz / (values.shape[0] * features) if self.inputs.is_sparse else 1.0
        return Needs(layout, features, clusters, estimators.pairwise_bytes(model), chosen, filled)

    def check_store(self, store: Store) -> dict[str, Any] | None:
        """The root of a store that this request may continue, or None if there is none yet."""
        try:
            if store.is_vacant():
                return None
        except StoreError as error:
            raise InputError(
                f"{str(error).rstrip('.')}; check its name and your credentials."
            ) from None
        found = store.attributes()
        if differing := self._differences(found):
            more = f"; and {len(differing) - 3} more" if len(differing) > 3 else ""
            raise InputError(
                f"{store} holds another study ({'; '.join(differing[:3])}{more}); choose another "
                "folder for this one."
            )
        return found

    def _differences(self, found: dict[str, Any]) -> list[str]:
        if found["study"] is None:
            return ["it was made from labels"]
        old, new = found["fingerprints"]["data"], self.fingerprints["data"]
        differing = list(differences(found["study"], self.design.identity()))
        differing += [
            f"{part} changed" for part in {**old, **new} if old.get(part) != new.get(part)
        ]
        smaller = [name for name, size in self.size.items() if size < found[name]]
        return differing or [
            f"it has {found[n]} {n}, and a store can only grow, so ask for at least that"
            for n in smaller
        ]

    def is_summarised(self, found: dict[str, Any]) -> bool:
        """Whether a store of this study already has this size and answers these questions."""
        same_size = all(found[name] == size for name, size in self.size.items())
        # There is no telling whether the user's score functions are the same as last time.
        answered = found["questions"] == self.questions.record() and not self.questions.scores
        return bool(found["complete"] and same_size and answered and not self.has_more_time(found))

    def has_more_time(self, found: dict[str, Any]) -> bool:
        """Whether fits that ran out of time get another go."""
        return bool(
            self.time_limit and found["time_limit"] and self.time_limit > found["time_limit"]
        )

    def is_done(self, found: dict[str, Any]) -> bool:
        if not self.is_summarised(found):
            return False
        held = self.design.holding(found["reference"].get("choice"))
        return self.sweep is None or found["sweep"] == self.sweep.record(held) | {"finished": True}


def check_resources(needs: Needs, store: Store, scheduler: Scheduler, share_left: float) -> None:
    needs.check_room(store.free_bytes(), share_left, "its disk")
    in_memory = store.location is None
    wanted = needs.memory * scheduler.workers + needs.disk * in_memory + 8 * needs.consensus**2
    if wanted > _SURELY_AVAILABLE:
        available, workers = scheduler.memory()
        needs.check_memory(available, workers)
        if in_memory:
            needs.check_room(available - needs.memory, share_left, "memory")
