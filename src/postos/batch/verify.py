"""Read a batch and hold it against every rule of the contract, before any store is touched."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from postos.batch import format as fmt
from postos.batch.carrying import CNPJ_IN_LINE, Carried
from postos.domain.errors import InputError
from postos.domain.identity.cnpj import is_valid
from postos.domain.places.geo import in_brazil
from postos.sources.archives import sha256_of

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")

Record = TypeVar("Record")


class Batch(NamedTuple):
    manifest: fmt.Manifest
    manifest_sha256: str
    assertions: list[fmt.Assertion]
    candidates: list[fmt.PointCandidate]
    quarantined: list[fmt.Quarantined]
    facts: list[fmt.FactsLine]
    from_api: bool
    partial: bool
    unstated: list[str]
    results: list[fmt.ResultLine]
    carried: Carried | None
    """The stations that `assertions` and `facts` leave out, since they were verified before."""

    @property
    def ufs(self) -> frozenset[str]:
        return frozenset(row.uf for row in self.assertions).union(
            self.carried.ufs if self.carried else ()
        )


class _BrokenRuleError(Exception):
    pass


def read_manifest(directory: Path) -> tuple[fmt.Manifest, str]:
    """The manifest, and the hash of its bytes."""
    try:
        content = _read(directory / fmt.MANIFEST, fmt.MAX_MANIFEST_BYTES)
        return _decode_document(content, fmt.Manifest), hashlib.sha256(content).hexdigest()
    except _BrokenRuleError as error:
        raise _rejection(directory, error) from error


def verify(
    directory: Path, max_stream_bytes: int = fmt.MAX_STREAM_BYTES, carried: Carried | None = None
) -> Batch:
    manifest, manifest_sha256 = read_manifest(directory)
    try:
        _check_manifest(manifest)
        outputs = {output.path: output for output in manifest.outputs}

        def stream(output: fmt.Output, shape: type[Record]) -> list[Record]:
            name, most = output.path, fmt.MAX_STREAM_LINES
            _require(output.rows <= most, f"{name} has over {most:,} lines")
            if carried and name in CNPJ_IN_LINE:
                return _decoded(name, _lines_not_carried(directory, output, carried), shape)
            return _decoded(name, _checked_lines(directory, output, max_stream_bytes), shape)

        beside = facts_manifest(directory, manifest)
        results = _results_manifest(directory, manifest)
        batch = Batch(
            manifest,
            manifest_sha256,
            stream(outputs[fmt.ASSERTIONS], fmt.Assertion),
            stream(outputs[fmt.CANDIDATES], fmt.PointCandidate),
            stream(outputs[fmt.QUARANTINE], fmt.Quarantined),
            stream(beside.output, fmt.FactsLine) if beside else [],
            from_api=beside is not None and beside.from_api,
            partial=beside is not None and beside.partial,
            unstated=beside.unstated if beside else [],
            results=stream(results.output, fmt.ResultLine) if results else [],
            carried=carried,
        )
        _check_rows(fmt.ASSERTIONS, batch.assertions, _check_assertion)
        _check_rows(fmt.CANDIDATES, batch.candidates, _check_candidate)
        _check_rows(fmt.RESULTS, batch.results, _check_result)
        _check_links(batch)
        _check_accounting(batch)
    except _BrokenRuleError as error:
        raise _rejection(directory, error) from error
    return batch


def is_intact(directory: Path, manifest_sha256: str, has_facts: bool) -> bool:
    """Whether a batch that was once verified still has the same stations' lines."""
    with suppress(InputError, OSError, _BrokenRuleError):
        manifest, found = read_manifest(directory)
        facts = facts_manifest(directory, manifest)
        outputs = [*manifest.outputs, *([facts.output] if facts else [])]
        return (found, bool(facts)) == (manifest_sha256, has_facts) and all(
            sha256_of(directory / output.path) == output.sha256 for output in outputs
        )
    return False


@lru_cache(maxsize=32_768)
def is_iso_date(text: str) -> bool:
    try:
        return _ISO_DATE.fullmatch(text) is not None and bool(date.fromisoformat(text))
    except ValueError:
        return False


def _rejection(directory: Path, error: _BrokenRuleError) -> InputError:
    return InputError(f"batch {directory} is rejected: {error}", "prepare it again")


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


def facts_manifest(directory: Path, manifest: fmt.Manifest) -> fmt.FactsManifest | None:
    if not any((directory / name).exists() for name in (fmt.FACTS, fmt.FACTS_MANIFEST)):
        return None
    content = _read(directory / fmt.FACTS_MANIFEST, fmt.MAX_MANIFEST_BYTES)
    beside = _decode_document(content, fmt.FactsManifest)
    belongs = beside.run_id == manifest.run_id and beside.output.path == fmt.FACTS
    _require(belongs, f"{fmt.FACTS_MANIFEST} belongs to another batch")
    return beside


