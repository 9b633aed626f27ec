"""Alembic's entry point: run the revisions, then remake what lists a station's columns."""

from importlib import resources

from alembic import context

from postos.directory.stores.migrations import REVISIONS
from postos.directory.stores.schema import station_versions
from postos.domain.station import FIELDS

# A view of PostgreSQL can only gain columns at its end.
_LATER_FIELDS = list(FIELDS)[list(FIELDS).index("location_license") + 1 :]
_CASTS = {"postgresql": {"date": "date", "list": "jsonb"}, "sqlite": {}}


def _view_column(name: str, dialect: str) -> str:
    cast = _CASTS[dialect].get(FIELDS[name].kind)
    return f'CAST(v."{name}" AS {cast}) AS "{name}"' if cast else f'v."{name}"'


def _repeatable_statements(dialect: str) -> list[str]:
    script = resources.files("postos.directory.stores.migrations") / f"repeatable_{dialect}.sql"
    fixed = (f'"{column.name}"' for column in station_versions.c if column.name != "to_generation")
    later = "".join(f", {_view_column(name, dialect)}" for name in _LATER_FIELDS)
    text = script.read_text().format(fixed_columns=", ".join(fixed), later_fields=later)
    return text.split("\n\n")


connection = context.config.attributes["connection"]
context.configure(
    connection=connection,
    version_table="postos_version",
    version_table_schema=context.config.attributes["schema"],
    transactional_ddl=True,
)
context.run_migrations()
if context.get_context().get_current_revision() == REVISIONS[-1]:
    for statement in _repeatable_statements(connection.dialect.name):
        connection.exec_driver_sql(statement)
