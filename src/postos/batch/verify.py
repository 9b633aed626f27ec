"""Read a batch and hold it against every rule of the contract, before any store is touched."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import TypeVar

import msgspec

from postos.batch import format as fmt
from postos.domain.errors import InputError
from postos.domain.identity.cnpj import is_valid
from postos.domain.inputs import API, REGISTRY, Details, Input, RejectedRow, input_id
from postos.domain.places.geo import in_brazil
from postos.domain.registry import Assertion, CheckedFile, SampleFile, SamplePoint, Snapshot

_ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")

Record = TypeVar("Record")
_Beside = TypeVar("_Beside", fmt.FactsManifest, fmt.ResultsManifest)


class _Batch:
    """The streams of a batch, each of which is as its manifest describes it."""

    def __init__(self, directory: Path, manifest: fmt.Manifest) -> None:
        self._directory, self.manifest = directory, manifest
        outputs = {output.path: output for output in manifest.outputs}
        facts = self._beside(fmt.FACTS, fmt.FACTS_MANIFEST, fmt.FactsManifest)
        results = self._beside(fmt.RESULTS, fmt.RESULTS_MANIFEST, fmt.ResultsManifest)
        has_samples = fmt.PMQC_KEY in manifest.counts
        _require(has_samples or not results, f"{fmt.RESULTS} belongs to another batch")
        self.assertions = self._stream(outputs[fmt.ASSERTIONS], fmt.AssertionLine)
        self.candidates = self._stream(outputs[fmt.CANDIDATES], fmt.CandidateLine)
        self.quarantined = self._stream(outputs[fmt.QUARANTINE], fmt.QuarantineLine)
        self.facts = self._stream(facts.output, fmt.FactsLine) if facts else []
        self.results = self._stream(results.output, fmt.ResultLine) if results else []
        self.from_api = facts is not None and facts.from_api
        self.partial = facts is not None and facts.partial
        self.unstated = facts.unstated if facts else []

    def _beside(self, stream: str, name: str, shape: type[_Beside]) -> _Beside | None:
        """The manifest, called `name`, of a stream that a batch may lack."""
        if not any((self._directory / each).exists() for each in (stream, name)):
            return None
        beside = _decode_document(_read(self._directory / name, fmt.MAX_MANIFEST_BYTES), shape)
        belongs = beside.run_id == self.manifest.run_id and beside.output.path == stream
        _require(belongs, f"{name} belongs to another batch")
        return beside

    def _stream(self, output: fmt.Output, shape: type[Record]) -> list[Record]:
        name, most = output.path, fmt.MAX_STREAM_LINES
        _require(output.rows <= most, f"{name} has over {most:,} lines")
        content = _read(self._directory / name, fmt.MAX_STREAM_BYTES)
        found = (hashlib.sha256(content).hexdigest(), len(content), content.count(b"\n"))
        _require(
            found == (output.sha256, output.bytes, output.rows),
            f"the hash, size or line count of {name} differs from its manifest",
        )
        _require(content[-1:] in (b"", b"\n"), f"{name} has no final line feed")
        longest = max(map(len, BytesIO(content)), default=0)
        _require(longest <= fmt.MAX_LINE_BYTES + 1, f"{name} has a line over 1 MiB")
        decode = msgspec.json.Decoder(shape).decode
        records: list[Record] = []
        try:
            records.extend(map(decode, BytesIO(content)))
        except (ValueError, RecursionError) as error:
            raise _BrokenRuleError(f"{name}:{len(records) + 1}: {error}") from error
        return records


class _BrokenRuleError(Exception):
    pass


def read_manifest(directory: Path) -> tuple[fmt.Manifest, str]:
    """The manifest, and the hash of its bytes."""
    with _rejecting(directory):
        content = _read(directory / fmt.MANIFEST, fmt.MAX_MANIFEST_BYTES)
        return _decode_document(content, fmt.Manifest), hashlib.sha256(content).hexdigest()


def verify(directory: Path) -> list[CheckedFile]:
    """Each of the batch's inputs, in the form in which a build would have read it."""
    manifest, manifest_sha256 = read_manifest(directory)
    with _rejecting(directory):
        _check_manifest(manifest)
        batch = _Batch(directory, manifest)
        _check_rows(fmt.ASSERTIONS, batch.assertions, _check_assertion)
        _check_rows(fmt.CANDIDATES, batch.candidates, _check_candidate)
        _check_rows(fmt.RESULTS, batch.results, _check_result)
        _check_links(batch)
        _check_accounting(batch)
    return [_checked_file(batch, source, manifest_sha256) for source in manifest.inputs]


