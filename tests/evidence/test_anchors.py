"""Anchors on a map drawn in metres: a street runs north from 0, numbered by the metre."""

import json
import random

import msgspec
import pytest
import shapely
from msgspec.structs import replace

from bench.generate.cnefe import HEADER, planted_row
from bench.generate.places import DEGREE_M
from postos.domain.places.anchors import sought_addresses
from postos.domain.places.evidence import CensusAnchor
from postos.locate.approximate import choose_anchors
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
    found = choose_anchors([wanted], {wanted.cnpj: company}, anchors).get(wanted.cnpj)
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
    "abridged": (station("RUA ARTHUR SOUZA FILHO, 150"), BLOCK, BETWEEN, 150),
    "initial": (
        station("RUA ARTHUR B. SOUZA, 150"),
        homes(100, 200, street="RUA ARTHUR BRAGA DE SOUZA"),
        BETWEEN,
        150,
    ),
    "plot in the name": (station(f"{STREET} LOTE, 1500"), homes(1450, 1550), BETWEEN, 1500),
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


def along(street, from_m, to_m, **more):
    return [home(0, north_m, street, **more) for north_m in range(from_m, to_m, 30)]


def across(street, north_m):
    return [home(0, north_m, street, longitude=-47.48 + east / 3000) for east in range(1, 9)]


LONG = along(STREET, 0, 3000)
STRETCHES = {
    "corner": (f"{STREET} ESQ. C/ RUA DAS ROSAS, S/N", LONG + across("RUA DAS ROSAS", 700)),
    "block": (
        "SETOR SHIS QI 13 LOTE 01, S/N",
        along("SHIS QI 13 CONJUNTO 2", 600, 800) + along("QI 13 CONJUNTO A", 9000, 9200),
    ),
    "block, as a number": ("QUADRA SHC/SUL SQ, 315", along("SQS 315 BLOCO F", 600, 800)),
    "between blocks": ("QUADRA EQNL 10 / 12 BLOCO D, S/N", along("EQNL 10 12", 600, 800)),
    "avenue beside a block": (
        "Q ARSE 14 AVENIDA NS 8, S/N",
        along("AVENIDA NS-008 ARSE 14", 600, 800) + along("AVENIDA NS-008 ARSE 24", 800, 4000),
    ),
    "avenue, by a block that the census lacks": (
        "QUADRA 806 SUL AVENIDA NS 10, S/N",
        along("AVENIDA NS-010 ARSE 82", 600, 800),
    ),
}


@pytest.mark.parametrize(("address", "rows"), STRETCHES.values(), ids=STRETCHES)
def test_a_corner_or_a_block_gives_the_stretch(tmp_path, address, rows):
    method, north_m, spread_m = place(tmp_path, station(address), rows)
    assert (method, north_m) == ("street", pytest.approx(700, abs=80))
    assert spread_m < 300


@pytest.mark.parametrize(
    ("address", "streets"),
    [
        ("RUA SAO PAULO", ["ESTRADA DE SAO VICENTE DE PAULO"]),
        ("RUA JOAO SILVA", ["RUA JOAO BRAGA DA SILVA"]),
        ("RUA ARTHUR BRAGA", ["RUA ARTHUR BRAGA DE SOUZA", "RUA ARTHUR BRAGA DE LIMA"]),
        ("RUA DAS ROSAS QUADRA 5", ["RUA NOVA QUADRA 5"]),
        ("SHIS QI 13", ["QI 13"]),
        ("SITIO BARRA FUNDA", ["ESTRADA DO SITIO BARRA FUNDA NOVA"]),
    ],
    ids=["another saint", "common names", "two fit", "any subdivision", "another sector", "farm"],
)
def test_a_name_that_is_only_somewhat_alike_places_nothing(tmp_path, address, streets):
    rows = [row for street in streets for row in along(street, 0, 200)]
    assert place(tmp_path, station(f"{address}, S/N"), rows) is None


def test_a_street_is_found_though_an_estate_ends_its_name(tmp_path):
    rows = homes(100, 200, street="RUA UM CONJUNTO AURORA")
    assert place(tmp_path, station("RUA 1, 150"), rows)[0] == BETWEEN


def test_a_highway_is_found_by_its_code_and_runs_on_beyond_its_homes(tmp_path):
    wanted = station("RODOVIA ANHANGUERA SP-330, S/N")
    found = place(tmp_path, wanted, [home(0, 330, "RODOVIA SP 330 KM 12")])
    assert found == ("street", pytest.approx(330, abs=12), 5000)


def test_a_business_at_the_very_number_is_left_to_the_rules(tmp_path):
    found = place(tmp_path, station(), BLOCK, businesses=[home(150, 110)])
    assert found[1] == pytest.approx(150, abs=12)


def test_receita_adds_a_number_but_overrules_no_street(tmp_path):
    wanted, rows = station(f"{STREET}, S/N"), BLOCK + homes(100, 200, street="RUA NOVA")
    same, other = (establishment(1, street=name, number="150") for name in (STREET, "RUA NOVA"))
    assert place(tmp_path, wanted, rows, company=same)[0] == BETWEEN
    assert place(tmp_path, wanted, rows, company=other)[0] == "street"


def course(tmp_path, rows):
    """Its lines, each as the metres north of its points."""
    path = write_csv(tmp_path / "35_SP.csv", rows)
    (anchor,) = read_cnefe_csv(source(path), sought_keys(station(), None)).side_rows
    lines = shapely.from_wkb(anchor.course_wkb).geoms if anchor.course_wkb else ()
    return [[(latitude - SOUTH) * DEGREE_M for _, latitude in line.coords] for line in lines]


STRETCH = homes(*range(10, 1000, 12))
COURSES = {
    "straight": (STRETCH, [[10, 1000]]),
    "past a park": (STRETCH[:20] + STRETCH[35:], [[10, 1000]]),
    "broken": (STRETCH[:20] + STRETCH[60:], [[10, 240], [730, 1000]]),
    "and a lone farm": ([*STRETCH, home(0, 4000), home(0, 4005)], [[10, 1000]]),
    "in two spellings": (
        STRETCH[:40] + homes(*range(490, 1000, 12), street="AVENIDA ARTHUR BRAGA SOUZA"),
        [[10, 1000]],
    ),
    "of two homes": (homes(100, 200), []),
}


@pytest.mark.parametrize(("rows", "lines"), COURSES.values(), ids=COURSES)
def test_a_course_keeps_where_the_street_runs_and_no_home(tmp_path, rows, lines):
    assert course(tmp_path, rows) == [pytest.approx(line, abs=50) for line in lines]


def test_a_course_is_the_same_wherever_homes_stand_in_their_squares(tmp_path):
    square_m = 0.0003 * DEGREE_M
    middles_m = [(n + 1 / 3) * square_m for n in range(9)]
    moved = [home(0, north_m + by_m) for north_m in middles_m for by_m in (-9, 4, 12)]
    assert course(tmp_path, moved) == course(tmp_path, [home(0, m) for m in middles_m]) != []


def test_an_anchor_stored_before_courses_has_none():
    stored = {"municipality_ibge": TOWN, "address_key": "k", "method": "street"}
    stored |= {"latitude": SOUTH, "longitude": -47.48, "spread_m": 90.0}
    assert msgspec.convert(stored, CensusAnchor).course_wkb == b""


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
