"""The pace at which ANP's API is asked: its limit is unpublished, and it bans for minutes."""

import time
from collections.abc import Callable
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock

from postos.domain.errors import RefusedError
from postos.fetch.errors import ApiStoppedError, FetchError
from postos.runtime.atomic import replacing

INTERVAL_S = 5.0
BACKOFF_S = (10.0, 30.0, 90.0)
MAX_RETRY_AFTER_S = 900.0
MAX_LOOKUPS_PER_DAY = 1_000

Answer = TypeVar("Answer")


class Clock:
    """Time as the fetchers see it, so that tests need not wait."""

    def now(self) -> datetime:
        """Local time: an edition is the date on the operator's own calendar."""
        return datetime.now(UTC).astimezone()

    def sleep(self, duration_s: float) -> None:
        time.sleep(duration_s)


class StopRecord(msgspec.Struct, frozen=True):
    stopped_at: datetime
    reason: str
    url: str
    version: int = 1

    def as_error(self) -> ApiStoppedError:
        when = f"{self.stopped_at:%Y-%m-%d at %H:%M}"
        return ApiStoppedError(f"requests to the API were stopped on {when} ({self.reason})")


class _Pace(msgspec.Struct):
    """What one process must know of the others' requests."""

    last_request_at: datetime | None = None
    pause_s: float = INTERVAL_S
    lookup_day: date | None = None
    lookup_count: int = 0
    version: int = 1


def _stop_path(raw_dir: Path) -> Path:
    return raw_dir / ".api" / "STOP.json"


def stop_record(raw_dir: Path) -> StopRecord | None:
    path = _stop_path(raw_dir)
    try:
        return msgspec.json.decode(path.read_bytes(), type=StopRecord)
    except FileNotFoundError:
        return None
    except ValueError:
        # The file's presence is the order to stop, whatever it holds.
        written_at = datetime.fromtimestamp(path.stat().st_mtime).astimezone()
        return StopRecord(written_at, f"{path.name} gives no reason", "")


def require_not_stopped(raw_dir: Path) -> None:
    if stop := stop_record(raw_dir):
        raise stop.as_error()


class ApiThrottle:
    def __init__(self, raw_dir: Path, clock: Clock) -> None:
        self._raw_dir, self._clock = raw_dir, clock
        self._pace_path = _stop_path(raw_dir).with_name("pace.json")

    def resume(self) -> None:
        _stop_path(self._raw_dir).unlink(missing_ok=True)

    def ask(self, url: str, request: Callable[[], Answer], *, is_lookup: bool = False) -> Answer:
        """Make a request in its turn. The lock spans the back-off, so all processes back off."""
        self._pace_path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._pace_path.with_name("pace.lock")):
            require_not_stopped(self._raw_dir)
            pace = self._read_pace()
            if is_lookup:
                self._spend_lookup(pace)
            return self._with_backoff(url, request, pace)

    def _with_backoff(self, url: str, request: Callable[[], Answer], pace: _Pace) -> Answer:
        backoffs_s = list(BACKOFF_S)
        refusals = 0
        while True:
            try:
                return self._in_turn(request, pace)
            except FetchError as error:
                refused, asked_s = error.is_refusal, error.retry_after_s
                if not (refused or error.may_pass):
                    raise
                refusals += refused
                if refused and asked_s > MAX_RETRY_AFTER_S:
                    reason = f"{error.cause} and asked for {asked_s:,.0f} s"
                    raise self._stop(url, reason) from error
                if not backoffs_s and refusals > 1:
                    raise self._stop(url, f"{error.cause}, after {refusals} refusals") from error
                if not backoffs_s or asked_s > MAX_RETRY_AFTER_S:
                    raise
                pace.pause_s = max(backoffs_s.pop(0), asked_s)
                _write(self._pace_path, pace)

    def _in_turn(self, request: Callable[[], Answer], pace: _Pace) -> Answer:
        if pace.last_request_at:
            # A clock that was set back must not stretch the pause.
            waited_s = max((self._clock.now() - pace.last_request_at).total_seconds(), 0)
            if waited_s < pace.pause_s:
                self._clock.sleep(pace.pause_s - waited_s)
        try:
            return request()
        finally:
            pace.last_request_at, pace.pause_s = self._clock.now(), INTERVAL_S
            _write(self._pace_path, pace)

    def _spend_lookup(self, pace: _Pace) -> None:
        today = self._clock.now().date()
        if pace.lookup_day != today:
            pace.lookup_day, pace.lookup_count = today, 0
        if pace.lookup_count >= MAX_LOOKUPS_PER_DAY:
            raise RefusedError(
                f"today's {MAX_LOOKUPS_PER_DAY:,} look-ups are used up",
                "fetch the whole UF with --uf, or go on tomorrow",
            )
        pace.lookup_count += 1

    def _stop(self, url: str, reason: str) -> ApiStoppedError:
        record = StopRecord(self._clock.now(), reason, url)
        _write(_stop_path(self._raw_dir), record)
        return record.as_error()

    def _read_pace(self) -> _Pace:
        try:
            return msgspec.json.decode(self._pace_path.read_bytes(), type=_Pace)
        except (FileNotFoundError, ValueError):
            return _Pace()


def _write(path: Path, record: msgspec.Struct) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.encode(record) + b"\n")
