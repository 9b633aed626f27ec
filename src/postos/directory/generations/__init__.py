"""Publish stations as a generation, and choose the one that readers see."""
