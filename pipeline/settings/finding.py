"""Settle the method from the user's own labels: their K, and what reproduces them."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np

from jostle.errors import InputError, raise_if_accident
from jostle.pipeline.execution.threads import one_thread
from jostle.pipeline.settings.methods import MethodKeys
from jostle.pipeline.settings.options import Settings
from jostle.pipeline.study.columns import Cases, given_reference
from jostle.pipeline.study.methods import METHODS
from jostle.pipeline.study.run import Run
from jostle.storage.store import ORIGINAL, Root
from jostle.storage.tables.cohort import Cohort
from jostle.tasks.arrays import Labels, is_dense
from jostle.tasks.fitting.reproducing import SAME_OPTIMUM, Reproduction, reproduce
from jostle.tasks.ties import discrete_features

STARTS = 3
MOST_PAIRWISE = 10_000
"""With more cases, methods that hold all distances are tried only if they are named."""
MOST_COVARIANCE_WORK = 10**8
"""The same for full covariances, in cases x features x features."""
MOST_CONSTRAINED = 12
"""The same for the features of mclust's constrained covariances, which are fitted by iteration."""
FEW_CASES = 2_000
"""With so few, labels can be an optimum of one method by chance, and another's own result."""
CLEARLY_CLOSER = 0.05
"""By how much a rarer method must beat one that reproduces the labels, unless it is exact."""

