"""Staging, stations, history and generations."""

from importlib import resources

from alembic import op

revision = "0001"
down_revision = None

APPEND_ONLY = (
    "runs assertions supersessions facts pmqc_samples quarantine transitions reviews "
    "generations calibrations"
).split()
# A CNPJ sorts bytewise, whatever the server's locale, so both stores page alike.
TYPES = {
    "postgresql": {"uuid": "UUID", "cnpj": 'TEXT COLLATE "C"'},
    "sqlite": {"uuid": "TEXT", "cnpj": "TEXT"},
}


def upgrade() -> None:
    dialect = op.get_context().dialect.name
    for name in ("tables", dialect):
        script = (
            resources.files("postos.directory.stores.migrations") / f"0001_{name}.sql"
        ).read_text()
        # A blank line ends a statement, since trigger bodies hold semicolons.
        for statement in script.format_map(TYPES[dialect]).split("\n\n"):
            op.execute(statement)
    for table in APPEND_ONLY:
        _forbid("UPDATE", table, dialect)
    for table in (*APPEND_ONLY, "stations", "station_versions", "head"):
        _forbid("DELETE", table, dialect)
        if dialect == "postgresql":
            _forbid("TRUNCATE", table, dialect)


def _forbid(event: str, table: str, dialect: str) -> None:
    action = (
        "EXECUTE FUNCTION refuse_change()"
        if dialect == "postgresql"
        else f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
    )
    op.execute(f"CREATE TRIGGER {table}_no_{event.lower()} BEFORE {event} ON {table} {action}")
