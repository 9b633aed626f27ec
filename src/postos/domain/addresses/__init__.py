"""Addresses, streets and municipalities, in forms that can be compared."""
