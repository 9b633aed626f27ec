"""The jobs that only read the directory."""
