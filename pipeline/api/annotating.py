"""A run's answers, put into the AnnData whose cells they are about."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.new_data.joining import rows_by_id
from jostle.pipeline.present.verdict import verdict
from jostle.pipeline.present.verdict.page import as_text
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.tables.readers.anndata import is_anndata

_KEPT = ("size", "forecast", "forecast_low", "recurrence", "band_low", "band_high", "out_of_bag")


def annotate(run: Stored, adata: Any, key: str) -> None:
    if not is_anndata(adata):
        raise InputError(f"Give an AnnData, not a {type(adata).__name__}.")
    _check_key(adata, key)
    ids = adata.obs[name] if (name := run.root.design.id) in adata.obs else adata.obs_names
    if not pd.Index(ids).is_unique:
        raise InputError("The cells' names repeat; call obs_names_make_unique(), as the run had.")
    stored = run.evaluation(ORIGINAL)
    rows = rows_by_id(run, ids, True, "the AnnData", adata)

    def spread(values: Any, blank: Any) -> Any:
        out = np.full((len(ids), *values.shape[1:]), blank, values.dtype)
        out[rows[rows >= 0]] = values[rows >= 0]
        return out

    names = list(map(str, stored.clusters))
    table = tables.clusters(run, ORIGINAL)
    places = spread(stored.places(stored["reference"]), -1)
    members = spread(stored["membership"], np.nan)
    words = pd.Categorical(table["verdict"], pd.Index(table["verdict"].unique(), dtype=object))
    adata.obs[key] = pd.Categorical.from_codes(places, pd.Index(names, dtype=object))
    adata.obs[f"{key}_support"] = spread(stored["own_support"], np.nan)
    adata.obs[f"{key}_membership"] = np.c_[members, np.full(len(ids), np.nan)][
        np.arange(len(ids)), places
    ]
    adata.obs[f"{key}_verdict"] = words.take(places, allow_fill=True)
    adata.obsm[key] = members
    clusters = table[list(_KEPT)].assign(verdict=words, separated=table["separated"].astype(float))
    clusters["group"] = table["group"].astype(float)
    clusters["grade"] = table["grade"].astype(object)
    if "clusters" in table:
        clusters["clusters"] = table["clusters"].astype(object)
    adata.uns[key] = {
        "jostle": run.root.versions.get("jostle", ""),
        "clusters": clusters.set_axis(pd.Index(names, dtype=object)),
        "verdict": as_text(verdict(run, full=False)),
    }


def _check_key(adata: Any, key: str) -> None:
    """Only what an earlier call wrote may be replaced."""
    if not isinstance(key, str) or key in ("", ".", "_index") or "/" in key:
        raise InputError(f"An .h5ad file cannot hold the key {key!r}; choose a name without /.")
    earlier = adata.uns.get(key)
    if isinstance(earlier, Mapping) and {"jostle", "clusters", "verdict"} <= earlier.keys():
        return
    columns = [key, *(f"{key}_{part}" for part in ("support", "membership", "verdict"))]
    taken = [f"obs already has a column {name!r}" for name in columns if name in adata.obs]
    taken += [f"{at} already has {key!r}" for at in ("obsm", "uns") if key in getattr(adata, at)]
    if taken:
        raise InputError(f"{taken[0]} of your own; choose another key.")
