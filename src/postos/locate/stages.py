"""One decision for every station, in four stages: profile, match, calibrate, decide.

They run on what a change reaches, and the rest is kept in tables. With empty tables that is
everything. A town is matched again when the digest of its `TownInputs` is new. A station is decided
again when its matches or verdicts are, or those of a station with which it shares a site.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, MutableMapping, Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec

from postos.domain.places.evidence import Evidence, PmqcPoint, ReceitaEstablishment
from postos.domain.places.location import Decision, Listing, Located, LocationPolicy, Verdict
from postos.domain.reports import Progress
from postos.locate.calibrate import Calibration, calibrate
from postos.locate.decide.decisions import decide, tally_keys, with_totals
from postos.locate.match.cache import CachedMatching, OpenTable, digest, kept_stations
from postos.locate.profile.country import StationSummary, TownContext, town_contexts, town_names
from postos.locate.profile.evidence_index import (
    EvidenceIndex,
    Overview,
    SiteRow,
    TownEvidence,
    index_evidence,
)
from postos.locate.profile.towns import TownInputs, gather
from postos.locate.reviews import ReviewState, review_state

ONLY_ROW = ""
"""The key in a table of one row."""
_INDEX_TABLES = {
    "towns": TownEvidence,
    "companies": ReceitaEstablishment,
    "samples": list[PmqcPoint],
    "osm_by_door": list[SiteRow],
    "fuel_by_cell": list[SiteRow],
}
_DECIDED_AT_ONCE = 1000
"""Stations. It bounds the memory that their matches take."""

_VerdictsOn = Callable[[Collection[str]], Sequence[Verdict]]


class Changes(NamedTuple):
    """What may differ from last time, and how to read it."""

    stations: Collection[str]
    """The CNPJs that are new or may have another listing."""
    reviewed: Collection[str]
    """Those with new verdicts."""
    every_station: Collection[str]
    listings: Callable[[Iterable[str]], list[Listing]]
    evidence_digest: str
    evidence: Callable[[], tuple[Evidence, Sequence[PmqcPoint]]]


class _Indexed(msgspec.Struct, frozen=True):
    digest: bytes
    overview: Overview


class _Decided(msgspec.Struct, frozen=True, gc=False, array_like=True):
    site_keys: Sequence[str] = ()
    tally_keys: Sequence[str] = ()


class _Calibrated(msgspec.Struct, frozen=True):
    calibration: Calibration
    totals: dict[str, int]


_UNDECIDED = _Decided()


class Locator:
    """Only the order of the verdicts, which is chronological, affects its results."""

    def __init__(self, table: OpenTable) -> None:
        self._table, self._matches = table, kept_stations(table)
        self._summaries: MutableMapping[str, StationSummary] = table("summaries", StationSummary)
        self._indexed: MutableMapping[str, _Indexed] = table("indexed", _Indexed)
        self._decided: MutableMapping[str, _Decided] = table("decided", _Decided)
        self._on_site: MutableMapping[str, list[str]] = table("stations_on_site", list[str])
        """By site key, the CNPJs that have it among their `site_keys`."""
        self._calibrated: MutableMapping[str, _Calibrated] = table("calibrated", _Calibrated)

    def update(
        self,
        changes: Changes,
        verdicts: Sequence[Verdict],
        policy: LocationPolicy,
        progress: Progress,
    ) -> Located:
        """The result has a decision for each station that the changes reach, and no other."""
        undecided = {*changes.stations, *changes.reviewed, *self._forget_others(changes)}
        listings = changes.listings(changes.stations)
        self._summaries.update({listing.cnpj: StationSummary.of(listing) for listing in listings})
        summaries = dict(self._summaries.items())
        touched = {listing.municipality_ibge for listing in listings}
        if self._reindex(changes, summaries):
            touched = {summary.municipality_ibge for summary in summaries.values()}
            undecided.update(verdict.cnpj for verdict in verdicts if verdict.accepted)

        def inputs_of(context: TownContext) -> TownInputs:
            return gather(changes.listings(context.cnpjs), context, self.index)

        def verdicts_on(cnpjs: Collection[str]) -> list[Verdict]:
            return [verdict for verdict in verdicts if verdict.cnpj in cnpjs]

        contexts = town_contexts(summaries, self.index.overview)
        matching = CachedMatching(self._table, contexts, inputs_of)
        observations = matching.run(touched, progress)
        rejecting = {verdict.cnpj for verdict in verdicts if not verdict.accepted}
        calibration = calibrate(observations, self._reviews(verdicts_on(rejecting)), policy)
        del observations  # 100 MB for a country, which deciding can use
        before = self._calibrated.get(ONLY_ROW)
        has_new_gates = before is None or before.calibration.gates != calibration.gates
        undecided.update(summaries if has_new_gates else matching.changed)
        return self._decide(undecided, calibration, verdicts_on)

    def after_verdicts(self, cnpjs: set[str], verdicts_on: _VerdictsOn) -> Located:
        """A verdict changes no match, and calibration waits for the next `update`."""
        return self._decide(cnpjs, self._calibrated[ONLY_ROW].calibration, verdicts_on)

    def receita_trade_name(self, cnpj: str) -> str:
        company = self.index.companies.get(cnpj)
        return company.trade_name if company else ""

    @cached_property
    def index(self) -> EvidenceIndex:
        tables = {name: self._table(name, kind) for name, kind in _INDEX_TABLES.items()}
        return EvidenceIndex(self._indexed[ONLY_ROW].overview, **tables)

    def _forget_others(self, changes: Changes) -> set[str]:
        removed = self._summaries.keys() - changes.every_station
        for cnpj in removed:
            del self._summaries[cnpj], self._matches[cnpj]
        return removed

    def _reindex(self, changes: Changes, summaries: dict[str, StationSummary]) -> bool:
        names, indexed = town_names(summaries), self._indexed.get(ONLY_ROW)
        key = digest(msgspec.msgpack.encode((changes.evidence_digest, sorted(names.items()))))
        if indexed and indexed.digest == key:
            return False
        self.index = index_evidence(*changes.evidence(), names)
        self._indexed[ONLY_ROW] = _Indexed(key, self.index.overview)
        for name, kind in _INDEX_TABLES.items():
            self._table(name, kind).clear()
            self._table(name, kind).update(getattr(self.index, name))
        return True

    def _reviews(self, verdicts: Iterable[Verdict]) -> dict[str, ReviewState]:
        histories: dict[str, list[Verdict]] = defaultdict(list)
        for verdict in verdicts:
            histories[verdict.cnpj].append(verdict)
        return {
            cnpj: review_state(history, kept.decoded().checked.listing, self.index)
            for cnpj, history in histories.items()
            if (kept := self._matches.get(cnpj))
        }

    def _decide(
        self, undecided: set[str], calibration: Calibration, verdicts_on: _VerdictsOn
    ) -> Located:
        before = self._calibrated.get(ONLY_ROW)
        totals = Counter(before.totals if before else {})
        decisions: dict[str, Decision] = {}
        former_rivals = self._link_to_sites(undecided, self._reviews(verdicts_on(undecided)))
        for cnpjs in self._connected_sets(undecided | former_rivals):
            stations = [kept.decoded() for cnpj in cnpjs if (kept := self._matches.get(cnpj))]
            decisions |= decide(stations, calibration, self._reviews(verdicts_on(cnpjs)))
            old = {cnpj: self._decided.pop(cnpj) for cnpj in cnpjs}
            new = {s.cnpj: tally_keys(s, decisions[s.cnpj]) for s in stations}
            self._decided.update({c: _Decided(old[c].site_keys, new[c]) for c in new})
            totals.subtract(item for each in old.values() for item in each.tally_keys)
            totals.update(item for items in new.values() for item in items)
        self._calibrated[ONLY_ROW] = _Calibrated(calibration, totals)
        return with_totals(decisions, calibration, totals)

    def _link_to_sites(self, cnpjs: Iterable[str], reviews: dict[str, ReviewState]) -> set[str]:
        """Note each station's sites. Returns the stations left on a site that one has given up."""
        on_site: dict[str, list[str]] = {}
        former: set[str] = set()
        for cnpj in cnpjs:
            before, station = self._decided.get(cnpj, _UNDECIDED), self._matches.get(cnpj)
            keys = set(station.site_keys if station else ())
            keys.update(reviews[cnpj].site_keys if cnpj in reviews else ())
            self._decided[cnpj] = _Decided(list(keys), before.tally_keys)
            for key in keys.symmetric_difference(before.site_keys):
                if key not in on_site:
                    on_site[key] = self._on_site.get(key) or []
                if key in keys:
                    on_site[key].append(cnpj)
                else:
                    on_site[key].remove(cnpj)
                    former.update(on_site[key])
        self._on_site.update(on_site)
        return former

    def _connected_sets(self, cnpjs: set[str]) -> Iterator[set[str]]:
        """The stations and all that share with them, in sets that can be decided apart."""
        done: set[str] = set()
        region: set[str] = set()
        for first in sorted(cnpjs):
            waiting = [first]
            while waiting:
                if (cnpj := waiting.pop()) not in done:
                    done.add(cnpj)
                    region.add(cnpj)
                    for key in self._decided[cnpj].site_keys:
                        waiting += self._on_site[key]
            if len(region) >= _DECIDED_AT_ONCE:
                yield region
                region = set()
        yield region
