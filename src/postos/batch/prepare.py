"""Source files in, one complete batch directory out, or nothing."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from postos.batch import format as fmt
from postos.batch.carrying import Carrier
from postos.batch.streams import BatchWriter, Tally
from postos.batch.verify import facts_manifest, read_manifest
from postos.domain.addresses.municipality import MunicipalityTable
from postos.domain.dates import refuse_future, refuse_swapped_dates
from postos.domain.errors import InputError, RefusedError
from postos.domain.registry import RegistryRow
from postos.domain.reports import Progress, no_progress
from postos.runtime.atomic import replacing
from postos.sources.anp import api as anp_api
from postos.sources.anp.registry import read_registry
from postos.sources.anp.surveys import read_pmqc
from postos.sources.archives import SourceFile, sha256_of, size_of

_RUN_NAMESPACE = uuid.UUID("0b9d3c52-51f7-4d0c-8e6a-7c14a5e2f930")
_BATCH_FILES = {fmt.MANIFEST, *fmt.STREAMS, fmt.FACTS, fmt.FACTS_MANIFEST}
_BATCH_FILES |= {fmt.RESULTS, fmt.RESULTS_MANIFEST}
_PROGRESS_EVERY_ROWS = 5000

Row = TypeVar("Row")


@dataclass(frozen=True, kw_only=True)
class BatchRequest:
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

    @cached_property
    def run_id(self) -> str:
        """The same for the same bytes read in the same way, so that a rerun is recognised."""
        files = sorted(self.sha256_by_path[f.path] + f.member for f in self.registry + self.pmqc)
        policy = (*fmt.VERSIONS[self.contract], self.towns.sha256)
        choices = (self.edition, self.partial, self.encoding)
        return self.chosen_run_id or str(uuid.uuid5(_RUN_NAMESPACE, repr((files, policy, choices))))


class Prepared(NamedTuple):
    manifest: fmt.Manifest
    written: bool
    """False if the directory already held this batch."""


def prepare(
    request: BatchRequest,
    out: Path,
    today: str,
    progress: Progress = no_progress,
    carrier: Carrier | None = None,
) -> Prepared:
    """`today` only tells a mistyped future date."""
    refuse_future(request.edition or "", today, "the edition")
    out = out.resolve()
    previous = _previous_manifest(out)
    with _scratch_for(out) as scratch:
        manifest = _write_batch(request, scratch, today, progress, carrier)
        if previous == manifest and _same_files(out, scratch):
            return Prepared(manifest, written=False)
        if previous:
            _refuse_stale(manifest, previous, out)
        _publish(scratch, out)
        return Prepared(manifest, written=True)


def repeat(request: BatchRequest, earlier: Path, out: Path, today: str) -> None:
    """Make the batch of a registry from that of the same files under another edition.

    The streams are the same, so they are hard links.
    """
    edition = request.edition or ""
    refuse_future(edition, today, "the edition")
    manifest, _ = read_manifest(earlier)
    inputs = [replace(source, **_dated(edition)) for source in manifest.inputs]
    with _scratch_for(out) as scratch:
        for stream in earlier.glob("*.jsonl"):
            (scratch / stream.name).hardlink_to(stream)
        if facts := facts_manifest(earlier, manifest):
            _write_json(scratch / fmt.FACTS_MANIFEST, replace(facts, run_id=request.run_id))
        _write_json(scratch / fmt.MANIFEST, replace(manifest, run_id=request.run_id, inputs=inputs))
        _publish(scratch, out)


@contextmanager
def _scratch_for(out: Path) -> Iterator[Path]:
    scratch = out.with_name(f".{out.name}.{os.getpid()}.part")
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _write_batch(
    request: BatchRequest, directory: Path, today: str, progress: Progress, carrier: Carrier | None
) -> fmt.Manifest:
    registry_rows: Iterator[RegistryRow] = chain.from_iterable(
        anp_api.read_rows(source) if request.from_api else read_registry(source, request.encoding)
        for source in request.registry
    )
    pmqc_rows = chain.from_iterable(read_pmqc(source, request.encoding) for source in request.pmqc)
    with closing(BatchWriter(directory)) as writer:
        registry_rows = _with_progress(registry_rows, request.registry, progress)
        registry = writer.registry(registry_rows, request.towns, request.contract, carrier)
        pmqc = writer.pmqc(_with_progress(pmqc_rows, request.pmqc, progress), today)
        writer.quarantine()
    parts = [(fmt.REGISTRY_KEY, request.registry, registry), (fmt.PMQC_KEY, request.pmqc, pmqc)]
    parts = [part for part in parts if part[1]]
    for _, sources, tally in parts:
        refuse_swapped_dates(tally.date_columns, _reference(sources))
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
        outputs=[writer.outputs[name] for name in fmt.STREAMS],
    )
    _write_facts_manifest(request, writer.outputs[fmt.FACTS], registry.unstated, directory)
    _write_results_manifest(request, writer.outputs[fmt.RESULTS], directory)
    _write_json(directory / fmt.MANIFEST, manifest)
    return manifest


def _with_progress(
    rows: Iterable[Row], sources: tuple[SourceFile, ...], progress: Progress
) -> Iterator[Row]:
    count = 0
    for count, row in enumerate(rows, start=1):
        if count % _PROGRESS_EVERY_ROWS == 1:
            progress(f"Reading {_reference(sources)}", count, 0)
        yield row
    if count:
        progress(f"Reading {_reference(sources)}", count, count)


def _reference(sources: tuple[SourceFile, ...]) -> str:
    first = min(source.name for source in sources)
    return first if len(sources) == 1 else f"{first} and {len(sources) - 1} more"


def _input(
    key: str, sources: tuple[SourceFile, ...], tally: Tally, request: BatchRequest, today: str
) -> fmt.Input:
    edition = request.edition or max((day for day in tally.dates if day <= today), default="")
    paths = {source.path for source in sources}
    hashes = sorted(request.sha256_by_path[path] for path in paths)
    has_bom = sources[0].head(3) == b"\xef\xbb\xbf"
    return fmt.Input(
        key=key,
        reference=_reference(sources),
        **_dated(edition),
        sha256=hashes[0]
        if len(paths) == 1
        else hashlib.sha256("".join(hashes).encode()).hexdigest(),
        bytes=sum(map(size_of, paths)),
        rows=tally.counts().input,
        encoding=request.encoding or ("UTF-8 with BOM" if has_bom else "UTF-8 without BOM"),
    )


def _dated(edition: str) -> dict[str, Any]:
    return {"edition": edition or fmt.UNDATED, "edition_seq": int(edition.replace("-", "") or 0)}


def _write_facts_manifest(
    request: BatchRequest, facts: fmt.Output, unstated: tuple[str, ...], directory: Path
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
        unstated=sorted(unstated),
    )
    _write_json(directory / fmt.FACTS_MANIFEST, manifest)


def _write_results_manifest(request: BatchRequest, results: fmt.Output, directory: Path) -> None:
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
