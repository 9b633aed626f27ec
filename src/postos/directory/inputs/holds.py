"""Judge new inputs: one that is broken or implausible is kept from readers until accepted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date, timedelta
from typing import Any

import msgspec
from sqlalchemy import Connection

from postos.directory.inputs import log, observations
from postos.directory.stations.reconcile import continued, deciding, stations_of
from postos.directory.stations.records import StationRecord, Stations, differences
from postos.domain import policy
from postos.domain.addresses.address import parse_address, postal_code
from postos.domain.addresses.street import district_key
from postos.domain.dates import swapped
from postos.domain.fuels import BOTTLED_GAS, reais
from postos.domain.identity.brands import brand_key
from postos.domain.identity.names import company_key, loose_names
from postos.domain.inputs import INSPECTIONS, PRICES, Input
from postos.domain.places.geo import haversine_m
from postos.domain.policy import is_many
from postos.domain.text import compact

# What tools write for a missing value, without punctuation. A spreadsheet's errors begin with #.
_FILLERS = {"", "0", "NA", "NAN", "ND", "NONE", "NULL"}
# Two values with one key are two spellings.
_SPELLING_KEYS: dict[str, Callable[[str], object]] = {
    "legal_name": company_key,
    "brand": brand_key,
    "address": lambda line: ((parsed := parse_address(line)).street_key or line, parsed.number),
    "district": district_key,
    "postal_code": postal_code,
    "simp_ref": lambda code: code.lstrip("0"),
}
_LABELS = {"anp_point": "point", "municipality_ibge": "municipality"}

_DAYS_PER_MONTH = 365.25 / 12
_SAME_WEEK_DAYS = 3
_PARTIAL_HINT = "if it holds only some stations on purpose, give it again with --partial"
_OTHER_HINT = "if the file that it differs from is the wrong one, `postos retract` that"
# The share of the absent that must have one brand or town for that to be named as the cause.
_TELLING_SHARE = 0.8

# Fewer prices could all be whole by chance.
_MIN_TELLING_PRICES = 20
# Well above a sharp national rise, and well below a halved or a doubled column.
_MAX_RATIO, _COMPARED_WITHIN = 1.5, timedelta(days=30)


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

    A price file is replaced by one of as many rows and the same week: the same one, mended.
    """
    last_reading = {given.sha256: given for given in inputs if given.state != "retracted"}

    def is_replaced(held: Input) -> bool:
        later = [given for given in inputs if given.kind == held.kind and given.id > held.id]
        if last_reading[held.sha256] is not held:
            return True
        if not held.is_snapshot:
            twins = (g for g in later if g.state == "applied" and g.rows == held.rows)
            return any(_days_apart(held.edition, g.edition) <= _SAME_WEEK_DAYS for g in twins)
        latest = log.latest_snapshots(given for given in inputs if given.kind == held.kind)
        newer = {uf for uf, given in latest.items() if given in later}
        return bool(newer) and newer.issuperset(held.ufs)

    held = (given for given in inputs if given.state == "held" and not given.details.scan)
    return [given for given in held if not is_replaced(given)]


