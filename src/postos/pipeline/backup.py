"""`dump` and `restore`: all that cannot be downloaded again, in one file, for either store."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import msgspec
from sqlalchemy import Connection

from postos.directory.head import newest_generation, read_head
from postos.directory.stores import copying, schema
from postos.directory.stores.migrations import REVISIONS
from postos.directory.stores.store import Store, last_id
from postos.domain.errors import InputError, NothingPublishedError, PostosError, RefusedError
from postos.domain.reports import Progress, no_progress
from postos.evidence.store import EvidenceStore
from postos.pipeline import dump_format
from postos.pipeline.dump_format import DumpReader, DumpWriter, Manifest
from postos.pipeline.given_evidence import GivenEvidence, describe_lack
from postos.pipeline.pairing import has_inputs, pair, require_own_store
from postos.pipeline.restoring import mark_restore, marker_path, settle_broken_restore
from postos.pipeline.workspace import Workspace, read_settings, utc_now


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
    """One snapshot, for which no build is waited: evidence is written before the log names it."""
    if path.exists() and not (path.is_file() and _may_replace(path)):
        raise InputError(f"{path} exists and is no dump", "give the name of a new file")
    require_own_store(workspace)
    if not has_inputs(workspace.store):
        raise NothingPublishedError
    with workspace.store.read() as connection, dump_format.writing(path) as writer:
        tables = copying.tables_in_order(connection)
        evidence = GivenEvidence(workspace, connection)
        warnings = _add_settings(writer, workspace)
        if lacking := evidence.lacking():
            if path.exists() and path.stat().st_size:
                raise RefusedError(
                    f"{path.name} is not replaced by a dump that would not be whole: "
                    f"{describe_lack(lacking)}"
                )
            warnings.append(f"the dump is not whole, since {describe_lack(lacking)}")
        files = EvidenceStore(workspace.evidence_dir).kept_objects(evidence.log)
        for file in [*files, *filter(Path.exists, [workspace.towns_path])]:
            with file.open("rb") as content:
                writer.add_file(file.relative_to(workspace.root).as_posix(), content)
        for done, table in enumerate(tables, 1):
            columns = [str(column.name) for column in table.c]
            writer.add_table(str(table.name), columns, copying.read_rows(connection, table))
            progress("Dumping", done, len(tables))
        manifest = Manifest(
            postos_version=version("postos"),
            schema_revision=REVISIONS[-1],
            dumped_at=utc_now(),
            tables=writer.tables,
            files=writer.files,
            evidence=evidence.log,
        )
        writer.add_manifest(manifest)
        generations = read_head(connection).generation, newest_generation(connection)
    return _report(path, manifest, *generations, warnings)


def restore(workspace: Workspace, path: Path, progress: Progress = no_progress) -> DumpReport:
    with dump_format.reading(path) as reader, _emptied_on_failure(workspace, path, progress):
        with workspace.store.write() as connection:
            # Under the store's lock, since another workspace may have come first.
            if last_id(connection, schema.runs) or last_id(connection, schema.evidence_log):
                raise RefusedError(
                    "the store already holds a directory",
                    "restore into a new workspace, and with PostGIS into a database without the "
                    "schema `postos`",
                )
            _restore_tables(reader, connection, progress)
            head, newest = read_head(connection), newest_generation(connection)
            mark_restore(workspace, reader.file("postos.toml"))
            reader.unpack_files(workspace.root)
            EvidenceStore(workspace.evidence_dir).follow(reader.manifest.evidence)
            pair(workspace, head.settings_number)
            lacking = GivenEvidence(workspace, connection).lacking()
        marker_path(workspace).unlink()
    warnings = [describe_lack(lacking)] if lacking else []
    return _report(path, reader.manifest, head.generation, newest, warnings)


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
        # Only the names of the columns are fixed by the revision, and not their order.
        places = [dumped[table.name].columns.index(column.name) for column in table.c]
        rows = ([row[place] for place in places] for row in reader.rows(dumped[table.name]))
        copying.fill(connection, table, rows)
        progress("Restoring", done, len(tables))


def _restore_through_migrations(reader: DumpReader, connection: Connection) -> None:
    """In a scratch store, since the real one may already have the present schema."""
    with (
        tempfile.TemporaryDirectory(prefix="postos-") as folder,
        closing(Store(Path(folder) / "directory.sqlite")) as scratch,
    ):
        with scratch.create_at(reader.manifest.schema_revision) as old:
            for dumped in reader.manifest.tables:
                table = copying.stored_table(old, dumped.name, dumped.columns)
                copying.fill(old, table, reader.rows(dumped))
        with scratch.read() as migrated:
            for table in copying.tables_in_order(connection):
                copying.fill(connection, table, copying.read_rows(migrated, table))


@contextmanager
def _emptied_on_failure(workspace: Workspace, dump: Path, progress: Progress) -> Iterator[None]:
    """Hold the lock of a workspace that is empty, and is so again if the block fails."""
    with workspace.lock(progress):
        settle_broken_restore(workspace)
        _require_empty(workspace, dump)
        had_file = workspace.sqlite_path.exists()
        try:
            yield
        except BaseException:
            # If the store cannot be asked, the marker stays for the next writer.
            with suppress(PostosError):
                settle_broken_restore(workspace)
                if not had_file and not workspace.store.exists():
                    workspace.store.close()
                    workspace.sqlite_path.unlink(missing_ok=True)
            raise


def _require_empty(workspace: Workspace, dump: Path) -> None:
    """Hidden files, the dump itself and what an empty store leaves do not count."""
    spared = {"lost+found", workspace.pairing_path.name}
    for path in sorted(workspace.root.iterdir()):
        is_store = path.name.startswith(workspace.sqlite_path.name) and not workspace.database_url
        if not (is_store or path.name in spared or path.name[0] == "." or path.samefile(dump)):
            raise RefusedError(
                f"{workspace.root} is not empty: it holds {path.name}",
                "restore into a new folder with --workspace",
            )


def _report(
    path: Path, manifest: Manifest, generation: int | None, generations: int, warnings: list[str]
) -> DumpReport:
    return DumpReport(
        file=str(path),
        size_bytes=path.stat().st_size,
        dumped_at=manifest.dumped_at,
        generation=generation,
        generations=generations,
        rows={table.name: table.rows for table in manifest.tables},
        evidence_files=len(manifest.evidence.latest()),
        warnings=warnings,
    )
