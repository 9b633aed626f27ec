# ruff: noqa: E501
"""For each rule, what it matches beside what it must not. Every row is invented.

The station is POSTO JACUTINGA LTDA at RUA DAS ACACIAS, 10 unless a row says otherwise. A row names
the rule that gives it the first site, or None when no rule may give it any.
"""

import pytest
from msgspec.structs import replace

from postos.domain.identity.cnpj import with_check_digits
from postos.domain.places.anchors import sought_addresses
from postos.domain.places.evidence import (
    CensusAnchor,
    CnefePoint,
    Evidence,
    OsmSite,
    ReceitaEstablishment,
)
from postos.locate.match import compare
from postos.locate.match.rules import MAX_NAMESAKES
from postos.locate.match.towns import match_town
from postos.locate.profile.country import StationSummary, town_contexts, town_names
from postos.locate.profile.evidence_index import index_evidence, without_duplicates
from postos.locate.profile.records import osm_site, station_profile
from postos.locate.profile.towns import gather, profile
from tests.locate.test_decisions import TOWN, at, cnpj, station

STREET, OTHER_STREET, NAME = "Rua das Acácias", "Rua dos Ipês", "Posto Jacutinga"
HERE = {"district": "PRAIA", "postal_code": "29010100"}
ELSEWHERE = {"district": "MORRO", "postal_code": "29090900"}
SHELL = {"brand": "RAIZEN"}
CHAIN = {"name": "REDE JACUTINGA LTDA"}
ON_HIGHWAY = {"address": "RODOVIA BR 101 KM 48, S/N"}
CENTRAL = {"name": "POSTO CENTRAL"}
UNNUMBERED = {"address": "RUA DAS ACACIAS, S/N"}


def site(street=STREET, number="", **tags):
    return OsmSite("node", 1, *at(0), street=street, housenumber=number, city="Vitória", **tags)


def shop(street="RUA DAS ACACIAS", number="10", north_m=0, **fields):
    return CnefePoint("1", TOWN, street, number, *at(north_m), 1, **fields)


def pumps(street="RUA DAS ACACIAS", number="10", north_m=0, **fields):
    return shop(street, number, north_m, is_fuel=True, **fields)


def homes(north_m):
    """Where the census's homes put the station's address."""
    return CensusAnchor(TOWN, "", "between_numbers", *at(north_m), 50)


def at_receita(number, street="RUA DAS ACACIAS"):
    return ReceitaEstablishment(cnpj(1), "", "ativa", "", street, number, "", "", "", "ES", "")


CROWD = [site(f"Rua {n + 1}", "10", name=f"Jacutinga {n}") for n in range(MAX_NAMESAKES)]
NEIGHBOURS = [site(number=str(1000 + n)) for n in range(MAX_NAMESAKES)]