def _too_many_quarantined(connection: Connection, given: Input) -> str:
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
    nearest = _nearest_snapshots(log.applied_inputs(connection), given.edition)
    if reason := _too_many_quarantined(connection, given) or _drops(given, nearest):
        return reason
    # A file that another of its edition outranks, or a later edition hides, is judged all the same.
    is_disputed = any(
        is_many(n, given.ufs.get(uf, 0)) for uf, n in _conflicts(before, after).items()
    )
    damage = list(_damage(given, before, continued(before, [given]) if is_disputed else after))
    later = {r.id: r for uf, r in nearest.items() if uf in given.ufs and r.edition > given.edition}
    if later:
        damage += _damage(given, after, continued(after, [*later.values()]), losses=False)
    reasons = [*_absences(given, before, after, nearest), *damage, *[_OTHER_HINT] * bool(damage)]
    rows = after.rows.assertions
    arriving = [r for c, r in after.records.items() if c not in before.records]
    return "; ".join(reasons) or loose_names(
        (r.cnpj, rows[r.assertion_id].legal_name) for r in arriving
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


def _days_apart(one: str, other: str) -> int:
    return abs(date.fromisoformat(one) - date.fromisoformat(other)).days if one and other else 0


def _months_between(earlier: str, later: str) -> float:
    return _days_apart(earlier, later) / _DAYS_PER_MONTH if earlier < later else 0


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


def _conflicts(before: Stations, after: Stations) -> Counter[str]:
    """The new ones, by UF."""
    return Counter(
        record.uf
        for cnpj, record in after.records.items()
        if record.conflict is not None
        and (cnpj not in before.records or before.records[cnpj].conflict != record.conflict)
    )


def _conflict_note(before: Stations, after: Stations) -> str:
    if not (conflicts := _conflicts(before, after).total()):
        return ""
    return (
        f"{conflicts:,} rows conflict with standing evidence and wait in `postos review list` "
        "(if this file is the newer one, give it a later --edition)"
    )


def _damage(given: Input, before: Stations, after: Stations, losses: bool = True) -> Iterator[str]:
    """For each UF, the fields that far more stations lose or change than time explains."""
    harmed: dict[tuple[str, str, str], list[StationRecord]] = defaultdict(list)
    for cnpj, old in before.records.items():
        if _rows_of(old) != _rows_of(new := after.records[cnpj]) and new.uf in given.ufs:
            for name, values in differences(after, old, new).items():
                if (harm := _harm(name, *values)) and (losses or harm != "lose"):
                    harmed[new.uf, name, harm].append(old)
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for (uf, name, harm), records in sorted(harmed.items()):
        if not is_many(len(records), given.ufs[uf]):
            continue
        record = min(records, key=lambda record: record.cnpj)
        since, until = _last_stated(before, record, name), after.records[record.cnpj].last_seen
        months = _months_between(since, until) if since else policy.UNDATED_AGE_MONTHS
        is_loss = harm == "lose" or (
            harm == "lose some of" and _has_vanished(before, after, records)
        )
        rate = policy.MAX_LOST_PER_MONTH if is_loss else policy.MAX_CHANGED_PER_MONTH
        usual = 1 - (1 - policy.MAX_HARMED_SHARE) * (1 - rate) ** months
        if is_many(len(records), given.ufs[uf], usual):
            what = (
                harm
                if name == "anp_point" and not is_loss
                else f"{harm} their {_LABELS.get(name, name)}"
            )
            found[uf][f"{len(records):,} would {what}"] = name
    for uf, harms in found.items():
        yield f"of {given.ufs[uf]:,} stations in {uf}, {_with_cause(harms)}"


def _with_cause(field_by_harm: dict[str, str]) -> str:
    fields = set(field_by_harm.values())
    if fields >= {"legal_name", "address"}:
        first = next(harm for harm, name in field_by_harm.items() if name == "legal_name")
        return f"{first}, and many their address too, so the CNPJ column may have been sorted alone"
    hint = "; a file that is filtered by product on purpose needs --partial"
    return (
        f"{', '.join(field_by_harm)}, so that column may be blank, copied down, shifted or sorted "
        f"alone{hint if fields == {'products'} else ''}"
    )


def _rows_of(record: StationRecord) -> tuple[int | None, ...]:
    return record.assertion_id, record.points_id, record.products_id, record.trade_name_id


def _harm(name: str, old: Any, new: Any) -> str:
    """As a verb. Gaining a value is no harm, nor is another spelling."""
    if not old or name in ("in_latest_snapshot", "succeeded_by"):
        return ""
    if new is None or (isinstance(new, str) and (new[0] == "#" or compact(new) in _FILLERS)):
        return "lose"
    if name == "anp_point":
        is_far = haversine_m(*old, *new) > policy.MAX_MOVE_M
        return f"move over {policy.MAX_MOVE_M:.0f} m" if is_far else ""
    if name == "products":
        # Layouts name products differently, and one of them does not count tanks and nozzles.
        was, now = ({(p.tank_m3 or 0, p.nozzles or 0) for p in s} - {(0, 0)} for s in (old, new))
        is_fewer = len({p.name for p in new}) < len({p.name for p in old})
        return "lose some of" if is_fewer else "change" if now and was - now else ""
    if name in ("authorized_on", "brand_since") and new == swapped(old):
        return "swap day and month of"
    key = _SPELLING_KEYS.get(name, compact)
    return "change" if key(old) != key(new) else ""


def _has_vanished(before: Stations, after: Stations, records: list[StationRecord]) -> bool:
    """Whether no station of their UF is left with a product that most of these had."""

    def count_products(stations: Stations, some: list[StationRecord]) -> Counter[str]:
        stations.load_rows(some)
        lists = (stations.rows.facts_at(record.products_id).products or () for record in some)
        return Counter(product.name for products in lists for product in products)

    present = [r for r in after.records.values() if r.uf == records[0].uf and r.in_latest_snapshot]
    had, left = count_products(before, records), count_products(after, present)
    return any(2 * count > len(records) and not left[name] for name, count in had.items())


def _last_stated(stations: Stations, record: StationRecord, name: str) -> str:
    """The edition that last gave this field. Later ones may have had no column for it."""
    files = [g for g in stations.inputs if record.uf in g.ufs and name not in g.details.unstated]
    if name in (of_facts := ("anp_point", "products", "trade_name")):
        facts_id = _rows_of(record)[1 + of_facts.index(name)] or 0
        stated = log.stated_rows(stations.rows.connection, files, "facts")
        files = [given for given, ids in zip(files, stated, strict=True) if facts_id in ids]
    return max((given.edition for given in files if given.edition <= record.last_seen), default="")


def _implausible_prices(connection: Connection, given: Input) -> str:
    """What the reader cannot see in single rows. No price of the file's own days is held against
    it, so that a correction goes through."""
    if not (opening := observations.opening_prices(connection, given, _COMPARED_WITHIN)):
        return ""
    at_pumps = [price.millireais for price in opening if price.product != BOTTLED_GAS]
    if len(at_pumps) >= _MIN_TELLING_PRICES and not any(amount % 1000 for amount in at_pumps):
        return "every price is a whole number of reais; a spreadsheet has probably rounded them"
    first_day = date.fromisoformat(opening[0].collected_on)
    earlier = observations.prices_before(connection, first_day, _COMPARED_WITHIN)
    pairs = [(new, old) for new in opening if (old := earlier.get((new.cnpj, new.product)))]
    leaps = [
        (n, o) for n, o in pairs if not 1 / _MAX_RATIO <= n.millireais / o.millireais <= _MAX_RATIO
    ]
    if not is_many(len(leaps), len(pairs)):
        return ""
    new, old = leaps[0]
    return (
        f"{len(leaps):,} of {len(pairs):,} prices are over {_MAX_RATIO} times higher or lower than "
        f"the station's last (such as {new.product} at {new.cnpj}, {reais(new.millireais)} against "
        f"{reais(old.millireais)} on {old.collected_on}), so the column of prices may have been "
        f"scaled or sorted alone; {_OTHER_HINT}"
    )


_CHECKS_BY_KIND = {
    PRICES: (_too_many_quarantined, _implausible_prices),
    INSPECTIONS: (_too_many_quarantined,),
}


def judge_files(connection: Connection, files: Iterable[Input], accepted: Collection[int]) -> None:
    """Apply or hold each input that is no snapshot, oldest first."""
    for given in sorted(files, key=lambda given: given.edition):
        checks = _CHECKS_BY_KIND.get(given.kind, ())
        if given.id in accepted:
            log.set_state(connection, given, "applied")
        elif checks or given.state == "staged":  # evidence that its scan held stays so
            reason = next(filter(None, (check(connection, given) for check in checks)), "")
            log.set_state(connection, given, "held" if reason else "applied", reason)
