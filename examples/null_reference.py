"""Stable does not mean real: one stretched Gaussian beside the wine data, each against the null."""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jostle

stretched = np.random.default_rng(0).normal(size=(500, 2)) * [5, 1]
print(jostle.run(jostle.Study(jostle.KMeans(2)), stretched, null=19), end="\n\n\n")

study = jostle.Study(make_pipeline(StandardScaler(), jostle.KMeans(3)))
print(jostle.run(study, load_wine().data, null=19))
