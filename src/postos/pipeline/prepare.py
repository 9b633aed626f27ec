"""Write a batch from a user's files, with no workspace."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from postos.batch.format import MAX_STREAM_BYTES, Contract, Manifest
from postos.batch.prepare import prepare
from postos.batch.reading import ReadRequest
from postos.domain.addresses.municipality import MunicipalityTable, bundled_table
from postos.domain.errors import InputError
from postos.domain.policy import MIB
from postos.domain.reports import Progress
from postos.pipeline.intake import BuildInput, Intake
from postos.pipeline.workspace import utc_today
from postos.runtime.collector import without_collector
from postos.sources import anp
from postos.sources.archives import SourceFile

MAX_MUNICIPALITIES_BYTES = 4 * MIB


class PrepareOptions(NamedTuple):
    municipalities: Path | None
    contract: Contract
    run_id: str | None
    edition: str | None
    encoding: str | None
    partial: bool


class PreparedBatch(NamedTuple):
    manifest: Manifest
    written: bool
    warnings: list[str]


def prepare_files(
    paths: Sequence[Path], out: Path, options: PrepareOptions, progress: Progress
) -> PreparedBatch:
    inputs = [BuildInput(path, options.edition, options.partial) for path in paths]
    intake = Intake(inputs, options.encoding)
    for item in intake.found:
        if item.kind not in (anp.REGISTRY.kind, anp.API.kind, anp.PMQC.kind):
            raise InputError(
                f"{item.source.name} is {item.kind} data", "a batch holds registry and PMQC rows"
            )
    towns = bundled_table()
    if options.municipalities:
        content = SourceFile(options.municipalities).read(MAX_MUNICIPALITIES_BYTES)
        towns = MunicipalityTable(content, options.municipalities.name)
    snapshots = [request for request in intake.read_requests(towns) if request.registry]
    if len(snapshots) > 1:
        raise InputError("a batch holds one registry snapshot", "prepare each file on its own")
    samples = tuple(item.source for item in intake.of_format(anp.PMQC))
    if not snapshots and not samples:
        raise InputError("the API replies hold no station, so there is nothing to prepare")
    request = replace(
        snapshots[0] if snapshots else ReadRequest(towns=towns),
        pmqc=samples,
        edition=options.edition,
        encoding=options.encoding,
        contract=options.contract,
        chosen_run_id=options.run_id,
    )
    with without_collector():
        manifest, written = prepare(request, out, utc_today(), progress)
    too_big = [
        f"{output.path} is over the 100 MiB that `load` takes; `build` has no such cap"
        for output in manifest.outputs
        if output.bytes > MAX_STREAM_BYTES
    ]
    return PreparedBatch(manifest, written, intake.warnings + too_big)
