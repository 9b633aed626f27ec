"""A workspace and its store belong together. `store.json` in the workspace says which store."""

import hashlib
import json
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import msgspec
from sqlalchemy import Connection

from postos.directory.head import read_head, record_settings
from postos.directory.stores import schema
from postos.directory.stores.store import Store, last_id
from postos.domain.errors import RefusedError
from postos.evidence.catalog import read_cache, write_json
from postos.pipeline.workspace import Workspace

_SQLITE = "sqlite"
_SOME_POSTGIS = "postgis"


class _Pairing(msgspec.Struct, frozen=True):
    store: str = ""
    """The store that it last published to; empty if there is none."""
    settings_number: int = 0
    """Of the store's settings with which it last agreed."""


def require_own_store(workspace: Workspace) -> None:
    """Refuse to start an empty directory in a workspace that has one elsewhere."""
    last = _last_store(workspace)
    if last in ("", _store_name(workspace)) or has_inputs(workspace.store):
        return
    if not workspace.database_url:
        cause, back = "in PostGIS, and POSTOS_DATABASE_URL is not set", "set it again"
    elif last == _SQLITE:
        cause, back = "in directory.sqlite, and POSTOS_DATABASE_URL names an empty one", "unset it"
    else:
        cause, back = (
            "in PostGIS, and POSTOS_DATABASE_URL now names an empty database",
            "undo that",
        )
    raise RefusedError(
        f"this workspace has its directory {cause}",
        f"{back} to go on, move the directory with `postos dump` and `postos restore`, or begin "
        "anew with `postos publish --start-empty`",
    )


def mark_as_seen(workspace: Workspace) -> None:
    """So that what a first build leaves if it fails is not taken for the traces of version 0.1."""
    if not workspace.pairing_path.exists():
        write_json(workspace.pairing_path, _Pairing(_last_store(workspace)))


def pair(workspace: Workspace, settings_number: int = 0) -> None:
    pairing = _Pairing(_store_name(workspace), settings_number)
    if pairing != read_cache(workspace.pairing_path, _Pairing):
        write_json(workspace.pairing_path, pairing)


def agree_on_settings(workspace: Workspace, connection: Connection) -> None:
    """Only a workspace that has published with the directory's present settings may change them.

    The changes are numbered. The workspace notes its number before the commit, so a kill leaves
    it ahead of the store, which does no harm.
    """
    head, settings = read_head(connection), workspace.settings
    tables = msgspec.to_builtins({"locations": settings.locations, "states": settings.states})
    own = {name: value for table in tables.values() for name, value in table.items()}
    # A setting that a later release adds is not among the published ones, and is no difference.
    published = json.loads(head.settings)
    differing = {name: value for name, value in published.items() if own.get(name, value) != value}
    last = read_cache(workspace.pairing_path, _Pairing) or _Pairing()
    agreed = last.settings_number if last.store == _store_name(workspace) else 0
    if differing and agreed < head.settings_number:
        lines = " and ".join(
            f"{name} = {json.dumps(differing[name])} under [{title}]"
            for title, table in tables.items()
            for name in table
            if name in differing
        )
        raise RefusedError(
            f"the directory was published from another workspace, with {lines}",
            "put the same in this postos.toml and run `postos publish`, after which you may edit "
            "it",
        )
    number = head.settings_number + bool(differing or not head.settings_number)
    if published != own:
        record_settings(connection, json.dumps(own), number)
    pair(workspace, number)


def has_inputs(store: Store) -> bool:
    if not store.exists():
        return False
    with store.peek() as connection:
        return last_id(connection, schema.runs) > 0


def _last_store(workspace: Workspace) -> str:
    pairing = read_cache(workspace.pairing_path, _Pairing)
    if pairing and pairing.store != _SQLITE:
        return pairing.store
    if workspace.sqlite_path.exists():
        if not workspace.database_url:
            return _SQLITE
        with closing(Store(workspace.sqlite_path)) as store:
            return _SQLITE if has_inputs(store) else ""
    # Version 0.1 left no note, but a build of its leaves batches and raw files.
    was_built = workspace.raw_dir.exists() and any(workspace.batches_dir.glob("*"))
    return _SOME_POSTGIS if was_built and not pairing else ""


def _store_name(workspace: Workspace) -> str:
    """A digest without the credentials, which may change while the database stays."""
    if not workspace.database_url:
        return _SQLITE
    url = urlsplit(workspace.database_url)
    place = url.netloc.rpartition("@")[2], url.path, parse_qs(url.query).get("host")
    return f"{_SOME_POSTGIS}-{hashlib.sha256(repr(place).encode()).hexdigest()[:16]}"
