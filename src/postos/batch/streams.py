"""Write a batch's streams in their fixed order, whatever the order of the input."""

import hashlib
import heapq
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import IO

import msgspec

from postos.batch import format as fmt
from postos.batch.carrying import Carrier
from postos.batch.checks import RejectedRowError, SampleResults, assertion_of, candidate_of
from postos.domain.addresses.municipality import MunicipalityTable
from postos.domain.dates import iso_date, last_possible_day
from postos.domain.registry import Facts, PmqcRow, RegistryRow

RUN_BYTES = 48 << 20
_OVERHEAD_BYTES = 48  # of a bytes object and its place in a list

_encode = msgspec.json.Encoder().encode
_CNPJ = slice(0, 14)
# Within one CNPJ these sort in turn: which row is current, the rows, then their facts.
_RANKING, _ASSERTION, _FACTS = b"012"
_NOT_SUPERSEDED = b"null}\n"
_LINES_PER_WRITE = 1000


class SortedLines:
    """Collects lines that end in their only line feed, and gives them back in byte order."""

    def __init__(self, spill_dir: Path, run_bytes: int = RUN_BYTES) -> None:
        self._spill_dir, self._run_bytes = spill_dir, run_bytes
        self._lines: list[bytes] = []
        self._held_bytes = 0
        self._runs: list[IO[bytes]] = []

    def add(self, line: bytes) -> None:
        self._lines.append(line)
        self._held_bytes += len(line) + _OVERHEAD_BYTES
        if self._held_bytes >= self._run_bytes:
            self._spill()

    def drain(self) -> Iterator[bytes]:
        self._lines.sort()
        yield from heapq.merge(self._lines, *self._runs)
        self.close()

    def close(self) -> None:
        for run in self._runs:
            run.close()
        self._lines, self._runs = [], []

    def _spill(self) -> None:
        run = tempfile.TemporaryFile(dir=self._spill_dir, buffering=1 << 18)  # noqa: SIM115
        self._runs.append(run)
        self._lines.sort()
        run.writelines(self._lines)
        run.seek(0)
        self._lines, self._held_bytes = [], 0


@dataclass
class Tally:
    accepted: int = 0
    duplicates: int = 0
    quarantined: int = 0
    date_columns: tuple[set[str], set[str]] = field(default_factory=lambda: (set(), set()))
    """The dates as they were written."""
    unstated: tuple[str, ...] = ()
    dates: set[str] = field(default_factory=set)

    def note(self, row: RegistryRow) -> None:
        self.date_columns[0].add(row.authorized_on)
        self.date_columns[1].add(row.brand_since)
        self.unstated = row.unstated

    def add_accepted(self, rows: Collection[RegistryRow]) -> None:
        for row in rows:
            self.note(row)
        self.accepted += len(rows)
        written = {row.authorized_on for row in rows} | {row.brand_since for row in rows}
        self.dates.update(map(iso_date, written))

    def counts(self) -> fmt.Counts:
        return fmt.Counts(
            input=self.accepted + self.duplicates + self.quarantined,
            accepted=self.accepted,
            duplicates=self.duplicates,
            quarantined=self.quarantined,
        )


