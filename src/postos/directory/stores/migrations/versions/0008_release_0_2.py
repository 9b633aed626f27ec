"""The schema of 0.2: retractions, a run for every input, prices, and more fields of a station.

Version 0.1 did not record which file a sample or an act came from, so that is worked out here.
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from alembic import op
from sqlalchemy import Row

from postos.directory.stores.migrations import statements
from postos.directory.stores.migrations.statements import execute, rows
from postos.domain.identity.brands import sign_of

revision = "0008"
down_revision = "0001"

_STEP = "cnpj machine state effective_on source reference".split()
# Of an assertion, those that the normalised layout has no column for, or may lack.
_OPTIONAL_COLUMNS = (
    "address authorization_ref brand complement district effective_at postal_code published_at "
    "simp_ref"
).split()


def upgrade() -> None:
    statements.run_script("0008_tables.sql")
    statements.run_script(f"0008_{statements.dialect()}.sql")
    op.execute("ALTER TABLE reviews ADD COLUMN answered TEXT")
    _guard_new_tables()
    statements.drop_trigger("runs", "no_update")
    _link_samples()
    _add_act_runs()
    _mark_unstated_columns()
    statements.forbid("UPDATE", "runs")
    _copy_transitions()
    # Both are made again after the last revision.
    statements.drop_trigger("station_versions", "no_update")
    statements.drop_trigger("station_versions", "only_close")
    _fill_new_fields()


def _guard_new_tables() -> None:
    remade = ["reviews"] if statements.dialect() == "sqlite" else []
    for table in ("retractions", "evidence_log", "prices", "pmqc_results", *remade):
        statements.keep_append_only(table)
    for table in ("retractions", "evidence_log"):
        statements.grant_like("runs", table)
    for table in ("prices", "latest_prices", "pmqc_results", "counted_rows"):
        statements.grant_like("station_versions", table)
    # A role that stages samples stages their results.
    statements.grant_like("pmqc_samples", "pmqc_results")
    statements.grant_like("pmqc_samples", "pmqc_results", "INSERT")


def _link_samples() -> None:
    """Each file's new samples were stored together, in their sorted order."""
    samples = rows("SELECT id, cnpj, observed_at FROM pmqc_samples ORDER BY id")
    ranges_by_hash: dict[str, str] = {}
    start = 0
    files = rows("SELECT * FROM runs WHERE input_key = 'pmqc' ORDER BY id")
    for run in files:
        if run.source_sha256 not in ranges_by_hash:
            end = start
            while end < min(start + run.accepted, len(samples)) and (
                end == start or samples[end - 1][1:] <= samples[end][1:]
            ):
                end += 1
            # Whatever is left over belongs to the last file, so that no sample is lost.
            is_last = all(o.source_sha256 in (*ranges_by_hash, run.source_sha256) for o in files)
            own = samples[start : None if is_last else end]
            ranges_by_hash[run.source_sha256] = json.dumps([[own[0].id, own[-1].id]] if own else [])
            start = end
    links = [{"id": run.id, "ids": ranges_by_hash[run.source_sha256]} for run in files]
    execute("UPDATE runs SET row_ids = :ids WHERE id = :id", links)


def _add_act_runs() -> None:
    last_run = rows("SELECT coalesce(max(id), 0) FROM runs")[0][0]
    for id_, (generation, pairs) in enumerate(groupby(_acts(), lambda p: p[0]), last_run + 1):
        acts = [act for _, act in pairs]
        content = repr(sorted({tuple(getattr(act, name) for name in _STEP) for act in acts}))
        run = {
            "id": id_,
            "run_id": str(uuid.uuid5(uuid.NAMESPACE_OID, content)),
            "reference": generation.cause.removeprefix("acts in "),
            "edition": max(act.effective_on for act in acts),
            "loaded_at": generation.published_at,
            "count": len(acts),
            "ids": json.dumps([[acts[0].id, acts[-1].id]]),
        }
        execute(
            "INSERT INTO runs VALUES (:id, :run_id, 'acts', '', :reference, '', :edition, "
            ":loaded_at, FALSE, FALSE, :count, :count, 0, 0, '[]', '[]', '[]', '{}', '', :ids)",
            [run],
        )
        execute("INSERT INTO run_outcomes VALUES (:id, 'applied', '')", [{"id": id_}])


