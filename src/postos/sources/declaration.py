"""What a publisher's package states about each of its data sets, and what its readers yield.

Declarations are loaded by every build and by the server, so they import no heavy library.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from postos.domain.errors import InputError, LimitError
from postos.domain.fields import Attribution
from postos.domain.places.location import Listing
from postos.sources.layouts import Layout

JSON_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[\[\]{])')
ANY_SCOPE = ""

Signature = Callable[[bytes], object]
"""True of the first bytes of a format's files."""
TermsByScope = dict[str, list[tuple[str, ...]]]
"""Each station's search terms, under the scope whose files can hold it."""

MAX_UNREADABLE_SHARE = 0.01

_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")

Record = TypeVar("Record")


def json_with(*marks: bytes) -> Signature:
    return lambda head: JSON_OPENING.match(head) and any(mark in head for mark in marks)


@dataclass(frozen=True)
class Format:
    """One way in which a data set is written, known by a signature or by a table's header."""

    kind: str
    """Its name in reports and in stored evidence, which therefore never changes."""
    signature: Signature | None = None
    layouts: Sequence[Layout] = ()
    is_generic: bool = False
    """Whether the signature fits other formats too, which are then tried first."""
    parts: tuple[str, ...] = ()
    """The suffixes of the files beside it that its reader also reads."""
    reader: str = ""
    """For evidence, `module:function`. It takes a SourceFile, what is wanted of it if the data set
    has a `search` or `needs`, and a Progress, and returns a Reading."""


@dataclass(frozen=True)
class SideTable:
    """A second table from the same pass over a file. It fills the field of Evidence of its name."""

    name: str
    record: Any
    identity: Callable[[Any], Any]


@dataclass(frozen=True, kw_only=True)
class Reduction:
    """How the files of a big data set become one small table of evidence."""

    record: Any
    """The rows' type. Places are witnesses; other rows fill the data set's field of Evidence."""
    identity: Callable[[Any], Any]
    row_scope: Callable[[Any], str] | None = None
    """For files that state several scopes, of which a later file may take over some."""
    extracted_at: Callable[[Any], str] = lambda row: ""
    """If rows are dated, the newer of two extracts speaks for a thing, not the one given last."""
    is_later: Callable[[str, str], bool] = lambda name, other_name: False
    """Whether a file's name dates it after another of the same scopes."""
    dated_part: Callable[[str], str] = lambda name: ""
    """All that `is_later` reads of a name."""
    needs: str = ""
    """A data set whose rows guide the scan, and which itself needs none."""
    search: Callable[[Sequence[Listing], list[Any]], TermsByScope] | None = None
    """The terms to look for, given the stations and the rows of `needs`."""
    wanted: Callable[[list[Any]], object] = set
    """Puts the terms, or without a search the rows of `needs`, as the reader takes them."""
    side_table: SideTable | None = None
    """Its rows stay in use by `row_scope`, like the others."""


@dataclass(frozen=True, kw_only=True)
class Credit:
    """Owed where a source confirms a pin, or where a point has one of its licences."""

    attribution: Attribution
    other_licenses: tuple[str, ...] = ()
    station_field: str = ""
    """A field that this source fills, so that any value in it earns the credit too."""
    always: bool = False


@dataclass(frozen=True)
class Dataset:
    """One thing that a publisher offers, under the name that `fetch` and `confirmed_by` use."""

    name: str
    formats: tuple[Format, ...]
    """The first is the one that `sync` downloads."""
    reduction: Reduction | None = None
    credit: Credit | None = None
    companion: Signature | None = None
    """Of a file that is shipped beside the data and adds nothing."""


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
            f"{file_name}: {skipped:,} of {rows:,} rows {fault}", "use the file as it was published"
        )
    return f"{skipped:,} rows skipped that {fault}" if skipped else ""


def join_notes(*notes: str) -> str:
    return "; ".join(filter(None, notes))


def refuse_over(count: int, limit: int, what: str, file_name: str) -> None:
    if count > limit:
        raise LimitError(
            f"{file_name} holds over {limit:,} {what}", "split it or use a smaller area"
        )