def _results_manifest(directory: Path, manifest: fmt.Manifest) -> fmt.ResultsManifest | None:
    if not any((directory / name).exists() for name in (fmt.RESULTS, fmt.RESULTS_MANIFEST)):
        return None
    content = _read(directory / fmt.RESULTS_MANIFEST, fmt.MAX_MANIFEST_BYTES)
    beside = _decode_document(content, fmt.ResultsManifest)
    belongs = beside.run_id == manifest.run_id and beside.output.path == fmt.RESULTS
    _require(belongs and fmt.PMQC_KEY in manifest.counts, f"{fmt.RESULTS} belongs to another batch")
    return beside


def _lines_not_carried(directory: Path, output: fmt.Output, carried: Carried) -> list[bytes]:
    cnpj, cnpjs = CNPJ_IN_LINE[output.path], carried.cnpjs
    with (directory / output.path).open("rb", buffering=1 << 20) as stream:
        return [line for line in stream if line[cnpj] not in cnpjs]


def _checked_lines(directory: Path, output: fmt.Output, max_bytes: int) -> Iterable[bytes]:
    name = output.path
    content = _read(directory / name, max_bytes)
    found = (hashlib.sha256(content).hexdigest(), len(content), content.count(b"\n"))
    _require(
        found == (output.sha256, output.bytes, output.rows),
        f"the hash, size or line count of {name} differs from its manifest",
    )
    _require(content[-1:] in (b"", b"\n"), f"{name} has no final line feed")
    longest = max(map(len, BytesIO(content)), default=0)
    _require(longest <= fmt.MAX_LINE_BYTES + 1, f"{name} has a line over 1 MiB")
    return BytesIO(content)


def _decoded(name: str, lines: Iterable[bytes], shape: type[Record]) -> list[Record]:
    decode = msgspec.json.Decoder(shape).decode
    records: list[Record] = []
    try:
        records.extend(map(decode, lines))
    except (ValueError, RecursionError) as error:
        raise _BrokenRuleError(f"{name}:{len(records) + 1}: {error}") from error
    return records


def _check_rows(name: str, rows: Sequence[Record], check: Callable[[Record], str | None]) -> None:
    for number, complaint in enumerate(map(check, rows), start=1):
        if complaint:
            raise _BrokenRuleError(f"{name}:{number}: {complaint}")


def _check_assertion(row: fmt.Assertion) -> str | None:
    if not is_valid(row.source_key):
        return "invalid CNPJ"
    dates = [row.effective_at]
    if row.schema_version == "station-assertion-v2":
        dates += [row.published_at, row.brand_linked_at or None]
        if (row.effective_at or "") != (row.published_at or ""):
            return "effective_at differs from published_at"
    elif row.brand_linked_at:
        return "a v1 assertion has brand_linked_at"
    return None if all(map(is_iso_date, filter(None, dates))) else "a date is not ISO"


def _check_candidate(row: fmt.PointCandidate) -> str | None:
    if not is_valid(row.source_key):
        return "invalid CNPJ"
    if not is_iso_date(row.observed_at):
        return "observed_at is not an ISO date"
    if row.latitude is None or row.longitude is None:
        return None if row.latitude is row.longitude else "half a point"
    return None if in_brazil(row.latitude, row.longitude) else "the point is outside Brazil"


def _check_result(row: fmt.ResultLine) -> str | None:
    if not is_valid(row.cnpj):
        return "invalid CNPJ"
    return None if is_iso_date(row.sample.collected_on) else "collected_on is not an ISO date"


def _check_links(batch: Batch) -> None:
    first: dict[str, fmt.Assertion] = {}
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


def _check_accounting(batch: Batch) -> None:
    identities = {
        fmt.REGISTRY_KEY: [row.checksum for row in batch.assertions],
        fmt.PMQC_KEY: [row.identity() for row in batch.candidates],
    }
    quarantined = Counter(row.source for row in batch.quarantined)
    for key in (*quarantined, *(key for key, rows in identities.items() if rows)):
        _require(key in batch.manifest.counts, f"rows come from {key[:40]!r}, which is no input")
    for key, counts in batch.manifest.counts.items():
        rows = identities.get(key, [])
        distinct = len(set(rows))
        carried = len(batch.carried.cnpjs) if batch.carried and key == fmt.REGISTRY_KEY else 0
        _require(
            (distinct + carried, len(rows) - distinct, quarantined[key])
            == (counts.accepted, counts.duplicates, counts.quarantined),
            f"the streams do not hold the rows counted for {key}",
        )
