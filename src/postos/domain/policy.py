"""The limits and thresholds that decide what is read and what is published."""

MIB = 1 << 20
GIB = 1 << 30

MAX_TABLE_BYTES = 100 * MIB
MAX_API_PAGE_BYTES = 64 * MIB
MAX_TABLE_ROWS = 500_000
MAX_ROW_BYTES = 8 << 10

MAX_QUARANTINED_SHARE = 0.01
MAX_UF_DROP_SHARE = 0.20

SUCCESSION_RADIUS_M = 50.0
SUCCESSION_OVERLAP_DAYS = 90
"""ANP may list the old and the new owner side by side for a while."""
