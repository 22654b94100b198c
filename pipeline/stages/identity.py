"""Whether a store is a request's own. It must never be taken for another study's."""

import numpy as np

from jostle.errors import InputError
from jostle.pipeline.execution.threads import one_thread
from jostle.pipeline.study.request import Request
from jostle.storage.store import ORIGINAL, STATUS, Root, Store, set_group
from jostle.storage.store.backend import StoreError
from jostle.storage.store.description import Description, changed_parts, differences
from jostle.storage.store.provenance import same_libraries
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
    return request, root


def _differences(request: Request, root: Root) -> list[str]:
    if root.study is None:
        return ["it was made from labels"]
    ours, data = request.design.identity, (root.fingerprints.data, request.fingerprints.data)
    differing = list(
        differences(root.study.as_json(), ours.json, root.non_default + ours.non_default)
    )
    differing += [f"{part} changed" for part in changed_parts(*data)]
    return differing or [
        f"it has {getattr(root, name)} {name}, and a store can only grow, so ask for at least that"
        for name, size in request.size.items()
        if size < getattr(root, name)
    ]


def _other_code(request: Request, root: Root, store: Store) -> list[str]:
    """What changed in the user's own code, or in the values that it reads.

    The first release recorded too little to tell, and another Python or library gives the same
    code another fingerprint. There, the evidence is whether stored fits come out again.
    """
    code, steps = request.design.identity.code, request.design.recipe.steps
    if not (changed := changed_parts(root.code or {}, code)):
        return []
    before, repeats = Description(steps).code, _fits_repeat(request, root, store)
    if root.code is not None and same_libraries(root.versions):
        # What fitting itself changes, such as a cache, is no setting.
        state = changed_parts(before, Description(steps).code)
        if edited := [f"{name} changed" for name in changed if name not in state]:
            return edited
    return [] if repeats else ["your own code now gives other fits than the stored ones"]


def _fits_repeat(request: Request, root: Root, store: Store) -> bool:
    if root.block is None:
        return True
    inputs, design = request.inputs, request.refit_design(root.choice)
    values, objectives = inputs.values[ORIGINAL], store.peek("fits", "objective")
    sampler = design.scheme._sampler(values, inputs.frame)
    for number, start in np.argwhere(~np.isin(store.peek(*STATUS), ["", FAILED]))[
        :REPLAYED
    ].tolist():
        sample = sampler(generator(design.study.seed, Purpose.DRAW, number))
        with one_thread():
            (fit,) = fit_sample(design.refit_recipe, sample, [values], number, [start])
        stored = store.read(set_group(ORIGINAL), "labels", (number, start))
        alike = np.isclose(fit.objective, objectives[number, start], 1e-6, 0, equal_nan=True)
        if not (alike and fit.labels):
            return False
        if (number_by_size(fit.labels)[0] != number_by_size([stored])[0]).any():
            return False
    return True
