"""Copy a verified batch into the staging tables, whole or not at all."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Table, exists, insert, select

from postos.batch import format as fmt
from postos.batch.verify import Batch, is_iso_date
from postos.directory.inputs import runs
from postos.directory.inputs.carried_rows import carried_rows
from postos.directory.inputs.id_ranges import IdRanges
from postos.directory.stores import schema
from postos.directory.stores.store import among, append_rows, last_id, plain_rows
from postos.domain.dates import refuse_future
from postos.domain.errors import InputError, RefusedError
from postos.domain.policy import MAX_QUARANTINED_SHARE
from postos.domain.registry import Facts

_EMPTY_RUN: dict[str, object] = {
    **dict.fromkeys(("assertion_ids", "superseded_ids", "facts_ids", "row_ids"), "[]"),
    "from_api": False,
    "partial": False,
    "stations_by_uf": "{}",
    "unstated": "",
}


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
        (row.effective_at if row.brand_linked_at is msgspec.UNSET else row.brand_linked_at) or "",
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


class FileUfs(NamedTuple):
    """The UFs that a registry file holds."""

    source_sha256: str
    ufs: frozenset[str]


def known_ufs(connection: Connection) -> list[FileUfs]:
    """Of the snapshots that are neither retracted nor held for their rows."""
    return [
        FileUfs(run.source_sha256, frozenset(run.stations_by_uf))
        for run in runs.staged_runs(connection)
        if run.retraction is None and run.quarantined <= MAX_QUARANTINED_SHARE * run.input
    ]


def check_editions(batch: Batch, earlier: Sequence[FileUfs], today: str) -> list[FileUfs]:
    """Refuse a snapshot that cannot be put in order. An undated one can only be its UFs' first."""
    sources = [source for source in batch.manifest.inputs if source.key == fmt.REGISTRY_KEY]
    ufs = batch.ufs
    for source in sources:
        edition = edition_of(batch, source)
        refuse_future(edition, today, f"the edition of {source.reference}")
        taken = {uf for sha256, known in earlier if sha256 != source.sha256 for uf in known & ufs}
        if taken and not edition:
            raise InputError(
                f"{source.reference} holds no date, and {min(taken)} already has a snapshot",
                "say which day it is from with --edition YYYY-MM-DD",
            )
    return [FileUfs(source.sha256, ufs) for source in sources]


def refuse_contradictions(connection: Connection, batch: Batch) -> None:
    """The contract's two rejections that depend on what was loaded before."""
    run_id = batch.manifest.run_id.lower()
    if manifest_hashes(connection).get(run_id, batch.manifest_sha256) != batch.manifest_sha256:
        raise RefusedError(
            f"run {run_id} was loaded with another manifest",
            "prepare the batch with a new --run-id",
        )
    stored: dict[str, set[str]] = {}
    for _, checksum, superseded_by in connection.execute(select(schema.supersessions)):
        stored.setdefault(checksum, set()).add(superseded_by)
    for row in batch.assertions:
        if row.supersedes and row.supersedes not in stored.get(row.checksum, {row.supersedes}):
            raise RefusedError(
                f"the supersedes link of {row.source_key} contradicts one loaded earlier",
                "give the source file to `postos build` instead",
            )


def stage(connection: Connection, batch: Batch, loaded_at: str) -> None:
    """Stage one run per input, unless the batch was staged before."""
    run_id = batch.manifest.run_id.lower()
    if run_id not in manifest_hashes(connection):
        _stage_runs(connection, batch, run_id, loaded_at)
    # Apart, since version 0.1 staged samples without their results.
    if batch.results and (run := lacking_results(connection).get(run_id)):
        rows = ((run, r.cnpj, msgspec.json.encode(r.sample).decode()) for r in batch.results)
        append_rows(connection, schema.pmqc_results, rows)


def lacking_results(connection: Connection) -> dict[str, int]:
    """By run id, the PMQC runs of which no result is stored."""
    columns = schema.runs.c
    has_results = exists().where(schema.pmqc_results.c.run == columns.id)
    query = select(columns.run_id, columns.id).where(
        columns.input_key == fmt.PMQC_KEY, ~has_results
    )
    return dict(connection.execute(query).all())


