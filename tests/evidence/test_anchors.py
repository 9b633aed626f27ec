"""Anchors on a map drawn in metres: a street runs north from 0, numbered by the metre."""

import json
import random

import pytest
from msgspec.structs import replace

from bench.generate.cnefe import HEADER, planted_row
from bench.generate.places import DEGREE_M
from postos.domain.places.anchors import sought_addresses
from postos.locate.approximate import choose_anchor
from postos.sources.ibge.cnefe_csv import read_cnefe_csv
from postos.sources.ibge.cnefe_geojson import read_cnefe_geojson
from tests.evidence.samples import (
    OTHER_TOWN,
    TOWN,
    KeptEvidence,
    census_point,
    establishment,
    given,
    listing,
    source,
    write_features,
)

SOUTH, STREET = -21.85, "RUA DOUTOR ARTHUR SOUZA"


def sought_keys(listing, company):
    return [address.key for address in sought_addresses(listing, company)]


def home(number, north_m=None, street=STREET, **more):
    north_m = number if north_m is None else north_m
    more = {"district": "VILA AURORA", "postal_code": "13661000"} | more
    latitude = round(SOUTH + north_m / DEGREE_M, 6)
    return census_point(987654321, "", street, str(number or ""), latitude=latitude, **more)


def homes(*numbers, from_m=0, **more):
    return [home(number, from_m + number, **more) for number in numbers]


def station(address=f"{STREET}, 150", district="", cep=""):
    return replace(listing(1, address), district=district, postal_code=cep)


def write_csv(path, rows, businesses=()):
    lines = [*(planted_row(row, species=1) for row in rows), *map(planted_row, businesses)]
    path.write_bytes(HEADER + b"".join(lines))
    return path


def place(tmp_path, wanted, rows, businesses=(), company=None):
    """The method, the metres north and the spread."""
    path = write_csv(tmp_path / "35_SP.csv", rows, businesses)
    anchors = read_cnefe_csv(source(path), sought_keys(wanted, company)).side_rows
    found = choose_anchor(wanted, company, {anchor.address_key: anchor for anchor in anchors})
    return found and (found.method, (found.latitude - SOUTH) * DEGREE_M, found.spread_m)


BLOCK = homes(80, 100, 200, 220)
NAMESAKE = homes(130, 148, 152, 170, from_m=5000, district="CENTRO", postal_code="13660120")
AVENUE = homes(130, 148, 152, 170, from_m=5000, street="AVENIDA ARTUR SOUSA")
ELSEWHERE = homes(0, from_m=900, street="RUA NOVA", district="CENTRO", postal_code="13660120")
BETWEEN, NEAR = "between_numbers", "near_number"
CASES = {
    "between": (station(), BLOCK, BETWEEN, 150),
    "other spelling": (station("R. ARTUR SOUSA, 150"), BLOCK, BETWEEN, 150),
    "slip of the pen": (station("RUA ARTHUR SOUZO, 150"), BLOCK, BETWEEN, 150),
    "very name first": (
        station(),
        BLOCK + homes(130, 148, 152, from_m=5000, street="RUA ARTHUR SOUZO"),
        BETWEEN,
        150,
    ),
    "numeral": (
        station("RUA 24, 150"),
        homes(100, 200, street="RUA VINTE E QUATRO"),
        BETWEEN,
        150,
    ),
    "numeral, spelt": (
        station("RUA PIO 15, 150"),
        homes(100, 200, street="RUA PIO QUINZE"),
        BETWEEN,
        150,
    ),
    "number in the name": (station(f"{STREET} 150, S/N"), BLOCK, BETWEEN, 150),
    "block numbers": (
        station(f"{STREET}, 1-50"),
        [home("1-10", 110), home("2-10", 210)],
        BETWEEN,
        150,
    ),
    "misnumbered door": (station(), [*BLOCK, home(150, 3000), home(152, 3000)], BETWEEN, 150),
    "own side": (station(), BLOCK + homes(149, 151, from_m=70), BETWEEN, 150),
    "namesake, by district": (station(district="JD. AURORA"), BLOCK + NAMESAKE, BETWEEN, 150),
    "namesake, by CEP": (station(cep="13660120"), BLOCK + NAMESAKE, BETWEEN, 5150),
    "namesake, by kind": (station(), BLOCK + AVENUE, BETWEEN, 150),
    "past the end": (station(f"{STREET}, 260"), BLOCK, NEAR, 220),
    "far past the end": (station(f"{STREET}, 2000"), homes(10, 120, 230), "street", 120),
    "no number": (station(f"{STREET}, S/N"), homes(10, 120, 230), "street", 120),
    "road code": (
        station("RODOVIA ANHANGUERA SP-330, S/N"),
        [home(0, 330, "RODOVIA SP 330 KM 12")],
        "street",
        330,
    ),
    "CEP": (station("RUA X, 1", cep="13660120"), BLOCK + ELSEWHERE, "postal_code", 890),
    "district": (station("RUA X, 1", "CENTRO"), BLOCK + ELSEWHERE, "district", 890),
    "district before a town's CEP": (
        station("RUA X, 1", "CENTRO", "13661000"),
        [home(100), *ELSEWHERE, home(0, 1000, district="CENTRO", postal_code="")],
        "district",
        1000,
    ),
}


