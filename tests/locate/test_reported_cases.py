"""Faults that people who geocode Brazilian addresses have reported, each built from its files."""

import csv

import pytest

from postos.domain.places.geo import haversine_m
from postos.locate.profile.records import osm_site
from postos.sources.osm.elements import Element, SiteSearch
from tests.reference import reported_case

FORECOURT = (-22.562403, -47.394078)
RIGHT_POINTS = {
    "01-street-type": FORECOURT,
    "02-namesake-street": None,
    "03-filler-street": None,
    "04-node-and-way": FORECOURT,
    "05-state-road-prefix": (-29.159303, -51.17611),
    "06-milestone-tag": FORECOURT,
    "07-road-name-and-code": FORECOURT,
    "08-several-numbers": FORECOURT,
    "09-ordinals": FORECOURT,
    "10-abbreviations": FORECOURT,
    "13-debris-in-street": FORECOURT,
    "14-corner": FORECOURT,
    "15-block-and-lot": (-16.324503, -48.950189),
    "16-number-in-another-tag": FORECOURT,
}


def station_of(case, site, folder):
    site.run("build", reported_case(case))
    site.run("export", folder / "stations.csv", "--candidates")
    with (folder / "stations.csv").open(encoding="utf-8-sig") as stream:
        (station,) = csv.DictReader(stream)
    return station


@pytest.mark.parametrize(("case", "point"), RIGHT_POINTS.items())
def test_the_station_gets_its_own_point_or_none(case, point, site, tmp_path):
    station = station_of(case, site, tmp_path)
    if point is None:
        assert station["latitude"] == ""
    else:
        assert haversine_m(float(station["latitude"]), float(station["longitude"]), *point) <= 30


@pytest.mark.parametrize("case", ["11-not-a-house-number", "12-comma-after-km"])
def test_a_lot_or_a_kilometre_is_no_house_number(case, site, tmp_path):
    assert station_of(case, site, tmp_path)["number"] == ""


@pytest.mark.parametrize(
    "tags",
    [
        {"addr:full": "Rodovia BR-153, km 48 - Centro, Limeira - SP"},
        {"addr:street": "BR-153", "addr:full": "BR-153, km 48"},
        {"addr:street": "BR-153, km 48"},
        {"addr:street": "BR-153", "addr:housenumber": "km 48"},
        {"addr:street": "BR-153", "addr:milestone": "km 48,0"},
        {"addr:street": "BR-153", "addr:milestone": "48 km"},
        {"addr:street": "BR-153", "addr:full": "Limeira", "addr:milestone": "48+000"},
    ],
)
def test_an_address_is_read_from_whichever_tag_holds_it(tags):
    sites = SiteSearch("fuel.osm")
    sites.take_if_fuel(Element("node", 1, {"amenity": "fuel", **tags}, points=[FORECOURT]))
    address = osm_site(sites.reading(1, "").records[0], "Limeira", has_town=True).address
    assert (address.street, address.km, address.number) == ("BR-153", 48, "")
