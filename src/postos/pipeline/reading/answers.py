"""What every answer needs: the view to read, the route asked for, and the credits that it owes."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from postos.directory.queries.view import Reader, View
from postos.domain.errors import InputError
from postos.domain.fields import Attribution
from postos.domain.places.location import Candidate
from postos.domain.station import Station
from postos.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from postos.domain.places.route import Route
    from postos.sources.declaration import Credit


def open_view(
    workspace: Workspace,
    generation: int | None = None,
    as_of: str | None = None,
    as_published: bool = False,
) -> AbstractContextManager[View]:
    if as_of is None:
        return Reader(workspace.store).view(generation, as_published=as_published)
    if generation is not None:
        raise InputError("--as-of and --generation each choose a directory", "give one of them")
    from postos.pipeline.reading.past import view_as_of  # slow to import

    return view_as_of(workspace, as_of)


def load_route(source: object) -> "Route":
    """From a path, a document's bytes, a GeoJSON mapping, or a value with `__geo_interface__`."""
    from postos.domain.places.route import route_of  # slow to import
    from postos.sources.routes import parse_lines, read_lines

    match getattr(source, "__geo_interface__", source):
        case str() | os.PathLike() as path:
            try:
                return route_of(read_lines(Path(path)))
            except OSError as error:
                cause = f"cannot read the route {path!s:.200}: {error.strerror}"
                raise InputError(cause) from error
        case bytes() as content:
            return route_of(parse_lines(content, "the route"))
        case Mapping() as document:
            content = msgspec.json.encode(dict(document), enc_hook=_plain)
            return route_of(parse_lines(content, "the route"))
    raise InputError("give the route as a GeoJSON or GPX file, a GeoJSON mapping or a geometry")


def _plain(value: Any) -> object:
    """NumPy's numbers and arrays, and whatever a table's other columns hold."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


@cache
def _credits() -> list["Credit"]:
    from postos.sources.publishers import DATASETS  # slow to import

    return [dataset.credit for dataset in DATASETS.values() if dataset.credit]


def attributions(
    location_licenses: Iterable[str | None], families: Iterable[str]
) -> list[Attribution]:
    """`families` are those that confirm a pin or are shown beside it, which counts as use."""
    # A place that merges several data sets joins their licences with AND.
    licenses = {
        name for stated in set(location_licenses) if stated for name in stated.split(" AND ")
    }
    known = {c.attribution.family: {c.attribution.license, *c.other_licenses} for c in _credits()}
    used = {*families, *(family for family, own in known.items() if own & licenses)}
    others = [
        Attribution("other", "Other points", name, "", "See each station's location_source.")
        for name in sorted(licenses.difference(*known.values()))
    ]
    return [c.attribution for c in _credits() if c.always or c.attribution.family in used] + others


def attributions_of(
    stations: Collection[Station], candidates: Sequence[Candidate] = ()
) -> list[Attribution]:
    """`candidates` are the points that an answer shows beside the pins."""
    licenses = [station.location_license for station in stations]
    families = {family for station in stations for family in station.confirmed_by}
    for credit in _credits():
        if credit.station_field and any(getattr(s, credit.station_field) for s in stations):
            families.add(credit.attribution.family)
    return attributions([*licenses, *(candidate.license for candidate in candidates)], families)
