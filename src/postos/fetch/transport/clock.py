"""Time as the fetchers see it, so that tests need not wait."""

import time
from datetime import UTC, datetime


class Clock:
    def now(self) -> datetime:
        """Local time: an edition is the date on the operator's own calendar."""
        return datetime.now(UTC).astimezone()

    def sleep(self, duration_s: float) -> None:
        time.sleep(duration_s)
