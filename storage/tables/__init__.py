"""The user's table: its ids, its features and its other columns."""
