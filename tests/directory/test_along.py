"""Stations beside a route, against a brute-force geodesic check, and route files."""

import gzip
import json
import random
from itertools import pairwise

import numpy as np
import osmium
import pytest
import shapely
from pyproj import Geod

import postos
from postos.pipeline.reading.answers import load_route
from postos.sources.routes import parse_lines
from tests.reference import real_data
from tests.samples import cnpj, row, write_api_page

SPHERE = Geod(a=6_371_000, b=6_371_000)
LINE = [(-56.1, -15.6), (-56.0, -15.6), (-56.0, -15.5)]
GEOMETRY = {"type": "LineString", "coordinates": LINE}
POINT = {"type": "Point", "coordinates": LINE[0]}


def brute_force(line, stations, step_m):
    """By CNPJ, the distance and the metres travelled to the nearest of many points on the line."""
    samples = []
    for start, end in pairwise(line):
        count = int(SPHERE.inv(*start, *end)[2] // step_m) + 2
        samples += SPHERE.npts(*start, *end, count, initial_idx=0, terminus_idx=0)
    east, north = np.array(samples).T
    travelled = np.cumsum([0, *SPHERE.line_lengths(east, north)])
    found = {}
    for station in stations:
        here = np.full_like(east, station.longitude), np.full_like(north, station.latitude)
        distances = SPHERE.inv(*here, east, north)[2]
        found[station.cnpj] = distances.min(), travelled[distances.argmin()]
    return found


def feature(geometry, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def gpx(body, head=""):
    return f'{head}<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">{body}</gpx>'


def points(tag, line=LINE):
    return "".join(f'<{tag} lat="{lat}" lon="{lon}"><ele>9</ele></{tag}>' for lon, lat in line)


TRACK = f"<trk><name>Cuiabá</name><trkseg>{points('trkpt')}</trkseg></trk>"


def test_along_equals_brute_force(any_site, tmp_path):
    rng = random.Random(5)
    bends = [(-56.2 + n / 500, -15.6 + rng.gauss(0, 0.001)) for n in range(60)]
    line = [*bends, bends[-1], (-55.85, -15.55), (-55.86, -15.56)]
    places = [(rng.gauss(-15.59, 0.02), rng.uniform(-56.22, -55.84)) for _ in range(50)]
    stations = [row(n, point=place) for n, place in enumerate(places, 1)]
    any_site.run("build", write_api_page(tmp_path / "page.json", [*stations, row(99)]))
    route = shapely.LineString(line)
    with postos.open(any_site.root, database_url=any_site.database_url) as directory:
        truth = brute_force(line, directory.list(min_quality="address-point"), step_m=10)
        for within_m in (300, 1500, 50_000):
            found = directory.along(route, within_m)
            assert {s.cnpj for s in found} == {c for c in truth if truth[c][0] <= within_m} != set()
            assert [s.route_km for s in found] == sorted(s.route_km for s in found)
            for station in found:
                measured = station.distance_m, station.route_km * 1000
                assert measured == pytest.approx(truth[station.cnpj], abs=6)
        assert directory.along(route, 50_000, after=found[9].station_id, limit=5) == found[10:15]
        assert directory.along(route, 50_000, cnpj=found[3].cnpj) == [found[3]]
        assert directory.along(shapely.LineString(line + line[::-1]), 50_000) == found
        with pytest.raises(postos.PostosError, match="0 to 50,000 metres"):
            directory.along(route, float("nan"))
        with pytest.raises(postos.PostosError, match="in this answer"):
            directory.along(route, after=cnpj(99))


def test_a_real_road_and_its_real_stations(site):
    objects = osmium.FileProcessor(real_data("rj/niteroi.osm.pbf")).with_locations()
    named = objects.with_filter(osmium.filter.TagFilter(("name", "Avenida Doutor Eugênio Borges")))
    ways = [[(node.lon, node.lat) for node in way.nodes] for way in named if way.is_way()]
    merged = shapely.line_merge(shapely.MultiLineString(ways), directed=True)
    road = max(merged.geoms, key=shapely.length)
    site.run("build", real_data("rj/anp-export-2025-03.xlsx"))
    with postos.open(site.root) as directory:
        around = directory.near(road.centroid.y, road.centroid.x, 5000)
        found = {s.cnpj: (s.distance_m, s.route_km * 1000) for s in directory.along(road, 1000)}
    truth = brute_force(road.coords, around, step_m=2)
    assert len(found) > 10
    assert found == {c: pytest.approx(truth[c], abs=2) for c in truth if truth[c][0] <= 1000}


def test_a_gap_between_lines_is_not_travelled(site, tmp_path, monkeypatch):
    stations = [row(n, point=(-15.6, lon)) for n, lon in enumerate((-55.005, -55.5, -56.005), 1)]
    site.run("build", write_api_page(tmp_path / "page.json", stations))
    legs = [(-56.01, -15.6), (-56.0, -15.6)], [(-55.01, -15.6), (-55.0, -15.6)]
    track = "".join(f"<trkseg>{points('trkpt', leg)}</trkseg>" for leg in legs)
    (path := tmp_path / "trip.gpx.gz").write_bytes(gzip.compress(gpx(track).encode()))
    found = site.json("along", path, "--within", 10)
    assert [(s["cnpj"], s["route_km"]) for s in found] == [(cnpj(3), 0.535), (cnpj(1), 1.606)]
    assert cnpj(3) in site.run("along", path).out
    assert "cannot read the route" in site.error("along", tmp_path / "absent.gpx")
    monkeypatch.setattr("postos.directory.queries.selecting.MAX_COMPARISONS", 5)
    assert "simplify it" in site.run("along", path, code=1).err


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(GEOMETRY).encode("utf-8-sig"),
        json.dumps(feature(GEOMETRY)).encode("utf-16"),
        json.dumps(feature(GEOMETRY, name="Cuiabá"), ensure_ascii=False).encode("cp1252"),
        json.dumps(
            {"type": "MultiLineString", "coordinates": [[[*p, 170] for p in LINE]]}
        ).encode(),
        json.dumps(GEOMETRY | {"coordinates": [list(map(str, p)) for p in LINE]}).encode(),
        json.dumps(
            {"type": "FeatureCollection", "features": list(map(feature, (POINT, None, GEOMETRY)))}
        ).encode(),
        gpx(TRACK, '\n<?xml version="1.0" encoding="ISO-8859-1"?>').encode("latin-1"),
        gpx(TRACK, '<?xml version="1.0" encoding="UTF-16"?>').encode("utf-16"),
        gpx(TRACK.replace(".", ",")).encode(),
        gpx(f"{points('wpt')}<rte>{points('rtept', LINE[::2])}</rte>{TRACK}").encode(),
        gpx(f"<rte>{points('rtept', LINE[:1])}{points('gpxx:rpt', LINE[1:])}</rte>").encode(),
    ],
    ids=lambda _: "",
)
def test_routes_as_people_save_them(content):
    assert [line for line in parse_lines(content, "trip") if line] == [LINE]


