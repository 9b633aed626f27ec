"""Reading and reconciling only what differs gives what doing it all would."""

import random
import shutil

import pytest
from sqlalchemy import select

from postos.batch import streams
from postos.directory.inputs import runs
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
    batches = {p.relative_to(site.root): p.read_bytes() for p in site.root.glob("batches/*/*")}
    with site.workspace() as workspace, workspace.store.read() as connection:
        kept = [column for column in schema.runs.c if column.name != "loaded_at"]
        queries = select(*kept), select(schema.quarantine), select(schema.stations)
        return batches, [sorted(map(tuple, connection.execute(q)), key=repr) for q in queries]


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
            plain.run(*arguments)
        assert stored(quick) == stored(plain), day


@pytest.fixture
def checked(monkeypatch):
    """The CNPJs of the rows that go through the contract's checks."""
    cnpjs, assertion_of = [], streams.assertion_of
    monkeypatch.setattr(
        streams, "assertion_of", lambda r, *rest: cnpjs.append(r.cnpj) or assertion_of(r, *rest)
    )
    return cnpjs


def test_only_new_rows_are_checked_and_the_same_file_takes_no_more_disk(site, tmp_path, checked):
    path = write_registry(tmp_path / "registry.csv", rows(20))
    site.run("build", path)
    checked.clear()
    write_registry(path, [*rows(20), row(21, DATAPUBLICACAO="02/03/2024")])
    assert site.json("build", path)["inputs"][0]["edition"] == "2024-03-15"
    site.run("build", path, "--edition", "2025-01-01")
    assert checked == [row(21)["CNPJ"]]
    assert len({p.stat().st_ino for p in site.root.glob("batches/*/assertions.jsonl")}) == 2
    assert "future" in site.error("build", path, "--edition", "2999-01-01")


@pytest.mark.parametrize("harm", ["altered", "pruned", "another database"])
def test_nothing_is_carried_from_a_batch_that_is_not_as_it_was(site, tmp_path, harm):
    path = write_registry(tmp_path / "registry.csv", rows(3))
    site.run("build", path)
    (stream,) = site.root.glob("batches/*/assertions.jsonl")
    if harm == "altered":
        stream.write_bytes(stream.read_bytes().replace(b"VIBRA", b"SHELL"))
    elif harm == "pruned":
        shutil.rmtree(stream.parent)
    else:
        other = Site(tmp_path / "other")
        other.run("build", write_registry(tmp_path / "other.csv", rows(2)))
        for name in ("cache", "batches"):
            shutil.rmtree(other.root / name)
            shutil.copytree(site.root / name, other.root / name)
        site = other
    (report,) = site.json("build", path, "--edition", "2025-01-01")["inputs"]
    assert b"SHELL" not in (site.root / "batches" / report["run_id"] / stream.name).read_bytes()
    with site.workspace() as workspace, workspace.store.read() as connection:
        assert runs.all_runs(connection)[-1].stations_by_uf == {"MT": 3}


def test_no_batch_is_repeated_that_has_lost_its_facts(site, tmp_path):
    path = write_api_page(tmp_path / "api.json", [row(1), row(2, MUNICIPIO="SINOP")])
    site.run("build", path)
    for lost in site.root.glob("batches/*/*facts*"):
        lost.unlink()
    assert site.json("build", path, "--edition", "2025-01-01")["inputs"][0]["kind"] == "anp-api"


def test_an_undated_file_is_refused_although_all_its_rows_are_known(site, tmp_path):
    stations = [random_station(random.Random(0), n) for n in (1, 2, 3)]
    site.run("build", write_normalised(tmp_path / "registry.csv", stations))
    shorter = write_normalised(tmp_path / "registry.csv", stations[:2])
    assert "--edition" in site.error("build", shorter)


def test_carried_rows_count_towards_the_limit_of_lines(site, tmp_path, monkeypatch):
    monkeypatch.setattr("postos.batch.format.MAX_STREAM_LINES", 3)
    site.run("build", path := write_registry(tmp_path / "registry.csv", rows(3)))
    write_registry(path, rows(4))
    assert "has over 3 lines" in site.error("build", path, "--edition", "2025-01-01")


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
