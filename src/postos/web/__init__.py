"""The HTTP API, the map and the review screen."""
