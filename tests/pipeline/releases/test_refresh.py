"""Study files, and `refresh` over a folder of releases."""

import errno
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, assert_same_run, files_in, iris_frame, release, said
from pages import Page
from sklearn.decomposition import PCA
from sklearn.metrics import rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle
from jostle.pipeline.cli import releases
from jostle.pipeline.releases import refresh
from jostle.storage.releases import sources
from jostle.storage.store.lease import Lease
from jostle.storage.store.store import Store
from jostle.storage.tables import formats

pytestmark = pytest.mark.filterwarnings("default::jostle.JostleWarning")

STUDY = """
[data]
path = "data/dr*.csv"
id = "case"
[[steps]]
class = "jostle.MixtureSearch"
parameters = { n_components = [1, 2, 3, 4, 5] }
[design]
resamples = 6
starts = 2
reference_starts = 5
[output]
report = false
[thresholds]
settle_seconds = 0
"""


class Site:
    """A study whose folder is not the working directory, and has brackets in its name."""

    def __init__(self, folder, cli):
        self.folder, self.cli, self.out = folder, cli, folder / "study-releases"
        (folder / "data").mkdir(parents=True)
        self.write(STUDY)

    def write(self, text):
        (self.folder / "study.toml").write_text(text)

    def publish(self, name, kind):
        release(kind).to_csv(path := self.folder / "data" / name)
        return path

    def refresh(self, flags=""):
        code, out, _ = self.cli(f"refresh '{self.folder}/study.toml' {flags}")
        return code, said(out)

    @property
    def status(self):
        return json.loads((self.out / "status.json").read_text())

    def sizes(self):
        table = pd.read_csv(self.out / "history.csv")
        return [
            dict(zip(rows.name, rows["size"], strict=True))
            for _, rows in table.groupby((table.cluster == 0).cumsum())
        ]

    def results(self):
        return {
            path: content for path, content in files_in(self.out).items() if path.parent != self.out
        }


@pytest.fixture
def site(tmp_path, cli):
    return Site(tmp_path / "cohort [1]", cli)


@pytest.mark.slow
def test_releases_go_in_natural_order_and_kept_clusters_keep_their_names(site, monkeypatch):
    for name, kind in (
        ("dr10.csv", "merged"),
        ("dr9.csv", "shuffled"),
        ("dr8.csv", "first"),
        ("dr11.csv", "new group"),
    ):
        site.publish(name, kind)
    code, out = site.refresh()
    assert code == 3
    assert "dr10.csv: alarm Cluster B has merged with cluster C, as the new run's cluster D." in out
    assert site.sizes() == [
        *[{"A": 70, "B": 60, "C": 50}] * 2,
        {"D": 110, "A": 70},
        {"A": 70, "E": 60, "F": 50, "G": 40},
    ]
    status = site.status
    assert (status["state"], [len(each["alarms"]) for each in status["new"]]) == (
        "alarm",
        [0, 0, 2, 1],
    )
    folders = [site.out / each["folder"] for each in status["new"]]
    assert "Cluster D has split into the new run's clusters E and F. New: cluster G." in out
    assert (
        json.loads((folders[2] / "comparison.json").read_text())["clusters"][1]["fate"] == "merged"
    )
    for new, code in ((1, 0), (2, 3)):
        pair = f"compare '{folders[0]}/run.zarr' '{folders[new]}/run.zarr'"
        assert (site.cli(pair)[0], site.cli(f"{pair} --max-drop 0.1")[0]) == (0, code)
        assert len(json.loads(site.cli(f"{pair} --json")[1])["moved"]) == 50 * (code == 3)

    before = site.results()
    (site.folder / "data/dr11.csv").rename(site.folder / "data/dr12.csv")
    monkeypatch.setattr(refresh, "carry_out", None)
    assert site.refresh("--quiet") == (0, "")
    assert (site.status["state"], site.status["latest"]["name"], site.results()) == (
        "unchanged",
        "dr11.csv",
        before,
    )


