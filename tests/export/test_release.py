"""A release holds the whole directory and nothing private, and replaces only its own kind."""

import base64
import hashlib
import json
import os
import re
import shutil
import signal
import zipfile
import zlib
from contextlib import closing

import duckdb
import frictionless
import pytest

import postos
from postos.pipeline.reading import release
from postos.pipeline.reading.public_dump import write_public_dump
from tests.directory.test_crashes import in_child
from tests.reference import real_data
from tests.review import town
from tests.review.town import ANP_ONLY, BY_ADDRESS, CENSUS, MAPPED, NOWHERE, at, osm_site, place
from tests.samples import cnpj, price, row, write_api_page, write_registry, write_survey
from tests.site import Site
from tests.web.serving import hosting

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

CPF, DOTTED_CPF = "52998224725", "529.982.247-25"
PERSON = "zuleica"
"""In every reviewer's name, written evidence, reason, secret and file name."""
LONG_OSM_ID = 12345678901
OSM_LINK = f"osm.org/node/{LONG_OSM_ID}"
SOLE_TRADER, FARM = cnpj(10), cnpj(11)
TIME = re.compile(rb"\d{4}-\d\d-\d\dT[\d:]+Z")


def receita_line(number, name):
    fields = [cnpj(number)[:8], "0001", cnpj(number)[12:], "1", name, "02", *[""] * 24]
    fields[10:12], fields[19] = ("20010530", "4731800"), "MT"
    return ";".join(f'"{field}"' for field in fields) + "\n"


def write_act(path, reference):
    path.write_text(
        f"CNPJ;Kind;New state;Date;Reference\n{FARM};act;revoked;2025-01-01;{reference}\n"
    )
    return path


def stations(**changes):
    own = (
        row(10, RAZAOSOCIAL=f"OTAVIO QUEIROGA {CPF}", COMPLEMENTO=f"CPF {DOTTED_CPF}"),
        row(11, ENDERECO=f"SITIO DE OTAVIO {CPF} FUNDOS, 12"),
    )
    return [each | changes for each in (*town.stations(), *own)]


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """With a CPF in every source, and every kind of private word."""
    folder = tmp_path_factory.mktemp("lived")
    files, site = town.write_town(folder / "town"), Site(folder / "workspace")
    (files / "api.json").unlink()
    write_api_page(files / f"{PERSON}.json", stations())
    sites = json.loads((files / "osm.geojson").read_text())["features"]
    (files / "osm.geojson").unlink()
    sites.append(osm_site(10, 0, name="Otavio Queiroga", operator=f"Otavio {DOTTED_CPF}"))
    sites[3]["id"] = sites[3]["properties"]["@id"] = f"node/{LONG_OSM_ID}"
    sites[3]["properties"]["name"] = f"Posto {CPF}"
    town.write_osm(files / f"{PERSON}.geojson", sites)
    census = files / "cnefe.csv"
    census.write_text(census.read_text().replace("AUTO POSTO", f"AUTO POSTO {CPF}"))
    (files / "K3241.K03200Y0.D50614.ESTABELE").write_text(receita_line(7, f"OTAVIO {CPF}"))
    lines = [price(n, f"4,{40 - n}", product="ETANOL") for n in (1, 2, 10)] + [price(1)]
    write_survey(files / "prices.csv", [x.replace("EXEMPLO 10 LTDA", CPF) for x in lines])
    site.root.mkdir()
    settings = f'[states]\nobservation_proves_operation = true\n[review]\ntoken = "{PERSON}"\n'
    (site.root / "postos.toml").write_text(settings)
    site.run("build", files, "--edition", "2024-06-20")
    rivals = [row(4, BANDEIRA="ALE"), row(12, CNPJ=DOTTED_CPF)]
    rival = write_registry(folder / f"da {PERSON}.csv", rivals)
    site.run("build", rival, "--partial", "--edition", "2024-06-20", "--accept-held")
    site.run("build", write_survey(folder / "wrong.csv", [price(3)]))
    site.run("record", write_act(folder / "act.csv", "DOU 1"))
    site.run("retract", "wrong.csv", "act.csv", "--reason", f"{PERSON} sent it by mistake")
    signed = "--reviewer", PERSON, "--evidence", f"{PERSON} was there, CPF {CPF}, {OSM_LINK}"
    site.run("review", "suggest", NOWHERE, *at(place(7)), *signed)
    site.run("review", "accept", NOWHERE, *signed)
    site.run("review", "accept", FARM, *at(place(11)), *signed)
    site.run("review", "accept", MAPPED, *signed)
    site.run("review", "accept", BY_ADDRESS, "--reviewer", PERSON)
    site.run("review", "reject", CENSUS, *signed)
    site.run("review", "reject", ANP_ONLY, *signed)
    site.run("review", "undo", ANP_ONLY, "--reviewer", PERSON)
    site.run("publish")  # which measures the rules with those verdicts
    site.run("release", folder / "public")
    return site