# Each row: what it shows, the station's own fields, the sources' rows, and the rule.
# fmt: off
RULES = {
    "address": [
        ("same name", {}, [site(number="10", name=NAME)], "osm_address"),
        ("a shared rare word", {"name": "JACUTINGA AZUL"}, [site(number="10", name="Jacutinga Sul")], "osm_address"),
        ("same common name", {"name": "POSTO CENTRAL"}, [site(number="10", name="Central")], "osm_address"),
        ("same brand", SHELL, [site(number="10", brand="Shell")], "osm_address"),
        ("same local brand", {"brand": "SABIA"}, [site(number="10", brand="Sabiá")], "osm_address"),
        ("brand outranks name", SHELL, [site(number="10", name=NAME, brand="BR")], "osm_address_only"),
        ("a local brand is no objection", SHELL, [site(number="10", name=NAME, brand="Sabiá")], "osm_address"),
        ("nor any, to the unbranded", {"brand": "BANDEIRA BRANCA"}, [site(number="10", name=NAME, brand="BR")], "osm_address"),
        ("Receita's address", {}, [site(number="900", name=NAME), at_receita("900")], "osm_address"),
        ("in the site's list", SHELL, [site(number="8;10", brand="Shell")], "osm_address"),
        ("in the site's range", SHELL, [site(number="8-12", brand="Shell")], "osm_address"),
        ("in the station's range", {"address": "RUA DAS ACACIAS, 600 A 640"}, [site(number="620", name=NAME)], "osm_address"),
        ("across from the range", {}, [site(number="7 a 13")], None),
        ("block and door are no range", {"address": "RUA DAS ACACIAS, 10-14"}, [site(number="12")], None),
        ("by the road's code", {"address": "VIA DO SOL (ES-060), 10"}, [site("ES-060", "10", name=NAME)], "osm_address"),
        ("by the road's name", {"address": "RODOVIA DO SOL, 10"}, [site("ES-060 (do Sol)", "10", name=NAME)], "osm_address"),
        ("another road", {"address": "RODOVIA ES 060, 10"}, [site("ES-010", "10")], None),
        ("written whole", {}, [site(f"{STREET} 10", name=NAME)], "osm_address"),
        ("a figure of the name", {"address": "RUA DO ANEL, 2"}, [site("Rua do Anel 2")], None),
        ("the same street type wins", {}, [site(number="10", name=NAME), site("Praça das Acácias", "10", name=NAME)], "osm_address"),
        ("equals", {}, [site(number="10", name=NAME), site(number="10", name=NAME)], None),
    ],
    "census address": [
        ("a fuel station", {}, [pumps()], "cnefe_address"),
        ("any business", HERE, [shop(**HERE)], "cnefe_business"),
        ("one place, the pumps first", {}, [pumps(north_m=90), shop()], "cnefe_address"),
        ("two places", {}, [shop(), shop(north_m=110)], None),
        ("another street type", {}, [shop("PRACA DAS ACACIAS")], "cnefe_business"),
        ("but the town has both", {}, [shop("PRACA DAS ACACIAS"), pumps(number="900")], None),
        ("pumps on the square", {}, [pumps("PRACA DAS ACACIAS"), pumps(number="900")], "cnefe_address"),
        ("no street type", {}, [shop("DAS ACACIAS"), pumps(number="900")], "cnefe_business"),
        ("a highway has several", {"address": "VIA DO SOL, 10"}, [shop("RODOVIA DO SOL"), pumps("VIA DO SOL", "900")], "cnefe_business"),
        ("by the road's code", {"address": "VIA DO SOL (ES-060), 10"}, [shop("RODOVIA ES 060")], "cnefe_business"),
        ("a namesake street", HERE, [shop(**ELSEWHERE)], None),
        ("one in the same CEP sector", HERE, [shop(district="MORRO", postal_code="29010900")], None),
        ("one in a village", HERE, [shop(district="MORRO", postal_code="29090000")], None),
        ("one in town, for a farm", HERE | {"district": "ZONA RURAL"}, [shop(**ELSEWHERE)], None),
        ("the station names no district", HERE | {"district": ""}, [shop(**ELSEWHERE)], "cnefe_business"),
        ("pumps there", HERE, [pumps(**ELSEWHERE)], "cnefe_address"),
        ("only the district differs", HERE, [shop(**HERE | {"district": "MORRO"})], "cnefe_business"),
        ("only the CEP differs", HERE, [shop(**ELSEWHERE | {"district": "PRAIA"})], "cnefe_business"),
        ("the shop has no CEP", HERE, [shop(district="MORRO")], "cnefe_business"),
        ("or the town's", HERE, [shop(district="MORRO", postal_code="29010000")], "cnefe_business"),
        ("the station has the town's", HERE | {"postal_code": "29010000"}, [shop(**ELSEWHERE)], "cnefe_business"),
        ("the street's homes are around it", {}, [shop(), homes(300)], "cnefe_business"),
        ("they are far away", {}, [shop(), homes(9000)], None),
        ("far, but it is in the district", HERE, [shop(district="PRAIA"), homes(9000)], "cnefe_business"),
        ("far, but it sells fuel", {}, [pumps(), homes(9000)], "cnefe_address"),
        ("the square, among the homes", {}, [shop("PRACA DAS ACACIAS"), homes(100)], "cnefe_business"),
        ("the square, away from them", {}, [shop("PRACA DAS ACACIAS"), homes(300)], None),
        ("Receita has moved it", {}, [shop(), at_receita("900")], None),
        ("Receita has no number", {}, [shop(), at_receita("S/N", "RUA DOS IPES")], "cnefe_business"),
        ("Receita's comes first", {}, [shop("RUA DOS IPES"), shop(north_m=900), at_receita("10", "RUA DOS IPES")], "cnefe_business"),
        ("a filler", {"address": "RUA XXXX, 10"}, [pumps("RUA XXXX")], None),
    ],
    "address_only": [
        ("a bare site", {}, [site(number="10")], "osm_address_only"),
        ("in another district", HERE, [site(number="10", district="Morro")], "osm_address_only"),
        ("and CEP", HERE, [site(number="10", **ELSEWHERE)], None),
        ("a nearby CEP", HERE, [site(number="10", district="Morro", postal_code="29010900")], "osm_address_only"),
        ("block and lot", {"address": "RUA DAS ACACIAS QD 7 LT 2"}, [pumps(number="", block="7", lot="2"), pumps(number="", block="7", lot="9")], "cnefe_address_only"),
        ("another block", {"address": "RUA DAS ACACIAS QD 7 LT 2"} | HERE, [pumps(number="", block="8", lot="2", **HERE)], None),
        ("another lot", {"address": "RUA DAS ACACIAS QD 7 LT 2"} | HERE, [pumps(number="", block="7", lot="3", **HERE)], "cnefe_street"),
        ("a lot without a block", {"address": "RUA DAS ACACIAS LT 2"}, [pumps(number="", lot="2")], None),
    ],
    "spelling": [
        ("by sound", {}, [site("Rua das Acáccias", "10")], "osm_spelling"),
        ("a typo", {"address": "RUA JOAQUIM NABUCO, 10"}, [site("Rua Joaquim Nabucu", "8;10")], "osm_spelling"),
        ("a title", {"address": "RUA DR IVO LIMA, 10"}, [site("Rua Ivo Lima", "10")], "osm_spelling"),
        ("a swallowed number", {"address": "RUA DAS ACACIAS 10, S/N"}, [site(number="10")], "osm_spelling"),
        ("a swallowed district", {"address": "RUA DAS ACACIAS PRAIA, 10"} | HERE, [site(number="10")], "osm_spelling"),
        ("another name", {}, [site("Rua das Azaleias", "10")], None),
        ("elsewhere", HERE, [site("Rua das Acáccias", "10", **ELSEWHERE)], None),
        ("elsewhere, with its brand", HERE | SHELL, [site("Rua das Acáccias", "10", brand="Shell", **ELSEWHERE)], "osm_spelling"),
    ],
    "name_street": [
        ("its own name, however far", {}, [site(number="900", name=NAME)], "osm_name_street"),
        ("a chain's, no number against", CHAIN, [site(name=NAME)], "osm_name_street"),
        ("part of the name", {}, [site(name="Irmãos Jacutinga")], "osm_name_street"),
        ("only a word of it", {"name": "JACUTINGA AZUL"}, [site(name="Jacutinga Sul")], None),
        ("a chain's, far along", CHAIN, [site(number="900", name=NAME)], None),
        ("a chain's, another brand", CHAIN | SHELL, [site(name=NAME, brand="BR")], None),
        ("a chain's, another district", CHAIN | HERE, [site(name=NAME, district="Morro")], "osm_lone_name"),
        ("but a near number", CHAIN | HERE, [site(number="90", name=NAME, district="Morro")], "osm_name_street"),
        ("a chain's, on a highway", CHAIN | ON_HIGHWAY, [site("BR-101", name=NAME)], "osm_lone_name"),
        ("in its district", CHAIN | ON_HIGHWAY | HERE, [site("BR-101", name=NAME, district="Praia")], "osm_name_street"),
        ("at its kilometre", CHAIN | ON_HIGHWAY, [site("BR-101", name=NAME, km=48)], "osm_name_street"),
        ("the site says that it is a chain's", {}, [site(number="900", name="Rede Jacutinga")], None),
    ],
    "name": [
        ("no address", {}, [site("", name=NAME)], "osm_name"),
        ("a chain's", CHAIN, [site("", name=NAME)], "osm_lone_name"),
        ("part of it", {}, [site("", name="Irmãos Jacutinga")], "osm_lone_name"),
        ("two sites", {}, [site("", name=NAME), site("", name=NAME)], None),
        ("too many have the word", {}, [site("", name=NAME), *CROWD], None),
        ("elsewhere", HERE, [site("", name=NAME, **ELSEWHERE)], None),
        ("another street", {}, [site(OTHER_STREET, name=NAME)], None),
        ("of its district", HERE, [site(OTHER_STREET, name=NAME, district="Praia")], "osm_name"),
        ("of its CEP", HERE, [site(OTHER_STREET, name=NAME, postal_code="29010100")], "osm_name"),
        ("of the town's CEP", {"postal_code": "29010000"}, [site(OTHER_STREET, name=NAME, postal_code="29010000")], None),
        ("with its number", {}, [site(OTHER_STREET, "10", name=NAME)], "osm_name"),
        ("the highway by its name", ON_HIGHWAY, [site("Rodovia do Sol", name=NAME)], "osm_name"),
        ("another kilometre of it", ON_HIGHWAY, [site("Rodovia do Sol", name=NAME, km=60)], None),
        ("another highway", ON_HIGHWAY, [site("BR-262", name=NAME)], None),
        ("glued to a generic word", {}, [site("", name="PostoJacutinga")], "osm_name"),
        ("another district", HERE, [site("", name=NAME, district="Morro")], "osm_name"),
        ("named for its district", {"district": "JACUTINGA"}, [site("", name=NAME)], "osm_name"),
        ("but in another", {"district": "JACUTINGA"}, [site("", name=NAME, district="Morro")], None),
        ("another farm", {"address": "FAZENDA AZUL, S/N"}, [site("Sítio Verde", name=NAME)], "osm_name"),
        ("a farm and a street", {"address": "FAZENDA AZUL, S/N"}, [site(name=NAME)], None),
        ("a street and a farm", {}, [site("Sítio Verde", name=NAME)], None),
    ],
    "corner": [
        ("a chain's name", CHAIN, [site(OTHER_STREET, "10", name=NAME)], "osm_corner"),
        ("a small district", HERE, [site(OTHER_STREET, "10", district="Praia")], "osm_corner"),
        ("a wide one", {"district": "CENTRO"}, [site(OTHER_STREET, "10", district="Centro")], None),
        ("another brand", HERE | SHELL, [site(OTHER_STREET, "10", district="Praia", brand="BR")], None),
        ("the number alone", {}, [site(OTHER_STREET, "10")], None),
        ("too many have it", CHAIN | HERE, [site(OTHER_STREET, "10", name=NAME, **HERE), *CROWD], None),
    ],
    "kilometre": [
        ("road and brand", ON_HIGHWAY | SHELL, [site("BR-101", km=47.6, brand="Shell"), site("BR-101", km=305, brand="Shell")], "osm_kilometre"),
        ("the whole name", ON_HIGHWAY | CHAIN, [site("Rodovia do Sol", km=48, name=NAME)], "osm_kilometre"),
        ("the road alone", ON_HIGHWAY, [site("BR-101", km=48)], None),
        ("a kilometre on", ON_HIGHWAY | SHELL, [site("BR-101", km=49, brand="Shell")], None),
        ("another road", ON_HIGHWAY | CHAIN | SHELL, [site("BR-262", km=48, name=NAME, brand="Shell")], None),
        ("another brand is no rival", ON_HIGHWAY | SHELL | HERE, [site("BR-101", km=48, brand="Shell"), site("BR-101", km=48, brand="BR", **HERE)], "osm_kilometre"),
        ("nor a match", ON_HIGHWAY | SHELL, [site("BR-101", km=48, brand="BR")], None),
    ],
    "street": [
        ("its district", UNNUMBERED | HERE, [site(district="Praia")], "osm_street"),
        ("its brand", SHELL, [site(number="90", brand="Shell")], "osm_street"),
        ("the street alone", {}, [site()], None),
        ("its brand, another district", SHELL | HERE, [site(brand="Shell", district="Morro")], None),
        ("a far number", SHELL, [site(number="900", brand="Shell")], None),
        ("another brand", SHELL | HERE, [site(brand="BR", **HERE)], None),
        ("a brand, for the unbranded", {"brand": "BANDEIRA BRANCA"} | HERE, [site(brand="BR", **HERE)], "osm_district"),
        ("none, for the unbranded", {"brand": "BANDEIRA BRANCA"} | HERE, [site(**HERE)], "osm_street"),
        ("another name", HERE, [site(name="Sabiá", **HERE)], "osm_district"),
        ("a chain's name that many bear", CHAIN | HERE, [site(name=NAME, **HERE), *CROWD], "osm_street"),
        ("with brand and district", HERE | SHELL, [site(name="Sabiá", brand="Shell", **HERE)], "osm_street"),
        ("on the same frontage", HERE, [site(number="14", name="Sabiá", **HERE)], "osm_street"),
        ("across the road", HERE, [site(number="13", name="Sabiá", **HERE)], "osm_district"),
        ("the frontage alone", {}, [site(number="14")], None),
        ("a highway and its brand", ON_HIGHWAY | SHELL, [site("BR-101", brand="Shell")], None),
        ("and its district", ON_HIGHWAY | SHELL | HERE, [site("Via Sul (BR-101)", brand="Shell", **HERE)], "osm_street"),
        ("too many on it", SHELL, [site(brand="Shell"), *NEIGHBOURS], None),
    ],
    "name_brand": [
        ("a common name and its brand", CENTRAL | SHELL, [site("", name="Central", brand="Shell")], "osm_name_brand"),
        ("no brand", CENTRAL | SHELL, [site("", name="Central")], None),
        ("a local brand", CENTRAL | {"brand": "SABIA"}, [site("", name="Central", brand="Sabiá")], None),
        ("beside part of the name", SHELL, [site("", name=NAME, brand="Shell"), site("", name="Jacutinga Sul", brand="Shell")], "osm_name_brand"),
        ("a letter differs", SHELL, [site("", name="Jacotinga", brand="Shell")], "osm_name_brand"),
        ("the very name, however short", {"name": "POSTO SOL"} | SHELL, [site("", name="Sol", brand="Shell")], "osm_name_brand"),
        ("among the street's homes", CENTRAL | SHELL, [site("", name="Central", brand="Shell"), homes(300)], "osm_name_brand"),
        ("two letters differ", SHELL, [site("", name="Jacotenga", brand="Shell")], None),
        ("a figure differs", {"name": "JACUTINGA 2"} | SHELL, [site("", name="Jacutinga 3", brand="Shell")], None),
        ("a short name", {"name": "POSTO SOL"} | SHELL, [site("", name="Sul", brand="Shell")], None),
        ("another street", CENTRAL | SHELL, [site(OTHER_STREET, name="Central", brand="Shell")], None),
        ("far from the street's homes", CENTRAL | SHELL, [site("", name="Central", brand="Shell"), homes(9000)], None),
        ("outside the district of its name", {"district": "JACUTINGA"} | SHELL, [site("", name=NAME, brand="Shell", district="Morro")], None),
    ],
    "district": [
        ("its street, spelt otherwise", {"district": "CHACARA"}, [site(name="Sabiá", district="Chácarra")], "osm_district"),
        ("a wide district", {"district": "CENTRO"}, [site(name="Sabiá", district="Centro")], None),
        ("the countryside", {"district": "ZONA RURAL"}, [site(name="Sabiá", district="Zona Rural")], None),
        ("a highway", ON_HIGHWAY | HERE, [site("BR-101", name="Sabiá", **HERE)], None),
        ("a far number", HERE, [site(number="900", name="Sabiá", **HERE)], None),
        ("far from the street's homes", HERE, [site(name="Sabiá", **HERE), homes(9000)], None),
        ("its name, on a side street", CHAIN | HERE, [site(OTHER_STREET, "900", name=NAME, **HERE)], "osm_district"),
        ("and another brand", CHAIN | HERE | SHELL, [site(OTHER_STREET, name=NAME, brand="BR", **HERE)], None),
        ("another brand, on its street", CHAIN | HERE | SHELL, [site(name=NAME, brand="BR", **HERE)], "osm_district"),
        ("the sign names the district", CENTRAL | HERE, [site("", name="Central - Praia")], "osm_district"),
        ("but the address another", CENTRAL | HERE, [site("", name="Central - Praia", district="Morro")], None),
        ("the district alone", HERE, [site("", name="Praia", **HERE)], None),
    ],
    "lone_name": [
        ("part of the company's name", {"name": "RM JACUTINGA"}, [site("", name=NAME)], "osm_lone_name"),
        ("only a word of it", {"name": "JACUTINGA AZUL"}, [site("", name="Jacutinga Sul")], None),
        ("a common name", CENTRAL, [site("", name="Central")], None),
        ("the whole name before a part", CHAIN, [site("", name=NAME), site("", name="Jacutinga Sul")], "osm_lone_name"),
        ("another brand", CHAIN | SHELL, [site("", name=NAME, brand="BR")], None),
        ("elsewhere", CHAIN | HERE, [site("", name=NAME, **ELSEWHERE)], None),
        ("elsewhere, on its street", CHAIN | HERE, [site(name=NAME, **ELSEWHERE)], "osm_lone_name"),
        ("elsewhere, on its highway", CHAIN | HERE | ON_HIGHWAY, [site("BR-101", name=NAME, **ELSEWHERE)], None),
    ],
}

