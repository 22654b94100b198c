"""UMAP and HDBSCAN on scikit-learn's handwritten digits. Needs the umap extra, and some minutes.

Starfold's published run of this pipeline has clusters of 178 and 182 rows that recur at 1.00, and
one of 172 rows at 0.84 (0.12 to 0.99). docs/accuracy.md sets this run beside it.
"""

from sklearn.cluster import HDBSCAN
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from umap import UMAP

import jostle

digits = load_digits()
study = jostle.Study(
    make_pipeline(
        StandardScaler(),
        UMAP(n_neighbors=13, n_components=4, min_dist=0.262, n_jobs=1),
        HDBSCAN(min_cluster_size=14, min_samples=11, copy=True),
    ),
    resampling=jostle.Subsample(0.8),
    resamples=32,
)
print(jostle.run(study, digits.data, purity=digits.target))
