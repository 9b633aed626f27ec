"""The rows that were kept of evidence files, and the evidence that those in use amount to."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from postos.domain.errors import RefusedError, StoreError
from postos.domain.inputs import Input
from postos.domain.places.evidence import Boundary, Evidence, Place
from postos.sources.publishers import REDUCTIONS

KeptRows = Mapping[str, bytes]
"""Lists of rows as MessagePack, by their digest."""

_FILES_NAMED = 3


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def fingerprint(used: Iterable[Input]) -> str:
    """Changes whenever `load` may give something else; empty if there is no evidence."""
    parts = [(each.sha256, each.scan.rows, each.scan.side_rows, each.scan.scopes) for each in used]
    return digest(msgspec.msgpack.encode(parts)) if parts else ""


def load(used: Sequence[Input], kept: KeptRows) -> Evidence:
    """`used` is in the order given, each input with the scopes that are left to it."""
    require_rows(used, kept)
    fields: dict[str, Any] = {"places": {}}
    for dataset in sorted({each.scan.dataset for each in used}):
        record, side = REDUCTIONS[dataset].record, REDUCTIONS[dataset].side_table
        rows = merged_rows(dataset, used, kept)
        if record is Place:
            fields["places"] |= {dataset: rows} if rows else {}
        elif record is Boundary:
            fields["boundaries_wkb"] = {row.municipality_ibge: row.wkb for row in rows}
        else:
            fields[dataset] = rows
        if side:
            fields[side.name] = _merged_side_rows(dataset, used, kept)
    return Evidence(**fields)


def has_rows(given: Input, kept: KeptRows) -> bool:
    return all(name in kept for name in (given.scan.rows, given.scan.side_rows) if name)


def require_rows(used: Iterable[Input], kept: KeptRows) -> None:
    """They are lacking where a database was upgraded away from the workspace that held them."""
    if not (lacking := [each for each in used if not has_rows(each, kept)]):
        return
    named, more = lacking[:_FILES_NAMED], len(lacking) - _FILES_NAMED
    files, ids = ", ".join(each.file for each in named), " ".join(each.input_id for each in named)
    if more > 0:
        files, ids = f"{files} and {more:,} more in `postos inputs`", f"{ids} ..."
    raise RefusedError(
        f"the database lacks the rows of evidence that is in use ({files})",
        "run `postos publish` in the workspace that was given those files, give them to `postos "
        f"build` again, or go on without them by `postos retract {ids} --reason TEXT`",
    )


def merged_rows(dataset: str, used: Iterable[Input], kept: KeptRows) -> list[Any]:
    """Sorted by identity. Of two files that hold one thing, the newer speaks for it."""
    identity = REDUCTIONS[dataset].identity
    files, rows_by_file = [each for each in used if each.scan.dataset == dataset], []
    ids = {each.input_id for each in files}
    losses = [loss for each in files for loss in each.scan.gone if loss.newer in ids]
    for given in files:
        rows = rows_in_force(given, kept)
        gone = {site for loss in losses if loss.older == given.input_id for site in loss.sites}
        rows_by_file.append([r for r in rows if str(identity(r)) not in gone] if gone else rows)
    rows_by_file.sort(key=lambda rows: extracted_at(dataset, rows))
    merged: list[Any] = []
    taken: set[Any] = set()
    for rows in reversed(rows_by_file):
        merged += [row for row in rows if identity(row) not in taken]
        taken.update(map(identity, rows))
    return sorted(merged, key=identity)


def rows_in_force(given: Input, kept: KeptRows) -> list[Any]:
    record = REDUCTIONS[given.scan.dataset].record
    rows = _in_scope(given, decoded(kept[given.scan.rows], record))
    if "source_sha256" in record.__struct_fields__:
        rows = [replace(row, source_sha256=given.sha256) for row in rows]
    return rows


def extracted_at(dataset: str, rows: list[Any]) -> str:
    return REDUCTIONS[dataset].extracted_at(rows[0]) if rows else ""


def decoded(content: bytes, record: Any) -> list[Any]:
    """A record only gains fields with defaults, so that rows which were stored without them do."""
    list_of: Any = list
    try:
        rows: list[Any] = msgspec.msgpack.decode(content, type=list_of[record])
    except ValueError as error:
        raise StoreError(f"stored evidence cannot be read ({error})", "upgrade postos") from error
    return rows


def _merged_side_rows(dataset: str, used: Iterable[Input], kept: KeptRows) -> list[Any]:
    table, merged = REDUCTIONS[dataset].side_table, dict[Any, Any]()
    for given in used:
        if table and given.scan.dataset == dataset and given.scan.side_rows:
            rows = _in_scope(given, decoded(kept[given.scan.side_rows], table.record))
            merged |= {table.identity(row): row for row in rows}
    return [merged[identity] for identity in sorted(merged)]


def _in_scope(given: Input, rows: list[Any]) -> list[Any]:
    row_scope, scopes = REDUCTIONS[given.scan.dataset].row_scope, set(given.scan.scopes)
    return [row for row in rows if row_scope(row) in scopes] if row_scope else rows
