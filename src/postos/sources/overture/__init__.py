"""Overture Maps."""
