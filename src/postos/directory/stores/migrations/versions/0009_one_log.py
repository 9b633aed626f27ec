"""One table of inputs, with evidence and settings in the database; generations cover prices."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from alembic import op

from postos.directory.stores.migrations import statements, workspace_files
from postos.directory.stores.migrations.statements import execute, rows

revision = "0009"
down_revision = "0008"

_TABLE_BY_KEY = {"prices": "price_observations", "pmqc": "pmqc_samples", "acts": "transitions"}
_RENAMED = {"published_at": "authorized_on", "effective_at": "brand_since"}
_OBSERVATION_KEYS = {
    "price_observations": "cnpj, collected_on, product",
    "pmqc_results": "cnpj, collected_on, sample_ref, product",
}
_FIXED_COLUMNS = (
    "id, input_id, run_id, kind, file, sha256, edition, given_at, partial, accepted, duplicates, "
    "quarantined, details, row_ids"
)
_PRICES_VIEW = """
CREATE VIEW prices AS
SELECT p.id, p.cnpj, p.product, p.collected_on, p.millireais
FROM head h
JOIN generation_rows r ON r.table_name = 'price_observations' AND r.from_generation <= h.generation
    AND (r.to_generation IS NULL OR r.to_generation > h.generation)
JOIN price_observations p ON p.id BETWEEN r.first_id AND r.last_id"""

Ranges = list[list[int]]


def upgrade() -> None:
    _drop_what_is_made_again()
    statements.run_script("0009_tables.sql")
    for table in ("quarantine", "pmqc_samples", "pmqc_results", "inputs"):
        for privilege in ("SELECT", "INSERT"):
            statements.grant_like("runs" if table == "inputs" else f"old_{table}", table, privilege)
    for table in ("generation_rows", "kept_rows"):
        statements.grant_like("station_versions", table)
    _copy_results()
    _copy_runs()
    _copy_evidence_log()
    _cover_observations()
    _nest_settings()
    statements.run_script("0009_cleanup.sql")
    op.execute(_PRICES_VIEW)
    statements.grant_like("price_observations", "prices")
    for table in ("quarantine", "pmqc_samples", "pmqc_results", "price_observations", "kept_rows"):
        statements.keep_append_only(table)
    statements.keep_rows("generation_rows")
    statements.forbid("UPDATE", "inputs", _FIXED_COLUMNS)
    statements.run_script(f"0009_{statements.dialect()}.sql")


def _drop_what_is_made_again() -> None:
    for event in ("update", "delete", "truncate"):
        statements.drop_trigger("prices", f"no_{event}")
    statements.drop_trigger("station_versions", "no_update")
    if statements.dialect() == "sqlite":
        op.execute("DROP VIEW IF EXISTS current_stations")


def _copy_results() -> None:
    execute(
        "INSERT INTO pmqc_results VALUES (:id, :cnpj, :collected_on, :sample_ref, :product, "
        ":sample, NULL)",
        [
            {**row._asdict(), **sample, "product": sample["product"] or ""}
            for row in rows("SELECT id, cnpj, sample FROM old_pmqc_results")
            for sample in [json.loads(row.sample)]
        ],
    )


def _copy_runs() -> None:
    now = datetime.now(UTC)
    tomorrow = (now + timedelta(days=1)).date().isoformat()
    spans = rows("SELECT run, min(id), max(id) FROM old_pmqc_results GROUP BY run")
    results = {run: [[first, last]] for run, first, last in spans}
    # Version 0.1 took dates in the future, each of which outranks every true one.
    future = {
        id_
        for (id_,) in rows("SELECT id FROM old_pmqc_samples WHERE observed_at > :day", day=tomorrow)
    }
    for run in rows(
        "SELECT runs.*, outcome, note FROM runs LEFT JOIN run_outcomes ON run = id ORDER BY id"
    ):
        given, row_ids = _input_of(run), _row_ids_of(run)
        if run.input_key == "pmqc":
            row_ids["pmqc_samples"] = _without(row_ids["pmqc_samples"], future)
            row_ids["pmqc_results"] = results.get(run.id, [])
            # It kept no results either. Under another run id, the file is read if it comes again.
            given["run_id"] += "" if run.id in results else " without results"
        elif run.edition > tomorrow and given["state"] == "applied":
            execute(
                "INSERT INTO retractions SELECT coalesce(max(id), 0) + 1, :id, "
                "'it is dated in the future', :now FROM retractions",
                [{"id": given["input_id"], "now": now.strftime("%Y-%m-%dT%H:%M:%SZ")}],
            )
        ranges = {table: some for table, some in row_ids.items() if some}
        workspace_files.insert_input(op.get_bind(), given, ranges)


def _input_of(run: Any) -> dict[str, Any]:
    is_snapshot = run.input_key == "registry-13col"
    details = {
        "stations_by_uf": json.loads(run.stations_by_uf),
        "unstated": sorted(_RENAMED.get(name, name) for name in run.unstated.split()),
        "manifest_sha256": run.manifest_sha256,
    }
    return {
        **{name: getattr(run, name) for name in ("id", "run_id", "edition")},
        **{name: getattr(run, name) for name in ("accepted", "duplicates", "quarantined")},
        "input_id": hashlib.sha256(f"{run.run_id} {run.input_key}".encode()).hexdigest()[:12],
        "kind": ("anp-api" if run.from_api else "registry") if is_snapshot else run.input_key,
        "file": run.reference,
        "sha256": run.source_sha256,
        "given_at": run.loaded_at,
        "partial": bool(run.partial and is_snapshot),
        "details": {name: value for name, value in details.items() if value},
        "state": run.outcome or "staged",
        "note": run.note or "",
    }


def _row_ids_of(run: Any) -> dict[str, Ranges]:
    texts = {"assertions": run.assertion_ids, "superseded": run.superseded_ids}
    texts |= {_TABLE_BY_KEY.get(run.input_key, ""): run.row_ids, "facts": run.facts_ids}
    return {table: json.loads(text) for table, text in texts.items()}


def _copy_evidence_log() -> None:
    for (entry,) in rows("SELECT entry FROM evidence_log ORDER BY id"):
        workspace_files.insert_entry(op.get_bind(), json.loads(entry))
    if not rows("SELECT settings_number FROM head")[0][0]:
        workspace_files.stand_in_for_unlogged(op.get_bind())


def _cover_observations() -> None:
    """No generation was told apart by them, so each covers those that counted last."""
    counted = {kind: json.loads(text) for kind, text in rows("SELECT * FROM counted_rows")}
    covered = {
        "price_observations": counted.get("prices", []),
        "pmqc_results": counted.get("pmqc_results", []),
        "transitions": counted.get("inferred_transitions", []),
        "pmqc_samples": [
            [1, last] for (last,) in rows("SELECT max(id) FROM old_pmqc_samples") if last
        ],
    }
    for table, key in _OBSERVATION_KEYS.items():
        covered[table] = _without(covered[table], _mark_disputes(table, key, covered[table]))
    if not rows("SELECT number FROM generations LIMIT 1"):
        op.execute("DELETE FROM latest_prices")
        return
    spans = [(table, first, last) for table, ranges in covered.items() for first, last in ranges]
    execute(
        "INSERT INTO generation_rows VALUES (:id, :table, :first, :last, 1, NULL)",
        [
            {"id": id_, "table": table, "first": first, "last": last}
            for id_, (table, first, last) in enumerate(spans, 1)
        ],
    )


def _mark_disputes(table: str, key: str, counted: Ranges) -> set[int]:
    """Returns the rows that counted and gave way, as they then did, to an earlier one."""
    rivals = defaultdict(list)
    for id_, first in rows(
        f"SELECT id, first_id FROM {table} JOIN (SELECT {key}, min(id) AS first_id FROM {table} "
        f"GROUP BY {key} HAVING count(*) > 1) AS repeated USING ({key}) ORDER BY id"
    ):
        rivals[first].append(id_)
    marks = [{"id": id_, "first": first} for first, ids in rivals.items() for id_ in ids[1:]]
    execute(f"UPDATE {table} SET disputes = :first WHERE id = :id", marks)
    counting = ([n for n in ids if any(a <= n <= b for a, b in counted)] for ids in rivals.values())
    return {id_ for ids in counting for id_ in ids[1:]}


def _without(ranges: Ranges, ids: Iterable[int]) -> Ranges:
    edges = {edge for first, last in ranges for edge in (first, last + 1)}
    for id_ in ids:
        if any(first <= id_ <= last for first, last in ranges):
            edges ^= {id_, id_ + 1}
    ordered = sorted(edges)
    return [[first, stop - 1] for first, stop in zip(ordered[::2], ordered[1::2], strict=True)]


def _nest_settings() -> None:
    """Version 0.1 kept none, but its stations say which of the owner's decisions were off."""
    query = "SELECT DISTINCT reason FROM station_versions WHERE to_generation IS NULL"
    reasons = {reason for (reason,) in rows(query)}
    flat = json.loads(rows("SELECT settings FROM head")[0][0])
    locations = {
        name: flat.pop(name, f"{name[:2]}_off" not in reasons)
        for name in ("d1_anp_reported", "d2_address_point")
    }
    settings = json.dumps({"locations": locations, "states": flat})
    execute("UPDATE head SET settings = :settings, inputs_digest = ''", [{"settings": settings}])
