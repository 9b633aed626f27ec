"""The registry's other three layouts."""

import csv

import pytest

from postos.sources.anp.api import read_rows
from postos.sources.anp.registry import WEB_EXPORT
from postos.sources.archives import SourceFile
from tests.samples import cnpj, row, rows, write_api_page, write_registry

POINT = ("-15:36:00,000", "-56:06:00,000")


def write_export(path, products):
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter=";")
        writer.writerow([*(name.split("|")[0] for name in WEB_EXPORT.columns[:18]), "Status PMQC"])
        writer.writerows([*row(number).values(), *rest, ""] for number, *rest in products)
    return path


def test_export_rows_fold_to_stations(site, tmp_path):
    export = write_export(
        tmp_path / "export.csv",
        [
            (1, "GASOLINA C COMUM", "7,5", "4", *POINT),
            (2, "GASOLINA C COMUM", "15", "2", "", ""),
            (1, "ETANOL HIDRATADO COMUM", "15", "2", *POINT),
            (3, "GASOLINA C COMUM", "15", "2", *POINT),
            (3, "ETANOL HIDRATADO COMUM", "15", "2", "-15.7", "-56.1"),
        ],
    )
    assert site.json("build", export)["inputs"][0]["input"] == 3
    first, second, contradictory = site.stations().values()
    assert (first["latitude"], first["longitude"], first["tier"]) == (-15.6, -56.1, "L3")
    assert first["products"] == [
        {"name": "ETANOL HIDRATADO COMUM", "tank_m3": 15, "nozzles": 2},
        {"name": "GASOLINA C COMUM", "tank_m3": 7.5, "nozzles": 4},
    ]
    assert (second["tier"], contradictory["tier"]) == ("L5", "L5")


def test_a_retyped_export_row_costs_no_product(site, tmp_path):
    products = [(1, name, "15", "2", *POINT) for name in ("DIESEL", "ETANOL", "GASOLINA")]
    export = write_export(tmp_path / "export.csv", products)
    text = export.read_text(encoding="utf-8").replace("VIBRA", "Vibra", 1)
    export.write_text(text, encoding="utf-8")
    assert site.json("build", export)["inputs"][0]["input"] == 1
    export.write_text(text.replace("VIBRA", "ALE", 1), encoding="utf-8")
    assert site.json("build", export, "--edition", "2025-01-01")["inputs"][0]["input"] == 2
    shown = site.json("show", cnpj(1))
    assert (len(shown["products"]), shown["review_reasons"]) == (3, ["conflicting_evidence"])


def test_normalised_layout(site, tmp_path):
    (tmp_path / "n.csv").write_text(
        "cnpj,razao social,nome fantasia,logradouro,numero,cod_ibge,uf,situacao,produtos\n"
        f"{cnpj(1)},POSTO UM LTDA,Posto Um,RUA A,12.0,5103403,MT,Suspensa,GNV/ETANOL\n"
        f"{cnpj(2)},POSTO DOIS LTDA,,RUA A,14,5103403,MT,DESCONHECIDA,\n"
        f"{cnpj(3)},POSTO TRES LTDA,,RUA A,16,3550308,MT,ATIVA,\n"
        f"{cnpj(4)},POSTO QUATRO LTDA,,RUA A,1.2E+03,5103403,MT,ATIVA,\n"
    )
    site.run("build", tmp_path / "n.csv", "--accept-held")
    (station,) = site.json("list", "--product", "gás natural")
    assert (station["trade_name"], station["number"]) == ("Posto Um", "12")
    assert (station["municipality"], station["authorization"]) == ("Cuiabá", "suspended")
    assert [r["reason"] for r in site.json("quarantine")] == [
        "invalid_field",
        "ambiguous_municipality",
        "invalid_field",
    ]


TWO_TOWNS = [*rows(8), row(9, MUNICIPIO="SINOP")]


@pytest.mark.parametrize(
    ("pages", "is_whole"),
    [
        ([(TWO_TOWNS, 1, 1, 9)], True),
        ([(TWO_TOWNS[:5], 1, 2, 9), (TWO_TOWNS[5:], 2, 2, 9)], True),
        ([(TWO_TOWNS[4:], 2, 2, 9)], False),
        ([(TWO_TOWNS, 1, 1, 10)], False),
        ([(TWO_TOWNS[:5], 1, 2, 10), (TWO_TOWNS[4:], 2, 2, 10)], False),
        ([(rows(9), 1, 1, 9)], False),
    ],
    ids=["one page", "two pages", "page missing", "short", "shifted", "one municipality"],
)
def test_only_whole_api_replies_judge_absence(site, tmp_path, pages, is_whole):
    site.run("build", write_registry(tmp_path / "r.csv", rows(10)))
    files = [write_api_page(tmp_path / f"{page[1]}.json", *page) for page in pages]
    (tmp_path / "end.json").write_text('{"title": "Nenhum dado encontrado", "succeeded": false}')
    result = site.json("build", *files, tmp_path / "end.json", "--edition", "2024-07-01")
    assert [report["partial"] for report in result["inputs"]] == [not is_whole]
    assert site.stations()[cnpj(10)]["in_latest_snapshot"] is not is_whole


def test_accents_in_an_api_reply_are_composed(tmp_path):
    page = write_api_page(tmp_path / "page.json", [row(1, BAIRRO="SA\u0303O JOSE\u0301")])
    assert next(read_rows(SourceFile(page))).district == "SÃO JOSÉ"


def test_two_ufs_with_equal_totals_are_both_whole(site, tmp_path):
    goias = [row(11, UF="GO", MUNICIPIO="GOIANIA"), row(12, UF="GO", MUNICIPIO="ANAPOLIS")]
    for uf, stations in (("mt", TWO_TOWNS[-2:]), ("go", goias)):
        for page, station in enumerate(stations, start=1):
            write_api_page(tmp_path / f"{uf}-{page}.json", [station], page, pages=2, total=2)
    (report,) = site.json("build", tmp_path)["inputs"]
    assert (report["accepted"], report["partial"]) == (4, False)


def test_a_new_municipality_comes_with_ibges_reply(site, tmp_path):
    (tmp_path / "towns.json").write_text(
        '[{"id": 5199999, "nome": "Vila Nova", "microrregiao": null}]'
    )
    registry = write_registry(tmp_path / "r.csv", [row(1), row(2, MUNICIPIO="VILA NOVA")])
    assert site.json("build", registry, tmp_path / "towns.json")["stations"] == 2
    assert [s["municipality_ibge"] for s in site.json("list", "--city", "vila nova")] == ["5199999"]
