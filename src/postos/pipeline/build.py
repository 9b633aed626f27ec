"""The main job. All files are staged in one transaction, so a bad one changes nothing."""

import hashlib
import uuid
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

import msgspec
from sqlalchemy import Connection, select

from postos.batch.reading import read_file
from postos.directory.head import read_settings
from postos.directory.inputs import kept_rows, log, observations, snapshots
from postos.directory.stations.records import current_assertions, listing_of
from postos.directory.stores import schema
from postos.domain.addresses.municipality import table_file
from postos.domain.errors import InputError
from postos.domain.fuels import Survey
from postos.domain.inputs import INSPECTIONS, LOCALIDADES, PRICES, Details, Input, input_id
from postos.domain.places.location import Listing
from postos.domain.registry import CheckedFile, Snapshot
from postos.domain.reports import BuildResult, Progress, no_progress
from postos.evidence.extraction import Extraction
from postos.evidence.scanning import KnownHash, identify
from postos.fetch.raw_store import RawStore
from postos.pipeline.cache import DAMAGE
from postos.pipeline.inputs import summarise
from postos.pipeline.intake import BuildInput, Intake
from postos.pipeline.publishing import Job, apply_waiting, changing
from postos.pipeline.workspace import Workspace, utc_now, utc_today
from postos.runtime.collector import without_collector
from postos.sources import anp, ibge
from postos.sources.anp.inspections import read_inspections
from postos.sources.anp.surveys import read_survey
from postos.sources.archives import SourceFile, member_sha256, sha256_of
from postos.sources.declaration import Format, join_notes
from postos.sources.ibge.localidades import read_localidades
from postos.sources.publishers import EVIDENCE_KINDS

# Stations come and go daily; rescanning gigabytes for a handful would cost minutes each time.
RESCAN_ABOVE_SHARE = 0.05
_SURVEY_NAMESPACE = uuid.UUID("7c3f1f0e-52d4-4b7a-9d0b-6a1e8c25b4f3")


@without_collector()
def build(
    workspace: Workspace,
    inputs: Sequence[BuildInput],
    encoding: str | None = None,
    dry_run: bool = False,
    accept_held: bool = False,
    progress: Progress = no_progress,
) -> BuildResult:
    intake = Intake(inputs, encoding, workspace.root)
    with changing(workspace, progress, dry_run) as job:
        return build_within(job, intake, accept_held)


@without_collector()
def build_within(
    job: Job, intake: Intake, accept_held: bool, publishes: bool = True
) -> BuildResult:
    """The result has the inputs of this call, and the generations of the whole job."""
    with job.workspace.store.write() as connection:
        staging = _Staging(job, connection, intake)
        staging.each(ibge.LOCALIDADES, staging.municipalities)
        staging.registry_and_samples()
        staging.each(anp.PRICES, staging.survey)
        staging.each(anp.INSPECTIONS, staging.inspections)
        staging.evidence(accept_held, RESCAN_ABOVE_SHARE)
    if publishes:
        apply_waiting(job, staging.retried, accept_held, intake.from_sync)
    return staging.summary()


@without_collector()
def extract(
    workspace: Workspace, paths: Sequence[Path], progress: Progress, accept_held: bool = False
) -> BuildResult:
    """Stage evidence, and publish nothing."""
    intake = Intake([BuildInput(path) for path in paths], workspace_root=workspace.root)
    for item in intake.found:
        if item.kind not in EVIDENCE_KINDS:
            raise InputError(f"{item.source.name} is {item.kind} data", "give it to `postos build`")
    with changing(workspace, progress) as job:
        with workspace.store.write() as connection:
            staging = _Staging(job, connection, intake)
            staging.evidence(accept_held, rescan_above_share=0)
        return staging.summary()


def stage_checked(connection: Connection, file: CheckedFile, policy: str = "") -> Input:
    """Raises InputError before it writes anything, if at all."""
    if isinstance(file.content, Snapshot):
        snapshots.check_edition(file.input, log.all_inputs(connection), utc_today())
        row_ids = snapshots.store(connection, file.content, policy)
    else:
        row_ids = observations.store_samples(connection, file.content)
    return log.add(connection, file.input, utc_now(), row_ids, file.rejected)


