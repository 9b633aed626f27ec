"""Source files in, one complete batch directory out, or nothing. No order of rows changes it."""

import hashlib
import heapq
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from postos.batch import format as fmt
from postos.batch.checks import SampleResults, Tally, check_sample, reconcile_rows
from postos.batch.reading import ReadRequest, name_of
from postos.batch.verify import read_manifest
from postos.domain.dates import last_possible_day, refuse_early_edition, refuse_future
from postos.domain.errors import InputError, RefusedError
from postos.domain.inputs import RejectedRow
from postos.domain.registry import Assertion, Facts, SamplePoint
from postos.domain.reports import Progress, no_progress
from postos.runtime.atomic import replacing
from postos.sources.archives import SourceFile, sha256_of, size_of

_BATCH_FILES = {fmt.MANIFEST, *fmt.STREAMS, fmt.FACTS, fmt.FACTS_MANIFEST}
_BATCH_FILES |= {fmt.RESULTS, fmt.RESULTS_MANIFEST}

RUN_BYTES = 48 << 20
_OVERHEAD_BYTES = 48  # of a bytes object and its place in a list
_LINES_PER_WRITE = 1000


def prepare(
    request: ReadRequest, out: Path, today: str, progress: Progress = no_progress
) -> tuple[fmt.Manifest, bool]:
    """Also whether it was written: not if `out` held it already. `today` tells a mistyped date."""
    refuse_future(request.edition or "", today, "the edition")
    out = out.resolve()
    previous, scratch = _previous_manifest(out), out.with_name(f".{out.name}.{os.getpid()}.part")
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        manifest = _write_batch(request, scratch, today, progress)
        if previous == manifest and _same_files(out, scratch):
            return manifest, False
        if previous:
            _refuse_stale(manifest, previous, out)
        _publish(scratch, out)
        return manifest, True
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _write_batch(
    request: ReadRequest, directory: Path, today: str, progress: Progress
) -> fmt.Manifest:
    with closing(BatchWriter(directory, request, progress)) as writer:
        registry, pmqc = writer.registry(), writer.pmqc(today)
        writer.quarantine()
    parts = [(fmt.REGISTRY_KEY, request.registry, registry), (fmt.PMQC_KEY, request.pmqc, pmqc)]
    parts = [part for part in parts if part[1]]
    parser_version, policy_version = fmt.VERSIONS[request.contract]
    # The optional timestamps stay null: equal inputs then give equal manifests, which replay.
    manifest = fmt.Manifest(
        format_version="station-batch-v1",
        run_id=request.run_id,
        parser_version=parser_version,
        policy_version=policy_version,
        municipality_reference=fmt.MunicipalityReference(
            reference=request.towns.reference, reference_hash=request.towns.sha256
        ),
        inputs=[_input(key, sources, tally, request, today) for key, sources, tally in parts],
        counts={key: _counts(tally) for key, _, tally in sorted(parts, key=lambda part: part[0])},
        completeness=fmt.Completeness(eof_validated=True, expected_manifest=True),
        outputs=[writer.outputs[name] for name in fmt.STREAMS],
    )
    _write_facts_manifest(request, writer.outputs[fmt.FACTS], registry.unstated, directory)
    _write_results_manifest(request, writer.outputs[fmt.RESULTS], directory)
    _write_json(directory / fmt.MANIFEST, manifest)
    return manifest


def _input(
    key: str, sources: tuple[SourceFile, ...], tally: Tally, request: ReadRequest, today: str
) -> fmt.ManifestInput:
    latest_day = tally.latest_day(today, name_of(sources))
    if key == fmt.REGISTRY_KEY:
        refuse_early_edition(request.edition, latest_day, name_of(sources))
    edition, has_bom = request.edition or latest_day, sources[0].head(3) == b"\xef\xbb\xbf"
    return fmt.ManifestInput(
        key=key,
        reference=name_of(sources),
        edition=edition or fmt.UNDATED,
        edition_seq=int(edition.replace("-", "") or 0),
        sha256=request.sha256(sources),
        bytes=sum(map(size_of, {source.path for source in sources})),
        rows=_counts(tally).input,
        encoding=request.encoding or ("UTF-8 with BOM" if has_bom else "UTF-8 without BOM"),
    )


def _counts(tally: Tally) -> fmt.Counts:
    return fmt.Counts(
        input=tally.passed + tally.quarantined,
        accepted=tally.passed - tally.duplicates,
        duplicates=tally.duplicates,
        quarantined=tally.quarantined,
    )


