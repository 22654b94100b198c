"""Variance split between samples and starts, for one score and for all pairs of cases."""
