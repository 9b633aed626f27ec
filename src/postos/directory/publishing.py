"""Publish stations as a generation. The cost follows the stations given, not the directory."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, cast

import msgspec
from sqlalchemy import Connection, Table, func, insert, select, update

from postos.directory import head
from postos.directory.inputs import log
from postos.directory.inputs.log import IdRanges
from postos.directory.stations.records import Stations, decode_transitions, published_state
from postos.directory.stations.states import Inferred
from postos.directory.stores import schema
from postos.directory.stores.store import among, append_rows, last_id, may
from postos.domain.addresses.municipality import MunicipalityTable
from postos.domain.identity.brands import brand_key, sign_of
from postos.domain.identity.cnpj import without_cpf
from postos.domain.inputs import Input
from postos.domain.places.geo import unit_vector
from postos.domain.places.location import Decision, Listing, Located, stated_errors
from postos.domain.states import states_after
from postos.domain.station import station_id

_COLUMNS = [
    column.name
    for column in schema.station_versions.c
    if column.name not in ("id", "from_generation", "to_generation")
]
_CONFLICT = "conflicting_evidence"
_in_table_order = attrgetter(*_COLUMNS)
_LAST_SEEN = _COLUMNS.index("last_seen")
_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode
_encode = msgspec.json.Encoder().encode

_versions = schema.station_versions.c
_IS_OPEN = _versions.to_generation.is_(None)


class Version:
    """A station's row, with an attribute for each column.

    Slots fill faster than a dict, and a column left unset fails.
    """

    __slots__ = _COLUMNS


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
        names, inferred, heirs = self._surveyed_names, self._inferred, self._predecessors
        return {
            cnpj: _digest(
                published_state(each), names.get(cnpj), inferred.get(cnpj), heirs.get(cnpj)
            )
            for cnpj, each in self._stations.records.items()
        }

    def version(self, listing: Listing, decision: Decision, receita_name: str) -> Version:
        stations, cnpj, address = self._stations, listing.cnpj, listing.address
        record = stations.records[cnpj]
        row = stations.rows.assertions[record.assertion_id]
        steps = decode_transitions(record.transitions) + self._inferred.get(cnpj, [])
        content: Any = Version()
        content.station_id = record.station_id
        content.cnpj = cnpj
        content.legal_name = without_cpf(row.legal_name)
        trade_name = listing.trade_name or receita_name or self._surveyed_names.get(cnpj)
        content.trade_name = without_cpf(trade_name) if trade_name else None
        content.brand = row.brand or None
        content.address = without_cpf(row.address) or None
        content.street = without_cpf(address.street) or None
        content.number = address.number + address.suffix or None
        content.complement = without_cpf(row.complement) or None
        content.district = without_cpf(row.district) or None
        content.postal_code = listing.postal_code or None
        content.municipality = self._town_name(listing)
        content.municipality_ibge = row.municipality_ibge
        content.uf = row.uf
        content.authorization_ref = row.authorization_ref or None
        content.simp_ref = row.simp_ref or None
        content.authorization, content.operation, content.eligibility = states_after(steps, address)
        content.products = json_list(stations.rows.facts_at(record.products_id).products)
        content.first_seen = record.first_seen or None
        content.last_seen = record.last_seen or None
        content.in_latest_snapshot = record.in_latest_snapshot
        content.succeeded_by = record.successor_cnpj and station_id(record.successor_cnpj)
        content.cnpj_root = cnpj[:8]
        content.sign = sign_of(row.brand)
        content.authorized_on = row.authorized_on or None
        content.brand_since = row.brand_since or None
        content.predecessor = self._predecessors.get(cnpj)
        _set_location(content, decision, has_conflict=bool(record.conflict))
        return cast(Version, content)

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
        content: Any = Version()
        for name, value in zip(_COLUMNS, values, strict=True):
            setattr(content, name, value)
        content.last_seen = last_seen or None
        _set_location(content, decisions[content.cnpj], has_conflict=bool(conflict))
        yield content


def _digest(*values: object) -> bytes:
    return hashlib.blake2b(_pack(values), digest_size=8).digest()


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
    content.street_distance_m = decision.street_distance_m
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
    content.brand_key = brand_key(content.brand or "")
    latitude, longitude = content.latitude, content.longitude
    if latitude is None:  # the spatial indexes keep the two kinds of position apart
        latitude, longitude = content.approx_latitude, content.approx_longitude
    point = (None, None, None) if latitude is None else unit_vector(latitude, longitude)
    content.x, content.y, content.z = point


class Publication(NamedTuple):
    """What was concluded, ready to be compared with the newest generation."""

    versions: Iterable[Version]
    concerned: Collection[str] | None
    """The CNPJs that it speaks for, or None for all. One that has no version is removed."""
    located: Located
    inputs: Sequence[Input]
    covered: Mapping[Table, IdRanges] = {}
    """The observations and inferred transitions that count. A table left out keeps those it had."""


class _Named(msgspec.Struct, gc=False):
    name: str


_decode_products = msgspec.json.Decoder(list[_Named]).decode


class _Totals:
    """What a generation's row says of its stations, carried over from the one before."""

    def __init__(self, connection: Connection, generation: int) -> None:
        row = connection.execute(select(schema.generations).filter_by(number=generation)).first()
        self.editions: dict[str, str] = msgspec.json.decode(row.editions) if row else {}
        self._coverage: dict[str, Counter[str]] = defaultdict(Counter)
        for uf, tiers in msgspec.json.decode(row.coverage if row else "{}").items():
            self._coverage[uf].update(tiers)
        self._products: set[str] = set(msgspec.json.decode(row.product_names) if row else ())
        self._opened: set[str] = set()
        self._closed: set[str] = set()

    def count(self, station: Any, change: int) -> None:
        """A station's row that is opened (+1) or closed (-1)."""
        if station.succeeded_by is None:
            self._coverage[station.uf][station.tier] += change
        names = self._opened if change > 0 else self._closed
        names.update([product.name for product in _decode_products(station.products)])

    def documents(self, connection: Connection) -> dict[str, object]:
        lost = {name for name in self._closed - self._opened if not _is_sold(connection, name)}
        return {
            "coverage": {uf: +tiers for uf, tiers in self._coverage.items() if +tiers},
            "product_names": sorted((self._products | self._opened) - lost),
        }


