"""The page, as a parser reads it."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import TRICKS, Halves, blobs, close, files_in, iris_frame, made_up, release
from matplotlib.figure import Figure
from pages import Page
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import jostle
from jostle.pipeline.cli import reporting
from jostle.pipeline.present.report.figures.projection import ShownCases
from jostle.pipeline.present.report.saving import sealed
from jostle.pipeline.present.report.writing.terms import MEANINGS


@pytest.fixture
def written(tmp_path):
    def write(result):
        jostle.write_report(result, tmp_path / "page.html")
        return Page(tmp_path / "page.html")

    return write


def assert_inert(page):
    """Nothing is fetched, and nothing but the page's own script can run."""
    tags = [tag for tag, _ in page.tags]
    assert (tags.count("script"), tags.count("img")) == (1, 0)
    for _, attributes in page.tags:
        for name, value in attributes.items():
            assert not name.startswith("on")
            assert not name.endswith(("href", "src")) or value.startswith(("#", "data:"))


def test_the_parts_come_in_the_readers_order_with_every_figure(rich_page):
    page = Page(rich_page)
    order = ["verdict", "clusters", "cause", "settings", "cases", "details", "methods"]
    assert page.sections == order
    assert set(page.figures) >= {
        *("Recurrence", "Matched Jaccard", "Recurrence against purity", "Disagreement"),
        *("Sampling variance by cluster", "Algorithmic variance by cluster"),
        *("The cases", "Support", "Co-association", "Cluster tree"),
        *("Feature profiles", "The criterion on all cases", "Fates", "Recurrence over the sweep"),
        *("Agreement in the set half", "Clusters, groups and forecasts"),
    }


def test_the_figures_in_its_tables_are_the_results(rich, rich_page):
    page, summary = Page(rich_page), rich.summary()
    assert [
        (row["size"], row["recurrence"]) for row in page.table("cluster", "recurrence", "size")
    ] == [
        (str(size), f"{value:.2f}")
        for size, value in zip(summary["size"], summary.recurrence, strict=True)
    ]
    listed = [row["case"] for row in page.table("case", "forecast")]
    support = rich["original"].own_support.sel(case=listed).values
    assert support.max() == np.sort(rich["original"].own_support)[len(listed) - 1]
    assert (np.diff(support) >= 0).all()
    holding = (summary.forecast >= 0.8).sum()
    words = f"{holding or 'None'} of the" if holding < len(summary) else "All"
    assert f"{words} {len(summary)} clusters come back" in page.text


def test_every_saved_cell_is_a_number_unless_its_column_is_of_words(rich_page):
    words = {
        *("cluster", "other", "its cluster", "case", "first", "second", "feature", "level"),
        *("verdict", "group", "grade", "cause", "gap", "how sure", "found at", "most like"),
        *("most support from", "commonest label", "family", "kind", "beside the reference"),
        *("source", "score"),
    }
    page = Page(rich_page)
    assert len(page.saved) == len(page.tables) > 10
    for (head, *rows), shown in zip(page.saved, page.tables, strict=True):
        assert len(rows) == len(shown) - 1
        assert len(set(head)) == len(head)
        for title, cells in zip(head, zip(*rows, strict=True), strict=True):
            assert "-" not in cells
            if title not in words:
                assert all(re.fullmatch(r"(-?\d+(\.\d+)?)?", each) for each in cells), title


def test_the_saved_numbers_are_the_results(rich, rich_page):
    page = Page(rich_page)
    means = pd.DataFrame(page.file("feature", "reference"))
    table = rich.table("features")
    assert means.feature.tolist() == table.feature.tolist()
    close(means[["reference", "band (5-95%) high"]], table[["reference", "band_high"]], 6e-4)
    detail = pd.DataFrame(page.file("over 0.75"))
    close(detail["over 0.75"], rich.table("clusters").recovered, 0.005)


def test_terms_are_explained_beside_what_has_them(rich_page):
    page = Page(rich_page)
    sections = dict(re.findall(r'<section id="(\w+)"(.*?)</section>', page.html, re.S))
    expected = {
        "clusters": {"verdict", "forecast", "at least", "recurrence", "band", "group", "purity"},
        "cause": {"sample", "start", "refit"},
        "settings": {"*", "lowest forecast", "error", "ARI with *", "grade", "cause", "null"},
    }
    for name, terms in expected.items():
        assert terms <= set(re.findall("<dfn>(.*?)</dfn>", sections[name]))
    assert "doubtful from 0.6" in sections["clusters"]
    assert MEANINGS["markers"] not in page.text


def test_the_searches_have_one_count(rich, rich_page):
    text = Page(rich_page).text
    (searches,) = set(re.findall(r"(?:of|with) (\d+) searches", text))
    assert f"with {searches} searches on all cases for the best model" in text
    table = rich.table("solutions")
    assert 0 < table.reached[table.k == table.k[0]].sum() <= int(searches)