@pytest.mark.slow
def test_each_release_gets_pages_that_use_the_lasting_names(site):
    site.write(STUDY.replace("report = false", ""))
    site.publish("dr1.csv", "first")
    site.publish("dr2.csv", "new group")
    code, out = site.refresh()
    folder = site.out / site.status["latest"]["folder"]
    assert code == 0
    assert "/comparison.html" in out
    changes, page = (Page(folder / f"{name}.html") for name in ("comparison", "report"))
    assert "Cluster D of the new run is like no old one" in changes.text
    assert "Report the clusters as distinct groups" in page.text
    assert {row["cluster"] for row in page.table("verdict")} == set("ABCD")
    assert {row["cluster"] for row in page.table("case")} <= set("ABCD")


@pytest.mark.slow
def test_one_file_that_is_overwritten(site):
    site.write(STUDY.replace("dr*", "table"))
    for kind, code in (("first", 0), ("enlarged", 0), ("first", 0)):
        site.publish("table.csv", kind)
        assert site.refresh("--quiet") == (code, "")
    first = {"A": 70, "B": 60, "C": 50}
    assert site.sizes() == [first, {"A": 210, "B": 180, "C": 150}, first]


@pytest.mark.parametrize("names", [["dr.csv"] * 4, [f"dr{n}.csv" for n in range(4)]])
@pytest.mark.slow
def test_after_a_rollback_the_restored_release_is_the_baseline(site, names):
    told = []
    for name, kind in zip(names, ("first", "merged", "first", "enlarged"), strict=True):
        site.publish(name, kind)
        told += [site.refresh(), site.refresh()]
    assert [code for code, _ in told] == [0, 0, 3, 0, 0, 0, 0, 0]
    assert f"It is the same as {names[0]}" in told[4][1]
    assert all("Nothing new" in out for _, out in told[1::2])
    assert site.sizes()[2:] == [{"A": 70, "B": 60, "C": 50}, {"A": 210, "B": 180, "C": 150}]


@pytest.mark.parametrize("lost", ["", "sets/original/case"])
@pytest.mark.slow
def test_a_lost_store_is_no_fault_of_the_next_release(site, lost):
    first = site.publish("dr1.csv", "first")
    site.refresh()
    shutil.rmtree(site.out / site.status["latest"]["folder"] / "run.zarr" / lost)
    first.unlink()
    site.publish("dr2.csv", "enlarged")
    for _ in range(2):
        assert (site.refresh()[0], site.status["state"]) == (1, "failed")
        assert "dr2.csv waits, since the store of dr1.csv" in site.status["error"]
    site.publish("dr1.csv", "first")
    assert site.refresh()[0] == 0
    assert site.sizes() == [{"A": 70, "B": 60, "C": 50}, {"A": 210, "B": 180, "C": 150}]


def test_nor_is_a_fault_of_the_machine_now_or_in_an_older_history(site, monkeypatch):
    def read(*_):
        raise OSError(errno.EIO, "Input/output error")

    site.publish("dr1.csv", "first")
    with monkeypatch.context() as patch:
        patch.setattr(formats, "text_bytes", read)
        assert (site.refresh()[0], site.status["state"]) == (1, "failed")
        patch.setattr(refresh, "raise_if_accident", lambda _: None)
        assert site.refresh()[0] == 2
    history = json.loads((site.out / "history.json").read_text())
    history["releases"][0]["error"] = "There is no store at dr0-1/run.zarr; check its name."
    (site.out / "history.json").write_text(json.dumps(history))
    assert (site.refresh()[0], site.status["state"]) == (0, "updated")


@pytest.mark.slow
def test_bad_releases_are_told_once_and_block_nothing(site):
    whole = site.publish("dr1.csv", "first").read_bytes()
    site.refresh()
    before = site.results()
    release("first").drop(columns="b").to_csv(site.folder / "data/dr2.csv")
    bad = {"dr3.csv": b"".join(whole.splitlines(True)[:100]), "dr4.csv": whole[:-5], "dr5.csv": b""}
    for name, content in bad.items():
        (site.folder / "data" / name).write_bytes(content)
    site.publish("dr6.csv", "enlarged")
    code, out = site.refresh("--quiet")
    assert (code, site.status["state"], site.status["latest"]["name"]) == (
        2,
        "bad release",
        "dr6.csv",
    )
    for words in (
        "differ from those of dr1.csv in b",
        "lacks 81 of the 180",
        "middle of a line",
        "dr5.csv: refused",
    ):
        assert words in out
    assert before.items() <= site.results().items()
    assert site.refresh("--quiet") == (0, "")

    site.publish("dr3.csv", "shuffled")
    assert site.refresh()[0] == 0
    assert site.status["new"][0]["previous"].startswith("dr1-")
    assert site.status["latest"]["name"] == "dr6.csv"


