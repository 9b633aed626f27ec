"""How a long step tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a task's label, the units done and the units in all (0 if unknown)."""


def no_progress(label: str, done: int, total: int) -> None:
    """The default listener."""
