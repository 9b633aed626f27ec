"""What the directory was given, and the stations that it amounts to."""
