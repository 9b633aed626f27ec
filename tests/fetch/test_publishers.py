"""Each publisher's own way of offering its files."""

import logging
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from postos.fetch.transport.origins import HOSTS
from tests.fetch import publishers as at
from tests.fetch import samples
from tests.fetch.publishers import TOKEN, Answer, redirect, static

DATED = f"{at.OSM}/brazil-261025.osm.pbf"
PARTITION = f"/public.php/dav/files/{TOKEN}/2026-10/Estabelecimentos0.zip"


@pytest.fixture(scope="module")
def pbf():
    return samples.real("rj/niteroi.osm.pbf")


def summary(reports):
    return [(report.key, report.state, report.edition) for report in reports]


def test_osm_follows_both_redirects_and_a_held_extract_is_not_asked_for(site, server, pbf):
    server.routes = at.geofabrik(pbf)
    (first,), (second,) = site.fetch("osm"), site.fetch("osm")
    assert summary([first, second]) == [("", "new", "2026-10-25"), ("", "unchanged", "2026-10-25")]
    assert Path(first.paths[0]).read_bytes() == pbf
    assert (len(server.asked(DATED)), len(server.asked(DATED + ".md5"))) == (1, 1)


def test_a_dated_extract_resumes_without_a_validator(site, server, pbf):
    server.routes = at.geofabrik(pbf) | {DATED: static(pbf, etag=False, cut_at=900_000)}
    assert site.fetch("osm")[0].state == "new"
    assert [request.headers["Range"] for request in server.asked(DATED)] == [None, "bytes=900000-"]


def test_a_wrong_checksum_discards_the_download_and_keeps_the_old_extract(site, server, pbf):
    server.routes = at.geofabrik(pbf, "261020")
    site.fetch("osm")
    server.routes = at.geofabrik(pbf) | {DATED: [static(pbf[:-1] + b"!"), static(pbf)]}
    (report,) = site.fetch("osm")
    assert report.error.startswith("brazil-261025.osm.pbf does not match its publisher's MD5")
    assert (report.edition, list(site.raw.partial_dir.glob("*/*"))) == ("2026-10-20", [])
    assert site.fetch("osm")[0].edition == "2026-10-25"


def test_an_extract_that_is_not_ready_gives_way_to_the_day_before(site, server, pbf):
    not_ready = {DATED: Answer(status=404), DATED + ".md5": Answer(status=502)}
    server.routes = at.geofabrik(pbf, "261024") | at.geofabrik(pbf) | not_ready
    assert summary(site.fetch("osm")) == [("", "new", "2026-10-24")]


def test_a_mirror_may_serve_latest_itself(site, server, pbf):
    server.routes["/south-america/brazil-latest.osm.pbf"] = static(pbf)
    assert [site.fetch("osm")[0].state for _ in range(2)] == ["new", "unchanged"]


def test_pmqc_takes_last_year_and_the_months_that_exist(site, server):
    for period in ("2025", "2026_01", "2026_09"):
        server.routes[f"{at.ANP}/pmqc/pmqc_{period}.zip"] = static(samples.pmqc_archive())
    assert [report.key for report in site.fetch("pmqc")] == ["2025", "2026-01", "2026-09"]
    assert {report.state for report in site.fetch("pmqc")} == {"unchanged"}
    assert len(server.asked(f"{at.ANP}/pmqc/pmqc_2026_01.zip")) == 1
    assert len(server.asked(f"{at.ANP}/pmqc/pmqc_2026_09.zip")) == 2


def test_pmqc_uses_last_years_months_until_its_archive_appears(site, server):
    server.routes[f"{at.ANP}/pmqc/pmqc_2025_12.zip"] = static(samples.pmqc_archive())
    assert summary(site.fetch("pmqc")) == [("2025-12", "new", "2025-12")]


def test_a_refused_month_of_pmqc_does_not_cost_those_before_it(site, server):
    server.routes[f"{at.ANP}/pmqc/pmqc_2026_01.zip"] = static(samples.pmqc_archive())
    server.routes[f"{at.ANP}/pmqc/pmqc_2026_10.zip"] = Answer(status=403)
    assert summary(site.fetch("pmqc")) == [("2026-01", "new", "2026-01"), ("", "failed", "2026-01")]


def test_pmqc_that_has_moved_points_to_its_page(site):
    assert "/pmqc-programa-de-monitoramento" in site.fetch("pmqc")[0].error


def test_one_bad_cnefe_archive_does_not_end_the_others(site, server):
    archive = samples.cnefe_archive()
    server.routes[f"{at.CNEFE}/12_AC.zip"] = static(archive[:-30])
    server.routes[f"{at.CNEFE}/41_PR.zip"] = static(archive)
    acre, parana = site.fetch("cnefe", ufs=["PR", "AC"])
    assert summary([acre, parana]) == [("AC", "failed", None), ("PR", "new", "2022")]
    assert "cut or damaged archive" in acre.error and "UF/12_AC.zip and run" in acre.error


def test_a_publisher_that_refuses_is_not_asked_for_the_other_files(site, server):
    server.routes[f"{at.CNEFE}/12_AC.zip"] = Answer(status=403)
    assert (summary(site.fetch("cnefe")), len(server.requests)) == ([("", "failed", None)], 1)


def test_receita_takes_the_newest_month_that_is_whole(site, server):
    whole, begun = samples.receita_partitions(), samples.receita_partitions(3)
    server.routes = at.receita({"2026-09": whole, "2026-10": whole, "2026-11": begun})
    assert summary(site.fetch("receita")) == [(str(n), "new", "2026-10") for n in range(10)]
    total_kib = sum(map(len, whole.values())) / 1024
    assert site.announced[0] == f"receita: {total_kib:.1f} KiB of 2026-10 to download"
    server.requests.clear()
    assert {report.state for report in site.fetch("receita")} == {"unchanged"}
    assert {request.method for request in server.requests} == {"PROPFIND"}

    server.routes = at.receita({"2026-09": whole})
    assert "has gone back to 2026-09" in site.fetch("receita")[0].error


