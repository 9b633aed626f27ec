"""Make a station's row of `station_versions`."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, select

from postos.directory.inputs.inferred_states import Inferred
from postos.directory.inputs.stations import Stations, decode_transitions, substance
from postos.directory.stores import schema
from postos.directory.stores.store import among
from postos.domain.brands import brand_key, sign_of
from postos.domain.geo import unit_vector
from postos.domain.location import Decision, Listing
from postos.domain.municipality import MunicipalityTable
from postos.domain.states import states_after
from postos.domain.station import LATER_FIELDS, station_id
from postos.domain.text import ascii_upper, fold

_COLUMNS = [column.name for column in schema.station_versions.c if column.name != "id"]
_CONFLICT = "conflicting_evidence"
_searched = attrgetter(
    "cnpj", "legal_name", "trade_name", "brand", "address", "complement", "district", "postal_code"
)
# Dropping accents is the dear part of folding, and a town's name is often all that has any.
_plain_town_name = cache(ascii_upper)
_in_table_order = attrgetter(*_COLUMNS)
_first_release_content = attrgetter(
    *(name for name in schema.STORED_FIELDS if name not in LATER_FIELDS),
    "candidates",
    "review_reasons",
)
_encode = msgspec.json.Encoder().encode


class _Content:
    """Slots fill faster than a dict, and a column left unset fails."""

    __slots__ = _COLUMNS


class Version(NamedTuple):
    content: Any
    """With an attribute for each column. `last_seen` is None: being seen again is no change."""
    last_seen: str

    def digest(self) -> str:
        """A later field counts only where it has a value, so that stored digests stay valid."""
        text = _encode(_first_release_content(self.content))
        for name in LATER_FIELDS:
            if (value := getattr(self.content, name)) not in (None, "[]"):
                text += _encode({name: value})
        return hashlib.blake2b(text, digest_size=16).hexdigest()

    def row(self, generation: int, digest: str) -> tuple[Any, ...]:
        content = self.content
        content.last_seen, content.digest = self.last_seen or None, digest
        content.from_generation, content.to_generation = generation, None
        _add_lookup_keys(content)
        return _in_table_order(content)


class Descriptions:
    """All that is published of each station, but for its location."""

    def __init__(
        self,
        stations: Stations,
        surveyed_names: Mapping[str, str],
        inferred: Inferred,
        towns: MunicipalityTable,
    ) -> None:
        self._stations, self._surveyed_names = stations, surveyed_names
        self._inferred, self._towns = inferred, towns
        self._predecessors = _predecessors(stations)
        self._town_names: dict[tuple[str, str], str] = {}

    def signatures(self) -> dict[str, bytes]:
        """By CNPJ, a few bytes that change whenever its listing or its description may have."""
        names, inferred, predecessors = self._surveyed_names, self._inferred, self._predecessors
        return {
            cnpj: _encode(
                (substance(record), names.get(cnpj), inferred.get(cnpj), predecessors.get(cnpj))
            )
            for cnpj, record in self._stations.records.items()
        }

    def version(self, listing: Listing, decision: Decision, receita_name: str) -> Version:
        stations, cnpj, address = self._stations, listing.cnpj, listing.address
        record = stations.records[cnpj]
        row = stations.rows.assertions[record.assertion_id]
        steps = decode_transitions(record.transitions) + self._inferred.get(cnpj, [])
        content: Any = _Content()
        content.station_id = record.station_id
        content.cnpj = cnpj
        content.legal_name = row.legal_name
        content.trade_name = (
            listing.trade_name or receita_name or self._surveyed_names.get(cnpj) or None
        )
        content.brand = row.brand or None
        content.address = row.address or None
        content.street = address.street or None
        content.number = address.number + address.suffix or None
        content.complement = row.complement or None
        content.district = row.district or None
        content.postal_code = listing.postal_code or None
        content.municipality = self._town_name(listing)
        content.municipality_ibge = row.municipality_ibge
        content.uf = row.uf
        content.authorization_ref = row.authorization_ref or None
        content.simp_ref = row.simp_ref or None
        content.authorization, content.operation, content.eligibility = states_after(steps, address)
        content.products = json_list(stations.rows.facts_at(record.products_id).products)
        content.first_seen = record.first_seen or None
        content.last_seen = None
        content.in_latest_snapshot = record.in_latest_snapshot
        content.succeeded_by = record.successor_cnpj and station_id(record.successor_cnpj)
        content.cnpj_root = cnpj[:8]
        content.sign = sign_of(row.brand)
        content.authorized_on = row.published_at or None
        content.brand_since = row.effective_at or None
        content.predecessor = self._predecessors.get(cnpj)
        _set_location(content, decision, has_conflict=bool(record.conflict))
        return Version(content, record.last_seen)

    def _town_name(self, listing: Listing) -> str:
        """IBGE's spelling, unless the batch was made with a table that knows the code otherwise."""
        town = code, written = listing.municipality_ibge, listing.municipality
        if town not in self._town_names:
            is_known = code in self._towns.codes(written, listing.uf)
            self._town_names[town] = (is_known and self._towns.name(code)) or written
        return self._town_names[town]