def test_the_methods_paragraph_tells_the_stored_study(rich_page):
    text = Page(rich_page).text
    for words in (
        "We clustered 149 cases on 4 features",
        "Values were missing for 1 of 150 cases; those cases were left out beforehand.",
        "the best of 4 starts on all cases",
        "(candidates: K = 3, 4; full)",
        "on 6 samples (70% subsample of cases",
        "with 4 starts on each",
        "Only the seed of the clustering step changed",
        "by BIC was repeated in every sample",
        "the fitted model's own prediction",
        "half (75 cases)",
        "Of the 24 refits of the main study, none failed",
        f"jostle {jostle.__version__} (Python",
        "derived from seed 7",
        "by Gaussian mixtures (Fraley and Raftery 2002). That came after standardisation.",
        "Stability does not show that clusters are real",
    ):
        assert words in text


def test_the_methods_paragraph_names_a_default_covariance_family(written):
    result = jostle.run(jostle.Study(jostle.GaussianMixture(3), resamples=3, starts=2), blobs())
    assert "by a Gaussian mixture of 3 components with full covariances" in written(result).text


def test_the_methods_have_no_python_and_a_reference_for_every_citation(written):
    picker = make_column_transformer((MinMaxScaler((0, 2)), ["sl", "sw"]), (PCA(1), ["pl", "pw"]))
    study = jostle.Study(make_pipeline(picker, AgglomerativeClustering(3)), resamples=9)
    text = written(jostle.run(study, iris_frame(), consensus=True)).text
    methods, references = text[text.index("We clustered") :].split(" References ")
    assert "with Ward's linkage (Ward 1963) on Euclidean distances, cut into 3 clusters" in methods
    assert "principal component analysis, with n_components set to 1 of pl and pw" in methods
    assert not re.search(r"\w\(|=", methods)
    cited = set(re.findall(r"(\w+)(?: and \w+| et al\.)? (\d{4})\)", methods))
    assert len(cited) >= 6
    assert len(re.findall(r"\(\d{4}\)", references)) == len(cited)
    assert all(re.search(rf"{name} [^()]*\({year}\)", references) for name, year in cited)


def test_a_page_to_share_has_no_case_in_it(rich, tmp_path):
    jostle.write_report(rich, tmp_path / "page.html", share=True)
    page, content = Page(tmp_path / "page.html"), (tmp_path / "page.html").read_text("utf-8")
    assert not re.search(r"\bf\d{3}\b", page.text)
    assert not any("data-cases" in attributes for _, attributes in page.tags)
    assert not {"The cases", "Solution 0"} & set(page.figures)
    assert content.count("<article") == len(rich.summary())
    lone = np.r_[blobs(), [[876.5, 876.5]]]
    result = jostle.run(jostle.Study(jostle.Hierarchical(2), resamples=3), lone)
    for share in (False, True):
        jostle.write_report(result, tmp_path / "page.html", share=share)
        assert ("876" in Page(tmp_path / "page.html").text) != share


def test_the_map_is_the_tables_own_or_parts_the_clusters_or_scales_the_distances():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    frame = pd.DataFrame(rng.normal(size=(200, 4)) * [9, 9, 9, 0.1], columns=list("abcd"))
    frame = frame.assign(d=frame.d + labels, UMAP_1=rng.random(200), UMAP_2=rng.random(200))

    def mapped(table, model, keep=None):
        result = jostle.run(jostle.Study(model, resamples=2), table, reference=labels, keep=keep)
        return ShownCases(result._read(), "original").telling_map

    parted = mapped(frame[list("abcd")], jostle.Hierarchical())
    assert abs(np.corrcoef(parted.points[:, 0], labels[parted.rows])[0, 1]) > 0.95
    own = mapped(jostle.read_table(frame, features=list("abcd")), jostle.Hierarchical(), "UMAP*")
    assert (own.points == frame[["UMAP_1", "UMAP_2"]].to_numpy()[own.rows]).all()
    apart = squareform(pdist(frame[["a", "b"]]))
    scaled = mapped(apart, jostle.Hierarchical(metric="precomputed"))
    close(squareform(pdist(scaled.points)), apart[scaled.rows][:, scaled.rows], atol=1e-8)


def test_ids_and_column_names_stay_text(rich_page):
    page = Page(rich_page)
    assert_inert(page)
    assert all(trick in page.text for trick in TRICKS[:2])
    assert set(TRICKS[:2]) <= set(page.drawn)


def test_cluster_names_stay_text_in_the_page_and_in_a_notebook(written, tmp_path):
    result = made_up(np.repeat(TRICKS, 10))
    assert_inert(page := written(result))
    assert set(TRICKS) <= set(page.drawn)
    (tmp_path / "cell.html").write_text(result._repr_html_(), encoding="utf-8")
    shown = Page(tmp_path / "cell.html")
    assert {row["cluster"] for row in shown.table("recurrence")} == set(TRICKS)
    assert not {"script", "img"} & {tag for tag, _ in shown.tags}


