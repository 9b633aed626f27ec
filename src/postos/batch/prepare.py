"""Source files in, one complete batch directory out, or nothing."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import msgspec

from postos.batch import format as fmt
from postos.batch.checks import Tally
from postos.batch.reading import ReadRequest, name_of
from postos.batch.streams import BatchWriter
from postos.batch.verify import read_manifest
from postos.domain.dates import refuse_early_edition, refuse_future
from postos.domain.errors import InputError, RefusedError
from postos.domain.reports import Progress, no_progress
from postos.runtime.atomic import replacing
from postos.sources.archives import SourceFile, sha256_of, size_of

_BATCH_FILES = {fmt.MANIFEST, *fmt.STREAMS, fmt.FACTS, fmt.FACTS_MANIFEST}
_BATCH_FILES |= {fmt.RESULTS, fmt.RESULTS_MANIFEST}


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
