"""The four stages again, for only what a change reaches, with the rest kept from last time.

A town is matched again when the digest of its `TownInputs` is new. A station is decided again when
its matches or verdicts are, or those of a station with which it shares a site.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, MutableMapping, Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec

from postos.domain.places.evidence import Evidence, PmqcPoint, ReceitaEstablishment
from postos.domain.places.location import Decision, Listing, Located, LocationPolicy, Verdict
from postos.domain.reports import Progress
from postos.locate.calibrate import Calibration, calibrate
from postos.locate.decide.decisions import counted, decide, located
from postos.locate.kept_matches import OpenTable, Rematching, digest, kept_stations
from postos.locate.match.towns import Observation
from postos.locate.profile.country import StationSummary, TownContext, town_contexts, town_names
from postos.locate.profile.evidence_index import (
    EvidenceIndex,
    Overview,
    SiteRow,
    TownEvidence,
    index_evidence,
)
from postos.locate.profile.towns import TownInputs, gather
from postos.locate.reviews import ReviewState, review_states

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
    shared_keys: Sequence[str] = ()
    counted: Sequence[str] = ()


class _Calibrated(msgspec.Struct, frozen=True):
    calibration: Calibration
    totals: dict[str, int]


_UNDECIDED = _Decided()


class Locator:
    def __init__(self, table: OpenTable) -> None:
        self._table, self._matches = table, kept_stations(table)
        self._summaries: MutableMapping[str, StationSummary] = table("summaries", StationSummary)
        self._indexed: MutableMapping[str, _Indexed] = table("indexed", _Indexed)
        self._decided: MutableMapping[str, _Decided] = table("decided", _Decided)
        self._sharers: MutableMapping[str, list[str]] = table("sharers", list[str])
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
        if self._index_anew(changes, summaries):
            touched = {summary.municipality_ibge for summary in summaries.values()}
            undecided.update(verdict.cnpj for verdict in verdicts if verdict.accepted)

        def inputs_of(context: TownContext) -> TownInputs:
            return gather(changes.listings(context.cnpjs), context, self._index)

        matching = Rematching(
            self._table, town_contexts(summaries, self._index.overview), inputs_of
        )
        calibration = self._calibrate(matching.run(touched, progress), verdicts, policy)
        before = self._calibrated.get(ONLY_ROW)
        is_regated = before is None or before.calibration.gates != calibration.gates
        undecided.update(summaries if is_regated else matching.changed)
        return self._decide(
            undecided, calibration, lambda of: [v for v in verdicts if v.cnpj in of]
        )

    def after_verdicts(self, cnpjs: set[str], verdicts_on: _VerdictsOn) -> Located:
        """A verdict changes no match, and calibration waits for the next `update`."""
        return self._decide(cnpjs, self._calibrated[ONLY_ROW].calibration, verdicts_on)

    def boundary_wkb(self, town: str) -> bytes:
        evidence: TownEvidence | None = self._table("towns", TownEvidence).get(town)
        return evidence.boundary_wkb if evidence else b""

    def receita_trade_name(self, cnpj: str) -> str:
        company = self._index.companies.get(cnpj)
        return company.trade_name if company else ""

    @cached_property
    def _index(self) -> EvidenceIndex:
        tables = {name: self._table(name, kind) for name, kind in _INDEX_TABLES.items()}
        return EvidenceIndex(self._indexed[ONLY_ROW].overview, **tables)

    def _forget_others(self, changes: Changes) -> set[str]:
        removed = self._summaries.keys() - changes.every_station
        for cnpj in removed:
            del self._summaries[cnpj], self._matches[cnpj]
        return removed

    def _index_anew(self, changes: Changes, summaries: dict[str, StationSummary]) -> bool:
        names, indexed = town_names(summaries), self._indexed.get(ONLY_ROW)
        key = digest(msgspec.msgpack.encode((changes.evidence_digest, sorted(names.items()))))
        if indexed and indexed.digest == key:
            return False
        self._index = index_evidence(*changes.evidence(), names)
        self._indexed[ONLY_ROW] = _Indexed(key, self._index.overview)
        for name, kind in _INDEX_TABLES.items():
            self._table(name, kind).clear()
            self._table(name, kind).update(getattr(self._index, name))
        return True

    def _calibrate(
        self, observations: list[Observation], verdicts: Sequence[Verdict], policy: LocationPolicy
    ) -> Calibration:
        rejecting = {verdict.cnpj for verdict in verdicts if not verdict.accepted}
        reviews = self._reviews([verdict for verdict in verdicts if verdict.cnpj in rejecting])
        return calibrate(observations, reviews, policy)

    def _reviews(self, verdicts: Sequence[Verdict]) -> dict[str, ReviewState]:
        kept = map(self._matches.get, {verdict.cnpj for verdict in verdicts})
        listings = (station.decoded().checked.listing for station in kept if station)
        return review_states(listings, verdicts, self._index) if verdicts else {}

    def _decide(
        self, undecided: set[str], calibration: Calibration, verdicts_on: _VerdictsOn
    ) -> Located:
        before = self._calibrated.get(ONLY_ROW)
        totals = Counter(before.totals if before else {})
        decisions: dict[str, Decision] = {}
        former_sharers = self._share_keys(undecided, self._reviews(verdicts_on(undecided)))
        for cnpjs in self._regions(undecided | former_sharers):
            stations = [kept.decoded() for cnpj in cnpjs if (kept := self._matches.get(cnpj))]
            decisions |= decide(stations, calibration, self._reviews(verdicts_on(cnpjs)))
            old = {cnpj: self._decided.pop(cnpj) for cnpj in cnpjs}
            new = {s.cnpj: counted(s, decisions[s.cnpj]) for s in stations}
            self._decided.update({c: _Decided(old[c].shared_keys, new[c]) for c in new})
            totals.subtract(item for each in old.values() for item in each.counted)
            totals.update(item for items in new.values() for item in items)
        self._calibrated[ONLY_ROW] = _Calibrated(calibration, totals)
        return located(decisions, calibration, totals)

    def _share_keys(self, cnpjs: Iterable[str], reviews: dict[str, ReviewState]) -> set[str]:
        """Note each station's present keys. Returns those with which one has ceased to share."""
        sharers: dict[str, list[str]] = {}
        former: set[str] = set()
        for cnpj in cnpjs:
            before, station = self._decided.get(cnpj, _UNDECIDED), self._matches.get(cnpj)
            keys = set(station.shared_keys if station else ())
            keys.update(reviews[cnpj].shared_keys if cnpj in reviews else ())
            self._decided[cnpj] = _Decided(list(keys), before.counted)
            for key in keys.symmetric_difference(before.shared_keys):
                if key not in sharers:
                    sharers[key] = self._sharers.get(key) or []
                if key in keys:
                    sharers[key].append(cnpj)
                else:
                    sharers[key].remove(cnpj)
                    former.update(sharers[key])
        self._sharers.update(sharers)
        return former

    def _regions(self, cnpjs: set[str]) -> Iterator[set[str]]:
        """The stations and all that share with them, in sets that can be decided apart."""
        done: set[str] = set()
        region: set[str] = set()
        for first in sorted(cnpjs):
            waiting = [first]
            while waiting:
                if (cnpj := waiting.pop()) not in done:
                    done.add(cnpj)
                    region.add(cnpj)
                    for key in self._decided[cnpj].shared_keys:
                        waiting += self._sharers[key]
            if len(region) >= _DECIDED_AT_ONCE:
                yield region
                region = set()
        yield region
