"""What a snapshot would do to the fields of stations, where that looks like a damaged column."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from postos.directory.inputs.differences import Differences, differences
from postos.directory.inputs.runs import Run
from postos.directory.inputs.stations import StationRecord, Stations
from postos.domain import policy
from postos.domain.geo import haversine_m
from postos.domain.text import compact

# What tools write for a missing value, without punctuation. A spreadsheet's errors begin with #.
_FILLERS = {"", "0", "NA", "NAN", "ND", "NONE", "NULL"}
_DATE_FIELDS = ("authorized_on", "brand_since")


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
