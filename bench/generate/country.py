"""A seeded country of any size: stations, what each source says of them, and the truth.

The sources err as real ones do. ANP's points are missing, swapped, shared or far off; mappers
leave tags out, keep old brands and misspell streets; the census lists other businesses at a
station's number, on its street and on that street's namesakes.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import shapely

from bench.generate import places
from bench.generate.places import Town, point_in, shifted, surname
from bench.generate.streets import BLOCKS, Street, lay_out_streets, ordinary_addresses
from postos.domain.addresses.address import parse_address
from postos.domain.identity.cnpj import with_check_digits
from postos.domain.places.evidence import (
    AnpPoint,
    CnefePoint,
    Evidence,
    OsmSite,
    Place,
    ReceitaEstablishment,
)
from postos.domain.places.geo import haversine_m
from postos.domain.places.location import Listing
from postos.domain.text import ascii_upper

Point = tuple[float, float]

# Each source's honest error is uniform between zero and these.
ANP_ERROR_M = 10.0
OSM_ERROR_M = 30.0
CNEFE_ERROR_M = 60.0
OVERTURE_ERROR_M = 80.0
FAR_OFF_M = 1000.0

_SIGNS = {"BANDEIRA BRANCA": "", "VIBRA": "BR", "IPIRANGA": "Ipiranga", "RAIZEN": "Shell"}
_SIGNS |= {"ALESAT": "Ale"}
_BRAND_WEIGHTS = (48, 17, 16, 14, 5)
_LEGAL_NAMES = (
    "AUTO POSTO {} LTDA",
    "POSTO {} LTDA",
    "{} COMERCIO DE COMBUSTIVEIS LTDA",
    "POSTO DE COMBUSTIVEIS {} LTDA - EPP",
    "{} DERIVADOS DE PETROLEO EIRELI",
)
_STOCK_NAMES = ("Central", "Avenida", "Trevo", "São José", "Bela Vista", "Santa Rita", "Alvorada")
_BUSINESSES = ("BAR", "PADARIA", "OFICINA", "MERCADO", "BORRACHARIA", "FARMACIA", "LOJA")


@dataclass(frozen=True)
class Plan:
    """The sources scale with the stations: 46,000 have 30,000 OSM sites and 125,000 CNEFE rows."""

    stations: int = 46_000
    seed: int = 1
    osm_per_station: float = 30 / 46
    cnefe_per_station: float = 125 / 46
    overture_per_station: float = 0.6
    anp_point_share: float = 0.85
    anp_fault_share: float = 0.03
    name_decoy_share: float = 0.02
    """Of the OSM sites that have a name and no address, those that lie somewhere else."""
    bare_osm_share: float = 0.15
    stale_brand_share: float = 0.1
    other_district_share: float = 0.1
    """Of the stations, those that the registry puts in a district which the census never names."""
    whole_towns: bool = False
    """A small country has fewer towns, and not fewer stations in each."""
    real_street_names: bool = False
    """If they are at hand. Stations then share surnames with their towns' other streets."""


@dataclass(frozen=True)
class Planted:
    """What was done on purpose. The sets hold CNPJs."""

    anp_far_off: set[str] = field(default_factory=set)
    """ANP's point lies over 1 km from the truth, inside the town or not."""
    bare_osm: set[str] = field(default_factory=set)
    stale_brand: set[str] = field(default_factory=set)
    namesake_street: set[str] = field(default_factory=set)
    owners: dict[str, str] = field(default_factory=dict)
    """By the key of an OSM or CNEFE site, the CNPJ that it stands for; empty if none."""


@dataclass(frozen=True)
class Country:
    listings: list[Listing] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)
    truth: dict[str, Point] = field(default_factory=dict)
    """Where each station really is, by CNPJ."""
    towns: list[Town] = field(default_factory=list)
    streets: dict[str, list[Street]] = field(default_factory=dict)
    planted: Planted = field(default_factory=Planted)
    seed: int = 1

    def homes(self, town: Town) -> Iterator[CnefePoint]:
        """The census's ordinary addresses, made on demand since they outnumber all the rest."""
        return ordinary_addresses(town, self.streets[town.ibge], self.seed)


