"""What a source is asked for, and what can become of each thing that it publishes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from types import UnionType
from typing import IO

from postos.domain.errors import PostosError
from postos.fetch.download import Downloader, Fetched, RemoteFile
from postos.fetch.errors import BadContentError, FetchError, StatusError, TransientError
from postos.fetch.transport.origins import host_of

# Each outage has cost all its retries, and one for each of 27 UFs would take an hour.
MAX_OUTAGES_IN_A_ROW = 2


@dataclass(frozen=True)
class FetchJob:
    downloader: Downloader
    today: date
    """Read once, so that a run across midnight still gives one edition."""
    ufs: tuple[str, ...]
    cnpjs: tuple[str, ...]
    receita_share_url: str = field(repr=False)
    copy_fuel_places: Callable[[Iterable[IO[bytes]], Path], None]
    """Writes Brazil's fuel places, out of Overture's remote files, as one local file."""
    remove_people: Callable[[Path], None]
    """Rewrites a table of inspections without the CPFs in it."""
    since: date | None
    """The first day of the prices to fetch, beside the latest."""

    def daily(self, source: str, url: str, name: str, max_bytes: int, key: str = "") -> RemoteFile:
        """A file that its publisher overwrites, so that its edition is the day of the fetch."""
        return RemoteFile(source, key, self.today.isoformat(), url, name, max_bytes)


@dataclass(frozen=True)
class Failed:
    key: str
    error: PostosError
    url: str = ""
    """Where a person can ask for it in a browser."""


@dataclass(frozen=True)
class NoRecords:
    """The publisher answered properly, with nothing."""

    key: str


FetchOutcome = Fetched | Failed | NoRecords


def fetch_each(
    fetch: Callable[[RemoteFile], FetchOutcome],
    files: Sequence[RemoteFile],
    outage: type[FetchError] | UnionType = TransientError,
) -> Iterator[FetchOutcome]:
    """One bad file does not end a source. A refusal does: a server that says no is not pressed.

    `outage` is the kind of error that means the server is down, when it comes in a row.
    """
    outages = 0
    for done, remote in enumerate(files):
        if outages == MAX_OUTAGES_IN_A_ROW:
            host, left = host_of(remote.url), len(files) - done
            raise FetchError(f"{host} is down, so {left} more were not asked")
        try:
            yield fetch(remote)
            outages = 0
        except (StatusError, TransientError, BadContentError) as error:
            if error.is_refusal:
                raise
            outages = outages + 1 if isinstance(error, outage) else 0
            # An address that needs a login is of no use to a person.
            yield Failed(remote.key, error, "" if remote.headers else remote.url)