@lru_cache(maxsize=32_768)
def _is_iso_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


@contextmanager
def _rejecting(directory: Path) -> Iterator[None]:
    try:
        yield
    except _BrokenRuleError as error:
        raise InputError(f"batch {directory} is rejected: {error}", "prepare it again") from error


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise _BrokenRuleError(complaint)


def _read(path: Path, max_bytes: int) -> bytes:
    _require(path.is_file(), f"{path.name} is missing")
    _require(path.stat().st_size <= max_bytes, f"{path.name} is over {max_bytes >> 20} MiB")
    content = path.read_bytes()
    _require(b"\\u0000" not in content or not _ESCAPED_NUL.search(content), "text holds a NUL")
    return content


def _decode_document(content: bytes, shape: type[Record]) -> Record:
    try:
        return msgspec.json.decode(content, type=shape)
    except (ValueError, RecursionError) as error:
        raise _BrokenRuleError(f"manifest: {error}") from error


def _check_manifest(manifest: fmt.Manifest) -> None:
    flags = manifest.completeness
    _require(flags.eof_validated and flags.expected_manifest, "its manifest says it is incomplete")
    keys = [source.key for source in manifest.inputs]
    _require(len(set(keys)) == len(keys), "an input key is repeated")
    _require(set(keys) == set(manifest.counts), "counts and inputs name different keys")
    for source in manifest.inputs:
        counts = manifest.counts[source.key]
        parts = counts.accepted + counts.duplicates + counts.quarantined
        _require(parts == counts.input == source.rows, f"the counts of {source.key} do not add up")
    names = sorted(output.path for output in manifest.outputs)
    _require(names == list(fmt.STREAMS), f"outputs must be exactly {', '.join(fmt.STREAMS)}")


def _check_rows(name: str, rows: Sequence[Record], check: Callable[[Record], str | None]) -> None:
    for number, complaint in enumerate(map(check, rows), start=1):
        if complaint:
            raise _BrokenRuleError(f"{name}:{number}: {complaint}")


def _check_assertion(row: fmt.AssertionLine) -> str | None:
    if not is_valid(row.source_key):
        return "invalid CNPJ"
    dates = [row.effective_at]
    if row.schema_version == "station-assertion-v2":
        dates += [row.published_at, row.brand_linked_at or None]
        if (row.effective_at or "") != (row.published_at or ""):
            return "effective_at differs from published_at"
    elif row.brand_linked_at:
        return "a v1 assertion has brand_linked_at"
    return None if all(map(_is_iso_date, filter(None, dates))) else "a date is not ISO"


def _check_candidate(row: fmt.CandidateLine) -> str | None:
    if not is_valid(row.source_key):
        return "invalid CNPJ"
    if not _is_iso_date(row.observed_at):
        return "observed_at is not an ISO date"
    if row.latitude is None or row.longitude is None:
        return None if row.latitude is row.longitude else "half a point"
    return None if in_brazil(row.latitude, row.longitude) else "the point is outside Brazil"


def _check_result(row: fmt.ResultLine) -> str | None:
    if not is_valid(row.cnpj):
        return "invalid CNPJ"
    return None if _is_iso_date(row.sample.collected_on) else "collected_on is not an ISO date"


def _check_links(batch: _Batch) -> None:
    first: dict[str, fmt.AssertionLine] = {}
    for row in batch.assertions:
        twin = first.setdefault(row.checksum, row)
        _require(twin is row or twin == row, "rows of one checksum differ, or their links do")
    for row in first.values():
        if row.supersedes is not None:
            newer = first.get(row.supersedes, row)
            is_sibling = newer is not row and newer.source_key == row.source_key
            _require(is_sibling, f"supersedes of {row.source_key} names no other row of that CNPJ")
    cnpjs = {row.source_key for row in first.values()}
    current = {row.source_key for row in first.values() if row.supersedes is None}
    _require(cnpjs == current, "the rows of one CNPJ supersede each other in a circle")
    _require(all(line.cnpj in cnpjs for line in batch.facts), "facts name a CNPJ without a row")


