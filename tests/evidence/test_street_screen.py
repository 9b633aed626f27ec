"""The cheap test by words must pass every street that the full comparison would find."""

import random

import pytest

from bench.generate.words import real_streets
from postos.domain.places.anchors import CensusStreet
from postos.sources.ibge.cnefe import read_place
from postos.sources.ibge.cnefe_streets import SoughtStreets
from tests.reference import real_data


def keys(text):
    street = CensusStreet.parse(read_place(text, "", "")[0])
    return {street.name, street.whole_name, street.road, *street.blocks} - {""}


def is_passed_under_each_key(text):
    return all(SoughtStreets({key}).may_have(text) for key in keys(text))


@pytest.mark.parametrize(
    "text",
    [
        "Rua Cel. João Thomaz Jr",
        "RUA VINTE E UM",
        "RUA PIO XII -",
        "AVENIDA QUINTA AVENIDA",
        "RUATIRADENTES",
        "AVENIDA JUCELINO K DE OLIVEIRA",
        "ESTRADA DO CAFE ERS 022 KM 4",
        "RUA DAS FLORES CONJUNTO AURORA",
        "Q ARSE 14 AVENIDA NS-008",
        "SHCN SQ 104 BLOCO I",
    ],
)
def test_a_street_passes_however_it_is_written(text):
    assert keys(text) and is_passed_under_each_key(text)


def test_real_streets_pass_if_they_are_sought_and_few_others_do():
    real_data("streets")
    names = [
        " ".join(filter(None, parts))
        for parts in random.Random(1).sample(list(real_streets()), 4000)
    ]
    assert [text for text in names[:1500] if not is_passed_under_each_key(text)] == []

    city = SoughtStreets(set().union(*map(keys, names[:1500])))
    alike = [text for text in names[1500:] if city.compare(text)]
    assert len(alike) > 100 and all(map(city.may_have, alike))

    town = SoughtStreets(set().union(*map(keys, names[:10])))
    assert sum(map(town.may_have, names)) < len(names) / 5
