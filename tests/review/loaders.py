"""What Abastevo's loaders demand of a hand-off, restated without any of postos's own code."""

import hashlib
import json
import re
from datetime import datetime

QUALITY_OF_TIER = {
    **dict.fromkeys(("L1_CNPJ", "L1_ADDRESS"), "reviewed"),
    **dict.fromkeys(("L2_CNPJ", "L2_ADDRESS"), "osm-mapped"),
    "L3_ANP": "anp-reported",
    "L4_ADDRESS": "address-point",
}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def has_keys(document, names):
    assert list(document) == names.split()


def in_brazil(latitude, longitude):
    assert -34 <= float(latitude) <= 6
    assert -74 <= float(longitude) <= -28


def compact(document, **options):
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False, **options).encode()


def read_rows(path):
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    assert path.read_bytes() == b"".join(compact(row) + b"\n" for row in rows)
    assert [row["cnpj"] for row in rows] == sorted({row["cnpj"] for row in rows})
    return rows


def read_with_manifest(path, manifest_path, max_rows, max_mib):
    manifest, content, rows = (
        json.loads(manifest_path.read_bytes()),
        path.read_bytes(),
        read_rows(path),
    )
    assert manifest["files"] == {path.name: {"bytes": len(content), "sha256": sha256(content)}}
    assert 0 < len(rows) <= max_rows
    assert len(content) <= max_mib << 20
    return rows, manifest


def station_review(path, manifest_path):
    rows, manifest = read_with_manifest(path, manifest_path, 10_000, 4)
    assert manifest["format"] == "abastevo.station-location-review-v1"
    assert all(manifest[key] for key in "reviewer source_sha256 osm_sha256 registry_sha256".split())
    assert manifest["counts"]["reviewed"] == len(rows)
    for row in rows:
        assert row["schema_version"] == manifest["parser_version"] == "station-location-review-v1"
        assert re.fullmatch(r"ANP_REGISTRY_API\+OSM_(CNPJ|ADDRESS_NAME)", row["method"])
        assert 0 <= row["match_distance_m"] <= manifest["max_distance_m"] <= 200
        assert row["reviewer"].strip()
        assert row["evidence"].strip()
        in_brazil(row["latitude"] + 0.0, row["longitude"] + 0.0)
    return rows


def station_locate(path, manifest_path):
    rows, manifest = read_with_manifest(path, manifest_path, 200_000, 64)
    assert manifest["format"] == "abastevo.station-location-tiers-v1"
    allowed = manifest["owner_decisions"]
    for row in rows:
        has_keys(
            row,
            "schema_version cnpj tier quality latitude_deg longitude_deg provider source_reference",
        )
        assert all(isinstance(value, str) and value for value in row.values())
        assert row["schema_version"] == manifest["schema_version"] == "station-location-tier-v1"
        assert row["quality"] == QUALITY_OF_TIER[row["tier"]]
        assert row["tier"] != "L3_ANP" or allowed["D1_anp_reported"]
        assert row["tier"] != "L4_ADDRESS" or allowed["D2_address_point"]
        assert len(row["provider"]) <= 64
        assert len(row["source_reference"]) <= 2000
        in_brazil(row["latitude_deg"], row["longitude_deg"])
    return rows


def check_assertion(entry):
    has_keys(
        entry,
        "id source kind name identities location services prices charging clocks rights "
        "capabilities",
    )
    ids, location, rights = entry["identities"], entry["location"], entry["rights"]
    has_keys(ids, "station_uuid cnpj place_id equipment_id connector_id osm_type osm_id")
    seed = f"abastevo:map-osm-fuel:v1|{ids['osm_type']}:{ids['osm_id']}:{ids['cnpj']}"
    octets = bytearray(hashlib.sha256(seed.encode()).digest()[:16])
    octets[6], octets[8] = octets[6] & 0x0F | 0x50, octets[8] & 0x3F | 0x80
    assert entry["id"].replace("-", "") == octets.hex()
    assert 1 <= len(entry["name"]) <= 200
    has_keys(
        location,
        "latitude_deg longitude_deg quality display_point entrance_latitude_deg "
        "entrance_longitude_deg",
    )
    assert all(
        re.fullmatch(r"-?\d+\.\d{7}", location[f"{axis}_deg"]) for axis in ("latitude", "longitude")
    )
    assert location["display_point"] == (
        "osm_node" if ids["osm_type"] == "node" else "osm_centroid"
    )
    assert (entry["source"], entry["kind"], location["quality"]) == (
        "OSM",
        "FUEL_STATION",
        "osm-mapped",
    )
    assert (entry["services"], entry["prices"], entry["charging"]) == (["FUEL"], [], None)
    has_keys(entry["clocks"], "observed_at published_at fetched_at")
    assert all(datetime.fromisoformat(clock).tzinfo for clock in entry["clocks"].values())
    has_keys(rights, "source license attribution source_sha256")
    assert (rights["source"], rights["license"]) == ("OSM", "ADMITTED")
    assert re.fullmatch("[0-9a-f]{64}", rights["source_sha256"])
    has_keys(entry["capabilities"], "price_known pin_eligible entrance_known live_status")
    assert list(entry["capabilities"].values()) == [False, True, False, False]


