"""Source files in, one complete batch directory out, or nothing. No order of rows changes it.

The rows are sorted in memory, which the limits on a source's size and rows keep bounded.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec

from postos.batch import format as fmt
from postos.batch.checks import SampleResults, Tally, check_sample, reconcile_rows
from postos.batch.reading import ReadRequest, name_of
from postos.batch.verify import read_manifest
from postos.domain.dates import last_possible_day, refuse_early_edition, refuse_future
from postos.domain.errors import InputError, RefusedError
from postos.domain.policy import MIB
from postos.domain.registry import Assertion, Facts, SamplePoint
from postos.domain.reports import Progress, no_progress
from postos.runtime.atomic import replacing
from postos.sources.archives import SourceFile, sha256_of, size_of

_BATCH_FILES = {fmt.MANIFEST, *fmt.STREAMS, fmt.FACTS, fmt.FACTS_MANIFEST}
_BATCH_FILES |= {fmt.RESULTS, fmt.RESULTS_MANIFEST}


class _Passed(NamedTuple):
    """As JSON it begins with the CNPJ and the checksum, which is the order of the stream."""

    assertion: Assertion
    written_name: str
    facts: Facts | None


_encode = msgspec.json.Encoder().encode
_decode_passed = msgspec.json.Decoder(_Passed).decode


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
    registry, pmqc = Tally(), Tally()
    outputs = [
        _write_registry(request, directory, registry, progress),
        _write_samples(request, directory, pmqc, today, progress),
        _write_quarantine(directory, {fmt.REGISTRY_KEY: registry, fmt.PMQC_KEY: pmqc}),
    ]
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
        counts={key: tally.counts() for key, _, tally in sorted(parts, key=lambda part: part[0])},
        completeness=fmt.Completeness(eof_validated=True, expected_manifest=True),
        outputs=outputs,
    )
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
        rows=tally.counts().input,
        encoding=request.encoding or ("UTF-8 with BOM" if has_bom else "UTF-8 without BOM"),
    )


def _write_registry(
    request: ReadRequest, directory: Path, tally: Tally, progress: Progress
) -> fmt.Output:
    """The assertions, and beside them any facts."""
    checked = tally.checked(request.registry_rows(progress), request.check_station)
    # Encoded, the rows take a fraction of the memory.
    passed = sorted(_line(_Passed(found, row.legal_name, row.facts)) for row, found in checked)
    facts: list[bytes] = []

    def assertions() -> Iterator[bytes]:
        for cnpj, group in groupby(map(_decode_passed, passed), lambda row: row.assertion.cnpj):
            rows = list(group)
            station = reconcile_rows([(row.assertion, row.facts) for row in rows])
            tally.duplicates += station.duplicates
            for row in rows:
                yield _line(_assertion_line(row, station.current.checksum, request.contract))
            if station.facts:
                facts.append(_line(fmt.FactsLine(cnpj=cnpj, facts=station.facts)))

    output = _write_stream(directory / fmt.ASSERTIONS, assertions())
    if facts or request.partial:
        manifest = fmt.FactsManifest(
            format_version="postos-facts-v1",
            run_id=request.run_id,
            from_api=request.from_api,
            partial=request.partial,
            output=_write_stream(directory / fmt.FACTS, facts),
            unstated=sorted(fmt.CONTRACT_NAMES.get(name, name) for name in tally.unstated),
        )
        _write_json(directory / fmt.FACTS_MANIFEST, manifest)
    return output


def _write_samples(
    request: ReadRequest, directory: Path, tally: Tally, today: str, progress: Progress
) -> fmt.Output:
    """The candidates, each repeat written exactly like its first, and beside them any results."""
    results = SampleResults(last_day := last_possible_day(today))
    rows = results.noting(request.pmqc_rows(progress))
    candidates = []
    for row, point in tally.checked(rows, partial(check_sample, last_day=last_day)):
        sample = point.cnpj + point.collected_on + point.sample_ref
        candidates.append((sample, _line(_candidate_line(point, row.file_name)), point.checksum))
    first: dict[str, bytes] = {}
    lines = [first.setdefault(checksum, line) for _, line, checksum in sorted(candidates)]
    tally.duplicates = len(lines) - len(first)
    if outcomes := [_line(fmt.ResultLine(cnpj=c, sample=s)) for c, s in results.by_station()]:
        manifest = fmt.ResultsManifest(
            format_version="postos-results-v1",
            run_id=request.run_id,
            output=_write_stream(directory / fmt.RESULTS, outcomes),
        )
        _write_json(directory / fmt.RESULTS_MANIFEST, manifest)
    return _write_stream(directory / fmt.CANDIDATES, lines)


def _write_quarantine(directory: Path, tallies: Mapping[str, Tally]) -> fmt.Output:
    records = (
        fmt.QuarantineLine(
            schema_version="station-quarantine-v1",
            source=key,
            row_locator=row.row_locator,
            reason=row.reason,  # type: ignore[arg-type]
            detail=row.detail,
            source_key=row.cnpj,
        )
        for key, tally in tallies.items()
        for row in tally.rejected
    )
    ordered = sorted((record.source, record.row_locator, _line(record)) for record in records)
    return _write_stream(directory / fmt.QUARANTINE, (line for *_, line in ordered))


def _line(record: object) -> bytes:
    return _encode(record) + b"\n"


def _write_stream(path: Path, lines: Iterable[bytes]) -> fmt.Output:
    digest, rows = hashlib.sha256(), 0
    with replacing(path) as scratch, scratch.open("wb", buffering=MIB) as stream:
        for line in lines:
            stream.write(line)
            digest.update(line)
            rows += 1
    size = path.stat().st_size
    return fmt.Output(path=path.name, sha256=digest.hexdigest(), bytes=size, rows=rows)


def _write_json(path: Path, document: msgspec.Struct) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.format(_encode(document), indent=2))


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
