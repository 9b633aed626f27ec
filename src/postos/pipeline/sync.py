"""The daily job: fetch sources into the raw store, and build from whatever arrives whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import IO, Literal

import msgspec

from postos.domain.addresses.municipality import UF_CODES
from postos.domain.errors import InputError
from postos.domain.reports import BuildResult, Progress, no_progress
from postos.fetch.download import Downloader, Fetched
from postos.fetch.errors import (
    ApiStoppedError,
    BadContentError,
    FetchError,
    NotConfiguredError,
    UnreachableError,
)
from postos.fetch.publishers import REMOTE_SOURCES, fetch_source
from postos.fetch.publishers.job import Failed, FetchJob, FetchOutcome, NoRecords
from postos.fetch.raw_store import RawStore
from postos.fetch.transport.client import Client
from postos.fetch.transport.client import format_size as format_size
from postos.fetch.transport.connection import Network
from postos.fetch.transport.origins import ANP_API, CLOSED_TO_CLOUDS, Origins
from postos.fetch.transport.throttle import ApiThrottle, stop_record
from postos.pipeline.build import build_within
from postos.pipeline.intake import BuildInput, Intake
from postos.pipeline.publishing import Job, changing
from postos.pipeline.workspace import Workspace
from postos.runtime.atomic import replacing
from postos.runtime.threads import in_background, quick_turns
from postos.sources import ibge
from postos.sources.anp.inspections import copy_without_people
from postos.sources.archives import unwrap
from postos.sources.ibge.localidades import read_localidades
from postos.sources.publishers import DATASETS, is_companion, recognise

LARGE_SOURCES = ("osm", "overture", "receita", "cnefe")
"""Readers do not wait for these. The census is searched for Receita's addresses, so comes last."""
_SEARCHED_FOR_STATIONS = ("cnefe", "receita")

_State = Literal["new", "unchanged", "empty", "failed", "stopped", "skipped"]


@dataclass(frozen=True)
class FetchRequest:
    sources: Sequence[str]
    ufs: Sequence[str] = ()
    """Empty for all of Brazil."""
    cnpjs: Sequence[str] = ()
    """Asks the API for these instead of whole UFs."""
    resume: bool = False
    """Lifts the API's STOP record."""
    if_configured: Sequence[str] = ()
    """Sources that are skipped, and do not fail, while their link is neither set nor found."""
    since: str | None = None
    """Also fetches the prices from this day on."""


@dataclass(frozen=True)
class Listener:
    progress: Progress = no_progress
    announce: Callable[[str], None] = lambda line: None


class SourceReport(msgspec.Struct, frozen=True):
    source: str
    key: str
    """A UF, month, partition or CNPJ; empty for the source as a whole."""
    state: _State
    edition: str | None = None
    """After a failure or a stop, the edition of the last good copy."""
    paths: tuple[str, ...] = ()
    size_bytes: int = 0
    error: str | None = None
    notice: str | None = None
    """Why it was skipped."""

    @property
    def edition_for_build(self) -> str | None:
        return self.edition if REMOTE_SOURCES[self.source].is_undated else None


class SyncResult(msgspec.Struct, frozen=True):
    sources: list[SourceReport]
    build: BuildResult | None
    """None if no source gave anything to build from."""


def sync(
    workspace: Workspace,
    request: FetchRequest,
    listener: Listener,
    network: Network | None = None,
    accept_held: bool = False,
) -> SyncResult:
    """A source that failed is left out of the build, so the directory keeps what it had of it."""
    small = [source for source in request.sources if source not in LARGE_SOURCES]
    large = [source for source in LARGE_SOURCES if source in request.sources]
    # Held throughout, so that neither `prune` nor a second sync comes between fetch and build.
    with (
        changing(workspace, listener.progress) as job,
        _fetching(workspace, request, listener, network) as fetcher,
    ):
        builds = _Builds(job, accept_held)
        first = [report for source in small for report in fetcher.reports(source)]
        if large:
            with quick_turns():
                _publish_as_they_arrive(first, large, fetcher, builds, listener)
        else:
            builds.run(first)
        raw = RawStore(workspace.raw_dir)
        reports = fetcher.all_reports()
        if builds.result:
            reports = [_after_build(raw, report, builds.result) for report in reports]
            raw.compress_superseded()
        return SyncResult(reports, builds.result)


