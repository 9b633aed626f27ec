"""The registry snapshots of one day, and what they make of a station: only what they state."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict
from sqlalchemy import Connection, select

from postos.directory.inputs import log
from postos.directory.inputs.log import IdRanges
from postos.directory.inputs.snapshots import StoredRows
from postos.directory.stations.records import StationRecord, decode_transitions
from postos.directory.stores import schema
from postos.domain.addresses.address import postal_code
from postos.domain.identity.cnpj import without_cpf
from postos.domain.inputs import Input
from postos.domain.registry import Assertion, Facts
from postos.domain.states import Transition
from postos.domain.station import Product, station_id
from postos.domain.text import compact

_COMPARED = (
    "legal_name brand address complement district municipality_ibge authorization_ref simp_ref"
).split()
_POINT_DECIMALS = 5  # about a metre: ANP's export rounds its points to a thousandth of a second


class Members(NamedTuple):
    """The stored rows that one snapshot holds."""

    assertions: IdRanges = IdRanges()
    superseded: IdRanges = IdRanges()
    """Rows that a newer row of the same file replaces."""
    facts: IdRanges = IdRanges()


class Edition:
    def __init__(self, connection: Connection, inputs: Iterable[Input]) -> None:
        ranked = sorted(inputs, key=lambda given: given.rank)
        self.day = ranked[0].edition if ranked else ""
        stated = (log.stated_rows(connection, ranked, name) for name in Members._fields)
        self.snapshots = list(zip(ranked, map(Members, *stated), strict=True))
        """The one that stands comes first."""
        self.whole_ufs = {uf for given in ranked if not given.partial for uf in given.ufs}
        rejected = schema.quarantine.c
        in_inputs = rejected.input.in_([given.id for given in ranked])
        self.quarantined: set[str] = set(
            connection.scalars(select(rejected.cnpj).where(in_inputs, rejected.cnpj.is_not(None)))
        )

    def differing_cnpjs(self, previous: "Edition", rows: StoredRows) -> set[str]:
        """The stations of which the two editions do not say the same, in files of the same kind."""
        ours, theirs = self._by_kind(), previous._by_kind()
        cnpjs = self.quarantined | previous.quarantined
        ended = theirs.keys() - ours.keys()
        if ours and ended and list(theirs)[: len(ours)] == list(ours):
            # A day with the registry alone: the API's absence leaves what the registry states.
            still = Members(*map(IdRanges.union, zip(*ours.values(), strict=True)))
            for kind in ended:
                gone = theirs[kind]
                theirs[kind] = Members(gone.assertions - still.assertions, facts=still.facts)
        for kind in ours.keys() | theirs.keys():
            one, other = ours.get(kind, Members()), theirs.get(kind, Members())
            for cache, ids in (
                (rows.assertions, one.assertions ^ other.assertions),
                (rows.assertions, one.superseded ^ other.superseded),
                (rows.facts, one.facts ^ other.facts),
            ):
                cnpjs.update(cache.owners.cnpj_by_id[id_] for id_ in ids)
        return cnpjs

    def _by_kind(self) -> dict[object, Members]:
        seen: Counter[object] = Counter()
        found: dict[object, Members] = {}
        for given, members in self.snapshots:
            kind = given.partial, given.kind, given.details.unstated
            seen[kind] += 1
            found[kind, seen[kind]] = members
        return found


def editions_of(connection: Connection, inputs: Iterable[Input]) -> Iterator[Edition]:
    """Oldest first."""
    snapshots = sorted(
        (given for given in inputs if given.is_snapshot), key=lambda given: given.edition
    )
    for _, of_one_day in groupby(snapshots, key=lambda given: given.edition):
        yield Edition(connection, of_one_day)


class Statement(NamedTuple):
    """A stored row, and the file that holds it."""

    given: Input
    row_id: int


class Merger:
    """Merges one edition into station records. Of two files that disagree, the first stands."""

    def __init__(self, rows: StoredRows, edition: Edition) -> None:
        self._rows, self._edition = rows, edition
        self._conflict: str | None = None

    def merged(self, cnpj: str, old: StationRecord | None) -> StationRecord | None:
        """None if the edition does not list the station."""
        snapshots = self._edition.snapshots
        ids = self._rows.assertions.owners.ids_by_cnpj[cnpj]
        listed = [
            Statement(given, n) for given, held in snapshots for n in ids if n in held.assertions
        ]
        if not listed:
            return None
        self._conflict = None
        assertion_id = self._assertion(listed, old)
        row = self._rows.assertions[assertion_id]
        if len(ids) > 1:
            self._compare_listings(row, listed, ids)
        ids = self._rows.facts.owners.ids_by_cnpj.get(cnpj, [])
        facts = [Statement(given, n) for given, held in snapshots for n in ids if n in held.facts]
        points_id, products_id, trade_name_id, statuses = (
            (old.points_id, old.products_id, old.trade_name_id, old.statuses)
            if old
            else (None, None, None, "[]")
        )
        if facts:
            points_id = self._standing("points", facts) or points_id
            products_id = self._products(facts, products_id)
            trade_name_id = self._standing("trade_name", facts) or trade_name_id
            statuses = self._statuses(facts, row, statuses)
        return StationRecord(
            station_id=old.station_id if old else station_id(cnpj),
            cnpj=cnpj,
            assertion_id=assertion_id,
            first_seen=old.first_seen if old else self._edition.day,
            last_seen=self._edition.day,
            in_latest_snapshot=True,
            successor_cnpj=None,
            conflict=self._conflict,
            points_id=points_id,
            products_id=products_id,
            trade_name_id=trade_name_id,
            municipality_ibge=row.municipality_ibge,
            uf=row.uf,
            statuses=statuses,
            registry_history=old.registry_history if old else "[]",
        )

    def _assertion(self, listed: list[Statement], old: StationRecord | None) -> int:
        """The first file's row, with the fields that it has no column for taken from others."""
        first, assertions = listed[0], self._rows.assertions
        if not first.given.details.unstated:
            return first.row_id
        own = asdict(assertions[first.row_id])
        values = own.copy()
        for name in first.given.details.unstated:
            stating = [other.row_id for other in listed if name not in other.given.details.unstated]
            if sources := stating or ([old.assertion_id] if old else []):
                values[name] = getattr(assertions[sources[0]], name)
        if old and asdict(assertions[old.assertion_id]) | {"checksum": own["checksum"]} == values:
            return old.assertion_id
        return first.row_id if values == own else self._rows.add_assertion(values)

    def _compare_listings(self, kept: Assertion, listed: list[Statement], ids: list[int]) -> None:
        assertions = self._rows.assertions
        # An older act is history; between two rows of one date only a checksum chose.
        tied = [
            Statement(given, id_)
            for given, held in self._edition.snapshots
            for id_ in ids
            if id_ in held.superseded and assertions[id_].authorized_on == kept.authorized_on
        ]
        for given, id_ in listed[1:] + tied:
            if differences := _differences(kept, assertions[id_], given.details.unstated):
                self._flag(given, f"gives {', '.join(differences)}")

    def _standing(self, kind: str, facts: Sequence[Statement]) -> int | None:
        """The first row with a value of this kind, or else the first that says there is none."""
        stating = [s for s in facts if getattr(self._rows.facts[s.row_id], kind) is not None]
        if len(stating) < 2:
            return stating[0].row_id if stating else None
        filled = [s for s in stating if getattr(self._rows.facts[s.row_id], kind)] or stating[:1]
        for given, id_ in filled[1:]:
            if _disagree(kind, self._rows.facts[filled[0].row_id], self._rows.facts[id_]):
                self._flag(given, f"gives other {kind}")
        return filled[0].row_id

    def _products(self, facts: list[Statement], old_id: int | None) -> int | None:
        """A whole file replaces the list. A partial one adds and updates, and removes nothing."""
        whole_id = self._standing("products", [s for s in facts if not s.given.partial])
        lists = [s.row_id for s in facts if s.given.partial and self._rows.facts[s.row_id].products]
        if old_id is None and not lists:
            return whole_id
        old = self._rows.facts_at(old_id).products or ()
        products = () if whole_id else old
        for id_ in (*reversed(lists), whole_id):
            products = _updated(products, self._rows.facts_at(id_).products or (), old)
        for id_ in (whole_id, *lists, old_id):
            if id_ and self._rows.facts[id_].products == products:
                return id_
        return self._rows.facts.add(Facts(products=products))

    def _statuses(self, facts: list[Statement], row: Assertion, statuses: str) -> str:
        id_ = self._standing("status", facts)
        status, act = self._rows.facts_at(id_).status, row.authorization_ref
        # Being listed as active is no grant without the act that made it.
        if not status or (status == "authorized" and not act):
            return statuses
        given = next(statement.given for statement in facts if statement.row_id == id_)
        reference = f"SITUACAO in {given.file}" + (f", act {act}" if act else "")
        earlier = decode_transitions(statuses)
        if [step.state for step in earlier[-2:]] == [status, status]:
            earlier.pop()
        step = Transition(row.cnpj, "authorization", status, given.edition, "registry", reference)
        return msgspec.json.encode([*earlier, step]).decode()

    def _flag(self, given: Input, difference: str) -> None:
        self._conflict = f"{given.file} ({given.edition or 'undated'}) {without_cpf(difference)}"


