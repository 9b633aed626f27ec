"""Two editions of invented stations, with every case that the map must show."""

import json
from datetime import date

from tests.samples import (
    cnpj,
    inspected,
    price,
    row,
    write_api_page,
    write_assays,
    write_inspections,
    write_survey,
)

# The first sixty, which OSM maps 30 m from ANP's point, measure the error of that point.
MEASURED = range(1, 61)
WEST, EAST, TWIN, OTHER_TWIN, REBRANDED, BARE, ABROAD, GONE, SOLD, BOUGHT, NEW = range(61, 72)
REVIEWED, FAR_AWAY, FAR_AND_NEW = 3, 72, 73
PETROL, GAS = "GASOLINA C COMUM", "GÁS NATURAL VEICULAR"
# WEST is not surveyed in the third week.
WEEKS = ("21/05/2024", "28/05/2024", "04/06/2024", "11/06/2024", "18/06/2024")
PETROL_PRICES = {
    WEST: ("6,19", "6,29", None, "6,39", "6,49"),
    REBRANDED: ("5,79", "5,79", "5,89", "5,89", "5,99"),
    NEW: ("6,09", "6,09", "6,19", "6,19", "6,29"),
}
_IN_RIO = {"UF": "RJ", "MUNICIPIO": "NITEROI", "BAIRRO": "ICARAI"}


def build_region(site, folder):
    measured = [
        row(n, RAZAOSOCIAL=f"POSTO JATOBA {n} LTDA", point=(-15.6 + n / 200, -56.1))
        for n in MEASURED
    ]
    lasting = [
        *measured,
        row(WEST, point=(-15.7, -56.2), BAIRRO="JARDIM DO PORTO"),
        row(EAST, point=(-15.7, -56.19975)),
        row(TWIN, point=(-15.703, -56.2)),
        row(OTHER_TWIN, point=(-15.703, -56.2)),
        row(BARE, products=[], MUNICIPIO="VARZEA GRANDE"),
        row(ABROAD, point=(48.85, 2.35)),
    ]
    march = [
        row(REBRANDED, point=(-15.71, -56.2), BANDEIRA="IPIRANGA"),
        row(GONE, point=(-15.8, -56.2)),
        row(SOLD, point=(-15.8, -56.1)),
    ]
    june = [
        row(REBRANDED, point=(-15.71, -56.2), BANDEIRA="RAIZEN", products=[PETROL, GAS]),
        row(BOUGHT, point=(-15.8, -56.1), ENDERECO=row(SOLD)["ENDERECO"]),
        row(NEW, point=(-15.8, -56.0)),
    ]
    osm = folder / "osm.geojson"
    osm.write_text(json.dumps({"type": "FeatureCollection", "features": [*map(_site, MEASURED)]}))
    prices = [
        price(number, amount, day, "GASOLINA")
        for number, amounts in PETROL_PRICES.items()
        for day, amount in zip(WEEKS, amounts, strict=True)
        if amount
    ]
    prices.append(price(REBRANDED, "4,59", WEEKS[-1], "GNV"))
    failed = (WEST, "1", "2024-06-03", "Teor de Metanol", "2", "Não")
    visits = [inspected(WEST, date(2024, month, 2), 100 + month) for month in range(1, 5)]
    observations = (
        write_survey(folder / "prices.csv", prices),
        write_assays(folder / "samples.csv", [failed]),
        write_inspections(folder / "inspections.xlsx", visits),
    )
    first = write_api_page(folder / "march.json", lasting + march)
    site.run("build", first, osm, "--edition", "2024-03-20")
    second = write_api_page(folder / "june.json", lasting + june)
    site.run("build", second, *observations, "--edition", "2024-06-20")
    site.run("review", "accept", cnpj(REVIEWED), "--reviewer", "first")
    return site


def add_another_state(site, folder):
    """With two editions of its own."""
    old = row(FAR_AWAY, point=(-22.9, -43.1), **_IN_RIO)
    new = row(FAR_AND_NEW, point=(-22.91, -43.1), **_IN_RIO)
    for edition, rows in (("2024-04-10", [old]), ("2024-05-10", [old, new])):
        site.run("build", write_api_page(folder / f"{edition}.json", rows), "--edition", edition)
    return site


def _site(number):
    tags = {"@id": f"node/{number}", "amenity": "fuel", "name": f"Posto Jatobá {number}"}
    tags |= {"addr:city": "Cuiabá", "addr:street": "Rua das Acácias"}
    tags["addr:housenumber"] = str(10 * number)
    point = {"type": "Point", "coordinates": [-56.1, -15.6 + number / 200 + 0.00027]}
    return {"type": "Feature", "properties": tags, "geometry": point}