@dataclass(frozen=True)
class _Plot:
    """A fuel station as it stands on the ground."""

    town: Town
    point: Point
    name: str
    brand: str
    street: Street
    blocks: float
    """How far along the street."""
    number: str
    km: int | None

    @property
    def district(self) -> str:
        return self.street.district

    @property
    def postal_code(self) -> str:
        return self.street.postal_code


def generate_country(plan: Plan) -> Country:
    return _Generator(plan).run()


class _Generator:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._rng = plan, random.Random(plan.seed)
        self._country = Country(seed=plan.seed)
        self._street_name = places.street_namer(plan.real_street_names)
        self._evidence, self._planted = self._country.evidence, self._country.planted
        self._streets_by_name: dict[tuple[str, str], list[Street]] = defaultdict(list)

    def run(self) -> Country:
        plan, rng, evidence = self._plan, self._rng, self._evidence
        self._country.towns.extend(places.lay_out_towns(plan.stations, rng, plan.whole_towns))
        plots = [plot for town in self._country.towns for plot in self._build_town(town)]
        # One mapped site in twenty is a station that closed and left the registry.
        for count, add in (
            (round(plan.osm_per_station * plan.stations), self._add_osm),
            (round(plan.overture_per_station * plan.stations), self._add_overture),
        ):
            mapped = rng.sample(plots, min(count - count // 20, len(plots)))
            for cnpj, plot in mapped:
                add(cnpj, plot)
            for _ in range(count - len(mapped)):
                add("", self._plot(rng.choice(plots)[1].town))
        cnefe_rows = round(plan.cnefe_per_station * plan.stations)
        for cnpj, plot in rng.sample(plots, min(len(plots) * 3 // 4, cnefe_rows)):
            self._add_cnefe_station(cnpj, plot)
        while len(evidence.cnefe) < cnefe_rows:
            self._add_cnefe_business(rng.choice(plots)[1])
        evidence.cnefe.sort(key=lambda row: row.municipality_ibge)
        return self._country

    def _chance(self, share: float) -> bool:
        return self._rng.random() < share

    def _near(self, plot: _Plot, max_error_m: float) -> Point:
        return shifted(plot.point, self._rng.uniform(0, max_error_m), self._rng)

    def _build_town(self, town: Town) -> list[tuple[str, _Plot]]:
        rng, side = self._rng, town.side_degrees
        box = shapely.box(town.west, town.south, town.west + side, town.south + side)
        self._evidence.boundaries_wkb[town.ibge] = box.wkb
        self._country.streets[town.ibge] = lay_out_streets(town, rng, self._street_name)
        for street in self._country.streets[town.ibge]:
            self._streets_by_name[town.ibge, street.name].append(street)
        stations: list[tuple[str, _Plot]] = []
        for _ in range(town.stations):
            number = len(self._country.listings) + 1
            base, name = f"{number * 197 % 10**8:08}0001", ""
            if stations and self._chance(0.12):  # a branch of the company before
                previous, plot = stations[-1]
                base, name = f"{previous[:8]}{int(previous[8:12]) + 1:04}", plot.name
            stations.append((with_check_digits(base), self._plot(town, name)))
            self._add_station(*stations[-1])
        return stations

    def _plot(self, town: Town, name: str = "") -> _Plot:
        rng = self._rng
        street, blocks = rng.choice(self._country.streets[town.ibge]), rng.random() * BLOCKS
        is_numbered = not street.is_highway and not self._chance(0.12)
        return _Plot(
            town=town,
            point=shifted(street.point_at(blocks), rng.uniform(5, 25), rng),
            name=name or (rng.choice(_STOCK_NAMES) if self._chance(0.1) else surname(rng)),
            brand=rng.choices(list(_SIGNS), _BRAND_WEIGHTS)[0],
            street=street,
            blocks=blocks,
            number=str(street.number_at(blocks)) if is_numbered else "",
            km=street.number_at(blocks) if street.is_highway else None,
        )

    def _namesakes(self, plot: _Plot) -> list[Street]:
        streets = self._streets_by_name[plot.town.ibge, plot.street.name]
        return [street for street in streets if street is not plot.street and not street.is_highway]

    def _add_station(self, cnpj: str, plot: _Plot) -> None:
        rng, town = self._rng, plot.town
        company = plot.name if cnpj[8:12] != "0001" or self._chance(0.7) else surname(rng)
        street = ascii_upper(plot.street.name).replace("BR-", "BR ")
        complement = f"KM {plot.km}" if plot.km else ""
        is_misplaced = self._chance(self._plan.other_district_share)
        district = ascii_upper(f"Jardim {surname(rng)}" if is_misplaced else plot.district)
        self._country.truth[cnpj] = plot.point
        if self._namesakes(plot):
            self._planted.namesake_street.add(cnpj)
        self._country.listings.append(
            Listing(
                cnpj=cnpj,
                legal_name=rng.choice(_LEGAL_NAMES).format(ascii_upper(company)),
                address=parse_address(f"{street},  {plot.number or 'S/N'}", complement),
                municipality=town.name,
                municipality_ibge=town.ibge,
                uf=town.uf,
                brand=plot.brand,
                complement=complement,
                district=district,
                postal_code=plot.postal_code,
                authorized_on=f"{rng.randrange(2001, 2025)}-{rng.randrange(1, 13):02}-15",
                brand_since=f"2025-{rng.randrange(1, 13):02}-01",
                anp_point=self._anp_point(cnpj, plot),
            )
        )
        self._evidence.receita.append(
            ReceitaEstablishment(
                cnpj=cnpj,
                trade_name=ascii_upper(f"Posto {plot.name}") if self._chance(0.6) else "",
                status="baixada" if self._chance(0.01) else "ativa",
                opened_on="2000-03-01",
                street=street,
                number=plot.number or "S/N",
                complement=complement,
                district=district,
                postal_code=plot.postal_code,
                uf=town.uf,
                municipality_code_receita=town.ibge[2:6],
            )
        )

    def _anp_point(self, cnpj: str, plot: _Plot) -> AnpPoint | None:
        if not self._chance(self._plan.anp_point_share):
            return None
        point, town = self._near(plot, ANP_ERROR_M), plot.town
        if self._chance(self._plan.anp_fault_share):
            swapped, town_corner = point[::-1], (town.south, town.west)
            far_off = shifted(point, 80_000, self._rng)
            across_town = shifted(point, self._rng.uniform(FAR_OFF_M, 3000), self._rng)
            anywhere = point_in(town, self._rng)
            point = self._rng.choice((swapped, town_corner, far_off, across_town, anywhere))
        if haversine_m(*point, *plot.point) > FAR_OFF_M:
            self._planted.anp_far_off.add(cnpj)
        return AnpPoint(*point, "anp-revendedores-api", "4674", "SIRGAS2000", "2024-05-20")

    def _as_written(self, street: str) -> str:
        """Now and then with a letter lost."""
        return street[:-3] + street[-2:] if "BR-" not in street and self._chance(0.06) else street

    def _add_osm(self, cnpj: str, plot: _Plot) -> None:
        is_bare = self._chance(self._plan.bare_osm_share)
        has_name, has_street = (not is_bare and self._chance(share) for share in (0.88, 0.58))
        number = plot.number or (f"km {plot.km}" if plot.km else "")
        is_decoy = has_name and not has_street and self._chance(self._plan.name_decoy_share)
        point = point_in(plot.town, self._rng) if is_decoy else self._near(plot, OSM_ERROR_M)
        sign = self._sign(cnpj, plot) if self._chance(0.4 if is_bare else 0.85) else ""
        self._evidence.osm.append(
            OsmSite(
                self._rng.choice(("node", "way")),
                1_000_003 + 7 * len(self._evidence.osm),
                *point,
                name=f"Posto {plot.name}" if has_name else "",
                brand=sign,
                street=self._as_written(plot.street.name) if has_street else "",
                housenumber=number if has_street and self._chance(0.6) else "",
                district=plot.district if has_street and self._chance(0.8) else "",
                city=plot.town.name if has_street and self._chance(0.8) else "",
                postal_code=plot.postal_code if has_street and self._chance(0.6) else "",
                cnpj=cnpj if not (is_decoy or is_bare) and self._chance(0.02) else "",
            )
        )
        self._planted.owners[self._evidence.osm[-1].candidate_key] = "" if is_decoy else cnpj
        if cnpj and not (has_name or has_street):
            self._planted.bare_osm.add(cnpj)

    def _sign(self, cnpj: str, plot: _Plot) -> str:
        """Now and then that of the distributor before."""
        if not cnpj or not self._chance(self._plan.stale_brand_share):
            return _SIGNS[plot.brand]
        self._planted.stale_brand.add(cnpj)
        return self._rng.choice([s for brand, s in _SIGNS.items() if s and brand != plot.brand])

    def _add_overture(self, _cnpj: str, plot: _Plot) -> None:
        self._evidence.places.setdefault("overture", []).append(
            Place(
                f"{self._rng.getrandbits(128):032x}",
                *self._near(plot, OVERTURE_ERROR_M),
                name=f"Posto {plot.name}",
                brand=_SIGNS[plot.brand],
                address=", ".join(filter(None, (plot.street.name, plot.number))),
                locality=plot.town.name,
                postal_code=plot.postal_code,
                confidence=round(self._rng.uniform(0.3, 1), 2),
                license="CDLA-Permissive-2.0",
            )
        )

    def _add_cnefe_station(self, cnpj: str, plot: _Plot) -> None:
        name = f"Auto Posto {plot.name}" if self._chance(0.6) else "Posto de Gasolina"
        point, street = self._near(plot, CNEFE_ERROR_M), self._as_written(plot.street.census_name)
        number = plot.number if self._chance(0.8) else ""
        self._add_cnefe(cnpj, replace(plot, point=point, number=number), street, name, is_fuel=True)

    def _add_cnefe_business(self, plot: _Plot) -> None:
        """A shop on the forecourt or next door, or one elsewhere that bears the same number."""
        rng, street, number = self._rng, plot.street, plot.number
        luck, namesakes = rng.random() if number else 1, self._namesakes(plot)
        if luck < 0.3:
            point = self._near(plot, 35)
        elif luck < 0.45:
            blocks = min(max(plot.blocks + rng.uniform(-0.7, 0.7), 0), BLOCKS - 0.01)
            point, number = street.point_at(blocks), str(street.number_at(blocks))
        elif luck < 0.46:  # the street's numbering starts again, or the census taker slipped
            point = street.point_at(rng.random() * BLOCKS)
        elif luck < 0.6 and namesakes:
            street = rng.choice(namesakes)
            point = street.point_at(rng.random() * BLOCKS)
        else:
            plot = self._plot(plot.town)
            point, street, number = plot.point, plot.street, plot.number
        shop = replace(plot, point=point, street=street, number=number)
        self._add_cnefe("", shop, street.census_name, rng.choice(_BUSINESSES), is_fuel=False)

    def _add_cnefe(self, cnpj: str, plot: _Plot, street: str, name: str, *, is_fuel: bool) -> None:
        row = CnefePoint(
            str(10_000_019 + len(self._evidence.cnefe)),
            plot.town.ibge,
            ascii_upper(street),
            plot.number,
            *plot.point,
            level=1,
            name=ascii_upper(name),
            is_fuel=is_fuel,
            km=float(plot.km) if plot.km and self._chance(0.5) else None,
            district=ascii_upper(plot.district),
            postal_code=plot.postal_code,
        )
        self._evidence.cnefe.append(row)
        self._planted.owners[f"cnefe:{row.address_id}"] = cnpj
