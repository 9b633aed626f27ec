"""The credits and licences that must travel with a set of stations, as their sources declare."""

from collections.abc import Collection, Iterable, Sequence

from postos.domain.fields import Attribution
from postos.domain.places.location import Candidate
from postos.domain.station import Station
from postos.sources.publishers import DATASETS

_CREDITS = [dataset.credit for dataset in DATASETS.values() if dataset.credit]
_LICENSES = {c.attribution.family: {c.attribution.license, *c.other_licenses} for c in _CREDITS}


def attributions(
    location_licenses: Iterable[str | None], families: Iterable[str]
) -> list[Attribution]:
    """`families` are those that confirm a pin or are shown beside it, which counts as use."""
    # A place that merges several data sets joins their licences with AND.
    licenses = {
        name for stated in set(location_licenses) if stated for name in stated.split(" AND ")
    }
    used = {*families, *(family for family, own in _LICENSES.items() if own & licenses)}
    others = [
        Attribution("other", "Other points", name, "", "See each station's location_source.")
        for name in sorted(licenses.difference(*_LICENSES.values()))
    ]
    return [c.attribution for c in _CREDITS if c.always or c.attribution.family in used] + others


def attributions_of(
    stations: Collection[Station], candidates: Sequence[Candidate] = ()
) -> list[Attribution]:
    """`candidates` are the points that an answer shows beside the pins."""
    licenses = [station.location_license for station in stations]
    families = {family for station in stations for family in station.confirmed_by}
    for credit in _CREDITS:
        if credit.station_field and any(getattr(s, credit.station_field) for s in stations):
            families.add(credit.attribution.family)
    return attributions([*licenses, *(candidate.license for candidate in candidates)], families)
