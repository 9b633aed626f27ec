"""One generation as readers see it, and its stations by key."""

import threading
import uuid
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    Table,
    bindparam,
    exists,
    select,
    true,
)

from postos.directory.head import Head, covered_by, read_head, require_generation
from postos.directory.inputs import log
from postos.directory.queries.conditions import conditions, in_generation
from postos.directory.stores import schema
from postos.directory.stores.store import Store, in_parts, plain_rows
from postos.domain.errors import InputError, NotFoundError, NothingPublishedError
from postos.domain.filters import StationFilter
from postos.domain.fuels import PriceWindow, first_current_day
from postos.domain.identity.cnpj import parse_cnpj
from postos.domain.places.location import Candidate, MethodAccuracy, RuleAccuracy, stated_error_m
from postos.domain.station import FIELDS, Station

if TYPE_CHECKING:
    from postos.directory.queries.search import SearchIndex

_Statement = Select[*tuple[Any, ...]]
_Kept = TypeVar("_Kept")
EVERY_STATION = StationFilter(all=True)

_versions = schema.station_versions.c
_COLUMNS = [_versions[name] for name in schema.STORED_FIELDS]
_LIST_DECODERS = {
    name: msgspec.json.Decoder(field.type).decode
    for name, field in FIELDS.items()
    if field.kind == "list"
}
_NO_LIMIT = 2**30 - 1
_MAX_KEPT = 256
_decode_reasons = msgspec.json.Decoder(tuple[str, ...]).decode
_decode_candidates = msgspec.json.Decoder(tuple[Candidate, ...]).decode

_stations = schema.stations.c
# As a subquery it is read only for the rows of a page, and not for all that are sorted.
_LAST_SEEN_TODAY = (
    select(_stations.last_seen).where(_stations.cnpj == _versions.cnpj).label("last_seen_today")
)


class Generation(NamedTuple):
    number: int
    published_at: str
    cause: str
    editions: dict[str, str]
    """By UF, the edition of its latest whole snapshot when this was published."""
    coverage: dict[str, dict[str, int]]
    """Stations by UF and tier, without those that have a successor."""
    product_names: list[str]
    errors_p95_m: dict[str, float]


class PastDay(NamedTuple):
    """What a scratch directory of a past day cannot tell of itself."""

    day: str
    datasets: set[str]


class Explained(NamedTuple):
    station: Station
    candidates: tuple[Candidate, ...]
    review_reasons: tuple[str, ...]


def read_generation(connection: Connection, number: int) -> Generation:
    table = schema.generations
    row = connection.execute(select(table).where(table.c.number == number)).one()
    return Generation(
        number=number,
        published_at=row.published_at,
        cause=row.cause,
        editions=msgspec.json.decode(row.editions),
        coverage=msgspec.json.decode(row.coverage),
        product_names=msgspec.json.decode(row.product_names),
        errors_p95_m=msgspec.json.decode(_calibration(connection, number, "errors")),
    )


def view_within(connection: Connection) -> "View":
    """What readers will see once the caller's own transaction commits."""
    head = read_head(connection)
    if head.generation is None:
        raise NothingPublishedError
    generation = read_generation(connection, head.generation)
    return View(connection, head, generation, Cache(), is_live=not head.rolled_back)


class Cache:
    """What is made once for as long as the head stands: statements, and costly answers."""

    def __init__(self) -> None:
        self._entry = lru_cache(_MAX_KEPT)(lambda _: _Entry())

    def get(self, key: Hashable, make: Callable[[], _Kept], question: object) -> _Kept:
        entry = self._entry(key)
        # Many requests that miss together wait for one to make it.
        with entry.making:
            if entry.held is None or entry.held[0] != question:
                entry.held = question, make()
            return cast(_Kept, entry.held[1])


class _Entry:
    def __init__(self) -> None:
        self.making = threading.Lock()
        self.held: tuple[object, object] | None = None


