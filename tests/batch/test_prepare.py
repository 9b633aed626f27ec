import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postos.batch.prepare import SortedLines
from tests.reference import contract_fixture
from tests.samples import cnpj, row, rows, write_registry


def lines(batch, name):
    return [json.loads(line) for line in (batch / f"{name}.jsonl").read_bytes().splitlines()]


def counts(manifest, key):
    return tuple(manifest["counts"][key].values())


def test_reference_samples(site, tmp_path):
    files = contract_fixture("registry-13col-sample.csv"), contract_fixture("pmqc-sample.csv")
    manifest = site.json("prepare", *files, "--out", tmp_path / "batch")
    assert counts(manifest, "registry-13col") == (12, 7, 1, 4)
    assert counts(manifest, "pmqc") == (11, 5, 1, 5)
    rejected = lines(tmp_path / "batch", "quarantine")
    assert [(r["row_locator"].split(":")[1], r["reason"]) for r in rejected] == [
        *(("12", "invalid_cnpj"), ("6", "invalid_point"), ("7", "suspect_swap")),
        *(("8", "out_of_brazil"), ("9", "invalid_point"), ("10", "date_reversal")),
        *(("5", "unknown_city"), ("8", "invalid_cnpj"), ("9", "invalid_cnpj")),
    ]
    assertions = lines(tmp_path / "batch", "assertions")
    (older,) = [line for line in assertions if line["supersedes"]]
    assert len(assertions) == 8
    assert (older["checksum"][:8], older["supersedes"][:8]) == ("13ed2358", "6f15da0b")
    assert not site.root.exists()


def test_contract_v2_accepts_reversed_dates(site, tmp_path):
    sample = contract_fixture("registry-13col-sample.csv")
    manifest = site.json("prepare", sample, "--out", tmp_path / "batch", "--contract", "v2")
    assert counts(manifest, "registry-13col") == (12, 8, 1, 3)
    first = next(a for a in lines(tmp_path / "batch", "assertions") if a["simp_ref"] == "SIMP-0001")
    assert first["checksum"].startswith("4a6b42a25a72710f")
    assert (first["effective_at"], first["brand_linked_at"]) == ("2024-03-01", "2024-03-10")
    assert site.json("load", tmp_path / "batch", "--accept-held")["stations"] == 7


def test_golden_streams_byte_for_byte(site, tmp_path):
    files = contract_fixture("tiny.csv"), contract_fixture("bench-pmqc.csv")
    aliases, golden = contract_fixture("tiny-aliases.json"), contract_fixture("emit-tiny")
    ours = site.json("prepare", *files, "--municipalities", aliases, "--out", tmp_path / "batch")
    for name in ("assertions.jsonl", "candidates.jsonl"):
        assert (tmp_path / "batch" / name).read_bytes() == (golden / name).read_bytes()
    theirs = json.loads((golden / "manifest.json").read_bytes())
    assert list(ours) == list(theirs)
    assert list(ours["counts"].items()) == list(theirs["counts"].items())
    assert [i["sha256"] for i in ours["inputs"]] == [i["sha256"] for i in theirs["inputs"]]
    assert {path.name for path in (tmp_path / "batch").iterdir()} == {
        path.name for path in golden.iterdir()
    }


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("registry-13col-header-variant.csv", "EXTRA_COL"),
        ("registry-csv-sample.csv", "COLUNA_DESCONHECIDA"),
    ],
)
def test_an_unknown_column_is_a_header_mismatch(site, tmp_path, name, column):
    message = site.error("prepare", contract_fixture(name), "--out", tmp_path / "batch")
    assert "header_mismatch" in message
    assert column in message
    assert list(tmp_path.iterdir()) == []


def test_replay_into_the_same_folder(site, tmp_path):
    out = tmp_path / "batch"
    june = write_registry(tmp_path / "june.csv", rows(3, DATAVINCULACAO="01/06/2024"))
    site.run("prepare", june, "--out", out)
    assert "Nothing changed" in site.run("prepare", june, "--out", out).out
    assert "stale" in site.error("prepare", write_registry(june, rows(2)), "--out", out)
    site.run("prepare", june, "--out", out, "--edition", "2024-07-01")
    assert len(lines(out, "assertions")) == 2


def test_a_folder_of_other_files_is_never_replaced(site, tmp_path):
    registry = write_registry(tmp_path / "registry.csv", rows(1))
    assert "new folder" in site.error("prepare", registry, "--out", tmp_path)
    assert registry.exists()


@pytest.mark.parametrize("seed", range(8))
def test_counts_reconcile_and_order_never_matters(site, tmp_path, seed):
    rng = random.Random(seed)
    flaws = (
        *({}, {}, {"BANDEIRA": "RAIZEN"}, {"DATAPUBLICACAO": "02/03/2024"}, {"CNPJ": "123"}),
        *({"MUNICIPIO": "LUGAR NENHUM"}, {"RAZAOSOCIAL": ""}, {"DATAVINCULACAO": "ontem"}),
    )
    stations = [row(rng.randint(1, 12), **rng.choice(flaws)) for _ in range(60)]
    streams = set()
    for attempt in range(2):
        rng.shuffle(stations)
        out = tmp_path / f"batch-{attempt}"
        manifest = site.json("prepare", write_registry(tmp_path / "r.csv", stations), "--out", out)
        total, accepted, duplicates, quarantined = counts(manifest, "registry-13col")
        assert total == len(stations) == accepted + duplicates + quarantined
        assert len({line["checksum"] for line in lines(out, "assertions")}) == accepted
        assert len(lines(out, "quarantine")) == quarantined
        streams.add((out / "assertions.jsonl").read_bytes())
    assert len(streams) == 1


def test_pmqc_twins_are_written_alike_in_any_order(site, tmp_path):
    samples = [f"7;{cnpj(1)};2024-04-01;{lat};-56.1" for lat in ("-15.6000001", "-15,6", "-15.7")]
    streams = set()
    for attempt, order in enumerate((samples, samples[::-1])):
        text = "\n".join(["AmostraId;CnpjPosto;DataColeta;Latitude;Longitude", *order, ""])
        (tmp_path / "pmqc.csv").write_text(text)
        manifest = site.json("prepare", tmp_path / "pmqc.csv", "--out", tmp_path / str(attempt))
        assert counts(manifest, "pmqc") == (3, 2, 1, 0)
        streams.add((tmp_path / str(attempt) / "candidates.jsonl").read_bytes())
    assert len(set(streams.pop().splitlines())) == 2
    assert not streams


@given(st.lists(st.binary(max_size=6).map(lambda text: text.replace(b"\n", b"") + b"\n")))
def test_spilled_runs_sort_like_memory(tmp_path_factory, unsorted):
    spilling = SortedLines(tmp_path_factory.getbasetemp(), run_bytes=150)
    for line in unsorted:
        spilling.add(line)
    assert list(spilling.drain()) == sorted(unsorted)
