"""Points and routes, what the sources say about them, and what is decided of a pin."""
