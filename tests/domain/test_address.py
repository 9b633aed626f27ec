import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postos.domain.addresses.address import cross_street, parse_address, parse_number, postal_code
from postos.domain.addresses.street import parse_street
from postos.domain.identity.cnpj import parse_cnpj
from tests.reference import real_data


@pytest.mark.parametrize(
    ("line", "street", "number", "suffix"),
    [
        ("AVENIDA DAS ACACIAS,  14.300", "AVENIDA DAS ACACIAS", "14300", ""),
        ("RUA DAS ACACIAS,  75B", "RUA DAS ACACIAS", "75", "B"),
        ("RUA DAS ACACIAS,  75-B", "RUA DAS ACACIAS", "75", "B"),
        ("RUA DAS ACACIAS,  75 B", "RUA DAS ACACIAS", "75", "B"),
        ("RUA DAS ACACIAS, 7-70", "RUA DAS ACACIAS", "7-70", ""),
        ("RUA DAS ACACIAS, 7- 70", "RUA DAS ACACIAS", "7-70", ""),
        ("RUA DAS ACACIAS, 49 E 51", "RUA DAS ACACIAS", "49", ""),
        ("RUA DAS ACACIAS, 49/51", "RUA DAS ACACIAS", "49", ""),
        ("Rua das Acácias, nº 012", "Rua das Acácias", "12", ""),
        ("RUA DAS ACACIAS 1000", "RUA DAS ACACIAS", "1000", ""),
        ("RUA DAS ACACIAS S/N", "RUA DAS ACACIAS", "", ""),
        ("RUA DAS ACACIAS,  2,331", "RUA DAS ACACIAS", "2331", ""),
        ("RUA 44,  210", "RUA 44", "210", ""),
        ("RUA 44", "RUA 44", "", ""),
        ("ROD. BR 282,  1450", "ROD. BR 282", "1450", ""),
        ("ROD. BR 282", "ROD. BR 282", "", ""),
        ("ROD DO SOL KM 28", "ROD DO SOL", "", ""),
        ("RODOVIA DO SOL,  KM22,5", "RODOVIA DO SOL", "", ""),
        ("ESTRADA DO SOL KM 31,  5996", "ESTRADA DO SOL", "5996", ""),
        ("QI,  5", "QI 5", "", ""),
        ("SIA TRECHO,  1", "SIA TRECHO 1", "", ""),
        ("RUA DO TRECHO,  1", "RUA DO TRECHO", "1", ""),
    ],
)
def test_street_and_number(line, street, number, suffix):
    address = parse_address(line)
    assert (address.street, address.number, address.suffix) == (street, number, suffix)


@pytest.mark.parametrize(
    "text", ["S/Nº", "S/NR", "S N", "SEM NUMERO", "---", "XXX", "0", "000", ""]
)
def test_no_number(text):
    assert parse_number(text) == ("", "")
    assert parse_address(f"RUA DAS ACACIAS,  {text}").site_key == ""


def test_number_inside_the_name_is_only_a_weak_reading():
    address = parse_address("AV. DAS ACACIAS 15, S/N")
    assert (address.number, address.weak_street_key, address.weak_number) == ("", "ACACIAS", "15")
    assert parse_address("RODOVIA BR 282, S/N").weak_number == ""
    assert parse_address("RUA 44, S/N").weak_number == ""
    assert parse_address("SETOR SHIS QI 13 LOTE 01, S/N").weak_number == ""
    assert parse_address("QUADRA EQNL 10 / 12 BLOCO D, S/N").weak_number == ""


@pytest.mark.parametrize("text", ["LOC  PRACA DO SOL", "ALD DO SOL", "RODV. DO SOL", "AVDA DO SOL"])
def test_the_type_is_no_part_of_the_name(text):
    assert parse_street(text).key == "SOL"


@pytest.mark.parametrize(
    ("line", "complement", "other"),
    [
        ("AVENIDA DO SOL, S/N", "ESQ. C/ RUA DA LUA QUADRA11", "RUA DA LUA"),
        ("RUA DO SOL, ESQUINA COM A AVENIDA DA LUA, 10", "", "AVENIDA DA LUA"),
        ("RUA DO SOL ESQ C RUA 16 E RUA 18, SN", "", "RUA 16"),
        ("RODOVIA BR 101, S/N", "KM 4 - LADO ESQUERDO", ""),
    ],
)
def test_the_second_street_of_a_corner(line, complement, other):
    assert cross_street(line, complement) == other


