"""Whether a table suits its method, and what is done or said where it does not."""
