"""Read a registry or PMQC file into checked rows, for a build. A batch makes the same checks."""

import hashlib
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import msgspec

from postos.batch import checks
from postos.batch import format as fmt
from postos.batch.checks import SampleResults, Tally
from postos.domain.addresses.municipality import MunicipalityTable
from postos.domain.dates import last_possible_day, refuse_early_edition, refuse_future
from postos.domain.errors import InputError, LimitError
from postos.domain.inputs import API, PMQC, REGISTRY, Details, Input, RejectedRow, input_id
from postos.domain.registry import (
    Assertion,
    CheckedFile,
    PmqcRow,
    RegistryRow,
    SampleFile,
    SamplePoint,
    Snapshot,
    StoredRow,
)
from postos.domain.reports import Progress
from postos.sources.anp import api as anp_api
from postos.sources.anp.registry import read_registry
from postos.sources.anp.surveys import read_pmqc
from postos.sources.archives import SourceFile, member_sha256, sha256_of

_RUN_NAMESPACE = uuid.UUID("0b9d3c52-51f7-4d0c-8e6a-7c14a5e2f930")
_PROGRESS_EVERY_ROWS = 5000
_encode = msgspec.msgpack.Encoder().encode

Row = TypeVar("Row")


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    """Files that make one input, and how to read them. Only a batch has both kinds at once."""

    towns: MunicipalityTable
    registry: tuple[SourceFile, ...] = ()
    """One table, or the pages of API replies."""
    from_api: bool = False
    pmqc: tuple[SourceFile, ...] = ()
    edition: str | None = None
    partial: bool = False
    encoding: str | None = None
    contract: fmt.Contract = "v1"
    chosen_run_id: str | None = None
    note: str = ""
    """For the summary, such as why the files count as partial."""

    @cached_property
    def sha256_by_path(self) -> dict[Path, str]:
        return {source.path: sha256_of(source.path) for source in self.registry + self.pmqc}

    @property
    def policy(self) -> tuple[str, ...]:
        """All that the checks of a row depend on, besides the row."""
        return *fmt.VERSIONS[self.contract], self.towns.sha256

    @cached_property
    def run_id(self) -> str:
        files = sorted(self.sha256_by_path[f.path] + f.member for f in self.registry + self.pmqc)
        read_as = files, self.policy, (self.edition, self.partial, self.encoding)
        return self.chosen_run_id or str(uuid.uuid5(_RUN_NAMESPACE, repr(read_as)))

    def sha256(self, sources: Iterable[SourceFile]) -> str:
        first, *others = sorted(self.sha256_by_path[path] for path in {s.path for s in sources})
        return hashlib.sha256("".join([first, *others]).encode()).hexdigest() if others else first

    def registry_rows(self, progress: Progress) -> Iterator[RegistryRow]:
        rows = chain.from_iterable(
            anp_api.read_rows(source) if self.from_api else read_registry(source, self.encoding)
            for source in self.registry
        )
        return _counted(rows, self.registry, progress)

    def pmqc_rows(self, progress: Progress) -> Iterator[PmqcRow]:
        rows = chain.from_iterable(read_pmqc(source, self.encoding) for source in self.pmqc)
        return _counted(rows, self.pmqc, progress)

    def check_station(self, row: RegistryRow) -> Assertion:
        return checks.check_station(row, self.towns, self.contract)


def name_of(sources: tuple[SourceFile, ...]) -> str:
    first = min(source.name for source in sources)
    return first if len(sources) == 1 else f"{first} and {len(sources) - 1} more"


