"""Whether a store is a run's own. It must never be taken for another study's."""

from typing import Any, NamedTuple

import numpy as np

from jostle.errors import InputError
from jostle.pipeline.execution.threads import one_thread
from jostle.pipeline.study.inputs import FEATURES
from jostle.pipeline.study.others import unshown_columns
from jostle.pipeline.study.run import Run
from jostle.storage.store import STATUS, Root, fingerprint, migrate, set_group
from jostle.storage.store.backend import StoreError
from jostle.storage.store.description import Description, changed_parts, differences
from jostle.storage.store.provenance import same_libraries
from jostle.tasks.fitting.reference import number_by_size
from jostle.tasks.fitting.refit import fit_sample
from jostle.tasks.seeds import Purpose, generator
from jostle.tasks.status import FAILED

REPLAYED = 3


def check_store(run: Run) -> Run:
    """Raise if the store holds another study. Else give the run with the store's own defaults."""
    try:
        root = run.store.root_if_any()
    except StoreError as error:
        cause = str(error).rstrip(".")
        raise InputError(f"{cause}; check its name and your credentials.") from None
    if root is None:
        return run
    run = run.continuing(root)
    differing = _differences(run, root) or _other_code(run, root)
    if differing:
        more = f"; and {len(differing) - 3} more" if len(differing) > 3 else ""
        raise InputError(
            f"{run.store} holds another study ({'; '.join(differing[:3])}{more}); choose another "
            "folder for this one."
        )
    run = run.without_standing_sweep()
    run.held = unshown_columns(run.store, root)
    run.proven = True
    return run


def _differences(run: Run, root: Root) -> list[str]:
    if root.study is None:
        return ["it was made from labels"]
    ours = run.design.identity
    # The starts are the same under any search, so a store can take another.
    old = {**root.study.as_json(), "search": None}
    new = {**ours.json, "search": None}
    differing = list(differences(old, new, root.non_default + ours.non_default))
    parts = changed_parts(root.fingerprints.data, run.fingerprints.data)
    if FEATURES in parts and migrate.same_features(root, run.inputs.table.features):
        parts.remove(FEATURES)
    differing += [f"{part} changed" for part in parts]
    return differing or [
        f"it has {getattr(root, name)} {name}, and a store can only grow, so ask for at least that"
        for name, size in run.size.items()
        if size < getattr(root, name)
    ]


def _other_code(run: Run, root: Root) -> list[str]:
    """What changed in the user's own code, or in the values that it reads.

    Fingerprints cannot see all that code depends on, such as a file that it opens. So stored fits
    must come out again too.
    """
    ours = run.design.identity
    steps = run.design.recipe.steps
    changed = changed_parts(root.code or {}, ours.code)
    if not changed and (run.proven or not ours.code):
        return []
    before = Description(steps).code
    replayed = _replay(run, root)
    edits = migrate.edited_steps(root, steps) if changed else []
    if edits is not None:
        certain = [each for each in edits if not each.startswith("code was")]
        if certain:
            return certain
        if not (edits or replayed.same) and replayed.now != _replay(run, root).now:
            return []  # It is random without a seed, so its fits cannot be compared.
    elif same_libraries(root.versions):  # Others give the same code another fingerprint.
        # What fitting itself changes, such as a count of calls, is no setting.
        unsure = {*ours.holders, *changed_parts(before, Description(steps).code)}
        if not (unsure.issuperset(changed) and replayed.same):
            return [f"{name} changed" for name in changed]
    return [] if replayed.same else ["your own code now gives other fits than the stored ones"]


class Replay(NamedTuple):
    same: bool  # Whether a few stored fits came out again.
    now: list[Any]  # What came out.


def _replay(run: Run, root: Root) -> Replay:
    store = run.store
    inputs = run.inputs
    design = run.refit_design(root.choice)
    sets = list(inputs.values.values())
    same = True
    now = []
    sampler = design.scheme._sampler(sets[0], inputs.frame)
    done = ~np.isin(store.peek(*STATUS), ["", FAILED]) if root.block else np.zeros((0, 0))
    for at in map(tuple, np.argwhere(done)[:REPLAYED].tolist()):
        sample = sampler(generator(design.study.seed, Purpose.DRAW, at[0]))
        with one_thread():
            (fit,) = fit_sample(design.refit_recipe, sample, sets, at[0], at[1:])
        then = number_by_size([store.read(set_group(name), "labels", at) for name in inputs.values])
        labels = np.concatenate(number_by_size(fit.labels)) if fit.labels else np.zeros(0)
        same &= np.array_equal(labels, np.concatenate(then))
        same &= np.allclose(fit.objective, store.read("fits", "objective", at), 1e-9, 0, True)
        now.append((str(fit.objective), fingerprint(labels)))
    return Replay(same, now)