def _check_accounting(batch: _Batch) -> None:
    identities = {
        fmt.REGISTRY_KEY: [row.checksum for row in batch.assertions],
        fmt.PMQC_KEY: [_point(row).checksum for row in batch.candidates],
    }
    quarantined = Counter(row.source for row in batch.quarantined)
    for key in (*quarantined, *(key for key, rows in identities.items() if rows)):
        _require(key in batch.manifest.counts, f"rows come from {key[:40]!r}, which is no input")
    for key, counts in batch.manifest.counts.items():
        rows = identities.get(key, [])
        distinct = len(set(rows))
        _require(
            (distinct, len(rows) - distinct, quarantined[key])
            == (counts.accepted, counts.duplicates, counts.quarantined),
            f"the streams do not hold the rows counted for {key}",
        )


def _checked_file(batch: _Batch, source: fmt.ManifestInput, manifest_sha256: str) -> CheckedFile:
    run_id, counts = batch.manifest.run_id.lower(), batch.manifest.counts[source.key]
    details = Details(manifest_sha256=manifest_sha256)
    content: Snapshot | SampleFile
    if is_registry := source.key == fmt.REGISTRY_KEY:
        content = _snapshot(batch)
        rows = [*content.current, *(row for row, _ in content.superseded)]
        days = [day for row in rows for day in (row.authorized_on, row.brand_since)]
        own_names = {theirs: ours for ours, theirs in fmt.CONTRACT_NAMES.items()}
        details = msgspec.structs.replace(
            details,
            stations_by_uf=dict(sorted(Counter(row.uf for row in content.current).items())),
            unstated=tuple(sorted(own_names.get(name, name) for name in batch.unstated)),
        )
    else:
        content = _samples(batch) if source.key == fmt.PMQC_KEY else SampleFile([], [])
        days = [point.collected_on for point in content.points]
    # Another producer may give a label, for which the rows' dates stand.
    days = [] if source.edition == fmt.UNDATED else list(filter(_is_iso_date, days))
    given = Input(
        input_id=input_id(run_id, source.key),
        run_id=run_id,
        kind=(API if batch.from_api else REGISTRY) if is_registry else source.key,
        file=source.reference,
        sha256=source.sha256,
        edition=source.edition if _is_iso_date(source.edition) else max(days, default=""),
        partial=batch.partial and is_registry,
        accepted=counts.accepted,
        duplicates=counts.duplicates,
        quarantined=counts.quarantined,
        details=details,
    )
    own = (row for row in batch.quarantined if row.source == source.key)
    rejected = [RejectedRow(r.row_locator, r.reason, r.detail or "", r.source_key) for r in own]
    return CheckedFile(given, content, rejected)


def _snapshot(batch: _Batch) -> Snapshot:
    lines = {line.checksum: line for line in batch.assertions}.values()
    return Snapshot(
        current=[_assertion(line) for line in lines if not line.supersedes],
        superseded=[(_assertion(line), line.supersedes) for line in lines if line.supersedes],
        facts=[(line.cnpj, line.facts) for line in batch.facts],
    )


def _assertion(line: fmt.AssertionLine) -> Assertion:
    parts, linked_at = line.address_normalized or {}, line.brand_linked_at
    return Assertion(
        cnpj=line.source_key,
        checksum=line.checksum,
        municipality_ibge=line.municipality_ibge,
        uf=line.uf,
        municipality=line.municipality_name_raw or "",
        legal_name=line.business_name_normalized,
        brand=line.brand_raw or "",
        address=line.address_raw or "",
        complement=parts.get("complement", ""),
        district=parts.get("district", ""),
        postal_code=parts.get("postal_code", ""),
        authorization_ref=line.authorization_ref or "",
        simp_ref=line.simp_ref or "",
        authorized_on=line.published_at or "",
        brand_since=(line.effective_at if linked_at is msgspec.UNSET else linked_at) or "",
    )


def _samples(batch: _Batch) -> SampleFile:
    points = {point.checksum: point for point in map(_point, reversed(batch.candidates))}
    return SampleFile(list(points.values()), [(line.cnpj, line.sample) for line in batch.results])


def _point(line: fmt.CandidateLine) -> SamplePoint:
    cnpj, day, point = line.source_key, line.observed_at, (line.latitude, line.longitude)
    checksum = fmt.point_checksum(line.sample_ref, cnpj, day, *point)
    return SamplePoint(cnpj, day, checksum, line.sample_ref, *point)