PLOT = {"address": "RUA DAS ACACIAS QD 7 LT 2"}
# Each row: an aspect, the station's own fields, a site, and how they compare. Silence counts 0.
ASPECTS = [
    (compare.area, HERE, site(), 0),
    (compare.area, {}, site(**HERE), 0),
    (compare.district, {"district": "AREA RURAL DE VITORIA"}, site(**HERE), 0),
    (compare.area, HERE, site(postal_code="29010900"), 0),
    (compare.area, HERE, site(postal_code="29090900"), -1),
    (compare.named_for_district, {"district": "POSTO"}, site(name=NAME), False),
    (compare.position, ON_HIGHWAY, site(km=49.5), 0),
    (compare.position, ON_HIGHWAY, site(km=50.5), -1),
    (compare.street, ON_HIGHWAY, site("Via Sul (BR-101)"), 1),
    (compare.street, {"address": "RUA XXXX, 10"}, site(), 0),
    (compare.street, {"address": "RODOVIA DO SOL, 10"}, site("BR-101"), 0),
    (compare.street, {}, site("BR-101"), -1),
    (compare.street, ON_HIGHWAY, site(), -1),
    (compare.on_other_kind_of_street, {}, site("Praça das Acácias"), True),
    (compare.on_other_kind_of_street, {}, site("Praça dos Ipês"), False),
    (compare.on_other_kind_of_street, {"address": "AVENIDA BR 101, 10"}, site("Rodovia BR-101"), False),
    (compare.position, {}, site(number="8;10"), 1),
    (compare.position, {}, site(number="7-70"), -1),
    (compare.position, {}, site(km=48), 0),
    (compare.position, {}, site(number="QD 7"), 0),
    (compare.position, UNNUMBERED, site(number="10"), 0),
    (compare.position, PLOT, site(number="QD 7 LT 2"), 1),
    (compare.position, PLOT, site(), 0),
    (compare.near_number, UNNUMBERED, site(number="10"), False),
    (compare.near_number, {}, site(number="900"), False),
    (compare.same_frontage, UNNUMBERED, site(number="10"), False),
    (compare.same_address, {}, site(number="10"), True),
    (compare.same_address, {}, site(number="12"), False),
    (compare.same_address, {}, site(OTHER_STREET, "10"), False),
]
# fmt: on