@pytest.fixture
def public(lived):
    return lived.root.with_name("public")


def files_of(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def readable(folder):
    """By name, all that a determined reader gets out of each file."""
    found = files_of(folder)
    with closing(duckdb.connect()) as database:
        for path in folder.glob("data/*.parquet"):
            found[path.name] = repr(database.read_parquet(str(path)).fetchall()).encode()
    with zipfile.ZipFile(folder / "postos.dump") as dump:
        found |= {name: dump.read(name) for name in dump.namelist()}
    for digest, packed in map(json.loads, found["tables/kept_rows.jsonl"].splitlines()):
        found[f"kept rows {digest}"] = zlib.decompress(base64.b64decode(packed))
    return found


def holding(contents, *words):
    return [n for n, text in contents.items() if any(w.encode() in text.lower() for w in words)]


def exported(site, path):
    site.run("export", path, "--all", "--candidates")
    return path.read_bytes()


def test_nothing_private_is_in_any_file(lived, public, tmp_path):
    assert holding(readable(public), PERSON, CPF, DOTTED_CPF) == []

    # The same search finds them in a backup.
    lived.run("dump", tmp_path / "postos.dump")
    private = readable(tmp_path)
    tables = {name.removeprefix("tables/").split(".")[0] for name in holding(private, PERSON)}
    assert tables >= {"inputs", "retractions", "reviews", "generations", "stations"}
    assert sum(name.startswith("kept") for name in holding(private, CPF, DOTTED_CPF)) >= 3


def write_files_with(cpf, folder):
    """Small enough to be written again from a dump, with the CPF in every kind of source."""
    files = town.write_town(folder)
    trader = row(10, RAZAOSOCIAL=f"OTAVIO {cpf}", ENDERECO=f"SITIO DE OTAVIO {cpf}, 12")
    earlier_act = trader | {"DATAPUBLICACAO": "01/02/2020", "COMPLEMENTO": "FUNDOS"}
    write_api_page(files / "api.json", [*town.stations(), trader, earlier_act])
    (files / "names.csv").write_text(
        f"CNPJ;RAZAO_SOCIAL;COD_IBGE;UF;SITUACAO;NOME_FANTASIA\n{FARM};SITIO;5103403;MT;;ZE {cpf}\n"
    )
    town.write_osm(files / "more.geojson", [osm_site(10, 0, operator=f"Otavio {cpf}")])
    census = files / "cnefe.csv"
    census.write_text(census.read_text().replace("AUTO POSTO", f"AUTO POSTO {cpf}"))
    (files / "K3241.K03200Y0.D50614.ESTABELE").write_text(receita_line(7, f"OTAVIO {cpf}"))
    write_survey(files / "prices.csv", [price(10).replace("EXEMPLO 10 LTDA", cpf)])
    return files


def test_no_digest_tells_one_cpf_from_another(tmp_path):
    dumps = []
    for cpf in (CPF, "11144477735"):
        site, files = Site(tmp_path / cpf), write_files_with(cpf, tmp_path / f"files-{cpf}")
        site.run("build", files, "--edition", "2024-06-20")
        site.run("record", write_act(tmp_path / "acts.csv", cpf))
        site.run("retract", "prices.csv", "--reason", "a mistake")
        with site.workspace() as workspace, workspace.store.read() as connection:
            write_public_dump(connection, tmp_path / "postos.dump", "")
        with zipfile.ZipFile(tmp_path / "postos.dump") as dump:
            dumps.append({name: TIME.sub(b"", dump.read(name)) for name in dump.namelist()})
    assert dumps[0] == dumps[1]
    without_cpf = hashlib.sha256((files / "osm.geojson").read_bytes()).hexdigest()
    assert holding(dumps[0], without_cpf) == ["tables/inputs.jsonl"]


def test_a_restore_knows_the_files_and_rows_whose_digests_it_lacks(lived, public, site, tmp_path):
    site.run("restore", public / "postos.dump")
    before = exported(site, tmp_path / "out.csv")
    files = public.with_name("town"), public.with_name("wrong.csv")
    site.run("build", *files, "--edition", "2024-06-20")
    site.run("record", public.with_name("act.csv"))
    assert exported(site, tmp_path / "out.csv") == before
    assert site.json("prices", "--history") == lived.json("prices", "--history")
    assert site.json("show", SOLE_TRADER)["conflict"] is None

    later = [*stations()[:-1], stations(BANDEIRA="ALE")[-1]]
    site.run("build", write_api_page(tmp_path / "later.json", later), "--edition", "2024-06-27")
    farm = site.json("show", FARM)
    assert farm["location_quality"] == "reviewed"
    assert [list(each["fields"]) for each in farm["registry_history"]] == [[], ["brand"]]


def test_no_cpf_reaches_reviewers_mappers_or_loaders(lived, tmp_path):
    lived.run("osm-gaps", tmp_path / "gaps")
    lived.run("handoff", tmp_path / "handoff")
    outputs = files_of(tmp_path) | {"log": json.dumps(lived.json("review", "log")).encode()}
    with hosting(postos.asgi(lived.root)) as server:
        for key in (NOWHERE, FARM, MAPPED, BY_ADDRESS, CENSUS, SOLE_TRADER):
            case = server.json(f"/v1/review/page/stations/{key}", token=PERSON)
            outputs[key] = json.dumps(case).encode()
    assert holding(outputs, CPF, DOTTED_CPF) == []
    assert "log" in holding(outputs, OSM_LINK)


def test_a_restore_has_the_same_stations_and_keeps_them_without_the_evidence(
    lived, public, any_site, tmp_path
):
    original = Site(shutil.copytree(lived.root, tmp_path / "original"))
    any_site.run("restore", public / "postos.dump")
    out = tmp_path / "out.csv"
    assert exported(any_site, out) == exported(original, out)
    assert any_site.json("prices", "--history") == original.json("prices", "--history")

    later = write_api_page(tmp_path / "later.json", [*stations(), row(13)])
    older_receita = tmp_path / "K3241.K03200Y0.D50510.ESTABELE"
    older_receita.write_text(receita_line(7, "AN EARLIER NAME"))
    for site in (any_site, original):
        site.run("build", later, older_receita, "--edition", "2024-06-27")
    assert exported(any_site, out) == exported(original, out)
    found = any_site.stations()
    reviewed = {key for key in found if found[key]["location_quality"] == "reviewed"}
    assert reviewed == {NOWHERE, FARM, MAPPED, BY_ADDRESS}
    assert (found[CENSUS]["tier"], found[ANP_ONLY]["tier"]) == ("L5", "L3")
    assert any_site.json("show", SOLE_TRADER)["candidates"]

    # A later edition of the extract still replaces the one whose name was withheld.
    sites = json.loads((public.with_name("town") / f"{PERSON}.geojson").read_text())["features"]
    extract = town.write_osm(tmp_path / f"{PERSON}-latest.geojson", sites[:4] + sites[5:])
    for site in (any_site, original):
        site.run("build", extract)
    assert exported(any_site, out) == exported(original, out)
    assert any_site.stations()[town.SAMPLED]["tier"] == "L5"


def test_the_same_bytes_after_a_suggestion_and_on_the_other_store(
    lived, public, postgis_site, tmp_path, monkeypatch
):
    lived.run("dump", tmp_path / "backup")
    postgis_site.run("restore", tmp_path / "backup")
    signed = "--reviewer", "field-crew"
    postgis_site.run("review", "suggest", town.NAMED, *at(place(12)), *signed)
    (queued,) = (s for s in postgis_site.json("review", "log", town.NAMED))
    postgis_site.run(
        "review", "reject", town.NAMED, "--candidate", queued["candidate"]["key"], *signed
    )
    postgis_site.run("release", tmp_path / "again")
    again, first = files_of(tmp_path / "again"), files_of(public)
    assert [name for name in first | again if first.get(name) != again.get(name)] == []
    with zipfile.ZipFile(public / "postos.dump") as dump:
        assert {member.date_time[0] for member in dump.infolist()} == {1980}


def test_a_site_that_is_gone_stays_gone_although_its_id_looks_like_a_cpf(site, tmp_path):
    def extract(name, numbers):
        sites = [osm_site(n, 900 * (n % 4), **{"ref:vatin": f"BR{cnpj(n)}"}) for n in numbers]
        for number, each in zip(numbers, sites, strict=True):
            each["id"] = each["properties"]["@id"] = f"node/{LONG_OSM_ID + number}"
        return town.write_osm(tmp_path / name, sites)

    registry = write_registry(tmp_path / "registry.csv", [row(10)])
    site.run("build", registry, extract("state.geojson", range(1, 41)))
    assert site.stations()[cnpj(10)]["tier"] == "L2"
    site.run("build", extract("town.geojson", [n for n in range(1, 21) if n != 10]))
    site.run("release", tmp_path / "public")
    restored = Site(tmp_path / "restored")
    restored.run("restore", tmp_path / "public/postos.dump")
    restored.run("publish")
    assert restored.stations()[cnpj(10)]["tier"] == "L5"


def check_package(site, folder):
    report = frictionless.validate(folder / "datapackage.json")
    assert report.valid, report.flatten(["type", "note"])
    short, stations, history = (
        f"'{folder}/data/{name}'" for name in ("postos.csv", "stations.parquet", "prices.parquet")
    )
    with closing(duckdb.connect()) as database:
        cheapest = database.sql(
            f"SELECT min(ethanol_price) FROM read_csv({short}, types = {{cnpj: TEXT}}) "
            f"JOIN {stations} USING (cnpj)"
        ).fetchall()
        means = database.sql(
            f"SELECT product, count(*), min(price)::DOUBLE FROM {history} GROUP BY ALL"
        ).fetchall()
    assert cheapest == [(site.json("prices", "--product", "etanol", "--limit", 1)[0]["price"],)]
    points = site.json("trend")
    for product, count, lowest in means:
        own = [point for point in points if point["product"] == product]
        assert (count, lowest) == (sum(p["prices"] for p in own), min(p["min"] for p in own))
    assert len(means) == len({point["product"] for point in points})


def test_the_package_is_valid_and_says_what_the_commands_do(lived, public, tmp_path):
    check_package(lived, public)
    lived.run("export", tmp_path / "stations.csv")
    assert (public / "data/stations.csv").read_bytes() == (tmp_path / "stations.csv").read_bytes()
    assert "(ODbL) applies" in json.loads((public / "datapackage.json").read_text())["description"]
    contents = files_of(public)
    sums = dict(line.split()[::-1] for line in contents.pop("SHA256SUMS").decode().splitlines())
    assert sums == {name: hashlib.sha256(each).hexdigest() for name, each in contents.items()}


def test_real_stations_and_prices(site, tmp_path):
    site.run("build", real_data("es-towns"), real_data("other/price-week-2026-06-07.xlsx"))
    site.run("release", tmp_path / "public")
    check_package(site, tmp_path / "public")


def test_a_registry_alone_is_released_and_owes_nothing_to_the_odbl(site, tmp_path):
    site.run("build", write_registry(tmp_path / "registry.csv", [row(1)]))
    site.run("release", tmp_path / "public")
    assert frictionless.validate(tmp_path / "public/datapackage.json").valid
    assert holding(files_of(tmp_path / "public"), "odbl") == []


@pytest.mark.parametrize("foreign", ["notes.txt", ".git/HEAD", "mt/mine.html"])
@pytest.mark.parametrize("is_release", [True, False])
def test_what_a_release_did_not_write_is_never_lost(lived, public, tmp_path, foreign, is_release):
    target = shutil.copytree(public, tmp_path / "out") if is_release else tmp_path / "out"
    (target / foreign).parent.mkdir(parents=True, exist_ok=True)
    (target / foreign).write_text("mine")
    before = files_of(tmp_path)
    named = foreign if is_release else foreign.split("/")[0]
    assert f"holds {named}, which is no part of a release" in lived.error("release", target)
    assert files_of(tmp_path) == before


def test_a_killed_run_leaves_the_earlier_release(lived, public, tmp_path):
    target = shutil.copytree(public, tmp_path / "out")
    (target / "index.html").write_text("earlier")
    before = files_of(target)

    def killed_when_all_is_written():
        release.ReleaseReport = lambda **_: os.kill(os.getpid(), signal.SIGKILL)
        return lived.run("release", target).code

    assert in_child(killed_when_all_is_written) == -signal.SIGKILL
    assert files_of(target) == before
    target.rename(tmp_path / ".out.old")  # as if killed between the two renames
    lived.run("release", target)
    assert files_of(target) == files_of(public)
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["out"]
