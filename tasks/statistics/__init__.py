"""Labels in, numbers out. Nothing here knows how a fit was made."""