@pytest.mark.parametrize(("aspect", "fields", "row", "expected"), ASPECTS)
def test_each_aspect_counts_for_against_or_not_at_all(aspect, fields, row, expected):
    assert aspect(station_profile(station(**fields), None), osm_site(row, "", True)) == expected


def matches_of(listings, evidence):
    summaries = {each.cnpj: StationSummary.of(each) for each in listings}
    index = index_evidence(evidence, [], town_names(summaries))
    (context,) = town_contexts(summaries, index.overview).values()
    return match_town(profile(gather(listings, context, index))).stations


def matched(fields, rows, *neighbours):
    """The rule that matched, and the position among `rows` of the site that it chose."""
    listing = station(**fields)
    key = next((sought.key for sought in sought_addresses(listing, None)), "")
    evidence = Evidence(
        anchors=[replace(row, address_key=key) for row in rows if isinstance(row, CensusAnchor)],
        osm=[replace(row, osm_id=n) for n, row in enumerate(rows) if isinstance(row, OsmSite)],
        cnefe=[
            replace(r, address_id=f"/{n}") for n, r in enumerate(rows) if isinstance(r, CnefePoint)
        ],
        receita=[row for row in rows if isinstance(row, ReceitaEstablishment)],
    )
    stations = matches_of([listing, *neighbours], evidence)
    (found,) = (each.osm or each.cnefe for each in stations if each.checked.listing is listing)
    return found and (found.rule, int(found.site.key.rpartition("/")[2]))