def _write_facts_manifest(
    request: ReadRequest, facts: fmt.Output, unstated: tuple[str, ...], directory: Path
) -> None:
    if not facts.rows and not request.partial:
        (directory / fmt.FACTS).unlink()
        return
    manifest = fmt.FactsManifest(
        format_version="postos-facts-v1",
        run_id=request.run_id,
        from_api=request.from_api,
        partial=request.partial,
        output=facts,
        unstated=sorted(fmt.CONTRACT_NAMES.get(name, name) for name in unstated),
    )
    _write_json(directory / fmt.FACTS_MANIFEST, manifest)


def _write_results_manifest(request: ReadRequest, results: fmt.Output, directory: Path) -> None:
    if not results.rows:
        (directory / fmt.RESULTS).unlink()
        return
    manifest = fmt.ResultsManifest(
        format_version="postos-results-v1", run_id=request.run_id, output=results
    )
    _write_json(directory / fmt.RESULTS_MANIFEST, manifest)


def _write_json(path: Path, document: msgspec.Struct) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(document), indent=2))


def _previous_manifest(out: Path) -> fmt.Manifest | None:
    if not out.exists():
        return None
    if not out.is_dir() or not {path.name for path in out.iterdir()} <= _BATCH_FILES:
        raise InputError(f"{out} holds something other than a batch", "give --out a new folder")
    return read_manifest(out)[0] if (out / fmt.MANIFEST).exists() else None


def _same_files(one: Path, other: Path) -> bool:
    first, second = ({path.name: sha256_of(path) for path in d.iterdir()} for d in (one, other))
    return first == second


def _refuse_stale(manifest: fmt.Manifest, previous: fmt.Manifest, out: Path) -> None:
    rules = {
        (m.parser_version, m.policy_version, m.municipality_reference.reference_hash)
        for m in (manifest, previous)
    }
    held = {source.key: source for source in previous.inputs}
    for source in manifest.inputs:
        old = held.get(source.key, source)
        if len(rules) == 1 and source.sha256 != old.sha256 and source.edition_seq < old.edition_seq:
            raise RefusedError(
                f"{source.reference} ({source.edition}) is stale beside the batch in {out} "
                f"({old.edition})",
                "give --out a new folder",
            )


def _publish(scratch: Path, out: Path) -> None:
    """By renames, so that `out` is never a mix of two batches."""
    replaced = scratch.with_suffix(".old")
    if out.exists():
        out.rename(replaced)
    scratch.rename(out)
    shutil.rmtree(replaced, ignore_errors=True)


class _Passed(NamedTuple):
    """As JSON it begins with the CNPJ and the checksum, which is the order of the stream."""

    assertion: Assertion
    written_name: str
    facts: Facts | None


_encode = msgspec.json.Encoder().encode
_decode_passed = msgspec.json.Decoder(_Passed).decode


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


