"""Fetch sources into a workspace's raw store, and report on each."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import msgspec

from postos.domain.municipality import UF_CODES
from postos.domain.progress import Progress, no_progress
from postos.fetch.api_lane import ApiLane
from postos.fetch.bodies import format_size
from postos.fetch.client import Client
from postos.fetch.download import Downloader, Fetched
from postos.fetch.errors import FetchError, LaneStoppedError, TransientError, UnreachableError
from postos.fetch.job import Failed, Job, NoRecords, Outcome
from postos.fetch.origins import Origins
from postos.fetch.publishers import PUBLISHERS, fetch_source
from postos.fetch.raw import RawStore
from postos.fetch.transport import Network
from postos.pipeline.sync_content import check_download, copy_fuel_places
from postos.pipeline.workspace import Workspace

__all__ = ["FetchRequest", "Listener", "SourceReport", "by_hand", "fetch", "format_size"]

# These carry no date of their own. Built without one, they would pass for an older snapshot.
_DATED_BY_THE_FETCH = ("registry", "api")


@dataclass(frozen=True)
class FetchRequest:
    sources: Sequence[str]
    ufs: Sequence[str] = ()
    """Empty for all of Brazil."""
    cnpjs: Sequence[str] = ()
    """Asks the API for these instead of whole UFs."""
    resume: bool = False
    """Lifts the API lane's STOP record."""


@dataclass(frozen=True)
class Listener:
    progress: Progress = no_progress
    announce: Callable[[str], None] = lambda line: None


class SourceReport(msgspec.Struct, frozen=True):
    source: str
    key: str
    """A UF, month, partition or CNPJ; empty for the source as a whole."""
    state: Literal["new", "unchanged", "empty", "failed", "stopped"]
    edition: str | None = None
    """After a failure or a stop, the edition of the last good copy."""
    paths: tuple[str, ...] = ()
    size_bytes: int = 0
    error: str | None = None

    @property
    def edition_for_build(self) -> str | None:
        return self.edition if self.source in _DATED_BY_THE_FETCH else None


def fetch(
    workspace: Workspace, request: FetchRequest, listener: Listener, network: Network | None = None
) -> list[SourceReport]:
    """A source that fails is reported. Only having no network at all is raised."""
    raw, origins = RawStore(workspace.raw_dir), Origins(workspace.settings.mirrors)
    for host in origins.unknown_hosts:
        listener.announce(f"warning: [mirrors] names {host}, which postos never contacts")
    with closing(Client(origins, network or Network())) as client:
        if request.resume:
            ApiLane(raw.raw_dir, client.clock).resume()
        job = Job(
            Downloader(client, raw, check_download, listener.progress, listener.announce),
            today=client.clock.now().date(),
            ufs=tuple(sorted(set(request.ufs or UF_CODES))),
            cnpjs=tuple(dict.fromkeys(request.cnpjs)),
            receita_share_url=workspace.settings.receita.share_url,
            copy_fuel_places=copy_fuel_places,
        )
        outcomes = [
            (source, outcome) for source in request.sources for outcome in fetch_source(source, job)
        ]
        if not client.has_reached_a_server:
            _refuse_offline([outcome for _, outcome in outcomes])
    return [_report(raw, source, outcome) for source, outcome in outcomes]


def by_hand(source: str, url: str = "") -> str:
    where = url or PUBLISHERS[source].by_hand_url
    edition = " --edition YYYY-MM-DD" if source in _DATED_BY_THE_FETCH else ""
    return f"download it in a browser from {where} and run `postos build FILE{edition}`"


def _refuse_offline(outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        if isinstance(outcome, Failed) and isinstance(outcome.error, UnreachableError):
            raise UnreachableError(
                f"no publisher can be reached ({outcome.error}); check the network, "
                "or download the files elsewhere and run `postos build PATH`"
            )


def _report(raw: RawStore, source: str, outcome: Outcome) -> SourceReport:
    match outcome:
        case Fetched(entry, is_new):
            paths = tuple(str(raw.path(file)) for file in entry.files)
            size_bytes = sum(file.size_bytes for file in entry.files)
            state: Literal["new", "unchanged"] = "new" if is_new else "unchanged"
            return SourceReport(source, entry.key, state, entry.edition, paths, size_bytes)
        case NoRecords(key):
            return SourceReport(source, key, "empty")
        case Failed(key, error):
            return SourceReport(
                source,
                key,
                "stopped" if isinstance(error, LaneStoppedError) else "failed",
                raw.last_good_edition(source, key),
                error=_with_remedy(source, outcome),
            )


def _with_remedy(source: str, failure: Failed) -> str:
    if not isinstance(failure.error, FetchError):
        return str(failure.error)
    retry = "run again to go on" if isinstance(failure.error, TransientError) else "try again later"
    return f"{failure.error}; {retry}, or {by_hand(source, failure.url)}"
