"""Read a published generation."""
