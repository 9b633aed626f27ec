"""Many stations by key, in two statements."""

import uuid
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import select

from postos.directory.queries.view import View
from postos.directory.stores import schema
from postos.domain.cnpj import parse_cnpj
from postos.domain.errors import InputError
from postos.domain.station import Station

_stations = schema.stations.c


class Found(NamedTuple):
    stations: list[Station]
    """In the order asked, each once."""
    missing: list[str]
    invalid: dict[str, str]


def look_up(view: View, keys: Iterable[str]) -> Found:
    """By CNPJ or station id, a few thousand at most."""
    cnpjs, ids, invalid, asked = {}, {}, {}, dict.fromkeys(keys)
    for key in asked:
        try:
            if station_id := _as_station_id(key):
                ids[key] = station_id
            else:
                cnpjs[key] = parse_cnpj(key)
        except InputError as error:
            invalid[key] = str(error)
    known = select(_stations.station_id, _stations.cnpj).where(
        _stations.station_id.in_(ids.values())
    )
    by_id = {row.station_id: row.cnpj for row in view.connection.execute(known)}
    cnpjs |= {key: by_id.get(station_id, "") for key, station_id in ids.items()}
    stations = view.by_cnpj(list(cnpjs.values()))
    valid = [key for key in asked if key in cnpjs]
    found = {cnpjs[key]: stations[cnpjs[key]] for key in valid if cnpjs[key] in stations}
    return Found(list(found.values()), [key for key in valid if cnpjs[key] not in found], invalid)


def _as_station_id(key: str) -> str | None:
    try:
        return str(uuid.UUID(key.strip()))
    except ValueError:
        return None