class Rude(Halves):
    def fit(self, X, y=None):
        try:
            return super().fit(X)
        except RuntimeError:
            raise RuntimeError(TRICKS[0]) from None


def test_failed_fits_are_in_the_verdict_with_their_message_as_text(written):
    result = jostle.run(jostle.Study(Rude(0.3), resamples=5, starts=2), blobs())
    failed = int((result.fits.status == "failed").sum())
    assert_inert(page := written(result))
    assert f"{failed} of 10 fits failed" in page.text
    assert TRICKS[0] in page.text


@pytest.mark.parametrize(
    ("reference", "words", "rows"),
    [
        (np.zeros(30, int), "Report no clusters from this run.", 1),
        (np.full(30, -1), "Report no clusters from this run.", 0),
        (np.arange(1800) % 60, "All 60 clusters recur", 60),
    ],
)
@pytest.mark.slow
def test_one_cluster_none_and_sixty(written, reference, words, rows):
    page = written(made_up(reference))
    assert words in page.text
    assert not re.search(r"\bnan\b", page.text)
    assert sum(len(table) - 1 for table in page.tables if "verdict" in table[0]) == rows


def test_a_sparse_run_has_its_map(written):
    result = jostle.run(jostle.Study(KMeans(3), resamples=2, starts=1), sparse.csr_array(blobs()))
    assert "The cases" in written(result).figures


def test_a_comparison_has_its_own_page(written):
    study = jostle.Study(jostle.MixtureSearch([2, 3]), resamples=3, starts=2, reference_starts=4)
    old, new = (jostle.run(study, release(kind)) for kind in ("first", "merged"))
    assert_inert(page := written(found := jostle.compare(old, new)))
    assert page.figures == ["Where the cases went", "Before and after"]
    assert "keeps 1 of 3 old clusters. The old clusters 1 and 2 merged." in page.text
    bars = sorted(text.get_text() for text in jostle.plot.flow(found, ax=Figure().subplots()).texts)
    assert bars == ["0 (n = 110)", "0 (n = 70)", "1 (n = 60)", "1 (n = 70)", "2 (n = 50)"]


def test_a_report_replaces_nothing_but_a_report(rich_page, tmp_path):
    (tmp_path / "mine.html").write_text("<!doctype html><p>mine")
    (tmp_path / "old.html").write_bytes(rich_page.read_bytes())
    before, result = files_in(tmp_path), made_up(np.full(9, -1))
    for name, words in (("mine.html", "not a jostle report"), (".", "is a folder")):
        with pytest.raises(jostle.InputError, match=words):
            jostle.write_report(result, tmp_path / name)
    assert files_in(tmp_path) == before
    jostle.write_report(result, tmp_path / "old.html")
    assert "9 cases" in Page(tmp_path / "old.html").text


@pytest.mark.filterwarnings("default::jostle.JostleWarning")
def test_a_run_leaves_its_report_beside_the_store_and_spares_other_files(
    cli, tmp_path, monkeypatch
):
    iris_frame().to_csv("iris.csv")
    line = "run iris.csv -k 2 --resamples 2 --starts 1 --out runs/a.zarr"
    assert cli(line)[0] == 0
    assert not list(tmp_path.glob("runs/*.html"))
    assert cli(line, report=True)[2].endswith("The report is runs/a.html\n")
    assert cli("report runs/a.zarr -o copy.html")[:2] == (0, "copy.html\n")
    page = (tmp_path / "runs/a.html").read_text(encoding="utf-8")
    assert (tmp_path / "copy.html").read_text(encoding="utf-8") == page

    monkeypatch.setattr(reporting, "report_of", lambda *_, **__: sealed(f"{page}grown"))
    (tmp_path / "runs/a.html").write_bytes(
        older := re.sub("<meta name=.digest.*", "", page).encode()
    )
    for _ in range(2):
        assert cli("report runs/a.zarr") == (0, "runs/a.html\n", "")
        assert (tmp_path / "runs/a.html").read_bytes().endswith(b"grown")
        assert [path.read_bytes() for path in tmp_path.glob("runs/a-*.html")] == [older]
    (tmp_path / "runs/a.html").write_bytes(edited := page.replace("cases", "patients").encode())
    assert cli(line, report=True)[2].endswith("The report is runs/a-2.html\n")
    assert (tmp_path / "runs/a.html").read_bytes() == edited
    (tmp_path / "runs/a.html").write_text("mine")
    (tmp_path / "runs/a-2.html").write_bytes(
        page.replace('study" content="', 'study" content="0').encode()
    )
    before = files_in(tmp_path)
    code, _, err = cli(line, report=True)
    assert code == 0
    assert "runs/a.html is another file, or was edited, so the report is runs/a-3.html." in err
    assert before.items() < files_in(tmp_path).items()
