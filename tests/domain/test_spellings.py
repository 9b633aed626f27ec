"""Each way of writing an address beside the plain one, and the near misses that must stay apart."""

import pytest

from postos.domain.addresses.address import parse_address, review_key
from postos.domain.addresses.street import parse_street

SAME_STREETS = {
    "RODOVIA RS 122": ["ERS-122", "Rodovia ERS 122", "RSC122", "ROD. RST-122", "VRS 122"],
    "RODOVIA MG 50": ["MGC-050", "Rodovia LMG 50", "ROD MGT-050"],
    "RODOVIA PR 151": ["PRC-151", "PR 151", "ROD. PRT 151"],
    "RODOVIA PE 60": ["PE-060", "RODOVIA PE SESSENTA"],
    "AVENIDA QUARTA RADIAL": ["AV 4ª RADIAL", "AV. 4A RADIAL", "Av. 4.ª Radial", "AV 4 RADIAL"],
    "RUA SEGUNDO SARGENTO LIMA": ["RUA 2º SGT LIMA", "R 2O SARG. LIMA", "RUA 2° SARGENTO LIMA"],
    "TRAVESSA DECIMA PRIMEIRA": ["11ª TRAVESSA", "11A TRAVESSA", "DECIMA PRIMEIRA TRAVESSA"],
    "AVENIDA TERCEIRA": ["3ª AVENIDA", "TERCEIRA AVENIDA", "3A AV", "AVENIDA 3A AVENIDA"],
    "RUA 51": ["RUA CINCOENTA E HUM"],
    "RUA LIMA SOBRINHO": ["RUA LIMA SOBR."],
    "RUA PASTOR LIMA FILHO": ["RUA PAST. LIMA FO"],
    "RUA DECIMO PRIMEIRO BATALHAO": ["RUA 11º BATALHAO"],
    "AVENIDA COMANDANTE LIMA": ["AV CMTE LIMA", "AVEN. CMT. LIMA", "Av: Comte. Lima"],
    "RUA PADRE IVO": ["RUA PE IVO", "R. Pe. Ivo", "RUA PDE IVO"],
    "RUA BARAO DO SUL": ["RUA BR DO SUL", "RUA BAR. DO SUL"],
    "LARGO NOSSA SENHORA DA LUZ": ["LG NS DA LUZ", "LGO N. S. DA LUZ", "LARGO NSA SRA DA LUZ"],
    "ALAMEDA TENENTE CORONEL LIMA": ["ALAM TTE CEL LIMA", "AL. TEN-CEL. LIMA"],
}


@pytest.mark.parametrize("plain", SAME_STREETS)
def test_spellings_of_one_street(plain):
    assert {parse_street(text).key for text in SAME_STREETS[plain]} == {parse_street(plain).key}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("RODOVIA SPA 122", "RODOVIA SP 122"),
        ("ERS-122", "ERS-123"),
        ("RUA 4 A", "RUA 4"),
        ("RUA 4A NORTE", "RUA 4 NORTE"),
        ("4ª AVENIDA", "4ª RUA"),
        ("AV 4ª RADIAL", "AVENIDA QUINTA RADIAL"),
        ("RUA FO", "RUA FILHO"),
        ("RUA D", "RUA DOM"),
        ("RUA JOAO D LIMA", "RUA JOAO DOM LIMA"),
        ("RUA CMTE LIMA", "RUA COMENDADOR LIMA"),
    ],
)
def test_near_misses_stay_apart(one, other):
    assert parse_street(one).key != parse_street(other).key


def test_a_filler_is_no_name():
    fillers = (
        "XXXX|XXX|XX|ZZZ|---|0|000|SN|S/D|N/A|SEM DENOMINAÇÃO 2|NÃO INFORMADO|A DEFINIR|S/NOME"
        "|N/C|NÃO ESPECIFICADO|OUTROS|ZONA RURAL"
    )
    texts = [kind + filler for filler in fillers.split("|") for kind in ("RUA ", "")]
    assert [text for text in texts if parse_street(text).key] == []
    names = ["RUA X", "RUA III", "RUA XX DE SETEMBRO", "RUA PIO XX", "RUA SEMPRE VIVA", "PIO XX"]
    assert [text for text in names if not parse_street(text).key] == []


@pytest.mark.parametrize(
    "rest",
    [
        " Nº 350 LOJA A, 350",
        " 350, 350",
        " N, 350",
        " NUMERO, 350",
        " LOJA 2 Nº 350",
        " NUM. 350",
        " #350",
        " - POSTO, 350",
        " PAVMTO TERREO, 350",
        " - ANDAR 1, 350",
        " CX POSTAL 12, 350",
        " CEP 13480-000, 350",
        " NA ESQUINA COM RUA 7, 350",
        " CONFLUÊNCIA COM RUA 7, 350",
        " - CENTRO, 350",
        " BAIRRO ALTO, 350",
        " (JD. DAS FLORES), 350",
        " - LADO PAR, 350",
        ", 350, SALA 2",
        ", 350 - Centro, Limeira - SP, 13480-000",
        " 350 - VILA NOVA",
        " ESQUINA COM RUA 7, 350",
        ", ESQ. C/ AV. DOS IPES, 350",
        " C/ RUA DOS IPES, 350",
        " COM RUA DOS IPES, 350",
        " X AV. DOS IPES, 350",
        " / RUA DOS IPES, 350",
        ", 350 ESQ RUA 7",
    ],
)
def test_what_follows_the_name_is_not_part_of_it(rest):
    address = parse_address(f"AVENIDA DAS ACACIAS{rest}")
    assert (address.street, address.number) == ("AVENIDA DAS ACACIAS", "350")