def test_a_file_that_is_still_being_copied_waits_with_those_after_it(site, monkeypatch):
    site.write(STUDY.replace("settle_seconds = 0", "settle_seconds = 60"))
    path = site.publish("dr1.csv", "first")
    whole = path.read_bytes()
    path.write_bytes(b"".join(whole.splitlines(True)[:100]))
    site.publish("dr2.csv", "shuffled")
    monkeypatch.setattr(sources, "sleep", lambda seconds: seconds and path.write_bytes(whole))
    assert site.refresh()[0] == 0
    assert (site.status["state"], site.status["waiting"], site.results()) == (
        "waiting",
        "dr1.csv",
        {},
    )
    monkeypatch.setattr(sources, "sleep", lambda _: None)
    site.refresh()
    assert site.sizes() == [{"A": 70, "B": 60, "C": 50}] * 2


def test_a_second_timer_leaves_the_first_alone(site):
    site.publish("dr1.csv", "first")
    with Lease(Store(site.out)):
        before = files_in(site.out)
        code, _, err = site.cli(f"refresh '{site.folder}/study.toml'")
        assert (code, files_in(site.out).keys()) == (0, before.keys())
    assert "Another refresh is at work" in err


@pytest.mark.slow
def test_an_alarm_outlives_a_refresh_that_dies_before_telling_it(site, monkeypatch):
    site.publish("dr1.csv", "first")
    site.publish("dr2.csv", "split")
    with monkeypatch.context() as patch:
        patch.setattr(releases, "print_sections", None)
        with pytest.raises(TypeError):
            site.refresh()
    code, out = site.refresh("--quiet")
    assert code == 3
    assert "Cluster A has split into the new run's clusters D and E" in out


def test_somebody_elses_folder_is_left_alone(site):
    site.publish("dr1.csv", "first")
    site.write(STUDY.replace("report = false", 'releases = "data"'))
    before = files_in(site.folder)
    assert (site.refresh()[0], files_in(site.folder)) == (2, before)


def test_a_released_history_goes_on(site):
    shutil.unpack_archive(ROOT / "tests/stores/history-1.zip", site.out)
    site.publish("dr3.csv", "enlarged")
    assert site.refresh()[0] == 0
    assert site.sizes() == [*[{"A": 70, "B": 60, "C": 50}] * 2, {"A": 210, "B": 180, "C": 150}]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "resamples",
            "resample",
            "unknown key design.resample; the nearest valid one is resamples",
        ),
        ("[design]", "[desing]", "unknown key desing; the nearest valid one is design"),
        ("path =", "paht =", "data.paht; the nearest valid one is path"),
        ("starts = 2", "workers = 2", "design.workers; it belongs under [run]"),
        ("starts = 2", 'starts = "2"', "design.starts cannot be '2'"),
        ("starts = 2", "starts = 0", "starts must be a whole number"),
        ("starts = 2", 'vary = "pipline"', "design.vary cannot be 'pipline'"),
        ("[design]", '[resampling]\nscheme = "boot"\n[design]', "the nearest is 'bootstrap'"),
        (
            "[design]",
            "[resampling]\nfraction = 0.5\n[design]",
            "resampling.fraction has no meaning",
        ),
        ("MixtureSearch", "MixtureSerch", "the nearest is MixtureSearch"),
        ("jostle.Mix", "Mix", "steps[1].class cannot be"),
        (
            "n_components",
            "components",
            "steps[1].parameters.components is unknown; the nearest valid key is n_components",
        ),
        ("parameters =", "tol =", "go in parameters = { tol"),
        ("settle_seconds = 0", "max_drop = 10", "thresholds.max_drop cannot be 10"),
        ('path = "data/dr*.csv"', "", "lacks the key data.path"),
        ("dr*", "none*", "No file matches data/none*.csv"),
        ("[design]", "[design", "not TOML"),
    ],
)
def test_a_wrong_key_or_value_is_named_with_the_nearest_valid_one(site, old, new, words):
    site.publish("dr1.csv", "first")
    site.write(STUDY.replace(old, new, 1))
    code, out, err = site.cli(f"refresh '{site.folder}/study.toml'")
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert words in err


