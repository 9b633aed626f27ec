"""One fuel station that OpenStreetMap holds twice, usually as a node and as an outline."""

from collections.abc import Iterable
from operator import attrgetter

from msgspec.structs import replace

from postos.domain.address import join_address
from postos.domain.brands import brand_key
from postos.domain.evidence import OsmSite
from postos.domain.geo import haversine_m
from postos.domain.names import parse_name

SAME_FORECOURT_M = 30.0
"""From a node to the middle of its outline. Stations that face each other are further apart."""
SAME_DOOR_M = 60.0
"""The same when both state one address or CNPJ, which rules out the station opposite."""

_WINDOW_DEGREES = SAME_DOOR_M / 110_000
_TAGS = "name brand operator street housenumber km district city postal_code cnpj".split()
_ABSENT = ("", None)


def without_duplicates(rows: Iterable[OsmSite]) -> list[OsmSite]:
    """In the order given. The element with more tags stands for both, and gains the other's."""
    kept = {row.element: row for row in rows}
    by_latitude = sorted(kept.values(), key=attrgetter("latitude", "element"))
    for index, row in enumerate(by_latitude):
        for earlier in map(by_latitude.__getitem__, range(index - 1, -1, -1)):
            if row.latitude - earlier.latitude > _WINDOW_DEGREES:
                break
            other = kept.get(earlier.element)
            if other and _are_one_station(row, other):
                main, spare = sorted((row, other), key=_precedence)
                gained = {tag: getattr(spare, tag) for tag in _missing_tags(main)}
                del kept[spare.element]
                kept[main.element] = replace(main, **gained)
                break
    return list(kept.values())


def _missing_tags(row: OsmSite) -> list[str]:
    return [tag for tag in _TAGS if getattr(row, tag) in _ABSENT]


def _precedence(row: OsmSite) -> tuple[bool, int, str]:
    return not row.cnpj, len(_missing_tags(row)), row.osm_type


def _are_one_station(one: OsmSite, other: OsmSite) -> bool:
    """Two nodes are two stations, and so are two outlines unless they bear one name."""
    if abs(one.longitude - other.longitude) > 2 * _WINDOW_DEGREES:
        return False
    stated = {
        aspect: ours == theirs
        for (aspect, ours), theirs in zip(
            _identity(one).items(), _identity(other).values(), strict=True
        )
        if ours and theirs
    }
    if one.osm_type == other.osm_type and (one.osm_type == "node" or "name" not in stated):
        return False
    reach_m = SAME_DOOR_M if stated.keys() & {"cnpj", "door"} else SAME_FORECOURT_M
    gap_m = haversine_m(one.latitude, one.longitude, other.latitude, other.longitude)
    return gap_m <= reach_m and all(stated.values())


def _identity(row: OsmSite) -> dict[str, str]:
    name, address = parse_name(row.name), join_address(row.street, row.housenumber)
    return {
        "cnpj": row.cnpj,
        "brand": brand_key(row.brand),
        "name": name.key if name else "",
        "street": address.street_key,
        "door": address.number,
    }
