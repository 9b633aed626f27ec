"""Each filter's right answers beside its near misses, on both stores."""

import json

import pytest

import postos
from postos.domain.identity.cnpj import with_check_digits
from tests.samples import cnpj, format_cnpj, row, write_api_page

GNV, JET, MARINE = "GÁS NATURAL VEICULAR", "QUEROSENE DE AVIAÇÃO (JET A-1)", "DMA - MGO"
S10, S500 = "ÓLEO DIESEL B S10 - COMUM", "ÓLEO DIESEL B S500 - COMUM"
BRANCH = with_check_digits(f"{1:08}0002")
NITEROI = {"UF": "RJ", "MUNICIPIO": "NITEROI"}
# The number, the registry's row, and each product's tank and nozzles.
STATIONS = {
    1: ({"BANDEIRA": "RAIZEN", "ENDERECO": "RUA DAS FLORES, 120"}, {GNV: (0, 2), S10: (15, 0)}),
    2: ({"BANDEIRA": "IPIRANGA", "ENDERECO": "RUA DAS FLORES, 1.120"}, {GNV: (0, 0), S500: (9, 2)}),
    3: ({"BANDEIRA": "SUL, NORTE", "ENDERECO": "RUA DAS FLORES, 1200"}, {GNV: (None, None)}),
    4: (NITEROI | {"ENDERECO": "RUA DAS FLORES, 120-A"}, {JET: (30, 1), GNV: (None, 0)}),
    5: (NITEROI | {"CEP": "24020005"}, {MARINE: (30, 1), "GASOLINA C COMUM": (9, 1)}),
    6: ({"UF": "PI", "MUNICIPIO": "BOM JESUS"}, {"GASOLINA C COMUM ADITIVADA": (9, 1)}),
    7: ({"UF": "RS", "MUNICIPIO": "BOM JESUS", "CNPJ": BRANCH, "ENDERECO": "BR-101, KM 07"}, {}),
}
CASES = [
    ({"uf": "rj, pi"}, [4, 5, 6]),
    ({"uf": ["RJ", "rs"], "city": "bom jesus"}, [7]),
    ({"uf": "", "brand": None}, [1, 2, 3, 4, 5, 6, 7]),
    ({"cnpj": []}, []),
    *(
        ({"city": city}, [4, 5])
        for city in ("Niterói/RJ", "niteroi - rj", "Niterói, RJ", "Niterói (RJ)", "330330", 3303302)
    ),
    ({"city": "Bom Jesus"}, [6, 7]),
    ({"city": "Bom, Jesus"}, [6, 7]),
    ({"city": "Bom Jesus, PI, 330330"}, [4, 5, 6]),
    ({"brand": "shell,ipiranga"}, [1, 2]),
    ({"brand": {"shell", "Ipiranga"}}, [1, 2]),
    ({"brand": "Sul, Norte"}, [3]),
    ({"product": "gnv"}, [1, 3]),
    ({"product": "s10,s500"}, [1, 2]),
    ({"product": "diesel, s10"}, [1]),
    ({"product": "gasolina comum,gasolina aditivada"}, [5, 6]),
    ({"road": True}, [1, 2, 3, 5, 6, 7]),
    ({"company": "00.000.001"}, [1, 7]),
    ({"company": [format_cnpj(BRANCH), "2"]}, [1, 2, 7]),
    ({"cnpj": f"{format_cnpj(cnpj(1))},{cnpj(5)}"}, [1, 5]),
    ({"search": format_cnpj(cnpj(1))}, [1]),
    ({"search": f"posto {format_cnpj(cnpj(1))}"}, [1]),
    ({"search": "00.000.001/0002"}, [7]),
    ({"search": "Rua das Flores, 120"}, [1, 4]),
    ({"search": ["flor", "nº 120"]}, [1, 4]),
    ({"search": "flores 120a"}, [4]),
    ({"search": "flores 1120"}, [2]),
    ({"search": "flores 1.200"}, [3]),
    ({"search": "flores 12"}, []),
    ({"search": "ipiranga 1"}, []),
    ({"search": "br 101 km 7"}, [7]),
    ({"search": "24020-005"}, [5]),
    ({"search": "24020"}, [5]),
]
MISTAKES = [
    ({"uf": "RJ,XX"}, "'XX' is not a UF"),
    ({"city": "Niterói/SP"}, "no municipality in SP is named 'Niterói'"),
    ({"city": "Niterói,Cuiabaa"}, "'Cuiabaa'"),
    ({"city": "999999"}, "'999999'"),
    ({"company": "ipiranga"}, "use search for a name"),
    ({"cnpj": "11222333000180"}, "check digits"),
    ({"cnpj": [cnpj(1)] * 5001}, "at most 5,000"),
]


def write_stations(path):
    write_api_page(path, [row(number, **changes) for number, (changes, _) in STATIONS.items()])
    page = json.loads(path.read_text())
    for record, (_, products) in zip(page["data"], STATIONS.values(), strict=True):
        record["produtos"] = [
            {"produto": name, "tancagem": tank, "qtdeBicos": nozzles}
            for name, (tank, nozzles) in products.items()
        ]
    path.write_text(json.dumps(page))
    return path


def test_filters_select_and_refuse(any_site, tmp_path):
    any_site.run("build", write_stations(tmp_path / "page.json"))
    with postos.open(any_site.root, database_url=any_site.database_url) as directory:
        for filters, numbers in CASES:
            found = sorted(int(station.simp_ref) - 1000 for station in directory.list(**filters))
            assert found == numbers, filters
        for filters, message in MISTAKES:
            with pytest.raises(postos.PostosError, match=message):
                directory.list(**filters)
    flags = "--brand", "shell", "--brand", "ipiranga,vibra", "--uf", "mt"
    assert list(any_site.stations(*flags)) == [cnpj(1), cnpj(2)]
