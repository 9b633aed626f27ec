"""The schema of 0.1: staging, stations, history and generations."""

from postos.directory.stores.migrations import statements

revision = "0001"
down_revision = None

APPEND_ONLY = (
    "runs assertions supersessions facts pmqc_samples quarantine transitions reviews "
    "generations calibrations"
).split()


def upgrade() -> None:
    statements.run_script("0001_tables.sql")
    statements.run_script(f"0001_{statements.dialect()}.sql")
    for table in APPEND_ONLY:
        statements.keep_append_only(table)
    for table in ("stations", "station_versions", "head"):
        statements.keep_rows(table)
