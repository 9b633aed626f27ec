"""Stations as GeoJSON (RFC 7946), one feature a line so that two files can be compared."""

from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from postos.domain.attribution import Attribution
from postos.domain.station import Station
from postos.export.selection import Selection
from postos.runtime.atomic import replacing


def write_geojson(selection: Selection, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(
            feature_collection(
                selection.stations, selection.attribution, generation=selection.generation
            )
        )


def feature_collection(
    stations: Collection[Station], credits: list[Attribution], **members: object
) -> bytes:
    """With the stations' `attribution`, and any other `members`, at the top level."""
    features = (feature(s.station_id, s.latitude, s.longitude, s) for s in stations)
    return collection_of(features, attribution=credits, **members)


def feature(
    feature_id: str, latitude: float | None, longitude: float | None, properties: object
) -> dict[str, object]:
    point = None if latitude is None else {"type": "Point", "coordinates": (longitude, latitude)}
    return {"type": "Feature", "id": feature_id, "geometry": point, "properties": properties}


def collection_of(features: Iterable[dict[str, object]], **members: object) -> bytes:
    head = msgspec.json.encode({"type": "FeatureCollection", **members}).removesuffix(b"}")
    return b'%b,"features":[\n%b\n]}\n' % (head, b",\n".join(map(msgspec.json.encode, features)))
