"""What a figure is of, in a line: the method, its setting and the table."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from string import Formatter
from typing import Any

from jostle.pipeline.present.report.figures.style import short
from jostle.pipeline.results.stored import EvaluationSet, Stored
from jostle.storage.store import ORIGINAL, set_group
from jostle.storage.store.root import Root
from jostle.storage.wording import count, listed, some

LONGEST_METHOD = 180
ELSEWHERE = "Fits made outside jostle"

# A step that has no row goes by its class. A parameter that a row lacks is given if it was set.
_WORDS = {
    "GaussianMixture": ("Gaussian mixture", "K = {n_components}", "{covariance_type} covariances"),
    "MixtureSearch": ("Gaussian mixture",),
    "LatentClass": ("latent class model", "K = {n_components}"),
    "KMeans": ("k-means", "K = {n_clusters}"),
    "KMedoids": ("k-medoids", "K = {n_clusters}"),
    "Hierarchical": ("hierarchical clustering", "{linkage} linkage", "K = {n_clusters}"),
    "AgglomerativeClustering": ("hierarchical clustering", "{linkage} linkage", "K = {n_clusters}"),
    "Leiden": ("Leiden", "resolution {resolution}"),
    "StandardScaler": ("standardised",),
    "RobustScaler": ("scaled by quartiles",),
    "MinMaxScaler": ("scaled by range",),
    "SimpleImputer": ("imputed by {strategy}",),
    "Transform": ("{kind}",),
    "TopFeatures": ("top {n_features} features",),
    "PCA": ("PCA",),
}
_IDLE = ("copy", "dense", "keep_empty_features", "criterion", "covariance_types")


def of_run(run: Stored, name: str = ORIGINAL) -> str:
    return f"{method(run.root)}. {_cases(run.root, run.evaluation(name))}."


def of_set(stored: EvaluationSet) -> str:
    root = stored.store.root()
    return f"{method(root)}. {_cases(root, stored)}."


def of_settings(run: Stored, places: Sequence[int] | None = None) -> str:
    """What these settings of its sweep have in common; by default, all of them."""
    chosen = run.settings if places is None else [run.settings[place] for place in places]
    each = [_phrases(own.root) for own in chosen if own] or [_phrases(run.root)[:1]]
    common = [words for words in each[0][1:] if all(words in own for own in each)]
    methods = listed(dict.fromkeys(own[0] for own in each))
    return f"{_leading(_joined([methods, *common]))}. {_cases(run.root, run.evaluation(ORIGINAL))}."


def method(root: Root) -> str:
    words = _joined(_phrases(root))
    if root.study and root.reference and root.reference.given:
        words = f"Given labels, refitted by {words}"
    if root.merged:
        words += f"; merged into {count(len(root.merged.groups), 'cluster')}"
    return _leading(words)


def _leading(words: str) -> str:
    return words if words.startswith("k-") else words[:1].upper() + words[1:]


def table_name(root: Root) -> str:
    return short(PurePath(root.design.source or "").name, 40)


def _cases(root: Root, stored: EvaluationSet) -> str:
    cases = count(len(stored["reference"]), "case")
    if stored.path != set_group(ORIGINAL):
        name = next(each for each in root.sets if set_group(each) == stored.path)
        return f"{cases} of the set {short(name, 40)}"
    return f"{cases} of {table_name(root)}" if table_name(root) else cases


def _joined(phrases: list[str]) -> str:
    return short(", ".join(phrases), LONGEST_METHOD)


def _phrases(root: Root) -> list[str]:
    """The clusterer's name comes first, then its parameters, and then the steps before it."""
    if root.study is None:
        return [ELSEWHERE]
    *before, last = (list(_of_step(root, at)) for at in range(len(root.study.steps)))
    if root.choice:
        last.insert(1, f"K = {root.choice.k} by {(root.design.criterion or '').upper()}")
    return [*last, *(" ".join(each) for each in before)]


def _of_step(root: Root, at: int) -> Iterator[str]:
    assert root.study is not None
    step: Any = root.study.steps[at]
    if not isinstance(step, dict):
        yield str(step)
        return
    name = str(step.get("class", "")).rpartition(".")[2]
    plain = {key: value for key, value in step.items() if isinstance(value, str | int | float)}
    told = set(_IDLE)
    forms = _WORDS.get(name, (name,))
    for form in forms:
        fields = {field for _, field, *_ in Formatter().parse(form) if field}
        told |= fields
        if fields <= plain.keys():
            yield form.format_map(plain)
        elif form == forms[0]:
            yield name
    if name == "Transform" and isinstance(step.get("columns"), list):
        yield f"of {some(step['columns'], 2)}"
    for key, value in plain.items():
        if f".steps.{at}.{key}" in root.non_default and key not in told:
            yield f"{key} = {value}"
