"""From the flags of `jostle run` to a study and its arguments. An idle flag is an error."""

import ast
import csv
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.cluster import HDBSCAN, AgglomerativeClustering
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from jostle.errors import InputError
from jostle.pipeline.settings.user_code import load_scores, with_consensus
from jostle.pipeline.study.design import scheme_of
from jostle.pipeline.study.study import Study
from jostle.storage.tables.reading import OPTIONS, read_added, read_table
from jostle.tasks.engines.kmeans import KMeans
from jostle.tasks.engines.mixture import GaussianMixture
from jostle.tasks.engines.selection import MixtureSearch
from jostle.tasks.fitting.estimators import locate_parameter
from jostle.tasks.sampling.perturbation import Jitter, MeasurementError, Noise
from jostle.tasks.sampling.resampling import Bootstrap, Resampling, Subsample

Flags = Mapping[str, Any]

_STUDY = (
    "resamples",
    "starts",
    "seed",
    "reference_starts",
    "vary",
    "assignment",
    "neighbours",
    "reselect",
)
_UNITS = ("strata", "groups", "common")
_SCHEME_FLAGS = {
    "bootstrap": ("no_repeats", *_UNITS),
    "subsample": ("fraction", *_UNITS),
    "errors": ("errors",),
    "jitter": ("fraction",),
    "noise": ("fraction",),
}


def study_from(flags: Flags) -> Study:
    study = Study(_pipeline(flags), **{name: flags[name] for name in _STUDY})
    return replace(study, resampling=_scheme(flags, scheme_of(study)))


def reading_from(flags: Flags) -> dict[str, Any]:
    """The keyword arguments of `read_table`."""
    lists = {
        name: None if flags[name] is None else cells(flags[name]) for name in ("id", "features")
    }
    return lists | {name: flags[name] for name in OPTIONS}


def arguments_from(flags: Flags) -> dict[str, Any]:
    """The data, and the keyword arguments of `prepare`."""
    table = read_table(flags["data"], **reading_from(flags))
    options = {name: flags[name] for name in OPTIONS}
    added = _assignments("--evaluate", "NAME=FILE", flags["evaluate"])
    sweep = _assignments("--sweep", "NAME=VALUES", flags["sweep"] and [flags["sweep"]])
    return {
        **with_consensus(table, flags["consensus"], flags["consensus_cases"]),
        "evaluate": {name: read_added(path, options) for name, path in added.items()},
        "missing": flags["missing"] and str(flags["missing"]),
        "posteriors": not flags["no_posteriors"],
        "pairs": list(map(_pair, flags["pair"] or [])),
        "scores": load_scores(flags["score"] or [], Path.cwd()),
        "sweep": {name: _values(text) for name, text in sweep.items()} or None,
        **{name: flags[name] for name in ("reference", "purity", "batch", "null", "time_limit")},
    }


def _pipeline(flags: Flags) -> Pipeline:
    steps = [] if flags["no_scale"] else [StandardScaler()]
    if flags["umap"] is not None:
        try:
            from umap import UMAP
        except ImportError:
            raise InputError(
                "--umap needs the umap extra; in jostle's folder, run: pip install '.[umap]'"
            ) from None
        steps.append(UMAP(n_components=flags["umap"], n_jobs=1))
    pipeline = make_pipeline(*steps, _model(flags))
    for title, text in _assignments("--set", "NAME=VALUE", flags["settings"]).items():
        place, name = locate_parameter(title, pipeline, list(pipeline))
        pipeline[place].set_params(**{name: _literal(text)})
    return pipeline


def _model(flags: Flags) -> Any:
    method, sizes = flags["method"], None if flags["k"] is None else _sizes(flags["k"])
    if method == "gmm":
        return _mixture(flags, sizes)
    _refuse(flags, ("covariance", "criterion", "reselect"), f"--method {method}")
    if method == "hdbscan":
        _refuse(flags, ("k",), "--method hdbscan, which finds its own number of clusters")
        return HDBSCAN(copy=True)
    if sizes is None or len(sizes) > 1:
        raise InputError(
            f"--method {method} needs one number of clusters, as in -k 3; to compare several, "
            "add --sweep k=2-8."
        )
    return KMeans(sizes[0]) if method == "kmeans" else AgglomerativeClustering(sizes[0])


