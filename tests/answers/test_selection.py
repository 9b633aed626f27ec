"""Drawn selections give the same rows on every surface, and those that plain Python would pick."""

import csv
import random
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import postos
from postos.domain.places.geo import haversine_m
from tests.samples import cnpj, price, row, write_api_page, write_survey
from tests.site import Site
from tests.web.serving import hosting

TANKS = {"etanol": "ETANOL HIDRATADO COMUM", "gnv": "GÁS NATURAL VEICULAR"}
BRANDS, NAMES = ("RAIZEN", "IPIRANGA", "ALE"), ("SOL", "SOL NASCENTE", "GIRASSOL", "LUA")
CLOSED = range(1, 6)
CURRENT_DAY, OLD_DAY = "15/04/2024", "15/01/2024"


def invented():
    """By number: the registry's row, and the amount and day of each fuel's price."""
    rng = random.Random(22)
    for number in range(1, 61):
        point = round(rng.uniform(-15.7, -15.5), 5), round(rng.uniform(-56.2, -56.0), 5)
        station = row(
            number,
            RAZAOSOCIAL=f"POSTO {rng.choice(NAMES)}",
            BANDEIRA=rng.choice(BRANDS),
            products=rng.sample(list(TANKS.values()), rng.randrange(3)),
            **({"point": point} if number % 7 else {}),
        )
        days = CURRENT_DAY, CURRENT_DAY, OLD_DAY
        fuels = rng.sample(list(TANKS), rng.randrange(3))
        yield number, (station, {f: (f"4,{rng.randrange(5)}9", rng.choice(days)) for f in fuels})


STATIONS = dict(invented())


@pytest.fixture(scope="module", params=["sqlite", "postgis"])
def surfaces(request, tmp_path_factory):
    folder, url = tmp_path_factory.mktemp("selection"), None
    if request.param == "postgis":
        postgres = request.getfixturevalue("postgres")
        url = postgres.url(postgres.new_database())
    site = Site(folder / "workspace", url)
    registry = write_api_page(folder / "api.json", [station for station, _ in STATIONS.values()])
    lines = [
        price(number, amount, day, fuel.upper())
        for number, (_, prices) in STATIONS.items()
        for fuel, (amount, day) in prices.items()
    ]
    site.run("build", registry, write_survey(folder / "p.csv", lines), "--edition", "2024-04-20")
    acts = "".join(f"{cnpj(number)},act,revoked,2024-04-21,Despacho 1\n" for number in CLOSED)
    (folder / "acts.csv").write_text(f"cnpj,kind,new_state,date,reference\n{acts}")
    site.run("record", folder / "acts.csv")
    with (
        postos.open(site.root, database_url=url) as directory,
        hosting(postos.asgi(site.root, database_url=url)) as server,
    ):
        yield site, directory, server, folder / "out.csv"


FILTERS = st.fixed_dictionaries(
    {},
    optional={
        "brand": st.sampled_from(["raizen", "ale,ipiranga"]),
        "product": st.sampled_from(list(TANKS)),
        "search": st.sampled_from(["sol", "posto sol", "posto"]),
        "all": st.just(True),
    },
)
PLACES = st.one_of(
    st.just({}),
    st.builds(lambda m: {"lat": -15.6, "lon": -56.1, "radius": m}, st.integers(4000, 15_000)),
    st.builds(lambda n: {"bbox": f"-56.2,-15.7,-56.05,{n / 100}"}, st.integers(-1565, -1550)),
)


def is_selected(number, filters, place):
    station, prices = STATIONS[number]
    fuel, point = filters.get("product"), station.get("point")
    is_surveyed = prices.get(fuel, ("", ""))[1] == CURRENT_DAY
    if "radius" in place:
        is_there = point and haversine_m(place["lat"], place["lon"], *point) <= place["radius"]
    elif "bbox" in place:
        west, south, east, north = map(float, place["bbox"].split(","))
        is_there = point and south <= point[0] <= north and west <= point[1] <= east
    return (
        (not place or is_there)
        and (number not in CLOSED or "all" in filters)
        and station["BANDEIRA"].lower() in filters.get("brand", "raizen,ale,ipiranga")
        and all(
            word in station["RAZAOSOCIAL"].lower() for word in filters.get("search", "").split()
        )
        and (not fuel or TANKS[fuel] in station["products"] or is_surveyed)
    )


def expected_rows(filters, place, by_price):
    numbers = [number for number in STATIONS if is_selected(number, filters, place)]
    if not by_price:
        return {(cnpj(number), None) for number in numbers}
    return {
        (cnpj(number), fuel.upper())
        for number in numbers
        for fuel, (_, day) in STATIONS[number][1].items()
        if day == CURRENT_DAY and fuel == filters.get("product", fuel)
    }


def keys(rows):
    return [(row["cnpj"], row.get("product")) for row in rows]


def walk(server, path, query):
    pages = [server.json(f"{path}?{urlencode(query | {'limit': 17})}")]
    while cursor := pages[-1]["next"]:
        pages.append(server.json(f"{path}?{urlencode(query | {'limit': 17, 'after': cursor})}"))
    return keys(row for page in pages for row in page["stations"])


@settings(max_examples=20)
@given(FILTERS, PLACES, st.booleans())
def test_every_surface_gives_the_same_rows(surfaces, filters, place, by_price):
    site, directory, server, out = surfaces
    name = "prices" if by_price else "near" if "lat" in place else "list"
    route = {"prices": "/v1/prices", "near": "/v1/stations/near", "list": "/v1/stations"}[name]
    asked = filters | place
    flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in asked.items()]
    on_map = asked | ({"order": "price"} if by_price else {})
    if "lat" in place:
        on_map["near"] = f"{on_map.pop('lat')},{on_map.pop('lon')}"

    command = keys(site.json(name, *flags, "--out", out))
    download = server.json(f"/map/download?suffix=geojson&{urlencode(on_map)}")["features"]
    others = {
        "file": keys(csv.DictReader(out.read_text("utf-8").splitlines())),
        "python": [
            (s.cnpj, getattr(s, "product", None)) for s in getattr(directory, name)(**asked)
        ],
        "http": walk(server, route, asked),
        "map": walk(server, "/map/list", on_map),
        "download": keys(feature["properties"] for feature in download),
    }
    assert others == dict.fromkeys(others, command)
    assert sorted(command) == sorted(expected_rows(filters, place, by_price))
    pins = {pin[0] for pin in server.json(f"/map/points?{urlencode(filters)}")["pins"]}
    assert pins >= {key for key, _ in command if "point" in STATIONS[int(key[:8])][0]}
