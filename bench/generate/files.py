"""Write a generated country's registry, API pages and boundaries in their publishers' layouts.

python -m bench.generate.files OUT --stations 46000
"""

import argparse
import csv
import json
import random
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

import msgspec
import shapely

from bench.generate.country import Country, Plan, generate_country
from postos.domain.places.location import Listing
from postos.domain.text import ascii_upper
from postos.sources.anp.registry import OPEN_DATA

PAGE_SIZE = 5000
_API_KEYS = (
    "codigoSIMP autorizacao dataPublicacao razaoSocial cnpj endereco complemento bairro cep uf "
    "municipio distribuidora dataVinculacao"
).split()
_PRODUCTS = (
    "GASOLINA C COMUM",
    "ETANOL HIDRATADO COMUM",
    "ÓLEO DIESEL B S10 - COMUM",
    "GASOLINA C COMUM ADITIVADA",
    "ÓLEO DIESEL B S500 - COMUM",
    "GÁS NATURAL VEICULAR",
)


def write_registry(path: Path, listings: Iterable[Listing]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter=";")
        writer.writerow(OPEN_DATA.columns)
        writer.writerows(map(_registry_row, listings))
    return path


def write_api_pages(folder: Path, listings: Sequence[Listing]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for uf, group in groupby(sorted(listings, key=lambda s: s.uf), key=lambda s: s.uf):
        records = list(map(_api_record, group))
        starts = range(0, len(records), PAGE_SIZE)
        for number, start in enumerate(starts, start=1):
            paging = {"numeroPagina": number, "tamanhoPagina": PAGE_SIZE}
            paging |= {"totalRegistro": len(records), "totalPagina": len(starts)}
            reply = {"status": 200, "title": "Dados Encontrados", "succeeded": True}
            reply |= {"data": records[start : start + PAGE_SIZE], "searchPageFilter": paging}
            (folder / f"{uf}-{number}.json").write_bytes(msgspec.json.encode(reply))
    return folder


def write_boundaries(path: Path, country: Country) -> Path:
    features = [
        {
            "type": "Feature",
            "properties": {"codarea": code},
            "geometry": json.loads(shapely.to_geojson(shapely.from_wkb(wkb))),
        }
        for code, wkb in country.evidence.boundaries_wkb.items()
    ]
    path.write_bytes(msgspec.json.encode({"type": "FeatureCollection", "features": features}))
    return path


def with_changes(listings: Sequence[Listing], share: float) -> list[Listing]:
    """The next day's stations: this share of them has another brand."""
    changed = set(random.Random(2).sample(range(len(listings)), round(share * len(listings))))
    return [
        msgspec.structs.replace(listing, brand="RODOIL") if index in changed else listing
        for index, listing in enumerate(listings)
    ]


def _day_first(iso_date: str) -> str:
    return "/".join(reversed(iso_date.split("-")))


def _registry_row(station: Listing) -> list[str]:
    return [
        station.cnpj[1:8],
        f"PR/{station.uf}{station.cnpj[:7]}",
        _day_first(station.authorized_on),
        station.legal_name,
        station.cnpj,
        station.address.published,
        station.complement,
        station.district,
        station.postal_code.lstrip("0"),
        station.uf,
        ascii_upper(station.municipality),
        station.brand,
        _day_first(station.brand_since),
    ]


def _api_record(station: Listing) -> dict[str, object]:
    point, size = station.anp_point, int(station.cnpj[-2:])
    products = [
        {
            "produto": name,
            "tancagem": 15 * (1 + size % 3),
            "unidMedidaTancagem": "m³",
            "qtdeBicos": 4,
        }
        for name in _PRODUCTS[: 3 + size % 4]
    ]
    return dict(zip(_API_KEYS, _registry_row(station), strict=True)) | {
        "classe": "",
        "produtos": products,
        "latitude": f"{point.latitude:.7f}" if point else "",
        "longitude": f"{point.longitude:.7f}" if point else "",
        "validacao": "Posição Geográfica não validada" if point else "",
        "estimativaAcuracia": "",
        "srid": point.srid if point else "",
        "src": point.crs_name if point else "",
        "dataObtencao": _day_first(point.observed_at) if point else "",
        "origemInformacao": "Preposto da empresa" if point else "",
        "situacaoConstatada": "",
        "observacao": "",
        "statusSIGAF": "",
        "inadimplenciaPMQC": [],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--stations", type=int, default=46_000)
    arguments = parser.parse_args()
    country = generate_country(Plan(stations=arguments.stations))
    write_api_pages(arguments.out / "api", country.listings)
    write_registry(arguments.out / "registry.csv", country.listings)
    write_boundaries(arguments.out / "boundaries.geojson", country)


if __name__ == "__main__":
    main()
