"""Whether a store is a request's own. It must never be taken for another study's."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jostle.errors import InputError
from jostle.pipeline.execution.threads import one_thread
from jostle.pipeline.study.inputs import FEATURES
from jostle.pipeline.study.others import unshown_columns
from jostle.pipeline.study.request import Request
from jostle.storage.store import STATUS, Root, Store, fingerprint, set_group
from jostle.storage.store.backend import StoreError
from jostle.storage.store.description import Description, changed_parts, differences
from jostle.storage.store.provenance import same_libraries
from jostle.storage.tables.content import uncommented
from jostle.tasks.fitting.reference import number_by_size
from jostle.tasks.fitting.refit import fit_sample
from jostle.tasks.seeds import Purpose, generator
from jostle.tasks.status import FAILED

REPLAYED = 3


def check_store(request: Request, store: Store) -> tuple[Request, Root | None]:
    """The request as the store continues it, and the store's root if it has one yet."""
    try:
        if store.is_vacant():
            return request, None
    except StoreError as error:
        raise InputError(
            f"{str(error).rstrip('.')}; check its name and your credentials."
        ) from None
    request = request.continuing(root := store.root())
    if differing := _differences(request, root) or _other_code(request, root, store):
        more = f"; and {len(differing) - 3} more" if len(differing) > 3 else ""
        raise InputError(
            f"{store} holds another study ({'; '.join(differing[:3])}{more}); choose another "
            "folder for this one."
        )
    return replace(request, held=unshown_columns(store, root), proven=True), root


def _differences(request: Request, root: Root) -> list[str]:
    if root.study is None:
        return ["it was made from labels"]
    ours, data = request.design.identity, (root.fingerprints.data, request.fingerprints.data)
    # The starts are the same under any search, so a store can take another.
    old, new = ({**each, "search": None} for each in (root.study.as_json(), ours.json))
    differing = list(differences(old, new, root.non_default + ours.non_default))
    # The first release kept the mark of a header that was written as a comment.
    same = tuple(map(uncommented, root.design.features)) == request.inputs.table.features
    parts = [part for part in changed_parts(*data) if not (same and part == FEATURES)]
    differing += [f"{part} changed" for part in parts]
    return differing or [
        f"it has {getattr(root, name)} {name}, and a store can only grow, so ask for at least that"
        for name, size in request.size.items()
        if size < getattr(root, name)
    ]


def _other_code(request: Request, root: Root, store: Store) -> list[str]:
    """What changed in the user's own code, or in the values that it reads.

    Fingerprints cannot see all that code depends on, such as a file that it opens. So stored fits
    must come out again too.
    """
    ours, steps = request.design.identity, request.design.recipe.steps
    changed = changed_parts(root.code or {}, ours.code)
    if not changed and (request.proven or not ours.code):
        return []
    before, replayed = Description(steps).code, _replay(request, root, store)
    if not changed:
        if not replayed.same and replayed.now != _replay(request, root, store).now:
            return []  # It is random without a seed, so its fits cannot be compared.
    elif root.code is None and root.study:  # The first release recorded less, and the docstrings.
        edits = list(differences(root.study.steps, Description(steps, spelt_out=True).json, ()))
        if certain := [each for each in edits if not each.startswith("code was")]:
            return certain
        if not edits and replayed.now != _replay(request, root, store).now:
            return []  # It is random without a seed.
    elif same_libraries(root.versions):  # Others give the same code another fingerprint.
        # What fitting itself changes, such as a count of calls, is no setting.
        unsure = {*ours.holders, *changed_parts(before, Description(steps).code)}
        if not (unsure.issuperset(changed) and replayed.same):
            return [f"{name} changed" for name in changed]
    return [] if replayed.same else ["your own code now gives other fits than the stored ones"]


class Replay(NamedTuple):
    same: bool
    now: list[Any]


def _replay(request: Request, root: Root, store: Store) -> Replay:
    inputs, design = request.inputs, request.refit_design(root.choice)
    sets, same, now = list(inputs.values.values()), True, list[Any]()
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
