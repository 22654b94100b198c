"""What is to be run, checked before any fit."""

from jostle._moved import forward

__getattr__ = forward("pipeline.study.study")
