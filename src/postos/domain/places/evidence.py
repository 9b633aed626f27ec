"""What the sources say about where stations are. Absent text is empty; dates are ISO."""

from typing import Literal

import msgspec

from postos.domain.places.geo import point_fault

OsmType = Literal["node", "way", "relation"]
ApproxMethod = Literal["between_numbers", "near_number", "street", "postal_code", "district"]
"""Finest first."""


class AnpPoint(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """ANP's own point for a station, unchecked. The degrees are None if they could not be read."""

    latitude: float | None
    longitude: float | None
    source: Literal["anp-revendedores-api", "anp-web-export"]
    srid: str = ""
    crs_name: str = ""
    observed_at: str = ""
    origin: str = ""
    validation: str = ""

    @property
    def in_brazil(self) -> tuple[float, float] | None:
        """Its latitude and longitude, if they can be a station's."""
        if self.latitude is None or self.longitude is None:
            return None
        degrees = self.latitude, self.longitude
        return None if point_fault(*degrees) else degrees


class PmqcPoint(msgspec.Struct, frozen=True, gc=False):
    """Where a fuel-quality sample was logged, in EPSG:4674, with its latest sample there."""

    cnpj: str
    sample_ref: str
    observed_at: str
    latitude: float
    longitude: float


class OsmSite(msgspec.Struct, frozen=True, gc=False):
    osm_type: OsmType
    osm_id: int
    latitude: float
    longitude: float
    name: str = ""
    brand: str = ""
    operator: str = ""
    street: str = ""
    housenumber: str = ""
    district: str = ""
    city: str = ""
    postal_code: str = ""
    cnpj: str = ""
    """Bare and valid, or empty."""
    extracted_at: str = ""
    """The extract's timestamp in RFC 3339, if it states one."""
    source_sha256: str = ""
    brand_wikidata: str = ""
    km: float | None = None

    @property
    def element(self) -> str:
        """As in OpenStreetMap's URLs: `node/1`."""
        return f"{self.osm_type}/{self.osm_id}"

    @property
    def candidate_key(self) -> str:
        return f"osm:{self.element}"


class CnefePoint(msgspec.Struct, frozen=True, gc=False):
    """A census address of species 6 (other establishment), located at level 1 to 3."""

    address_id: str
    municipality_ibge: str
    street: str
    number: str
    """As `parse_number` gives it; empty for SN and for a kilometre."""
    latitude: float
    longitude: float
    level: int
    name: str = ""
    is_fuel: bool = False
    """Whether `name` says that this is a fuel station."""
    km: float | None = None
    district: str = ""
    postal_code: str = ""
    source_sha256: str = ""
    block: str = ""
    lot: str = ""


class CensusAnchor(msgspec.Struct, frozen=True, gc=False):
    """Where the census's addresses put one that was sought. It is none of those addresses."""

    municipality_ibge: str
    address_key: str
    """`SoughtAddress.key`."""
    method: ApproxMethod
    latitude: float
    longitude: float
    spread_m: float
    """How far from the point the addresses around it leave room for."""
    course_wkb: bytes = b""
    """The lines along which the town's streets of that name run. An older scan has none."""


class ReceitaEstablishment(msgspec.Struct, frozen=True, gc=False):
    cnpj: str
    trade_name: str
    status: str
    """One of nula, ativa, suspensa, inapta and baixada; empty if the code is unknown."""
    opened_on: str
    street: str
    number: str
    """As published."""
    complement: str
    district: str
    postal_code: str
    uf: str
    municipality_code_receita: str
    """Receita's own code, never an IBGE one."""


class Place(msgspec.Struct, frozen=True, gc=False):
    """A fuel station in a directory of businesses: a witness to a pin, never its source."""

    place_id: str
    latitude: float
    longitude: float
    name: str = ""
    brand: str = ""
    address: str = ""
    locality: str = ""
    postal_code: str = ""
    confidence: float | None = None
    license: str = ""


class Boundary(msgspec.Struct, frozen=True, array_like=True):
    municipality_ibge: str
    wkb: bytes


class Evidence(msgspec.Struct, frozen=True, kw_only=True):
    osm: list[OsmSite] = []
    cnefe: list[CnefePoint] = []
    anchors: list[CensusAnchor] = []
    receita: list[ReceitaEstablishment] = []
    places: dict[str, list[Place]] = {}
    """By family, such as `overture`."""
    boundaries_wkb: dict[str, bytes] = {}
    """Valid polygons by IBGE municipality code."""
