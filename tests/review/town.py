"""An invented corner of Cuiabá with a station for each case that reviews and hand-offs meet."""

import json

from pyproj import Geod

from tests.samples import cnpj, row, write_api_page

BY_ADDRESS, BY_TAG, FAR_TAG, ANP_ONLY, MAPPED, CENSUS, NOWHERE, SAMPLED, NAMED = map(
    cnpj, range(1, 10)
)
"""L1, L1, L1 at 180 m, L3, L2, L4, L5, L2 with a PMQC point, and a withheld name match."""

_STREETS = "AROEIRA BURITI CEDRO FIGUEIRA JATOBA PEQUI SUCUPIRA TAMBORIL".split()
CNEFE_HEADER = (
    "COD_UNICO_ENDERECO;COD_MUNICIPIO;CEP;DSC_LOCALIDADE;NOM_TIPO_SEGLOGR;NOM_TITULO_SEGLOGR;"
    "NOM_SEGLOGR;NUM_ENDERECO;DSC_MODIFICADOR;LATITUDE;LONGITUDE;NV_GEO_COORD;COD_ESPECIE;"
    "DSC_ESTABELECIMENTO"
)


def place(number):
    """Station `number`'s true place; they lie about a kilometre apart."""
    return round(-15.6012 + number / 100, 4), -56.0971


def moved(point, distance_m, azimuth=90):
    longitude, latitude, _ = Geod(ellps="WGS84").fwd(point[1], point[0], azimuth, distance_m)
    return latitude, longitude


def at(point):
    return "--lat", f"{point[0]:.9f}", "--lon", f"{point[1]:.9f}"


def stations():
    listed = [row(n, ENDERECO=f"RUA {street}, {10 * n}") for n, street in enumerate(_STREETS, 1)]
    # Apart, or the one census row would stand for every station's postcode and district.
    listed[5] |= {"CEP": "78006000", "BAIRRO": "PORTO"}
    pointed = [station | {"point": place(n)} for n, station in enumerate(listed[:4], 1)]
    named = row(9, RAZAOSOCIAL="POSTO JACARANDA LTDA", ENDERECO="ESTRADA DO MOINHO, S/N")
    return [*pointed, *listed[4:], named]


def osm_site(number, distance_m, osm_type="node", **tags):
    latitude, longitude = moved(place(number), distance_m)
    return {
        "type": "Feature",
        "id": f"{osm_type}/{number}",
        "properties": {"@id": f"{osm_type}/{number}", "amenity": "fuel", **tags},
        "geometry": {"type": "Point", "coordinates": [round(longitude, 7), round(latitude, 7)]},
    }


def _door(number):
    address = {"addr:street": f"Rua {_STREETS[number - 1]}", "addr:housenumber": str(10 * number)}
    return address | {"addr:city": "Cuiabá", "brand": "BR"}


def write_osm(path, sites):
    extract = {"type": "FeatureCollection", "timestamp": "2024-07-01T00:00:00Z", "features": sites}
    path.write_text(json.dumps(extract))
    return path


def write_town(folder):
    folder.mkdir()
    write_api_page(folder / "api.json", stations())
    sites = [
        osm_site(1, 20, **_door(1)),
        osm_site(2, 120, **{"ref:vatin": f"BR{BY_TAG}"}),
        osm_site(3, 180, **{"ref:vatin": f"BR{FAR_TAG}"}),
        osm_site(5, 0, "way", name="Posto <b>&</b> " + "Longo " * 40, **_door(5)),
        osm_site(8, 0, **_door(8)),
        osm_site(9, 0, name="Posto Jacarandá"),
    ]
    write_osm(folder / "osm.geojson", sites)
    ring = [[-56.2, -15.7], [-56.0, -15.7], [-56.0, -15.4], [-56.2, -15.4], [-56.2, -15.7]]
    polygon = {"type": "Polygon", "coordinates": [ring]}
    town = {"type": "Feature", "properties": {"codarea": "5103403"}, "geometry": polygon}
    boundaries = {"type": "FeatureCollection", "features": [town]}
    (folder / "boundaries.geojson").write_text(json.dumps(boundaries))
    (folder / "cnefe.csv").write_text(
        f"{CNEFE_HEADER}\n"
        "6;5103403;78006000;PORTO;RUA;;PEQUI;60;;{};{};1;6;AUTO POSTO\n".format(*place(6))
    )
    (folder / "pmqc.csv").write_text(
        "AmostraId;CnpjPosto;DataColeta;Latitude;Longitude\n"
        + "A4;{};2024-03-10;{:.6f};{:.6f}\n".format(ANP_ONLY, *moved(place(4), 10))
        + "A8;{};2024-03-10;{:.6f};{:.6f}\n".format(SAMPLED, *moved(place(8), 100))
    )
    return folder