class _Staging:
    """Reads and stores the files of one command, each unless the same reading is stored."""

    def __init__(self, job: Job, connection: Connection, intake: Intake) -> None:
        self._job, self._connection, self._intake = job, connection, intake
        self._known = {given.run_id: given for given in log.all_inputs(connection)}
        self._repeated = {g.input_id for g in self._known.values() if g.state == "applied"}
        self._notes: dict[str, str] = {}
        """By input id, for each input of this command."""
        self._sellers: dict[str, set[str]] = {}
        self.retried: set[int] = set()

    def each(self, form: Format, stage: Callable[[SourceFile], None]) -> None:
        for item in self._intake.of_format(form):
            with self._intake.tolerating(item.source.path):
                stage(item.source)

    def municipalities(self, source: SourceFile) -> None:
        content = table_file(towns := read_localidades(source))
        run_id = hashlib.sha256(content).hexdigest()
        if not self._is_known(run_id):
            kept_rows.KeptRows(self._connection)[run_id] = content
            given = _input_of(source, LOCALIDADES, run_id, run_id, accepted=len(towns))
            self._own(log.add(self._connection, given, utc_now()))

    def registry_and_samples(self) -> None:
        connection, today = self._connection, utc_today()
        towns = kept_rows.towns(connection, self._known.values())
        settings = self._job.workspace.settings.laid_over(read_settings(connection))
        for request in self._intake.read_requests(towns, settings.registry.contract):
            with self._intake.tolerating(*request.sha256_by_path):
                if not self._is_known(request.run_id, request.note):
                    policy = hashlib.sha256(repr(request.policy).encode()).hexdigest()[:8]
                    stored = (
                        snapshots.rows_by_digest(connection, policy) if request.registry else {}
                    )
                    # A download is read as of the day it was fetched, so no date in it refuses it.
                    day = request.edition if self._intake.from_sync else None
                    file = read_file(request, stored, day or today, self._job.progress)
                    self._own(stage_checked(connection, file, policy), request.note)
                    self._keep_raw(request.sha256_by_path.items())

    def survey(self, source: SourceFile) -> None:
        connection, encoding, progress = self._connection, self._intake.encoding, self._job.progress
        sha256, own_sha256, run_id = _identity(source, encoding)
        if self._is_known(run_id):
            if observations.lacks_visits(connection, given := self._known[run_id]):
                self._add_visits(given, read_survey(source, encoding, utc_today(), progress))
            return
        survey = read_survey(source, encoding, utc_today(), progress)
        progress(f"Staging {source.name}", 0, 0)
        given = msgspec.structs.replace(
            _input_of(source, PRICES, run_id, own_sha256, survey.accepted),
            edition=max(survey.prices, default=""),
            duplicates=survey.duplicates,
            quarantined=len(survey.rejected),
        )
        row_ids, note = observations.store_survey(connection, survey), survey.note
        if count := survey.bottled_gas_prices():
            remark = f"{count:,} prices are of bottled gas, shown for a station or when asked"
            note = join_notes(note, remark)
        self._own(log.add(connection, given, utc_now(), row_ids, survey.rejected), note)
        self._sellers[given.input_id] = survey.motor_fuel_cnpjs()
        progress(f"Staging {source.name}", 1, 1)
        self._keep_raw([(source.path, sha256)])

    def inspections(self, source: SourceFile) -> None:
        """No raw copy is kept, since the file holds people's CPFs."""
        _, sha256, run_id = _identity(source, self._intake.encoding)
        if self._is_known(run_id):
            return
        file = read_inspections(source, self._intake.encoding, utc_today())
        given = msgspec.structs.replace(
            _input_of(source, INSPECTIONS, run_id, sha256, sum(map(len, file.results.values()))),
            edition=max((day for _, day, *_ in file.results), default=""),
            duplicates=file.duplicates,
            quarantined=len(file.rejected),
            details=Details(passed_over=file.passed_over),
        )
        row_ids = observations.store_inspections(self._connection, file)
        self._own(log.add(self._connection, given, utc_now(), row_ids, file.rejected), file.note)

    def evidence(self, accept_held: bool, rescan_above_share: float) -> None:
        if not (files := self._intake.evidence_files()):
            return
        connection, progress = self._connection, self._job.progress
        with self._job.cache() as kept:
            try:
                hashed = identify(files, kept.table("hashes", KnownHash), progress)
            except DAMAGE:
                kept.discard()
                hashed = identify(files, kept.table("hashes", KnownHash), progress)
            kept.save()
        known = log.all_inputs(connection)
        extraction = Extraction(
            inputs=list(known),
            kept=kept_rows.KeptRows(connection),
            get_listings=partial(_known_listings, connection, known),
            accept_held=accept_held,
            rescan_above_share=rescan_above_share,
            tolerating=self._intake.tolerating,
            progress=progress,
        )
        self._notes |= extraction.run(hashed)
        for given in extraction.inputs[len(known) :]:
            log.add(connection, given, utc_now())
            self._repeated.discard(given.input_id)

    def summary(self) -> BuildResult:
        with self._job.workspace.store.read() as connection:
            stations, notes = schema.stations.c, dict(self._notes)
            listed = cache(
                lambda: set(connection.scalars(select(stations.cnpj).where(~stations.removed)))
            )
            for id_, cnpjs in self._sellers.items():
                if count := len(cnpjs - listed()):
                    some = f"{count:,} of its {len(cnpjs):,} stations"
                    notes[id_] = join_notes(f"{some} are not in the directory yet", notes[id_])
            for given in (each for each in self._known.values() if each.input_id in notes):
                disputes = observations.describe_disputes(connection, given)
                notes[given.input_id] = join_notes(notes[given.input_id], *disputes)
            result = summarise(self._job, connection, notes, self._repeated, notes)
        warnings = (*self._intake.warnings, *result.warnings)
        return msgspec.structs.replace(
            result, warnings=warnings, failures=tuple(self._intake.failures)
        )

    def _add_visits(self, given: Input, survey: Survey) -> None:
        """As a further row of the same input, so that its prices keep their place in the order."""
        if survey.sellers:
            row_ids = observations.store_visits(self._connection, survey)
            given = log.add(self._connection, given, utc_now(), row_ids, survey.rejected)
            self._own(given, "the towns and brands of its sellers were added")
            self._repeated.discard(given.input_id)

    def _is_known(self, run_id: str, note: str = "") -> bool:
        if given := self._known.get(run_id):
            self._own(given, self._notes.get(given.input_id, note))
        return given is not None

    def _own(self, given: Input, note: str = "") -> None:
        if given.run_id not in self._known:
            self._repeated.discard(given.input_id)
        self._known[given.run_id], self._notes[given.input_id] = given, note
        self.retried.add(given.id)

    def _keep_raw(self, files: Iterable[tuple[Path, str]]) -> None:
        raw_dir = self._job.workspace.raw_dir
        for path, sha256 in () if self._job.is_dry_run else files:
            if not path.resolve().is_relative_to(raw_dir.resolve()):
                RawStore(raw_dir).keep_local(path, sha256, datetime.now(UTC))


