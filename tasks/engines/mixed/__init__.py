"""Tables with categories and gaps: how estimators take them, and latent classes."""
