"""Reviewers' verdicts and suggestions, as stored."""

import msgspec
from sqlalchemy import Connection, select

from postos.directory import schema
from postos.domain.location import Candidate, Verdict


def verdicts(connection: Connection) -> list[Verdict]:
    """Oldest first. Suggestions are not among them: they are private until accepted."""
    reviews = schema.reviews.c
    query = select(schema.reviews).where(reviews.action != "suggest").order_by(reviews.id)
    return [
        Verdict(
            cnpj=row.cnpj,
            accepted=row.action == "accept",
            candidate=msgspec.json.decode(row.candidate, type=Candidate),
            address_key=row.address_key,
            confirmed_by=msgspec.json.decode(row.confirmed_by, type=tuple[str, ...]),
        )
        for row in connection.execute(query)
    ]
