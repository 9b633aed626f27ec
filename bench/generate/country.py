"""A seeded country of any size: stations, what each source says of them, and the truth.

The sources err as real ones do. ANP's points are missing, swapped, shared or far off; mappers
leave tags out and misspell streets; the census lists other businesses at a station's number.
"""

import random
from dataclasses import dataclass, field

import shapely

from bench.generate import places
from bench.generate.places import District, Town, point_in, shifted, surname
from postos.domain.address import parse_address
from postos.domain.cnpj import with_check_digits
from postos.domain.evidence import (
    AnpPoint,
    CnefePoint,
    Evidence,
    OsmSite,
    Place,
    ReceitaEstablishment,
)
from postos.domain.location import Listing
from postos.domain.text import ascii_upper

Point = tuple[float, float]

# Each source's honest error is uniform between zero and these.
ANP_ERROR_M = 10.0
OSM_ERROR_M = 30.0
CNEFE_ERROR_M = 60.0
OVERTURE_ERROR_M = 80.0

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


@dataclass(frozen=True)
class Country:
    listings: list[Listing] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)
    truth: dict[str, Point] = field(default_factory=dict)
    """Where each station really is, by CNPJ."""
    towns: list[Town] = field(default_factory=list)


@dataclass(frozen=True)
class _Plot:
    """A fuel station as it stands on the ground."""

    town: Town
    point: Point
    name: str
    brand: str
    street: str
    number: str
    km: int | None
    district: str
    postal_code: str


def generate_country(plan: Plan) -> Country:
    return _Generator(plan).run()


