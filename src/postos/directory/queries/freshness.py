"""How old the data that readers see is."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from postos.directory.inputs import runs
from postos.directory.queries.view import View


class Freshness(NamedTuple):
    editions: dict[str, str | None]
    """By UF, the edition of its latest whole snapshot."""
    age_s: int | None
    """Of the stalest UF; None if one is undated, or none has a whole snapshot."""


class Editions(NamedTuple):
    """The part of freshness that reads every run, and holds until the head moves."""

    by_uf: dict[str, str | None]
    stalest_at: datetime | None


def freshness(view: View, now: datetime) -> Freshness:
    return freshness_of(editions_shown(view), now)


def freshness_of(editions: Editions, now: datetime) -> Freshness:
    since = editions.stalest_at
    return Freshness(editions.by_uf, max(0, int((now - since).total_seconds())) if since else None)


def editions_shown(view: View) -> Editions:
    latest = runs.latest_snapshots(runs.all_runs(view.connection))
    editions = {uf: latest[uf].edition or None for uf in sorted(latest)}
    if view.head.rolled_back:
        editions = {uf: edition or None for uf, edition in view.generation.editions.items()}
    if not editions or None in editions.values():
        return Editions(editions, None)
    # A generation that readers were rolled back to may hold a UF that was retracted since.
    loaded = dict.fromkeys(editions, view.generation.published_at)
    loaded |= {uf: run.loaded_at for uf, run in latest.items()}
    oldest = min(_as_of(edition or "", loaded[uf]) for uf, edition in editions.items())
    return Editions(editions, oldest)


def _as_of(edition: str, loaded_at: str) -> datetime:
    """An edition is only a day: the data is no newer than its end, nor than its loading."""
    day_end = datetime.fromisoformat(edition).replace(tzinfo=UTC) + timedelta(hours=23, minutes=59)
    return min(day_end, datetime.fromisoformat(loaded_at))
