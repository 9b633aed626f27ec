"""What is left of each station's matches once the verdicts are applied."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from postos.domain.places.location import Listing
from postos.locate.geometry import SAME_PLACE_M, SAME_PLOT_M, Point, distance_m, within
from postos.locate.match.assignment import Match, Tie
from postos.locate.match.towns import StationMatches
from postos.locate.profile.records import Site, StationProfile
from postos.locate.reviews import UNREVIEWED, ReviewState, as_supported

L1_RIVALS_M = 400.0


class StationState(msgspec.Struct, gc=False):
    listing: Listing
    profile: StationProfile | None
    matched: StationMatches
    review: ReviewState
    anp: Point | None
    """ANP's point, if it passed its checks and no reviewer rejected it."""
    osm: Match | None = None
    cnefe: Match | None = None
    barred: Sequence[Match] = ()
    """Matches that a reviewer rejected, or gave to another station."""
    ties: dict[str, Tie] = {}
    """By source family, the tie that neither a later rule nor a rejection settled."""
    around_anp: Sequence[Site] = ()
    l1: Match | None = None
    """The OSM site that vouches for ANP's point."""

    @property
    def matches(self) -> list[Match]:
        return [match for match in (self.osm, self.cnefe) if match]


class Region:
    """The stations that are decided together: they face each other across borders too."""

    def __init__(
        self, stations: Iterable[StationMatches], reviews: Mapping[str, ReviewState]
    ) -> None:
        self.stations = [_state(matched, reviews) for matched in stations]
        self.stations.sort(key=lambda s: s.listing.municipality_ibge + s.listing.cnpj)
        self.owners = {
            site.key: station.listing.cnpj
            for station in self.stations
            if station.listing.is_present
            for site in _own_sites(station.matched)
        }
        """By site key, the CNPJ that it is matched to or tagged with."""
        self._reviews = reviews
        self._l1_keys: set[str] = set()
        present = [station for station in self.stations if station.listing.is_present]
        accepted = [s.review.accepted for s in present if s.review.accepted and s.profile]
        self.reviewed_owners = {
            verdict.candidate.key: verdict.cnpj
            for verdict in sorted(accepted, key=lambda verdict: verdict.cnpj)
        }
        # The present go first, and so find no site taken by an absent station.
        self._attach(present)
        self._attach([station for station in self.stations if not station.listing.is_present])

    def _attach(self, stations: Sequence[StationState]) -> None:
        for station in stations:
            matched = station.matched
            station.osm = self._judge(station, "osm", matched.osm, matched.osm_tie)
            station.cnefe = self._judge(station, "cnefe", matched.cnefe, matched.cnefe_tie)
        claims: dict[str, list[StationState]] = defaultdict(list)
        for station in stations:
            if station.anp and station.profile:
                station.around_anp = within(station.matched.fuel_sites, station.anp, SAME_PLACE_M)
                station.l1 = self._l1_match(station, station.anp)
            if station.l1:
                claims[station.l1.site.key].append(station)
        for key, rivals in claims.items():
            for station in rivals if len(rivals) > 1 or key in self._l1_keys else ():
                station.l1 = None
        self._l1_keys.update(claims)

    def _judge(
        self, station: StationState, family: str, match: Match | None, tie: Tie | None
    ) -> Match | None:
        """What the verdicts leave of one source's match, or make of its tie."""
        cnpj = station.listing.cnpj
        if tie and station.profile:
            match = tie.settled(station.profile, self._rejected) if self._reviews else None
            if match is None:
                station.ties[family] = tie
        if match is None:
            return None
        if self.owners.get(match.site.key, cnpj) != cnpj or self._is_barred(station, match.site):
            station.barred = (*station.barred, match)
            return None
        if station.listing.is_present:
            self.owners[match.site.key] = cnpj
        return match

    def _rejected(self, cnpj: str) -> frozenset[str]:
        return self._reviews.get(cnpj, UNREVIEWED).rejected

    def _is_barred(self, station: StationState, site: Site) -> bool:
        cnpj = station.listing.cnpj
        return (
            site.key in station.review.rejected or self.reviewed_owners.get(site.key, cnpj) != cnpj
        )

    def _l1_match(self, station: StationState, point: Point) -> Match | None:
        osm, cnpj = station.osm, station.listing.cnpj
        if osm and osm.rule == "osm_cnpj" and distance_m(point, osm.site.point) <= SAME_PLOT_M:
            return Match("l1_cnpj", osm.site, is_base=True)
        near = _at_registry_address(station, station.around_anp)
        if not near or self.owners.get(near[0].key, cnpj) != cnpj:
            return None
        at_address = station.matched.checked.osm_at_address
        around = _at_registry_address(station, within(at_address, point, L1_RIVALS_M))
        is_free = len(around) == 1 and not self._is_barred(station, near[0])
        return Match("l1_address", near[0], is_base=True) if is_free else None


def _own_sites(matched: StationMatches) -> list[Site]:
    return [*matched.checked.osm_tagged, *(m.site for m in (matched.osm, matched.cnefe) if m)]


def _state(matched: StationMatches, reviews: Mapping[str, ReviewState]) -> StationState:
    entry = matched.checked
    review = as_supported(reviews.get(entry.listing.cnpj, UNREVIEWED), matched)
    anp = None if "anp" in review.rejected else entry.anp
    return StationState(entry.listing, entry.profile, matched, review, anp)


def _at_registry_address(station: StationState, sites: Sequence[Site]) -> list[Site]:
    rejected = station.review.rejected
    return [s for s in sites if has_registry_address(station, s) and s.key not in rejected]


def has_registry_address(station: StationState, site: Site) -> bool:
    """Whether an OSM site states the street and number that the registry does."""
    address = station.listing.address
    return (
        site.family == "osm"
        and "" != site.address.number == address.number
        and "" != site.address.street == address.street_key
    )
