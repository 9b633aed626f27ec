"""What will not work, and why. Nothing is changed, and no result holds a secret."""

import os
import platform
import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import Literal
from urllib.parse import urlsplit

import msgspec

from postos.directory.inputs import log
from postos.directory.inputs.kept_rows import KeptRows
from postos.directory.queries.view import Reader
from postos.domain.errors import (
    InputError,
    NothingPublishedError,
    PostosError,
    RefusedError,
    StoreError,
)
from postos.domain.policy import MIB
from postos.evidence import rows
from postos.evidence.replacement import in_use
from postos.fetch.errors import (
    ApiStoppedError,
    FetchError,
    NotConfiguredError,
    TransientError,
)
from postos.fetch.publishers import REMOTE_SOURCES, probe_source
from postos.fetch.publishers.receita import parse_share
from postos.fetch.raw_store import RawStore
from postos.fetch.transport.client import Client, format_size
from postos.fetch.transport.connection import Network, trusted_authorities, unreachable
from postos.fetch.transport.origins import Origins
from postos.fetch.transport.throttle import require_not_stopped
from postos.pipeline.inputs import current_inputs
from postos.pipeline.reading.health import health, held_problems
from postos.pipeline.sync import FetchRequest, Listener, by_hand, fetch_job
from postos.pipeline.workspace import Workspace
from postos.runtime.threads import finished_within

# Room for the files and the database of a first national sync without optional sources.
MIN_FREE_BYTES = 500 * MIB
PROBE_LIMIT_S = 10.0


class Check(msgspec.Struct, frozen=True):
    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str | None = None


class Diagnosis(msgspec.Struct, frozen=True):
    ok: bool
    """No check failed. A warning is about something that can be done without."""
    versions: dict[str, str]
    checks: list[Check]


def diagnose(
    workspace: Workspace, ask_publishers: bool, network: Network | None = None
) -> Diagnosis:
    local = {
        "workspace": _folder,
        "disk": _disk,
        "store": _store,
        "evidence": _evidence,
        "data": _data,
        "raw files": _raw_files,
    }
    checks = [_run(name, partial(check, workspace)) for name, check in local.items()]
    needed_to_fetch = [
        _run("settings", partial(_settings, workspace)),
        _run("certificates", trusted_authorities),
    ]
    checks += needed_to_fetch
    if all(check.state != "failed" for check in needed_to_fetch):
        checks.append(_run("proxy", partial(_proxy, workspace)))
        if ask_publishers:
            checks += _publishers(workspace, network or Network())
        else:
            checks += _source_settings(workspace)
    versions = {
        "postos": metadata.version("postos"),
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
    }
    return Diagnosis(all(check.state != "failed" for check in checks), versions, checks)


def _run(name: str, check: Callable[[], str]) -> Check:
    """A check describes what it found, or raises an error with a remedy."""
    try:
        return Check(name, "ok", check())
    except FetchError as error:
        # There is no download here to go on with.
        remedy = FetchError.remedy if isinstance(error, TransientError) else error.remedy
        return Check(name, "failed", error.cause, f"{remedy}, or {by_hand(name)}")
    except PostosError as error:
        is_warning = isinstance(error, NotConfiguredError | ApiStoppedError)
        return Check(name, "warning" if is_warning else "failed", error.cause, error.remedy)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}"
        return Check(name, "failed", cause, "check its owner and permissions")