class BatchWriter:
    """Call `registry` and `pmqc` once each, then `quarantine`; `outputs` describes the files."""

    def __init__(self, directory: Path, request: ReadRequest, progress: Progress) -> None:
        self._directory, self._request, self._progress = directory, request, progress
        self._rejected = SortedLines(directory)
        self.outputs: dict[str, fmt.Output] = {}

    def registry(self) -> Tally:
        request, tally = self._request, Tally(partial(self._reject, fmt.REGISTRY_KEY))
        rows = tally.checked(request.registry_rows(self._progress), request.check_station)
        with closing(SortedLines(self._directory)) as passed:
            for row, assertion in rows:
                passed.add(_line(_Passed(assertion, row.legal_name, row.facts)))
            with closing(SortedLines(self._directory)) as facts:
                self._write(fmt.ASSERTIONS, self._assertion_lines(passed, facts, tally))
                self._write(fmt.FACTS, facts.drain())
        return tally

    def pmqc(self, today: str) -> Tally:
        tally, last_day = Tally(partial(self._reject, fmt.PMQC_KEY)), last_possible_day(today)
        results = SampleResults(last_day)
        rows = results.noting(self._request.pmqc_rows(self._progress))
        with closing(SortedLines(self._directory)) as lines:
            for row, point in tally.checked(rows, partial(check_sample, last_day=last_day)):
                sample = _sort_key(point.cnpj + point.collected_on + point.sample_ref)
                record = _encode(_candidate_line(point, row.file_name))
                lines.add(b"%s%s %s\n" % (sample, record, point.checksum.encode()))
            self._write(fmt.CANDIDATES, _candidate_lines(lines.drain(), tally))
        outcomes = (fmt.ResultLine(cnpj=cnpj, sample=s) for cnpj, s in results.by_station())
        self._write(fmt.RESULTS, map(_line, outcomes))
        return tally

    def quarantine(self) -> None:
        self._write(fmt.QUARANTINE, (line.partition(b" ")[2] for line in self._rejected.drain()))

    def close(self) -> None:
        self._rejected.close()

    def _assertion_lines(
        self, passed: SortedLines, facts: SortedLines, tally: Tally
    ) -> Iterator[bytes]:
        """Each older row names its CNPJ's current one, whose facts are kept."""
        for cnpj, group in groupby(map(_decode_passed, passed.drain()), lambda p: p.assertion.cnpj):
            rows = list(group)
            station = reconcile_rows([(row.assertion, row.facts) for row in rows])
            tally.duplicates += station.duplicates
            for row in rows:
                yield _line(_assertion_line(row, station.current.checksum, self._request.contract))
            if station.facts:
                facts.add(_line(fmt.FactsLine(cnpj=cnpj, facts=station.facts)))

    def _reject(self, key: str, row: RejectedRow) -> None:
        record = fmt.QuarantineLine(
            schema_version="station-quarantine-v1",
            source=key,
            row_locator=row.row_locator,
            reason=row.reason,  # type: ignore[arg-type]
            detail=row.detail,
            source_key=row.cnpj,
        )
        self._rejected.add(_sort_key(f"{key}\0{row.row_locator}") + _line(record))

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


def _line(record: object) -> bytes:
    return _encode(record) + b"\n"


def _sort_key(text: str) -> bytes:
    """Hexadecimal keeps byte order, and holds no line feed, nor the space that ends it."""
    return text.encode().hex().encode() + b" "


def _assertion_line(passed: _Passed, current: str, contract: fmt.Contract) -> fmt.AssertionLine:
    row, is_v1 = passed.assertion, contract == "v1"
    # The contract's own split, which consumers rely on; stations use the full address parser.
    street, _, number = row.address.rpartition(" ")
    if not (street and number.isascii() and number.isdigit()):
        street, number = row.address, ""
    since = row.authorized_on or "unknown"
    return fmt.AssertionLine(
        schema_version="station-assertion-v1" if is_v1 else "station-assertion-v2",
        source="registry-13col",
        source_key=row.cnpj,
        checksum=row.checksum,
        simp_ref=row.simp_ref,
        authorization_ref=row.authorization_ref,
        business_name_raw=passed.written_name,
        business_name_normalized=row.legal_name,
        address_raw=row.address,
        address_normalized={
            "street": street.rstrip(),
            "number": number,
            "complement": row.complement,
            "district": row.district,
            "postal_code": row.postal_code,
        },
        uf=row.uf,
        municipality_name_raw=row.municipality,
        municipality_ibge=row.municipality_ibge,
        brand_raw=row.brand,
        published_at=row.authorized_on,
        effective_at=row.brand_since if is_v1 else row.authorized_on,
        brand_linked_at=msgspec.UNSET if is_v1 else row.brand_since,
        auth_state="unknown",
        eligibility="pending",
        auth_evidence=f"operating-membership {since} snapshot; not an authorization grant",
        location_quality="unknown",
        supersedes=None if row.checksum == current else current,
    )


def _candidate_line(point: SamplePoint, file_name: str) -> fmt.CandidateLine:
    return fmt.CandidateLine(
        schema_version="station-coordinate-candidate-v1",
        source="pmqc",
        source_key=point.cnpj,
        sample_ref=point.sample_ref,
        observed_at=point.collected_on,
        latitude=point.latitude,
        longitude=point.longitude,
        evidence_ref=f"{file_name}#{point.sample_ref}",
        review_state="pending",
    )


def _candidate_lines(lines: Iterator[bytes], tally: Tally) -> Iterator[bytes]:
    """Each repeat of a candidate is written exactly like its first."""
    for sample, group in groupby(lines, key=lambda line: line.partition(b" ")[0]):
        first: dict[bytes, bytes] = {}
        for line in group:
            record, _, checksum = line[len(sample) + 1 :].rpartition(b" ")
            tally.duplicates += checksum in first
            yield first.setdefault(checksum, record + b"\n")
