"""An id of the last publication, by which a workspace tells whether its cache describes it."""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.execute("ALTER TABLE head ADD COLUMN publication_id TEXT NOT NULL DEFAULT ''")
