"""Reviewers' verdicts and suggestions, as stored."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, RowMapping, select

from postos.directory.stations.records import current_assertions, listing_of
from postos.directory.stores import schema
from postos.directory.stores.store import among, append_rows
from postos.domain.identity.cnpj import without_cpf, without_valid_cpf
from postos.domain.places.location import Candidate, Verdict
from postos.domain.places.review import SUGGESTION, LogEntry, Review

_reviews, _stations = schema.reviews.c, schema.stations.c
_JSON_COLUMNS = ("candidate", "confirmed_by", "answered")
_logged = schema.reviews.alias("logged").c
SUGGESTED = select(_logged.cnpj).where(_logged.action == "suggest")


def append(connection: Connection, entries: Iterable[Review]) -> None:
    append_rows(connection, schema.reviews, map(stored_row, entries))


def stored_row(entry: Review) -> list[object]:
    """Without its id."""
    return [_stored(name, getattr(entry, name)) for name in Review.__struct_fields__]


def log(connection: Connection, *conditions: ColumnElement[bool]) -> list[LogEntry]:
    """Oldest first. The conditions must keep each station's entries whole up to some time.

    An undo takes back its station's last verdict that still stands.
    """
    query = select(schema.reviews).where(*conditions).order_by(_reviews.id)
    entries: dict[int, LogEntry] = {}
    verdict_ids: dict[str, list[int]] = defaultdict(list)
    for row in connection.execute(query).mappings():
        entry = entries[row["id"]] = _entry(row)
        if entry.action == "undo":
            undone = verdict_ids[entry.cnpj].pop()
            entries[undone] = replace(entries[undone], undone_by=entry.id)
        elif entry.action != "suggest":
            verdict_ids[entry.cnpj].append(entry.id)
    return list(entries.values())


def standing(entries: Iterable[LogEntry]) -> list[LogEntry]:
    """The log as if what was undone had never been said."""
    return [entry for entry in entries if entry.action != "undo" and entry.undone_by is None]


def standing_verdicts(entries: Iterable[LogEntry]) -> list[LogEntry]:
    """A suggestion is private, and so is turning one down."""
    return [e for e in standing(entries) if e.action == "accept" or e.candidate.rule != SUGGESTION]


def of_stations(connection: Connection, cnpjs: Collection[str]) -> dict[str, list[LogEntry]]:
    found: dict[str, list[LogEntry]] = {cnpj: [] for cnpj in cnpjs}
    for entry in log(connection, _reviews.cnpj.in_(cnpjs)):
        found[entry.cnpj].append(entry)
    return found


def latest(
    connection: Connection, cnpj: str | None, reviewer: str | None, limit: int, before: int | None
) -> list[LogEntry]:
    """Newest first."""
    query = select(_logged.id, _logged.cnpj).order_by(_logged.id.desc()).limit(limit)
    query = query.where(_logged.cnpj == cnpj) if cnpj else query
    query = query.where(_logged.reviewer == " ".join(reviewer.split())) if reviewer else query
    query = query.where(_logged.id < before) if before else query
    stations = select(query.subquery().c.cnpj)
    entries = {entry.id: entry for entry in log(connection, _reviews.cnpj.in_(stations))}
    return [as_shown(entries[row.id]) for row in connection.execute(query)]


def as_shown(entry: LogEntry) -> LogEntry:
    """Its `address_key` decides whether it holds, and so is masked only on the way out."""
    return replace(entry, address_key=without_cpf(entry.address_key))


def verdicts(connection: Connection, cnpjs: Collection[str] | None = None) -> list[Verdict]:
    """Each station's oldest first."""
    if cnpjs is None:
        entries = log(connection)
    else:
        entries = [e for some in among(_reviews.cnpj, cnpjs) for e in log(connection, some)]
    return [
        Verdict(
            cnpj=entry.cnpj,
            accepted=entry.action == "accept",
            candidate=entry.candidate,
            address_key=entry.address_key,
            confirmed_by=entry.confirmed_by,
            needs_witness=entry.needs_witness,
        )
        for entry in standing_verdicts(entries)
    ]


def answered(connection: Connection) -> dict[str, tuple[str, ...]]:
    """By CNPJ, the reasons that its last acceptance took off the queue."""
    concerned = select(_logged.cnpj).where(_logged.answered.is_not(None))
    entries = standing(log(connection, _reviews.cnpj.in_(concerned)))
    return {entry.cnpj: entry.answered or () for entry in entries if entry.action == "accept"}


def open_suggestions(connection: Connection) -> dict[str, list[Candidate]]:
    """By CNPJ, those made for its present address, and neither rejected nor overtaken."""
    rows = current_assertions(connection, _stations.cnpj.in_(SUGGESTED))
    address_keys = {row.cnpj: listing_of(row).address_key for row in rows}
    found: dict[str, dict[str, Candidate]] = defaultdict(dict)
    for entry in standing(log(connection, _reviews.cnpj.in_(SUGGESTED))):
        if entry.action == "accept":
            found[entry.cnpj].clear()
        elif entry.action == "reject":
            found[entry.cnpj].pop(entry.candidate.key, None)
        elif entry.address_key == address_keys[entry.cnpj]:
            label = ": ".join(filter(None, (entry.reviewer, entry.evidence)))
            found[entry.cnpj][entry.candidate.key] = replace(
                entry.candidate, label=label, observed_at=entry.recorded_at
            )
    return {cnpj: list(points.values()) for cnpj, points in found.items() if points}


def _stored(name: str, value: object) -> object:
    if value is msgspec.UNSET:
        return None
    return msgspec.json.encode(value).decode() if name in _JSON_COLUMNS else value


def _entry(row: RowMapping) -> LogEntry:
    """The log is never rewritten, so a CPF is masked as it is read."""
    fields = {
        str(name): msgspec.json.decode(value) if name in _JSON_COLUMNS else value
        for name, value in row.items()
        if value is not None
    }
    entry = msgspec.convert(fields, LogEntry)
    return replace(
        entry,
        candidate=replace(entry.candidate, label=without_cpf(entry.candidate.label)),
        reviewer=without_valid_cpf(entry.reviewer),
        evidence=without_valid_cpf(entry.evidence),
    )


def stations_since(connection: Connection, entry_id: int) -> set[str]:
    """The CNPJs of the entries after this one."""
    return set(connection.scalars(select(_reviews.cnpj).where(_reviews.id > entry_id)))


def last_verdict(connection: Connection) -> tuple[int, str]:
    """The id and the checksum of the last entry that is no suggestion."""
    query = select(_reviews.id, _reviews.checksum).where(_reviews.action != "suggest")
    row = connection.execute(query.order_by(_reviews.id.desc()).limit(1)).first()
    return (row.id, row.checksum) if row else (0, "")
