"""Logistic and ridge regression to their optimum, for many sets of layers at once."""
