"""What every format writes: one generation's stations, and the credits that they need."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, NamedTuple

import msgspec

from postos.domain.attribution import Attribution
from postos.domain.fields import Field, about
from postos.domain.location import Candidate
from postos.domain.station import FIELDS, Station


class FlaggedStation(Station, frozen=True, gc=False):
    published: Annotated[bool, about("Whether the point is the station's pin", True)]


class Selection(NamedTuple):
    """It holds no time of day, so the same generation always gives the same bytes."""

    generation: int
    stations: Sequence[Station]
    attribution: list[Attribution]
    fields: Mapping[str, Field] = FIELDS


def with_candidate(
    station: Station, candidates: Iterable[Candidate], errors_p95_m: Mapping[str, float]
) -> FlaggedStation:
    """Tier and quality stay as they are, so that a candidate can never pass for a pin."""
    is_pinned = station.latitude is not None
    flagged = FlaggedStation(**msgspec.structs.asdict(station), published=is_pinned)
    best = next((candidate for candidate in candidates if candidate.outcome == "withheld"), None)
    if is_pinned or best is None:
        return flagged
    return msgspec.structs.replace(
        flagged,
        latitude=best.latitude,
        longitude=best.longitude,
        rule=best.rule,
        reason=best.reason,
        error_p95_m=errors_p95_m.get(best.rule),
        location_source=best.source,
        location_license=best.license,
    )


def credit_lines(generation: int, credits: Iterable[Attribution]) -> list[str]:
    title = f"Station data from generation {generation} of a postos directory."
    return [title, *map(str, credits)]
