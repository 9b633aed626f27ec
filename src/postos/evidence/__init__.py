"""Reduce the big sources to what concerns stations, and keep it."""
