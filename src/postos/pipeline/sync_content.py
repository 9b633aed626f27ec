"""Where fetching needs the readers: judging a new file, and filtering Overture in place."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from postos.domain.errors import InputError
from postos.fetch.errors import BadContentError
from postos.sources import ibge
from postos.sources.archives.files import unwrap
from postos.sources.ibge.localidades import read_localidades
from postos.sources.publishers import DATASETS, is_companion, recognise


def check_download(source: str, path: Path) -> None:
    """A look at the file's start and wrapping. Damage further in is found by the build."""
    causes = []
    with _as_bad_content():
        members = [member for member in unwrap(path) if not is_companion(member)]
    for member in members:
        try:
            with _as_bad_content():
                kind = recognise(member)
                if kind == ibge.LOCALIDADES.kind:
                    read_localidades(member)
        except BadContentError as error:
            causes.append(str(error))
        else:
            if kind == DATASETS[source].formats[0].kind:
                return
    raise BadContentError(causes[0] if causes else f"{path.name} holds no {source} data")


def copy_fuel_places(remotes: Iterable[IO[bytes]], out: Path) -> None:
    """One file a release, so that a new release replaces the whole of the old one."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from postos.sources.overture.places import copy_brazil_fuel_rows

    tables = []
    for remote in remotes:
        with _as_bad_content():
            if copy_brazil_fuel_rows(remote, out):
                tables.append(pq.read_table(pa.py_buffer(out.read_bytes())))
    if not tables:
        raise BadContentError("the release holds no fuel station in Brazil")
    pq.write_table(pa.concat_tables(tables, promote_options="permissive"), out, compression="zstd")


def cause_of(message: str) -> str:
    """A reader's remedy is for a file of the user's own, and does not fit a download."""
    return message.rpartition("; ")[0] or message


@contextmanager
def _as_bad_content() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise BadContentError(cause_of(str(error))) from error
