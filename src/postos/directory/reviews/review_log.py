"""Reviewers' verdicts and suggestions, as stored."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec
from sqlalchemy import ColumnElement, Connection, select

from postos.directory.inputs.staging import StagedAssertion
from postos.directory.inputs.stations import listing_of
from postos.directory.stores import schema
from postos.directory.stores.store import append_rows
from postos.domain.location import Candidate, Listing, Verdict
from postos.domain.review import Review

_reviews, _stations = schema.reviews.c, schema.stations.c
_JSON_COLUMNS = ("candidate", "confirmed_by")


def append(connection: Connection, entries: Iterable[Review]) -> None:
    rows = (
        [
            msgspec.json.encode(value).decode() if name in _JSON_COLUMNS else value
            for name, value in msgspec.structs.asdict(entry).items()
        ]
        for entry in entries
    )
    append_rows(connection, schema.reviews, rows)


def log(connection: Connection, *conditions: ColumnElement[bool]) -> list[Review]:
    """Oldest first."""
    query = select(schema.reviews).where(*conditions).order_by(_reviews.id)
    rows = connection.execute(query).mappings()
    fields = (
        {
            name: msgspec.json.decode(row[name]) if name in _JSON_COLUMNS else row[name]
            for name in Review.__struct_fields__
        }
        for row in rows
    )
    return [msgspec.convert(entry, Review) for entry in fields]


def verdicts(connection: Connection) -> list[Verdict]:
    """Oldest first. A suggestion is private until accepted, and so is turning one down."""
    return [
        Verdict(
            cnpj=entry.cnpj,
            accepted=entry.action == "accept",
            candidate=entry.candidate,
            address_key=entry.address_key,
            confirmed_by=entry.confirmed_by,
        )
        for entry in log(connection, _reviews.action != "suggest")
        if entry.action == "accept" or entry.candidate.rule != "suggestion"
    ]


def open_suggestions(connection: Connection, cnpj: str | None = None) -> dict[str, list[Candidate]]:
    """By CNPJ, those without a verdict that were made for the station's present address."""
    suggested = select(_reviews.cnpj).where(_reviews.action == "suggest")
    if cnpj:
        suggested = suggested.where(_reviews.cnpj == cnpj)
    entries = log(connection, _reviews.cnpj.in_(suggested.correlate(None)))
    stations = _listings(connection, _stations.cnpj.in_(suggested))
    found = defaultdict(list)
    for last in {(entry.cnpj, entry.candidate.key): entry for entry in entries}.values():
        if last.action == "suggest" and last.address_key == stations[last.cnpj].address_key:
            label = ": ".join(filter(None, (last.reviewer, last.evidence)))
            found[last.cnpj].append(
                msgspec.structs.replace(last.candidate, label=label, observed_at=last.recorded_at)
            )
    return dict(found)


def listing(connection: Connection, cnpj: str) -> Listing:
    return _listings(connection, _stations.cnpj == cnpj)[cnpj]


def _listings(connection: Connection, which: ColumnElement[bool]) -> dict[str, Listing]:
    """By CNPJ, a few stations' names and addresses, without loading all the others."""
    is_current = schema.assertions.c.id == _stations.assertion_id
    rows = connection.execute(select(schema.assertions).where(is_current, which))
    return {row.cnpj: listing_of(StagedAssertion(*row[1:])) for row in rows}
