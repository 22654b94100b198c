"""A store as numbers: views of it, tidy tables, and two runs joined."""
