"""A page to share: what is planted in a few cases is looked for in the whole file."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, made_up
from matplotlib.figure import Figure
from pages import Page
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import jostle
from jostle.pipeline.present.report.figures import settings
from jostle.pipeline.present.report.sharing.counts import hidden_in_table
from jostle.pipeline.present.report.sharing.run import SharedRun

pytestmark = pytest.mark.slow


@pytest.fixture
def pages(tmp_path):
    """The full page and the one to share."""

    def write(result):
        both = []
        for share in (False, True):
            path = tmp_path / f"{share}.html"
            jostle.write_report(result, path, share=share)
            both.append(Page(path))
        return both

    return write


def assert_withheld(full, shared, *planted):
    for words in planted:
        assert words in full.text
        assert words not in shared.text
        # Digits turn up by chance among a figure's coordinates.
        assert words not in shared.html or not re.search("[A-Za-z]", words)


def clinic(outliers=1):
    """Three clusters of 40, and a few cases far from them all."""
    rng = np.random.default_rng(0)
    kinds = np.repeat([0, 1, 2, 3], [40, 40, 40, outliers])
    centres = np.array([[0, 0], [30, 0], [0, 30], [8765, -4321]])
    noise = rng.normal(size=(len(kinds), 2)) * (kinds < 3)[:, None]
    frame = pd.DataFrame(centres[kinds] + noise, columns=["a", "b"])
    frame.index = pd.Index([f"CASE{at:03d}" for at in frame.index], name="id")
    frame["illness"] = np.array(["cold", "flu", "gout", "ZEBRA"])[kinds]
    frame["site"] = np.where(kinds == 3, "OUTPOST", np.resize(["north", "south"], len(kinds)))
    return frame


def fitted(frame, k=4, features=("a", "b"), resampling=None, **asked):
    study = jostle.Study(jostle.Hierarchical(k), resampling=resampling, resamples=8)
    return jostle.run(study, jostle.read_table(frame, features=list(features)), **asked)


def rows_by(page, key, *titles):
    return {row[key]: row for row in page.table(key, *titles)}


def test_a_one_case_cluster_keeps_its_label_batch_values_and_figures_to_itself(pages):
    asked = {"purity": "illness", "batch": "site", "pairs": [("CASE000", "CASE120")]}
    full, shared = pages(fitted(clinic(), consensus=True, sweep={"k": [3, 4, 5]}, **asked))
    assert_withheld(full, shared, "ZEBRA", "OUTPOST", "CASE", "8765", "-4321", " 1 case", "n = 1 ")
    assert not re.search(r"[(,/] ?1( cases|,| /)", shared.text.replace("(0, 1,", ""))
    rows = shared.table("cluster", "size", "verdict")
    (small,) = (row for row in rows if row["size"] == "under 5")
    assert set(small.values()) <= {
        *(small["cluster"], "under 5", "too small to judge", "unknown", "-")
    }
    for head, *cells in shared.tables:
        for row in (each for each in cells if head[0] == "cluster" and "size" not in head):
            if row[0] == small["cluster"]:
                assert not re.search(r"\d", "".join(row[1 + ("other" in head) :]))
    assert [row for row in rows if row is not small] == [
        row for row in full.table("cluster", "size", "verdict") if row["size"] != "1"
    ]
    assert set(rows_by(shared, "its cluster")) == {"0", "1", "2"}
    assert_withheld(full, shared, "The clusters of every setting")
    assert "jostle report STORE --at k=5" in shared.text
    assert [(row["size"], row["size note"]) for row in shared.file("size")][3] == ("", "under 5")
    assert "3 (under 5)" in shared.drawn
    assert [row["k"] for row in shared.table("k")] == [row["k"] for row in full.table("k")]


def test_nothing_on_the_page_moves_with_the_values_or_the_batch_of_a_small_cluster(pages):
    one = clinic().assign(site=np.resize(["north", "south"], 121))
    other = one.copy()
    other.loc["CASE120", ["a", "illness", "site"]] = 9753, "YAK", "south"
    asked = {"purity": "illness", "batch": "site"}
    (full, shared), (moved, still) = (pages(fitted(each, **asked)) for each in (one, other))
    assert full.text != moved.text

    def without_variances(page):
        """A batch's variance is a mean over all its cases."""
        return re.sub(r"(north|south) (\d+) \S+", r"\1 \2", page.text)

    assert without_variances(shared) == without_variances(still)


def test_an_ordinary_page_keeps_its_tables_cards_and_figures(pages):
    frame = clinic(outliers=0)
    full, shared = pages(fitted(frame, 3, purity="illness", batch="site", consensus=True))
    of_cases = [each for each in full.tables if each[0][0] == "case"]
    assert shared.tables == [each for each in full.tables if each not in of_cases]
    assert set(full.figures) - set(shared.figures) == {"The cases"}
    openings = [page.html.partition('<section id="clusters"')[0] for page in (full, shared)]
    assert [each.count("<use ") > len(frame) for each in openings] == [True, False]
    cards = [re.findall("<article.*?</article>", page.html, re.S) for page in (full, shared)]
    assert cards[0] == cards[1]
    assert "illness = flu (100%, against 0%)" in shared.text


