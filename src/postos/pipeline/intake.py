"""Find the files under the paths given, recognise each, and group them into inputs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from postos.batch.format import MANIFEST, STREAMS, Contract
from postos.batch.reading import ReadRequest
from postos.domain.addresses.municipality import MunicipalityTable
from postos.domain.errors import InputError, UnknownFormatError
from postos.domain.reports import Failure
from postos.evidence.scanning import EvidenceFile
from postos.pipeline.dump_format import is_dump
from postos.sources import anp
from postos.sources.anp import api as anp_api
from postos.sources.archives import SourceFile, is_clutter, unwrap
from postos.sources.declaration import Format
from postos.sources.publishers import EVIDENCE_KINDS, is_companion, recognise

# Inside a folder or archive these are passed over; any other unknown file is an error.
_NOTE_SUFFIXES = {".md", ".txt", ".pdf", ".md5", ".sha256", ".toml", ".log", ""}


class BuildInput(NamedTuple):
    path: Path
    """A file or a folder."""
    edition: str | None = None
    partial: bool = False


class RecognisedFile(NamedTuple):
    kind: str
    source: SourceFile
    given: BuildInput
    note: str
    """For its line in the summary."""


class Intake:
    """What was found in the inputs."""

    def __init__(
        self,
        inputs: Sequence[BuildInput],
        encoding: str | None = None,
        workspace_root: Path | None = None,
        from_sync: bool = False,
    ) -> None:
        self.encoding = encoding
        self.from_sync = from_sync
        """A bad file is then noted and not raised, and editions are the days fetched."""
        self.found: list[RecognisedFile] = []
        self.warnings: list[str] = []
        self.failures: list[Failure] = []
        seen = set()
        for given in inputs:
            for path in _files_under(given.path, workspace_root):
                if path.resolve() not in seen:
                    seen.add(path.resolve())
                    with self.tolerating(path):
                        self._add_file(path, given)
        if inputs and not self.found and not self.failures:
            raise InputError(f"{inputs[0].path} holds no data that postos reads")

    @contextmanager
    def tolerating(self, *paths: Path) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self.from_sync:
                raise
            self.failures.append(Failure(tuple(map(str, paths)), str(error), error.cause))

    def of_format(self, form: Format) -> list[RecognisedFile]:
        return [item for item in self.found if item.kind == form.kind]

    def evidence_files(self) -> list[EvidenceFile]:
        return [EvidenceFile(i.kind, i.source) for i in self.found if i.kind in EVIDENCE_KINDS]

    def read_requests(
        self, towns: MunicipalityTable, contract: Contract = "v1"
    ) -> list[ReadRequest]:
        """One for each registry table and PMQC file, and for each set of API pages."""
        request = partial(ReadRequest, towns=towns, contract=contract)
        requests = [
            request(
                registry=(source,),
                edition=given.edition,
                partial=given.partial,
                encoding=self.encoding,
                note=note,
            )
            for _, source, given, note in self.of_format(anp.REGISTRY)
        ]
        pages: dict[tuple[str | None, bool], list[anp_api.Page]] = defaultdict(list)
        for _, source, given, _ in self.of_format(anp.API):
            with self.tolerating(source.path):
                page = anp_api.survey_page(source)
                pages[given.edition, given.partial].append(page)
                if not page.stations and source.path == given.path and not self.from_sync:
                    self.warnings.append(f"{source.name} holds no station and changes nothing")
        for (edition, is_partial), surveyed in pages.items():
            requests += [
                request(
                    registry=tuple(group.pages),
                    from_api=True,
                    edition=edition,
                    partial=is_partial or group.partial,
                    note=group.note,
                )
                for group in anp_api.group_pages(surveyed)
            ]
        return requests + [
            request(pmqc=(source,), encoding=self.encoding, note=note)
            for _, source, _, note in self.of_format(anp.PMQC)
        ]

    def _add_file(self, path: Path, given: BuildInput) -> None:
        if is_dump(path):
            raise InputError(f"{path.name} is a dump", "give it to `postos restore`")
        found = []
        for source in unwrap(path):
            if is_companion(source):
                continue
            try:
                kind, note = recognise(source, self.encoding)
                found.append(RecognisedFile(kind, source, given, note))
            except UnknownFormatError:
                was_named = path == given.path and not source.member
                is_note = Path(source.name).suffix.lower() in _NOTE_SUFFIXES
                if was_named or not is_note:
                    raise
                self.warnings.append(f"{source.name} is not data and was passed over")
        self.found += found


def _files_under(path: Path, workspace_root: Path | None) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        problem = "is not a regular file; save it first" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}")
    if (path / MANIFEST).exists() and (path / STREAMS[0]).exists():
        raise InputError(f"{path} is a prepared batch", "give it to `postos load`")
    # `postos build .` must not read the workspace that lies in the same folder.
    own = workspace_root.resolve() if workspace_root else None
    if own and path.resolve().is_relative_to(own):
        own = None
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and not is_clutter(file.relative_to(path).parts)
        and not (own and file.resolve().is_relative_to(own))
    ]
