"""The graphs that fill a store: the reference, the refits, the summaries and any sweep."""
