"""Receita Federal."""
