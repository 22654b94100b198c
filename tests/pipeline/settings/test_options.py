"""Every option can be given as a flag, in a study file and in Python, and means the same."""

import inspect
import json
import logging
import re
import shlex
import tomllib

import numpy as np
import pytest
from helpers import assert_same_run, iris_frame, said
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.main import get_command

import jostle
from jostle.pipeline.cli.commands import app
from jostle.pipeline.cli.flags import given
from jostle.pipeline.execution import attempts
from jostle.pipeline.settings.options import options
from jostle.pipeline.settings.schemes import SCHEMES
from jostle.pipeline.settings.setup import Setup
from jostle.pipeline.study.methods import METHODS

pytestmark = pytest.mark.filterwarnings("default::jostle.JostleWarning")

FRAME = iris_frame().assign(north=lambda frame: frame.site == "north")
RUN = "run iris.csv --id flower --out run.zarr --resamples 3 --starts 2"
COMMANDS = get_command(app).commands

# What the flag is given, and the value in a study file, where the type does not settle them.
EXAMPLES = {
    "data.id": ("a,b", '["a", "b"]'),
    "data.features": ('a,"b,c"', '["a", "b,c"]'),
    "data.skip_rows": ("2-3,9", "[2, 3, 9]"),
    "data.missing_values": ("-999,q=9", '["-999", "q=9"]'),
    "data.exclude": ("a,b*", '["a", "b*"]'),
    "data.as_written": ("a,b*", '["a", "b*"]'),
    "data.cases": ("a,b*", '["a", "b*"]'),
    "data.transpose": (None, "true"),
    "data.keep": ("a,b*", '["a", "b*"]'),
    "data.categorical": ("a,b", '["a", "b"]'),
    "data.ordinal": ("a=low,high", '{ a = ["low", "high"] }'),
    "design.fit_arguments": ("categorical=[1,2]", "{ categorical = [1, 2] }"),
    "evaluate": ("new=new.csv", '{ new = "new.csv" }'),
    "method.k": ("2-4", "[2, 3, 4]"),
    "method.covariance": ("diag,VEV", '["diag", "VEV"]'),
    "method.transform": ("log:a,b", '["log:a,b"]'),
    "method.top_features": ("500", "500"),
    "method.pca": ("5", "5"),
    "method.set": ("tol=0.1", "{ tol = 0.1 }"),
    "steps": ("jostle.KMeans", '[{ class = "jostle.KMeans" }]'),
    "resampling.errors": ("a=0.5", "{ a = 0.5 }"),
    "questions.pairs": ("a,b", '[["a", "b"]]'),
    "questions.scores": ("m:f", '["m:f"]'),
    "questions.sweep": ("k=2-3", "{ k = [2, 3] }"),
}


@pytest.fixture(autouse=True)
def iris(tmp_path):
    FRAME.to_csv(tmp_path / "iris.csv")


def example(option):
    if bool in option.kinds and not option.about.off:
        return None, json.dumps(not option.turns_off)
    other = [each for each in option.choices if each != option.field.default]
    value = (
        other[0] if other else 7 if int in option.kinds else 0.3 if float in option.kinds else "x"
    )
    return EXAMPLES.get(option.name, (str(value), json.dumps(value)))


@pytest.mark.parametrize("name", options())
def test_a_flag_and_a_key_give_the_same_settings(name, tmp_path):
    option = options()[name]
    text, toml = example(option)
    command = "refresh" if option.table == "thresholds" or name == "output.releases" else "run"
    words = ["x", option.flag] + ([] if text is None else [text])
    parsed = COMMANDS[command].make_context(command, words).params
    flags = given({k: v for k, v in parsed.items() if k.replace("__", ".") in options()})
    (tmp_path / "s.toml").write_text(f'data.path = "x"\n{name} = {toml}')
    typed = Setup(flags | {"data.path": "x"}).settings
    assert typed == Setup({}, str(tmp_path / "s.toml")).settings
    assert typed != Setup({"data.path": "x"}).settings