def _stage_runs(connection: Connection, batch: Batch, run_id: str, loaded_at: str) -> None:
    contents = {
        fmt.REGISTRY_KEY: _stage_registry(connection, batch),
        fmt.PMQC_KEY: _stage_samples(connection, batch),
    }
    for source in batch.manifest.inputs:
        run = add_run(
            connection,
            run_id=run_id,
            input_key=source.key,
            manifest_sha256=batch.manifest_sha256,
            reference=source.reference,
            source_sha256=source.sha256,
            edition=edition_of(batch, source),
            loaded_at=loaded_at,
            **msgspec.structs.asdict(batch.manifest.counts[source.key]),
            **contents.get(source.key, {}),
        )
        rejected = (
            (run, row.row_locator, row.reason, row.detail or "", row.source_key)
            for row in batch.quarantined
            if row.source == source.key
        )
        append_rows(connection, schema.quarantine, rejected)


def add_run(connection: Connection, **columns: object) -> int:
    """Its id. The columns that only a registry snapshot has may be left out."""
    id_ = last_id(connection, schema.runs) + 1
    connection.execute(insert(schema.runs).values(_EMPTY_RUN | columns | {"id": id_}))
    return id_


def intern(
    connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]], key_width: int
) -> list[int]:
    """Insert the rows whose leading columns are new, and give every row's id."""
    if not rows:
        return []
    keys = select(*list(table.c)[: 1 + key_width])
    alike = among(table.c[1], {row[0] for row in rows})
    ids = {row[1:]: row[0] for some in alike for row in plain_rows(connection, keys.where(some))}
    new = {row[:key_width]: row for row in rows if row[:key_width] not in ids}
    ids.update((key, id_) for id_, key in enumerate(new, last_id(connection, table) + 1))
    append_rows(connection, table, new.values())
    return [ids[row[:key_width]] for row in rows]


def intern_assertions(connection: Connection, rows: Iterable[StagedAssertion]) -> list[int]:
    return intern(connection, schema.assertions, list(map(msgspec.structs.astuple, rows)), 3)


def intern_facts(connection: Connection, facts_by_cnpj: Iterable[tuple[str, Facts]]) -> list[int]:
    encoded = ((cnpj, msgspec.json.encode(facts)) for cnpj, facts in facts_by_cnpj)
    rows = [(cnpj, hashlib.sha256(text).hexdigest(), text.decode()) for cnpj, text in encoded]
    return intern(connection, schema.facts, rows, 2)


def _stage_registry(connection: Connection, batch: Batch) -> dict[str, object]:
    """The run's record of what it saw."""
    ids = intern_assertions(connection, map(staged_form, batch.assertions))
    current, superseded = {}, set()
    for row, id_ in zip(batch.assertions, ids, strict=True):
        if row.supersedes is None:
            current[id_] = row.uf
        else:
            superseded.add(id_)
    links = [(row.checksum, row.supersedes) for row in batch.assertions if row.supersedes]
    intern(connection, schema.supersessions, links, 2)
    facts_ids = intern_facts(connection, ((line.cnpj, line.facts) for line in batch.facts))
    kept = carried_rows(connection, batch)
    by_uf = kept.stations_by_uf + Counter(current.values())
    return {
        "from_api": batch.from_api,
        "partial": batch.partial,
        "unstated": " ".join(sorted(batch.unstated)),
        "assertion_ids": IdRanges.union([kept.assertions, IdRanges.of(current)]).to_json(),
        "superseded_ids": IdRanges.of(superseded).to_json(),
        "facts_ids": IdRanges.union([kept.facts, IdRanges.of(facts_ids)]).to_json(),
        "stations_by_uf": msgspec.json.encode(by_uf, order="sorted").decode(),
    }


def _stage_samples(connection: Connection, batch: Batch) -> dict[str, object]:
    rows = [
        (c.source_key, c.identity(), c.sample_ref, c.observed_at, c.latitude, c.longitude)
        for c in batch.candidates
    ]
    return {"row_ids": IdRanges.of(intern(connection, schema.pmqc_samples, rows, 2)).to_json()}
