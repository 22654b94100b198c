"""What is to be run, checked before any fit."""
