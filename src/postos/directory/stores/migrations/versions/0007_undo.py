"""Let the review log take a verdict back."""

from alembic import op

from postos.directory.stores.migrations import statements

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    statements.run_script(f"{revision}_{statements.dialect()}.sql")
    if statements.dialect() == "sqlite":
        statements.keep_append_only("reviews")
    op.execute("ALTER TABLE reviews ADD COLUMN answered TEXT")
