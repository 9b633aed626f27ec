"""Judge new inputs: one that is broken or implausible is kept from readers until accepted."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import chain

import msgspec
from sqlalchemy import Connection

from postos.directory.inputs import prices, runs
from postos.directory.inputs.prices import StoredPrice
from postos.directory.inputs.runs import Run
from postos.directory.stations.reconcile import continued, deciding_runs, stations_of
from postos.directory.stations.records import Differences, StationRecord, Stations, differences
from postos.domain import policy
from postos.domain.fuels import reais
from postos.domain.places.geo import haversine_m
from postos.domain.text import compact

# What tools write for a missing value, without punctuation. A spreadsheet's errors begin with #.
_FILLERS = {"", "0", "NA", "NAN", "ND", "NONE", "NULL"}
_DATE_FIELDS = ("authorized_on", "brand_since")

_DAYS_PER_MONTH = 365.25 / 12
_PARTIAL_HINT = "if it holds only some stations on purpose, give it again with --partial"
# The share of the absent that must have one brand or town for that to be named as the cause.
_TELLING_SHARE = 0.8

# Fewer prices could all be whole, or all be of one day of the month, by chance.
_MIN_TELLING_PRICES = 20
# Well above a sharp national rise, and well below a slipped comma or a doubled column.
_MAX_RATIO, _COMPARED_WITHIN_DAYS = 1.5, 60


def damage(run: Run, before: Stations, after: Stations) -> Iterator[str]:
    """A reason to hold the run, for each kind of damage in each UF."""
    changed: dict[str, list[tuple[StationRecord, StationRecord]]] = defaultdict(list)
    for cnpj, old in before.records.items():
        new = after.records[cnpj]
        if _rows_of(old) != _rows_of(new):
            changed[new.uf].append((old, new))
    for uf, pairs in sorted(changed.items()):
        total = run.stations_by_uf.get(uf, 0)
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


def judge(
    connection: Connection, group: Sequence[Run], accepted: Collection[str]
) -> Stations | None:
    """Apply or hold each snapshot of one edition, by what it would do to the days before it.

    A run whose run id is `accepted` is never held. Returns the stations, unless nothing was
    applied or a later edition is yet to be laid over them.
    """
    edition, known = group[0].edition, deciding_runs(connection)
    base = stations_of(connection, [r for r in known if not r.is_registry or r.edition < edition])
    standing = [run for run in known if run.is_registry and run.edition == edition]
    newest = max((run.edition for run in known if run.is_registry), default="")
    before, result = continued(base, standing) if standing else base, None
    for run in sorted(group, key=lambda run: run.rank):
        with_it = [*standing, msgspec.structs.replace(run, outcome="applied")]
        after = continued(base, with_it)
        if run.run_id not in accepted and (reason := _hold_reason(run, before, after)):
            runs.record_outcome(connection, run, "held", reason)
            continue
        note = _history_note(run, known) or _conflict_note(before, after)
        runs.record_outcome(connection, run, "applied", note)
        standing, before, result = with_it, after, after
    return result if edition >= newest else None


def too_many_quarantined(connection: Connection, run: Run) -> str:
    """A reason to hold a file of any kind, or nothing."""
    if run.quarantined <= policy.MAX_QUARANTINED_SHARE * run.input:
        return ""
    first = runs.rejected_rows(connection, [run.id], limit=1)[0]
    return (
        f"{run.quarantined:,} of {run.input:,} rows are quarantined, over "
        f"{policy.MAX_QUARANTINED_SHARE:.0%} (such as {first.row_locator}: {first.detail})"
    )


def _hold_reason(run: Run, before: Stations, after: Stations) -> str:
    connection = before.rows.connection
    if reason := too_many_quarantined(connection, run):
        return reason
    nearest = _nearest_snapshots(runs.applied_runs(connection), run.edition)
    return _drops(run, nearest) or "; ".join(
        (*_absences(run, before, after, nearest), *damage(run, before, after))
    )


def _nearest_snapshots(applied: Sequence[Run], edition: str) -> dict[str, Run]:
    """For each UF, the last whole snapshot up to that day, or else the first after it."""
    later = sorted((r for r in applied if r.edition > edition), key=lambda run: run.edition)
    following = {uf: run for run in reversed(later) if not run.partial for uf in run.stations_by_uf}
    return following | runs.latest_snapshots(run for run in applied if run.edition <= edition)


def _drops(run: Run, nearest: dict[str, Run]) -> str:
    drops = [
        f"{uf} has {count:,} stations, down from {other:,}"
        for uf, count in run.stations_by_uf.items()
        if uf in nearest
        and (other := nearest[uf].stations_by_uf[uf]) - count > policy.MAX_UF_DROP_SHARE * other
    ]
    if not drops or run.partial:
        return ""
    return (
        f"{'; '.join(drops)}: over {policy.MAX_UF_DROP_SHARE:.0%} fewer, so the file may be cut "
        f"or filtered; {_PARTIAL_HINT}"
    )


def _absences(
    run: Run, before: Stations, after: Stations, nearest: dict[str, Run]
) -> Iterator[str]:
    present = [record for record in before.records.values() if record.in_latest_snapshot]
    totals, gone = Counter(record.uf for record in present), defaultdict(list)
    for record in present:
        if not after.records[record.cnpj].in_latest_snapshot:
            gone[record.uf].append(record)
    for uf, records in sorted(gone.items()):
        months = _months_between(nearest[uf].edition if uf in nearest else "", run.edition)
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


def _history_note(run: Run, known: Sequence[Run]) -> str:
    ufs = run.stations_by_uf.keys()
    editions = (r.edition for r in known if r.is_registry and ufs & r.stations_by_uf.keys())
    newest = max(editions, default="")
    return f"it fills in history before {newest}" if newest > run.edition else ""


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


def judge_prices(connection: Connection, run: Run, is_accepted: bool) -> bool:
    """Apply or hold the file. True if it is applied."""
    reason = "" if is_accepted else _price_hold_reason(connection, run)
    runs.record_outcome(connection, run, "held" if reason else "applied", reason)
    prices.refresh_latest(connection)
    return not reason


@dataclass
class _Traits:
    """What one pass over a file's prices finds."""

    days: set[str] = field(default_factory=set)
    has_centavos: bool = False
    compared: int = 0
    leaps: int = 0
    first_leap: str = ""

    def add(self, price: StoredPrice, latest: StoredPrice | None) -> None:
        self.days.add(price.collected_on)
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


def _price_hold_reason(connection: Connection, run: Run) -> str:
    if reason := too_many_quarantined(connection, run):
        return reason
    traits, latest = _Traits(), prices.read_latest(connection)
    for price in prices.stored_prices(connection, prices.stated_by(connection, [run])):
        traits.add(price, latest.get((price.cnpj, price.product)))
    if run.accepted >= _MIN_TELLING_PRICES and not traits.has_centavos:
        return "every price is a whole number of reais; a spreadsheet has probably rounded them"
    if run.accepted >= _MIN_TELLING_PRICES and _is_a_swapped_week(traits.days):
        return (
            f"its dates run from {min(traits.days)} to {max(traits.days)}, all on one day of the "
            "month; day and month have probably been swapped"
        )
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


def _is_a_swapped_week(days: set[str]) -> bool:
    """8 to 12 June, written month first, reads as the 6th of August to December."""
    dates = [date.fromisoformat(day) for day in days]
    months = [each.month for each in dates]
    is_one_day = len({(each.year, each.day) for each in dates}) == 1 and dates[0].day <= 12
    return is_one_day and len(dates) > 1 and max(months) - min(months) < 7