def fetch(
    workspace: Workspace, request: FetchRequest, listener: Listener, network: Network | None = None
) -> list[SourceReport]:
    """A source that fails is reported. Only having no network at all is raised."""
    with _fetching(workspace, request, listener, network) as fetcher:
        for source in request.sources:
            list(fetcher.reports(source))
        return fetcher.all_reports()


class _Fetcher:
    """Asks for a source at a time, and remembers what became of each of its files."""

    def __init__(
        self, workspace: Workspace, request: FetchRequest, listener: Listener, client: Client
    ) -> None:
        self.is_abandoned = False
        """Ends a download that is under way in another thread."""
        self._request, self._listener = request, listener
        self._job = fetch_job(workspace, request, replace(listener, progress=self._advance), client)
        self._outcomes: dict[str, list[FetchOutcome]] = {name: [] for name in request.sources}

    def reports(self, source: str) -> Iterator[SourceReport]:
        for outcome in fetch_source(source, self._job):
            self._outcomes[source].append(outcome)
            yield _report(self._job.downloader.raw, self._request, source, outcome)

    def all_reports(self) -> list[SourceReport]:
        """In the order of the request."""
        outcomes = [(source, each) for source, own in self._outcomes.items() for each in own]
        if not self._job.downloader.client.has_reached_a_server:
            _refuse_offline(outcomes)
        return [_report(self._job.downloader.raw, self._request, *pair) for pair in outcomes]

    def _advance(self, label: str, done: int, total: int) -> None:
        if self.is_abandoned:
            raise CancelledError
        self._listener.progress(label, done, total)


@contextmanager
def _fetching(
    workspace: Workspace, request: FetchRequest, listener: Listener, network: Network | None
) -> Iterator[_Fetcher]:
    origins = Origins(workspace.settings)
    for host in origins.unused_mirrors:
        listener.announce(f"warning: [mirrors] names {host}, which postos never contacts")
    hosts = {REMOTE_SOURCES[source].host for source in request.sources}
    if stop_record(workspace.raw_dir):
        hosts.discard(ANP_API)
    with closing(Client(origins, network or Network(), hosts)) as client:
        if request.resume:
            ApiThrottle(workspace.raw_dir, client.clock).resume()
        fetcher = _Fetcher(workspace, request, listener, client)
        try:
            yield fetcher
        finally:
            fetcher.is_abandoned = True


class _Builds:
    """The builds of one sync, and their results as one."""

    def __init__(self, job: Job, accept_held: bool) -> None:
        self._job, self._accept_held = job, accept_held
        self.result: BuildResult | None = None

    def run(self, reports: Iterable[SourceReport], publishes: bool = True) -> bool:
        """Whether readers got a new generation. What is only scanned must be given again."""
        before = self.result or BuildResult()
        failed = {path for failure in before.failures for path in failure.paths}
        inputs = [
            BuildInput(Path(path), report.edition_for_build)
            for report in reports
            for path in report.paths
            if path not in failed
        ]
        if inputs:
            intake = Intake(inputs, workspace_root=self._job.workspace.root, from_sync=True)
            built = build_within(self._job, intake, self._accept_held, publishes)
            self._job.workspace.note_store()
            if not publishes:
                built = msgspec.structs.replace(built, evidence=(), held=False)
            self.result = _followed_by(before, built)
        return (self.result or before).new_generations != before.new_generations


def _followed_by(earlier: BuildResult, later: BuildResult) -> BuildResult:
    return msgspec.structs.replace(
        later,
        held=earlier.held or later.held,
        inputs=earlier.inputs + later.inputs,
        evidence=earlier.evidence + later.evidence,
        warnings=tuple(dict.fromkeys(earlier.warnings + later.warnings)),
        failures=earlier.failures + later.failures,
    )


def _publish_as_they_arrive(
    first: list[SourceReport],
    sources: Sequence[str],
    fetcher: _Fetcher,
    builds: _Builds,
    listener: Listener,
) -> None:
    """A file is scanned while the next downloads, and a source is published once it is whole."""

    def arrivals() -> Iterator[SourceReport | None]:
        for source in sources:
            yield from fetcher.reports(source)
            yield None

    def publish(reports: list[SourceReport]) -> None:
        if builds.run(reports) and (result := builds.result):
            listener.announce(
                f"published generation {result.new_generations[-1]}: "
                f"{result.stations:,} stations, {result.pinned:,} pinned"
            )

    batches = in_background(arrivals())
    publish(first)
    unfinished: list[SourceReport] = []
    for batch in batches:
        whole: list[SourceReport] = []
        for report in batch:
            if report:
                unfinished.append(report)
            else:
                whole, unfinished = whole + unfinished, []
        publish(whole)
        fresh = [report for report in unfinished if report in batch and report.state == "new"]
        builds.run(fresh, publishes=False)


