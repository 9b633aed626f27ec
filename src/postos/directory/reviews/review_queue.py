"""Which stations wait for a reviewer, and which already stand where one would put a pin."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, func, literal_column, or_, select

from postos.directory.queries.view import EVERY_STATION, Explained, View, checked_limit
from postos.directory.reviews import review_log
from postos.directory.stores import schema
from postos.directory.stores.store import may
from postos.domain.filters import StationFilter
from postos.domain.location import Candidate

RULE_WITHHELD = "rule_withheld"
_STATIONS_PER_STATEMENT = 2000

_versions, _stations = schema.station_versions.c, schema.stations.c


class Queued(NamedTuple):
    found: Explained
    suggestions: list[Candidate]
    conflict: str | None


def page(
    view: View, wanted: StationFilter, limit: int | None, after: str | None, withheld: bool
) -> list[Queued]:
    """In CNPJ order."""
    most = checked_limit(limit)
    suggestions = review_log.open_suggestions(view.connection)
    is_ahead = _versions.cnpj > (view.get(after).station.cnpj if after else "")
    queued = select(_versions.cnpj).where(is_ahead, *view.where(wanted))
    queued = queued.order_by(_versions.cnpj).limit(most)
    # A statement for each ground, so that each can use its index.
    grounds = _grounds(suggestions, withheld)
    cnpjs = sorted({c for ground in grounds for c in view.connection.scalars(queued.where(ground))})
    starts = range(0, min(len(cnpjs), most), _STATIONS_PER_STATEMENT)
    parts = (cnpjs[start : min(start + _STATIONS_PER_STATEMENT, most)] for start in starts)
    return [item for part in parts for item in _queued(view, part, suggestions)]


def _queued(view: View, cnpjs: list[str], suggestions: dict[str, list[Candidate]]) -> list[Queued]:
    in_conflict = select(_stations.cnpj, _stations.conflict)
    in_conflict = in_conflict.where(_stations.cnpj.in_(cnpjs), _stations.conflict != "")
    conflicts = {row.cnpj: row.conflict for row in view.connection.execute(in_conflict)}
    return [
        Queued(found, suggestions.get(found.station.cnpj, []), conflicts.get(found.station.cnpj))
        for found in view.explained(EVERY_STATION, _versions.cnpj.in_(cnpjs))
    ]


def count(view: View) -> int:
    """The whole queue's length, less the suggestions if this role may not read them."""
    connection = view.connection
    sees_suggestions = all(
        may(connection, "SELECT", t) for t in (schema.reviews, schema.assertions)
    )
    suggestions = review_log.open_suggestions(connection) if sees_suggestions else {}
    is_queued = or_(*_grounds(suggestions, withheld=False))
    query = select(func.count()).where(is_queued, *view.where(StationFilter()))
    return connection.scalar(query) or 0


def count_in_doubt(view: View) -> int:
    query = select(func.count()).where(*view.where(StationFilter(in_doubt=True)))
    return view.connection.scalar(query) or 0


def l1_matches(view: View) -> list[Explained]:
    is_waiting = and_(_versions.tier == "L1", _versions.location_quality != "reviewed")
    return view.explained(StationFilter(), is_waiting)


def rival_pins(
    view: View, latitude: float, longitude: float, site_key: str | None
) -> dict[str, Candidate]:
    """By CNPJ, the pins at this point, and those of the stations that list this site."""
    is_rival = and_(_versions.latitude == latitude, _versions.longitude == longitude)
    if site_key:
        is_rival = or_(is_rival, _versions.candidates.contains(f'"{site_key}"', autoescape=True))
    return {
        station.cnpj: candidate
        for station, candidates, _ in view.explained(StationFilter(), is_rival)
        for candidate in candidates
        if candidate.outcome == "pin"
    }


def _grounds(suggested_cnpjs: Collection[str], withheld: bool) -> list[ColumnElement[bool]]:
    # As literals, since a partial index does not serve a statement that binds its value.
    grounds: list[ColumnElement[bool]] = [_versions.review_reasons != literal_column("'[]'")]
    grounds += [_versions.cnpj.in_(list(suggested_cnpjs))] if suggested_cnpjs else []
    return grounds + (
        [_versions.reason == literal_column(f"'{RULE_WITHHELD}'")] if withheld else []
    )
