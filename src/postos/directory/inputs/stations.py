"""The reconciled stations, read into memory, changed there and written back."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from operator import itemgetter

import msgspec
from msgspec.structs import astuple
from sqlalchemy import Connection, func, select

from postos.directory.inputs.staging import StagedAssertion, fetch_by_id
from postos.directory.stores import schema
from postos.directory.stores.store import append_rows, backend, plain_rows
from postos.domain.address import Address, parse_address, postal_code
from postos.domain.errors import RefusedError
from postos.domain.evidence import AnpPoint, PmqcPoint
from postos.domain.location import Listing
from postos.domain.registry import Facts
from postos.domain.states import Transition, check_transition

_decode_facts = msgspec.json.Decoder(Facts).decode
_NO_FACTS = Facts()
# One build asks for each address several times.
_parsed = lru_cache(maxsize=131_072)(parse_address)


class StationRecord(msgspec.Struct, gc=False):
    """A row of `stations`. Each kind of fact stays until a source that states it is newer."""

    station_id: str
    cnpj: str
    assertion_id: int
    first_seen: str
    last_seen: str
    in_latest_snapshot: bool = True
    successor_cnpj: str | None = None
    conflict: str | None = None
    """How two sources disagree at the edition last seen."""
    points_id: int | None = None
    products_id: int | None = None
    trade_name_id: int | None = None
    points_edition: str = ""
    products_edition: str = ""
    trade_name_edition: str = ""


_substance = itemgetter(
    *(
        position
        for position, name in enumerate(StationRecord.__struct_fields__)
        if name != "last_seen" and not name.endswith("_edition")
    )
)


class Stations:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._stored = {row[1]: row[:] for row in connection.execute(select(schema.stations)).all()}
        self.records = {cnpj: StationRecord(*row) for cnpj, row in self._stored.items()}
        self.assertions: dict[int, StagedAssertion] = {}
        self.facts: dict[int, tuple[str, Facts]] = {}
        self.history: dict[str, list[Transition]] = defaultdict(list)
        self._new_steps: list[Transition] = []
        for step in read_transitions(connection):
            self.history[step.cnpj].append(step)
        records = self.records.values()
        self.fetch(
            (record.assertion_id for record in records),
            (id_ for r in records for id_ in (r.points_id, r.products_id, r.trade_name_id) if id_),
        )

    def fetch(self, assertion_ids: Iterable[int], facts_ids: Iterable[int]) -> None:
        """Bring these staged rows into `assertions` and `facts`."""
        missing = set(assertion_ids) - self.assertions.keys()
        self.assertions |= fetch_by_id(
            self._connection, schema.assertions, missing, StagedAssertion
        )
        missing = set(facts_ids) - self.facts.keys()
        self.facts |= fetch_by_id(
            self._connection,
            schema.facts,
            missing,
            lambda cnpj, _, text: (cnpj, _decode_facts(text)),
        )

    def facts_at(self, facts_id: int | None) -> Facts:
        return _NO_FACTS if facts_id is None else self.facts[facts_id][1]

    def address(self, record: StationRecord) -> Address:
        row = self.assertions[record.assertion_id]
        return _parsed(row.address, row.complement)

    def listing(self, record: StationRecord) -> Listing:
        return listing_of(
            self.assertions[record.assertion_id],
            trade_name=self.facts_at(record.trade_name_id).trade_name or "",
            anp_point=_only_point(self.facts_at(record.points_id).points),
            in_latest_snapshot=record.in_latest_snapshot,
            succeeded=record.successor_cnpj is not None,
        )

    def listings(self) -> list[Listing]:
        return [self.listing(self.records[cnpj]) for cnpj in sorted(self.records)]

    def add_transition(self, step: Transition) -> bool:
        """Add a step to a station's history, or raise RefusedError. False if it was there."""
        if step.cnpj not in self.records:
            raise RefusedError("no station has this CNPJ")
        history = self.history[step.cnpj]
        if step in history:
            return False
        check_transition(step, history, self.address(self.records[step.cnpj]))
        history.append(step)
        self._new_steps.append(step)
        return True

    def differs_from_store(self) -> bool:
        """Whether anything has changed but the editions at which things were last seen."""
        return bool(self._new_steps) or any(
            cnpj not in self._stored
            or _substance(astuple(record)) != _substance(self._stored[cnpj])
            for cnpj, record in self.records.items()
        )

    def save(self) -> None:
        rows = map(astuple, self.records.values())
        changed = {row[1]: row for row in rows if row != self._stored.get(row[1])}
        if changed:
            store = backend(self._connection.dialect.name)
            store.upsert_rows(self._connection, schema.stations, changed.values())
        steps = map(astuple, self._new_steps)
        append_rows(self._connection, schema.transitions, steps)
        self._stored |= changed
        self._new_steps = []


def listing_of(
    row: StagedAssertion,
    *,
    trade_name: str = "",
    anp_point: AnpPoint | None = None,
    in_latest_snapshot: bool = True,
    succeeded: bool = False,
) -> Listing:
    return Listing(
        cnpj=row.cnpj,
        legal_name=row.legal_name,
        address=_parsed(row.address, row.complement),
        municipality=row.municipality,
        municipality_ibge=row.municipality_ibge,
        uf=row.uf,
        trade_name=trade_name,
        brand=row.brand,
        complement=row.complement,
        district=row.district,
        postal_code=postal_code(row.postal_code),
        published_at=row.published_at,
        effective_at=row.effective_at,
        anp_point=anp_point,
        in_latest_snapshot=in_latest_snapshot,
        succeeded=succeeded,
    )


def current_assertions(connection: Connection) -> list[StagedAssertion]:
    """What the registry last said of each station."""
    query = select(schema.assertions).where(
        schema.assertions.c.id == schema.stations.c.assertion_id
    )
    return [StagedAssertion(*row[1:]) for row in plain_rows(connection, query)]


def read_transitions(connection: Connection, cnpj: str | None = None) -> list[Transition]:
    query = select(schema.transitions).order_by(schema.transitions.c.id)
    if cnpj:
        query = query.where(schema.transitions.c.cnpj == cnpj)
    return [Transition(*row[1:]) for row in connection.execute(query)]


def pmqc_points(connection: Connection) -> list[PmqcPoint]:
    """Each station's distinct sampled points, each with its latest sample."""
    samples = schema.pmqc_samples.c
    place = (samples.cnpj, samples.latitude, samples.longitude)
    recency = func.row_number().over(
        partition_by=place, order_by=(samples.observed_at.desc(), samples.checksum)
    )
    ranked = (
        select(*(samples[name] for name in PmqcPoint.__struct_fields__), recency.label("recency"))
        .where(samples.latitude.is_not(None))
        .subquery()
    )
    rows = connection.execute(select(ranked).where(ranked.c.recency == 1))
    return [PmqcPoint(*row[:-1]) for row in sorted(row[:] for row in rows)]


def _only_point(points: tuple[AnpPoint, ...] | None) -> AnpPoint | None:
    """Of several points for one station none is picked: it counts as an unreadable one."""
    if not points:
        return None
    if len({(point.latitude, point.longitude) for point in points}) == 1:
        return points[0]
    return msgspec.structs.replace(points[0], latitude=None, longitude=None)
