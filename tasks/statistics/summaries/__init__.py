"""A file for each statistic of the cube, with its `block` and `finish`."""
