"""One call's work: scan the files that are new, and say what to add to the list of inputs."""

from collections.abc import Callable, MutableMapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from postos.domain.errors import InputError
from postos.domain.inputs import Input
from postos.domain.places.location import Listing
from postos.domain.reports import Progress, no_progress
from postos.evidence import rows
from postos.evidence.replacement import in_use, news_among, with_scan
from postos.evidence.scanning import HashedFile, ScanJob, run_jobs
from postos.sources.declaration import ANY_SCOPE, TermsByScope
from postos.sources.publishers import REDUCTIONS

# A data set that needs another's rows is scanned once those are in use.
_PASSES = (
    [name for name, reduction in REDUCTIONS.items() if not reduction.needs],
    [name for name, reduction in REDUCTIONS.items() if reduction.needs],
)


@dataclass
class Extraction:
    inputs: list[Input]
    """All that the directory was given. New ones are appended."""
    kept: MutableMapping[str, bytes]
    """The rows of evidence by digest, likewise."""
    get_listings: Callable[[], Sequence[Listing]]
    accept_held: bool = False
    rescan_above_share: float = 0.0
    """A file that was searched for other stations is scanned again once more than this share of
    the stations that it concerns were not among them."""
    tolerating: Callable[[Path], AbstractContextManager[object]] = nullcontext
    """Entered around each file's failure, which ends the call unless it is swallowed."""
    progress: Progress = no_progress
    _terms: dict[str, "_SearchTerms"] = field(default_factory=dict)

    def run(self, files: Sequence[HashedFile]) -> dict[str, str]:
        """By input id, for each file that could be read, advice for the summary or nothing."""
        retracted = {each.input_id for each in self.inputs if each.state == "retracted"}
        distinct = {file.input_id: file for file in files}
        done = dict.fromkeys(retracted, "")
        wanted = [f for id_, f in distinct.items() if id_ not in done and self._can_be_searched(f)]
        for datasets in _PASSES:
            own = [file for file in wanted if file.dataset in datasets]
            earlier = {f.input_id: found for f in own if (found := self._reusable_scan(f))}
            scans = earlier | self._scan([file for file in own if file.input_id not in earlier])
            given = [
                _given_as(file, scans[file.input_id]) for file in own if file.input_id in scans
            ]
            for dataset in datasets:
                if together := [each for each in given if each.scan.dataset == dataset]:
                    self.inputs += news_among(together, self.inputs, self.kept, self.accept_held)
            done |= {each.input_id: self._advice(each) for each in given}
        return {id_: done[id_] for id_ in distinct if id_ in done}

    @cached_property
    def _listings(self) -> Sequence[Listing]:
        return self.get_listings()

    def _can_be_searched(self, file: HashedFile) -> bool:
        if not REDUCTIONS[file.dataset].search or self._listings:
            return True
        with self.tolerating(file.source.path):
            raise InputError(
                f"{file.source.name} is searched for known stations and there are none yet",
                "build with a registry file first, or give both together",
            )
        return False

    def _scan(self, files: Sequence[HashedFile]) -> dict[str, Input]:
        """By input id."""
        wanted = {dataset: self._wanted(dataset) for dataset in {file.dataset for file in files}}
        found = {}
        jobs = [ScanJob(file, wanted[file.dataset]) for file in files]
        for file, outcome in run_jobs(jobs, self.progress):
            with self.tolerating(file.source.path):
                if isinstance(outcome, InputError):
                    raise outcome
                self.kept.update(outcome.rows)
                found[file.input_id] = with_scan(outcome.input, sought=self._sought(file.dataset))
        return found

    def _reusable_scan(self, file: HashedFile) -> Input | None:
        last = next((each for each in reversed(self.inputs) if each.run_id == file.run_id), None)
        if last is None or not rows.has_rows(last, self.kept):
            return None
        if terms := self._search_terms(file.dataset):
            uncovered, concerned = terms.coverage(last)
            return last if uncovered <= self.rescan_above_share * concerned else None
        return last if last.scan.sought == self._sought(file.dataset) else None

    def _advice(self, given: Input) -> str:
        terms = self._search_terms(given.scan.dataset)
        uncovered, concerned = terms.coverage(given) if terms else (0, 0)
        advice = (
            f"{uncovered:,} of {concerned:,} stations are not covered by this scan; "
            "run `postos extract` on the file to include them"
        )
        return advice if uncovered else ""

    def _sought(self, dataset: str) -> str:
        if terms := self._search_terms(dataset):
            return terms.digest
        return rows.fingerprint(self._needed(dataset))

    def _wanted(self, dataset: str) -> bytes:
        if terms := self._search_terms(dataset):
            # Kept, so that a later call can tell which stations were not looked for.
            self.kept[terms.digest] = terms.content
            return terms.content
        return msgspec.msgpack.encode(self._needed_rows(dataset))

    def _search_terms(self, dataset: str) -> "_SearchTerms | None":
        if (search := REDUCTIONS[dataset].search) and dataset not in self._terms:
            terms = search(self._listings, self._needed_rows(dataset))
            self._terms[dataset] = _SearchTerms(terms, self.kept)
        return self._terms.get(dataset)

    def _needed(self, dataset: str) -> list[Input]:
        needs = REDUCTIONS[dataset].needs
        used = in_use(self.inputs, needs) if needs else []
        return [each for each in used if rows.has_rows(each, self.kept)]

    def _needed_rows(self, dataset: str) -> list[object]:
        needed = self._needed(dataset)
        return rows.merged_rows(REDUCTIONS[dataset].needs, needed, self.kept) if needed else []


class _SearchTerms:
    """The search terms of every station, grouped by the scope in which they can be found."""

    def __init__(self, terms: TermsByScope, kept: rows.KeptRows) -> None:
        self._terms, self._kept = terms, kept
        every = {term for group in terms.values() for station in group for term in station}
        self.content = msgspec.msgpack.encode(sorted(every))
        self.digest = rows.digest(self.content)
        self._sought = {self.digest: every}

    def coverage(self, given: Input) -> tuple[int, int]:
        """How many stations a scan did not look for, of how many that it concerns."""
        scopes, name = (ANY_SCOPE, *given.scan.scopes), given.scan.sought
        stations = [station for scope in scopes for station in self._terms.get(scope, ())]
        if name not in self._sought:
            content = self._kept.get(name)
            self._sought[name] = set(rows.decoded(content, str) if content else ())
        return len(stations) - sum(map(self._sought[name].issuperset, stations)), len(stations)


def _given_as(file: HashedFile, scanned: Input) -> Input:
    """A scan, which may be an earlier one, under the name and path that the file has now."""
    renamed = replace(scanned, file=file.source.name, state="staged", note="")
    return with_scan(renamed, path_digest=file.path_digest, replaces=[], gone=[])
