"""The compiled algorithms, each of which runs all the starts of one sample."""
