"""ANP's inspections as observations. The tables are written here: no real one could be had."""

from datetime import date

import pytest

import postos
from postos.domain.identity.cnpj import with_check_digits
from postos.web.app import create_app
from tests.samples import cnpj, inspected, rows, write_assays, write_inspections, write_registry
from tests.web.serving import hosting

CPF = "52998224725"
# A person's number that also passes for a CNPJ without its leading zeros.
LOOKALIKE = with_check_digits("000001234567")[3:]
MAY, JUNE = date(2024, 5, 2), date(2024, 6, 20)
ROWS = [
    inspected(1, MAY, 101),
    inspected(1, JUNE, 102, "Auto de Interdição", "Bomba baixa"),
    inspected(1, JUNE, 102, "Auto de Interdição", f"Lacre rompido por {CPF}"),
    inspected(1, JUNE, 102, "Auto de Interdição", "Bomba baixa"),
    inspected(2, MAY, 103, "Auto de Interdição", "Bomba baixa", segment=""),
    inspected(3, JUNE, 104, "Auto de Desinterdição", ""),
    inspected(3, JUNE, 105, "Auto de Interdição", segment="Revenda de GLP"),
    *(inspected(number, JUNE, 106, name="") for number in (CPF, f"000{CPF}", "0")),
    inspected(LOOKALIKE, JUNE, 107),
]


def build_stations(site, folder):
    site.run("build", write_registry(folder / "registry.csv", rows(4)), "--edition", "2024-03-15")


def listed(site, *options):
    return [int(station["cnpj"][:8]) for station in site.json("list", *options)]


def test_a_stations_documents_are_shown_in_anps_words_and_move_nothing(any_site, tmp_path):
    site = any_site
    build_stations(site, tmp_path)
    before = site.stations()
    assert "Nothing was checked" in site.run("list", "--interdicted-since", "2024-01-01").out
    (report,) = site.json("build", write_inspections(tmp_path / "june.xlsx", ROWS))["inputs"]
    counts = [report[n] for n in ("input", "accepted", "duplicates", "quarantined", "passed_over")]
    assert (report["kind"], report["edition"], counts) == (
        "inspections",
        str(JUNE),
        [11, 5, 1, 0, 5],
    )
    assert site.stations() == before

    newest, oldest = (shown := site.json("show", cnpj(1)))["inspections"]
    assert newest == {
        "issued_on": "2024-06-20",
        "document_ref": "102",
        "procedure": "Auto de Interdição",
        "results": ["Bomba baixa", "Lacre rompido por ***.***.***-**"],
    }
    assert oldest["results"] == ["Sem Registro de Ocorrência"]
    assert "no final judgment" in site.run("show", cnpj(1)).out
    assert listed(site, "--interdicted-since", "02/05/2024") == [1, 2]
    assert listed(site, "--interdicted-since", "2024-05-03") == [1]
    assert listed(site, "--interdicted-since", "2024-01-01", "--as-of", "2024-06-01") == [2]
    with site.workspace() as workspace, hosting(create_app(workspace)) as server:
        served = server.json(f"/v1/stations/{cnpj(1)}")
        assert all(served[name] == shown[name] for name in ("inspections", "inspections_note"))
        assert server.error("/v1/stations?interdicted_since=soon")[0] == 400

    mended = [inspected(1, JUNE, 102, "Auto de Interdição", "Bomba alta")]
    assert (
        "1 documents differ"
        in site.run("build", write_inspections(tmp_path / "july.xlsx", mended)).out
    )
    assert site.json("show", cnpj(1))["inspections"][0]["results"] == ["Bomba alta"]
    site.run("retract", "june.xlsx", "july.xlsx", "--reason", "wrong")
    assert site.json("show", cnpj(1))["inspections"] == []


def test_no_cpf_is_stored_or_quoted_and_a_damaged_table_is_held(site, tmp_path):
    build_stations(site, tmp_path)
    damaged = [*ROWS, inspected(f"{CPF}1", MAY, 108), inspected(4, CPF, 109)]
    assert "2 of 8 rows are quarantined" in str(
        site.run("build", write_inspections(tmp_path / "a.xlsx", damaged), code=3)
    )
    assert [row["reason"] for row in site.json("quarantine")] == ["invalid_cnpj", "invalid_field"]
    assert site.json("show", cnpj(1))["inspections"] == []
    site.run("publish", "--accept-held")
    assert len(site.json("show", cnpj(1))["inspections"]) == 2
    kept = [path for path in site.root.rglob("*") if path.is_file()]
    assert not any(path.suffix == ".xlsx" for path in kept)
    assert not any(n.encode() in path.read_bytes() for n in (CPF, LOOKALIKE) for path in kept)


def test_failed_samples_since_a_day(site, tmp_path):
    build_stations(site, tmp_path)
    assays = [
        (1, "7", "2024-04-02", "Cor", "Azul", "Não"),
        (2, "8", "2024-05-02", "Cor", "", "Sim"),
    ]
    site.run("build", write_assays(tmp_path / "pmqc.csv", assays))
    assert listed(site, "--failed-since", "2024-04-02") == [1]
    with postos.open(site.root) as directory:
        assert directory.list(failed_since=date(2024, 4, 3)) == []
        with pytest.raises(postos.PostosError, match="not a date"):
            directory.list(failed_since="April")
