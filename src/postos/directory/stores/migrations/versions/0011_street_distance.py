"""A pin's distance from its street. Earlier generations have none."""

from alembic import op

revision = "0011"
down_revision = "0015"


def upgrade() -> None:
    op.execute("ALTER TABLE station_versions ADD COLUMN street_distance_m DOUBLE PRECISION")