class BatchWriter:
    """Call `registry` and `pmqc` once each, then `quarantine`; `outputs` describes the files."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._rejected = SortedLines(directory)
        self.outputs: dict[str, fmt.Output] = {}

    def registry(
        self,
        rows: Iterable[RegistryRow],
        towns: MunicipalityTable,
        contract: fmt.Contract,
        carrier: Carrier | None,
    ) -> Tally:
        tally = Tally()

        def write(name: str, made: Iterable[bytes]) -> None:
            self._write(name, carrier.among_carried(name, made) if carrier else made)

        with closing(SortedLines(self._directory)) as lines:
            for row in carrier.others(rows) if carrier else rows:
                tally.note(row)
                try:
                    record = assertion_of(row, towns, contract)
                except RejectedRowError as rejection:
                    self._reject(fmt.REGISTRY_KEY, row.locator, rejection, tally)
                    continue
                published_at = record.published_at or ""
                tally.dates.update(
                    (published_at, record.brand_linked_at or record.effective_at or "")
                )
                cnpj, checksum = record.source_key.encode(), record.checksum.encode()
                lines.add(b"%s%c%-10s%s\n" % (cnpj, _RANKING, published_at.encode(), checksum))
                lines.add(b"%s%c%s%s\n" % (cnpj, _ASSERTION, checksum, _encode(record)))
                if row.facts is not None:
                    lines.add(b"%s%c%s%s\n" % (cnpj, _FACTS, checksum, _encode(row.facts)))
            with closing(SortedLines(self._directory)) as facts:
                write(fmt.ASSERTIONS, _linked(lines.drain(), facts, tally))
                write(fmt.FACTS, facts.drain())
        tally.add_accepted(carrier.rows.values() if carrier else ())
        return tally

    def pmqc(self, rows: Iterable[PmqcRow], today: str) -> Tally:
        tally, last_day = Tally(), last_possible_day(today)
        results = SampleResults(last_day)
        with closing(SortedLines(self._directory)) as lines:
            for row in results.noting(rows):
                tally.date_columns[0].add(row.observed_at)
                try:
                    record = candidate_of(row, last_day)
                except RejectedRowError as rejection:
                    self._reject(fmt.PMQC_KEY, row.locator, rejection, tally)
                    continue
                tally.dates.add(record.observed_at)
                sample = _sort_key(record.source_key + record.observed_at + record.sample_ref)
                lines.add(b"%s %s%s\n" % (sample, _encode(record), record.identity().encode()))
            self._write(fmt.CANDIDATES, _twinned(lines.drain(), tally))
        self._write(fmt.RESULTS, (_encode(line) + b"\n" for line in results.lines()))
        return tally

    def quarantine(self) -> None:
        self._write(fmt.QUARANTINE, (line.partition(b" ")[2] for line in self._rejected.drain()))

    def close(self) -> None:
        self._rejected.close()

    def _reject(self, key: str, locator: str, rejection: RejectedRowError, tally: Tally) -> None:
        tally.quarantined += 1
        record = fmt.Quarantined(
            schema_version="station-quarantine-v1",
            source=key,
            row_locator=locator,
            reason=rejection.reason,  # type: ignore[arg-type]
            detail=rejection.detail,
            source_key=rejection.cnpj,
        )
        self._rejected.add(b"%s %s\n" % (_sort_key(f"{key}\0{locator}"), _encode(record)))

    def _write(self, name: str, lines: Iterable[bytes]) -> None:
        digest, rows, waiting = hashlib.sha256(), 0, iter(lines)
        with (self._directory / name).open("wb") as stream:
            while some := list(islice(waiting, _LINES_PER_WRITE)):
                stream.write(content := b"".join(some))
                digest.update(content)
                rows += len(some)
            stream.flush()
            os.fsync(stream.fileno())
            self.outputs[name] = fmt.Output(
                path=name, sha256=digest.hexdigest(), bytes=stream.tell(), rows=rows
            )


def _sort_key(text: str) -> bytes:
    """Hexadecimal keeps byte order, and holds no space or line feed."""
    return text.encode().hex().encode()


def _linked(lines: Iterator[bytes], facts: SortedLines, tally: Tally) -> Iterator[bytes]:
    """Assertion lines, each older row naming its CNPJ's current one, whose facts are kept."""
    for cnpj, group in groupby(lines, key=lambda line: line[_CNPJ]):
        current = previous = b""
        stated: set[bytes] = set()
        for line in group:
            if line[14] == _RANKING:
                current = line[25:-1]
                continue
            checksum, record = line[15:79], line[79:]
            if line[14] == _FACTS:
                stated.update([record] if checksum == current else [])
                continue
            tally.duplicates += checksum == previous
            tally.accepted += checksum != previous
            previous = checksum
            if checksum != current:
                record = b'%s"%s"}\n' % (record.removesuffix(_NOT_SUPERSEDED), current)
            yield record
        if stated:
            facts.add(b'{"cnpj":"%s","facts":%s}\n' % (cnpj, _agreed(stated)))


def _agreed(stated: set[bytes]) -> bytes:
    """Where repeats of one row differ in a fact, none is picked."""
    if len(stated) == 1:
        return stated.pop().rstrip()
    versions = [msgspec.json.decode(text, type=Facts) for text in stated]
    values = {name: {getattr(v, name) for v in versions} for name in Facts.__struct_fields__}
    agreed = {name: next(iter(found)) for name, found in values.items() if len(found) == 1}
    if "points" not in agreed:
        agreed["points"] = tuple(sorted({p for v in versions for p in v.points or ()}, key=repr))
    return _encode(Facts(**agreed))


def _twinned(lines: Iterator[bytes], tally: Tally) -> Iterator[bytes]:
    """Candidate lines, each repeat of an identity written exactly like its first."""
    for sample, group in groupby(lines, key=lambda line: line.partition(b" ")[0]):
        first: dict[bytes, bytes] = {}
        for line in group:
            identity = line[-65:]
            tally.duplicates += identity in first
            tally.accepted += identity not in first
            yield first.setdefault(identity, line[len(sample) + 1 : -65] + b"\n")
