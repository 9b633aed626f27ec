"""IBGE."""
