"""Alembic migrations. They run by themselves, inside the writer's lock and transaction."""

REVISIONS = ("0001", "0002", "0003", "0004", "0005", "0006", "0007", "0008")
"""Oldest first. Listed here so that opening a current store need not import Alembic."""