@pytest.mark.parametrize(
    "street",
    [
        "RUA DA ESQUINA",
        "RUA DO BAIRRO ALTO",
        "RUA COM. LIMA",
        "RUA DA CHACARA",
        "RUA Nº 5",
        "ESTRADA DO POSTO",
        "RUA 35",
        "RUA C 35",
        "RODOVIA RS 35",
        "RODOVIA SP-340 (DAS ACACIAS)",
        "ESTRADA ITU - SALTO",
    ],
)
def test_a_name_that_only_looks_like_a_remark_is_whole(street):
    address = parse_address(f"{street}, 35")
    assert (address.street, address.number) == (street, "35")


@pytest.mark.parametrize(
    ("line", "km", "block", "lot"),
    [
        ("AVENIDA DO SOL LOTE NO 07", None, "", "7"),
        ("AVENIDA DO SOL LT. Nº 7", None, "", "7"),
        ("AVENIDA DO SOL LOTE,  7", None, "", "7"),
        ("AVENIDA DO SOL QUADRA N. 3", None, "3", ""),
        ("AVENIDA DO SOL QD 3 LOTES 7, 8 E 9", None, "3", "7"),
        ("AVENIDA DO SOL QD3LT7", None, "3", "7"),
        ("AVENIDA DO SOL QD-3 LT-7", None, "3", "7"),
        ("RODOVIA BR 116, 83 KM", 83, "", ""),
        ("AVENIDA DO SOL, Q.3 L.7", None, "3", "7"),
        ("AVENIDA DO SOL GLEBA 7", None, "", ""),
        ("AVENIDA DO SOL ESQUINA COM RUA 7", None, "", ""),
        ("RUA C 125 QD 3 LT 7", None, "3", "7"),
        ("RODOVIA BR 116 KM,  83", 83, "", ""),
        ("RODOVIA BR 116, KM., 83,5", 83.5, "", ""),
        ("RODOVIA DO SOL KLM, 83", 83, "", ""),
        ("RODOVIA DO SOL QUILÔMETRO 83", 83, "", ""),
        ("RODOVIA BR 116KM 83", 83, "", ""),
    ],
)
def test_a_figure_that_counts_something_else_is_no_house_number(line, km, block, lot):
    address = parse_address(line)
    assert (address.number, address.km, address.block, address.lot) == ("", km, block, lot)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("620;640", "620 640"),
        ("620, 640", "620 640"),
        ("620,640", "620 640"),
        ("Nº 620 E 640", "620 640"),
        ("620/40", "620 640"),
        ("77/79/87", "77 79 87"),
        ("620 a 626", "620 622 624 626"),
        ("1.620 ATÉ 1.622", "1620 1622"),
        ("620-624", "620-624 620 622 624"),
        ("620/1", "620"),
        ("7-70", "7-70"),
        ("620 A 4000", "620"),
    ],
)
def test_a_list_or_range_holds_each_number(text, numbers):
    address = parse_address(f"RUA DAS ACACIAS, {text}")
    assert [address.number, *address.other_numbers] == numbers.split()


def test_a_kilometre_with_decimals_is_no_list():
    address = parse_address("RODOVIA BR 110 KM 51,2, 320")
    assert (address.km, address.number, address.other_numbers) == (51.2, "320", ())


@pytest.mark.parametrize(
    ("line", "complement", "stored"),
    [
        ("AV. DAS ACACIAS,  75-B", "", "ACACIAS|75B"),
        ("AVENIDA CMTE SAMPAIO,  350", "", "CMTE SAMPAIO|350"),
        ("AVENIDA QUARTA RADIAL,  350", "", "QUARTA RADIAL|350"),
        ("RUA XV DE NOVEMBRO ESQ RUA SETE,  S/N", "", "15 NOVEMBRO ESQ RUA 7"),
        ("RODOVIA ERS-122,  S/N", "KM 4,5", "ERS 122|KM 4.5"),
        ("RODOVIA BR 116 KM,  83", "", "KM|83"),
        ("RUA 4,  S/N", "QD 07 LT 12", "RUA 4|QD 7 LT 12"),
        ("AVENIDA DAS ACACIAS LOTE NO 07", "", "ACACIAS LOTE|7"),
        ("RUA XXXX,  10", "", "XXXX|10"),
    ],
)
def test_verdicts_keep_the_keys_that_the_first_release_stored(line, complement, stored):
    """These are release 0.1.0's own results. If one changes, people's reviews lapse."""
    assert review_key(line, complement) == stored
