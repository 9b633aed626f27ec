"""A station as readers see it, in Python, JSON, exports and HTTP alike."""

import hashlib
from typing import Annotated

import msgspec

from postos.domain.fields import about, fields_of

# Changing this would change every station's id.
_ID_NAMESPACE = bytes.fromhex("6f1d5c0e8a434f6b9c572b7e0d3a91c4")
_MARKED_STATES = ("suspended", "revoked", "closed", "closed-temporarily")


class Product(msgspec.Struct, frozen=True, gc=False):
    name: Annotated[str, about("The fuel as ANP names it", "ETANOL HIDRATADO COMUM")]
    tank_m3: Annotated[float | None, about("Its tanks' capacity in cubic metres", 15.0)] = None
    nozzles: Annotated[int | None, about("How many nozzles serve it", 4)] = None


class Station(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """One station in one generation. An absent value is None; dates are ISO text."""

    station_id: Annotated[
        str,
        about(
            "A UUID that never changes, and is the same in every workspace",
            "ba509aff-b93b-5a2b-8c92-340569028b9b",
            "uuid",
        ),
    ]
    cnpj: Annotated[
        str, about("14 digits or letters, without punctuation", "11222333000181", "code")
    ]
    legal_name: Annotated[
        str, about("Razão social. It can be a person's, with any CPF masked", "POSTO EXEMPLO LTDA")
    ]
    trade_name: Annotated[
        str | None,
        about("Nome fantasia, from the registry, else Receita, else the price survey", "POSTO SOL"),
    ]
    brand: Annotated[
        str | None,
        about(
            "The distributor as ANP names it: RAIZEN for Shell, BANDEIRA BRANCA for none", "RAIZEN"
        ),
    ]
    address: Annotated[str | None, about("The address line as published", "RUA DAS FLORES, 120")]
    street: Annotated[str | None, about("The street in that line", "RUA DAS FLORES")]
    number: Annotated[
        str | None, about("The house number in that line; absent for S/N", "120", "code")
    ]
    complement: Annotated[str | None, about("As published. It often holds the kilometre", "KM 12")]
    district: Annotated[str | None, about("Bairro", "CENTRO")]
    postal_code: Annotated[str | None, about("CEP, 8 digits", "24020005", "code")]
    municipality: Annotated[str, about("IBGE's name for it", "Niterói")]
    municipality_ibge: Annotated[str, about("IBGE's 7-digit code", "3303302", "code")]
    uf: Annotated[str, about("The state", "RJ")]
    authorization_ref: Annotated[
        str | None, about("ANP's authorisation number. It is not unique", "PR/RJ0012345")
    ]
    simp_ref: Annotated[str | None, about("ANP's SIMP code", "1012345", "code")]
    authorization: Annotated[
        str, about("`unknown`, `authorized`, `suspended` or `revoked`", "unknown")
    ]
    operation: Annotated[
        str, about("`unknown`, `operating`, `closed-temporarily` or `closed`", "unknown")
    ]
    eligibility: Annotated[
        str, about("`pending`, `eligible`, `ineligible` or `withdrawn`", "pending")
    ]
    products: Annotated[
        tuple[Product, ...],
        about(
            "Each has `name`, `tank_m3` and `nozzles`. Empty if no source gave them",
            [{"name": "ETANOL HIDRATADO COMUM", "tank_m3": 15.0, "nozzles": 4}],
        ),
    ]
    first_seen: Annotated[
        str | None, about("The first edition of the registry that listed it", "2025-02-10", "date")
    ]
    last_seen: Annotated[
        str | None, about("The latest edition that listed it", "2026-06-01", "date")
    ]
    in_latest_snapshot: Annotated[
        bool, about("Whether its UF's latest snapshot lists it. Absence is not closure", True)
    ]
    succeeded_by: Annotated[
        str | None,
        about(
            "The `station_id` of the station that took over its site",
            "9d578406-299d-5419-8c25-d33ef885338b",
            "uuid",
        ),
    ]
    latitude: Annotated[
        float | None, about("Degrees north on WGS 84; absent without a pin", -22.8942)
    ]
    longitude: Annotated[float | None, about("Degrees east", -43.1221)]
    location_quality: Annotated[
        str,
        about(
            "Best first: `reviewed`, `osm-mapped`, `anp-reported`, `address-point`, `unknown`",
            "anp-reported",
        ),
    ]
    tier: Annotated[
        str,
        about(
            "`L1` reviewed, or ANP's point at an OSM site with its CNPJ or address, `L2` an OSM "
            "site, `L3` ANP's point, confirmed or not, `L4` a census address, `L5` no pin",
            "L3",
        ),
    ]
    rule: Annotated[str | None, about("The rule that gave the pin", "anp_point")]
    reason: Annotated[str, about("Why it has this tier and no better one", "missing_osm")]
    error_p95_m: Annotated[
        float | None,
        about(
            "The 95th-percentile error of such pins in metres; absent if unmeasured or in doubt",
            48.0,
        ),
    ]
    confirmed_by: Annotated[
        tuple[str, ...],
        about(
            "Other source families that place a station at the pin: `anp`, `cnefe`, `osm`, "
            "`overture`",
            ["cnefe"],
        ),
    ]
    location_source: Annotated[str | None, about("Where the point came from", "registry-api")]
    location_license: Annotated[str | None, about("The licence of that point", "ANP-open-data")]
    approx_latitude: Annotated[
        float | None,
        about("Of a station without a pin, about where its address lies. It is no pin", -22.8951),
    ] = None
    approx_longitude: Annotated[float | None, about("Degrees east", -43.1208)] = None
    approx_radius_m: Annotated[
        float | None, about("The station should lie within this many metres of there", 120.0)
    ] = None
    approx_method: Annotated[
        str | None,
        about(
            "`between_numbers`, `near_number`, `street`, `postal_code` or `district`",
            "between_numbers",
        ),
    ] = None
    location_doubt: Annotated[
        str | None,
        about(
            "Why the pin may be wrong: `far_from_address`, `far_from_street`, "
            "`far_from_match` or `far_from_samples`",
            "far_from_samples",
        ),
    ] = None
    cnpj_root: Annotated[
        str | None,
        about("The CNPJ's first 8 characters, shared by a company's stations", "11222333", "code"),
    ] = None
    sign: Annotated[
        str | None, about("The brand as the forecourt shows it; absent if unbranded", "Shell")
    ] = None
    authorized_on: Annotated[
        str | None, about("When its authorisation was published", "2019-05-14", "date")
    ] = None
    brand_since: Annotated[
        str | None, about("When it was linked to its present distributor", "2021-08-02", "date")
    ] = None
    predecessor: Annotated[
        str | None,
        about(
            "The `station_id` of the station whose site it took over",
            "5b0c7d0e-3f7a-5c1d-9a55-0d3f6f1f7a10",
            "uuid",
        ),
    ] = None
    street_distance_m: Annotated[
        float | None, about("Metres from the pin to its street, where the census has that", 12.0)
    ] = None


class NearbyStation(Station, frozen=True, gc=False, kw_only=True):
    distance_m: Annotated[float, about("Metres from the point that was asked for", 412.5)]


class RouteStation(Station, frozen=True, gc=False, kw_only=True):
    distance_m: Annotated[float, about("Metres from the route, in a straight line", 38.2)]
    route_km: Annotated[float, about("Kilometres from the route's start to there", 112.408)]


FIELDS = fields_of(Station)


def as_station_field(name: str) -> msgspec.Meta:
    """For a field of another record that means the same."""
    return about(FIELDS[name].meaning, FIELDS[name].example, FIELDS[name].kind)


def status_marks(station: Station) -> list[str]:
    """What a table says beside a station that may not be open."""
    marks = [s for s in (station.authorization, station.operation) if s in _MARKED_STATES]
    if station.succeeded_by or not station.in_latest_snapshot:
        marks.append("taken over" if station.succeeded_by else "absent")
    return marks


def station_id(cnpj: str) -> str:
    """The CNPJ's version 5 UUID, so that every workspace gives a station the same id."""
    # uuid.uuid5 gives the same, at three times the cost.
    text = hashlib.sha1(_ID_NAMESPACE + cnpj.encode(), usedforsecurity=False).hexdigest()
    variant = "89ab"[int(text[16], 16) & 3]
    return f"{text[:8]}-{text[8:12]}-5{text[13:16]}-{variant}{text[17:20]}-{text[20:32]}"
