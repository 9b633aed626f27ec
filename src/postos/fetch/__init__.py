"""Downloading: guarded HTTP, the cache of raw files, and a module for each publisher."""