# The commonest come first, since the first of equals is taken.
_USUAL: tuple[dict[str, Any], ...] = (
    {"name": "kmeans"},
    {"name": "ward"},
    {"name": "gmm"},
    {"name": "pam"},
    {"name": "pam", "metric": "euclidean"},
    *({"name": "gmm", "covariance": each} for each in ("diag", "tied", "spherical")),
    *({"name": "hierarchical", "linkage": each} for each in ("complete", "average")),
    {"name": "lca"},
    {"name": "hdbscan"},
)
_FOR_NOISE = tuple(
    {"name": "hdbscan", "set": {"min_cluster_size": each}} for each in (10, 15, 20, 30, 50, 100)
)
# Each of these is tried only while no method has come very close.
_RARER: tuple[dict[str, Any], ...] = (
    *({"name": "leiden", "resolution": each} for each in (1.0, 0.5, 0.8, 0.3, 0.1, 1.5, 2.0)),
    {"name": "hierarchical", "linkage": "single"},
    {"name": "hierarchical", "linkage": "average", "metric": "pearson"},
    {"name": "pam", "metric": "manhattan"},
    *(
        {"name": "gmm", "covariance": each}
        for each in ("EII", "EEI", "VEI", "EVI", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV")
    ),
)


def method_for_labels(
    settings: Settings,
    rivals: list[str],
    table: Cohort,
    recorded: Root | None,
    run_for: Callable[..., Run],
) -> tuple[MethodKeys, dict[str, Any]]:
    """The method's keys, and those of them that were found by trying."""
    given = settings.method
    labels = given_reference(Cases(table.ids, table), settings.data.reference).labels
    k = max(1, len(np.unique(labels[labels >= 0])))
    if "name" in given.model_fields_set or given.umap is not None:
        return _with(given, {}, k, rivals), {}
    if recorded is not None and (found := recorded.design.chosen.method):
        return _with(given, found, k, rivals), found
    tried = _Trials(run_for, settings.questions.sweep, rivals)
    for keys in candidates(given, rivals, k, _likeliest(table, labels)):
        is_rare = any(each.items() <= keys.model_dump().items() for each in _RARER)
        if tried.is_settled(len(table)) or (is_rare and tried.jaccard >= SAME_OPTIMUM):
            break
        tried.add(keys)
    keys = tried.closest(_with(given, {}, k, rivals))
    return keys, keys.model_dump(exclude_unset=True, exclude={"k", *given.model_fields_set})


def candidates(
    given: MethodKeys, rivals: list[str], k: int, first: tuple[dict[str, Any], ...] = ()
) -> Iterator[MethodKeys]:
    """The methods that agree with what the user gave, each as it is scaled by default and not."""
    if "name" in given.model_fields_set or given.umap is not None:
        yield _with(given, {}, k, rivals)
        return
    special = {key for each in METHODS.values() for key in each.takes}
    needed = set() if rivals else given.model_fields_set & special
    for keys in (*first, *_USUAL, *_RARER):
        name = keys["name"]
        if needed <= set(METHODS[name].takes) and name in (rivals or METHODS):
            yield _with(given, keys, k, rivals)
            if given.scale is None:
                yield from (_with(given, keys | {"scale": s}, k, rivals) for s in ("none", True))


def _with(given: MethodKeys, keys: dict[str, Any], k: int, rivals: list[str]) -> MethodKeys:
    merged = keys | given.model_dump(exclude_unset=True)
    if any("k" in METHODS[name].takes for name in (merged.get("name", given.name), *rivals)):
        merged = {"k": k} | merged
    return MethodKeys(**merged)


def _likeliest(table: Cohort, labels: Labels) -> tuple[dict[str, Any], ...]:
    """The methods to try first, since several may give the same labels."""
    if (labels < 0).any():
        return ({"name": "hdbscan"}, *_FOR_NOISE)
    with suppress(InputError):  # What is wrong with the features is told later.
        if is_dense(table.numbers) and discrete_features(table.numbers).all():
            return ({"name": "lca"},)
    return ()


class _Trials:
    """Fits methods to all cases, and remembers which came closest to the labels."""

    def __init__(self, run_for: Callable[..., Run], sweep: Any, rivals: list[str]) -> None:
        self.run_for = run_for
        # A method that lacks a swept parameter is no candidate.
        self.sweep = None if rivals or not sweep else {k: v[:1] for k, v in sweep.items()}
        self.seen: set[str | None] = set()
        self.best: tuple[MethodKeys, Reproduction] | None = None
        self.refusal: InputError | None = None

    @property
    def jaccard(self) -> float:
        return self.best[1].jaccard if self.best else 0.0

    def is_settled(self, cases: int) -> bool:
        unaided = self.best is not None and self.best[1].unaided
        return unaided or (self.jaccard == 1 and cases > FEW_CASES)

    def add(self, keys: MethodKeys) -> None:
        with warnings.catch_warnings(action="ignore"), one_thread():
            try:
                run = self.run_for(keys, sweep=self.sweep, null=0, evaluate=None)
            except InputError as error:
                raise_if_accident(error)
                self.refusal = self.refusal or error
                return
            inputs = run.inputs
            design = run.design
            if run.fingerprints.study in self.seen or _is_costly(run) or not inputs.given:
                return
            self.seen.add(run.fingerprints.study)
            recipe = design.recipe.without_posteriors()
            starts = min(STARTS, design.reference_starts)
            fit = reproduce(
                nullcontext, recipe, inputs.values[ORIGINAL], inputs.given.labels, starts
            )
        has_one = self.best is not None and self.best[1].reproduced
        margin = CLEARLY_CLOSER if has_one and fit.jaccard < 1 else 0
        is_closer = self.best is None or fit.unaided or fit.jaccard > self.jaccard + margin
        if fit.failure is None and is_closer:
            self.best = keys, fit

    def closest(self, otherwise: MethodKeys) -> MethodKeys:
        """If the usual methods refuse the table's missing values, the user must hear that."""
        lacks_values = self.refusal is not None and "--missing" in str(self.refusal)
        if self.refusal and (self.best is None or (lacks_values and not self.best[1].reproduced)):
            raise self.refusal
        return self.best[0] if self.best else otherwise


def _is_costly(run: Run) -> bool:
    traits = run.design.recipe.traits
    cases, features = run.inputs.values[ORIGINAL].shape
    if traits.covariance_matrices:
        too_wide = traits.family not in ("full", "tied") and features > MOST_CONSTRAINED
        return bool(too_wide or cases * features**2 > MOST_COVARIANCE_WORK)
    by_density = traits.misled_by_repeats and not traits.on_graph
    return bool(traits.pairwise_bytes or by_density) and cases > MOST_PAIRWISE
