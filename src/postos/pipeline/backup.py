"""`dump` and `restore`: all that cannot be downloaded again, in one file, for either store."""

import base64
import io
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Connection, LargeBinary, Table

from postos.directory.head import newest_generation, read_head
from postos.directory.inputs import log
from postos.directory.inputs.kept_rows import KeptRows
from postos.directory.stores import copying, schema
from postos.directory.stores.migrations import REVISIONS
from postos.directory.stores.store import Store, last_id
from postos.domain.errors import InputError, NothingPublishedError, PostosError, RefusedError
from postos.domain.reports import Progress, no_progress
from postos.evidence import rows as evidence_rows
from postos.evidence.replacement import in_use
from postos.pipeline import dump_format
from postos.pipeline.dump_format import DumpedTable, DumpReader, DumpWriter, Manifest
from postos.pipeline.workspace import Workspace, read_settings, utc_now
from postos.runtime.atomic import replacing


class DumpReport(msgspec.Struct, frozen=True, kw_only=True):
    """What a dump holds."""

    file: str
    size_bytes: int
    dumped_at: str
    generation: int | None
    """The one that readers see."""
    generations: int
    rows: dict[str, int]
    evidence_files: int
    warnings: list[str]


def dump(workspace: Workspace, path: Path, progress: Progress = no_progress) -> DumpReport:
    """One snapshot of the database, for which no build is waited."""
    if path.exists() and not (path.is_file() and _may_replace(path)):
        raise InputError(f"{path} exists and is no dump", "give the name of a new file")
    workspace.require_own_store()
    with workspace.store.read() as connection:
        if not last_id(connection, schema.inputs):
            raise NothingPublishedError
        if (lack := _lack_of_evidence(connection)) and path.exists() and path.stat().st_size:
            cause = f"{path.name} is not replaced by a dump that would not be whole: {lack.cause}"
            raise RefusedError(cause, lack.remedy)
        with dump_format.writing(path) as writer:
            warnings, tables = _add_settings(writer, workspace), copying.tables_in_order(connection)
            for done, table in enumerate(tables, 1):
                columns = [str(column.name) for column in table.c]
                writer.add_table(str(table.name), columns, copying.read_rows(connection, table))
                progress("Dumping", done, len(tables))
            writer.add_manifest(manifest := writer.manifest(utc_now()))
        return _report(connection, path, manifest, warnings)


def restore(workspace: Workspace, path: Path, progress: Progress = no_progress) -> DumpReport:
    """In one transaction. postos.toml follows it, since the directory is whole without one."""
    with dump_format.reading(path) as reader, _emptied_on_failure(workspace, path, progress):
        settings = reader.file(workspace.settings_path.name)
        with workspace.store.write() as connection:
            # Under the store's lock, since another workspace may have come first.
            if last_id(connection, schema.inputs):
                raise RefusedError(
                    "the store already holds a directory",
                    "restore into a new workspace, and with PostGIS into a database without the "
                    "schema `postos`",
                )
            _restore_tables(reader, connection, progress)
            report = _report(connection, path, reader.manifest, [])
        if settings:
            with replacing(workspace.settings_path) as scratch:
                scratch.write_bytes(settings)
        workspace.note_store()
    return report


def _lack_of_evidence(connection: Connection) -> RefusedError | None:
    try:
        evidence_rows.require_rows(in_use(log.all_inputs(connection)), KeptRows(connection))
    except RefusedError as error:
        return error
    return None


def _may_replace(path: Path) -> bool:
    return not path.stat().st_size or dump_format.is_dump(path)


def _add_settings(writer: DumpWriter, workspace: Workspace) -> list[str]:
    """Written anew from the values, since a comment may hold an old secret."""
    if not workspace.settings_path.exists():
        return []
    settings = read_settings(workspace.settings_path)
    public = settings.without_secrets()
    writer.add_file(workspace.settings_path.name, io.BytesIO(msgspec.toml.encode(public)))
    if public == settings:
        return []
    return ["the secrets in postos.toml are not in the dump; set them again after a restore"]


def _restore_tables(reader: DumpReader, connection: Connection, progress: Progress) -> None:
    manifest = reader.manifest
    if manifest.schema_revision != REVISIONS[-1]:
        _restore_through_migrations(reader, connection)
        return
    dumped = {table.name: table for table in manifest.tables}
    tables = copying.tables_in_order(connection)
    for done, table in enumerate(tables, 1):
        copying.fill(connection, table, _rows_for(table, reader, dumped[table.name]))
        progress("Restoring", done, len(tables))


def _rows_for(table: Table, reader: DumpReader, dumped: DumpedTable) -> Iterator[list[Any]]:
    # Only the names of the columns are fixed by the revision, and not their order.
    places = [dumped.columns.index(column.name) for column in table.c]
    binary = [at for at, column in enumerate(table.c) if isinstance(column.type, LargeBinary)]
    for row in reader.rows(dumped):
        values = [row[place] for place in places]
        for at in binary:
            values[at] = base64.b64decode(values[at])
        yield values


def _restore_through_migrations(reader: DumpReader, connection: Connection) -> None:
    """In a scratch workspace, since the real store may already have the present schema."""
    with (
        tempfile.TemporaryDirectory(prefix="postos-") as folder,
        closing(Store(Path(folder) / "directory.sqlite", Path(folder))) as scratch,
    ):
        reader.unpack_files(Path(folder))
        with scratch.create_at(reader.manifest.schema_revision) as old:
            for dumped in reader.manifest.tables:
                table = copying.stored_table(old, dumped.name, dumped.columns)
                copying.fill(old, table, _rows_for(table, reader, dumped))
        with scratch.read() as migrated:
            for table in copying.tables_in_order(connection):
                copying.fill(connection, table, copying.read_rows(migrated, table))


@contextmanager
def _emptied_on_failure(workspace: Workspace, dump: Path, progress: Progress) -> Iterator[None]:
    """Hold the lock of a workspace that is empty, and is so again if the block fails."""
    with workspace.lock(progress):
        _require_empty(workspace, dump)
        had_file = workspace.sqlite_path.exists()
        try:
            yield
        except BaseException:
            with suppress(PostosError):
                if not had_file and not workspace.store.exists():
                    workspace.store.close()
                    workspace.sqlite_path.unlink(missing_ok=True)
            raise


def _require_empty(workspace: Workspace, dump: Path) -> None:
    """Hidden files, the dump itself and what an empty store leaves do not count."""
    spared = {"lost+found", workspace.note_path.name}
    for path in sorted(workspace.root.iterdir()):
        is_store = path.name.startswith(workspace.sqlite_path.name) and not workspace.database_url
        if not (is_store or path.name in spared or path.name[0] == "." or path.samefile(dump)):
            raise RefusedError(
                f"{workspace.root} is not empty: it holds {path.name}",
                "restore into a new folder with --workspace",
            )


def _report(
    connection: Connection, path: Path, manifest: Manifest, warnings: list[str]
) -> DumpReport:
    lack = _lack_of_evidence(connection)
    return DumpReport(
        file=str(path),
        size_bytes=path.stat().st_size,
        dumped_at=manifest.dumped_at,
        generation=read_head(connection).generation,
        generations=newest_generation(connection),
        rows={table.name: table.rows for table in manifest.tables},
        evidence_files=len({g.input_id for g in log.all_inputs(connection) if g.details.scan}),
        warnings=[*warnings, *([f"the dump is not whole, since {lack}"] if lack else [])],
    )
