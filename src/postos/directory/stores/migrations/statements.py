"""What the revisions share: running a script, and the triggers that guard history."""

from importlib import resources
from typing import Any

from alembic import op
from sqlalchemy import text

# A CNPJ sorts bytewise, whatever the server's locale, so both stores page alike.
_TEXT = 'TEXT COLLATE "C"'
_TYPES = {
    "postgresql": {"uuid": "UUID", "cnpj": _TEXT, "bytewise": _TEXT, "bytes": "BYTEA"},
    "sqlite": {"uuid": "TEXT", "cnpj": "TEXT", "bytewise": "TEXT", "bytes": "BLOB"},
}


def dialect() -> str:
    return op.get_context().dialect.name


def rows(query: str, **values: object) -> list[Any]:
    return list(op.get_bind().execute(text(query), values))


def execute(statement: str, values: list[dict[str, Any]]) -> None:
    """Once for each set of values."""
    if values:
        op.get_bind().execute(text(statement), values)


def run_script(name: str) -> None:
    script = (resources.files("postos.directory.stores.migrations") / name).read_text()
    # A blank line ends a statement, since trigger bodies hold semicolons.
    for statement in script.format_map(_TYPES[dialect()]).split("\n\n"):
        op.execute(statement)


def keep_append_only(table: str) -> None:
    forbid("UPDATE", table)
    keep_rows(table)


def keep_rows(table: str) -> None:
    forbid("DELETE", table)
    if dialect() == "postgresql":
        forbid("TRUNCATE", table)


def forbid(event: str, table: str, columns: str = "") -> None:
    action = (
        "EXECUTE FUNCTION refuse_change()"
        if dialect() == "postgresql"
        else f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
    )
    when = f"{event} OF {columns}" if columns else event
    op.execute(f"CREATE TRIGGER {table}_no_{event.lower()} BEFORE {when} ON {table} {action}")


def drop_trigger(table: str, name: str) -> None:
    on_table = f" ON {table}" if dialect() == "postgresql" else ""
    op.execute(f"DROP TRIGGER IF EXISTS {table}_{name}{on_table}")


def grant_like(model: str, table: str, privilege: str = "SELECT") -> None:
    """Whoever has the privilege on `model` gets it on the new table, so their programs go on."""
    if dialect() != "postgresql":
        return
    readers = text(
        "SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END "
        "FROM pg_class, aclexplode(relacl) "
        "WHERE oid = CAST(:model AS regclass) AND privilege_type = :privilege"
    )
    # The server has quoted the names.
    for role in op.get_bind().scalars(readers, {"model": model, "privilege": privilege}).all():
        op.get_bind().exec_driver_sql(f"GRANT {privilege} ON {table} TO {role.replace('%', '%%')}")
