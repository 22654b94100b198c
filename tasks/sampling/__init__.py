"""What a sample is: drawn cases, changed values, or a table without clusters."""
