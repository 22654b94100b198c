"""Every option, declared once, and its translation from flags and study files."""
