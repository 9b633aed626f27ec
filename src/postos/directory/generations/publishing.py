"""Publish stations as a generation. The cost follows the stations given, not the directory."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, func, insert, select, update

from postos.directory.generations.head import move_head, read_head
from postos.directory.generations.versions import Version, json_list
from postos.directory.inputs import runs
from postos.directory.stores import schema
from postos.directory.stores.store import among, append_rows, last_id, may, plain_rows
from postos.domain.location import Located, stated_errors

_versions = schema.station_versions.c
_IS_OPEN = _versions.to_generation.is_(None)


class Publication(NamedTuple):
    """A run's conclusions, ready to be compared with the newest generation."""

    versions: Iterable[Version]
    concerned: Collection[str] | None
    """The CNPJs that it speaks for, or None for all. One that has no version is removed."""
    located: Located
    runs: Sequence[runs.Run]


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


def publish(
    connection: Connection, publication: Publication, cause: str, now: str, is_past: bool = False
) -> int | None:
    """The new generation's number, or None if no station differs from the newest one.

    A past day always gets a generation, and no editions: each row has its own `last_seen`.
    """
    number = last_id(connection, schema.generations) + 1
    totals = _Totals(connection, number - 1)
    editions = {uf: run.edition for uf, run in runs.latest_snapshots(publication.runs).items()}
    is_new = _replace_versions(connection, publication, number, totals) or is_past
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
    newest = number if is_new else number - 1
    _keep_calibration(connection, newest, publication.located)
    head = read_head(connection)
    move_head(connection, generation=head.generation if head.rolled_back else newest)
    return number if is_new else None


def _replace_versions(
    connection: Connection, publication: Publication, number: int, totals: _Totals
) -> bool:
    """Give each station that differs a row from this generation on; False if none does."""
    query = select(_versions.cnpj, _versions.digest, _versions.last_seen, _versions.id)
    query, concerned = query.where(_IS_OPEN), publication.concerned
    queries = [query] if concerned is None else map(query.where, among(_versions.cnpj, concerned))
    replaced = {row[0]: row for some in queries for row in plain_rows(connection, some)}
    first_new_id = last_id(connection, schema.station_versions) + 1

    # Lazily, so that PostGIS stores some rows while the next are made.
    def new_rows() -> Iterator[tuple[Any, ...]]:
        for version in publication.versions:
            content, digest = version.content, version.digest()
            _, old_digest, seen, _ = replaced.get(content.cnpj, (None,) * 4)
            # Readers look up a later sighting of a listed station, and no other change of date.
            is_dated_right = (seen or "") == version.last_seen or (
                content.in_latest_snapshot and (seen or "") < version.last_seen
            )
            if digest == old_digest and is_dated_right:
                del replaced[content.cnpj]
            else:
                totals.count(content, +1)
                yield version.row(number, digest)

    append_rows(connection, schema.station_versions, new_rows())
    counted = _versions.uf, _versions.tier, _versions.succeeded_by, _versions.products
    closing = update(schema.station_versions).values(to_generation=number).returning(*counted)
    for some in among(_versions.id, [id_ for *_, id_ in replaced.values()]):
        for row in connection.execute(closing.where(some)):
            totals.count(row, -1)
    return bool(replaced) or last_id(connection, schema.station_versions) >= first_new_id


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
