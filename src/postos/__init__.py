"""A trustworthy directory of Brazil's fuel stations."""
