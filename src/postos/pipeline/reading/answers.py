"""What every answer needs: the view to read, the route asked for, and the credits that it owes."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from postos.directory.queries.selecting import row_type
from postos.directory.queries.view import PastDay, Reader, View
from postos.domain.errors import InputError
from postos.domain.fields import Attribution, fields_of
from postos.domain.filters import EVERYTHING, Selection
from postos.domain.places.location import Candidate
from postos.domain.station import Station
from postos.export.text_formats import Table
from postos.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from postos.domain.places.route import Route
    from postos.export.accuracy import AccuracyReport
    from postos.sources.declaration import Credit


@contextmanager
def open_view(
    workspace: Workspace, selection: Selection = EVERYTHING, as_published: bool = False
) -> Iterator[View]:
    """Today's directory, one generation, or that of a past day."""
    if selection.as_of is None:
        with Reader(workspace.store).view(selection.generation, as_published=as_published) as view:
            yield view
        return
    if selection.generation is not None:
        raise InputError("--as-of and --generation each choose a directory", "give one of them")
    from postos.pipeline.reading.past import view_as_of  # slow to import

    with Reader(workspace.store).view() as today:
        past = PastDay(selection.as_of, today.datasets())
    with view_as_of(workspace, past.day) as view:
        view.past = past
        yield view


def table_of(view: View, selection: Selection, rows: Sequence[Station]) -> Table:
    """An answer's rows, with all that must travel with them."""
    fields, credits = fields_of(row_type(selection)), attributions_of(view, rows)
    if selection.order != "price":
        return Table(view.generation.number, rows, credits, fields)
    window = view.price_window(selection.since)
    return Table(view.generation.number, rows, credits, fields, window, "prices")


def accuracy_of(view: View) -> "AccuracyReport":
    from postos.export.accuracy import AccuracyReport, Coverage  # slow to import

    shown = view.generation
    return AccuracyReport(
        **msgspec.structs.asdict(Coverage.of(*shown.coverage.values())),
        generation=shown.number,
        published_at=shown.published_at,
        coverage={uf: Coverage.of(tiers) for uf, tiers in sorted(shown.coverage.items())},
        rules=view.accuracy(),
        approximate=view.approximate_accuracy(),
    )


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
    view: View, stations: Collection[Station], candidates: Sequence[Candidate] = ()
) -> list[Attribution]:
    """`candidates` are the points that an answer shows beside the pins."""
    licenses = [station.location_license for station in stations]
    families = {family for station in stations for family in station.confirmed_by}
    for credit in _credits():
        field, family = credit.station_field, credit.attribution.family
        if field and family in view.datasets() and any(getattr(s, field) for s in stations):
            families.add(family)
    return attributions([*licenses, *(candidate.license for candidate in candidates)], families)
