import math
from collections import Counter
from statistics import fmean

import pytest
from msgspec.structs import replace

from bench.from_nothing import locate
from postos.domain.places.geo import DEGREE_M, haversine_m
from postos.domain.places.location import LocationPolicy, stated_errors
from tests.locate import real


def _best(decision):
    return next((c for c in decision.candidates if c.outcome in ("pin", "withheld")), None)


@pytest.mark.parametrize(
    ("registry", "streets", "share"),
    [
        ("es/registry.csv", [], 0.30),
        ("es-towns/registry.csv", [], 0.30),
        ("es-towns/registry.csv", ["streets/es-towns.zip"], 0.42),
    ],
)
def test_espirito_santo_is_reached_by_osm(registry, streets, share, tmp_path):
    stations, samples = real.listings(registry), real.pmqc("es/pmqc.csv")
    files = "es/osm-fuel.geojson", "es/boundaries.geojson", *streets
    evidence = real.evidence(tmp_path, stations, *files)
    decisions = locate(stations, evidence, samples, [], LocationPolicy()).decisions
    found = {cnpj: best for cnpj, decision in decisions.items() if (best := _best(decision))}
    errors_m = [
        haversine_m(s.latitude, s.longitude, found[s.cnpj].latitude, found[s.cnpj].longitude)
        for s in samples
        if s.cnpj in found
    ]
    assert {best.family for best in found.values()} == {"osm"}
    assert len(found) / len(stations) >= share
    assert len(errors_m) >= 10
    assert sum(error_m <= 150 for error_m in errors_m) / len(errors_m) >= 0.96
    unaided = locate(stations, evidence, [], [], LocationPolicy()).decisions
    assert found == {cnpj: _best(d) for cnpj, d in unaided.items() if _best(d)}


def test_porto_ferreira_is_reached_by_cnefe_alone(tmp_path):
    stations = real.listings("porto-ferreira/registry.csv")
    census = real.evidence(
        tmp_path, stations, "porto-ferreira/qg_810_endereco_Munic3540705.json.zip"
    )
    decisions = locate(stations, census, [], [], LocationPolicy()).decisions
    assert sum(decision.tier == "L4" for decision in decisions.values()) == 5
    assert sum(_best(decision) is not None for decision in decisions.values()) == 8
    (angelo_ramos_600,) = [s for s in stations if s.address.site_key == "ANGELO RAMOS|600"]
    assert decisions[angelo_ramos_600.cnpj].candidates == ()


def _moved_2_km(station, bearing):
    point = station.anp_point
    north, east = (2000 / DEGREE_M * part(bearing) for part in (math.cos, math.sin))
    moved = replace(point, latitude=point.latitude + north, longitude=point.longitude + east)
    return replace(station, anp_point=moved)


def test_paraibas_streets_tell_moved_points_from_untouched_ones(tmp_path):
    stations = real.listings("pb/anp-export-2025-06.xlsx")
    evidence = real.evidence(tmp_path, stations, "streets/pb.zip")
    in_town = [s for s in stations if s.anp_point and not s.address.is_highway]
    moved = [_moved_2_km(station, bearing) for bearing, station in enumerate(in_town)]
    untouched, after = (
        [d for d in locate(each, evidence, [], [], LocationPolicy()).decisions.values() if d.rule]
        for each in (stations, moved)
    )
    assert fmean(pin.street_distance_m is not None for pin in untouched) >= 0.75
    assert fmean(bool(pin.location_doubt) for pin in untouched) <= 0.03
    assert fmean(pin.location_doubt == "far_from_street" for pin in after) >= 0.75


@pytest.fixture(scope="module")
def rio(tmp_path_factory):
    stations = real.listings("rj/anp-export-2025-03.xlsx")
    folder = tmp_path_factory.mktemp("rj")
    evidence = real.evidence(folder, stations, "rj/niteroi.osm.pbf", "rj/boundaries.geojson")
    return stations, locate(stations, evidence, real.pmqc("rj/pmqc.csv"), [], LocationPolicy())


def test_niteroi_is_confirmed_by_osm_and_nothing_by_pmqc(rio):
    stations, located = rio
    confirmed = {
        (station.municipality, located.decisions[station.cnpj].confirmed_by)
        for station in stations
        if located.decisions[station.cnpj].confirmed_by
    }
    assert confirmed == {("Niterói", ("osm",))}


def test_rio_doubts_the_pins_that_lie_far_from_their_samples(rio):
    doubts = {c: d.location_doubt for c, d in rio[1].decisions.items() if d.location_doubt}
    assert doubts["03664832000109"] == "far_from_samples"
    assert Counter(doubts.values())["far_from_samples"] == 9


def test_rio_is_confirmed_by_osm_with_no_site_used_twice(rio, tmp_path):
    evidence = real.evidence(tmp_path, rio[0], "rio-osm/osm-fuel.geojson", "rj/boundaries.geojson")
    located = locate(rio[0], evidence, [], [], LocationPolicy())
    decisions = located.decisions.values()
    assert stated_errors(located.accuracy)["anp_point"] < 150
    witnesses = [c.key for d in decisions for c in d.candidates if c.outcome == "witness"]
    assert len(set(witnesses)) == len(witnesses) == sum(bool(d.confirmed_by) for d in decisions)
    assert len(witnesses) >= 597


def test_rio_keeps_nearly_all_of_its_anp_points(rio):
    assert sum(decision.rule is not None for decision in rio[1].decisions.values()) >= 1900
    assert rio[1].points_without_boundary == 0
