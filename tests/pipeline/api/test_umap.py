from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_run, blobs, said
from sklearn.cluster import HDBSCAN
from sklearn.pipeline import make_pipeline

import jostle


@pytest.mark.umap
@pytest.mark.filterwarnings("ignore")
def test_umap_is_safe_and_repeatable_under_threads():
    from umap import UMAP

    pipeline = make_pipeline(UMAP(n_neighbors=13, n_epochs=50), HDBSCAN(14, 11, copy=True))
    study = jostle.Study(pipeline, resamples=4, starts=2, vary="pipeline")
    result = jostle.run(study, blobs(apart=12), workers=4)
    assert (result.fits.status == "ok").all()
    assert (result.summary().recurrence > 0.85).all()
    assert "n_neighbors 13 to 10, min_cluster_size 14 to 11, min_samples 11 to 9" in said(result)
    assert_same_run(result, jostle.run(study, blobs(apart=12), scheduler="sync"))


@pytest.mark.umap
@pytest.mark.filterwarnings("ignore")
def test_the_flag_embeds_before_it_clusters(cli):
    np.save("blobs.npy", blobs(apart=12))
    line = "run blobs.npy --umap 3 --set n_epochs=50 --method kmeans -k 3 --resamples 2 --starts 1"
    code, out, _ = cli(f"{line} --out run.zarr", report=True)
    assert code == 0
    assert "StandardScaler(), then UMAP(n_components=3, n_epochs=50" in said(out)
    assert jostle.open_result("run.zarr").summary()["size"].tolist() == [40, 35, 30]
    assert "umap-learn " in Path("run.html").read_text(encoding="utf-8")


@pytest.mark.umap
@pytest.mark.filterwarnings("ignore")
def test_a_case_without_neighbours_is_named():
    from umap import UMAP

    marks = np.c_[np.random.default_rng(0).random((60, 12)) < 0.4, np.zeros(60)]
    marks[~marks.any(axis=1), :3] = 1  # A case without marks has no neighbour either.
    marks[0] = np.arange(13) == 12
    model = make_pipeline(UMAP(metric="jaccard", n_neighbors=8, n_epochs=20), jostle.KMeans(2))
    with pytest.raises(jostle.FitError, match=r"because of case 0 .*no neighbour"):
        jostle.run(jostle.Study(model, resamples=3, starts=2), marks, workers=1)
