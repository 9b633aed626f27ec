"""The schema of 0.3: sellers, inspections, a pin's distance from its street, and masked CPFs."""

import json
from typing import Any

from alembic import op

from postos.directory.stores.migrations import statements
from postos.domain.identity.cnpj import without_cpf

revision = "0010"
down_revision = "0009"

_FREE_TEXTS = ("legal_name", "trade_name", "address", "street", "complement", "district")
# It orders the pages, and holds what filters read, so that only a match costs a row.
_SQLITE_INDEX = (
    "CREATE INDEX station_versions_by_cnpj ON station_versions (cnpj, from_generation, "
    'to_generation, succeeded_by, "authorization", operation, in_latest_snapshot, uf, brand_key, '
    "location_quality, location_doubt, latitude, longitude, products)"
)


def upgrade() -> None:
    _add_sellers_and_inspections()
    _mask_cpfs()
    op.execute("ALTER TABLE station_versions ADD COLUMN street_distance_m DOUBLE PRECISION")


def _add_sellers_and_inspections() -> None:
    statements.run_script("0010_tables.sql")
    for table in ("survey_visits", "inspections"):
        op.execute(f"CREATE INDEX {table}_by_station ON {table} (cnpj)")
        op.execute(f"CREATE INDEX {table}_by_day ON {table} (collected_on)")
        op.execute(
            f"CREATE INDEX {table}_disputed ON {table} (disputes) WHERE disputes IS NOT NULL"
        )
    for table in ("sellers", "survey_visits", "inspections"):
        statements.keep_append_only(table)
        statements.grant_like("price_observations", table)


def _mask_cpfs() -> None:
    """No stored generation keeps a CPF, nor a text to search, which readers now make."""
    # Both are made again when the last revision has run.
    statements.drop_trigger("station_versions", "only_close")
    statements.drop_trigger("station_versions", "no_update")
    _mask("station_versions", "id", _FREE_TEXTS, "candidates")
    _mask("stations", "cnpj", ("conflict",), "registry_history")
    is_sqlite = statements.dialect() == "sqlite"
    if is_sqlite:
        op.execute("DROP INDEX station_versions_by_cnpj")
    op.execute("ALTER TABLE station_versions DROP COLUMN search_text")
    if is_sqlite:
        op.execute(_SQLITE_INDEX)


def _mask(table: str, key: str, texts: tuple[str, ...], document: str) -> None:
    columns, changed = (*texts, document), []
    for row_key, *stored in statements.rows(f"SELECT {key}, {', '.join(columns)} FROM {table}"):
        masked = [text and without_cpf(text) for text in stored[:-1]] + [_masked_json(stored[-1])]
        if masked != stored:
            changed.append({"key": row_key, **dict(zip(columns, masked, strict=True))})
    assignments = ", ".join(f"{column} = :{column}" for column in columns)
    statements.execute(f"UPDATE {table} SET {assignments} WHERE {key} = :key", changed)


def _masked_json(text: str) -> str:
    """Only its free texts, since an OpenStreetMap id has eleven digits too."""
    if without_cpf(text) == text:
        return text
    masked = json.loads(text, object_hook=_with_masked_texts)
    is_same = masked == json.loads(text)
    return text if is_same else json.dumps(masked, ensure_ascii=False, separators=(",", ":"))


def _with_masked_texts(record: dict[str, Any]) -> dict[str, Any]:
    for name in record.keys() & {*_FREE_TEXTS, "label"}:
        if isinstance(value := record[name], list):  # the old value and the new
            record[name] = [each and without_cpf(each) for each in value]
        else:
            record[name] = without_cpf(value)
    return record