@pytest.mark.parametrize(
    ("text", "road"),
    [
        ("RODOVIA BR381", "BR-381"),
        ("Rodovia BR-381", "BR-381"),
        ("BR. 381", "BR-381"),
        ("RODOVIA RODOVIA BR 381", "BR-381"),
        ("BR-CENTO E UM", "BR-101"),
        ("BR ZERO QUARENTA", "BR-040"),
        ("RODOVIA ES 10", "ES-010"),
    ],
)
def test_one_key_per_road(text, road):
    assert parse_street(text)[1:] == (road, road)


def test_a_named_highway_keeps_its_name_and_code():
    assert parse_street("RODOVIA DAS ACACIAS (SP - 310)")[1:] == ("ACACIAS", "SP-310")
    assert parse_street("AL 5").road == ""


@pytest.mark.parametrize(
    ("line", "complement", "km"),
    [
        ("ROD BR-116 KM 45,5", "", 45.5),
        ("RODOVIA BR 116,  S/N", "KM 45,5", 45.5),
        ("RODOVIA BR 116,  S/N", "KM 112 + 500 M", 112.5),
    ],
)
def test_kilometre_is_not_a_number(line, complement, km):
    address = parse_address(line, complement)
    assert (address.road, address.km, address.number) == ("BR-116", km, "")


@pytest.mark.parametrize("line", ["QUADRA 7 - LOTE 12", "QD 7 LT 12", "QD. 07, LT. 12"])
def test_block_and_lot(line):
    address = parse_address(line)
    assert (address.block, address.lot, address.number) == ("7", "12", "")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("RUA 7 DE SETEMBRO", "RUA SETE DE SETEMBRO"),
        ("XV DE NOVEMBRO", "15 DE NOVEMBRO"),
        ("AV. VINTE E QUATRO DE OUTUBRO", "AVENIDA 24 DE OUTUBRO"),
        ("RUA 1º DE MAIO", "Rua Primeiro de Maio"),
        ("AV. GAL. ÁLVARO", "Avenida General Alvaro"),
    ],
)
def test_equal_streets(one, other):
    assert parse_street(one).key == parse_street(other).key


@pytest.mark.parametrize(
    ("one", "other"),
    [("RUA 44", "RUA 45"), ("RUA A", "RUA B"), ("RUA 4", "AVENIDA 4"), ("RUA X", "RUA 10")],
)
def test_different_streets(one, other):
    assert parse_street(one).key != parse_street(other).key


def test_di_is_not_a_roman_numeral():
    assert parse_street("AVENIDA DI CAVALCANTI").key == "DI CAVALCANTI"


@pytest.mark.parametrize(
    ("text", "cep"),
    [("1310100", "01310100"), ("01.310-100", "01310100"), ("0", ""), ("13101", ""), ("", "")],
)
def test_postal_code(text, cep):
    assert postal_code(text) == cep


@given(st.text("RUA BKMQDLTSN/-.,º 0159E+", max_size=40), st.text(max_size=10))
def test_published_text_is_always_kept(line, complement):
    assert parse_address(line, complement).published == line


def _rows(name):
    with real_data(name).open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream, delimiter=";"))


def test_house_numbers_agree_with_the_price_survey():
    survey = {parse_cnpj(r["CNPJ da Revenda"]): r for r in _rows("other/price-survey-2023-12.csv")}
    pairs = []
    for row in _rows("other/registry-rj-2025-03.csv"):
        address, other = parse_address(row["ENDERECO"]), survey.get(row["CNPJ"])
        if other and parse_street(other["Nome da Rua"]).key == address.street_key:
            pairs.append((address.number, other["Numero Rua"].replace(".", "")))
    others = [pair for pair in pairs if pair[0] != re.match(r"0*(\d*)", pair[1])[1]]
    assert len(pairs) > 300
    assert len(others) / len(pairs) <= 0.02
    # The survey itself read 15.200 as a decimal and wrote 15,2.
    assert all(int(ours) == round(float(its.replace(",", ".")) * 1000) for ours, its in others)
