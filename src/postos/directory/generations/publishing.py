"""Publish the stations as a generation."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, insert, select, update

from postos.directory.generations.head import move_head, read_head
from postos.directory.inputs import runs
from postos.directory.inputs.inferred_states import Inferred
from postos.directory.inputs.stations import Stations, decode_transitions
from postos.directory.stores import schema
from postos.directory.stores.store import append_rows, last_id, may, plain_rows
from postos.domain.brands import brand_key, sign_of
from postos.domain.geo import unit_vector
from postos.domain.location import Listing, Located, stated_errors
from postos.domain.municipality import MunicipalityTable
from postos.domain.states import states_after
from postos.domain.station import LATER_FIELDS, station_id
from postos.domain.text import ascii_upper, fold

_COLUMNS = [column.name for column in schema.station_versions.c if column.name != "id"]
_CLOSE_PER_STATEMENT = 10_000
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


class _Version:
    """A row of `station_versions`. Slots fill faster than a dict, and a column left unset fails."""

    __slots__ = _COLUMNS


class Publication(NamedTuple):
    """A run's conclusions, ready to be compared with the newest generation."""

    stations: Stations
    listings: list[Listing]
    located: Located
    trade_names: Mapping[str, str]
    """By CNPJ, for stations whose registry gives none."""
    towns: MunicipalityTable
    inputs_digest: str
    inferred: Inferred


def may_publish(connection: Connection) -> bool:
    return may(connection, "INSERT", schema.station_versions)


def publish(
    connection: Connection, publication: Publication, cause: str, now: str, is_past: bool = False
) -> int | None:
    """The new generation's number, or None if no station differs from the newest one.

    A past day always gets a generation, and no editions: each row has its own `last_seen`.
    """
    number = last_id(connection, schema.generations) + 1
    is_new = _replace_versions(connection, publication, number) or is_past
    is_new = is_new or _lost_an_edition(connection, number - 1, publication.stations)
    if is_new:
        editions = {} if is_past else _editions(publication.stations)
        _add_generation(connection, publication, number, editions, cause, now)
    newest = number if is_new else number - 1
    _keep_calibration(connection, newest, publication.located)
    head = read_head(connection)
    shown = head.generation if head.rolled_back else newest
    move_head(connection, generation=shown, inputs_digest=publication.inputs_digest)
    return number if is_new else None


def _replace_versions(connection: Connection, publication: Publication, number: int) -> bool:
    """Give each station that differs a row from this generation on; False if none does."""
    table = schema.station_versions
    open_rows = select(table.c.cnpj, table.c.digest, table.c.last_seen, table.c.id).where(
        table.c.to_generation.is_(None)
    )
    stored = plain_rows(connection, open_rows)
    held = {cnpj: (digest, last_seen or "") for cnpj, digest, last_seen, _ in stored}
    changed = held.keys() - publication.stations.records.keys()

    # Lazily, so that PostGIS stores some rows while the next are made.
    def new_rows() -> Iterator[tuple[Any, ...]]:
        for version, last_seen in _versions(publication):
            digest, (old_digest, seen) = _digest(version), held.get(version.cnpj, ("", ""))
            # Readers look up a later sighting of a listed station, and no other change of date.
            is_misdated = seen > last_seen if version.in_latest_snapshot else seen != last_seen
            if digest != old_digest or is_misdated:
                changed.add(version.cnpj)
                # `last_seen` is set only now: being seen again is no change.
                version.last_seen, version.digest = last_seen or None, digest
                version.from_generation, version.to_generation = number, None
                _add_lookup_keys(version)
                yield _in_table_order(version)

    append_rows(connection, table, new_rows())
    replaced = [id_ for cnpj, *_, id_ in stored if cnpj in changed]
    for start in range(0, len(replaced), _CLOSE_PER_STATEMENT):
        closing = table.c.id.in_(replaced[start : start + _CLOSE_PER_STATEMENT])
        connection.execute(update(table).where(closing).values(to_generation=number))
    return bool(changed)


def _digest(version: Any) -> str:
    """A later field counts only where it has a value, so adding one keeps stored digests valid."""
    content = _encode(_first_release_content(version))
    for name in LATER_FIELDS:
        if (value := getattr(version, name)) not in (None, "[]"):
            content += _encode({name: value})
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def _json(value: object) -> str:
    return _encode(value).decode() if value else "[]"


