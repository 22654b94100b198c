"""A finished run's fits, brought back from its store to label new cases."""
