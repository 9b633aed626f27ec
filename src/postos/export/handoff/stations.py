"""What postos concluded about each station, in the terms of the hand-off formats."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from postos.domain.evidence import AnpPoint, CnefePoint, Evidence, OsmSite
from postos.domain.location import Candidate
from postos.domain.station import Station

L1_TIERS = {"l1_cnpj": "L1_CNPJ", "l1_address": "L1_ADDRESS"}
L2_TIERS = {"osm_cnpj": "L2_CNPJ", "osm_address": "L2_ADDRESS"}
L4_RULES = ("cnefe_address", "cnefe_business")


class LocatedStation(msgspec.Struct, frozen=True, gc=False):
    """A station with every point that was considered for it."""

    station: Station
    candidates: tuple[Candidate, ...]
    anp_details: AnpPoint | None = None
    """What ANP states beside its point, if that could be read."""
    reviewer: str = ""
    """Who vouches for the pin, if that is known."""

    @property
    def pin(self) -> Candidate | None:
        return next((each for each in self.candidates if each.outcome == "pin"), None)

    @property
    def anp(self) -> Candidate | None:
        return next((each for each in self.candidates if each.key == "anp"), None)

    @property
    def has_valid_anp_point(self) -> bool:
        return self.anp is not None and self.anp.outcome not in ("set_aside", "rejected")

    @property
    def l1_site(self) -> Candidate | None:
        """The OSM site that makes ANP's point an L1 match."""
        witnesses = (each for each in self.candidates if each.outcome == "witness")
        return next((each for each in witnesses if each.rule in L1_TIERS), None)

    @property
    def is_reviewed(self) -> bool:
        return bool(self.reviewer) or self.station.location_quality == "reviewed"

    def offered_by(self, *rules: str) -> Candidate | None:
        """The rules' point, if it is the pin or would be but for D1 or D2."""
        offered = (each for each in self.candidates if each.outcome in ("pin", "withheld"))
        return next((c for c in offered if c.rule in rules and c.reason != "rule_withheld"), None)

    def is_blocked(self, *rules: str) -> bool:
        return self.pin is None and self.offered_by(*rules) is not None


class PinSources:
    """The evidence behind the candidates. After a rollback it may no longer hold them all."""

    def __init__(self, evidence: Evidence) -> None:
        self._osm = {site.candidate_key: site for site in evidence.osm}
        self._cnefe: dict[tuple[str, float | None, float | None], CnefePoint] = {}
        self._by_address: dict[tuple[str, str, str], list[CnefePoint]] = defaultdict(list)
        for row in evidence.cnefe:
            self._cnefe.setdefault((f"cnefe:{row.address_id}", row.latitude, row.longitude), row)
            self._by_address[row.municipality_ibge, row.street, row.number].append(row)
        self.receita = {row.cnpj: row for row in evidence.receita}

    def osm_site(self, candidate: Candidate) -> OsmSite | None:
        site = self._osm.get(candidate.key)
        point = candidate.latitude, candidate.longitude
        return site if site and (site.latitude, site.longitude) == point else None

    def cnefe_row(self, candidate: Candidate) -> CnefePoint | None:
        return self._cnefe.get((candidate.key, candidate.latitude, candidate.longitude))

    def at_same_address(self, row: CnefePoint) -> Sequence[CnefePoint]:
        return self._by_address[row.municipality_ibge, row.street, row.number]


def osm_identity(candidate: Candidate) -> tuple[str, int]:
    osm_type, _, osm_id = candidate.key.removeprefix("osm:").partition("/")
    return osm_type, int(osm_id)


def point_of(candidate: Candidate) -> tuple[float, float]:
    """Of a pin or a site, which always has one."""
    assert candidate.latitude is not None
    assert candidate.longitude is not None
    return candidate.latitude, candidate.longitude
