"""The evidence and settings behind the directory, and a stamp that tells two directories apart."""

import uuid

from alembic import op
from sqlalchemy import text

from postos.directory.stores.migrations import statements

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("CREATE TABLE evidence_log (id INTEGER PRIMARY KEY, entry TEXT NOT NULL)")
    statements.keep_append_only("evidence_log")
    statements.grant_like("runs", "evidence_log")
    op.execute("ALTER TABLE head ADD COLUMN settings TEXT NOT NULL DEFAULT '{}'")
    op.execute("ALTER TABLE head ADD COLUMN settings_number INTEGER NOT NULL DEFAULT 0")
    op.execute("ALTER TABLE head ADD COLUMN stamp TEXT NOT NULL DEFAULT ''")
    op.execute(text("UPDATE head SET stamp = :stamp").bindparams(stamp=uuid.uuid4().hex))
