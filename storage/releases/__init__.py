"""The releases of a table: where they are, and the history of those that were run."""
