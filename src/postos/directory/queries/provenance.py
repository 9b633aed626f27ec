"""What lies behind a generation: its registry files, ANP's points as given, and its reviewers.

A role that may not read staging or the review log gets no points and no reviewers.
"""

from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, select

from postos.directory import review_log
from postos.directory.inputs import log
from postos.directory.queries.view import View
from postos.directory.stores import schema
from postos.directory.stores.store import may
from postos.domain.places.evidence import AnpPoint
from postos.domain.registry import Facts


class StationPoint(NamedTuple):
    cnpj: str
    latitude: float | None
    longitude: float | None


def registry_hashes(view: View, kind: str) -> list[str]:
    """The SHA-256 of each applied snapshot of this kind."""
    applied = (given for given in log.applied_inputs(view.connection) if given.kind == kind)
    return [given.sha256 for given in applied if given.given_at <= view.generation.published_at]


def anp_points(connection: Connection) -> dict[StationPoint, AnpPoint]:
    if not may(connection, "SELECT", schema.facts):
        return {}
    facts = schema.facts.c
    in_use = select(facts.cnpj, facts.facts).where(facts.id == schema.stations.c.points_id)
    return {
        StationPoint(cnpj, point.latitude, point.longitude): point
        for cnpj, text in connection.execute(in_use)
        for point in msgspec.json.decode(text, type=Facts).points or ()
    }


def reviewers(view: View) -> dict[StationPoint, str]:
    if not may(view.connection, "SELECT", schema.reviews):
        return {}
    columns = schema.reviews.c
    came_before = columns.recorded_at <= view.generation.published_at
    return {
        StationPoint(each.cnpj, each.candidate.latitude, each.candidate.longitude): each.reviewer
        for each in review_log.standing(review_log.log(view.connection, came_before))
        if each.action == "accept"
    }
