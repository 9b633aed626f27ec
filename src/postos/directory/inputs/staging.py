"""Copy a verified batch into the staging tables, whole or not at all."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection, Table, select

from postos.batch import format as fmt
from postos.batch.verify import Batch, is_iso_date
from postos.directory.stores import schema
from postos.directory.stores.store import append_rows, last_id, plain_rows
from postos.domain.errors import InputError, RefusedError
from postos.domain.policy import MAX_QUARANTINED_SHARE

_IDS_PER_QUERY = 10_000

Record = TypeVar("Record")


class StagedAssertion(msgspec.Struct, frozen=True, gc=False):
    """A row of `assertions`, without its id."""

    cnpj: str
    checksum: str
    municipality_ibge: str
    uf: str
    municipality: str
    legal_name: str
    brand: str
    address: str
    complement: str
    district: str
    postal_code: str
    authorization_ref: str
    simp_ref: str
    published_at: str
    effective_at: str


def staged_form(row: fmt.Assertion) -> StagedAssertion:
    parts = row.address_normalized or {}
    return StagedAssertion(
        row.source_key,
        row.checksum,
        row.municipality_ibge,
        row.uf,
        row.municipality_name_raw or "",
        row.business_name_normalized,
        row.brand_raw or "",
        row.address_raw or "",
        parts.get("complement", ""),
        parts.get("district", ""),
        parts.get("postal_code", ""),
        row.authorization_ref or "",
        row.simp_ref or "",
        row.published_at or "",
        row.brand_linked_at or row.effective_at or "",
    )


def edition_of(batch: Batch, source: fmt.Input) -> str:
    """An ISO date, or empty. Other producers may give a label, for which the rows' dates stand."""
    if is_iso_date(source.edition):
        return source.edition
    if source.edition == fmt.UNDATED:
        return ""
    dates = [row.observed_at for row in batch.candidates]
    if source.key == fmt.REGISTRY_KEY:
        rows = map(staged_form, batch.assertions)
        dates = [day for row in rows for day in (row.published_at, row.effective_at)]
    return max(filter(is_iso_date, dates), default="")


def manifest_hashes(connection: Connection) -> dict[str, str]:
    """Of every staged batch, by run id."""
    query = select(schema.runs.c.run_id, schema.runs.c.manifest_sha256)
    return dict(connection.execute(query).all())


class Snapshot(NamedTuple):
    source_sha256: str
    ufs: frozenset[str]


def known_snapshots(connection: Connection) -> list[Snapshot]:
    """Those that were not held for their rows, and so may have set a UF's stations."""
    runs = schema.runs.c
    sound = runs.quarantined <= MAX_QUARANTINED_SHARE * runs.input
    rows = connection.execute(select(runs.source_sha256, runs.stations_by_uf).where(sound))
    return [Snapshot(sha256, frozenset(msgspec.json.decode(ufs))) for sha256, ufs in rows]


def orderable_snapshots(batch: Batch, earlier: Sequence[Snapshot]) -> list[Snapshot]:
    """The batch's snapshot, if it has one. An undated one can only be its UFs' first."""
    sources = [source for source in batch.manifest.inputs if source.key == fmt.REGISTRY_KEY]
    ufs = frozenset(row.uf for row in batch.assertions)
    for source in sources:
        taken = {uf for sha256, known in earlier if sha256 != source.sha256 for uf in known & ufs}
        if taken and not edition_of(batch, source):
            raise InputError(
                f"{source.reference} holds no date, and {min(taken)} already has a snapshot; "
                "say which day it is from with --edition YYYY-MM-DD"
            )
    return [Snapshot(source.sha256, ufs) for source in sources]


def refuse_contradictions(connection: Connection, batch: Batch) -> None:
    """The contract's two rejections that depend on what was loaded before."""
    run_id = batch.manifest.run_id.lower()
    if manifest_hashes(connection).get(run_id, batch.manifest_sha256) != batch.manifest_sha256:
        raise RefusedError(
            f"run {run_id} was loaded with another manifest; prepare the batch with a new --run-id"
        )
    stored: dict[str, set[str]] = {}
    for _, checksum, superseded_by in connection.execute(select(schema.supersessions)):
        stored.setdefault(checksum, set()).add(superseded_by)
    for row in batch.assertions:
        if row.supersedes and row.supersedes not in stored.get(row.checksum, {row.supersedes}):
            raise RefusedError(
                f"the supersedes link of {row.source_key} contradicts one loaded earlier; "
                "give the source file to `postos build` instead"
            )


