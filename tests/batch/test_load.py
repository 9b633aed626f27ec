"""Each rejection of the contract, on a batch whose hashes are made to fit the fault."""

import hashlib
import json

import pytest

from tests.samples import cnpj, row, rows, write_api_page, write_registry

NEWER = row(1, DATAPUBLICACAO="02/03/2024", BANDEIRA="RAIZEN")


@pytest.fixture
def batch(site, tmp_path):
    registry = write_registry(tmp_path / "registry.csv", [*rows(2), NEWER, row(3, CNPJ="1")])
    pmqc = tmp_path / "pmqc.csv"
    pmqc.write_text(
        f"AmostraId;CnpjPosto;DataColeta;Latitude;Longitude\n7;{cnpj(1)};2024-04-01;-15;-56\n"
    )
    site.run("prepare", registry, pmqc, "--out", tmp_path / "batch")
    return tmp_path / "batch"


def edit_manifest(batch, change):
    manifest = json.loads((batch / "manifest.json").read_bytes())
    change(manifest)
    (batch / "manifest.json").write_text(json.dumps(manifest))


def rewrite(batch, name, content):
    (batch / name).write_bytes(content)
    facts = {"sha256": hashlib.sha256(content).hexdigest(), "bytes": len(content)}
    facts["rows"] = content.count(b"\n")
    edit_manifest(batch, lambda m: next(o for o in m["outputs"] if o["path"] == name).update(facts))


def edit_rows(batch, stream, change):
    name = f"{stream}.jsonl"
    records = [json.loads(line) for line in (batch / name).read_bytes().splitlines()]
    change(records)
    rewrite(batch, name, "".join(json.dumps(record) + "\n" for record in records).encode())


def assert_rejected(site, batch, words):
    assert words in site.error("load", batch, "--accept-held")
    assert not site.root.exists()


def test_a_rewritten_but_sound_batch_loads(site, batch):
    edit_rows(batch, "assertions", list.reverse)
    assert site.json("load", batch, "--accept-held")["stations"] == 2
    assert site.stations()[cnpj(1)]["brand"] == "RAIZEN"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m.update(extra=1), "unknown field"),
        (lambda m: m.update(format_version="station-batch-v9"), "format_version"),
        (lambda m: m.update(run_id="run-1"), "run_id"),
        (lambda m: m.update(policy_version=""), "policy_version"),
        (lambda m: m["completeness"].update(eof_validated=False), "incomplete"),
        (lambda m: m.update(inputs=[]), "inputs"),
        (lambda m: m.update(inputs=m["inputs"] * 9), "inputs"),
        (lambda m: m.update(inputs=m["inputs"] * 2), "repeated"),
        (lambda m: m["inputs"][0].update(key=""), "key"),
        (lambda m: m["inputs"][0].update(edition=""), "edition"),
        (lambda m: m["inputs"][0].update(sha256="abc"), "sha256"),
        (lambda m: m["inputs"][0].update(rows=9), "add up"),
        (lambda m: m["counts"].pop("pmqc"), "counts"),
        (lambda m: m["counts"]["pmqc"].update(accepted=2), "add up"),
        (lambda m: m["counts"]["pmqc"].update(accepted=0, duplicates=1), "rows counted"),
        (lambda m: m["outputs"].pop(), "outputs"),
        (lambda m: m["outputs"][0].update(path="../assertions.jsonl"), "outputs"),
        (lambda m: m["outputs"][0].update(sha256="0" * 64), "differs"),
        (lambda m: m["outputs"][0].update(bytes=1), "differs"),
        (lambda m: m["outputs"][0].update(rows=1), "differs"),
        (lambda m: m["outputs"][0].update(rows=500_001), "500,000"),
        (lambda m: m.update(started_at="x" * 2**20), "over 1 MiB"),
    ],
)
def test_manifest_faults(site, batch, change, words):
    edit_manifest(batch, change)
    assert_rejected(site, batch, words)


V2 = {"schema_version": "station-assertion-v2"}


