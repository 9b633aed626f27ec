"""Files of the kinds that people have reported, each folder given whole to `build`."""

import csv
import shutil
import zipfile

import pytest

from postos.domain.places.geo import haversine_m
from tests.reference import reported_case

IN_LIMEIRA = [(-22.562403, -47.394078)]
NODE_AND_WAY = [(-22.562852, -47.394078), (-22.553859, -47.394078)]


@pytest.mark.parametrize(
    ("case", "points"),
    [
        ("17-boundary-keys", IN_LIMEIRA),
        ("18-boundary-shapefile", IN_LIMEIRA),
        ("19-overpass-json-reply", NODE_AND_WAY),
        ("20-osm-xml-file", NODE_AND_WAY),
        ("21-osm-geojson-from-other-tools", NODE_AND_WAY),
    ],
)
def test_evidence_places_each_station(site, tmp_path, case, points):
    site.run("build", reported_case(case))
    site.run("export", tmp_path / "out.csv", "--candidates")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as stream:
        stations = list(csv.DictReader(stream))
    for station, point in zip(stations, points, strict=True):
        assert haversine_m(float(station["latitude"]), float(station["longitude"]), *point) < 1


def test_a_shapefile_is_read_again_when_only_its_table_changes(site, tmp_path):
    for path in reported_case("18-boundary-shapefile").iterdir():
        if zipfile.is_zipfile(path):
            shutil.unpack_archive(path, tmp_path / "given", "zip")
    site.run("build", reported_case("18-boundary-shapefile") / "registry.csv", tmp_path / "given")
    (table,) = (tmp_path / "given").rglob("*.dbf")
    table.write_bytes(table.read_bytes().replace(b"3526902", b"0000000"))
    assert "no 7-digit IBGE code" in site.error("build", tmp_path / "given")


def test_many_lost_zeros(site):
    site.run("build", reported_case("22-many-lost-zeros"))
    assert site.stations()["00073125000141"]["number"] == "350"


def test_a_csv_split_at_commas(site):
    site.run("build", reported_case("23-csv-split-at-commas"))
    assert [station["number"] for station in site.stations().values()] == ["350"]


def test_a_former_town_name(site):
    site.run("build", reported_case("24-town-names"))
    assert [s["municipality_ibge"] for s in site.stations().values()] == ["2412559"] * 2
