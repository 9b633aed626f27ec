"""Judge new inputs: one that is broken or implausible is kept from readers until accepted."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import chain

import msgspec
from sqlalchemy import Connection

from postos.directory import head
from postos.directory.inputs import log, observations
from postos.directory.inputs.observations import LatestPrices, StoredPrice
from postos.directory.stations.reconcile import continued, deciding, stations_of
from postos.directory.stations.records import Differences, StationRecord, Stations, differences
from postos.domain import policy
from postos.domain.fuels import reais
from postos.domain.inputs import Input
from postos.domain.places.geo import haversine_m
from postos.domain.text import compact

# What tools write for a missing value, without punctuation. A spreadsheet's errors begin with #.
_FILLERS = {"", "0", "NA", "NAN", "ND", "NONE", "NULL"}
_DATE_FIELDS = ("authorized_on", "brand_since")

_DAYS_PER_MONTH = 365.25 / 12
_PARTIAL_HINT = "if it holds only some stations on purpose, give it again with --partial"
# The share of the absent that must have one brand or town for that to be named as the cause.
_TELLING_SHARE = 0.8

# Fewer prices could all be whole by chance.
_MIN_TELLING_PRICES = 20
# Well above a sharp national rise, and well below a slipped comma or a doubled column.
_MAX_RATIO, _COMPARED_WITHIN_DAYS = 1.5, 60


def damage(given: Input, before: Stations, after: Stations) -> Iterator[str]:
    """A reason to hold the input, for each kind of damage in each UF."""
    changed: dict[str, list[tuple[StationRecord, StationRecord]]] = defaultdict(list)
    for cnpj, old in before.records.items():
        new = after.records[cnpj]
        if _rows_of(old) != _rows_of(new):
            changed[new.uf].append((old, new))
    for uf, pairs in sorted(changed.items()):
        total = given.ufs.get(uf, 0)
        changes = [differences(after, old, new) for old, new in pairs]
        harms = [
            [*_harms(fields), *_lost_number(after, *pair)]
            for fields, pair in zip(changes, pairs, strict=True)
        ]
        if is_many(sum(map(bool, harms)), total, policy.MAX_HARMED_SHARE):
            counts = Counter(chain.from_iterable(harms)).most_common()
            listed = ", ".join(f"{count:,} would {harm}" for harm, count in counts)
            yield (
                f"of {total:,} stations in {uf}, {listed}, so a column may be blank, shifted or "
                "damaged by a spreadsheet"
            )
        else:
            yield from _vanished_products(after, changes, uf, total)


def is_many(count: int, total: int, share: float) -> bool:
    return count >= policy.MIN_STATIONS_TO_HOLD and count > share * total


def _rows_of(record: StationRecord) -> tuple[int | None, ...]:
    return record.assertion_id, record.points_id, record.products_id, record.trade_name_id


def _harms(fields: Differences) -> Iterator[str]:
    for name, (old, new) in fields.items():
        if not old:
            continue
        if new is None or _is_filler(new):
            yield "lose their point" if name == "anp_point" else f"lose their {name}"
        elif name == "anp_point" and haversine_m(*old, *new) > policy.MAX_MOVE_M:
            yield f"move over {policy.MAX_MOVE_M:.0f} m"
        elif name == "products" and 2 * len(new) <= len(old):
            yield "lose half their products or more"
        elif name in _DATE_FIELDS and new == f"{old[:4]}-{old[8:]}-{old[5:7]}":
            yield f"swap day and month in {name}"


def _is_filler(value: object) -> bool:
    return isinstance(value, str) and (value.startswith("#") or compact(value) in _FILLERS)


def _lost_number(stations: Stations, old: StationRecord, new: StationRecord) -> Iterator[str]:
    if stations.address(old).number:
        address = stations.address(new)
        if address.street_key and not address.number:
            yield "lose their house number"


def _vanished_products(
    after: Stations, changes: Sequence[Differences], uf: str, total: int
) -> Iterator[str]:
    dropped: Counter[str] = Counter()
    for fields in changes:
        old, new = ({p.name for p in side or ()} for side in fields.get("products", ((), ())))
        # A station that also gains a product may only have had one renamed.
        dropped.update(old - new if new < old else ())
    for name, count in sorted(dropped.items()):
        if is_many(count, total, policy.MAX_HARMED_SHARE) and not _is_listed(after, uf, name):
            yield (
                f"{count:,} stations in {uf} would lose {name}, and none would be left with it, so "
                "the file may be filtered by product; if that is on purpose, give it again with "
                "--partial"
            )


def _is_listed(stations: Stations, uf: str, product_name: str) -> bool:
    present = [r for r in stations.records.values() if r.uf == uf and r.in_latest_snapshot]
    stations.load_rows(present)
    return any(
        product.name == product_name
        for record in present
        for product in stations.rows.facts_at(record.products_id).products or ()
    )


def judge_snapshots(
    connection: Connection,
    group: Sequence[Input],
    accepted: Collection[int],
    published: Sequence[Input] | None,
) -> Stations | None:
    """Apply or hold each snapshot of one edition, by what it would do to the days before it.

    One whose id is `accepted` is never held. Returns the stations, unless nothing was applied or
    a later edition is yet to be laid over them. `published` is as for `stations_of`.
    """
    edition, known = group[0].edition, deciding(log.applied_inputs(connection))
    earlier = [given for given in known if not given.is_snapshot or given.edition < edition]
    base = stations_of(connection, earlier, published)
    standing = [given for given in known if given.is_snapshot and given.edition == edition]
    newest = max((given.edition for given in known if given.is_snapshot), default="")
    before, result = continued(base, standing) if standing else base, None
    for given in sorted(group, key=lambda given: given.rank):
        with_it = [*standing, msgspec.structs.replace(given, state="applied")]
        after = continued(base, with_it)
        if given.id not in accepted and (reason := _hold_reason(given, before, after)):
            log.set_state(connection, given, "held", reason)
            continue
        note = _history_note(given, known) or _conflict_note(before, after)
        log.set_state(connection, given, "applied", note)
        standing, before, result = with_it, after, after
    return result if edition >= newest else None


def open_holds(inputs: Sequence[Input]) -> list[Input]:
    """Held snapshots and price files that no sound file, nor another reading, has replaced since.

    A price file is replaced by a later one of as many rows, which is taken for the same one mended.
    """
    last_reading = {given.sha256: given for given in inputs if given.state != "retracted"}

    def is_replaced(held: Input) -> bool:
        later = [given for given in inputs if given.kind == held.kind and given.id > held.id]
        if last_reading[held.sha256] is not held:
            return True
        if not held.is_snapshot:
            return any(given.state == "applied" and given.rows == held.rows for given in later)
        latest = log.latest_snapshots(given for given in inputs if given.kind == held.kind)
        newer = {uf for uf, given in latest.items() if given in later}
        return bool(newer) and newer.issuperset(held.ufs)

    held = (given for given in inputs if given.state == "held" and not given.details.scan)
    return [given for given in held if not is_replaced(given)]


def too_many_quarantined(connection: Connection, given: Input) -> str:
    """A reason to hold a file of any kind, or nothing."""
    if given.quarantined <= policy.MAX_QUARANTINED_SHARE * given.rows:
        return ""
    first = log.quarantined_rows(connection, [given.id], limit=1)[0]
    return (
        f"{given.quarantined:,} of {given.rows:,} rows are quarantined, over "
        f"{policy.MAX_QUARANTINED_SHARE:.0%} (such as {first.row_locator}: {first.detail})"
    )


def _hold_reason(given: Input, before: Stations, after: Stations) -> str:
    connection = before.rows.connection
    if reason := too_many_quarantined(connection, given):
        return reason
    nearest = _nearest_snapshots(log.applied_inputs(connection), given.edition)
    return _drops(given, nearest) or "; ".join(
        (*_absences(given, before, after, nearest), *damage(given, before, after))
    )


def _nearest_snapshots(applied: Sequence[Input], edition: str) -> dict[str, Input]:
    """For each UF, the last whole snapshot up to that day, or else the first after it."""
    later = sorted((r for r in applied if r.edition > edition), key=lambda given: given.edition)
    following = {uf: given for given in reversed(later) if not given.partial for uf in given.ufs}
    return following | log.latest_snapshots(given for given in applied if given.edition <= edition)


def _drops(given: Input, nearest: dict[str, Input]) -> str:
    drops = [
        f"{uf} has {count:,} stations, down from {other:,}"
        for uf, count in given.ufs.items()
        if uf in nearest
        and (other := nearest[uf].ufs[uf]) - count > policy.MAX_UF_DROP_SHARE * other
    ]
    if not drops or given.partial:
        return ""
    return (
        f"{'; '.join(drops)}: over {policy.MAX_UF_DROP_SHARE:.0%} fewer, so the file may be cut "
        f"or filtered; {_PARTIAL_HINT}"
    )


def _absences(
    given: Input, before: Stations, after: Stations, nearest: dict[str, Input]
) -> Iterator[str]:
    present = [record for record in before.records.values() if record.in_latest_snapshot]
    totals, gone = Counter(record.uf for record in present), defaultdict(list)
    for record in present:
        if not after.records[record.cnpj].in_latest_snapshot:
            gone[record.uf].append(record)
    for uf, records in sorted(gone.items()):
        months = _months_between(nearest[uf].edition if uf in nearest else "", given.edition)
        usual = policy.MAX_ABSENT_SHARE + policy.MAX_ABSENT_SHARE_PER_MONTH * months
        if is_many(len(records), totals[uf], usual):
            yield (
                f"{len(records):,} of {totals[uf]:,} stations in {uf} would go absent, over "
                f"{usual:.1%}{_in_common(before, records)}, so the file may be filtered; "
                f"{_PARTIAL_HINT}"
            )


def _months_between(earlier: str, later: str) -> float:
    if not earlier or earlier > later:
        return 0
    return (date.fromisoformat(later) - date.fromisoformat(earlier)).days / _DAYS_PER_MONTH


def _in_common(stations: Stations, records: list[StationRecord]) -> str:
    stations.load_rows(records)
    rows = [stations.rows.assertions[record.assertion_id] for record in records]
    for name in ("brand", "municipality"):
        ((value, count),) = Counter(getattr(row, name) for row in rows).most_common(1)
        if value and count >= _TELLING_SHARE * len(rows):
            return f" ({count:,} of them with the {name} {value})"
    return ""


def _history_note(given: Input, known: Sequence[Input]) -> str:
    ufs = given.ufs.keys()
    editions = (r.edition for r in known if r.is_snapshot and ufs & r.ufs.keys())
    newest = max(editions, default="")
    return f"it fills in history before {newest}" if newest > given.edition else ""


def _conflict_note(before: Stations, after: Stations) -> str:
    conflicts = sum(
        record.conflict is not None
        and (cnpj not in before.records or before.records[cnpj].conflict != record.conflict)
        for cnpj, record in after.records.items()
    )
    if not conflicts:
        return ""
    return (
        f"{conflicts:,} rows conflict with standing evidence and wait in `postos review list` "
        "(if this file is the newer one, give it a later --edition)"
    )


def judge_prices(connection: Connection, files: Iterable[Input], accepted: Collection[int]) -> None:
    """Apply or hold each file, oldest first, by the latest prices before it."""
    latest, kind = observations.read_latest(connection), observations.PUMP_PRICES
    shown = head.covered_ids(connection, kind.table, head.read_head(connection).generation or 0)
    unshown = observations.standing(connection, kind, log.applied_inputs(connection)) - shown
    observations.update_latest(latest, observations.read_prices(connection, unshown))
    for given in sorted(files, key=lambda given: given.edition):
        (ids,) = log.stated_rows(connection, [given], kind.name)
        traits = _Traits()
        for price in observations.read_prices(connection, ids):
            traits.add(price, latest.get((price.cnpj, price.product)))
        reason = "" if given.id in accepted else _price_hold_reason(connection, given, traits)
        log.set_state(connection, given, "held" if reason else "applied", reason)
        if not reason:
            observations.update_latest(latest, traits.latest.values())


@dataclass
class _Traits:
    """What one pass over a file's prices finds."""

    has_centavos: bool = False
    compared: int = 0
    leaps: int = 0
    first_leap: str = ""
    latest: LatestPrices = field(default_factory=dict)

    def add(self, price: StoredPrice, latest: StoredPrice | None) -> None:
        observations.update_latest(self.latest, [price])
        self.has_centavos = self.has_centavos or price.millireais % 1000 != 0
        if latest is None or latest.id == price.id or _are_far_apart(price, latest):
            return
        self.compared += 1
        if not 1 / _MAX_RATIO <= price.millireais / latest.millireais <= _MAX_RATIO:
            self.leaps += 1
            self.first_leap = self.first_leap or (
                f"{price.product} at {price.cnpj}, {reais(price.millireais)} against "
                f"{reais(latest.millireais)}"
            )


def _are_far_apart(one: StoredPrice, other: StoredPrice) -> bool:
    gap = date.fromisoformat(one.collected_on) - date.fromisoformat(other.collected_on)
    return abs(gap.days) > _COMPARED_WITHIN_DAYS


def _price_hold_reason(connection: Connection, given: Input, traits: _Traits) -> str:
    if reason := too_many_quarantined(connection, given):
        return reason
    if given.accepted >= _MIN_TELLING_PRICES and not traits.has_centavos:
        return "every price is a whole number of reais; a spreadsheet has probably rounded them"
    if (
        traits.leaps >= policy.MIN_STATIONS_TO_HOLD
        and traits.leaps > policy.MAX_HARMED_SHARE * traits.compared
    ):
        return (
            f"{traits.leaps:,} of {traits.compared:,} prices are over {_MAX_RATIO} times higher or "
            f"lower than the station's latest (such as {traits.first_leap}); a decimal comma has "
            "probably moved, or a column was sorted alone"
        )
    return ""