def _versions(publication: Publication) -> Iterator[tuple[Any, str]]:
    """Each station's content, and the day on which it was last seen."""
    stations = publication.stations
    town_names: dict[tuple[str, str], str] = {}
    predecessors = _predecessors(stations)
    for listing in publication.listings:
        cnpj, address = listing.cnpj, listing.address
        record, decision = stations.records[cnpj], publication.located.decisions[cnpj]
        row = stations.rows.assertions[record.assertion_id]
        if (town := (row.municipality_ibge, row.municipality)) not in town_names:
            town_names[town] = _town_name(listing, publication.towns)
        review_reasons = decision.review_reasons + (
            ("conflicting_evidence",) if record.conflict else ()
        )
        steps = decode_transitions(record.transitions) + publication.inferred.get(cnpj, [])
        states = states_after(steps, address)
        version: Any = _Version()
        version.station_id = record.station_id
        version.cnpj = cnpj
        version.legal_name = row.legal_name
        version.trade_name = listing.trade_name or publication.trade_names.get(cnpj) or None
        version.brand = row.brand or None
        version.address = row.address or None
        version.street = address.street or None
        version.number = address.number + address.suffix or None
        version.complement = row.complement or None
        version.district = row.district or None
        version.postal_code = listing.postal_code or None
        version.municipality = town_names[town]
        version.municipality_ibge = row.municipality_ibge
        version.uf = row.uf
        version.authorization_ref = row.authorization_ref or None
        version.simp_ref = row.simp_ref or None
        version.authorization, version.operation, version.eligibility = states
        version.products = _json(stations.rows.facts_at(record.products_id).products)
        version.first_seen = record.first_seen or None
        version.last_seen = None
        version.in_latest_snapshot = record.in_latest_snapshot
        version.succeeded_by = record.successor_cnpj and station_id(record.successor_cnpj)
        version.latitude = decision.latitude
        version.longitude = decision.longitude
        version.location_quality = decision.quality
        version.tier = decision.tier
        version.rule = decision.rule
        version.reason = decision.reason
        version.confirmed_by = _json(decision.confirmed_by)
        version.location_source = decision.source
        version.location_license = decision.license
        about = decision.approximate
        version.approx_latitude = about and about.latitude
        version.approx_longitude = about and about.longitude
        version.approx_radius_m = about and about.radius_m
        version.approx_method = about and about.method
        version.location_doubt = decision.location_doubt
        version.cnpj_root = cnpj[:8]
        version.sign = sign_of(row.brand)
        version.authorized_on = row.published_at or None
        version.brand_since = row.effective_at or None
        version.predecessor = predecessors.get(cnpj)
        version.candidates = _json(decision.candidates)
        version.review_reasons = _json(review_reasons)
        yield version, record.last_seen


def _predecessors(stations: Stations) -> dict[str, str | None]:
    """By CNPJ, the id of the station whose site each took over. Of several, none is picked."""
    found: dict[str, str | None] = {}
    for record in stations.records.values():
        if heir := record.successor_cnpj:
            found[heir] = None if heir in found else record.station_id
    return found


def _town_name(listing: Listing, towns: MunicipalityTable) -> str:
    """IBGE's spelling, unless the batch was made with a table that knows the code otherwise."""
    if listing.municipality_ibge in towns.codes(listing.municipality, listing.uf):
        return towns.name(listing.municipality_ibge) or listing.municipality
    return listing.municipality


def _add_lookup_keys(version: Any) -> None:
    version.brand_key = brand = brand_key(version.brand or "")
    words = " ".join(filter(None, _searched(version)))
    version.search_text = f"{fold(f'{words} {_plain_town_name(version.municipality)}')} {brand}"
    latitude, longitude = version.latitude, version.longitude
    if latitude is None:  # the spatial indexes keep the two kinds of position apart
        latitude, longitude = version.approx_latitude, version.approx_longitude
    point = (None, None, None) if latitude is None else unit_vector(latitude, longitude)
    version.x, version.y, version.z = point


def _editions(stations: Stations) -> dict[str, str]:
    return {uf: run.edition for uf, run in runs.latest_snapshots(stations.runs).items()}


def _lost_an_edition(connection: Connection, generation: int, stations: Stations) -> bool:
    """Whether that generation is dated by an edition that has since been retracted."""
    table, now = schema.generations.c, _editions(stations)
    text = connection.scalar(select(table.editions).where(table.number == generation))
    return any(day > now.get(uf, "") for uf, day in msgspec.json.decode(text or "{}").items())


def _add_generation(
    connection: Connection,
    publication: Publication,
    number: int,
    editions: dict[str, str],
    cause: str,
    now: str,
) -> None:
    stations, decisions = publication.stations, publication.located.decisions
    coverage: dict[str, Counter[str]] = {}
    for listing in publication.listings:
        if not listing.succeeded:
            tiers = coverage.get(listing.uf) or coverage.setdefault(listing.uf, Counter())
            tiers[decisions[listing.cnpj].tier] += 1
    product_names = {
        product.name
        for record in stations.records.values()
        for product in stations.rows.facts_at(record.products_id).products or ()
    }
    documents = {
        "editions": editions,
        "coverage": coverage,
        "product_names": sorted(product_names),
    }
    connection.execute(
        insert(schema.generations).values(
            number=number,
            published_at=now,
            cause=cause,
            **{
                name: msgspec.json.encode(d, order="sorted").decode()
                for name, d in documents.items()
            },
        )
    )


def _keep_calibration(connection: Connection, generation: int, located: Located) -> None:
    """Kept apart from the stations, so that a new error estimate makes no generation."""
    rules = located.accuracy
    errors = stated_errors(rules)
    row = {"generation": generation, "errors": _encode(errors).decode(), "accuracy": _json(rules)}
    row["approximate"] = _json(located.approximate)
    table = schema.calibrations
    last = connection.execute(select(table).order_by(table.c.id.desc()).limit(1)).first()
    if last is None or last._asdict() != row | {"id": last.id}:
        connection.execute(insert(table).values(id=last_id(connection, table) + 1, **row))
