"""What a pass over one evidence file yields."""

import re
import unicodedata
from typing import Any, Generic, TypeVar

import msgspec

from postos.domain.errors import InputError, LimitError

MAX_UNREADABLE_SHARE = 0.01

_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")

Record = TypeVar("Record")


class Reading(msgspec.Struct, Generic[Record], frozen=True):
    records: list[Record]
    rows_read: int
    scopes: list[str] = []
    """The municipalities or the partition that the file speaks for, kept rows or not."""
    note: str = ""
    side_rows: list[Any] = []
    """The rows of the data set's side table, if it declares one."""


def tidy(text: str) -> str:
    """Single-spaced, accents composed, without control characters that a terminal would obey."""
    return unicodedata.normalize("NFC", _BLANKS.sub(" ", text).strip())


def skipped_note(skipped: int, rows: int, fault: str, file_name: str) -> str:
    """A stray bad row is skipped and reported; more than that means that the layout changed."""
    if skipped > max(1, rows * MAX_UNREADABLE_SHARE) or skipped == rows > 0:
        raise InputError(
            f"{file_name}: {skipped:,} of {rows:,} rows {fault}; use the file as it was published"
        )
    return f"{skipped:,} rows skipped that {fault}" if skipped else ""


def join_notes(*notes: str) -> str:
    return "; ".join(filter(None, notes))


def refuse_over(count: int, limit: int, what: str, file_name: str) -> None:
    if count > limit:
        raise LimitError(f"{file_name} holds over {limit:,} {what}; split it or use a smaller area")
