"""What a street's course does: distances, doubt, matches. The street runs 2 km north."""

import pytest
import shapely
from msgspec.structs import replace

from postos.domain.addresses.address import parse_address
from postos.domain.places.anchors import sought_addresses
from postos.domain.places.evidence import AnpPoint, CensusAnchor, OsmSite
from postos.domain.places.geo import DEGREE_M, haversine_m
from postos.locate.geometry import Point, nearest_on_courses
from tests.evidence.samples import TOWN
from tests.locate.test_approximate import located, north, station

EAST_DEGREE_M = haversine_m(*north(0), north(0)[0], north(0)[1] + 1)


def at(north_m, east_m=0):
    latitude, longitude = north(north_m)
    return latitude, longitude + east_m / EAST_DEGREE_M


def street(of, ends=((0, 0), (2000, 0)), spread_m=1000.0, method="street"):
    course = shapely.MultiLineString([[at(*end)[::-1] for end in ends]])
    middle = course.centroid
    key = sought_addresses(of, None)[0].key
    return CensusAnchor(TOWN, key, method, middle.y, middle.x, spread_m, course.wkb)


def site(north_m, east_m=20, serial=1, **tags):
    return OsmSite("node", serial, *at(north_m, east_m), city="Porto Ferreira", **tags)


def living_at(listing, address):
    return replace(listing, address=parse_address(address))


ONE = station(1)


@pytest.mark.parametrize(
    ("address", "east_m", "sites", "doubt"),
    [
        ("RUA DAS ACACIAS, 1", 30, [], None),
        ("RUA DAS ACACIAS, 1", 480, [], None),
        ("RUA DAS ACACIAS, 1", 520, [], "far_from_street"),
        ("RUA DAS ACACIAS, 1", 900, [site(700, 910)], None),
        ("RODOVIA SP 330, S/N", 30_000, [], None),
    ],
    ids=["on it", "near", "far", "witnessed", "highway"],
)
def test_a_pin_states_its_distance_from_the_street(address, east_m, sites, doubt):
    one = replace(living_at(ONE, address), anp_point=AnpPoint(*at(700, east_m), "anp-web-export"))
    decision = located([one], [street(one)], sites).decisions[one.cnpj]
    assert decision.street_distance_m == pytest.approx(east_m, rel=0.01)
    assert (decision.rule, decision.location_doubt) == ("anp_point", doubt)
    assert ("far_from_street" in decision.review_reasons) == bool(doubt)


def test_without_a_course_there_is_no_distance():
    one = station(1, anp_m=100)
    old = replace(street(one), course_wkb=b"")
    assert located([one], [old]).decisions[one.cnpj].street_distance_m is None


def test_a_pin_on_a_far_stretch_of_its_street_is_not_in_doubt():
    one = station(1, anp_m=1990)
    assert not located([one], [street(one, spread_m=60.0)]).decisions[one.cnpj].location_doubt


MATE, UNBRANDED_MATE = station(2, brand="IPIRANGA"), station(2, brand="BANDEIRA BRANCA")
CROSSING = living_at(UNBRANDED_MATE, "RUA NOVA, 5")
ALONE, SIGN = "osm_on_street", "osm_on_street_sign"
SCENES = {
    "bare": (ALONE, [], [site(700)]),
    "whatever its tags": (ALONE, [], [site(700, name="Posto Camatta", street="Rua Nova")]),
    "on the next street": (None, [], [site(700, 70)]),
    "at another number": (None, [], [site(700, street="Rua das Acácias", housenumber="900")]),
    "two sites": (None, [], [site(700), site(1500, serial=2)]),
    "two stations": (None, [MATE], [site(700)]),
    "left over": (None, [MATE], [site(700), site(1500, serial=2, cnpj=MATE.cnpj)]),
    "its neighbour's is off the street": (
        None,
        [MATE],
        [site(700), site(0, 90, 2, cnpj=MATE.cnpj)],
    ),
    "an absent neighbour": (ALONE, [replace(MATE, in_latest_snapshot=False)], [site(700)]),
    "a corner": (None, [CROSSING], [site(700), site(700, 400, 2)]),
    "a corner, with its brand": (SIGN, [CROSSING], [site(700, brand="Shell"), site(700, 400, 2)]),
    "its brand": (SIGN, [MATE], [site(700, brand="Shell"), site(1500, serial=2)]),
    "its brand twice": (None, [], [site(700, brand="Shell"), site(1500, 20, 2, brand="Shell")]),
    "its neighbour's brand too": (None, [station(2)], [site(700, brand="Shell")]),
    "a neighbour's former brand": (None, [UNBRANDED_MATE], [site(700, brand="Shell")]),
}