@pytest.mark.parametrize(
    "query",
    ["dir=/Dados/Cadastros/CNPJ", "x=1&dir=%2FDados%2FCadastros%2FCNPJ%2F2026-10%2F#files", ""],
)
def test_receitas_months_lie_in_the_folder_that_the_link_names(site, server, query):
    server.routes = at.receita({"2026-10": samples.receita_partitions(1)}, "/Dados/Cadastros/CNPJ")
    link = f"https://arquivos.receitafederal.gov.br/index.php/s/{TOKEN}?{query}"
    site.configure(dict.fromkeys(HOSTS, server.url), link)
    assert [site.fetch("receita")[0].state for _ in range(2)] == ["new", "unchanged"]


def test_without_a_setting_receitas_link_is_where_its_root_leads(site, server):
    folder = "/Dados/Cadastros/CNPJ"
    server.routes = at.receita({"2026-10": samples.receita_partitions(1)}, folder)
    server.routes["/"] = redirect(f"/index.php/s/{TOKEN}?dir={folder}")
    site.configure(dict.fromkeys(HOSTS, server.url), share_url="")
    assert summary(site.fetch("receita")) == [("0", "new", "2026-10")]


def test_the_share_token_is_in_no_report_log_or_file(site, server, caplog):
    caplog.set_level(logging.DEBUG)
    server.routes = at.receita({"2026-10": samples.receita_partitions(5)})
    faults = {
        "0": static(b"PK" * 5000, cut_at=0),
        "1": Answer(status=404),
        "2": redirect(f"https://login.invalid/s/{TOKEN}"),
    }
    reports = site.fetch("receita")
    for number, fault in faults.items():
        Path(reports[int(number)].paths[0]).unlink()
        server.routes[PARTITION.replace("0.zip", f"{number}.zip")] = fault
    reports += site.fetch("receita")

    assert [report.state for report in reports] == ["new"] * 5 + ["failed"] * 3
    assert "/dav/files/TOKEN/" in caplog.text
    assert TOKEN not in f"{reports} {site.announced} {caplog.text}"
    for path in site.raw.raw_dir.rglob("*"):
        assert TOKEN not in str(path)
        assert path.is_dir() or TOKEN.encode() not in path.read_bytes()


def test_the_share_token_does_not_follow_a_redirect_to_another_publisher(site, server):
    partitions = samples.receita_partitions(1)
    server.routes = at.receita({"2026-10": partitions})
    server.routes[PARTITION] = redirect("https://www.gov.br/moved.zip")
    server.routes["/moved.zip"] = static(partitions["Estabelecimentos0.zip"])
    assert site.fetch("receita")[0].state == "new"
    assert server.asked("/moved.zip")[0].headers["Authorization"] is None


@pytest.mark.parametrize(
    ("share_url", "cause"),
    [
        ("", "share link was not found (arquivos.receitafederal.gov.br answered HTTP 404); copy"),
        ("https://arquivos.receitafederal.gov.br/hunter2", "does not end in /s/ and a token"),
        ("https://arquivos.receitafederal.gov.br/index.php/s/hunter2?dir=/", "HTTP 401; copy the"),
        ("https://arquivos.receitafederal.gov.br/s/hunter2?dir=/a/../..", "holds . or .."),
    ],
)
def test_a_missing_or_wrong_share_link_is_explained(site, server, share_url, cause):
    server.routes = at.receita({"2026-10": {}})
    site.configure(dict.fromkeys(HOSTS, server.url), share_url)
    (report,) = site.fetch("receita")
    assert cause in report.error and "hunter2" not in report.error


def test_overture_is_filtered_in_place_into_one_file(site, server):
    abroad = samples.overture_part(("gas_station", 2.3, 48.8), filler_bytes=2_000_000)
    rio = samples.overture_part(("gas_station", -43.1, -22.9), ("bakery", -43.2, -22.9))
    recife = samples.overture_part(("gas_station", -34.9, -8.1))
    server.routes = at.overture([abroad, rio, recife])
    (report,) = site.fetch("overture")
    assert summary([report]) == [("", "new", "2026-10-21.0")]
    ids = pq.read_table(report.paths[0])["id"].to_pylist()
    assert ids == ["place -43.1 -22.9", "place -34.9 -8.1"]
    ranges = [r.headers["Range"] for r in server.requests if "part-00000" in r.path]
    assert all(int(span[6:].split("-")[0]) > 1_500_000 for span in ranges)

    server.requests.clear()
    assert site.fetch("overture")[0].state == "unchanged"
    assert [request.path for request in server.requests] == ["/catalog.json"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no ranges", "does not serve the byte ranges"),
        ("cut", "cut the connection"),
        ("not parquet", "cut or damaged Parquet"),
        ("odd release", "names no latest release"),
        ("no listing", "listing is not XML"),
    ],
)
def test_overture_faults_keep_nothing(site, server, fault, cause):
    part = samples.overture_part(("gas_station", -43.1, -22.9))
    server.routes = at.overture([part])
    path = next(path for path in server.routes if path.endswith(".parquet"))
    server.routes |= {
        "no ranges": {path: Answer(part)},
        "cut": {path: static(part, cut_at=3)},
        "not parquet": {path: static(b"x" * len(part))},
        "odd release": {"/catalog.json": at.as_json({"latest": "../../elsewhere"})},
        "no listing": {"/": Answer(b"{}")},
    }[fault]
    assert cause in site.fetch("overture")[0].error
    assert site.raw.entries() == []
