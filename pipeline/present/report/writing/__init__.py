"""The page's prose: its summary, its cards, and the methods with their references."""
