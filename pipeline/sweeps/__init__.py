"""A sweep: its settings and null tables, each of them a run, and the table that gathers them."""
