"""`from_labels`: the same summaries for fits that were made elsewhere."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jostle.errors import InputError
from jostle.pipeline.api.result import Result
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.opening import open_scheduler
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.stages.consensus import CONSENSUS, add_consensus
from jostle.pipeline.stages.inputs import INPUTS
from jostle.pipeline.stages.reference import REFERENCE, label_variables
from jostle.pipeline.stages.refits import REFITS
from jostle.pipeline.stages.summaries import SUMMARIES, add_summaries
from jostle.pipeline.study.columns import Cases, given_reference
from jostle.pipeline.study.plan import make_layout
from jostle.pipeline.study.questions import Questions, try_scores
from jostle.pipeline.study.roles import Roles
from jostle.pipeline.study.study import MAX_STARTS
from jostle.storage.store import (
    ORIGINAL,
    STATUS,
    Cube,
    Store,
    blocks,
    fingerprint,
    records,
    set_group,
)
from jostle.storage.store.root import Account, Fingerprints, ReferenceRecord, Root
from jostle.storage.wording import some
from jostle.tasks import status
from jostle.tasks.arrays import NO_LABEL, NOISE, Array, Floats, Labels, Mask

_GROUP = set_group(ORIGINAL)
_R_MISSING = -(2**31)  # How R's integer NA reaches Python.
_UNLABELLED = (
    "Undrawn cases have no labels, so each figure rests on drawn cases, which flatters a fit."
)


def from_labels(
    labels: ArrayLike,
    reference: ArrayLike,
    draws: ArrayLike | None = None,
    objective: ArrayLike | None = None,
    failed: ArrayLike | None = None,
    *,
    store: str | os.PathLike[str] | None = None,
    purity: ArrayLike | None = None,
    batch: ArrayLike | None = None,
    pairs: Iterable[tuple[int, int]] | None = None,
    scores: Mapping[str, Callable[[Any, Any], float]] | None = None,
    consensus: Any = False,
) -> Result:
    """Summarise fits that were made elsewhere.

    Parameters
    ----------
    labels : array of shape (sample, start, case)
        Whole numbers, with -1 for noise. A case that a sample did not draw may have no label:
        NaN, -2, or -1 if every undrawn case has that. Statistics then use the labelled cases.
    reference : array of shape (case,)
        The partition under study. Labels may be text; -1 and missing entries are noise.
    draws : array of shape (sample, case), optional
        How many times each sample drew each case. By default, once if it has a label.
    objective : array of shape (sample, start), optional
        Higher is better. With it, each sample's best start is its headline fit.
    failed : boolean array of shape (sample, start), optional
        Fits whose labels are to be ignored. So are those with no label at all.
    store : path, optional
        A new folder for the store. Without it the result is held in memory.
    purity, batch, pairs, scores, consensus
        As for `run`. The ids of cases are their positions.

    Raises
    ------
    InputError
        If shapes or values do not fit.

    Examples
    --------
    >>> import jostle
    >>> fits = [[[0, 0, 1, 1]], [[5, 5, 5, 2]]]
    >>> jostle.from_labels(fits, [0, 0, 1, 1]).summary()["recurrence"].round(3).tolist()
    [0.833, 0.75]
    """
    asked = {"purity": purity, "batch": batch, "pairs": pairs, "scores": scores}
    return summarise(
        labels, reference, draws, objective, failed, store, asked | {"consensus": consensus}
    )


def summarise(
    labels: ArrayLike,
    reference: ArrayLike,
    draws: ArrayLike | None,
    objective: ArrayLike | None,
    failed: ArrayLike | None,
    store: str | os.PathLike[str] | None,
    asked: Mapping[str, Any],
    ids: Array | None = None,
    about: Mapping[str, Any] | None = None,
) -> Result:
    """`about` has what is known of the table that the labels came from, as in `Account`."""
    fitted, lost = _labels(labels, failed)
    samples, starts, count = fitted.shape
    counts = _draws(draws, fitted, lost)
    unlabelled = _unlabel_undrawn(fitted, lost, counts)
    ranks = _objective(objective, lost)
    cases = Cases(np.arange(count) if ids is None else ids)
    given = given_reference(cases, reference)
    variables = label_variables({ORIGINAL: given.labels}, given.names)
    questions = Questions.of(cases, **asked)
    try_scores(questions, count)
    target = Store(store)
    if not target.is_vacant():
        raise InputError(f"{target} already exists; choose a new folder.")

    layout = make_layout(samples, starts, {ORIGINAL: count}, 0, False, workers=1, set_up=0)
    prints = Fingerprints(study=None, data={"the labels": fingerprint(fitted)})
    warned = [given.warning] if given.missing else []
    if about and about.get("left_out"):
        columns = some((f"{name!r} ({why})" for name, why in about["left_out"].items()), 12)
        warned.append(f"Some columns are no fits, and were left out: {columns}.")
    account = Account(warnings=warned, cautions=[_UNLABELLED] if unlabelled else [], **about or {})
    size: dict[str, Any] = {"resamples": samples, "starts": starts, "sets": [ORIGINAL]}
    target.create(Root(study=None, fingerprints=prints, design=account, **size))
    for group in ("fits", _GROUP):
        target.save_variables(group, {"case": cases.ids})
    target.save_groups(variables)
    blocks.allocate(target, layout)
    block = layout.block_samples, layout.block_starts
    target.update(reference=ReferenceRecord(given=True), block=block)
    whole: dict[blocks.Key, Array] = {
        (_GROUP, "labels"): fitted,
        ("fits", "objective"): ranks,
        ("fits", "n_iter"): np.zeros(lost.shape, dtype=np.int32),
        ("fits", "message"): np.where(lost, "marked as failed", ""),
        STATUS: np.where(lost, status.FAILED, status.OK),
    }
    blocks.save_block(target, blocks.Block(range(samples), range(starts)), whole, counts)
    _analyse(Cube(target), questions, unlabelled)
    return Result(target)


def _analyse(cube: Cube, questions: Questions, partial_labels: bool) -> None:
    """The stages that need neither a study nor features."""
    roles = Roles.of(cube)
    graph = Graph()
    done = [INPUTS, REFERENCE, REFITS, SUMMARIES]
    add_summaries(graph, cube, roles, questions, None, partial_labels=partial_labels)
    if questions.consensus is not None:
        add_consensus(graph, cube, roles.counted, questions.consensus)
        done.append(CONSENSUS)
    with open_scheduler("threads", None, Progress(None)) as scheduler:
        scheduler.run(graph, SUMMARIES.title)
    for stage in done:
        records.record(cube.store, stage.name, stage.version, stage.needs, {})
    cube.store.finish(questions=questions.record())


def _array(name: str, given: ArrayLike, shape: tuple[int, ...] | None, dims: str) -> Array:
    try:
        masked = np.ma.isMaskedArray(given)
        values = np.ma.filled(np.ma.asarray(given, float), np.nan) if masked else np.asarray(given)
        values = values if values.dtype.kind in "biuf" else values.astype(np.float64)
    except (ValueError, TypeError):
        raise InputError(f"{name} must be an array of numbers over ({dims}).") from None
    fits = values.shape == shape if shape else values.ndim == 3 and values.size > 0
    if not fits:
        wanted = f" = {shape}" if shape else ""
        raise InputError(f"{name} must have the shape ({dims}){wanted}, not {values.shape}.")
    return values


def _whole(name: str, values: Array, least: int) -> Labels:
    good = (values >= least) & (values < 2**31)
    if values.dtype.kind == "f":
        good &= values == np.floor(values)
    if not good.all():
        place = tuple(np.argwhere(~good)[0].tolist())
        raise InputError(
            f"{name} must be whole numbers from {least} to 2**31 - 1, but that at {place} is "
            f"{values[place]}."
        )
    return values.astype(np.int32)


def _labels(labels: ArrayLike, failed: ArrayLike | None) -> tuple[Labels, Mask]:
    values = _array("labels", labels, None, "sample, start, case")
    if values.shape[1] > MAX_STARTS:
        raise InputError(
            f"labels has over {MAX_STARTS:,} starts; its axes are (sample, start, case)."
        )
    values = np.where(np.isnan(values) | (values == _R_MISSING), np.int8(NO_LABEL), values)
    lost = np.asarray((values == NO_LABEL).all(axis=2))
    if failed is not None:
        lost |= _array("failed", failed, lost.shape, "sample, start").astype(bool)
    if lost.all():
        raise InputError("Every fit is marked as failed, so there is nothing to summarise.")
    fitted = _whole("labels", np.where(lost[..., None], 0, values), NO_LABEL)
    fitted[lost] = NO_LABEL
    return fitted, lost


def _draws(draws: ArrayLike | None, fitted: Labels, lost: Mask) -> Labels:
    labelled = fitted != NO_LABEL
    if draws is None:
        counts: Labels = (
            (labelled | lost.all(axis=1).reshape(-1, 1, 1)).max(axis=1).astype(np.int32)
        )
    else:
        counts = _whole("draws", _array("draws", draws, fitted.shape[::2], "sample, case"), 0)
    odd = np.argwhere((counts[:, None] > 0) & ~labelled & ~lost[..., None])
    if len(odd):
        raise InputError(
            f"labels has none at {tuple(odd[0].tolist())}, though that sample drew the case; "
            "give -1 if it is noise, or mark the fit as failed."
        )
    return counts


def _unlabel_undrawn(fitted: Labels, lost: Mask, counts: Labels) -> bool:
    """Take -1 for "not drawn" if no undrawn case has a cluster. Whether any now has no label."""
    undrawn = (counts[:, None] == 0) & ~lost[..., None]
    if (fitted[undrawn] <= NOISE).all():
        fitted[undrawn] = NO_LABEL
    return bool((fitted[undrawn] == NO_LABEL).any())


def _objective(objective: ArrayLike | None, lost: Mask) -> Floats:
    if objective is None:
        return np.full(lost.shape, np.nan)
    values = _array("objective", objective, lost.shape, "sample, start").astype(np.float64)
    values[lost] = np.nan
    if not (np.isfinite(values[~lost]).all() or np.isnan(values).all()):
        raise InputError("objective is not finite for some fits; mark those as failed.")
    return values