@pytest.mark.parametrize(("wanted", "rows", "method", "north_m"), CASES.values(), ids=CASES)
def test_where_an_address_is_put(tmp_path, wanted, rows, method, north_m):
    found = place(tmp_path, wanted, rows)
    assert found[:2] == (method, pytest.approx(north_m, abs=12))
    assert found[2] < 200


@pytest.mark.parametrize(
    "rows",
    [
        homes(100, 200, street="RUA ARTHUR LIMA"),
        homes(100, 200, town=OTHER_TOWN),
        homes(100, 200, level=4),
        homes(100, 200, longitude=0.0),
    ],
    ids=["street", "town", "centroid", "no point"],
)
def test_rows_that_place_nothing(tmp_path, rows):
    assert place(tmp_path, station(), rows) is None


@pytest.mark.parametrize(
    ("wanted", "rows"),
    [(station(), BLOCK + NAMESAKE), (station(district="AURORA"), [home(0, 150), *NAMESAKE])],
    ids=["two streets fit", "number and district disagree"],
)
def test_the_spread_holds_every_place_that_fits(tmp_path, wanted, rows):
    _, north_m, spread_m = place(tmp_path, wanted, rows)
    assert north_m - spread_m < 150 < 5150 < north_m + spread_m


def test_a_business_at_the_very_number_is_left_to_the_rules(tmp_path):
    found = place(tmp_path, station(), BLOCK, businesses=[home(150, 110)])
    assert found[1] == pytest.approx(150, abs=12)


def test_receita_adds_a_number_but_overrules_no_street(tmp_path):
    wanted, rows = station(f"{STREET}, S/N"), BLOCK + homes(100, 200, street="RUA NOVA")
    same, other = (establishment(1, street=name, number="150") for name in (STREET, "RUA NOVA"))
    assert place(tmp_path, wanted, rows, company=same)[0] == BETWEEN
    assert place(tmp_path, wanted, rows, company=other)[0] == "street"


def feature(row):
    properties = {
        "COD_UNICO_ENDERECO": row.address_id,
        "COD_MUNICIPIO": TOWN,
        "CEP": row.postal_code,
        "DSC_LOCALIDADE": row.district,
        "LOGRAD_NUM": f"{row.street}, {row.number or 'SN'}",
        "NV_GEO_COORD": 1,
        "COD_ESPECIE": "1",
    }
    return {"geometry": {"coordinates": [row.longitude, row.latitude]}, "properties": properties}


def test_both_editions_in_any_order_and_with_a_stray_byte_give_the_same(tmp_path):
    rows = [*BLOCK, *NAMESAKE, *ELSEWHERE, home(7, street="RUA SÃO JOÃO")]
    wanted = sought_keys(station(district="AURORA", cep="13660120"), None)
    from_csv = read_cnefe_csv(source(write_csv(tmp_path / "a.csv", rows)), wanted)
    random.Random(1).shuffle(rows)
    path = write_features(tmp_path / "a.json", list(map(feature, rows)))
    path.write_bytes(json.dumps(json.loads(path.read_text()), ensure_ascii=False).encode("latin-1"))
    from_geojson = read_cnefe_geojson(source(path), wanted)
    assert len(from_csv.side_rows) == 3
    assert from_geojson.side_rows == from_csv.side_rows


def test_no_home_is_stored_and_a_later_file_takes_its_town_over(tmp_path):
    store = KeptEvidence()
    stations = [station(), listing(2, f"{STREET}, 150", OTHER_TOWN)]
    both = write_csv(tmp_path / "a.csv", BLOCK + homes(100, 200, town=OTHER_TOWN))
    store.extract(given("cnefe-csv", both), lambda: stations)
    anchors = store.load().anchors
    assert [(a.latitude, a.longitude) for a in anchors] == [(-21.8487, -47.48)] * 2
    stored = b"".join(store.rows.values())
    assert b"987654321" not in stored
    store.extract(given("cnefe-csv", write_csv(tmp_path / "b.csv", ELSEWHERE)), lambda: stations)
    assert [anchor.municipality_ibge for anchor in store.load().anchors] == [OTHER_TOWN]