class _Generator:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._rng, self._country = plan, random.Random(plan.seed), Country()
        self._evidence = self._country.evidence
        self._streets: dict[str, list[str]] = {}
        self._districts: dict[str, list[District]] = {}

    def run(self) -> Country:
        plan, rng, evidence = self._plan, self._rng, self._evidence
        self._country.towns.extend(places.lay_out_towns(plan.stations, rng))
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
        for _, plot in rng.sample(plots, min(len(plots) * 3 // 4, cnefe_rows)):
            self._add_cnefe_station(plot)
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
        self._streets[town.ibge] = [places.street_name(rng) for _ in range(town.stations + 2)]
        self._districts[town.ibge] = places.districts(town, rng)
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
        district = rng.choice(self._districts[town.ibge])
        on_highway = self._chance(0.15)
        suffix = rng.randrange(1, 1000) if town.stations > 15 else 0
        sector = (district if suffix else self._districts[town.ibge][0]).postal_sector
        return _Plot(
            town=town,
            point=point_in(town, rng),
            name=name or (rng.choice(_STOCK_NAMES) if self._chance(0.1) else surname(rng)),
            brand=rng.choices(list(_SIGNS), _BRAND_WEIGHTS)[0],
            street=places.highway_name(rng) if on_highway else rng.choice(self._streets[town.ibge]),
            number="" if on_highway or self._chance(0.12) else str(rng.randrange(1, 4000)),
            km=rng.randrange(1, 600) if on_highway else None,
            district=district.name,
            postal_code=f"{sector:05}{suffix:03}",
        )

    def _add_station(self, cnpj: str, plot: _Plot) -> None:
        rng, town = self._rng, plot.town
        company = plot.name if cnpj[8:12] != "0001" or self._chance(0.7) else surname(rng)
        street = ascii_upper(plot.street).replace("BR-", "BR ")
        complement = f"KM {plot.km}" if plot.km else ""
        self._country.truth[cnpj] = plot.point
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
                district=ascii_upper(plot.district),
                postal_code=plot.postal_code,
                published_at=f"{rng.randrange(2001, 2025)}-{rng.randrange(1, 13):02}-15",
                effective_at=f"2025-{rng.randrange(1, 13):02}-01",
                anp_point=self._anp_point(plot),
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
                district=ascii_upper(plot.district),
                postal_code=plot.postal_code,
                uf=town.uf,
                municipality_code_receita=town.ibge[2:6],
            )
        )

    def _anp_point(self, plot: _Plot) -> AnpPoint | None:
        if not self._chance(self._plan.anp_point_share):
            return None
        point, town = self._near(plot, ANP_ERROR_M), plot.town
        if self._chance(self._plan.anp_fault_share):
            swapped, town_corner = point[::-1], (town.south, town.west)
            far_off = shifted(point, 80_000, self._rng)
            point = self._rng.choice((swapped, town_corner, far_off, point_in(town, self._rng)))
        return AnpPoint(*point, "anp-revendedores-api", "4674", "SIRGAS2000", "2024-05-20")

    def _as_written(self, street: str) -> str:
        """Now and then with a letter lost."""
        return street[:-3] + street[-2:] if "BR-" not in street and self._chance(0.06) else street

    def _add_osm(self, cnpj: str, plot: _Plot) -> None:
        has_name, has_street = self._chance(0.75), self._chance(0.5)
        number = plot.number or (f"km {plot.km}" if plot.km else "")
        is_decoy = has_name and not has_street and self._chance(self._plan.name_decoy_share)
        point = point_in(plot.town, self._rng) if is_decoy else self._near(plot, OSM_ERROR_M)
        self._evidence.osm.append(
            OsmSite(
                self._rng.choice(("node", "way")),
                1_000_003 + 7 * len(self._evidence.osm),
                *point,
                name=f"Posto {plot.name}" if has_name else "",
                brand=_SIGNS[plot.brand] if self._chance(0.8) else "",
                street=self._as_written(plot.street) if has_street else "",
                housenumber=number if has_street and self._chance(0.6) else "",
                district=plot.district if has_street and self._chance(0.8) else "",
                city=plot.town.name if has_street and self._chance(0.8) else "",
                postal_code=plot.postal_code if has_street and self._chance(0.6) else "",
                cnpj=cnpj if not is_decoy and self._chance(0.02) else "",
            )
        )

    def _add_overture(self, _cnpj: str, plot: _Plot) -> None:
        self._evidence.places.setdefault("overture", []).append(
            Place(
                f"{self._rng.getrandbits(128):032x}",
                *self._near(plot, OVERTURE_ERROR_M),
                name=f"Posto {plot.name}",
                brand=_SIGNS[plot.brand],
                address=f"{plot.street}, {plot.number}" if plot.number else plot.street,
                locality=plot.town.name,
                postal_code=plot.postal_code,
                confidence=round(self._rng.uniform(0.3, 1), 2),
                license="CDLA-Permissive-2.0",
            )
        )

    def _add_cnefe_station(self, plot: _Plot) -> None:
        name = f"Auto Posto {plot.name}" if self._chance(0.6) else "Posto de Gasolina"
        point, street = self._near(plot, CNEFE_ERROR_M), self._as_written(plot.street)
        number = plot.number if self._chance(0.8) else ""
        self._add_cnefe(plot, point, street, number, name, is_fuel=True)

    def _add_cnefe_business(self, plot: _Plot) -> None:
        """A shop on the forecourt, or at the same number of another street."""
        rng = self._rng
        name, number = rng.choice(_BUSINESSES), plot.number or str(rng.randrange(1, 4000))
        if plot.number and self._chance(0.3):
            self._add_cnefe(plot, self._near(plot, 35), plot.street, number, name, is_fuel=False)
        else:
            other = self._plot(plot.town)
            self._add_cnefe(other, other.point, other.street, number, name, is_fuel=False)

    def _add_cnefe(
        self, plot: _Plot, point: Point, street: str, number: str, name: str, *, is_fuel: bool
    ) -> None:
        self._evidence.cnefe.append(
            CnefePoint(
                str(10_000_019 + len(self._evidence.cnefe)),
                plot.town.ibge,
                ascii_upper(street),
                number,
                *point,
                level=1,
                name=ascii_upper(name),
                is_fuel=is_fuel,
                km=float(plot.km) if plot.km and not number and self._chance(0.5) else None,
                district=ascii_upper(plot.district),
                postal_code=plot.postal_code,
            )
        )