def stage(connection: Connection, batch: Batch, loaded_at: str) -> None:
    """Stage one run per input, unless the batch was staged before."""
    run_id = batch.manifest.run_id.lower()
    if run_id in manifest_hashes(connection):
        return
    members = _stage_registry(connection, batch)
    samples = {
        (row.source_key, row.identity()): (
            row.sample_ref,
            row.observed_at,
            row.latitude,
            row.longitude,
        )
        for row in batch.candidates
    }
    _intern(connection, schema.pmqc_samples, samples)
    for source in batch.manifest.inputs:
        is_registry = source.key == fmt.REGISTRY_KEY
        row = (
            *(run_id, source.key, batch.manifest_sha256, source.reference, source.sha256),
            *(edition_of(batch, source), loaded_at, batch.from_api, batch.partial),
            *msgspec.structs.astuple(batch.manifest.counts[source.key]),
            *(members if is_registry else ("[]", "[]", "[]", "{}")),
        )
        append_rows(connection, schema.runs, [row])
        run = last_id(connection, schema.runs)
        rejected = (
            (run, row.row_locator, row.reason, row.detail or "", row.source_key)
            for row in batch.quarantined
            if row.source == source.key
        )
        append_rows(connection, schema.quarantine, rejected)


def ids_in(ranges_json: str) -> list[int]:
    ranges = msgspec.json.decode(ranges_json, type=list[tuple[int, int]])
    return [id_ for first, last in ranges for id_ in range(first, last + 1)]


def fetch_by_id(
    connection: Connection, table: Table, ids: Iterable[int], make: Callable[..., Record]
) -> dict[int, Record]:
    """Rows by id; `make` is given the other columns."""
    wanted = sorted(ids)
    found = {}
    for start in range(0, len(wanted), _IDS_PER_QUERY):
        chunk = wanted[start : start + _IDS_PER_QUERY]
        is_dense = chunk[-1] - chunk[0] < 2 * len(chunk)
        where = table.c.id.between(chunk[0], chunk[-1]) if is_dense else table.c.id.in_(chunk)
        for row in plain_rows(connection, select(table).where(where)):
            found[row[0]] = make(*row[1:])
    return found


def _stage_registry(connection: Connection, batch: Batch) -> tuple[str, str, str, str]:
    """The run's record of what it saw: current, superseded and facts ids, and counts by UF."""
    rows = [msgspec.structs.astuple(staged_form(row)) for row in batch.assertions]
    ids = _intern(connection, schema.assertions, {row[:3]: row[3:] for row in rows})
    current, superseded = {}, set()
    for row, values in zip(batch.assertions, rows, strict=True):
        if row.supersedes is None:
            current[ids[values[:3]]] = row.uf
        else:
            superseded.add(ids[values[:3]])
    links = {(row.checksum, row.supersedes): () for row in batch.assertions if row.supersedes}
    _intern(connection, schema.supersessions, links)
    encoded = ((line.cnpj, msgspec.json.encode(line.facts)) for line in batch.facts)
    facts = {(cnpj, hashlib.sha256(text).hexdigest()): (text.decode(),) for cnpj, text in encoded}
    facts_ids = _intern(connection, schema.facts, facts)
    return (
        _as_ranges(current),
        _as_ranges(superseded),
        _as_ranges(facts_ids[key] for key in facts),
        msgspec.json.encode(Counter(current.values()), order="sorted").decode(),
    )


def _intern(
    connection: Connection, table: Table, rows: Mapping[Any, Sequence[Any]]
) -> dict[tuple[Any, ...], int]:
    """Insert the rows whose key is new, and give every key's id. Keys are the leading columns."""
    if not rows:
        return {}
    key_columns = list(table.c)[1 : 1 + len(next(iter(rows)))]
    ids = {row[1:]: row[0] for row in plain_rows(connection, select(table.c.id, *key_columns))}
    new_keys = [key for key in rows if key not in ids]
    ids.update((key, id_) for id_, key in enumerate(new_keys, last_id(connection, table) + 1))
    append_rows(connection, table, ((*key, *rows[key]) for key in new_keys))
    return ids


def _as_ranges(ids: Iterable[int]) -> str:
    ranges = []
    for _, run in groupby(enumerate(sorted(ids)), key=lambda pair: pair[1] - pair[0]):
        consecutive = [id_ for _, id_ in run]
        ranges.append((consecutive[0], consecutive[-1]))
    return msgspec.json.encode(ranges).decode()
