"""Reading and reconciling only what differs gives what doing it all would."""

import random
import shutil

import pytest
from sqlalchemy import select

from postos.batch import checks
from postos.directory.inputs import snapshots
from postos.directory.stations.editions import Edition
from postos.directory.stores import schema
from tests.directory.test_function_of_inputs import random_station, write_normalised
from tests.samples import format_cnpj, row, rows, write_api_page, write_registry
from tests.site import Site


def edited(rng, stations):
    """A row changed, added, lost, repeated, contradicted or spoilt; or nothing."""
    stations, one = list(stations), rng.choice(stations)
    others = [
        [],
        [random_station(rng, rng.randint(1, 12))],
        [one],
        [one | {"CNPJ": format_cnpj(one["CNPJ"][-14:]), "DATAPUBLICACAO": "02/03/2024"}],
        [one | {"MUNICIPIO": "ATLANTIDA"}],
    ]
    if rng.random() < 0.4:
        stations.remove(one)
    return stations + rng.choice(others)


def stored(site):
    with site.workspace() as workspace, workspace.store.read() as connection:
        kept = [column for column in schema.inputs.c if column.name != "given_at"]
        queries = select(*kept), select(schema.quarantine), select(schema.stations)
        return [sorted(map(tuple, connection.execute(q)), key=repr) for q in queries]


@pytest.mark.parametrize("seed", range(2))
def test_any_days_store_the_same_as_with_every_row_read_and_visited(tmp_path, monkeypatch, seed):
    rng, quick, plain = random.Random(seed), Site(tmp_path / "quick"), Site(tmp_path / "plain")
    stations = [random_station(rng, n + 1) for n in range(10)]
    for day in range(1, 13):
        stations = edited(rng, stations) if rng.random() < 0.75 else stations
        write = rng.choice([write_registry] * 4 + [write_normalised])
        files = [write(tmp_path / "registry.csv", stations)]
        if rng.random() < 0.6:
            listed = edited(rng, stations) if rng.random() < 0.5 else stations
            files.append(write_api_page(tmp_path / "api.json", listed))
        arguments = "build", *files, "--edition", f"2025-01-{day:02}", "--accept-held"
        quick.run(*arguments)
        shutil.rmtree(plain.root / "cache", ignore_errors=True)
        with monkeypatch.context() as patch:
            patch.setattr(Edition, "differing_cnpjs", lambda _, __, r: {*r.assertions.owners[1]})
            patch.setattr(snapshots, "rows_by_digest", lambda *_: {})
            plain.run(*arguments)
        assert stored(quick) == stored(plain), day


@pytest.fixture
def checked(monkeypatch):
    """The CNPJs of the rows that go through the contract's checks."""
    cnpjs, check = [], checks.check_station
    monkeypatch.setattr(
        checks, "check_station", lambda r, *rest: cnpjs.append(r.cnpj) or check(r, *rest)
    )
    return cnpjs


def test_only_new_rows_are_checked(site, tmp_path, checked):
    path = write_registry(tmp_path / "registry.csv", rows(20))
    site.run("build", path)
    checked.clear()
    write_registry(path, [*rows(20), row(21, DATAPUBLICACAO="02/03/2024")])
    assert site.json("build", path)["inputs"][0]["edition"] == "2024-03-15"
    site.run("build", path, "--edition", "2025-01-01")
    assert checked == [row(21)["CNPJ"]]
    assert "future" in site.error("build", path, "--edition", "2999-01-01")


def test_a_known_row_is_checked_again_under_another_contract(site, tmp_path):
    path = write_registry(tmp_path / "registry.csv", [row(1, DATAVINCULACAO="01/01/2020"), row(2)])
    for day, (contract, quarantined) in enumerate([("v2", 0), ("v1", 1)], 1):
        site.root.mkdir(exist_ok=True)
        (site.root / "postos.toml").write_text(f'[registry]\ncontract = "{contract}"')
        built = site.json("build", path, "--edition", f"2025-01-0{day}", "--accept-held")
        assert built["inputs"][0]["quarantined"] == quarantined


def test_a_build_stores_what_loading_its_batch_would(tmp_path):
    rng, built, loaded = random.Random(3), Site(tmp_path / "built"), Site(tmp_path / "loaded")
    stations = [random_station(rng, n + 1) for n in range(10)]
    for _ in range(15):
        stations = edited(rng, stations)
    path = write_api_page(tmp_path / "api.json", stations)
    loaded.run("prepare", path, "--out", tmp_path / "batch")
    reports = [
        site.json(*command, "--accept-held")["inputs"][0] | {"given_at": None}
        for site, command in ((built, ("build", path)), (loaded, ("load", tmp_path / "batch")))
    ]
    assert reports[0] == reports[1] and reports[0]["duplicates"] and reports[0]["quarantined"]
    assert stored(built)[1:] == stored(loaded)[1:]
    assert built.json("load", tmp_path / "batch")["inputs"][0]["outcome"] == "unchanged"


def test_an_undated_file_is_refused_although_all_its_rows_are_known(site, tmp_path):
    stations = [random_station(random.Random(0), n) for n in (1, 2, 3)]
    site.run("build", write_normalised(tmp_path / "registry.csv", stations))
    shorter = write_normalised(tmp_path / "registry.csv", stations[:2])
    assert "--edition" in site.error("build", shorter)


def test_known_rows_count_towards_the_limit(site, tmp_path, monkeypatch):
    monkeypatch.setattr("postos.batch.format.MAX_STREAM_LINES", 3)
    site.run("build", path := write_registry(tmp_path / "registry.csv", rows(3)))
    write_registry(path, rows(4))
    assert "has over 3 rows" in site.error("build", path, "--edition", "2025-01-01")


SINOP, REDATED = row(2, MUNICIPIO="SINOP"), row(1, DATAPUBLICACAO="02/03/2024")
WHOLE, PARTIAL = (), ("--partial",)


@pytest.mark.parametrize(
    ("both_days", "first_day", "field", "values"),
    [
        (
            [(write_registry, [SINOP], WHOLE)],
            (write_api_page, [row(1), SINOP], WHOLE),
            "in_latest_snapshot",
            [True, False],
        ),
        (
            [(write_api_page, [row(1), SINOP], WHOLE)],
            (write_api_page, [row(1, point=(-15.6, -56.1))], PARTIAL),
            "latitude",
            [-15.6, None],
        ),
        (
            [(write_registry, [REDATED], PARTIAL), (write_registry, [row(1)], PARTIAL)],
            (write_registry, [row(1)], WHOLE),
            "authorized_on",
            ["2024-03-01", "2024-03-02"],
        ),
    ],
)
def test_a_file_that_stops_coming_stops_counting(
    site, tmp_path, both_days, first_day, field, values
):
    for day, files in enumerate([[*both_days, first_day], both_days]):
        for number, (write, stations, flags) in enumerate(files):
            path = write(tmp_path / f"{number}.txt", stations)
            site.run("build", path, "--edition", f"2025-01-0{day + 1}", "--accept-held", *flags)
        assert site.stations()[row(1)["CNPJ"]][field] == values[day]