def read_file(
    request: ReadRequest, stored: Mapping[bytes, StoredRow], today: str, progress: Progress
) -> CheckedFile:
    """`stored` has, by digest, the rows that passed before under the same policy."""
    refuse_future(request.edition or "", today, "the edition")
    rejected: list[RejectedRow] = []
    tally, sources = Tally(rejected.append), request.registry or request.pmqc
    content: Snapshot | SampleFile
    if request.registry:
        content, by_uf = _snapshot(request, stored, tally, progress)
        kind, part = API if request.from_api else REGISTRY, fmt.REGISTRY_KEY
    else:
        content, by_uf = _samples(request.pmqc_rows(progress), tally, today), {}
        kind, part = PMQC, fmt.PMQC_KEY
    if not tally.passed + tally.quarantined:
        raise InputError(
            f"{name_of(sources)} has a header and no rows", "download or save it again"
        )
    latest_day = tally.latest_day(today, name_of(sources))
    refuse_early_edition(request.edition, latest_day, name_of(sources))
    given = Input(
        input_id=input_id(request.run_id, part),
        run_id=request.run_id,
        kind=kind,
        file=name_of(sources),
        sha256=member_sha256(request.sha256(sources), min(sources, key=lambda s: s.member)),
        edition=request.edition or latest_day,
        partial=request.partial,
        accepted=tally.passed - tally.duplicates,
        duplicates=tally.duplicates,
        quarantined=tally.quarantined,
        details=Details(stations_by_uf=by_uf, unstated=tuple(sorted(tally.unstated))),
    )
    return CheckedFile(given, content, sorted(rejected, key=lambda row: row.row_locator))


def _samples(rows: Iterable[PmqcRow], tally: Tally, today: str) -> SampleFile:
    results = SampleResults(last_day := last_possible_day(today))
    check = partial(checks.check_sample, last_day=last_day)
    points: dict[str, SamplePoint] = {}
    for _, point in tally.checked(results.noting(rows), check):
        # Repeats may differ in far decimals, and then the one that a batch would list first stands.
        first = points.setdefault(point.checksum, point)
        if first != point:
            points[point.checksum] = min(first, point, key=msgspec.json.encode)
    tally.duplicates = tally.passed - len(points)
    return SampleFile(list(points.values()), list(results.by_station()))


def _snapshot(
    request: ReadRequest, stored: Mapping[bytes, StoredRow], tally: Tally, progress: Progress
) -> tuple[Snapshot, dict[str, int]]:
    """With its stations by UF. Only a station with a single row can be taken as unchanged."""
    known: dict[str, tuple[RegistryRow, StoredRow]] = {}
    checked: dict[str, list[tuple[RegistryRow, Assertion]]] = defaultdict(list)

    def unknown(rows: Iterable[RegistryRow]) -> Iterator[RegistryRow]:
        for row in rows:
            if stored and (found := stored.get(_digest(row))) and found.cnpj not in known:
                known[found.cnpj] = row, found
            else:
                yield row
        yield from (known.pop(cnpj)[0] for cnpj in known.keys() & checked.keys())

    for pair in tally.checked(unknown(request.registry_rows(progress)), request.check_station):
        checked[pair[1].cnpj].append(pair)
    snapshot = Snapshot(unchanged=[found for _, found in known.values()])
    for row, _ in known.values():
        tally.count(row)
    for cnpj, rows in sorted(checked.items()):
        station = checks.reconcile_rows([(assertion, row.facts) for row, assertion in rows])
        tally.duplicates += station.duplicates
        snapshot.current.append(station.current)
        snapshot.superseded += [(old, station.current.checksum) for old in station.superseded]
        if station.facts:
            snapshot.facts.append((cnpj, station.facts))
        if len(rows) == 1:
            snapshot.digests[cnpj] = _digest(rows[0][0])
    by_uf = Counter(row.uf.upper() for row, _ in known.values())
    by_uf.update(row.uf for row in snapshot.current)
    return snapshot, dict(sorted(by_uf.items()))


def _digest(row: RegistryRow) -> bytes:
    """Of all but its place in the file."""
    return hashlib.sha256(_encode(msgspec.structs.astuple(row)[1:])).digest()[:16]


def _counted(
    rows: Iterable[Row], sources: tuple[SourceFile, ...], progress: Progress
) -> Iterator[Row]:
    count = 0
    for count, row in enumerate(rows, start=1):
        if count % _PROGRESS_EVERY_ROWS == 1:
            progress(f"Reading {name_of(sources)}", count, 0)
        if count > fmt.MAX_STREAM_LINES:
            raise LimitError(
                f"{name_of(sources)} has over {fmt.MAX_STREAM_LINES:,} rows", "split it by UF"
            )
        yield row
    if count:
        progress(f"Reading {name_of(sources)}", count, count)
