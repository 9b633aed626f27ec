"""Pump prices and the results of fuel samples."""

from postos.directory.stores.migrations import statements

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    statements.run_script("0005_tables.sql")
    statements.keep_append_only("prices")
    statements.keep_append_only("pmqc_results")
    for table in ("prices", "latest_prices", "pmqc_results", "counted_rows"):
        statements.grant_like("station_versions", table)
    # A role that stages samples stages their results.
    statements.grant_like("pmqc_samples", "pmqc_results")
    statements.grant_like("pmqc_samples", "pmqc_results", "INSERT")
