"""Two more kinds of observation: who the survey said that a seller was, and ANP's inspections."""

from alembic import op

from postos.directory.stores.migrations import statements

revision = "0015"
down_revision = "0012"


def upgrade() -> None:
    statements.run_script("0015_tables.sql")
    for table in ("survey_visits", "inspections"):
        op.execute(f"CREATE INDEX {table}_by_station ON {table} (cnpj)")
        op.execute(f"CREATE INDEX {table}_by_day ON {table} (collected_on)")
        op.execute(
            f"CREATE INDEX {table}_disputed ON {table} (disputes) WHERE disputes IS NOT NULL"
        )
    for table in ("sellers", "survey_visits", "inspections"):
        statements.keep_append_only(table)
        statements.grant_like("price_observations", table)
