"""Write and verify station-batch-v1."""
