"""Whether the data is as it should be, for `status`, `doctor`, `/v1/health` and `/metrics`."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, NamedTuple

import msgspec
from sqlalchemy import func, select

from postos.directory.inputs import log
from postos.directory.queries.view import View
from postos.directory.stores import schema
from postos.domain.fields import about, described
from postos.domain.inputs import PRICES, REGISTRY, Input
from postos.pipeline.inputs import current_inputs

_inputs = schema.inputs.c
# An input can be held or given without the head moving. These change when that happens.
_LOG_STATE = select(
    func.count(),
    func.count().filter(_inputs.state == "held"),
    select(func.count()).select_from(schema.retractions).scalar_subquery(),
)


class Problem(msgspec.Struct, frozen=True):
    kind: Annotated[Literal["held", "old_prices"], about("Stable, for programs", "held")]
    cause: Annotated[str, about("For people", "registry.csv is held")]
    remedy: Annotated[str, about("What to do", "see `postos status`")]


class Health(msgspec.Struct, frozen=True, kw_only=True):
    status: Annotated[
        Literal["ok", "degraded"],
        about("`degraded` while it has `problems`; one that cannot serve answers 503", "ok"),
    ]
    generation: Annotated[int, about("The generation that readers see", 7)]
    published_at: Annotated[str, about("When it was published, in UTC", "2026-06-01T09:30:00Z")]
    rolled_back: Annotated[bool, about("Whether readers are held on it by a rollback", False)]
    editions: Annotated[
        dict[str, str | None],
        about("By UF, the edition of its latest whole snapshot", {"RJ": "2026-06-01"}),
    ]
    age_s: Annotated[
        int | None,
        about("Seconds since the stalest UF's snapshot; absent if one is undated", 86400),
    ]
    source_ages_s: Annotated[
        dict[str, int],
        about("That age, and of each other source that of its newest data", {"prices": 432000}),
    ]
    problems: Annotated[list[Problem], described("What needs a person")]


class _OfInputs(NamedTuple):
    """What is read from every input, and holds until one changes."""

    editions: dict[str, str | None]
    dated_at: dict[str, datetime]
    held: list[Problem]


def health(view: View) -> Health:
    log_state = tuple(view.connection.execute(_LOG_STATE).one())
    editions, dated_at, held = view.kept("health", lambda: _of_inputs(view), log_state)
    now, window = datetime.now(UTC), view.price_window()
    ages_s = {name: max(0, int((now - at).total_seconds())) for name, at in dated_at.items()}
    problems = list(held)
    if window and window.is_old:
        cause = f"the newest price is of {window.until}"
        problems.append(Problem("old_prices", cause, "run `postos sync --with prices`"))
    return Health(
        status="degraded" if problems else "ok",
        generation=view.generation.number,
        published_at=view.generation.published_at,
        rolled_back=view.head.rolled_back,
        editions=editions,
        age_s=ages_s.get(REGISTRY),
        source_ages_s=ages_s,
        problems=problems,
    )


def held_problems(known: Iterable[Input]) -> list[Problem]:
    held = (given.file for given in known if given.state == "held")
    return [Problem("held", f"{file} is held", "see why with `postos status`") for file in held]


def _of_inputs(view: View) -> _OfInputs:
    known, published_at = current_inputs(view.connection), view.generation.published_at
    dated_at: dict[str, datetime] = {}
    for given in known:
        if given.state == "applied" and not given.is_snapshot and given.kind != PRICES:
            source = given.scan.dataset if given.details.scan else given.kind
            at = _as_of(given.edition, given.given_at or published_at)
            dated_at[source] = max(at, dated_at.get(source, at))
    if window := view.price_window():
        dated_at[PRICES] = _as_of(window.until, published_at)
    latest = log.latest_snapshots(known)
    editions = {uf: latest[uf].edition for uf in sorted(latest)}
    if view.head.rolled_back:
        editions = view.generation.editions
    if editions and all(editions.values()):
        # A generation that readers were rolled back to may hold a UF that was retracted since.
        given_at = {uf: latest[uf].given_at if uf in latest else published_at for uf in editions}
        dated_at[REGISTRY] = min(_as_of(day, given_at[uf]) for uf, day in editions.items())
    held = held_problems(known)
    return _OfInputs({uf: day or None for uf, day in editions.items()}, dated_at, held)


def _as_of(edition: str, given_at: str) -> datetime:
    """An edition is only a day: the data is no newer than its end, nor than its loading."""
    given = datetime.fromisoformat(given_at)
    if not edition:
        return given
    day_start = datetime.fromisoformat(edition[:10]).replace(tzinfo=UTC)
    return min(day_start + timedelta(hours=23, minutes=59), given)
