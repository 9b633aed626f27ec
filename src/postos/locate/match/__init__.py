"""Stage 2: pair stations with sites by tag, address and name, a town at a time."""
