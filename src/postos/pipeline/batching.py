"""Make a build's batches, each from the last of its kind as far as their rows are the same."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from postos.batch.carrying import Carried, Carrier
from postos.batch.format import FACTS, VERSIONS, Manifest
from postos.batch.prepare import BatchRequest, prepare, repeat
from postos.batch.verify import Batch, is_intact, verify
from postos.domain.errors import InputError
from postos.domain.reports import Progress
from postos.pipeline.cache import DAMAGE, Cache
from postos.pipeline.workspace import Workspace

# The contract caps a stream for its own loader; a batch made here is bounded by its source.
_OWN_STREAM_BYTES = 4 << 30


class _LastBatch(msgspec.Struct, frozen=True):
    run_id: str
    manifest_sha256: str
    has_facts: bool
    files: str
    ufs: set[str]
    cnpj_by_digest: dict[bytes, bytes]


class Batches:
    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self._workspace, self._progress = workspace, progress
        self._carried: dict[Path, Carried | None] = {}
        self._made: dict[str, _LastBatch] = {}
        # A day's registry and API batches stay in memory; a year of files does not.
        self.verified = lru_cache(maxsize=2)(self._verify)
        for leftover in workspace.batches_dir.glob(".*"):
            shutil.rmtree(leftover, ignore_errors=True)

    def make(self, request: BatchRequest, applied: Collection[str], today: str) -> Path:
        """`applied` are the hashes of the manifests whose rows the directory holds."""
        directory = self._workspace.batches_dir / request.run_id
        if request.partial or not request.registry:
            _refuse_empty(prepare(request, directory, today, self._progress).manifest)
            return directory
        last = self._last_batch(request, applied)
        earlier = self._workspace.batches_dir / last.run_id if last else None
        if last and earlier and request.edition and last.files == _files_of(request):
            with suppress(OSError):  # not every file system has hard links
                repeat(request, earlier, directory, today)
                cnpjs = set(last.cnpj_by_digest.values())
                self._carried[directory] = Carried(last.run_id, cnpjs, last.ufs, set())
                self._note_as_last(request, directory, last.cnpj_by_digest)
                return directory
        carrier = Carrier(earlier, last.cnpj_by_digest if last else {})
        _refuse_empty(prepare(request, directory, today, self._progress, carrier).manifest)
        self._carried[directory] = carrier.carried()
        self._note_as_last(request, directory, carrier.index(self.verified(directory).assertions))
        return directory

    def save_for_next_build(self) -> None:
        """Note the last batch of each kind in the cache, and free the batches' memory."""
        if self._made:
            with suppress(*DAMAGE), Cache(self._workspace.cache_dir) as cache:
                cache.table("last_batches", _LastBatch).update(self._made)
                cache.save()
        self._made.clear()
        self.verified.cache_clear()

    def _note_as_last(
        self, request: BatchRequest, directory: Path, index: dict[bytes, bytes]
    ) -> None:
        batch = self.verified(directory)
        self._made[_kind_of(request)] = _LastBatch(
            request.run_id,
            batch.manifest_sha256,
            (directory / FACTS).exists(),
            _files_of(request),
            set(batch.ufs),
            index,
        )

    def _last_batch(self, request: BatchRequest, applied: Collection[str]) -> _LastBatch | None:
        with suppress(*DAMAGE), Cache(self._workspace.cache_dir) as cache:
            last: _LastBatch = cache.table("last_batches", _LastBatch).get(_kind_of(request))
            if last and last.manifest_sha256 in applied:
                directory = self._workspace.batches_dir / last.run_id
                return last if is_intact(directory, last.manifest_sha256, last.has_facts) else None
        return None

    def _verify(self, directory: Path) -> Batch:
        return verify(directory, _OWN_STREAM_BYTES, self._carried.get(directory))


def _files_of(request: BatchRequest) -> str:
    """With their names, which quarantined rows cite."""
    hashes = request.sha256_by_path
    files = sorted((source.name, source.member, hashes[source.path]) for source in request.registry)
    return repr((files, request.encoding))


def _kind_of(request: BatchRequest) -> str:
    """Equal rows give equal lines within one kind."""
    return repr((request.from_api, VERSIONS[request.contract], request.towns.sha256))


def _refuse_empty(manifest: Manifest) -> None:
    for source in manifest.inputs:
        if not source.rows:
            raise InputError(
                f"{source.reference} has a header and no rows", "download or save it again"
            )
