"""Private: arrays in, arrays out. Seeds, resampling, refits, assignment and statistics."""
