import csv
from uuid import UUID, uuid5

import brutils
import pytest
from hypothesis import given
from hypothesis import strategies as st

from postos.domain.addresses.municipality import bundled_table
from postos.domain.dates import iso_date, refuse_swapped_dates
from postos.domain.errors import InputError
from postos.domain.fuels import product_words
from postos.domain.identity.brands import brand_key
from postos.domain.identity.cnpj import is_valid, parse_cnpj, with_check_digits
from postos.domain.identity.names import company_key
from postos.domain.places.geo import point_fault
from postos.domain.station import station_id
from tests.reference import real_data


@pytest.mark.parametrize(
    ("text", "cnpj"),
    [
        ("123456000149", "00123456000149"),
        ("12.ABC.345/01DE-35", "12ABC34501DE35"),
        ("12abc34501de35", "12ABC34501DE35"),
        (" 11.222.333/0001-81", "11222333000181"),
        ('="00123456000149"', "00123456000149"),
        ("11222333000181.0", "11222333000181"),
        ("73125000141", "00073125000141"),
        ("73125000141,00", "00073125000141"),
        ("73,125,000,141", "00073125000141"),
        ("73.125/0001-41", "00073125000141"),
        ("7.3125000141E+10", "00073125000141"),
        ("191", "00000000000191"),
    ],
)
def test_cnpj_spellings(text, cnpj):
    assert parse_cnpj(text) == cnpj


@pytest.mark.parametrize(
    "text",
    [
        *("11.222.xy333/0001-81", "123456000148", "192", "0" * 14, "0", ""),
        "731.250.001-41",  # written as a person's number
        with_check_digits("000731250000").lstrip("0"),  # no company has a branch 0000
    ],
)
def test_invalid_cnpj(text):
    with pytest.raises(InputError):
        parse_cnpj(text)


def test_rounded_cnpj_blames_the_spreadsheet():
    with pytest.raises(InputError, match="rounded by a spreadsheet"):
        parse_cnpj("1,23456E+11")


@given(st.integers(1, 10**12 - 1), st.integers(0, 99))
def test_check_digits_agree_with_an_independent_library(base, digits):
    for cnpj in (with_check_digits(f"{base:012}"), f"{base:012}{digits:02}"):
        assert is_valid(cnpj) == brutils.is_valid_cnpj(cnpj)


@pytest.mark.parametrize(
    ("name", "uf", "code"),
    [
        ("MOJI MIRIM", "SP", "3530805"),
        ("EMBU", "SP", "3515004"),
        ("SANTANA DO LIVRAMENTO", "RS", "4317103"),
        ("BIRITIBA-MIRIM", "SP", "3506607"),
        ("FLORINIA", "SP", "3516101"),
        ("BOA ESPERANCA DO NORTE", "MT", "5101837"),
        ("santa barbara d oeste", "SP", "3545803"),
        ("SANTA BARBARA DO OESTE", "SP", "3545803"),
        ("SAO MIGUEL D'OESTE", "SC", "4217204"),
        ("SAO MIGUEL DOESTE", "SC", "4217204"),
        ("OLHO DE AGUA DAS FLORES", "AL", "2705705"),
        ("SAO MIGUEL DE TOUROS", "RN", "2412559"),
        ("SAO MIGUEL DOS TOUROS", "RN", "2412559"),
        ("VILA ALTA", "PR", "4128625"),
    ],
)
def test_municipality_names(name, uf, code):
    assert bundled_table().codes(name, uf) == {code}


def test_cities_are_never_matched_loosely():
    assert bundled_table().codes("SAO PAOLO", "SP") == set()
    assert bundled_table().codes("SAO PAULO", "RJ") == set()
    assert bundled_table().codes("SANTA BARBARA DO SUL", "SP") == set()


def test_bundled_table_holds_every_municipality_unambiguously():
    table = bundled_table()
    with real_data("ibge/municipalities-with-siafi.csv").open(encoding="utf-8") as stream:
        assert {row["codigo_ibge"] for row in csv.DictReader(stream)} == set(table.by_code)
    for town in table.by_code.values():
        assert all(table.codes(name, town.uf) == {town.ibge} for name in town.aliases)


@pytest.mark.parametrize(
    "text",
    ["01/03/2024", "1/3/24", "01.03.2024", "2024-03-01 00:00:00", "20240301", "1 de março de 2024"],
)
def test_dates_are_day_first_or_iso(text):
    assert iso_date(text) == "2024-03-01"


def test_month_first_files_are_refused():
    refuse_swapped_dates([{"03/04/2024", "25/12/2024"}], "a.csv")
    with pytest.raises(InputError, match="month first"):
        refuse_swapped_dates([{"03/04/2024", "12/25/2024"}], "a.csv")


@pytest.mark.parametrize(
    ("said", "listed"),
    [
        ("shell", "RAIZEN MIME"),
        ("BR", "VIBRA"),
        ("Petrobras", "PETROBRAS DISTRIBUIDORA S.A."),
        ("Atem", "ATEM' S"),
        ("branca", "BANDEIRA BRANCA"),
    ],
)
def test_brands_as_people_say_them(said, listed):
    assert brand_key(said) == brand_key(listed)
    assert brand_key(said) != brand_key("PETROBRASIL")


def test_products_as_people_say_them():
    assert product_words("gnv") <= product_words("GÁS NATURAL VEICULAR")
    assert product_words("diesel s-10") <= product_words("ÓLEO DIESEL B S10 - COMUM")
    assert not product_words("diesel s10") <= product_words("ÓLEO DIESEL B S500 - COMUM")


@given(st.integers(1, 10**12 - 1))
def test_station_ids_are_version_5_uuids(base):
    cnpj, namespace = with_check_digits(f"{base:012}"), UUID("6f1d5c0e8a434f6b9c572b7e0d3a91c4")
    assert station_id(cnpj) == str(uuid5(namespace, cnpj))


def test_points():
    assert point_fault(-3.84, -32.41) is None
    assert point_fault(-46.6, -23.5) == "suspect_swap"
    assert point_fault(0, 0) == "invalid_point"


def test_a_company_is_the_same_under_any_legal_form_but_not_under_other_initials():
    forms = ("", " LTDA.", " Ltd", " LIMITADA - ME", " EIRELI-EPP", " S/A", " S.A.")
    assert {company_key(f"Posto Sabiá{form}") for form in forms} == {"POSTOSABIA"}
    assert company_key("A. LIMA LTDA") != company_key("S. LIMA LTDA")
