"""Publish the stations as a generation."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, insert, select, update

from postos.directory.generations.head import move_head, read_head
from postos.directory.inputs import runs
from postos.directory.inputs.stations import Register, StationRecord
from postos.directory.stores import schema
from postos.directory.stores.store import append_rows, last_id, may, plain_rows
from postos.domain.brands import brand_key
from postos.domain.geo import unit_vector
from postos.domain.location import Decision, Listing, Located, RuleAccuracy
from postos.domain.municipality import MunicipalityTable
from postos.domain.states import states_after
from postos.domain.station import station_id
from postos.domain.text import fold

_CLOSE_PER_STATEMENT = 10_000
_LAST_SEEN_POSITION = schema.station_versions.c.keys().index("last_seen") - 4
_encode = msgspec.json.Encoder().encode


class Publication(NamedTuple):
    """A run's conclusions, ready to be compared with the newest generation."""

    register: Register
    listings: list[Listing]
    located: Located
    trade_names: Mapping[str, str]
    """By CNPJ, for stations whose registry gives none."""
    towns: MunicipalityTable
    inputs_digest: str


def may_publish(connection: Connection) -> bool:
    return may(connection, "INSERT", schema.station_versions)


def log_positions(connection: Connection) -> list[int]:
    """How far the append-only inputs of a publication have grown."""
    logs = (schema.pmqc_samples, schema.reviews, schema.transitions)
    return [last_id(connection, log) for log in logs]


def publish(connection: Connection, publication: Publication, cause: str, now: str) -> int | None:
    """The new generation's number, or None if no station differs from the newest one."""
    number = last_id(connection, schema.generations) + 1
    is_new = _replace_versions(connection, publication, number)
    if is_new:
        _add_generation(connection, publication, number, cause, now)
    newest = number if is_new else number - 1
    _keep_calibration(connection, newest, publication.located.accuracy)
    head = read_head(connection)
    shown = head.generation if head.pinned else newest
    move_head(connection, generation=shown, inputs_digest=publication.inputs_digest)
    return number if is_new else None


def _replace_versions(connection: Connection, publication: Publication, number: int) -> bool:
    """Give each station that differs a row from this generation on; False if none does."""
    table = schema.station_versions
    open_rows = select(table.c.cnpj, table.c.digest, table.c.id).where(
        table.c.to_generation.is_(None)
    )
    standing = {cnpj: (digest, id_) for cnpj, digest, id_ in plain_rows(connection, open_rows)}
    replaced: list[int] = []

    # Lazily, so that PostGIS stores some rows while the next are made.
    def new_rows() -> Iterator[tuple[Any, ...]]:
        for listing, record, values in _versions(publication):
            digest = hashlib.blake2b(_encode(values), digest_size=16).hexdigest()
            old_digest, old_id = standing.get(listing.cnpj, (None, None))
            if digest != old_digest:
                # Set only now: being seen again is no change.
                values[_LAST_SEEN_POSITION] = record.last_seen or None
                replaced.extend([old_id] if old_id else [])
                decision = publication.located.decisions[listing.cnpj]
                yield number, None, digest, *values, *_lookup_keys(values, listing, decision)

    rows_before = last_id(connection, table)
    append_rows(connection, table, new_rows())
    for start in range(0, len(replaced), _CLOSE_PER_STATEMENT):
        closing = table.c.id.in_(replaced[start : start + _CLOSE_PER_STATEMENT])
        connection.execute(update(table).where(closing).values(to_generation=number))
    return last_id(connection, table) > rows_before


def _json(value: object) -> str:
    return _encode(value).decode() if value else "[]"


def _versions(publication: Publication) -> Iterator[tuple[Listing, StationRecord, list[Any]]]:
    """Each station's columns, from station_id to review_reasons."""
    register = publication.register
    town_names: dict[tuple[str, str], str] = {}
    for listing in publication.listings:
        cnpj, address = listing.cnpj, listing.address
        record, decision = register.stations[cnpj], publication.located.decisions[cnpj]
        row = register.assertions[record.assertion_id]
        if (town := (row.municipality_ibge, row.municipality)) not in town_names:
            town_names[town] = _town_name(listing, publication.towns)
        review_reasons = decision.review_reasons + (
            ("conflicting_evidence",) if record.conflict else ()
        )
        values = [
            record.station_id,
            cnpj,
            row.legal_name,
            listing.trade_name or publication.trade_names.get(cnpj) or None,
            row.brand or None,
            row.address or None,
            address.street or None,
            address.number + address.suffix or None,
            row.complement or None,
            row.district or None,
            listing.postal_code or None,
            town_names[town],
            row.municipality_ibge,
            row.uf,
            row.authorization_ref or None,
            row.simp_ref or None,
            *states_after(register.history.get(cnpj, ()), address),
            _json(register.facts_at(record.products_id).products),
            record.first_seen or None,
            None,
            record.in_latest_snapshot,
            record.successor_cnpj and station_id(record.successor_cnpj),
            decision.latitude,
            decision.longitude,
            decision.quality,
            decision.tier,
            decision.rule,
            decision.reason,
            _json(decision.confirmed_by),
            decision.source,
            decision.license,
            _json(decision.candidates),
            _json(review_reasons),
        ]
        yield listing, record, values


def _town_name(listing: Listing, towns: MunicipalityTable) -> str:
    """IBGE's spelling, unless the batch was made with a table that knows the code otherwise."""
    if listing.municipality_ibge in towns.codes(listing.municipality, listing.uf):
        return towns.name(listing.municipality_ibge) or listing.municipality
    return listing.municipality


def _lookup_keys(values: list[Any], listing: Listing, decision: Decision) -> tuple[Any, ...]:
    brand = brand_key(listing.brand)
    names_and_place = " ".join(filter(None, values[1:6] + values[8:12]))
    point: tuple[float | None, ...] = (None, None, None)
    if decision.latitude is not None and decision.longitude is not None:
        point = unit_vector(decision.latitude, decision.longitude)
    return brand, f"{fold(names_and_place)} {brand}", *point


def _add_generation(
    connection: Connection, publication: Publication, number: int, cause: str, now: str
) -> None:
    register, decisions = publication.register, publication.located.decisions
    latest = runs.latest_snapshots(runs.all_runs(connection))
    coverage: dict[str, Counter[str]] = {}
    for listing in publication.listings:
        if not listing.succeeded:
            tiers = coverage.get(listing.uf) or coverage.setdefault(listing.uf, Counter())
            tiers[decisions[listing.cnpj].tier] += 1
    product_names = {
        product.name
        for record in register.stations.values()
        for product in register.facts_at(record.products_id).products or ()
    }
    documents = {
        "editions": {uf: run.edition for uf, run in latest.items()},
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


def _keep_calibration(connection: Connection, generation: int, rules: list[RuleAccuracy]) -> None:
    """Kept apart from the stations, so that a new error estimate makes no generation."""
    errors = {rule.rule: rule.error_p95_m for rule in rules if rule.error_p95_m is not None}
    row = (generation, _encode(errors).decode(), _json(rules))
    table = schema.calibrations
    last = connection.execute(select(table).order_by(table.c.id.desc()).limit(1)).first()
    if last is None or last[1:] != row:
        append_rows(connection, table, [row])