@pytest.mark.parametrize("name", [name for name, each in options().items() if each.about.off])
def test_a_flag_that_turns_an_option_off_gives_false(name):
    option, run = options()[name], COMMANDS["run"]

    def typed(*words):
        parsed = run.make_context("run", ["x", *words]).params
        return given({k: v for k, v in parsed.items() if "__" in k})

    assert typed(option.off_flag) == {name: False}
    with pytest.raises(jostle.InputError, match="only one of"):
        typed(option.off_flag, option.flag, *([] if example(option)[0] is None else ["none"]))


def test_without_flags_or_keys_the_study_is_the_same(tmp_path):
    (tmp_path / "s.toml").write_text('data.path = "x"')
    parsed = COMMANDS["run"].make_context("run", ["x"]).params
    assert given({k: v for k, v in parsed.items() if k.replace("__", ".") in options()}) == {}
    typed, kept = Setup({"data.path": "x"}), Setup({}, str(tmp_path / "s.toml"))
    assert repr(typed.study) == repr(kept.study)


def test_python_takes_every_option_with_the_same_default():
    def defaults(*functions):
        every = (each for f in functions for each in inspect.signature(f).parameters.values())
        return {each.name: each.default for each in every}

    schemes = defaults(*(getattr(jostle, public) for public, _ in SCHEMES.values()))
    python = defaults(jostle.read_table, jostle.run, jostle.Study)
    # An estimator, a scheme, a mask, a client and `write_report` stand for these, and
    # `refresh` is a command.
    others = {"steps", "resampling.scheme", "questions.consensus_cases", "output.report"}
    others |= {"output.releases", "thresholds.max_removed", "thresholds.settle_seconds"}
    for name, option in options().items():
        if option.table in ("method", "slurm") or name in others:
            continue
        if option.table == "resampling":
            key = {"feature_fraction": "features"}.get(option.key, option.key)
            assert (option.field.default, key in schemes) == (None, True)
        elif option.table == "thresholds":
            assert defaults(jostle.Comparison.alarms)["max_drop"] is None
        else:
            default = option.field.default
            assert python[option.key] == (None if default in ([], {}) else default)
    # And the other way round. `progress` is for notebooks, and the command line always shows it.
    stand_ins = {"source", "data", "study", "estimator", "resampling", "progress"}
    assert {*python, *schemes} - stand_ins <= {option.key for option in options().values()}


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_switches_as_switches(cli, command):
    code, out, _ = cli(f"{command} --help", report=True)
    assert code == 0
    assert "--help" in out
    assert "bool" not in out.lower()


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