@pytest.mark.parametrize(
    ("fields", "rows", "rule"),
    [pytest.param(*row, id=f"{name}: {what}") for name in RULES for what, *row in RULES[name]],
)
def test_matches_and_near_misses(fields, rows, rule):
    assert matched(fields, rows) == (rule and (rule, 0))


@pytest.mark.parametrize(
    ("sign", "neighbour", "rule"),
    [
        (NAME, {}, "osm_lone_name"),
        (NAME, {"name": "JACUTINGA SUL"}, None),
        (NAME, {"district": "VILA JACUTINGA"}, None),
        (NAME, {"address": "AVENIDA JACUTINGA, 5"}, None),
        ("RM Jacutinga", {"name": "JACUTINGA SUL"}, "osm_lone_name"),
        ("RM Jacutinga", {"name": "RM JACUTINGA"}, None),
    ],
)
def test_a_lone_name_is_no_other_stations_or_places(sign, neighbour, rule):
    """The neighbour has its own site, so it is the name that fails, and no contest."""
    other = station(2, **{"name": "POSTO SABIA", "address": "RUA DOS IPES, 5"} | neighbour)
    rows = [site("", name=sign), replace(site("", cnpj=cnpj(2)), latitude=at(900)[0])]
    assert matched({"name": "REDE RM JACUTINGA"}, rows, other) == (rule and (rule, 0))