def _acts() -> Iterator[tuple[Row[Any], Row[Any]]]:
    """Each recorded act, after the generation in which its table was published."""
    generations = rows("SELECT * FROM generations ORDER BY number")
    tables = [g for g in generations if g.cause.startswith("acts in ")] or generations[-1:]
    versions = defaultdict(list)
    for row in rows(
        'SELECT cnpj, from_generation, "authorization", operation, eligibility '
        "FROM station_versions WHERE cnpj IN (SELECT cnpj FROM transitions) ORDER BY id"
    ):
        versions[row.cnpj].append(row)
    for act in rows("SELECT * FROM transitions WHERE source <> 'registry' ORDER BY id"):
        numbers = [generation.number for generation in tables]
        changes = [v for v in versions[act.cnpj] if v.from_generation in numbers]
        # A later row of the same table may have moved the state on, hence the second choice.
        for version in [v for v in changes if getattr(v, act.machine) == act.state][:1] or changes:
            tables = tables[numbers.index(version.from_generation) :]
            break
        yield tables[0], act


def _mark_unstated_columns() -> None:
    """Only the normalised layout has facts and no points. A column that it left empty it lacked."""
    for run in rows("SELECT * FROM runs WHERE facts_ids <> '[]'"):
        (facts,) = rows(f"SELECT facts FROM facts WHERE id = {json.loads(run.facts_ids)[0][0]:d}")
        if "points" in json.loads(facts.facts):
            continue
        ids = {n for first, last in json.loads(run.assertion_ids) for n in range(first, last + 1)}
        own = [row for row in rows("SELECT * FROM assertions") if row.id in ids]
        empty = (name for name in _OPTIONAL_COLUMNS if not any(getattr(r, name) for r in own))
        values = {"id": run.id, "unstated": " ".join(empty)}
        execute("UPDATE runs SET unstated = :unstated WHERE id = :id", [values])


def _copy_transitions() -> None:
    steps = defaultdict(list)
    for row in rows("SELECT * FROM transitions ORDER BY id"):
        steps[row.cnpj].append({name: getattr(row, name) for name in _STEP})
    values = [{"cnpj": cnpj, "steps": json.dumps(found)} for cnpj, found in steps.items()]
    execute("UPDATE stations SET transitions = :steps WHERE cnpj = :cnpj", values)


def _fill_new_fields() -> None:
    """In past generations too, so that the upgrade does not read as a change to every station."""
    brands = rows("SELECT DISTINCT brand FROM station_versions WHERE brand IS NOT NULL")
    op.execute("CREATE TEMPORARY TABLE signs (brand TEXT PRIMARY KEY, sign TEXT)")
    signs = [{"brand": brand, "sign": sign_of(brand)} for (brand,) in brands]
    execute("INSERT INTO signs VALUES (:brand, :sign)", signs)
    # The assertion that a row was made of: the present one if it fits, else the last that does.
    op.execute(
        """UPDATE station_versions SET
        cnpj_root = substr(cnpj, 1, 8),
        sign = (SELECT signs.sign FROM signs WHERE signs.brand = station_versions.brand),
        (authorized_on, brand_since) = (
            SELECT nullif(a.published_at, ''), nullif(a.effective_at, '')
            FROM assertions a JOIN stations s ON s.cnpj = a.cnpj
            WHERE a.cnpj = station_versions.cnpj
                AND a.brand = coalesce(station_versions.brand, '')
                AND a.authorization_ref = coalesce(station_versions.authorization_ref, '')
            ORDER BY a.id = s.assertion_id DESC, a.id DESC LIMIT 1
        )"""
    )
    op.execute("DROP TABLE signs")
    heirs = defaultdict(list)
    for row in rows("SELECT * FROM stations WHERE successor_cnpj IS NOT NULL"):
        heirs[row.successor_cnpj].append(row)
    links = [
        {"cnpj": cnpj, "id": gone[0].station_id} for cnpj, gone in heirs.items() if not gone[1:]
    ]
    execute("UPDATE station_versions SET predecessor = :id WHERE cnpj = :cnpj", links)
