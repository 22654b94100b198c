"""Carry the clusters' wobble into an outcome model: a hazard ratio for every refit.

    python examples/outcome_sensitivity.py pbc.csv

The table is the Mayo Clinic's `pbc` (Therneau and Grambsch 2000), which R writes with
`write.csv(survival::pbc, "pbc.csv", row.names = FALSE)`. The Cox model needs statsmodels.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.duration.hazard_regression import PHReg

import jostle

table = pd.read_csv(sys.argv[1], index_col="id")
features = table[["age", "albumin", "platelet"]].join(np.log(table[["bili", "protime"]])).dropna()
result = jostle.run(jostle.Study(make_pipeline(StandardScaler(), jostle.KMeans(3))), features)
time, died = table["time"][features.index], table["status"][features.index] == 2


def against_the_largest(labels):
    """The log hazard ratios of clusters 1 and 2, and their variances."""
    fit = PHReg(time, 1.0 * (np.asarray(labels)[:, None] == [1, 2]), died).fit()
    return fit.params, fit.bse**2


def spelt(estimate, variance):
    ratio, low, high = np.exp(estimate + 1.96 * np.sqrt(variance) * np.array([0, -1, 1]))
    return f"{ratio:.2f} ({low:.2f} to {high:.2f})"


once = against_the_largest(result["original"].reference)
refits = np.array([against_the_largest(labels) for _, labels in result.aligned_labels().items()])
# As for multiple imputation: the mean variance within a fit, plus the variance between the fits.
pooled = refits[:, 0].mean(axis=0), refits[:, 1].mean(axis=0) + refits[:, 0].var(axis=0, ddof=1)
for at, cluster in enumerate((1, 2)):
    print(
        f"Cluster {cluster} against 0: {spelt(once[0][at], once[1][at])} with the labels taken as "
        f"known, and {spelt(pooled[0][at], pooled[1][at])} over the refits."
    )