@pytest.mark.parametrize(("rule", "others", "sites"), SCENES.values(), ids=SCENES)
def test_a_site_on_the_street_is_a_match_that_must_earn_its_pin(rule, others, sites):
    anchors = [street(s, ((700, 0), (700, 900))) if s is CROSSING else street(s) for s in others]
    decision = located([ONE, *others], [street(ONE), *anchors], sites).decisions[ONE.cnpj]
    offered = [(c.rule, c.key) for c in decision.candidates if c.outcome == "withheld"]
    assert (decision.tier, offered) == ("L5", [(rule, "osm:node/1")] if rule else [])


def test_a_site_far_from_the_number_is_on_a_namesake():
    anchor = street(ONE, spread_m=60.0, method="between_numbers")
    assert located([ONE], [anchor], [site(10)]).decisions[ONE.cnpj].candidates == ()


def named_streets(count, anp_off_m=15):
    """Each station has a street of its own, with one bare site. All but the first have a point."""
    stations = [living_at(station(n + 1), f"RUA {n + 1}, S/N") for n in range(count)]
    anchors = [street(s, ((0, 500 * n), (2000, 500 * n))) for n, s in enumerate(stations)]
    sites = [site(700, 500 * n + 20, n + 1) for n in range(count)]
    for n in range(1, count):
        point = AnpPoint(*at(700 + anp_off_m, 500 * n + 20), "anp-web-export")
        stations[n] = replace(stations[n], anp_point=point)
    return stations, anchors, sites


def test_29_references_let_the_street_pin():
    stations, anchors, sites = named_streets(30)
    decision = located(stations, anchors, sites).decisions[stations[0].cnpj]
    assert (decision.tier, decision.rule, decision.street_distance_m) == ("L2", ALONE, 20)


@pytest.mark.parametrize(
    ("references", "anp_off_m", "error_m"), [(60, 15, 15), (59, 15, None), (60, 300, None)]
)
def test_any_published_rule_measures_anps_points(references, anp_off_m, error_m):
    accuracy = located(*named_streets(references + 1, anp_off_m)).accuracy
    (anp,) = [entry for entry in accuracy if entry.rule == "anp_point"]
    assert anp.error_p95_m == error_m


@pytest.mark.parametrize(("east_m", "method"), [(150, "district"), (400, "street")])
def test_a_district_narrows_the_street_and_the_position_stays_on_it(east_m, method):
    one = replace(ONE, district="AURORA")
    key = sought_addresses(one, None)[-1].key
    district = CensusAnchor(TOWN, key, "district", *at(1600, east_m), 300.0)
    found = located([one], [street(one), district]).decisions[one.cnpj].approximate
    expected = at(1600 if method == "district" else 1000)
    assert found.method == method
    assert (found.latitude, found.longitude) == pytest.approx(expected, abs=10 / DEGREE_M)


def test_each_point_is_moved_to_its_own_course_and_one_without_stays():
    courses = [shapely.LineString([(x, -10), (x, 10)]).wkb for x in (1, 2)]
    courses[1:1] = [b"", shapely.MultiLineString().wkb]
    points = [Point(latitude, 0) for latitude in range(4)]
    assert nearest_on_courses(courses, points) == [Point(0, 1), *points[1:3], Point(3, 2)]