def map_load(envelope_path, path):
    envelope, content = json.loads(envelope_path.read_bytes()), path.read_bytes()
    corpus = json.loads(content)
    has_keys(corpus, "format version generation assertions")
    assert (corpus["format"], corpus["version"]) == ("abastevo.map-assertions-v1", 1)
    entries, count = corpus["assertions"], len(corpus["assertions"])
    assert [entry["id"] for entry in entries] == sorted({entry["id"] for entry in entries})
    assert 0 < count <= 10_000
    for entry in entries:
        check_assertion(entry)
    assert envelope.pop("content_sha256") == sha256(compact(envelope, sort_keys=True))
    inputs = envelope.pop("inputs")
    assert 1 <= len(inputs) <= 64
    assert all(each["bytes"] and "/" not in each["file"] for each in inputs)
    assert envelope == {
        "format": "abastevo.map-prepared-v1",
        "version": 1,
        "product_class": "PUBLIC_OVERLAY",
        "visibility": "PUBLIC",
        "profile_id": "national-open-map-v1",
        "profile_sha256": sha256(f"national-open-map-v1|{corpus['generation']}".encode()),
        "rights_sha256": sha256(b"ODbL-1.0|ANP|OSM"),
        "source_revision": corpus["generation"],
        "artifacts": {
            "assertions": {"bytes": len(content), "sha256": sha256(content), "records": count}
        },
        "counts": {"input": count, "accepted": count, "duplicates": 0, "quarantined": 0},
    }
    return [entry | {"cnpj": entry["identities"]["cnpj"]} for entry in entries]


def read_decisions(folder, coverage):
    matches = read_rows(folder / "decisions.ndjson")
    geocodes = read_rows(folder / "geocode-decisions.ndjson")
    assert len(matches) == coverage["stations"] == sum(coverage[f"l{n}"] for n in range(1, 6))
    assert [row["cnpj"] for row in geocodes] == [m["cnpj"] for m in matches if m["tier"] == "L5"]
    for row in matches + geocodes:
        assert row["tier"] in (*QUALITY_OF_TIER, "L5")
        assert row["publish"] == (row["tier"][:2] in ("L1", "L2")) == (row["osm_id"] is not None)
    candidates = read_rows(folder / "candidates.ndjson")
    assert {row["cnpj"] for row in candidates} <= {
        g["cnpj"] for g in geocodes if g["tier"] == "L4_ADDRESS"
    }
    return {"decisions": matches + geocodes, "candidates": candidates}


def apply_plan(folder):
    """Follow the plan's commands. Gives the plan, and each step's and file's rows by CNPJ."""
    plan = json.loads((folder / "apply-plan.json").read_bytes())
    assert plan["format"] == "abastevo.national-apply-plan-v1"
    assert re.fullmatch("national-[0-9a-f]{16}", plan["generation"])
    assert plan["no_database_write_performed"] is True
    loaded = read_decisions(folder, plan["coverage"])
    for loader, options in (
        (station_review, "station-review --reviews (.+) --manifest (.+)"),
        (map_load, "map-load --envelope (.+) --assertions (.+)"),
        (station_locate, "station-locate --locations (.+) --manifest (.+)"),
    ):
        step, rows = plan[loader.__name__], loaded.setdefault(loader.__name__, [])
        has_keys(step, "ready reason count files command")
        for command in step["command"].split(" && ") if step["ready"] else ():
            names = re.fullmatch(f"{options} --dsn <STAGING_DSN>", command).groups()
            rows += loader(*(folder / name for name in names))
        assert step["count"] == len(rows) == len({row["cnpj"] for row in rows})
    return plan, {name: {row["cnpj"]: row for row in rows} for name, rows in loaded.items()}