def _folder(workspace: Workspace) -> str:
    root = workspace.root
    nearest = next(path for path in (root, *root.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file", "give --workspace a folder")
    for path in (nearest, *(root.iterdir() if root.exists() else ())):
        if path != workspace.settings_path and not os.access(path, os.R_OK | os.W_OK):
            raise StoreError(f"{path} cannot be written", "check its owner and permissions")
    return str(root) if root.exists() else f"{root}, which the first build will create"


def _disk(workspace: Workspace) -> str:
    nearest = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    free_bytes = shutil.disk_usage(nearest).free
    if free_bytes < MIN_FREE_BYTES:
        raise StoreError(
            f"only {format_size(free_bytes)} is free", "make room, for example with `postos prune`"
        )
    return f"{format_size(free_bytes)} free"


def _store(workspace: Workspace) -> str:
    store = workspace.store
    try:
        has_directory = store.examine()
    except StoreError as error:
        if error.code != "database_failed":
            raise
        remedy = (
            "check POSTOS_DATABASE_URL, and that the server is running"
            if workspace.database_url
            else "check its permissions, or put a backup in its place"
        )
        raise StoreError(error.cause, remedy) from None
    workspace.require_own_store()
    kind = "PostGIS" if workspace.database_url else "SQLite"
    return f"{kind}, with {'a' if has_directory else 'no'} directory"


def _evidence(workspace: Workspace) -> str:
    if not _store_is_up_to_date(workspace):
        return "not looked at, since the store is not ready"
    with workspace.store.read() as connection:
        rows.load(used := in_use(log.all_inputs(connection)), KeptRows(connection))
    return f"{len(used):,} files in use"


def _data(workspace: Workspace) -> str:
    if not _store_is_up_to_date(workspace):
        return "not looked at, since the store is not ready"
    try:
        with Reader(workspace.store).view() as view:
            problems = health(view).problems
    except NothingPublishedError:
        with workspace.store.read() as connection:
            problems = held_problems(current_inputs(connection))
    if problems:
        remedies = dict.fromkeys(problem.remedy for problem in problems)
        raise RefusedError(", ".join(problem.cause for problem in problems), ", ".join(remedies))
    return "no file is held, and no prices are out of date"


def _store_is_up_to_date(workspace: Workspace) -> bool:
    """Reading an older schema would migrate it. A broken store fails its own check."""
    try:
        return workspace.store.is_up_to_date()
    except PostosError:
        return False


def _raw_files(workspace: Workspace) -> str:
    entries = RawStore(workspace.raw_dir).entries() if workspace.raw_dir.is_dir() else []
    return f"{len({file.sha256 for entry in entries for file in entry.files}):,} kept"


def _settings(workspace: Workspace) -> str:
    if unused := Origins(workspace.settings).unused_mirrors:
        raise NotConfiguredError(
            f"[mirrors] names {unused[0]}, which postos never contacts",
            "check its spelling, and put `proxy` above every [table]",
        )
    if not workspace.settings_path.exists():
        return "defaults"
    return f"postos.toml, with {len(workspace.settings.mirrors)} mirrors"


def _proxy(workspace: Workspace) -> str:
    if proxy := workspace.settings.proxy:
        return urlsplit(proxy).netloc.rpartition("@")[2]
    if any(os.environ.get(name) for name in ("HTTPS_PROXY", "https_proxy")):
        raise NotConfiguredError(
            "HTTPS_PROXY is set, and postos ignores it",
            "to use that proxy, put it in POSTOS_PROXY or as `proxy` atop postos.toml",
        )
    return "none"


def _source_settings(workspace: Workspace) -> list[Check]:
    """What can be said of the publishers without asking them."""

    def api() -> str:
        if workspace.raw_dir.is_dir():
            require_not_stopped(workspace.raw_dir)
        return "not stopped"

    def receita() -> str:
        if not (link := workspace.settings.receita.share_url):
            return "its share link is looked up at each run"
        parse_share(link)
        return "its share link is set"

    return [_run("api", api), _run("receita", receita)]


def _publishers(workspace: Workspace, network: Network) -> list[Check]:
    impatient = replace(network, retry_pauses_s=())

    def probe(source: str) -> str:
        with closing(Client(Origins(workspace.settings), impatient)) as client:
            probe_source(source, fetch_job(workspace, FetchRequest([source]), Listener(), client))
        return f"{REMOTE_SOURCES[source].host} answers"

    limit_s = min(PROBE_LIMIT_S, network.timeout_s)
    ended = finished_within(limit_s, {source: partial(probe, source) for source in REMOTE_SOURCES})

    def outcome(source: str) -> str:
        if source not in ended:
            host = REMOTE_SOURCES[source].host
            raise unreachable(host, f"{host} does not answer within {limit_s:g} s")
        return ended[source].result()

    return [_run(source, partial(outcome, source)) for source in REMOTE_SOURCES]