@pytest.mark.parametrize(
    ("branch", "other_cnpj", "fields", "rule"),
    [
        ("0001", cnpj(2), {}, "osm_name"),
        ("0002", cnpj(2), {}, "osm_lone_name"),
        ("0001", with_check_digits("000000010002"), {}, "osm_lone_name"),
        ("0002", cnpj(2), {"name": "SABIA LTDA", "trade_name": NAME}, "osm_name"),
    ],
)
def test_the_legal_name_of_a_company_with_branches_is_not_distinctive(
    branch, other_cnpj, fields, rule
):
    listing = replace(station(**fields), cnpj=with_check_digits(f"00000001{branch}"))
    other = replace(station(name="POSTO TUCANO"), cnpj=other_cnpj)
    assert rules_of([listing, other], [site("", name=NAME)])[0] == rule


def rules_of(stations, sites):
    numbered = [replace(row, osm_id=n) for n, row in enumerate(sites)]
    found = {s.checked.listing.cnpj: s.osm for s in matches_of(stations, Evidence(osm=numbered))}
    return [(each := found[listing.cnpj]) and each.rule for listing in stations]


def test_a_contested_site_goes_only_to_a_clear_leader():
    stations = [station(1), station(2, "POSTO SABIA")]
    assert rules_of(stations, [site(number="10", name=NAME)])[0] == "osm_address"
    assert rules_of(stations, [site(number="10")]) == [None, None]
    stations = [station(1, **HERE), station(2, "POSTO SABIA", district="PRAIA")]
    assert rules_of(stations, [site(number="10", **HERE)]) == [None, None]
    stations[1] = station(2, "POSTO SABIA")
    assert rules_of(stations, [site(number="10", **HERE)]) == ["osm_address_only", None]


