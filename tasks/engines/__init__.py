"""Private: the compiled mixture and k-means behind jostle's own estimators."""
