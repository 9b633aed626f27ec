"""What the registry changed between two editions, read from each station's own history."""

from collections import Counter
from typing import Any

import msgspec
from sqlalchemy import Row, func, select

from postos.directory.queries.map_points import NAME
from postos.directory.queries.view import EVERY_STATION, View
from postos.directory.stations.records import Differences, RegistryRevision, decode_revisions
from postos.directory.stores import schema
from postos.domain.filters import StationFilter

KINDS = ("added", "absent", "succeeded", "moved", "changed")

_versions, _stations = schema.station_versions.c, schema.stations.c
_SHOWN = ("cnpj", "municipality", "uf", "latitude", "longitude")
_JOINED = schema.station_versions.join(schema.stations, _stations.cnpj == _versions.cnpj)
_Station = Row[*tuple[Any, ...]]


class EditionChange(msgspec.Struct, gc=False):
    cnpj: str
    municipality: str
    uf: str
    latitude: float | None
    longitude: float | None
    name: str
    kind: str
    fields: Differences


class EditionChanges(msgspec.Struct):
    editions: list[str]
    """Those that listed or changed any of the stations, oldest first."""
    start: str
    end: str
    counts: dict[str, int]
    stations: list[EditionChange]
    """Each once, in the order of `KINDS`."""
    location_licenses: set[str | None]


def between_editions(
    view: View, wanted: StationFilter, start: str | None, end: str | None
) -> EditionChanges:
    """After `start` and up to `end`; by default, the last edition that changed anything."""
    query = select(*_versions[_SHOWN], NAME, _versions.location_license)
    query = query.add_columns(_stations.first_seen, _stations.registry_history)
    query = query.select_from(_JOINED).where(*view.where(msgspec.structs.replace(wanted, all=True)))
    rows = view.connection.execute(query.order_by(_versions.cnpj)).all()
    first = _first_editions(view)
    histories = [(row, history) for row in rows if (history := _history(row, first[row.uf]))]
    eventful = {step.edition or "" for _, history in histories for step in history}
    editions = sorted(eventful | {first[row.uf] for row in rows})
    end = end or max(eventful, default="")
    if start is None:
        start = max((edition for edition in editions if edition < end), default="")
    changes = []
    for row, history in histories:
        steps = [step for step in history if start < (step.edition or "") <= end]
        if kind := _kind(steps, fields := _net(steps)):
            shown = {name: getattr(row, name) for name in (*_SHOWN, "name")}
            changes.append(EditionChange(**shown, kind=kind, fields=fields))
    changes.sort(key=lambda change: KINDS.index(change.kind))
    counts = Counter(change.kind for change in changes)
    licenses = {row.location_license for row, _ in histories}
    return EditionChanges(editions, start, end, counts, changes, licenses)


def _first_editions(view: View) -> dict[str, str]:
    query = select(_versions.uf, func.min(_stations.first_seen)).select_from(_JOINED)
    query = query.where(*view.where(EVERY_STATION)).group_by(_versions.uf)
    return {uf: edition or "" for uf, edition in view.connection.execute(query)}


def _history(station: _Station, first_edition: str) -> list[RegistryRevision]:
    """A station of its UF's first edition is no news: nothing says when it opened."""
    is_new = (station.first_seen or "") > first_edition
    listed = [RegistryRevision(station.first_seen, {})] if is_new else []
    return listed + decode_revisions(station.registry_history)


def _net(steps: list[RegistryRevision]) -> Differences:
    ends: Differences = {}
    for step in steps:
        for name, (old, new) in step.fields.items():
            ends[name] = ends[name][0] if name in ends else old, new
    return {name: (old, new) for name, (old, new) in ends.items() if old != new}


def _kind(steps: list[RegistryRevision], fields: Differences) -> str | None:
    if fields.get("succeeded_by", (None, None))[1]:
        return "succeeded"
    if fields.get("in_latest_snapshot") == (True, False):
        return "absent"
    if steps and not steps[0].fields:
        return "added"
    if "anp_point" in fields:
        return "moved"
    return "changed" if fields else None
