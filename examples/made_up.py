"""Write the three made-up data sets of the manual's guides into the working folder.

    python examples/made_up.py

No patient, cell or tumour here is real. The cells need the anndata extra.
"""

import warnings

import numpy as np
import pandas as pd


def patients(rng, cases, first):
    """Three types."""
    kind = rng.choice(3, cases, p=[0.5, 0.3, 0.2])
    table = pd.DataFrame(
        {
            "patient": [f"P{first + at}" for at in range(cases)],
            "age": rng.normal(np.take([52, 68, 45], kind), 7).round(),
            "log_crp": rng.normal(np.take([0.5, 1.6, 3.6], kind), 0.45).round(2),
            "albumin": rng.normal(np.take([42, 36, 34], kind), 2.2).round(1),
            "smoker": np.where(rng.random(cases) < np.take([0.15, 0.6, 0.3], kind), "yes", "no"),
            "stage": np.take(["I", "II", "III"], rng.binomial(2, np.take([0.2, 0.5, 0.8], kind))),
            "relapse": (rng.random(cases) < np.take([0.1, 0.25, 0.5], kind)).astype(int),
        }
    )
    return table.assign(albumin=table.albumin.mask(rng.random(cases) < 0.05))


def cells(rng):
    """Three types, and a fourth that is a continuum."""
    import anndata

    kind = rng.choice(4, 1200, p=[0.3, 0.2, 0.1, 0.4])
    points = rng.normal(size=(1200, 10)) + 9 * np.eye(10)[kind]
    points[kind == 3, 5] += rng.uniform(-6, 6, (kind == 3).sum())
    # anndata cannot always write pandas' newer text.
    with warnings.catch_warnings(action="ignore"), pd.option_context("future.infer_string", False):
        donors = pd.Categorical(rng.choice(list("ABCDEFGHIJKL"), 1200))
        obs = pd.DataFrame({"donor": donors}, index=[f"cell{at}" for at in range(1200)])
        anndata.AnnData(obs=obs, obsm={"X_pca": points}).write_h5ad("cells.h5ad")


def tumours(rng):
    """Genes in rows, and three subtypes that 40 genes each mark."""
    kind, marks = rng.choice(3, 150, p=[0.45, 0.35, 0.2]), np.arange(300) // 40
    values = rng.normal(8, 1, (300, 150)) + 1.1 * (marks[:, None] == kind)
    genes = pd.Index([f"G{at}" for at in range(300)], name="gene")
    return pd.DataFrame(values.round(2), genes, [f"T{at}" for at in range(150)])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    patients(rng, 500, 1).to_csv("cohort.csv", index=False)
    patients(rng, 300, 1001).to_csv("second.csv", index=False)
    tumours(rng).to_csv("expression.csv")
    cells(rng)
