"""A station as readers see it, in Python, JSON, exports and HTTP alike."""

import hashlib

import msgspec

# Changing this would change every station's id.
_ID_NAMESPACE = bytes.fromhex("6f1d5c0e8a434f6b9c572b7e0d3a91c4")


class Product(msgspec.Struct, frozen=True, gc=False):
    name: str
    tank_m3: float | None = None
    nozzles: int | None = None


class Station(msgspec.Struct, frozen=True, gc=False):
    """One station in one generation. An absent value is None; dates are ISO text."""

    station_id: str
    cnpj: str
    legal_name: str
    trade_name: str | None
    brand: str | None
    address: str | None
    street: str | None
    number: str | None
    complement: str | None
    district: str | None
    postal_code: str | None
    municipality: str
    municipality_ibge: str
    uf: str
    authorization_ref: str | None
    simp_ref: str | None
    authorization: str
    operation: str
    eligibility: str
    products: tuple[Product, ...]
    first_seen: str | None
    last_seen: str | None
    in_latest_snapshot: bool
    succeeded_by: str | None
    latitude: float | None
    longitude: float | None
    location_quality: str
    tier: str
    rule: str | None
    reason: str
    error_p95_m: float | None
    confirmed_by: tuple[str, ...]
    location_source: str | None
    location_license: str | None


class NearbyStation(Station, frozen=True, gc=False):
    distance_m: float


def station_id(cnpj: str) -> str:
    """The CNPJ's version 5 UUID, so that every workspace gives a station the same id."""
    # uuid.uuid5 gives the same, at three times the cost.
    text = hashlib.sha1(_ID_NAMESPACE + cnpj.encode(), usedforsecurity=False).hexdigest()
    variant = "89ab"[int(text[16], 16) & 3]
    return f"{text[:8]}-{text[8:12]}-5{text[13:16]}-{variant}{text[17:20]}-{text[20:32]}"
