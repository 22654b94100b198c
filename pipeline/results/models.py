"""The table "models": what a selection compared, and each model's figures of fit."""

import numpy as np
import pandas as pd

from jostle.pipeline.results.stored import Group, Stored
from jostle.pipeline.results.tables import combinations

FIGURES = ("log_likelihood", "parameters", "aic", "bic", "adjusted_bic", "entropy", "smallest")


def models(run: Stored) -> pd.DataFrame | None:
    """A row for each model of the run, and of the settings of its sweep."""
    if run.root.merged and not run.among:
        return None
    whole = run.swept
    own = _of_run(whole)
    if whole.criterion or not (whole.sweep_record and whole.grid.parameter):
        return own
    rows = []
    for name, setting in zip(whole.grid.settings, whole.settings, strict=False):
        table = None if setting is None else _of_run(setting)
        if table is not None:  # A test adds the row for one class fewer, which is no setting.
            rows.append(table.tail(1).assign(setting=name))
    return pd.concat(rows, ignore_index=True) if rows else own


def _of_run(run: Stored) -> pd.DataFrame | None:
    compared = selection(run)
    stored = Group(run.store, "models")
    if "models" not in run.root.stages or "k" not in stored:
        return compared
    choice = run.root.choice
    names = ("k", "log_likelihood", "entropy", "smallest", "degenerate", "lrt_p")
    table = pd.DataFrame({name: stored[name] for name in names})
    table.insert(1, "family", choice.family if choice else stored["model_family"][0])
    if compared is not None:
        table = compared.merge(
            table.drop(columns="degenerate"), "outer", ["k", "family"], sort=True
        )
        table["degenerate"] = table["degenerate"].eq(True)
        table = table.fillna({"wins": 0}).astype({"wins": int}) if "wins" in table else table
    counts = {"k": "model_k", "family": "model_family", "parameters": "parameters"}
    table = table.merge(pd.DataFrame({name: stored[key] for name, key in counts.items()}), "left")

    cases = stored["cases"].item()
    parameters = table["parameters"]
    if run.criterion == "BIC":  # The other families were not fitted again.
        implied = (parameters * np.log(cases) - table["criterion"]) / 2 + stored["gain"].item()
        table["log_likelihood"] = table["log_likelihood"].fillna(implied)
    penalties = {"aic": 2, "bic": np.log(cases), "adjusted_bic": np.log((cases + 2) / 24)}
    for name, penalty in penalties.items():
        table[name] = penalty * parameters - 2 * table["log_likelihood"]
    last = [*FIGURES, "lrt_p"]
    return table[[*(name for name in table if name not in last), *last]]


def simulated_tables(run: Stored) -> int:
    """For each likelihood-ratio test. 0 if there is none."""
    runs = [run.swept, *filter(None, run.swept.settings)]
    return max(
        int(each.root.stages["models"].inputs["lrt"]) if "models" in each.root.stages else 0
        for each in runs
    )


def selection(run: Stored) -> pd.DataFrame | None:
    """The reference's table of criteria, and under reselection how often each model won."""
    if run.root.merged:
        return None
    parts = []
    reference = run.reference
    if "criterion" in reference:
        columns = combinations(k=reference["k"], family=reference["family"])
        columns |= {key: reference[key].ravel() for key in ("criterion", "degenerate")}
        criteria = pd.DataFrame(columns).set_index(["k", "family"])
        if run.root.search and run.root.search_mode == "adopt":
            criteria["plain_criterion"] = criteria["criterion"]
            searched = run.search["searched"].ravel()
            criteria["criterion"] = np.where(np.isnan(searched), criteria["criterion"], searched)
            criteria["degenerate"] &= np.isnan(searched)
        parts.append(criteria)
    if "chosen_k" in run.fits:
        winners = pd.DataFrame({k: run.of_headline_fits(f"chosen_{k}") for k in ("k", "family")})
        winners = winners[winners["k"] > 0]
        parts.append(winners.value_counts().to_frame("wins"))
    if not parts:
        return None
    table = pd.concat(parts, axis=1).sort_index().reset_index()
    return table.fillna({"wins": 0}).astype({"wins": int}) if "wins" in table else table