@pytest.mark.parametrize("cases", [4, 5])
def test_a_batch_a_known_label_and_an_added_set_need_five_cases(pages, cases):
    frame = clinic(outliers=0)
    frame.loc[frame.index[:cases], "site"] = "OUTPOST"
    frame.loc[frame.index[:40], "illness"] = ["ZEBRA"] * cases + [None] * (40 - cases)
    added = {"VISITORS": frame[["a", "b"]][:cases]}
    full, shared = pages(fitted(frame, 3, purity="illness", batch="site", evaluate=added))
    for name in ("OUTPOST", "ZEBRA", "VISITORS"):
        assert name in full.html
        assert (name in shared.html) == (cases == 5)


def test_a_small_cell_cannot_be_had_by_subtraction(pages):
    frame = clinic(outliers=0)
    frame.loc[frame.index[:40], "site"] = ["north"] * 2 + ["south"] * 38
    frame.loc[frame.index[:2], "illness"] = "gout"
    full, shared = pages(fitted(frame, 3, purity="illness", batch="site"))
    assert_withheld(full, shared, "(2)", "(38)", "0.95 for cold", "(95%,", "against 3%")
    assert "over 0.87 for cold" in shared.text
    assert "0.95" not in {row["purity (illness)"] for row in shared.file("commonest label")}
    assert not {"2", "38"} & {cell for row in shared.file("level") for cell in row.values()}
    assert "more often illness = cold" in shared.text
    for row in shared.table("level", "cases"):
        assert sum("withheld" in cell for cell in row.values()) == 2


def test_a_card_names_nothing_that_only_a_few_of_its_cases_have(pages):
    frame = clinic(outliers=0)[34:].assign(flag=0.0, site="north")
    frame.loc[frame.index[:3], ["flag", "site"]] = 1.0, "OUTPOST"
    full, shared = pages(fitted(frame, 3, features=["a", "b", "flag"], batch="site"))
    assert_withheld(full, shared, "higher flag", "OUTPOST")
    assert "site = (withheld" not in shared.text


def test_other_solutions_do_not_give_the_sizes_of_their_small_clusters(pages):
    frame = clinic(outliers=2)[["a", "b"]]
    frame.iloc[120:] = [[-40, 0], [-40, 1]]
    stuck = KMeans(3, init=np.array([[-40, 0], [0, 15], [30, 0]]), n_init=1)
    study = jostle.Study(stuck, resamples=3, starts=1, search="adopt")
    full, shared = pages(jostle.run(study, frame))
    assert_withheld(full, shared, "80 / 40 / 2 cases")
    assert "80 / 40 / under 5 cases" in shared.text


def test_no_row_or_column_is_left_with_one_hidden_cell_or_a_small_sum():
    rng = np.random.default_rng(0)
    for _ in range(200):
        counts = rng.choice([0, 1, 3, 6, 20, 50, 70], (4, 5))
        hidden = hidden_in_table(counts)
        assert hidden[(counts > 0) & (counts < 5)].all()
        for cells, marks in [
            *zip(counts, hidden, strict=True),
            *zip(counts.T, hidden.T, strict=True),
        ]:
            if marks.any() and cells[~marks].any():
                assert marks.sum() > 1
                assert cells[marks].sum() >= 5


@pytest.mark.parametrize("role", ["purity", "batch", "reference"])
@pytest.mark.parametrize("ids", [["SUBJECTa", "SUBJECTb", "SUBJECTc"], [770011, 770022, 770033]])
def test_subjects_ids_never_appear_however_many_rows_they_have(pages, role, ids):
    frame = clinic(outliers=0).assign(person=np.repeat(ids, 40))
    scheme = jostle.Subsample(0.7, groups="person")
    with pytest.warns(jostle.JostleWarning, match="With 3 groups"):
        result = fitted(frame, 3, resampling=scheme, **{role: "person"})
    full, shared = pages(result)
    assert_withheld(full, shared, *map(str, ids))
    assert "770,0" not in shared.text


def test_a_batch_of_several_subjects_keeps_its_name(pages):
    frame = clinic(outliers=0).assign(person=[f"SUBJECT{at // 8}" for at in range(120)])
    frame.loc[frame.index[:8], "site"] = "OUTPOST"
    scheme = jostle.Subsample(groups="person")
    full, shared = pages(fitted(frame, 3, resampling=scheme, batch="site"))
    assert_withheld(full, shared, "OUTPOST")
    assert "SUBJECT" not in shared.html
    assert set(rows_by(shared, "level")) == {"north", "south"}