def relocated(connection: Connection, decisions: Mapping[str, Decision]) -> Iterator[Version]:
    """These stations as the newest generation has them, but for their location."""
    table, stations = schema.station_versions, schema.stations.c
    query = select(stations.last_seen, stations.conflict, *(table.c[name] for name in _COLUMNS))
    query = query.where(stations.cnpj == table.c.cnpj, table.c.to_generation.is_(None))
    parts = (connection.execute(query.where(some)) for some in among(table.c.cnpj, decisions))
    for last_seen, conflict, *values in (row for part in parts for row in part):
        content: Any = _Content()
        for name, value in zip(_COLUMNS, values, strict=True):
            setattr(content, name, value)
        content.last_seen = None
        _set_location(content, decisions[content.cnpj], has_conflict=bool(conflict))
        yield Version(content, last_seen)


def json_list(value: Iterable[object] | None) -> str:
    return _encode(value).decode() if value else "[]"


def _set_location(content: Any, decision: Decision, has_conflict: bool) -> None:
    content.latitude = decision.latitude
    content.longitude = decision.longitude
    content.location_quality = decision.quality
    content.tier = decision.tier
    content.rule = decision.rule
    content.reason = decision.reason
    content.confirmed_by = json_list(decision.confirmed_by)
    content.location_source = decision.source
    content.location_license = decision.license
    about = decision.approximate
    content.approx_latitude = about and about.latitude
    content.approx_longitude = about and about.longitude
    content.approx_radius_m = about and about.radius_m
    content.approx_method = about and about.method
    content.location_doubt = decision.location_doubt
    content.candidates = json_list(decision.candidates)
    content.review_reasons = json_list(decision.review_reasons + (_CONFLICT,) * has_conflict)


def _predecessors(stations: Stations) -> dict[str, str | None]:
    """By CNPJ, the id of the station whose site each took over. Of several, none is picked."""
    found: dict[str, str | None] = {}
    for record in stations.records.values():
        if heir := record.successor_cnpj:
            found[heir] = None if heir in found else record.station_id
    return found


def _add_lookup_keys(content: Any) -> None:
    content.brand_key = brand = brand_key(content.brand or "")
    words = " ".join(filter(None, _searched(content)))
    content.search_text = f"{fold(f'{words} {_plain_town_name(content.municipality)}')} {brand}"
    latitude, longitude = content.latitude, content.longitude
    if latitude is None:  # the spatial indexes keep the two kinds of position apart
        latitude, longitude = content.approx_latitude, content.approx_longitude
    point = (None, None, None) if latitude is None else unit_vector(latitude, longitude)
    content.x, content.y, content.z = point