class Reader:
    """Hands out views. It may be shared between threads, and sees each new generation."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._latest: tuple[Head, Generation, Cache] | None = None

    @contextmanager
    def view(
        self,
        generation: int | None = None,
        *,
        as_published: bool = False,
        needs_stations: bool = True,
    ) -> Iterator["View"]:
        """By default the generation that readers see, with `last_seen` as known today."""
        with self.store.read() as connection:
            head = read_head(connection)
            if head.generation is None:
                raise NothingPublishedError
            latest = self._latest
            if latest is None or latest[0] != head:
                latest = self._latest = head, read_generation(connection, head.generation), Cache()
            view = View(connection, *latest, is_live=not (as_published or head.rolled_back))
            if generation is not None:
                require_generation(connection, generation)
                view = view.at(generation)
            if needs_stations and not view.has_stations():
                raise NothingPublishedError("there is no station yet, only past prices")
            yield view


@dataclass(eq=False)
class View:
    """One generation within one database snapshot."""

    connection: Connection
    head: Head
    generation: Generation
    cache: Cache
    is_live: bool
    """Whether `last_seen` is as known today, and not as it was published."""
    past: PastDay | None = None

    def has_stations(self) -> bool:
        """Or once had. Price files alone make generations too."""
        ever = _versions.from_generation <= self.generation.number
        return bool(
            self.generation.coverage or self.connection.scalar(select(exists().where(ever)))
        )

    def get(self, key: str) -> Explained:
        """By CNPJ or station id."""
        found = self.explained(EVERY_STATION, _versions.cnpj == self.cnpj_of(key))
        if not found:
            raise NotFoundError(f"no station {key[:40]!r} in generation {self.generation.number}")
        return found[0]

    def by_cnpj(self, cnpjs: Collection[str]) -> dict[str, Station]:
        """Those that this generation has, of these bare CNPJs."""
        is_asked = _versions.cnpj.in_(bindparam("cnpjs"))
        statement = self.kept(
            "by CNPJ", lambda: self.stations_where(*self.where(EVERY_STATION), is_asked)
        )
        return {
            row.cnpj: Station(**self.fields_of(row))
            for some in in_parts(cnpjs)
            for row in self.connection.execute(statement, {"cnpjs": some}).all()
        }

    def kept(self, key: Hashable, make: Callable[[], _Kept], question: object = None) -> _Kept:
        """Made once for this generation. Building a statement costs more than running it.

        An answer that may hold megabytes has one of a few keys, and the rest of what was asked
        as its `question`: a key keeps only its latest answer.
        """
        number = self.generation.number
        return self.cache.get((number == self.head.generation, key), make, (number, question))

    def at(self, generation: int) -> "View":
        """Another generation, as it was published."""
        shown = read_generation(self.connection, generation)
        return View(self.connection, self.head, shown, self.cache, is_live=False)

    def search_index(self) -> "SearchIndex":
        from postos.directory.queries.search import SEARCHED, SearchIndex  # slow to import

        query = select(*_versions[SEARCHED]).where(in_generation(self.generation.number))
        return self.kept("search", lambda: SearchIndex(plain_rows(self.connection, query)))

    def price_window(self, since: str | None = None) -> PriceWindow | None:
        """That of the current prices, or from `since`. None if no station has any price."""
        newest = self.kept("newest price", self._newest_price_day)
        if newest is None:
            return None
        until, today = self.past.day if self.past else newest, datetime.now(UTC).date().isoformat()
        is_old = not self.past and newest < first_current_day(today)
        return PriceWindow(since=since or first_current_day(until), until=until, is_old=is_old)

    def price_rows(self) -> tuple[Table, ColumnElement[bool]]:
        """Where its prices are: the latest lie ready only for the generation that readers see."""
        if self.generation.number == self.head.generation:
            return schema.latest_prices, true()
        every = schema.price_observations
        return every, covered_by(every, self.generation.number)

    def _newest_price_day(self) -> str | None:
        # The survey also visits sellers of bottled gas, and states that the directory may lack.
        table, counts = self.price_rows()
        is_of_a_station = exists().where(_versions.cnpj == table.c.cnpj)
        query = select(table.c.collected_on).where(counts, is_of_a_station)
        day: str | None = self.connection.scalar(
            query.order_by(table.c.collected_on.desc()).limit(1)
        )
        return day

    def datasets(self) -> set[str]:
        """The evidence that it may be made of; an earlier generation also of what was retracted."""
        if self.past:
            return self.past.datasets
        states = ["applied"] + ["retracted"] * (self.generation.number != self.head.generation)

        def find() -> set[str]:
            scanned = (given for given in log.all_inputs(self.connection) if given.details.scan)
            return {given.scan.dataset for given in scanned if given.state in states}

        return self.kept("datasets", find)

    def explained(self, wanted: StationFilter, *extra: ColumnElement[bool]) -> list[Explained]:
        """Stations with their candidate points, in CNPJ order."""
        statement = self.stations_where(*self.where(wanted), *extra).order_by(_versions.cnpj)
        statement = statement.add_columns(_versions.candidates, _versions.review_reasons)
        return [
            Explained(
                Station(**self.fields_of(row)),
                _decode_candidates(row.candidates),
                _decode_reasons(row.review_reasons),
            )
            for row in self.connection.execute(statement).all()
        ]

    def accuracy(self) -> list[RuleAccuracy]:
        report = _calibration(self.connection, self.generation.number, "accuracy")
        return msgspec.json.decode(report, type=list[RuleAccuracy])

    def approximate_accuracy(self) -> list[MethodAccuracy]:
        report = _calibration(self.connection, self.generation.number, "approximate")
        return msgspec.json.decode(report, type=list[MethodAccuracy])

    def where(self, wanted: StationFilter) -> list[ColumnElement[bool]]:
        """The conditions on `station_versions` that select these stations."""
        return [in_generation(self.generation.number), *conditions(self, wanted)]

    def stations_where(self, *conditions: ColumnElement[bool]) -> _Statement:
        """A statement whose rows `fields_of` reads."""
        return select(*_COLUMNS, _LAST_SEEN_TODAY).where(*conditions)

    def cnpj_of(self, key: str) -> str:
        if station_id := _as_station_id(key):
            is_it = _stations.station_id == station_id
            if cnpj := self.connection.scalar(select(_stations.cnpj).where(is_it)):
                return str(cnpj)
            raise NotFoundError(f"no station has the id {key[:40]!r}")
        return parse_cnpj(key)

    def fields_of(self, row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
        fields = dict(zip(schema.STORED_FIELDS, row, strict=False))
        if self.is_live:
            fields["last_seen"] = row.last_seen_today or None
        elif fields["in_latest_snapshot"]:
            edition = self.generation.editions.get(fields["uf"], "")
            fields["last_seen"] = max(fields["last_seen"] or "", edition) or None
        for name, decode in _LIST_DECODERS.items():
            fields[name] = decode(fields[name])
        fields["error_p95_m"] = stated_error_m(
            self.generation.errors_p95_m,
            fields["rule"],
            is_confirmed=bool(fields["confirmed_by"]),
            is_in_doubt=fields["location_doubt"] is not None,
        )
        return fields


def checked_limit(limit: int | None) -> int:
    if limit is not None and limit < 1:
        raise InputError("the limit must be 1 or more")
    return min(limit or _NO_LIMIT, _NO_LIMIT)


def _calibration(connection: Connection, generation: int, column: str) -> str:
    table = schema.calibrations.c
    query = select(table[column]).where(table.generation == generation).order_by(table.id.desc())
    return str(connection.scalar(query.limit(1)))


class Found(NamedTuple):
    stations: list[Station]
    """In the order asked, each once."""
    missing: list[str]
    invalid: dict[str, str]


def look_up(view: View, keys: Iterable[str]) -> Found:
    """By CNPJ or station id, a few thousand at most."""
    ids = {key: _as_station_id(key) for key in keys}
    is_asked = _stations.station_id.in_([id_ for id_ in ids.values() if id_])
    known = select(_stations.station_id, _stations.cnpj).where(is_asked)
    by_id = {row.station_id: row.cnpj for row in view.connection.execute(known)}
    cnpjs, invalid = {}, {}
    for key, station_id in ids.items():
        try:
            cnpjs[key] = by_id.get(station_id, "") if station_id else parse_cnpj(key)
        except InputError as error:
            invalid[key] = str(error)
    stations = view.by_cnpj(cnpjs.values())
    found = [stations[cnpj] for cnpj in dict.fromkeys(cnpjs.values()) if cnpj in stations]
    return Found(found, [key for key, cnpj in cnpjs.items() if cnpj not in stations], invalid)


def _as_station_id(key: str) -> str | None:
    try:
        return str(uuid.UUID(key.strip()))
    except ValueError:
        return None