@pytest.mark.parametrize(
    ("stream", "fields", "words"),
    [
        ("assertions", {"extra": 1}, "unknown field"),
        ("assertions", {"schema_version": "station-assertion-v9"}, "schema_version"),
        ("assertions", {"source": "pmqc"}, "source"),
        ("assertions", {"source_key": "11222333000180"}, "invalid CNPJ"),
        ("assertions", {"checksum": "abc"}, "checksum"),
        ("assertions", {"business_name_normalized": " "}, "business_name_normalized"),
        ("assertions", {"municipality_ibge": ""}, "municipality_ibge"),
        ("assertions", {"uf": "MTS"}, "uf"),
        ("assertions", {"auth_state": "fine"}, "auth_state"),
        ("assertions", {"eligibility": "fine"}, "eligibility"),
        ("assertions", {"location_quality": "reviewed"}, "location_quality"),
        ("assertions", {"latitude": -15.0}, "latitude"),
        ("assertions", {"effective_at": "15/03/2024"}, "not ISO"),
        ("assertions", {"brand_linked_at": "2024-03-15"}, "brand_linked_at"),
        ("assertions", V2, "differs from published_at"),
        ("assertions", V2 | {"effective_at": "2024-03-01", "brand_linked_at": "x"}, "not ISO"),
        ("assertions", {"supersedes": "abc"}, "supersedes"),
        ("assertions", {"supersedes": "0" * 64}, "no other row"),
        ("assertions", {"brand_raw": "a\0b"}, "NUL"),
        ("assertions", {"brand_raw": "x" * 2**20}, "line over"),
        ("candidates", {"source": "osm"}, "source"),
        ("candidates", {"source_key": "1"}, "invalid CNPJ"),
        ("candidates", {"sample_ref": ""}, "sample_ref"),
        ("candidates", {"observed_at": "2024-02-30"}, "ISO"),
        ("candidates", {"review_state": "reviewed"}, "review_state"),
        ("candidates", {"accuracy_m": 5}, "accuracy_m"),
        ("candidates", {"latitude": None}, "half a point"),
        ("candidates", {"latitude": 40}, "outside Brazil"),
        ("quarantine", {"reason": "bad_luck"}, "reason"),
        ("quarantine", {"row_locator": ""}, "row_locator"),
        ("quarantine", {"source": "other"}, "no input"),
    ],
)
def test_row_faults(site, batch, stream, fields, words):
    edit_rows(batch, stream, lambda records: records[-1].update(fields))
    assert_rejected(site, batch, words)


@pytest.mark.parametrize(
    ("change", "words"),
    [(lambda text: text + b"\n", "assertions.jsonl:4"), (bytes.rstrip, "final line feed")],
)
def test_line_faults(site, batch, change, words):
    rewrite(batch, "assertions.jsonl", change((batch / "assertions.jsonl").read_bytes()))
    assert_rejected(site, batch, words)


def test_a_sample_dated_in_the_future_is_quarantined_as_in_a_build(site, tmp_path):
    lines = [f"{n};{cnpj(1)};2025-01-0{n};-15.6;-56.1\n" for n in (1, 2)]
    header = "AmostraId;CnpjPosto;DataColeta;Latitude;Longitude\n"
    (tmp_path / "pmqc.csv").write_text(header + "".join(lines))
    site.run("prepare", tmp_path / "pmqc.csv", "--out", batch := tmp_path / "samples")
    content = (batch / "candidates.jsonl").read_bytes()
    rewrite(batch, "candidates.jsonl", content.replace(b"2025-01-02", b"2205-01-02"))
    (loaded,) = site.json("load", batch)["inputs"]
    assert (loaded["accepted"], loaded["reasons"]) == (1, {"invalid_field": 1})


def test_twins_with_different_links(site, batch):
    def add_twin(records):
        records.append(next(r for r in records if r["supersedes"]) | {"supersedes": None})

    edit_rows(batch, "assertions", add_twin)
    assert_rejected(site, batch, "links")


def test_rows_that_supersede_each_other_in_a_circle(site, batch):
    def close_the_circle(records):
        older = next(r for r in records if r["supersedes"])
        newer = next(r for r in records if r["checksum"] == older["supersedes"])
        newer["supersedes"] = older["checksum"]

    edit_rows(batch, "assertions", close_the_circle)
    assert_rejected(site, batch, "in a circle")


def test_tampered_facts(site, tmp_path):
    page = write_api_page(tmp_path / "page.json", rows(2, point=(-15.6, -56.1)))
    site.run("prepare", page, "--out", tmp_path / "batch")
    facts = tmp_path / "batch/facts.jsonl"
    facts.write_text(facts.read_text().replace("-15.6", "-15.7"))
    assert_rejected(site, tmp_path / "batch", "facts.jsonl differs")


def test_replay_is_a_no_op_but_another_manifest_is_refused(site, batch):
    site.run("load", batch, "--accept-held")
    assert {report["outcome"] for report in site.json("load", batch)["inputs"]} == {"unchanged"}
    edit_manifest(batch, lambda manifest: manifest.update(ended_at="2026-01-01T00:00:00Z"))
    assert "another manifest" in site.error("load", batch)


def test_a_link_may_not_contradict_a_stored_one(site, batch, tmp_path):
    site.run("load", batch, "--accept-held")
    registry = write_registry(tmp_path / "later.csv", [row(1), NEWER | {"BANDEIRA": "ALE"}])
    site.run("prepare", registry, "--out", tmp_path / "later")
    assert "contradicts" in site.error("load", tmp_path / "later")
