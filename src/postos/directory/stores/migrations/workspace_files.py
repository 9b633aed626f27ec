"""Take into the database the evidence and the municipality table that 0.1 and 0.2 kept as files.

The schema can be migrated from any machine, so this step waits for the workspace that has them.
It can be repeated, and it leaves the files as they are.
"""

import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Connection, text

from postos.domain.errors import StoreError

_DATASETS = ("osm", "cnefe", "receita", "overture", "boundaries")
_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("sha256", "edition", "given_at", "note"), ""),
    **dict.fromkeys(("duplicates", "quarantined"), 0),
    "partial": False,
    "details": {},
    "state": "applied",
}

Points = set[tuple[float | None, float | None]]


def import_files(connection: Connection, root: Path) -> None:
    index = _index(root)
    entries = index.get("log", {}).get("entries") or [
        # Version 0.1 kept no log, only the scans in use.
        {"input_id": scan["key"][:12], "scan": scan}
        for scan in index.get("scans", ())
    ]
    stored = connection.execute(text("SELECT input_id, details FROM inputs WHERE details <> '{}'"))
    known = {(id_, json.loads(details).get("scan", {}).get("rows")) for id_, details in stored}
    for entry in entries:
        scan = entry["scan"]
        files = [_object(root, scan.get(part, "")) for part in ("rows", "filter", "side_rows")]
        for file in filter(None, files):
            _keep(connection, file.stem, file.read_bytes())
        is_retracted = entry["input_id"] in index.get("log", {}).get("retracted", ())
        if files[0] and not is_retracted and (entry["input_id"], files[0].stem) not in known:
            insert_entry(connection, entry)
    if any(rows == "unknown" for _, rows in known):
        for dataset in _datasets_at_hand(connection, root):
            ids = {"id": _stand_in_id(dataset)}
            connection.execute(text("DELETE FROM inputs WHERE input_id = :id"), ids)
    if (towns := root / "municipalities.json").exists():
        _import_towns(connection, towns)


def insert_entry(connection: Connection, entry: Mapping[str, Any]) -> None:
    """One of the log of evidence."""
    old, report = entry["scan"], entry["scan"]["report"]
    scan = {
        "dataset": _dataset(old),
        "rows": Path(old["rows"]).stem,
        "side_rows": Path(old.get("side_rows", "")).stem,
        "sought": Path(old["filter"]).stem,
        "rows_read": report["rows_read"],
        "note": report.get("note", ""),
        "scopes": old["scopes"],
        "path_digest": old.get("place", ""),
        "replaces": entry.get("replaces", []),
    }
    given = {
        **{name: report[name] for name in ("kind", "file", "sha256")},
        **{name: entry.get(name, "") for name in ("input_id", "edition", "given_at")},
        "run_id": old["key"],
        "accepted": report["rows_kept"],
        "details": {"scan": scan},
        "state": "held" if entry.get("hold") else "applied",
        "note": entry.get("hold", ""),
    }
    insert_input(connection, given, {})


def insert_input(connection: Connection, given: dict[str, Any], row_ids: object) -> None:
    last = connection.scalar(text("SELECT coalesce(max(id), 0) FROM inputs"))
    values = _DEFAULTS | {"id": last + 1} | given | {"row_ids": row_ids}
    values |= {name: msgspec.json.encode(values[name]).decode() for name in ("details", "row_ids")}
    placeholders = ", ".join(f":{name}" for name in values)
    connection.execute(
        text(f"INSERT INTO inputs ({', '.join(values)}) VALUES ({placeholders})"), values
    )


def stand_in_for_unlogged(connection: Connection) -> None:
    """The stations that 0.1 published tell which evidence it used. Until its files are taken in,
    an input without rows stands for them, so that no publication goes without them unasked.
    """
    for dataset, points in _traces(connection).items():
        given = {
            "input_id": _stand_in_id(dataset),
            "run_id": _stand_in_id(dataset),
            "kind": dataset,
            "file": f"the {dataset} files given to 0.1",
            "accepted": len(points),
            "details": {"scan": {"dataset": dataset, "rows": "unknown"}},
        }
        insert_input(connection, given, {})


