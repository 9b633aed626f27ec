"""The folder of one directory: its raw files, settings and cache, and on SQLite its database."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from postos.domain.addresses.municipality import MunicipalityTable
from postos.domain.errors import InputError, RefusedError, StoreError
from postos.domain.reports import Progress, no_progress
from postos.domain.settings import ReceitaSettings, ReviewSettings, Settings
from postos.runtime.atomic import replacing

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from postos.directory.stores.store import Store

DEFAULT_ROOT = "postos-data"
MAX_SETTINGS_BYTES = 1 << 20
_SQLITE = "sqlite"


class _Note(msgspec.Struct):
    store: str


class Workspace:
    """Stores no absolute path to its own files, so it can be copied or moved."""

    def __init__(
        self, root: str | os.PathLike[str] | None = None, database_url: str | None = None
    ) -> None:
        self.root = Path(root or os.environ.get("POSTOS_WORKSPACE") or DEFAULT_ROOT).absolute()
        self.database_url = database_url or os.environ.get("POSTOS_DATABASE_URL") or None
        self.raw_dir = self.root / "raw"
        self.cache_dir = self.root / "cache"
        self.reports_dir = self.root / "reports"
        self.settings_path = self.root / "postos.toml"
        self.sqlite_path = self.root / "directory.sqlite"
        self.note_path = self.root / "store.json"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "store" in vars(self):
            self.store.close()

    @cached_property
    def store(self) -> "Store":
        # Imported here, since some steps need no database and would wait half a second for it.
        from postos.directory.stores.store import Store

        return Store(self.database_url or self.sqlite_path, self.root)

    @cached_property
    def settings(self) -> Settings:
        settings = read_settings(self.settings_path)
        share_url = os.environ.get("POSTOS_RECEITA_SHARE_URL") or settings.receita.share_url
        token = os.environ.get("POSTOS_REVIEW_TOKEN") or settings.review.token
        proxy = os.environ.get("POSTOS_PROXY") or settings.proxy
        return msgspec.structs.replace(
            settings, receita=ReceitaSettings(share_url), review=ReviewSettings(token), proxy=proxy
        )

    def towns(self) -> MunicipalityTable:
        """The bundled table, as `sync` has refreshed it."""
        from postos.directory.inputs import kept_rows, log

        with self.store.read() as connection:
            return kept_rows.towns(connection, log.applied_inputs(connection))

    def require_own_store(self) -> None:
        """Refuse to start an empty directory in a workspace that has one elsewhere."""
        last = self._last_store()
        if last in ("", self.store.name) or self.store.has_published():
            return
        if not self.database_url:
            cause, back = "in PostGIS, and POSTOS_DATABASE_URL is not set", "set it again"
        elif last == _SQLITE:
            cause = "in directory.sqlite, and POSTOS_DATABASE_URL names an empty one"
            back = "unset it"
        else:
            cause = "in PostGIS, and POSTOS_DATABASE_URL now names an empty database"
            back = "undo that"
        raise RefusedError(
            f"this workspace has its directory {cause}",
            f"{back} to go on, move the directory with `postos dump` and `postos restore`, or "
            "begin anew with `postos publish --start-empty`",
        )

    def note_store(self) -> None:
        """Remember which store it writes to. Call it while holding the lock."""
        if self._noted_store() != self.store.name and self.store.exists():
            with replacing(self.note_path) as scratch:
                scratch.write_bytes(msgspec.json.encode(_Note(self.store.name)))

    def _noted_store(self) -> str | None:
        try:
            return msgspec.json.decode(self.note_path.read_bytes(), type=_Note).store
        except (FileNotFoundError, ValueError):
            return None

    def _last_store(self) -> str:
        from postos.directory.stores import migrations
        from postos.directory.stores.store import Store

        if (noted := self._noted_store()) and (noted != _SQLITE or not self.database_url):
            return noted
        if self.sqlite_path.exists():
            with closing(Store(self.sqlite_path)) as store:
                return _SQLITE if store.has_published() else ""
        return "postgis" if noted is None and migrations.was_built_without_note(self.root) else ""

    @contextmanager
    def lock(self, progress: Progress = no_progress) -> Iterator[None]:
        """One writer at a time; a second waits. A disk failure inside becomes a StoreError."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            try:
                acquired = self._lock.acquire(blocking=False)
            except TimeoutError:
                progress("Waiting for another build in this workspace", 0, 0)
                acquired = self._lock.acquire()
            with acquired:
                yield
        except OSError as error:
            raise StoreError(
                f"{error.filename or self.root}: {error.strerror or error}",
                "check the free disk space and the permissions, then run again",
            ) from error

    @cached_property
    def _lock(self) -> "BaseFileLock":
        # Imported here because it brings in asyncio, which a query should not wait for.
        from filelock import FileLock

        return FileLock(self.root / ".lock")


def utc_now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def utc_today() -> str:
    return utc_now()[:10]


def read_settings(path: Path) -> Settings:
    if not path.is_file():
        return Settings()
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise InputError(f"{path} is over 1 MiB, so it cannot be a settings file")
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Settings)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text", "save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}", "see docs/settings.md") from None
