"""One call's work: scan what is new, and work out the index that would put it in use."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from postos.domain.errors import InputError
from postos.domain.location import Listing
from postos.domain.progress import Progress
from postos.evidence.catalog import Catalog, ExtractReport, Index, Scan, write_table
from postos.evidence.merging import after_adding, is_outdated, merged_rows
from postos.evidence.scanning import HashedFile, Job
from postos.evidence.workers import run_jobs
from postos.sources.declaration import ANY_SCOPE, TermsByScope
from postos.sources.publishers import REDUCTIONS
from postos.sources.reading import join_notes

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


class Extraction:
    def __init__(
        self,
        catalog: Catalog,
        index: Index,
        listings: Callable[[], Sequence[Listing]],
        rescan_above_share: float,
    ) -> None:
        self._catalog, self._get_listings = catalog, listings
        self._rescan_above_share = rescan_above_share
        self._scans, self._tables = list(index.scans), dict(index.tables)
        self._terms: dict[str, SearchTerms] = {}
        self._reports: dict[str, ExtractReport] = {}

    def run(
        self, inputs: Sequence[HashedFile], progress: Progress
    ) -> tuple[Index, list[ExtractReport]]:
        self._require_stations(inputs)
        distinct = {given.key: given for given in inputs}.values()
        for datasets in _PASSES:
            scans = self._scan([given for given in distinct if given.dataset in datasets], progress)
            for dataset in datasets:
                if of_dataset := self._up_to_date([s for s in scans if s.dataset == dataset]):
                    self._put_in_use(dataset, of_dataset)
        index = Index(scans=sorted(self._scans, key=lambda scan: scan.dataset), tables=self._tables)
        return index, [
            replace(self._reports[given.key], file=given.source.name) for given in inputs
        ]

    @cached_property
    def _listings(self) -> Sequence[Listing]:
        return self._get_listings()

    def _require_stations(self, inputs: Sequence[HashedFile]) -> None:
        for given in inputs:
            if REDUCTIONS[given.dataset].search and not self._listings:
                raise InputError(
                    f"{given.source.name} is searched for known stations and there are none yet; "
                    "build with a registry file first, or give both together"
                )

    def _up_to_date(self, scans: list[Scan]) -> list[Scan]:
        outdated = [scan.key for scan in scans if is_outdated(scan, self._scans + scans)]
        for key in outdated:
            self._reports[key] = replace(self._reports[key], note="not used: a later month is")
        return [scan for scan in scans if scan.key not in outdated]

    def _scan(self, inputs: Sequence[HashedFile], progress: Progress) -> list[Scan]:
        cached = {given.key: scan for given in inputs if (scan := self._reusable_scan(given))}
        jobs = [
            Job(self._catalog.root, given, self._filter_name(given.dataset))
            for given in inputs
            if given.key not in cached
        ]
        found = cached | {scan.key: scan for scan in run_jobs(jobs, progress)}
        scans = []
        for given in inputs:
            scan = found[given.key]
            report = replace(scan.report, file=given.source.name, note=self._note(scan))
            self._reports[given.key] = replace(report, cached=given.key in cached)
            scans.append(replace(scan, report=report, path_digest=given.path_digest))
        return scans

    def _reusable_scan(self, given: HashedFile) -> Scan | None:
        scan = self._catalog.cached_scan(given.key)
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
        return self._tables.get(REDUCTIONS[dataset].needs, "")

    def _search_terms(self, dataset: str) -> SearchTerms | None:
        search, needs = REDUCTIONS[dataset].search, REDUCTIONS[dataset].needs
        if search and dataset not in self._terms:
            rows = merged_rows(self._catalog, needs, self._in_use(needs)) if needs else []
            self._terms[dataset] = SearchTerms(self._catalog, search(self._listings, rows))
        return self._terms.get(dataset)

    def _in_use(self, dataset: str) -> list[Scan]:
        return [scan for scan in self._scans if scan.dataset == dataset]

    def _put_in_use(self, dataset: str, given: Sequence[Scan]) -> None:
        before = self._in_use(dataset)
        after = after_adding(self._catalog, before, given)
        self._scans = [scan for scan in self._scans if scan.dataset != dataset] + after
        if _contents(after) != _contents(before):
            rows = merged_rows(self._catalog, dataset, after)
            self._tables[dataset] = write_table(self._catalog, dataset, rows)


def _contents(scans: Sequence[Scan]) -> list[tuple[str, str, list[str]]]:
    return [(scan.key, scan.rows, scan.scopes) for scan in scans]
