"""A station as a reviewer sees it: why it waits, every point on offer, and its revision."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from sqlalchemy import select

from postos.directory.queries.view import EVERY_STATION, Explained, View
from postos.directory.reviews import review_log, review_queue
from postos.directory.stores import schema
from postos.directory.stores.store import in_parts
from postos.domain.crs import geodesic_m
from postos.domain.fields import about, described
from postos.domain.location import Candidate
from postos.domain.review import LogEntry, revision, usable_point
from postos.domain.station import Station


class ReviewItem(Station, frozen=True, gc=False):
    review_reasons: Annotated[
        tuple[str, ...], about("Why a person should look at it", ["conflicting_evidence"])
    ]
    conflict: Annotated[
        str | None,
        about(
            "How two registry files disagree about it", "api.json (2026-06-01) gives brand 'ALE'"
        ),
    ]
    candidates: Annotated[tuple[Candidate, ...], described("Best first, then the open suggestions")]
    revision: Annotated[str, about("Send it with a verdict, to overwrite nothing", "0-5e1f09ab")]


def review_item(view: View, key: str) -> tuple[ReviewItem, list[LogEntry]]:
    """Any station, queued or not, and all that reviewers have said of it."""
    cnpj = view.get(key).station.cnpj
    return review_items(view, [cnpj])[0], review_log.of_stations(view.connection, [cnpj])[cnpj]


def review_items(view: View, cnpjs: Sequence[str]) -> list[ReviewItem]:
    """In the order given."""
    connection, stations = view.connection, schema.stations.c
    suggestions = review_log.open_suggestions(connection)
    items = {}
    for batch in in_parts(cnpjs):
        logs = review_log.of_stations(connection, batch)
        reasons = review_queue.reasons_of(view, batch)
        rows = select(stations.cnpj, stations.conflict).where(stations.cnpj.in_(batch))
        conflicts = {row.cnpj: row.conflict or None for row in connection.execute(rows)}
        for found in view.explained(EVERY_STATION, schema.station_versions.c.cnpj.in_(batch)):
            cnpj = found.station.cnpj
            items[cnpj] = ReviewItem(
                **msgspec.structs.asdict(found.station),
                review_reasons=tuple(reasons.get(cnpj, ())),
                conflict=conflicts.get(cnpj),
                candidates=(*found.candidates, *_measured(found, suggestions.get(cnpj, []))),
                revision=revision(found.station, found.candidates, logs[cnpj]),
            )
    return [items[cnpj] for cnpj in cnpjs]


def _measured(found: Explained, suggestions: list[Candidate]) -> list[Candidate]:
    latitude, longitude = found.station.latitude, found.station.longitude
    if latitude is None or longitude is None:
        return suggestions
    return [
        msgspec.structs.replace(
            each, distance_m=geodesic_m(latitude, longitude, *usable_point(each))
        )
        for each in suggestions
    ]
