"""One source's sites in one municipality, filed under all that a rule may search for."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from operator import itemgetter

from rapidfuzz import process
from rapidfuzz.distance import OSA

from postos.locate.geometry import SAME_PLACE_M, Grid, beside_courses
from postos.locate.profile.records import Site, StationProfile

MIN_LETTERS_FOR_TYPO = 6
"""Shorter names that differ by a letter, as SUL and SOL, are mostly different names."""


class TownIndex:
    """Only fuel sites are found by more than address."""

    def __init__(self, sites: Iterable[Site], stations: Sequence[StationProfile] = ()) -> None:
        """`stations` are all of the town's, matched or not."""
        self._sites, self._stations = list(sites), stations
        self.by_address: dict[tuple[str, str], list[Site]] = {}
        self.kinds: dict[str, set[str]] = {}
        """By street key, the types of street that bear the name."""
        self.by_number: dict[str, list[Site]] = {}
        self.by_km: dict[int, list[Site]] = {}
        self.by_street: dict[str, list[Site]] = {}
        """By loose street key, and by road code."""
        self.by_name: dict[str, list[Site]] = {}
        """By whole name key, and by each rare word."""
        for site in self._sites:
            address = site.address
            self.kinds.setdefault(address.street, set()).add(address.kind)
            for door in product(address.streets, address.numbers):
                self.by_address.setdefault(door, []).append(site)
            if site.is_fuel:
                self._add_fuel_site(site)

    @cached_property
    def by_position(self) -> Grid[Site]:
        return Grid.of(self._sites)

    @cached_property
    def on_street_of(self) -> dict[StationProfile, list[Site]]:
        """The sites that each station's street passes, whatever their tags say."""
        stations = [station for station in self._stations if station.course_wkb]
        courses = [station.course_wkb for station in stations]
        passed = beside_courses(courses, self._sites, SAME_PLACE_M) if courses else []
        return dict(zip(stations, passed, strict=True))

    @cached_property
    def passing(self) -> dict[Site, list[StationProfile]]:
        """The stations whose street passes each site."""
        stations: dict[Site, list[StationProfile]] = {}
        for station, sites in self.on_street_of.items():
            for site in sites:
                stations.setdefault(site, []).append(station)
        return stations

    def names_near(self, key: str) -> list[str]:
        """The indexed names that differ by one letter. A figure tells branches apart."""
        if len(key) < MIN_LETTERS_FOR_TYPO:
            return []
        # Not extract_iter, which leaves a cycle that keeps the whole index in memory.
        names = self.by_name.keys()
        found = process.extract(key, names, scorer=OSA.distance, score_cutoff=1, limit=None)
        return [near for near, _, _ in sorted(found, key=itemgetter(2)) if (near + key).isalpha()]

    def _add_fuel_site(self, site: Site) -> None:
        address = site.address
        if address.street:
            self.by_street.setdefault(address.loose_street, []).append(site)
            for number in address.numbers:
                self.by_number.setdefault(number, []).append(site)
        if address.road and address.road != address.loose_street:
            self.by_street.setdefault(address.road, []).append(site)
        if address.km is not None:
            self.by_km.setdefault(int(address.km), []).append(site)
        for name in site.names:
            for word in (name.key, *name.rare_words):
                holders = self.by_name.setdefault(word, [])
                if not holders or holders[-1] is not site:
                    holders.append(site)