def test_a_weaker_rule_settles_a_tie_only_among_those_in_it():
    tied, named = [site(number="10"), site(number="10")], site("", name=NAME)
    assert rules_of([station()], [named]) == ["osm_name"]
    assert rules_of([station()], [*tied, named]) == [None]
    outsider = station(3, "POSTO SABIA", "RUA DAS ACACIAS, S/N")
    contested = [site(number="10", name="Sabiá")]
    assert rules_of([outsider], contested) == ["osm_name_street"]
    assert rules_of([station(1), station(2), outsider], contested) == [None] * 3


@pytest.mark.parametrize(
    ("osm_type", "north_m", "tags", "count"),
    [
        ("way", 20, {"brand": "Shell"}, 1),
        ("way", 20, {"name": "Auto Posto Jacutinga"}, 1),
        ("way", 45, {"street": "R. das Acácias", "housenumber": "10"}, 1),
        ("way", 45, {"brand": "Shell"}, 2),
        ("way", 70, {"street": STREET, "housenumber": "10"}, 2),
        ("way", 20, {"brand": "BR"}, 2),
        ("way", 20, {"name": "Posto Sabiá"}, 2),
        ("way", 20, {"street": STREET, "housenumber": "11"}, 2),
        ("way", 20, {"street": OTHER_STREET}, 2),
        ("way", 20, {"cnpj": cnpj(2)}, 2),
        ("node", 20, {"brand": "Shell"}, 2),
    ],
)
def test_a_node_and_its_outline_are_one_site(osm_type, north_m, tags, count):
    node = site(number="10", name=NAME, brand="Shell", cnpj=cnpj(1))
    other = OsmSite(osm_type, 2, *at(north_m), district="Praia", **tags)
    kept = without_duplicates([node, other])
    assert kept == ([node, other] if count == 2 else [replace(node, district="Praia")])


@pytest.mark.parametrize(
    ("osm_type", "name", "count"), [("way", NAME, 1), ("way", "", 2), ("node", NAME, 2)]
)
def test_two_outlines_of_one_name_are_one_site(osm_type, name, count):
    rows = [OsmSite(osm_type, 1, *at(0), name=NAME), OsmSite(osm_type, 2, *at(20), name=name)]
    assert len(without_duplicates(rows)) == count


def test_a_site_that_was_merged_takes_in_no_third():
    node = OsmSite("node", 1, *at(0))
    ways = [OsmSite("way", 2, *at(10), brand="Shell"), OsmSite("way", 3, *at(20), brand="BR")]
    assert without_duplicates([node, *ways]) == ways