@pytest.mark.parametrize("names", [["common", "usual", "ZEBRA"], [1, 2, 770011]])
def test_a_small_cluster_loses_the_name_that_the_user_gave_it(pages, names):
    full, shared = pages(made_up(np.repeat(names, [40, 5, 4])))
    assert_withheld(full, shared, str(names[2]))
    assert set(rows_by(shared, "cluster", "size")) == {*map(str, names[:2]), "(withheld 1)"}


def test_a_history_keeps_its_names_for_all_but_small_clusters(pages):
    result = made_up(np.repeat(["A", "B", "ZEBRA"], [40, 40, 1]))
    result._read().store.finish(lasting=[("first", 0), ("second", 1), ("ZEBRA", 2)])
    full, shared = pages(jostle.Result(result._read().store))
    assert_withheld(full, shared, "ZEBRA")
    assert "Cluster second" in shared.text


def test_a_mean_of_few_known_or_few_unusual_values_is_left_out(pages):
    frame = clinic(outliers=0).assign(dose=0.0, marker=np.linspace(0, 0.1, 120))
    frame.loc["CASE003", "dose"] = 4.936
    frame.loc[frame.index[:40], "marker"] = [0.8642] * 2 + [np.nan] * 38
    features = ["a", "b", "dose", "marker"]
    full, shared = pages(fitted(frame, 3, features=features, missing="impute"))
    assert_withheld(full, shared, "0.1234", "0.864")
    assert len(shared.table("cluster, feature")) == 10


def test_a_rare_level_of_a_feature_is_in_no_table_warning_or_error(pages):
    frame = clinic(outliers=0)[["a", "b"]].assign(job=np.resize(["cook", "nurse", "pilot"], 120))
    frame.loc["CASE000", "job"] = "ASTRONAUT"
    steps = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    study = jostle.Study(make_pipeline(steps, jostle.KMeans(3)), resamples=8, starts=2)
    with pytest.warns(jostle.JostleWarning):
        result = jostle.run(study, jostle.read_table(frame, categorical=["job"]))
    full, shared = pages(result)
    assert "unknown categories" in full.text
    assert_withheld(full, shared, "ASTRONAUT")
    assert "The full report has 1 warning" in shared.text
    shares = [row for row in shared.table("cluster, feature") if "job" in row["cluster, feature"]]
    assert len(shares) == 8  # One more goes, since the shares of a cluster add up to 1.


def test_small_counts_of_noise_and_of_missing_values_are_not_given(pages):
    frame = clinic(outliers=0)
    frame.loc["CASE007", "a"] = np.nan
    labels = np.r_[np.repeat([0, 1, 2], 40)[:-2], -1, -1]
    full, shared = pages(fitted(frame.assign(own=labels), 3, reference="own", missing="drop"))
    assert_withheld(full, shared, "calls 2 of", "1 of 120", "(a: 1)")
    assert "calls under 5 of 119 cases noise" in shared.text


def test_the_consensus_matrix_has_no_row_or_stripe_for_a_case():
    run = fitted(clinic(), purity="illness", consensus=True)._read()
    shapes = [
        [image.get_array().shape for image in ax.images]
        for view in (run, SharedRun(run))
        for ax in [settings.heatmap(lambda *_: Figure().subplots(), view, None)]
    ]
    assert shapes[0][0] == (121, 121)
    assert shapes[1] == [(24, 24)]


def test_a_replication_withholds_small_clusters_of_either_cohort(pages):
    frame = clinic()
    first = jostle.run(
        jostle.Study(jostle.KMeans(4), resamples=6, starts=2),
        jostle.read_table(frame, features=["a", "b"]),
        reference="illness",
    )
    second = clinic(outliers=3)[["a", "b"]] + 0.01
    with pytest.warns(jostle.JostleWarning, match="far from all others"):
        replication = jostle.replicate(first, second)
    full, shared = pages(replication)
    assert_withheld(full, shared, "ZEBRA")
    before, after = (rows_by(page, "cluster", "Jaccard") for page in (full, shared))
    assert before.pop("ZEBRA")["size"] == "3"
    assert set(after.pop("(withheld 1)").values()) == {"(withheld 1)", "under 5", "-", "absent"}
    assert before == after
    assert (full.figures, shared.figures) == (["Agreement", "Who is where"], ["Agreement"])


def test_what_cannot_be_shared_is_refused(tmp_path):
    result = jostle.run(jostle.Study(jostle.Hierarchical(2), resamples=3), blobs())
    for subject in (jostle.compare(result, result), made_up([0, 0, 1, 1])):
        with pytest.raises(jostle.InputError, match="share"):
            jostle.write_report(subject, tmp_path / "page.html", share=True)
    assert not list(tmp_path.iterdir())