def fetch_job(
    workspace: Workspace, request: FetchRequest, listener: Listener, client: Client
) -> FetchJob:
    raw = RawStore(workspace.raw_dir)
    return FetchJob(
        Downloader(client, raw, check_download, listener.progress, listener.announce),
        today=client.clock.now().date(),
        ufs=tuple(sorted(set(request.ufs or UF_CODES))),
        cnpjs=tuple(dict.fromkeys(request.cnpjs)),
        receita_share_url=workspace.settings.receita.share_url,
        copy_fuel_places=copy_fuel_places,
        remove_people=_remove_people,
        since=date.fromisoformat(request.since) if request.since else None,
    )


def by_hand(source: str, url: str = "") -> str:
    where = url or REMOTE_SOURCES[source].by_hand_url
    edition = " --edition YYYY-MM-DD" if REMOTE_SOURCES[source].is_undated else ""
    return f"download it in a browser from {where} and run `postos build FILE{edition}`"


def _refuse_offline(outcomes: list[tuple[str, FetchOutcome]]) -> None:
    """Named after a host that has no reason of its own to be silent, if one was asked."""
    for _, outcome in sorted(outcomes, key=lambda o: REMOTE_SOURCES[o[0]].host in CLOSED_TO_CLOUDS):
        if isinstance(outcome, Failed) and isinstance(outcome.error, UnreachableError):
            raise UnreachableError(
                f"no publisher can be reached ({outcome.error.cause})",
                f"{outcome.error.remedy}, or download the files elsewhere and "
                "run `postos build PATH`",
            )


def _report(
    raw: RawStore, request: FetchRequest, source: str, outcome: FetchOutcome
) -> SourceReport:
    match outcome:
        case Fetched(entry, is_new):
            paths = tuple(str(raw.path(file)) for file in entry.files)
            size_bytes = sum(file.size_bytes for file in entry.files)
            state: _State = "new" if is_new else "unchanged"
            return SourceReport(source, entry.key, state, entry.edition, paths, size_bytes)
        case NoRecords(key):
            return SourceReport(source, key, "empty")
        case Failed(key, NotConfiguredError() as error) if source in request.if_configured:
            return SourceReport(source, key, "skipped", notice=str(error))
        case Failed(key, error, url):
            state = "stopped" if isinstance(error, ApiStoppedError) else "failed"
            or_by_hand = f", or {by_hand(source, url)}" if isinstance(error, FetchError) else ""
            edition = raw.last_good_edition(source, key)
            return SourceReport(source, key, state, edition, error=f"{error}{or_by_hand}")


def _after_build(raw: RawStore, report: SourceReport, result: BuildResult) -> SourceReport:
    failure = next((f for f in result.failures if set(report.paths) & set(f.paths)), None)
    if failure is None:
        return report
    if report.source in _SEARCHED_FOR_STATIONS and not result.stations:
        # The gigabytes are sound and stay; there was only no station to search them for.
        return SourceReport(report.source, report.key, "failed", error=failure.message)
    raw.reject([Path(path) for path in report.paths])
    # A reader's remedy is for a file of the user's own, and does not fit a download.
    error = f"{failure.cause}; try again later, or {by_hand(report.source)}"
    edition = raw.last_good_edition(report.source, report.key)
    return SourceReport(report.source, report.key, "failed", edition, error=error)


def check_download(source: str, path: Path) -> None:
    """A look at the file's start and wrapping. Damage further in is found by the build."""
    causes = []
    with _as_bad_content():
        members = [member for member in unwrap(path) if not is_companion(member)]
    for member in members:
        try:
            kind = recognise(member).kind
            if kind == ibge.LOCALIDADES.kind:
                read_localidades(member)
            if kind == DATASETS[source].formats[0].kind:
                return
        except InputError as error:
            causes.append(error.cause)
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


def _remove_people(path: Path) -> None:
    with (
        _as_bad_content(),
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as stream,
    ):
        copy_without_people(next(iter(unwrap(path))), stream)


@contextmanager
def _as_bad_content() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise BadContentError(error.cause) from error
