"""`jostle refresh`: a study run again on each new release of its table."""
