"""Where tasks run, and how they survive crashes."""