def _differences(kept: Assertion, other: Assertion, unstated: tuple[str, ...]) -> list[str]:
    names = [
        name
        for name in _COMPARED
        if (ours := getattr(kept, name)) != (theirs := getattr(other, name))
        and compact(ours) != compact(theirs)
    ]
    if postal_code(kept.postal_code) != postal_code(other.postal_code):
        names.append("postal_code")
    return [f"{name} {getattr(other, name)!r}" for name in names if name not in unstated]


def _disagree(kind: str, ours: Facts, theirs: Facts) -> bool:
    if kind != "points":
        return bool(getattr(ours, kind) != getattr(theirs, kind))
    return any(
        abs((a or 0) - (b or 0)) > 10**-_POINT_DECIMALS
        for one in ours.points or ()
        for other in theirs.points or ()
        for a, b in ((one.latitude, other.latitude), (one.longitude, other.longitude))
    )


def _updated(
    products: tuple[Product, ...], stated: tuple[Product, ...], old: tuple[Product, ...]
) -> tuple[Product, ...]:
    """A product that is named without counts keeps those that it had."""
    names = {product.name for product in stated}
    bare = {p.name for p in stated if p == Product(p.name)} & {product.name for product in old}
    merged = [product for product in products if product.name not in names]
    merged += [product for product in stated if product.name not in bare]
    merged += [product for product in old if product.name in bare]
    return tuple(sorted(merged, key=lambda product: product.name))
