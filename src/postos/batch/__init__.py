"""The checks of registry and PMQC rows, and station-batch-v1, in which they are exchanged."""
