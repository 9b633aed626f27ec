"""One call's work: scan what is new, and work out the index that would put it in use."""

from collections.abc import Callable, Sequence
from functools import cached_property

from msgspec.structs import replace

from postos.domain.errors import InputError
from postos.domain.location import Listing
from postos.domain.progress import Progress
from postos.evidence.catalog import Catalog, ExtractReport, Family, Index, Scan
from postos.evidence.filters import SearchTerms, cnefe_filter, receita_filter
from postos.evidence.inputs import Input
from postos.evidence.merging import after_adding, is_outdated, merged_rows
from postos.evidence.scanning import Job
from postos.evidence.tables import write_table
from postos.evidence.workers import run_jobs
from postos.sources.reading import join_notes

# Overture is clipped by the boundaries, and CNEFE is searched for Receita's addresses too.
_WAVES: tuple[tuple[Family, ...], ...] = (("boundaries", "osm", "receita"), ("cnefe", "overture"))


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
        self._filters: dict[Family, SearchTerms] = {}
        self._reports: dict[str, ExtractReport] = {}

    def run(self, inputs: Sequence[Input], progress: Progress) -> tuple[Index, list[ExtractReport]]:
        self._require_stations(inputs)
        distinct = {given.key: given for given in inputs}.values()
        for wave in _WAVES:
            scans = self._scan([given for given in distinct if given.family in wave], progress)
            for family in wave:
                if of_family := self._up_to_date([s for s in scans if s.family == family]):
                    self._put_in_use(family, of_family)
        index = Index(scans=sorted(self._scans, key=lambda scan: scan.family), tables=self._tables)
        return index, [
            replace(self._reports[given.key], file=given.source.name) for given in inputs
        ]

    @cached_property
    def _listings(self) -> Sequence[Listing]:
        return self._get_listings()

    def _require_stations(self, inputs: Sequence[Input]) -> None:
        for given in inputs:
            if given.family in ("cnefe", "receita") and not self._listings:
                raise InputError(
                    f"{given.source.name} is searched for known stations and there are none yet; "
                    "build with a registry file first, or give both together"
                )

    def _up_to_date(self, scans: list[Scan]) -> list[Scan]:
        outdated = [scan.key for scan in scans if is_outdated(scan, self._scans + scans)]
        for key in outdated:
            self._reports[key] = replace(self._reports[key], note="not used: a later month is")
        return [scan for scan in scans if scan.key not in outdated]

    def _scan(self, inputs: Sequence[Input], progress: Progress) -> list[Scan]:
        cached = {given.key: scan for given in inputs if (scan := self._reusable_scan(given))}
        jobs = [
            Job(self._catalog.root, given, self._filter_name(given.family))
            for given in inputs
            if given.key not in cached
        ]
        found = cached | {scan.key: scan for scan in run_jobs(jobs, progress)}
        scans = []
        for given in inputs:
            scan = found[given.key]
            report = replace(scan.report, file=given.source.name, note=self._note(scan))
            self._reports[given.key] = replace(report, cached=given.key in cached)
            scans.append(replace(scan, report=report, place=given.place))
        return scans

    def _reusable_scan(self, given: Input) -> Scan | None:
        scan = self._catalog.cached_scan(given.key)
        if scan is None:
            return None
        if stations := self._station_filter(given.family):
            uncovered, concerned = stations.coverage(scan)
            return scan if uncovered <= self._rescan_above_share * concerned else None
        return scan if scan.filter == self._filter_name(given.family) else None

    def _note(self, scan: Scan) -> str:
        stations = self._station_filter(scan.family)
        return join_notes(scan.report.note, stations.coverage(scan).note if stations else "")

    def _filter_name(self, family: Family) -> str:
        if stations := self._station_filter(family):
            return stations.name
        return self._tables.get("boundaries", "") if family == "overture" else ""

    def _station_filter(self, family: Family) -> SearchTerms | None:
        if family == "receita" and family not in self._filters:
            self._filters[family] = receita_filter(self._catalog, self._listings)
        if family == "cnefe" and family not in self._filters:
            receita = merged_rows(self._catalog, "receita", self._in_use("receita"))
            self._filters[family] = cnefe_filter(self._catalog, self._listings, receita)
        return self._filters.get(family)

    def _in_use(self, family: Family) -> list[Scan]:
        return [scan for scan in self._scans if scan.family == family]

    def _put_in_use(self, family: Family, given: Sequence[Scan]) -> None:
        before = self._in_use(family)
        after = after_adding(self._catalog, before, given)
        self._scans = [scan for scan in self._scans if scan.family != family] + after
        if _contents(after) != _contents(before):
            rows = merged_rows(self._catalog, family, after)
            self._tables[family] = write_table(self._catalog, family, rows)


def _contents(scans: Sequence[Scan]) -> list[tuple[str, str, list[str]]]:
    return [(scan.key, scan.rows, scan.scopes) for scan in scans]
