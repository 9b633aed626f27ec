"""The attributions owed by an answer that shows candidate points as well as pins."""

from collections.abc import Sequence

from postos.domain.attribution import Attribution, attributions
from postos.domain.location import Candidate
from postos.domain.station import Station


def credits_for(stations: Sequence[Station], candidates: Sequence[Candidate]) -> list[Attribution]:
    licenses = [station.location_license for station in stations]
    families = [family for station in stations for family in station.confirmed_by]
    return attributions([*licenses, *(candidate.license for candidate in candidates)], families)
