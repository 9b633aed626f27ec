"""One call's work: scan what is new, and work out the index that would put it in use."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from postos.domain.errors import InputError
from postos.domain.places.location import Listing
from postos.domain.reports import Progress
from postos.evidence.catalog import Catalog, ExtractReport, Index, Log, Scan
from postos.evidence.merging import merged_rows, write_tables
from postos.evidence.replacement import after_giving, in_use, states
from postos.evidence.scanning import HashedFile, ScanJob, run_jobs
from postos.sources.declaration import ANY_SCOPE, TermsByScope, join_notes
from postos.sources.publishers import REDUCTIONS

# A data set that needs another's rows is scanned once those are in use.
_PASSES = (
    [name for name, reduction in REDUCTIONS.items() if not reduction.needs],
    [name for name, reduction in REDUCTIONS.items() if reduction.needs],
)


class SearchCoverage(NamedTuple):
    """Of the stations that a scan concerns, how many it did not look for."""

    uncovered: int
    concerned: int

    @property
    def note(self) -> str:
        if not self.uncovered:
            return ""
        return (
            f"{self.uncovered:,} of {self.concerned:,} stations are not covered by this scan; "
            "run `postos extract` on the file to include them"
        )


class SearchTerms:
    """The search terms of every station, grouped by the scope in which they can be found."""

    def __init__(self, catalog: Catalog, terms: TermsByScope) -> None:
        self._catalog, self._terms = catalog, terms
        self._earlier: dict[str, set[str]] = {}

    @cached_property
    def name(self) -> str:
        """The object from which workers read the terms."""
        terms = {term for group in self._terms.values() for station in group for term in station}
        return self._catalog.put_object(sorted(terms))

    def coverage(self, scan: Scan) -> SearchCoverage:
        scopes = (ANY_SCOPE, *scan.scopes)
        stations = [station for scope in scopes for station in self._terms.get(scope, ())]
        if scan.filter == self.name:
            return SearchCoverage(0, len(stations))
        if scan.filter not in self._earlier:
            self._earlier[scan.filter] = self._catalog.get_object(scan.filter, set[str])
        covered = sum(map(self._earlier[scan.filter].issuperset, stations))
        return SearchCoverage(len(stations) - covered, len(stations))


def scans_at_hand(catalog: Catalog, log: Log) -> list[Scan]:
    """Those that the log puts in use and whose rows are here."""
    return sorted(filter(catalog.has_rows, in_use(log).values()), key=lambda scan: scan.dataset)


def index_of(catalog: Catalog, log: Log, before: Index) -> Index:
    """Only the tables whose scans differ from `before` are written."""
    scans, tables = scans_at_hand(catalog, log), dict(before.tables)
    for dataset in REDUCTIONS:
        old, new = ([s for s in group if s.dataset == dataset] for group in (before.scans, scans))
        if _contents(new) != _contents(old):
            tables |= write_tables(catalog, dataset, new)
    return Index(scans=scans, tables=tables, log=log)


class Extraction:
    def __init__(
        self,
        catalog: Catalog,
        index: Index,
        listings: Callable[[], Sequence[Listing]],
        rescan_above_share: float,
    ) -> None:
        self._catalog, self._index, self._get_listings = catalog, index, listings
        self._rescan_above_share = rescan_above_share
        self._terms: dict[str, SearchTerms] = {}
        self._reports: dict[str, ExtractReport] = {}

    def run(
        self, inputs: Sequence[HashedFile], accept_held: bool, now: str, progress: Progress
    ) -> tuple[Index, list[ExtractReport]]:
        wanted = [given for given in inputs if given.input_id not in self._index.log.retracted]
        self._require_stations(wanted)
        distinct = {given.key: given for given in wanted}.values()
        for datasets in _PASSES:
            scans = self._scan([given for given in distinct if given.dataset in datasets], progress)
            log = self._index.log
            for dataset in datasets:
                if of_dataset := {id_: s for id_, s in scans.items() if s.dataset == dataset}:
                    log = after_giving(self._catalog, log, of_dataset, accept_held, now)
            self._index = index_of(self._catalog, log, self._index)
        return self._index, self._final_reports(inputs)

    def _final_reports(self, inputs: Sequence[HashedFile]) -> list[ExtractReport]:
        log, reports = self._index.log, []
        latest, state_by_id = log.latest(), states(log)
        for given in inputs:
            id_, state = given.input_id, state_by_id[given.input_id]
            report = self._reports.get(given.key) or replace(latest[id_].scan.report, cached=True)
            note = {
                "applied": report.note,
                "replaced": "not used, since a later month's file is in use",
                "held": latest[id_].hold,
                "retracted": f"it was retracted ({log.retracted.get(id_)}) and stays so; "
                f"`postos reinstate {id_}` puts it back",
            }[state]
            reports.append(replace(report, file=given.source.name, id=id_, state=state, note=note))
        return reports

    @cached_property
    def _listings(self) -> Sequence[Listing]:
        return self._get_listings()

    def _require_stations(self, inputs: Sequence[HashedFile]) -> None:
        for given in inputs:
            if REDUCTIONS[given.dataset].search and not self._listings:
                raise InputError(
                    f"{given.source.name} is searched for known stations and there are none yet",
                    "build with a registry file first, or give both together",
                )

    def _scan(self, inputs: Sequence[HashedFile], progress: Progress) -> dict[str, Scan]:
        """By input id."""
        cached = {given.key: scan for given in inputs if (scan := self._reusable_scan(given))}
        jobs = [
            ScanJob(self._catalog.root, given, self._filter_name(given.dataset))
            for given in inputs
            if given.key not in cached
        ]
        found = cached | {scan.key: scan for scan in run_jobs(jobs, progress)}
        scans = {}
        for given in inputs:
            scan = found[given.key]
            report, note = replace(scan.report, file=given.source.name), self._note(scan)
            self._reports[given.key] = replace(report, note=note, cached=given.key in cached)
            scans[given.input_id] = replace(scan, report=report, path_digest=given.path_digest)
        return scans

    def _reusable_scan(self, given: HashedFile) -> Scan | None:
        scan = self._catalog.cached_scan(given.key, self._index.log)
        if scan is None:
            return None
        if terms := self._search_terms(given.dataset):
            uncovered, concerned = terms.coverage(scan)
            return scan if uncovered <= self._rescan_above_share * concerned else None
        return scan if scan.filter == self._filter_name(given.dataset) else None

    def _note(self, scan: Scan) -> str:
        terms = self._search_terms(scan.dataset)
        return join_notes(scan.report.note, terms.coverage(scan).note if terms else "")

    def _filter_name(self, dataset: str) -> str:
        if terms := self._search_terms(dataset):
            return terms.name
        return self._index.tables.get(REDUCTIONS[dataset].needs, "")

    def _search_terms(self, dataset: str) -> SearchTerms | None:
        search, needs = REDUCTIONS[dataset].search, REDUCTIONS[dataset].needs
        if search and dataset not in self._terms:
            rows = merged_rows(self._catalog, needs, self._in_use(needs)) if needs else []
            self._terms[dataset] = SearchTerms(self._catalog, search(self._listings, rows))
        return self._terms.get(dataset)

    def _in_use(self, dataset: str) -> list[Scan]:
        return [scan for scan in self._index.scans if scan.dataset == dataset]


def _contents(scans: Sequence[Scan]) -> list[tuple[str, str, str, list[str]]]:
    return [(scan.key, scan.rows, scan.side_rows, scan.scopes) for scan in scans]