def may_publish(connection: Connection) -> bool:
    return may(connection, "INSERT", schema.station_versions)


def write_generation(
    connection: Connection, publication: Publication, cause: str, now: str, is_past: bool = False
) -> int | None:
    """The new generation's number, or None if nothing differs from the newest one.

    A past day always gets a generation, and no editions: each row has its own `last_seen`.
    """
    number = last_id(connection, schema.generations) + 1
    totals = _Totals(connection, number - 1)
    editions = {uf: s.edition for uf, s in log.latest_snapshots(publication.inputs).items()}
    is_new = _replace_versions(connection, publication, number, totals) or is_past
    is_new = head.cover(connection, publication.covered, number) or is_new
    # The newest generation may be dated by an edition that has since been retracted.
    is_new = is_new or any(day > editions.get(uf, "") for uf, day in totals.editions.items())
    if is_new:
        documents = {"editions": {} if is_past else editions} | totals.documents(connection)
        texts = {
            name: msgspec.json.encode(d, order="sorted").decode() for name, d in documents.items()
        }
        connection.execute(
            insert(schema.generations).values(number=number, published_at=now, cause=cause, **texts)
        )
    _keep_calibration(connection, number if is_new else number - 1, publication.located)
    return number if is_new else None


def _replace_versions(
    connection: Connection, publication: Publication, number: int, totals: _Totals
) -> bool:
    """Give each station that differs a row from this generation on; False if none does."""
    query = select(_versions.cnpj, _versions.id, *_versions[*_COLUMNS]).where(_IS_OPEN)
    query, concerned = query.execution_options(yield_per=2000), publication.concerned
    queries = [query] if concerned is None else map(query.where, among(_versions.cnpj, concerned))
    # Packed, they take a quarter of the memory.
    replaced = {
        row[0]: (row[1], _pack(row[2:])) for some in queries for row in connection.execute(some)
    }
    first_new_id = last_id(connection, schema.station_versions) + 1

    # Lazily, so that PostGIS stores some rows while the next are made.
    def new_rows() -> Iterator[tuple[Any, ...]]:
        version: Any
        for version in publication.versions:
            _add_lookup_keys(version)
            values, old = _in_table_order(version), replaced.get(version.cnpj)
            if old and _is_same(_unpack(old[1]), values, version.in_latest_snapshot):
                del replaced[version.cnpj]
            else:
                totals.count(version, +1)
                yield number, None, *values

    append_rows(connection, schema.station_versions, new_rows())
    counted = _versions.uf, _versions.tier, _versions.succeeded_by, _versions.products
    closing = update(schema.station_versions).values(to_generation=number).returning(*counted)
    for some in among(_versions.id, [id_ for id_, _ in replaced.values()]):
        for row in connection.execute(closing.where(some)):
            totals.count(row, -1)
    return bool(replaced) or last_id(connection, schema.station_versions) >= first_new_id


def _is_same(old: list[Any], new: tuple[Any, ...], is_listed: bool) -> bool:
    """Readers look up a later sighting of a listed station, and no other change of date."""
    if is_listed and (old[_LAST_SEEN] or "") < (new[_LAST_SEEN] or ""):
        old[_LAST_SEEN] = new[_LAST_SEEN]
    return tuple(old) == new


def _is_sold(connection: Connection, product_name: str) -> bool:
    # LIKE would ignore letter case in SQLite alone.
    named = f'"name":{msgspec.json.encode(product_name).decode()}'
    has_it = func.replace(_versions.products, named, "") != _versions.products
    return connection.scalar(select(_versions.id).where(_IS_OPEN, has_it).limit(1)) is not None


def _keep_calibration(connection: Connection, generation: int, located: Located) -> None:
    """Kept apart from the stations, so that a new error estimate makes no generation."""
    row = {
        "generation": generation,
        "errors": msgspec.json.encode(stated_errors(located.accuracy)).decode(),
        "accuracy": json_list(located.accuracy),
        "approximate": json_list(located.approximate),
    }
    table = schema.calibrations
    last = connection.execute(select(table).order_by(table.c.id.desc()).limit(1)).first()
    if last is None or last._asdict() != row | {"id": last.id}:
        connection.execute(insert(table).values(id=last_id(connection, table) + 1, **row))