def _identity(source: SourceFile, encoding: str | None) -> tuple[str, str, str]:
    """The hash of the whole file, that of this member of it, and the id of this reading."""
    own_sha256 = member_sha256(sha256 := sha256_of(source.path), source)
    # Its rows are dated, so an edition that was given plays no part.
    return sha256, own_sha256, str(uuid.uuid5(_SURVEY_NAMESPACE, f"{own_sha256} {encoding}"))


def _input_of(source: SourceFile, kind: str, run_id: str, sha256: str, accepted: int) -> Input:
    id_, name = input_id(run_id, kind), source.name
    return Input(
        input_id=id_, run_id=run_id, kind=kind, file=name, sha256=sha256, accepted=accepted
    )


def _known_listings(connection: Connection, known: Sequence[Input]) -> list[Listing]:
    """The stations that evidence is searched for: those in the directory and those arriving."""
    latest = {row.cnpj: row for row in current_assertions(connection)}
    arriving = sorted((g for g in known if g.state == "staged"), key=lambda given: given.edition)
    stored = snapshots.StoredRows(connection).assertions
    for ids in log.stated_rows(connection, arriving, "assertions"):
        stored.load(ids)
        latest |= {stored[id_].cnpj: stored[id_] for id_ in ids}
    return [listing_of(latest[cnpj]) for cnpj in sorted(latest)]
