"""How old the data that readers see is."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from postos.directory.inputs import runs
from postos.directory.queries.view import View
from postos.domain.dates import last_possible_day


class Freshness(NamedTuple):
    editions: dict[str, str | None]
    """By UF, the edition of its latest whole snapshot."""
    age_s: int | None
    """Of the stalest UF; None if one is undated or in the future, or none has a whole snapshot."""


class Editions(NamedTuple):
    """The part of freshness that reads every run, and holds until the head moves."""

    by_uf: dict[str, str | None]
    stalest_at: datetime | None


def freshness(view: View, now: datetime) -> Freshness:
    return freshness_of(editions_shown(view), now)


def freshness_of(editions: Editions, now: datetime) -> Freshness:
    since, tomorrow = editions.stalest_at, last_possible_day(now.date().isoformat())
    # Version 0.1 accepted an edition in the future, which says nothing of the data's age.
    if since is None or any((edition or "") > tomorrow for edition in editions.by_uf.values()):
        return Freshness(editions.by_uf, None)
    return Freshness(editions.by_uf, max(0, int((now - since).total_seconds())))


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
