"""One sample through any estimator: preprocess, fit the starts, and label every case."""
