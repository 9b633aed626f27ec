"""An index of approximate positions, and a place for their measured error."""

from alembic import op

from postos.directory.stores.migrations import statements

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute("ALTER TABLE calibrations ADD COLUMN approximate TEXT NOT NULL DEFAULT '[]'")
    statements.run_script(f"0004_{statements.dialect()}.sql")