@pytest.mark.parametrize(
    ("flags", "estimator", "settings", "asked"),
    [
        (
            "-k 3 --reference-starts 3",
            scaled(jostle.GaussianMixture(3)),
            {"reference_starts": 3},
            {},
        ),
        (
            "--step sklearn.decomposition.PCA --step jostle.KMeans --vary pipeline --set k=3"
            " --set svd_solver=randomized --set pca__n_components=2",
            make_pipeline(PCA(2, svd_solver="randomized"), jostle.KMeans(3)),
            {"vary": "pipeline"},
            {},
        ),
        (
            "--method kmeans -k 2 --consensus-cases north",
            scaled(jostle.KMeans(2)),
            {},
            {"consensus": FRAME.north.to_numpy()},
        ),
        (
            "--method kmeans -k 2 --resampling noise --share 0.2 --spread 9",
            scaled(jostle.KMeans(2)),
            {"resampling": jostle.Noise(0.2, 9.0)},
            {},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_flags_reach_the_numbers(cli, flags, estimator, settings, asked):
    assert cli(f"{RUN} {flags}")[0] == 0
    study = jostle.Study(estimator, resamples=3, starts=2, **settings)
    result, expected = jostle.open_result("run.zarr"), jostle.run(study, FRAME, **asked)
    assert_same_run(result, expected)
    assert result._read().root.study == expected._read().root.study


def test_counts_of_cases_can_be_left_unscaled(cli):
    line = "run iris.csv --method hdbscan --set min_cluster_size=10 --dry-run"
    assert "min_cluster_size 10 to 8" in said(cli(line)[1])
    assert "min_cluster_size 10 to" not in said(cli(f"{line} --no-scale-counts")[1])


@pytest.mark.slow
def test_the_time_limit_reaches_every_fit(cli, monkeypatch):
    def call(function, *arguments, limit, fresh):
        if arguments[3] == 1 and limit == 2.5:
            raise TimeoutError
        return function(*arguments)

    monkeypatch.setattr(attempts, "call_isolated", call)
    code, out, _ = cli(f"{RUN} --method kmeans -k 3 --time-limit 2.5")
    assert (code, "2 failed: a run past the time limit of 2.5 s" in said(out)) == (0, True)


@pytest.mark.parametrize("name", METHODS)
def test_a_named_method_runs_from_a_study_file(cli, tmp_path, name):
    size = "k = 3" if "k" in METHODS[name].takes else ""
    text = f'data.path = "iris.csv"\ndesign.resamples = 2\n[method]\nname = "{name}"\n{size}'
    (tmp_path / "s.toml").write_text(text)
    assert cli("run s.toml")[0] == 0
    assert np.isfinite(jostle.open_result("s.zarr").summary().recurrence).all()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--method wards -k 3", "--method cannot be 'wards'"),
        ("-k 3 --vary all", "--vary cannot be 'all'"),
        ("-k 3 --step jostle.KMeans", "-k has no meaning with steps of your own"),
        ("--step jostle.KMean", "--step cannot be 'jostle.KMean'"),
        ("-k 3 --spread 2", "--spread has no meaning with --resampling bootstrap"),
        ("-k 3 --resampling errors", "needs --errors"),
        ("-k 3 --set tol=1 --set tol=2", "each name once"),
        ("-k 3 --pair a", "two ids"),
        ("--method ward -k 3 --reference species --set linkage=none", "'linkage' parameter"),
    ],
)
def test_a_wrong_flag_is_named(cli, flags, words):
    code, out, err = cli(f"{RUN} {flags}")
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert words in err


@pytest.mark.parametrize(
    ("flags", "tables"),
    [
        ("-k 3 --reference species", {"data", "method"}),
        ("--method kmeans --purity species --no-report", {"data", "method", "questions", "output"}),
        (
            "--step sklearn.decomposition.PCA --step jostle.KMeans --set n_clusters=2 "
            "--strata site --resamples 7 --evaluate again=iris.csv --pair f000,f001",
            {"steps", "evaluate", "data", "method", "resampling", "design", "questions"},
        ),
    ],
)
def test_init_writes_the_keys_in_use_and_plans_what_the_flags_do(cli, tmp_path, flags, tables):
    (tmp_path / "sub").mkdir()
    flags = f"iris.csv --id flower --out s.zarr {flags}"
    assert cli(f"init {flags} -o sub/study.toml")[0] == 0
    written = tomllib.loads((tmp_path / "sub" / "study.toml").read_text())
    assert set(written) == tables | {"output"}
    assert set(written["data"]) <= {"path", "id", "features", "reference"}
    plans = [cli(f"run {each} --dry-run") for each in (flags, "sub/study.toml")]
    assert plans[0][0] == plans[1][0] == 0
    typed, kept = (
        re.sub(r"(Left out|Chosen) .*? (?=Method|Design)", "", said(p[1])) for p in plans
    )
    assert typed == kept


def test_a_command_leaves_logging_as_it_was(cli):
    def state():
        loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client")]
        return [(each.disabled, list(each.filters)) for each in loggers]

    before = state()
    assert cli(shlex.join([*RUN.split(), "-k", "2"]))[0] == 0
    assert state() == before
