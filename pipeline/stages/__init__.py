"""The stages that fill a run's store, each in a file. `pipeline/runner.py` lists them."""