@pytest.mark.slow
def test_init_writes_a_file_that_runs_as_it_is(cli, tmp_path):
    frame = iris_frame().rename(columns={"sl": 'say "\\é"'})
    frame.to_csv("iris.csv")
    (tmp_path / "sub").mkdir()
    assert cli("init iris.csv -k 3 -o sub/mine.toml")[0] == cli("run sub/mine.toml")[0] == 0
    expected = jostle.run(
        jostle.Study(make_pipeline(StandardScaler(), jostle.GaussianMixture(3))), frame
    )
    assert_same_run(jostle.open_result("sub/mine.zarr"), expected)
    before = files_in(tmp_path)
    assert cli("init iris.csv -o sub/mine.toml")[0] == cli("run sub/mine.toml --seed 0")[0] == 2
    assert files_in(tmp_path) == before
    assert cli("init iris.csv")[0] == 0
    assert "MixtureSearch" in cli("run study.toml --dry-run")[1]


@pytest.mark.slow
def test_a_study_file_says_what_python_can(cli, tmp_path):
    frame = iris_frame().assign(chosen=lambda f: f.site == "north")
    frame.to_csv("iris.csv", sep="|")
    (tmp_path / "s.toml").write_text(
        """\ufeff
        data = { path = "iris.csv", id = "flower", reference = "species", delimiter = "|" }
        steps = [
            { class = "sklearn.decomposition.PCA", parameters = { n_components = "None" } },
            { class = "jostle.GaussianMixture", parameters = { n_components = 3, tol = 1e-4 } },
        ]
        resampling = { scheme = "subsample", fraction = 0.7, groups = "subject", common = 0.1 }
        design = { resamples = 3, starts = 2, seed = 5, vary = "pipeline" }
        evaluate = { again = "iris.csv" }
        output = { posteriors = false }
        [questions]
        purity = "site"
        pairs = [["f000", "f100"]]
        scores = ["sklearn.metrics:rand_score"]
        consensus_cases = "chosen"
        sweep = { k = [2] }
    """,
        encoding="utf-8",
    )
    assert cli("run s.toml --out other.zarr --workers 1")[0] == 0
    pipeline = make_pipeline(PCA(), jostle.GaussianMixture(3, tol=1e-4))
    scheme = jostle.Subsample(0.7, groups="subject", common=0.1)
    study = jostle.Study(
        pipeline, resampling=scheme, resamples=3, starts=2, seed=5, vary="pipeline"
    )
    asked = {"purity": "site", "pairs": [("f000", "f100")], "scores": {"rand_score": rand_score}}
    asked |= {"consensus": frame.chosen.to_numpy(), "sweep": {"k": [2]}}
    expected = jostle.run(
        study, frame, reference="species", evaluate={"again": frame}, posteriors=False, **asked
    )
    assert_same_run(found := jostle.open_result("other.zarr"), expected)
    assert (found.consensus.sizes["case"], found.sweep.sizes["setting"]) == (50, 2)


@pytest.mark.parametrize(
    ("rule", "code"),
    [("", 0), ("max_drop = 0.1", 3), ("beyond_wobble = false", 3)],
    ids=["with no rule", "with max_drop", "with the rule turned off"],
)
def test_a_new_study_file_allows_for_wobble(cli, tmp_path, rule, code):
    values = np.random.default_rng(0).normal(size=(300, 2))
    table = pd.DataFrame(values, columns=["a", "b"]).rename(index="c{}".format).rename_axis("id")
    for size in (200, 300):
        table[:size].to_csv(f"dr{size}.csv")
    cli("init dr200.csv --id id --method ward -k 3 --resamples 30 --no-report")
    written = (tmp_path / "study.toml").read_text().replace("dr200.csv", "dr*.csv")
    (tmp_path / "study.toml").write_text(f"{written}[thresholds]\n{rule}")
    exit_code, out, _ = cli("refresh study.toml --settle-seconds 0")
    assert exit_code == code
    assert ("no more than in the refits of dr200.csv" in said(out)) == (code == 0)
    assert "Every cluster is kept" not in out
