"""The limits and thresholds that decide what is read and what is published."""

MIB = 1 << 20
GIB = 1 << 30

MAX_TABLE_BYTES = 100 * MIB
MAX_API_PAGE_BYTES = 64 * MIB
MAX_TABLE_ROWS = 500_000
MAX_ROW_BYTES = 8 << 10

MAX_QUARANTINED_SHARE = 0.01
MAX_UF_DROP_SHARE = 0.20
# Between real editions about 0.2% of stations go absent a month, and almost none moves or loses
# a point or a field. These bounds are far above that, and far below a filtered or damaged file.
MIN_STATIONS_TO_HOLD = 10
MAX_ABSENT_SHARE = 0.03
MAX_ABSENT_SHARE_PER_MONTH = 0.005
MAX_HARMED_SHARE = 0.05
MAX_MOVE_M = 200.0
# Brands and tanks change most, at up to 1% of stations a month. In six years a quarter of São
# Paulo's changed their brand, and a sixth their name or address.
MAX_CHANGED_PER_MONTH = 0.015
MAX_LOST_PER_MONTH = 0.002
UNDATED_AGE_MONTHS = 6

MIN_MOVE_M = 1.0
"""ANP's export and its API round one point differently, by less than this."""
SHARED_BY_STATIONS = 5
"""A point that this many stations have is a town's centre or a default, and nobody's site."""

SUCCESSION_RADIUS_M = 50.0
SUCCESSION_OVERLAP_DAYS = 90
"""ANP may list the old and the new owner side by side for a while."""

CACHED_TEXTS = 8192
"""Names are parsed town by town, and few come again later, so more would only take memory."""


def is_many(count: int, total: int, share: float = MAX_HARMED_SHARE) -> bool:
    return count >= MIN_STATIONS_TO_HOLD and count > share * total