def _mixture(flags: Flags, sizes: list[int] | None) -> Any:
    families = [
        f.upper() if len(f) == 3 else f.lower() for f in cells(flags["covariance"] or "full")
    ]
    if sizes is not None and len(sizes) == len(families) == 1 and families != ["ALL"]:
        _refuse(flags, ("criterion",), "one K and one covariance family")
        return GaussianMixture(sizes[0], covariance_type=families[0])
    return MixtureSearch(
        tuple(sizes or range(1, 10)),
        covariance_types="all" if families == ["ALL"] else tuple(families),
        criterion=(flags["criterion"] or "bic").lower(),
    )


def _scheme(flags: Flags, default: Resampling) -> Resampling:
    name = flags["resampling"] or ("errors" if flags["errors"] else type(default).__name__.lower())
    unused = {flag for each in _SCHEME_FLAGS.values() for flag in each} - set(_SCHEME_FLAGS[name])
    _refuse(flags, tuple(sorted(unused)), f"--resampling {name}")
    share = () if flags["fraction"] is None else (flags["fraction"],)
    units = {unit: flags[unit] for unit in _UNITS}
    if isinstance(common := _literal(flags["common"] or ""), float):
        units["common"] = common
    if name == "bootstrap":
        return Bootstrap(repeats=not flags["no_repeats"], **units)
    if name == "subsample":
        return Subsample(*share, **units)
    if name != "errors":
        return Jitter(*share) if name == "jitter" else Noise(*share)
    if not (errors := _assignments("--errors", "FEATURE=COL", flags["errors"])):
        raise InputError("--resampling errors needs --errors FEATURE=COL for at least one feature.")
    numbers = {
        key: float(text) for key, text in errors.items() if isinstance(_literal(text), int | float)
    }
    return MeasurementError({**errors, **numbers})


def _refuse(flags: Flags, names: tuple[str, ...], beside: str) -> None:
    for name in names:
        if flags[name] is not None and flags[name] is not False and flags[name] != []:
            raise InputError(f"{flag_name(name)} has no meaning with {beside}; drop one of them.")


def flag_name(name: str) -> str:
    return {"k": "-k", "settings": "--set"}.get(name, f"--{name.replace('_', '-')}")


def cells(text: str) -> list[str]:
    """A list with commas, in which quotes protect a name that has one."""
    return [cell.strip() for row in csv.reader([text], skipinitialspace=True) for cell in row]


def _assignments(flag: str, form: str, given: list[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given or []:
        name, _, value = text.partition("=")
        if not name or not value:
            raise InputError(f"{flag} takes {form}, not {text!r}.")
        if name in found:
            raise InputError(f"{flag} names {name!r} twice; give each name once.")
        found[name] = value
    return found


def _literal(text: str) -> Any:
    """A number, True, False or None if the text spells one, and otherwise the text."""
    try:
        return ast.literal_eval(text.capitalize() if text in ("true", "false", "none") else text)
    except (ValueError, SyntaxError, TypeError):
        return text


def _values(text: str) -> list[Any]:
    """Values with commas between them, where 2-5 stands for 2,3,4,5."""
    values: list[Any] = []
    for cell in cells(text):
        ends = re.fullmatch(r"(\d{1,4})-(\d{1,4})", cell)
        values += range(int(ends[1]), int(ends[2]) + 1) if ends else [_literal(cell)]
    return values


def _sizes(text: str) -> list[int]:
    sizes = _values(text)
    if not sizes or any(type(size) is not int or size < 1 for size in sizes):
        raise InputError(f"-k takes a whole number from 1, or a range such as 2-8, not {text!r}.")
    return sorted(set(sizes))


def _pair(text: str) -> list[str]:
    if len(ids := cells(text)) != 2:
        raise InputError(f"--pair takes two ids with a comma between them, not {text!r}.")
    return ids
