"""What `jostle run` does with a table when the method, its K or the store is left open."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, files_in, said
from scipy import sparse
from scipy.spatial.distance import cdist

from jostle.errors import InputError
from jostle.pipeline.settings import default_sweep
from jostle.pipeline.settings.default_sweep import default_run, wants_default
from jostle.pipeline.settings.setup import Setup
from jostle.storage.store import Store
from jostle.storage.tables.reading import as_cohort, stem_of

RNG = np.random.default_rng(0)
NUMBERS = pd.DataFrame(blobs(), columns=["a", "b"])
WIDE = pd.DataFrame(RNG.normal(size=(38, 60))).add_prefix("g")
ITEMS = pd.DataFrame(RNG.integers(2, size=(105, 5))).add_prefix("q")
WORDS = ITEMS.map(["no", "yes"].__getitem__)
SPARSE = sparse.csr_matrix(RNG.poisson(0.3, size=(105, 40)).astype(float))
NUMERIC = ["gmm", "kmeans"]
SMALL = "--resamples 2 --starts 2 --reference-starts 2 --search off"


def planned(table, flags=()):
    setup = Setup({"data.path": "", **dict(flags)})
    assert wants_default(setup)
    return default_run(setup, as_cohort(table, **setup.reading))


@pytest.mark.parametrize(
    ("table", "flags", "methods", "sizes"),
    [
        (NUMBERS, {}, NUMERIC, range(1, 9)),
        (NUMBERS.join(WORDS[["q0", "q1", "q2"]]), {}, NUMERIC, range(1, 9)),
        (NUMBERS[:22], {}, NUMERIC, range(1, 5)),
        (NUMBERS[:7], {}, ["kmeans", "ward"], [2]),
        (ITEMS, {}, ["lca"], range(1, 7)),
        (ITEMS[["q0", "q1"]], {}, ["lca"], range(1, 5)),
        (ITEMS[:9].assign(n=20 + ITEMS.q0), {"data.counts": "n"}, ["lca"], range(1, 7)),
        (WORDS, {}, ["lca"], range(1, 7)),
        (NUMBERS.join(WORDS.q0), {"data.categorical": ["q0"]}, ["lca"], range(1, 7)),
        (NUMBERS.join(ITEMS.q0), {"questions.purity": "q0"}, NUMERIC, range(1, 9)),
        (ITEMS, {"resampling.scheme": "jitter"}, NUMERIC, range(1, 9)),
        (WIDE, {}, ["kmeans", "ward"], range(2, 8)),
        (WIDE.assign(w=WIDE.g0.abs()), {"data.weights": "w"}, ["kmeans"], range(2, 8)),
        (SPARSE, {}, ["kmeans", "ward"], range(2, 9)),
        (cdist(NUMBERS, NUMBERS), {"data.distances": True}, ["pam", "hierarchical"], range(2, 9)),
    ],
)
def test_the_sweep_suits_the_table(table, flags, methods, sizes):
    run = planned(table, flags)
    record = run.grid(None).record
    assert run.inputs.chosen.sweep.methods == methods
    found = [(each.get("method", methods[0]), int(each["k"])) for each in record.values]
    assert found == [(method, k) for method in methods for k in sizes]
    assert record.fixed == {}


def test_text_is_a_feature_only_where_it_is_most_of_the_table():
    assert planned(WORDS.join(NUMBERS.a)).inputs.table.features == (*WORDS, "a")
    assert planned(ITEMS.assign(label=WORDS.q0)).inputs.table.features == tuple(ITEMS)
    assert planned(WORDS, {"data.keep": ["q0"]}).inputs.table.features == tuple(WORDS)[1:]


def test_a_few_incomplete_cases_are_dropped_and_many_are_refused():
    table = NUMBERS.copy()
    table.loc[:9, "a"] = np.nan
    assert len(planned(table).inputs.table) == 95
    assert len(planned(table, {"data.missing": "impute"}).inputs.table) == 105
    table.loc[10, "a"] = np.nan
    with pytest.raises(InputError, match="--missing drop"):
        planned(table)


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        *(({"method.name": name}, 7) for name in ("kmeans", "ward", "pam", "hierarchical")),
        ({"questions.sweep": {"method": ["gmm", "hdbscan"]}}, 8),
        ({"method.name": "pam", "questions.sweep": {"metric": ["gower", "cosine"]}}, 14),
    ],
)
def test_a_method_that_needs_a_k_sweeps_it(flags, settings):
    values = planned(NUMBERS, flags).grid(None).record.values
    assert len(values) == settings
    assert {int(each["k"]) for each in values if "k" in each} == set(range(2, 9))


@pytest.mark.parametrize(
    "flags",
    [
        *({"method.name": name} for name in ("gmm", "lca", "hdbscan")),
        {"method.k": 3},
        {"method.covariance": "diag"},
        {"data.reference": "mine"},
        {"design.reselect": True},
        {"questions.sweep": {"k": [2]}},
        {"steps": [{"class": "jostle.KMeans"}]},
    ],
)
def test_what_says_enough_gets_no_default(flags):
    assert not wants_default(Setup({"data.path": ""} | flags))


def test_a_study_file_gets_no_default(tmp_path):
    (tmp_path / "s.toml").write_text('data = { path = "t.csv" }')
    assert not wants_default(Setup({}, str(tmp_path / "s.toml")))


def test_the_store_is_named_after_the_table():
    assert stem_of("data/a.b.csv.gz") == "a.b"
    assert stem_of("https://me:secret@host/t.csv?signature=x.y") == "t"


def test_a_bare_run_ends_in_a_verdict_and_goes_on_under_other_rules(cli, monkeypatch):
    Path("data").mkdir()
    NUMBERS[::7].to_csv("data/t.csv", index=False)
    line = f"run data/t.csv {SMALL}"
    assert "Sweep method = kmeans, ward; k = 2, 3 Stages" in said(cli(f"{line} --dry-run")[1])
    assert not Path("t.zarr").exists()
    code, out, messages = cli(line)
    assert (code, "The store is t.zarr" in messages) == (0, True)
    assert "Chosen kmeans and ward at k = 2 to 3, for a wide or short table" in said(out)
    before = files_in("t.zarr")
    monkeypatch.setattr(default_sweep, "CASES_PER_FEATURE", 1)
    assert "already holds this run" in cli(line)[2]
    code, _, messages = cli(f"{line} -k 3")
    assert (code, "t.zarr holds another study" in messages) == (2, True)
    assert files_in("t.zarr") == before


def test_a_store_of_a_mixture_that_selects_goes_on_under_a_bare_command(cli):
    """That is what a bare command made in every release."""
    NUMBERS[::3].to_csv("t.csv", index=False)
    assert cli(f"run t.csv --method gmm {SMALL}")[0] == 0
    assert "already holds this run" in cli(f"run t.csv {SMALL}")[2]
    assert Store("t.zarr").root().sweep is None
