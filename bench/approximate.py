"""How true approximate positions and `far_from_address` are, through `postos.build`.

python -m bench.approximate hidden CNEFE_GEOJSON [--stations 300] [--seed 1]
python -m bench.approximate generated [--stations 5000] [--seed 1]

`hidden` makes stations of a real town's establishments, and takes their rows out of its census.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import postos
from bench.evidence import cnefe_files, osm_files
from bench.generate.country import Plan, Point, generate_country
from bench.generate.files import write_api_pages, write_boundaries, write_registry
from postos.domain.addresses.address import parse_address
from postos.domain.addresses.municipality import UF_CODES, bundled_table
from postos.domain.identity.cnpj import with_check_digits
from postos.domain.places.geo import haversine_m
from postos.domain.places.location import Listing
from postos.sources.archives import unwrap

Shares = dict[str, tuple[int, int]]
"""By what was counted, how many out of how many."""


def hidden(census_path: Path, folder: Path, count: int, seed: int) -> Shares:
    """Every row at a chosen street and number goes, and the registry gives a town-wide CEP."""
    with unwrap(census_path)[0].open(2**31) as stream:
        census = json.load(stream)
    businesses = [f for f in census["features"] if int(f["properties"]["COD_ESPECIE"]) == 6]
    chosen = random.Random(seed).sample(businesses, count)
    gone = {_door(feature) for feature in chosen}
    census["features"] = [f for f in census["features"] if _door(f) not in gone]
    (folder / "cnefe.json").write_text(json.dumps(census))
    listings = [_listing(row, f["properties"]) for row, f in enumerate(chosen, start=1)]
    points = [tuple(feature["geometry"]["coordinates"][::-1]) for feature in chosen]
    stations = _built(folder, write_registry(folder / "anp.csv", listings), folder / "cnefe.json")
    truth = {listing.cnpj: point for listing, point in zip(listings, points, strict=True)}
    return _position_shares(stations, truth)


def generated(folder: Path, count: int, seed: int) -> Shares:
    country = generate_country(Plan(count, seed))
    stations = _built(
        folder,
        write_registry(folder / "anp.csv", country.listings),
        write_api_pages(folder / "api", country.listings),
        write_boundaries(folder / "boundaries.geojson", country),
        *cnefe_files(folder, country, 0, as_published=False),
        *osm_files(folder, country, 10 * count, as_published=False),
    )
    truth, far_off = country.truth, country.planted.anp_far_off
    from_anp = [s for s in stations if s.location_quality == "anp-reported"]
    wrong = [s for s in from_anp if s.cnpj in far_off and s.number]
    right = [s for s in from_anp if _error_m(s, truth) <= 150]
    windowed = [s for s in stations if s.rule == "osm_window"]
    return _position_shares(stations, truth) | {
        "far-off pins at a number, in doubt": _share(wrong, lambda s: s.location_doubt),
        "right pins in doubt": _share(right, lambda s: s.location_doubt),
        "right pins far_from_address": _share(
            right, lambda s: s.location_doubt == "far_from_address"
        ),
        "osm_window pins within 150 m": _share(windowed, lambda s: _error_m(s, truth) <= 150),
    }


def _door(feature: Mapping[str, Any]) -> str:
    fields = feature["properties"]
    has_number = parse_address(fields["LOGRAD_NUM"]).number
    return str(fields["LOGRAD_NUM"] if has_number else fields["COD_UNICO_ENDERECO"])


def _listing(serial: int, fields: Mapping[str, Any]) -> Listing:
    code = str(fields["COD_MUNICIPIO"])
    return Listing(
        cnpj=with_check_digits(f"{serial:08}0001"),
        legal_name="POSTO DE COMBUSTIVEIS LTDA",
        address=parse_address(fields["LOGRAD_NUM"]),
        municipality=bundled_table().name(code),
        municipality_ibge=code,
        uf=next(uf for uf, number in UF_CODES.items() if str(number) == code[:2]),
        brand="BANDEIRA BRANCA",
        district=fields["DSC_LOCALIDADE"],
        postal_code=f"{str(fields['CEP']).zfill(8)[:4]}0000",
        authorized_on="2020-01-15",
        brand_since="2020-01-15",
    )


def _built(folder: Path, *paths: Path) -> list[postos.Station]:
    postos.build(paths, workspace=folder / "workspace")
    with postos.open(folder / "workspace") as directory:
        return directory.list()


def _error_m(station: postos.Station, truth: Mapping[str, Point]) -> float:
    point = station.latitude, station.longitude
    if station.approx_method:
        point = station.approx_latitude, station.approx_longitude
    return haversine_m(*point, *truth[station.cnpj])


def _position_shares(stations: Sequence[postos.Station], truth: Mapping[str, Point]) -> Shares:
    unpinned = [station for station in stations if station.rule is None]
    placed = [station for station in unpinned if station.approx_method]
    return {
        "with a pin or a position": _share(stations, lambda s: s.rule or s.approx_method),
        "unpinned with a position": _share(unpinned, lambda s: s.approx_method),
        "positions within 150 m": _share(placed, lambda s: _error_m(s, truth) <= 150),
        "positions inside their radius": _share(
            placed, lambda s: _error_m(s, truth) <= s.approx_radius_m
        ),
    }


def _share(stations: Sequence[postos.Station], holds: Callable[..., object]) -> tuple[int, int]:
    return sum(bool(holds(station)) for station in stations), len(stations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=("hidden", "generated"))
    parser.add_argument("census", type=Path, nargs="?")
    parser.add_argument("--stations", type=int)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.data == "hidden" and not options.census:
        parser.error("`hidden` needs a town's CNEFE file in the GeoJSON edition")
    with tempfile.TemporaryDirectory(prefix="postos-bench-") as scratch:
        if options.data == "hidden":
            shares = hidden(options.census, Path(scratch), options.stations or 300, options.seed)
        else:
            shares = generated(Path(scratch), options.stations or 5000, options.seed)
    for what, (count, total) in shares.items():
        print(f"{what:36}{count:7,} of {total:7,}{count / max(total, 1):8.2%}")


if __name__ == "__main__":
    main()
