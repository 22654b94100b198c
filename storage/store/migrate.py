"""All that knows of store formats 1 and 2.

`upgraded` brings a root to today's format in memory, and the store's next write saves that. No
variable is rewritten: what an older store lacks is a stage that it has not run yet.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from jostle.storage.store.description import Description, differences
from jostle.storage.store.root import FORMAT, Root, SweepRecord
from jostle.storage.store.variables import groups_for, variables_of

ACCIDENT = re.compile(r"MemoryError|\[Errno \d+\]|its process \(Killed\)")
"""Format 1 recorded a fault of the machine as a failed fit, with this in its message."""

_NEEDS = {
    "inputs": [],
    "reference": ["inputs"],
    "refits": ["reference"],
    "summaries": ["refits"],
    "evidence": ["refits"],
    "consensus": ["refits"],
    "sweep": ["summaries"],
    "columns": [],
}
_SEARCHABLE = (
    *("jostle.GaussianMixture", "jostle.MixtureSearch", "jostle.KMeans"),
    *("sklearn.GaussianMixture", "sklearn.KMeans"),
)
_RESAMPLING_NOTES = {
    "jostle.MeasurementError": "Each case was labelled at its redrawn values.",
    "jostle.Jitter": "Each case was labelled at its jittered values.",
    "jostle.Noise": "A replaced case counted as not drawn.",
}


def upgraded(document: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes of a root's zarr.json, as today's format has them."""
    root = dict(document["attributes"])
    if root["jostle_format"] >= FORMAT:
        return root
    root["jostle_format"] = FORMAT
    root["questions"] = root.get("questions") or {}
    root.setdefault("null_model", "gaussian")
    root["design"] = _design(root)
    root["table"] = _table(root["design"].get("features", []))
    if root["study"] and "non_default" not in root:
        root["non_default"] = _non_default(root["study"]["steps"], root["design"]["steps"])
    if root.get("sweep"):
        root["sweep"] = {"null_model": "gaussian", **root["sweep"]}
        root["sweep"]["basis"] = Root.model_validate(root).basis
    listed = (document.get("consolidated_metadata") or {}).get("metadata", {})
    root["stages"] = _stages(root, _variables_by_stage(listed, root["sets"]))
    return root


def _design(root: Mapping[str, Any]) -> dict[str, Any]:
    design = {**root["design"], "chosen": {"by_names": True}}
    study = root["study"]
    if study is None or "rescales" in design:
        return design
    # Format 1 recorded no traits, so they are told from what it did record.
    steps = " ".join(design["steps"])
    model = study["steps"][-1]
    return design | {
        "rescales": "Scaler(" in steps,
        "searchable": model["class"] in _SEARCHABLE and study["vary"] == "model",
        "family": model["covariance_type"] if model["class"] == "jostle.GaussianMixture" else None,
        "libraries": ["umap-learn"] if "UMAP" in steps else [],
        "resampling_note": _RESAMPLING_NOTES.get(study["resampling"]["class"], ""),
    }


def _table(features: Sequence[str]) -> dict[str, Any]:
    """Neither format says how the table was read, but the features' names tell an embedding."""
    embedding = re.fullmatch(r"(X_\w+)_1", features[0]) if features else None
    return {"reading": {"matrix": embedding[1]}} if embedding else {}


def _non_default(steps: Sequence[Mapping[str, Any]], calls: Sequence[str]) -> list[str]:
    """Format 1 tells which of a step's parameters were set only in the text of its call."""
    return [
        f".steps.{at}.{name}"
        for at, (step, call) in enumerate(zip(steps, calls, strict=True))
        for name in step
        if f"{name}=" in call
    ]


def _variables_by_stage(paths: Mapping[str, Any], sets: Sequence[str]) -> dict[str, Any]:
    """From the consolidated metadata, which a finished store has."""
    found: dict[str, dict[str, list[str]]] = {}
    for group in groups_for(sets):
        for name, variable in variables_of(group).items():
            if f"{group}/{name}" in paths:
                found.setdefault(variable.stage, {}).setdefault(group, []).append(name)
    return found


def _stages(root: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
    """The record of each stage that the root shows to be done."""
    done: dict[str, dict[str, Any]] = {}
    if root.get("reference"):
        done["inputs"] = {}
        done["reference"] = {"search": (root["study"] or {}).get("search", "off")}
    if root.get("complete"):
        done["refits"] = {"resamples": root["resamples"], "starts": root["starts"]}
        done["summaries"] = {"scores": [], **root["questions"]}
        done["columns"] = {"kept": [], "reading": {}, "value_labels": {}}
        if root.get("columns"):
            done["columns"]["fingerprint"] = root["columns"]
        if "evidence" in variables:
            done["evidence"] = {}
        if "consensus" in variables:
            done["consensus"] = {"fingerprint": root["questions"]["fingerprint"]}
        if root.get("sweep") and root["sweep"]["finished"]:
            done["sweep"] = root["sweep"]
    return {
        name: {
            "version": 1,
            "needs": _NEEDS[name],
            "inputs": inputs,
            "variables": variables.get(name, {}),
        }
        for name, inputs in done.items()
    }


def start_of_root(text: str) -> dict[str, Any]:
    """Format 1 has no spare root, but one that was cut short may still have its attributes."""
    attributes, _ = json.JSONDecoder().raw_decode(text.partition('"attributes":')[2].lstrip())
    return {"attributes": attributes}


def sweep_stands(stored: SweepRecord | None, wanted: SweepRecord) -> bool:
    """Whether a finished sweep of format 1, which kept no settings, is all that is wanted."""
    if stored is None or stored.stores:
        return False
    later = {"values", "stores", "asked", "fixed"}
    return stored.model_dump(exclude=later) == wanted.model_dump(exclude=later)


def setting_keys(stored: SweepRecord, wanted: SweepRecord) -> list[str | None]:
    """The key of each stored setting. Format 1 knew a setting by its name alone."""
    if stored.stores:
        return list(stored.stores)
    same = (stored.means, stored.code) == (wanted.means, wanted.code)
    keys = dict(zip(wanted.settings, wanted.stores, strict=True)) if same else {}
    return [keys.get(name) for name in stored.settings]


def edited_steps(root: Root, steps: Sequence[Any]) -> list[str] | None:
    """Format 1 has no fingerprints of the user's code, and spells it out among the steps instead.

    For such a store, how these steps differ from its own. That record covers docstrings too, so an
    edit that begins "code was" may change no fit.
    """
    if root.code is not None or root.study is None:
        return None
    return list(differences(root.study.steps, Description(steps, spelt_out=True).json, ()))


def same_features(root: Root, features: Sequence[str]) -> bool:
    """Format 1 kept the mark of a header that was written as a comment."""
    return [re.sub(r"^# +(?!of )", "", name) for name in root.design.features] == list(features)


def was_blameless(refusal: str) -> bool:
    """Release history 1 could refuse a file for a fault of the machine, or of an earlier store."""
    return bool(ACCIDENT.search(refusal)) or "run.zarr" in refusal