@pytest.mark.parametrize(
    ("route", "words"),
    [
        (b" ", "is empty"),
        (b"lat;lon", "another format"),
        (b"<kml/>", "no line"),
        (gpx(TRACK).encode()[:-9], "cut or damaged"),
        (gpx(points("wpt")).encode(), "not as waypoints"),
        (gpx('\n<trkpt lat="1"/>').encode(), "line 2"),
        (gpx("&a;", f"<!DOCTYPE gpx [<!ENTITY a '{TRACK}'>]>").encode(), "no line"),
        (gpx(points("trkpt", [*LINE, ("nan", 0)])).encode(), "point 4"),
        (b'{"type":"Feature","geometry":' * 5000 + b"null" + b"}" * 5000, "not GeoJSON"),
        ({"routes": []}, "not GeoJSON"),
        (POINT, "no line"),
        (GEOMETRY | {"coordinates": [point[::-1] for point in LINE]}, "swapped"),
        (GEOMETRY | {"coordinates": [[596e3, 8275e3], [597e3, 8275e3]]}, "WGS 84"),
        (GEOMETRY | {"crs": {"properties": {"name": "EPSG:4618"}}}, "EPSG:4618"),
        (GEOMETRY | {"coordinates": [LINE[0], (10, 50), LINE[1]]}, "stray point"),
        (GEOMETRY | {"coordinates": np.zeros((100_001, 2))}, "100,000 points"),
        (LINE, "give the route as"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_route_says_what_is_wrong(route, words):
    with pytest.raises(postos.PostosError, match=words):
        load_route(route)
