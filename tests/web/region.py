"""Two editions of invented stations, with every case that the map must show."""

import json

from tests.samples import price, row, write_api_page, write_survey

# The first sixty, which OSM maps 30 m from ANP's point, measure the error of that point.
MEASURED = range(1, 61)
WEST, EAST, TWIN, OTHER_TWIN, REBRANDED, BARE, ABROAD, GONE, SOLD, BOUGHT, NEW = range(61, 72)
PETROL, GAS = "GASOLINA C COMUM", "GÁS NATURAL VEICULAR"


def build_region(site, folder):
    measured = [
        row(n, RAZAOSOCIAL=f"POSTO JATOBA {n} LTDA", point=(-15.6 + n / 200, -56.1))
        for n in MEASURED
    ]
    lasting = [
        *measured,
        row(WEST, point=(-15.7, -56.2)),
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
    prices = [price(WEST, "6,49", product="GASOLINA"), price(REBRANDED, "5,99", product="GASOLINA")]
    first = write_api_page(folder / "march.json", lasting + march)
    site.run("build", first, osm, "--edition", "2024-03-20")
    second = write_api_page(folder / "june.json", lasting + june)
    site.run("build", second, write_survey(folder / "p.csv", prices), "--edition", "2024-06-20")
    return site


def _site(number):
    tags = {"@id": f"node/{number}", "amenity": "fuel", "name": f"Posto Jatobá {number}"}
    tags |= {"addr:city": "Cuiabá", "addr:street": "Rua das Acácias"}
    tags["addr:housenumber"] = str(10 * number)
    point = {"type": "Point", "coordinates": [-56.1, -15.6 + number / 200 + 0.00027]}
    return {"type": "Feature", "properties": tags, "geometry": point}