def _datasets_at_hand(connection: Connection, root: Path) -> set[str]:
    """Those in use here of which the workspace has every traced point, in some edition."""
    missing, in_use = _traces(connection), _index(root).get("scans", [])
    others = [_read_json(path) for path in root.glob("evidence/scans/*.json")]
    for scan in in_use + others:
        if missing.get(_dataset(scan)) and (file := _object(root, scan["rows"])):
            found = msgspec.msgpack.decode(file.read_bytes())
            missing[_dataset(scan)] -= {(row["latitude"], row["longitude"]) for row in found}
    return {name for name in map(_dataset, in_use) if not missing.get(name)}


def _traces(connection: Connection) -> dict[str, Points]:
    """By data set that shows in the newest generation, the points that it offered."""
    query = text(
        "SELECT candidates, confirmed_by, trade_name IS NOT NULL AND trade_name_id IS NULL "
        "FROM station_versions JOIN stations USING (cnpj) "
        # A verdict keeps its own copy of a point, and needs no evidence.
        "WHERE to_generation IS NULL AND location_quality <> 'reviewed'"
    )
    points: dict[str, Points] = defaultdict(set)
    for candidates, confirmed_by, has_receita_name in connection.execute(query):
        families = json.loads(confirmed_by) + ["receita"] * has_receita_name
        for each in json.loads(candidates):
            points[each["family"]].add((each.get("latitude"), each.get("longitude")))
            families += ["boundaries"] * (each.get("reason") == "outside_municipality")
        for family in families:
            points.setdefault(family, set())
    return {name: points[name] for name in _DATASETS if name in points}


def _import_towns(connection: Connection, path: Path) -> None:
    content = path.read_bytes()
    run_id = hashlib.sha256(content).hexdigest()
    if _keep(connection, run_id, content):
        given = {
            "input_id": hashlib.sha256(f"{run_id} localidades".encode()).hexdigest()[:12],
            "run_id": run_id,
            "kind": "localidades",
            "file": path.name,
            "sha256": run_id,
            "accepted": len(_read_json(path)["entries"]),
        }
        insert_input(connection, given, {})


def _keep(connection: Connection, digest: str, content: bytes) -> bool:
    """False if it is kept already."""
    if connection.scalar(text("SELECT 1 FROM kept_rows WHERE digest = :d"), {"d": digest}):
        return False
    values = {"d": digest, "content": zlib.compress(content, level=1)}
    connection.execute(text("INSERT INTO kept_rows VALUES (:d, :content)"), values)
    return True


def _index(root: Path) -> dict[str, Any]:
    """A workspace's, or what the manifest of an unpacked dump has of it."""
    if (index := root / "evidence/index.json").exists():
        return dict(_read_json(index))
    manifest = root / "manifest.json"
    return {"log": _read_json(manifest).get("evidence", {})} if manifest.exists() else {}


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        remedy = "put a backup in its place, or delete it and give those sources again"
        raise StoreError(f"{path} is damaged, so nothing was upgraded", remedy) from None


def _object(root: Path, name: str) -> Path | None:
    """A file of rows, if it is there and still has the content that it is named for."""
    path = root / "evidence/objects" / Path(name).name
    is_there = name.endswith(".msgpack") and path.is_file()
    return (
        path
        if is_there and hashlib.sha256(path.read_bytes()).hexdigest()[:32] == path.stem
        else None
    )


def _dataset(scan: Mapping[str, Any]) -> str:
    return str(scan["report"]["kind"].partition("-")[0])


def _stand_in_id(dataset: str) -> str:
    return hashlib.sha256(dataset.encode()).hexdigest()[:12]
