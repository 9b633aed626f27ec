"""Reduce the big sources to what concerns stations. The caller stores what is kept."""
