"""A file for each format, from bytes or objects to columns."""
