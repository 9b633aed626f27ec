"""A release's tables as a Frictionless data package, with the short table that most people want."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from postos.domain.fields import Attribution, Field, about
from postos.domain.fuels import PricedStation, PriceWindow
from postos.domain.places.location import OSM_LICENSE
from postos.domain.station import FIELDS, Station, as_station_field, status_marks

DESCRIPTOR = "datapackage.json"
TITLE = "Fuel stations of Brazil"

_TYPES = {"text": "string", "code": "string", "uuid": "string", "list": "string"}
_TYPES |= {"decimal": "number"}
_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".geojson": "application/geo+json",
    ".parquet": "application/vnd.apache.parquet",
    ".dump": "application/zip",
}
_PRICE_COLUMNS = {
    "petrol_price": "GASOLINA COMUM",
    "ethanol_price": "ETANOL",
    "diesel_s10_price": "DIESEL S10",
}


def _current(fuel: str) -> msgspec.Meta:
    return about(f"The current price of {fuel}, in reais a litre", 5.99)


class ShortRow(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    cnpj: Annotated[str, as_station_field("cnpj")]
    name: Annotated[str, about("The trade name, else the legal name", "POSTO SOL")]
    sign: Annotated[str | None, as_station_field("sign")]
    address: Annotated[str | None, as_station_field("address")]
    municipality: Annotated[str, as_station_field("municipality")]
    uf: Annotated[str, as_station_field("uf")]
    latitude: Annotated[float | None, as_station_field("latitude")]
    longitude: Annotated[float | None, as_station_field("longitude")]
    location_quality: Annotated[str, as_station_field("location_quality")]
    caveats: Annotated[
        tuple[str, ...],
        about("`in doubt` (its pin), `absent`, `suspended` or `closed-temporarily`", ["absent"]),
    ]
    petrol_price: Annotated[Decimal | None, _current("regular petrol")] = None
    ethanol_price: Annotated[Decimal | None, _current("ethanol")] = None
    diesel_s10_price: Annotated[Decimal | None, _current("diesel S10")] = None
    collected_on: Annotated[
        str | None, about("The day of the oldest of those prices", "2026-06-02", "date")
    ] = None


def name_of(station: Station) -> str:
    return station.trade_name or station.legal_name


def caveats(station: Station) -> tuple[str, ...]:
    return *["in doubt"] * bool(station.location_doubt), *status_marks(station)


def short_row(station: Station, prices: Mapping[str, PricedStation]) -> ShortRow:
    """`prices` are the station's current ones, by fuel."""
    own = {column: prices[fuel] for column, fuel in _PRICE_COLUMNS.items() if fuel in prices}
    same = {name: getattr(station, name) for name in ShortRow.__struct_fields__ if name in FIELDS}
    same.update((column, price.price) for column, price in own.items())
    return ShortRow(
        **same,
        name=name_of(station),
        caveats=caveats(station),
        collected_on=min((price.collected_on for price in own.values()), default=None),
    )


class Resource(NamedTuple):
    path: str
    description: str
    fields: Mapping[str, Field] = {}


class Edition(NamedTuple):
    """What a release says of itself."""

    generation: int
    published_at: str
    editions: dict[str, str]
    """Of the registry, by UF."""
    price_window: PriceWindow | None
    attribution: list[Attribution]

    @property
    def is_under_odbl(self) -> bool:
        return any(credit.license == OSM_LICENSE for credit in self.attribution)

    @property
    def citation(self) -> str:
        credits = "; ".join(credit.credit for credit in self.attribution)
        day = self.published_at[:10]
        return f"{TITLE}, generation {self.generation}, {day}. Made with postos. {credits}."


def write_descriptor(
    folder: Path, edition: Edition, resources: Sequence[Resource], digests: Mapping[str, str]
) -> None:
    """Of files that are already there. `digests` has their SHA-256 by path."""
    credits, window = edition.attribution, edition.price_window
    odbl = " It holds OpenStreetMap data, so the Open Database License (ODbL) applies to it."
    descriptor = {
        "name": "postos",
        "title": TITLE,
        "description": "Stations, pins and prices from public data." + odbl * edition.is_under_odbl,
        "version": f"{edition.generation}.0.0",
        "created": edition.published_at,
        "generation": edition.generation,
        "editions": edition.editions,
        "price_window": window and {"since": window.since, "until": window.until},
        "citation": edition.citation,
        "licenses": [{"name": c.license, "title": c.terms} | _link(c) for c in credits],
        "sources": [{"title": c.credit} | _link(c) for c in credits],
        "resources": [_described(folder, each, digests[each.path]) for each in resources],
    }
    (folder / DESCRIPTOR).write_bytes(msgspec.json.format(msgspec.json.encode(descriptor)) + b"\n")


def _link(credit: Attribution) -> dict[str, str]:
    return {"path": credit.url} if credit.url else {}


def _described(folder: Path, resource: Resource, sha256: str) -> dict[str, object]:
    path = folder / resource.path
    described = {
        "name": path.name.replace(".", "-"),
        "description": resource.description,
        "path": resource.path,
        # To call Parquet a table would make every reader of the package need pandas.
        "type": "table" if path.suffix == ".csv" else "file",
        "format": path.suffix[1:],
        "mediatype": _MEDIA_TYPES[path.suffix],
        "bytes": path.stat().st_size,
        "hash": f"sha256:{sha256}",
    }
    fields = [
        {"name": name, "type": _TYPES.get(field.kind, field.kind), "description": field.meaning}
        for name, field in resource.fields.items()
    ]
    # Left to guess, readers take a separator or an encoding from the first rows.
    as_text = {"encoding": "utf-8", "dialect": {"delimiter": ","}} if path.suffix == ".csv" else {}
    return described | as_text | ({"schema": {"fields": fields}} if fields else {})
