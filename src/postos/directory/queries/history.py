"""The generations, and what one station went through in them."""

from typing import Annotated, Any

import msgspec
from msgspec.structs import asdict
from sqlalchemy import Connection, select

from postos.directory.queries.changes import FieldChanges, Version, differences
from postos.directory.queries.view import Explained, View
from postos.directory.stations import states
from postos.directory.stations.records import RegistryRevision, decode_revisions, decode_transitions
from postos.directory.stores import schema
from postos.domain.fields import about
from postos.domain.places.location import explain
from postos.domain.states import Transition
from postos.domain.station import as_station_field

_versions, _generations = schema.station_versions.c, schema.generations.c


class PublishedGeneration(msgspec.Struct, frozen=True):
    number: Annotated[int, about("What `generation`, `from` and `to` take", 7)]
    published_at: Annotated[str, about("When it was published, in UTC", "2026-06-01T09:30:00Z")]
    cause: Annotated[str, about("The files or the act that made it", "registry.csv")]
    editions: Annotated[
        dict[str, str | None],
        about("By UF, the edition of its latest whole snapshot then", {"RJ": "2026-06-01"}),
    ]


class Revision(msgspec.Struct, frozen=True, kw_only=True):
    """What a generation changed. `fields` is empty in the one that added the station."""

    generation: Annotated[int, about("The generation that made the change", 7)]
    published_at: Annotated[str, about("When it was published, in UTC", "2026-06-01T09:30:00Z")]
    fields: FieldChanges
    edition: Annotated[str | None, about("Of the registry at that time", "2026-06-01")]


class LocationRevision(msgspec.Struct, frozen=True):
    generation: Annotated[int, about("The first generation with this pin", 7)]
    latitude: Annotated[float | None, as_station_field("latitude")]
    longitude: Annotated[float | None, as_station_field("longitude")]
    location_quality: Annotated[str, as_station_field("location_quality")]
    tier: Annotated[str, as_station_field("tier")]
    rule: Annotated[str | None, as_station_field("rule")]
    location_source: Annotated[str | None, as_station_field("location_source")]


class StationHistory(msgspec.Struct, frozen=True, kw_only=True):
    history: list[Revision]
    location_revisions: list[LocationRevision]
    transitions: list[Transition]
    conflict: str | None
    registry_history: list[RegistryRevision]
    """What ANP said of the station, edition by edition, in whatever order they were given."""


def generations_before(
    connection: Connection, number: int | None, limit: int
) -> list[PublishedGeneration]:
    """Newest first."""
    query = select(*_generations["number", "published_at", "cause", "editions"])
    if number is not None:
        query = query.where(_generations.number < number)
    return [
        PublishedGeneration(
            row.number,
            row.published_at,
            row.cause,
            {uf: day or None for uf, day in msgspec.json.decode(row.editions).items()},
        )
        for row in connection.execute(query.order_by(_generations.number.desc()).limit(limit))
    ]


def station_history(view: View, cnpj: str) -> StationHistory:
    connection = view.connection
    rows = _versions_of(view, cnpj)
    numbers = [row["from_generation"] for row in rows]
    query = select(*_generations["number", "published_at", "editions"])
    made = {g.number: g for g in connection.execute(query.where(_generations.number.in_(numbers)))}
    revisions, locations = [], []
    for number, old, row in zip(numbers, [None, *rows], rows, strict=False):
        fields = differences(old, row) if old else {}
        if fields or not old:
            of_uf = msgspec.json.decode(made[number].editions).get(row["uf"], "")
            revisions.append(
                Revision(
                    generation=number,
                    published_at=made[number].published_at,
                    fields=fields,
                    edition=max(of_uf, row["last_seen"] or "") or None,
                )
            )
        names = LocationRevision.__struct_fields__[1:]
        if not old or fields.keys() & names:
            locations.append(LocationRevision(number, **{name: row[name] for name in names}))
    station = connection.execute(select(schema.stations).filter_by(cnpj=cnpj)).one()
    inferred = states.inferred_of(connection, cnpj, view.generation.number)
    steps = decode_transitions(station.transitions) + inferred
    return StationHistory(
        history=revisions,
        location_revisions=locations,
        transitions=sorted(steps, key=lambda step: step.effective_on),
        conflict=station.conflict,
        registry_history=[
            RegistryRevision(station.first_seen or None, {}),
            *decode_revisions(station.registry_history),
        ],
    )


def dossier(explained: Explained, history: StationHistory) -> dict[str, Any]:
    """All that is known of one station, as one flat JSON object."""
    reasons = {"candidates": explained.candidates, "review_reasons": explained.review_reasons}
    explanation = {"explanation": explain(explained.station, explained.candidates)}
    return asdict(explained.station) | reasons | asdict(history) | explanation


def _versions_of(view: View, cnpj: str) -> list[Version]:
    query = select(_versions.from_generation, *_versions[schema.STORED_FIELDS])
    query = query.where(_versions.cnpj == cnpj, _versions.from_generation <= view.generation.number)
    rows = view.connection.execute(query.order_by(_versions.from_generation))
    return [row._asdict() for row in rows]
